//! Logs of steps, as engines and benchmarks write them.

use crate::step_logs::TRAIN;
use crate::util::{Dir, assert_near, seeded};
use rand::Rng;

const RECORD: &str = "version,worker_id,dp_rank,counter_id,wall_time,num_decode_requests,sum_decode_kv_tokens\n";

fn predicted(dir: &Dir, query: &str) -> f64 {
    dir.ok(&format!("predict {query} --models m")).latency()
}

/// The records of each of four ranks that wait for the busiest. Halfway, the engine restarts its counter.
fn ranks() -> [String; 4] {
    let (mut random, mut records) = (seeded(1), <[String; 4]>::default());
    for step in 0..200 {
        let requests: [u32; 4] = std::array::from_fn(|_| random.gen_range(1..=64));
        let seconds = (8.0 + 0.25 * f64::from(requests.into_iter().max().unwrap())) / 1e3;
        for (rank, count) in requests.into_iter().enumerate() {
            records[rank] += &format!("1,w,{rank},{},{seconds},{count},{}\n", step % 100, 2000 * count);
        }
    }
    records
}

#[test]
fn ranks_in_lockstep_are_one_step_in_one_file_or_several() {
    let together = Dir::with("logs/all.csv", RECORD.to_owned() + &ranks().concat());
    let apart = Dir::new();
    ranks()
        .iter()
        .enumerate()
        .for_each(|(rank, records)| apart.write(&format!("logs/{rank}.csv"), RECORD.to_owned() + records));
    for dir in [together, apart] {
        dir.ok(&format!("train logs {TRAIN}")).says(&["600 rows of ranks that waited"]);
        assert_near(predicted(&dir, "batch_size=32 kv_len=2001"), 16.0, 0.03);
    }
}

#[test]
fn each_workers_ranks_are_merged_and_ranks_that_disagree_are_not() {
    let dir = Dir::new();
    for (worker, (rank, records)) in
        ["v", "w"].into_iter().flat_map(|worker| [worker; 4].into_iter().zip(ranks().into_iter().enumerate()))
    {
        dir.write(&format!("logs/{worker}{rank}.csv"), RECORD.to_owned() + &records.replace('w', worker));
    }
    dir.ok(&format!("train logs {TRAIN} --source fleet"));
    assert_near(predicted(&dir, "batch_size=32 kv_len=2001"), 16.0, 0.03);

    let line = |step: u32| {
        format!("1,w,{},{},{},{},2000\n", step % 2, step / 2, f64::from(8 + step % 13) / 1e3, 1 + step % 13)
    };
    let dir = Dir::with("log.csv", RECORD.to_owned() + &String::from_iter((0..60).map(line)));
    dir.ok(&format!("train log.csv {TRAIN}")).says(&["its ranks disagree", "60 rows"]);
}

#[test]
fn a_record_of_an_unknown_version_is_left_out() {
    let dir = Dir::with("log.csv", format!("{RECORD}{}2,w,0,200,9.5,1,2000\n", ranks()[0]));
    dir.expect(3, &format!("train log.csv {TRAIN}")).says(&["line 202: column version is `2`, expected 1"]);
}

fn prefill_ms(batch: u32, length: u32) -> f64 {
    20.0 + 0.09 * f64::from(batch * length)
}

fn decode_ms(batch: u32, length: u32) -> f64 {
    16.0 + 6e-5 * f64::from(batch * length)
}

fn grid() -> impl Iterator<Item = (u32, u32)> {
    [1, 4, 16, 32].into_iter().flat_map(|batch| [256, 1024, 4096].map(|length| (batch, length)))
}

#[test]
fn a_line_of_bench_one_batch_is_a_prefill_and_a_decode() {
    let line = |(batch, length)| {
        let [prefill, decode] = [prefill_ms(batch, length), decode_ms(batch, length + 1024)].map(|ms| ms / 1e3);
        let fields = serde_json::json!({
            "run_name": "default", "batch_size": batch, "input_len": length, "output_len": 2048, "prefill_latency": prefill,
            "prefill_throughput": f64::from(batch * length) / prefill, "median_decode_latency": decode, "total_latency": prefill + 2047.0 * decode,
        });
        format!("{fields}\n")
    };
    let only_a_prefill = r#"{"batch_size": 2, "input_len": 512, "output_len": 1, "prefill_latency": 0.11216}"#;
    let dir = Dir::with("result.jsonl", String::from_iter(grid().map(line)) + only_a_prefill + "\n");
    assert!(dir.ok(&format!("train result.jsonl {TRAIN}")).warnings().is_empty());
    assert_eq!(dir.ok("list m framework=sglang --json").json()["models"][0]["rows"], 25);
    assert_near(predicted(&dir, "batch_size=32 kv_len=3000"), decode_ms(32, 3000), 0.02);
    assert_near(predicted(&dir, "batch_size=2 isl=2048"), prefill_ms(2, 2048), 0.05);
}

#[test]
fn a_table_of_forward_passes_gives_a_model_of_each_deployment() {
    let mut table = "model_path,system,backend,backend_version,tp,dp,moe_ep,workload_kind,batch_size,total_prefill_tokens,total_kv_read_tokens,latency_ms\n".to_owned();
    for (layout, slowdown) in [("8,1,1", 1.0), ("1,8,8", 2.0)] {
        for (batch, length) in grid() {
            let (start, total) = (format!("org/Big,h200_sxm,vllm,0.25.1,{layout}"), batch * length);
            table += &format!("{start},prefill,{batch},{total},0,{}\n", slowdown * prefill_ms(batch, length));
            table += &format!("{start},decode,{batch},0,{total},{}\n", slowdown * decode_ms(batch, length));
        }
    }
    let dir = Dir::with("fpm_forward_perf.csv", table);
    assert!(dir.ok("train fpm_forward_perf.csv -o m").warnings().is_empty());
    assert_near(predicted(&dir, "device=H200 llm=big tp=8 batch_size=8 kv_len=2048"), decode_ms(8, 2048), 0.03);
    assert_near(predicted(&dir, "framework=vllm ep=8 batch_size=2 isl=2048"), 2.0 * prefill_ms(2, 2048), 0.05);
}

#[test]
fn a_log_in_seconds_stops_whatever_its_steps() {
    let decodes =
        grid().map(|(batch, length)| format!("{batch},1,{length},{}\n", 3.0 * decode_ms(batch, length) / 1e3));
    let prefills = grid().map(|(batch, length)| format!("{batch},{length},0,{}\n", prefill_ms(batch, length) / 1e3));
    for rows in [String::from_iter(decodes), String::from_iter(prefills)] {
        let dir = Dir::with("log.csv", format!("batch_size,isl,step,latency\n{rows}"));
        dir.expect(1, &format!("train log.csv {TRAIN} --op engine_step")).says(&["--unit"]);
        dir.ok(&format!("train log.csv {TRAIN} --op engine_step --unit s"));
    }
}
