//! The files that common benchmarks write.

use crate::util::{Dir, assert_near, gemm_table, rows};

#[test]
fn json_lines_give_the_model_of_their_csv() {
    let mut lines = String::new();
    for (index, row) in rows(&gemm_table()).into_iter().enumerate() {
        let field = |(column, cell): (&String, &String)| match cell.parse::<f64>() {
            Ok(_) => format!("{column:?}: {cell}"),
            Err(_) => format!("{column:?}: {cell:?}"),
        };
        let mut fields: Vec<String> = row.iter().map(field).collect();
        fields.rotate_left(index % 3);
        lines += &format!("{{{}}}\n", fields.join(", "));
    }
    let dir = Dir::with("t.csv", gemm_table());
    dir.write("t.jsonl", &lines);
    dir.ok("train t.csv -o csv");
    dir.ok("train t.jsonl -o json");
    assert_eq!(dir.files("json"), dir.files("csv"));
    assert_eq!(dir.ok("predict t.jsonl --models csv").rows().len(), 24);

    dir.write("cut.jsonl", lines + "{\"m\": 3, \"n\n");
    dir.expect(3, "train cut.jsonl -o cut").says(&["line 25"]);
}

#[test]
fn each_provider_of_a_wide_table_is_a_kernel() {
    let row = |power: i32| format!("{0:.6},{1:.6},{2:.6}\n", 2f64.powi(power), 0.01 + 1e-5 * 2f64.powi(power), 0.03);
    let dir = Dir::with("t.csv", format!("N,Triton,Torch\n{}", (6..18).map(row).collect::<String>()));
    dir.ok("train t.csv --target Triton,Torch --device X1 --op softmax_rows -o m");
    assert_near(dir.ok("predict --models m n=1024 kernel_source=triton").latency(), 0.02024, 1e-6);
    assert_near(dir.ok("predict --models m n=65536 kernel_source=best").latency(), 0.03, 1e-6);
}

#[test]
fn the_table_that_triton_prints_reads_as_its_csv() {
    let row =
        |row: i32| format!("{row:<2} {:>8.1} {:>14.6} {:>14.6}\n", 2f64.powi(row + 6), 0.01 * f64::from(row + 1), 0.5);
    let header = "softmax-performance:\n          N    Triton (ms)  Naive Softmax\n";
    let dir = Dir::with("t.txt", header.to_owned() + &(0..12).map(row).collect::<String>());
    dir.ok("train t.txt --target Triton,Naive_Softmax --device X1 --op softmax_rows -o m");
    assert_near(dir.ok("predict --models m n=256 kernel_source=triton").latency(), 0.03, 1e-6);
}

fn nccl_run(collective: &str, gpus: u32, us: impl Fn(f64) -> f64) -> String {
    let mut log = format!("# Collective test starting: {collective}_perf\n# nThread 1 nGpus {gpus} minBytes 1024\n");
    for rank in 0..gpus {
        log += &format!("#  Rank  {rank} Group  0 Pid  77 on node-1 device  {rank} [0x1{rank}] NVIDIA H200\n");
    }
    log += "NCCL version 2.27.3+cuda12.9\n#   size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
    log += "#    (B)  (elements)   (us)  (GB/s)  (GB/s)   (us)  (GB/s)  (GB/s)\n";
    for bytes in (10..26).map(|power| 1u32 << power) {
        let (count, time) = (if collective == "all_gather" { bytes / 2 / gpus } else { bytes / 2 }, us(bytes.into()));
        log +=
            &format!("  {bytes}  {count}  half  sum  -1  {time:.2}  1.00  1.75  0  {:.2}  1.00  1.75  0\n", 0.9 * time);
    }
    log + "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 42.1\n"
}

#[test]
fn a_log_of_nccl_tests_gives_the_op_nccl() {
    let runs = [
        nccl_run("all_reduce", 8, |bytes| 20.0 + bytes / 2e5),
        nccl_run("all_reduce", 4, |bytes| 12.0 + bytes / 2e5),
        nccl_run("all_gather", 8, |bytes| 15.0 + bytes / 4e5),
    ];
    let dir = Dir::with("nccl.log", runs.concat());
    dir.ok("train nccl.log -o m").says(&["nvidia-h200--nccl--nccl--2.27.3", "48 rows"]);
    let ask = |query: &str| dir.ok(&format!("predict --models m message_size=1048576 {query}")).latency();
    assert_near(ask("op=all_reduce num_gpus=4"), 0.02249, 1e-6);
    assert_near(ask("op=all_gather num_gpus=8"), 0.02024, 1e-6);

    // A pair overrides a column under its other name too.
    dir.write("q.csv", "op_name,num_gpus,message_size\nall_reduce,8,1048576\n");
    assert_near(dir.ok("predict q.csv op=all_gather --models m").says(&["op_name"]).latency(), 0.02024, 1e-6);
    assert_near(dir.ok("predict q.csv op=nccl --models m").latency(), 0.03049, 1e-6);
}
