//! The files that common benchmarks write.

use crate::util::{Dir, assert_near, gemm_ms, gemm_shapes, gemm_table, rows};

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

#[test]
fn time_stamps_in_a_log_of_nccl_tests_change_nothing() {
    let log = nccl_run("all_reduce", 8, |bytes| 20.0 + bytes / 2e5);
    let dir = Dir::with("plain.log", &log);
    dir.ok("train plain.log -o plain");
    let stamps: [fn(&str) -> String; 6] = [
        |line| match line {
            _ if line.contains("algbw") => format!("{line} timestamp"),
            _ if line.contains("half") => format!("{line}  2026-01-05 10:00:00"),
            _ => line.to_owned(),
        },
        |line| format!("2026-01-05T10:00:00.123456789Z {line}"),
        |line| format!("[2026-01-05 10:00:00] {line}"),
        |line| format!("Jan  5 10:00:00 {line}"),
        |line| format!("[1,0]<stdout>:{line}"),
        |line| format!(" 0: {line}"),
    ];
    for (index, stamp) in stamps.into_iter().enumerate() {
        dir.write("t.log", log.lines().map(|line| stamp(line) + "\n").collect::<String>());
        dir.ok(&format!("train t.log -o m{index}"));
        assert_eq!(dir.files(&format!("m{index}")), dir.files("plain"));
    }
}

#[test]
fn a_dead_run_and_wrong_results_of_nccl_tests_reach_no_model() {
    let dead = nccl_run("all_gather", 8, |_| 1.0);
    let good = nccl_run("all_reduce", 2, |bytes| 9.0 + bytes / 2e5);
    for end in ["NCCL version", "  1024"] {
        let dir = Dir::with("t.log", format!("{}Test NCCL failure\n{good}", dead.split_once(end).unwrap().0));
        dir.ok("train t.log -o m").says(&["ended before its first row, from line 1"]);
        assert_eq!(
            dir.ok("predict --models m message_size=512").rows()[0]["filled_in"].matches("num_gpus=2").count(),
            1
        );
    }
    let dir = Dir::with("t.log", good.replacen("1.75  0\n", "1.75  384\n", 2).replace("1.75  0 ", "1.75  N/A "));
    dir.expect(3, "train t.log -o m").says(&["2 rows with a failed run: lines 8-9", "14 rows"]);
}

#[test]
fn the_cutlass_profilers_table_trains_as_it_is() {
    let mut table = "Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,alpha,beta,\
                     batch_count,cta_m,cta_n,stages,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs\n"
        .to_owned();
    for (problem, shape @ [m, n, k]) in gemm_shapes(&[16, 128, 1024, 8192]).into_iter().enumerate() {
        let (bytes, flops) = (u64::from(m * k + n * k + 2 * m * n), 2 * u64::from(m * n) * u64::from(k + 1));
        for (tile, slowdown) in [(128, 1.0), (64, 1.3)] {
            let verdict = if problem == 5 && tile == 64 { "incorrect" } else { "not_verified" };
            let ms = slowdown * gemm_ms(shape);
            table += &format!(
                "{problem},CUTLASS,gemm,sm90_gemm_{tile}x128,{verdict},success,universal,{m},{n},{k},fe4m3:row,\
                 fe4m3:column,bf16:column,1,0,1,{tile},128,{},{bytes},{flops},{},{ms:.6},{:.3},{:.3}\n",
                512 / tile,
                flops / bytes,
                bytes as f64 / ms / 1e6,
                flops as f64 / ms / 1e6
            );
        }
    }
    let dir = Dir::with("t.csv", table);
    dir.expect(3, "train t.csv --device H200 -o m").says(&["--gemm--cutlass", "line 13", "`incorrect`", "95 rows"]);
    let answer = dir.ok("predict --models m gemm_dtype=fp8 kernel_source=best m=3072 n=4096 k=4096");
    assert_near(answer.latency(), gemm_ms([3072, 4096, 4096]), 0.06);
    assert!(answer.rows()[0]["filled_in"].contains("kernel_source=sm90_gemm_128x128") && answer.warnings().is_empty());
}

#[test]
fn the_results_of_tunable_op_train_as_they_are() {
    let mut results = "Validator,PT_VERSION,2.9.0\nValidator,GCN_ARCH_NAME,gfx942:sramecc+:xnack-\n".to_owned();
    for shape @ [m, n, k] in gemm_shapes(&[1, 128, 2048]) {
        let (ms, strides) = (gemm_ms(shape), format!("ld_{k}_{k}_{n}"));
        results += &format!("GemmTunableOp_BFloat16_TN,tn_{n}_{m}_{k}_{strides},Gemm_Hipblaslt_{m},{ms:.6}\n");
        results +=
            &format!("GemmStridedBatchedTunableOp_Half_NN,nn_{n}_{m}_{k}_B_4_{strides},Default,{:.6}\n", 4.0 * ms);
        let scaled = "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e4m3fnuz_BFloat16_TN";
        results += &format!("{scaled},tn_{n}_{m}_{k}_{strides}_rw_0_bias_None,Default,{:.6}\n", ms / 2.0);
    }
    let dir = Dir::with("t.csv", &results);
    dir.expect(1, "train t.csv -o m").says(&["--device"]);
    dir.ok("train t.csv --device MI300X -o m").says(&["mi300x--gemm--pytorch--2.9.0", "108 rows"]);
    for (query, factor) in [("gemm_kind=gemm", 1.0), ("gemm_kind=gemmstridedbatched", 4.0), ("dtype=fp8", 0.5)] {
        let predicted = dir.ok(&format!("predict --models m {query} m=128 n=8192 k=1024")).latency();
        assert_near(predicted, factor * gemm_ms([128, 8192, 1024]), 1e-3);
    }
    dir.write("cut.csv", &results[..results.len() - 6]);
    dir.expect(3, "audit cut.csv --device MI300X").says(&["line 110"]);
}
