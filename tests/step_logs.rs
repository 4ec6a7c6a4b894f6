//! Models of engine steps, from logs of a made-up engine.

use crate::steps::dir_of_configs;
use crate::util::{Dir, Row, assert_near, normal, number, repository, rows, score, seeded};
use kernelcast::Models;
use kernelcast::deployment::{Config, Deployment, Options};
use rand::Rng;

pub const TRAIN: &str = "--device H200 -o m";
const QWEN: &str = "--config qwen3-32b.json --tp 2";
pub const SUMS: &str =
    "num_prefill_requests,sum_prefill_tokens,sum_prefill_kv_tokens,num_decode_requests,sum_decode_kv_tokens";

pub struct Step {
    pub new: Vec<u64>,
    pub cached: Vec<u64>,
}

/// Every third step has a prefill. Caches are up to `longest`.
pub fn traffic(seed: u64, steps: usize, longest: f64) -> Vec<Step> {
    let mut random = seeded(seed);
    let mut between = |low: f64, high: f64| (low * (high / low).powf(random.r#gen::<f64>())) as u64;
    let step = |index: usize| {
        let mut new = vec![1; between(1.0, 64.0) as usize];
        let mut cached = vec![between(longest / 8.0, longest); new.len()];
        if index.is_multiple_of(3) {
            new.push(between(16.0, 8192.0));
            cached.push(0);
        }
        Step { new, cached }
    };
    (0..steps).map(step).collect()
}

/// It runs up to `capture` tokens in a graph. Its host needs 3 ms for such a step, and 30 for another.
pub fn engine_ms(step: &Step, capture: u64) -> f64 {
    let tokens: u64 = step.new.iter().sum();
    let pairs: u64 = step.new.iter().filter(|&&new| new > 1).map(|new| new * new / 2).sum();
    let gpu_ms = 4.0 + 0.012 * tokens as f64 + 5e-7 * pairs as f64 + 3e-5 * step.cached.iter().sum::<u64>() as f64;
    gpu_ms.max(if tokens > capture { 30.0 } else { 3.0 })
}

pub fn log(steps: &[Step], mut ms: impl FnMut(usize, &Step) -> f64) -> String {
    let spaced = |lengths: &[u64]| lengths.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
    let line = |(index, step): (usize, &Step)| {
        format!("{},{},{:.4}\n", spaced(&step.new), spaced(&step.cached), ms(index, step))
    };
    format!("extend_lengths,past_kv_lengths,latency\n{}", steps.iter().enumerate().map(line).collect::<String>())
}

pub fn noisy_log(seed: u64, steps: usize, capture: u64) -> String {
    let mut random = seeded(seed + 100);
    log(&traffic(seed, steps, 8000.0), |_, step| engine_ms(step, capture) * (0.02 * normal(&mut random)).exp())
}

pub fn trained(table: &str) -> Dir {
    let dir = Dir::with("log.csv", table);
    dir.ok(&format!("train log.csv {TRAIN}"));
    dir
}

pub fn answers(dir: &Dir, table: &str) -> Vec<Row> {
    dir.write("later.csv", table);
    dir.ok("predict later.csv --models m").rows()
}

#[test]
fn fifty_steps_give_the_engine_and_an_interval_that_holds() {
    // One draw of fifty steps moves the coverage by several points.
    let of_draw = |seed: u64| answers(&trained(&noisy_log(seed, 50, 512)), &noisy_log(seed + 10, 200, 512));
    let (error, coverage) = score(&(1..=6).flat_map(of_draw).collect::<Vec<_>>());
    assert!(error < 0.04 && coverage > 0.85, "{error} {coverage}");
}

#[test]
fn the_change_to_eager_mode_is_found_at_another_size() {
    for capture in [128, 2048] {
        let (error, _) = score(&answers(&trained(&noisy_log(1, 300, capture)), &noisy_log(2, 600, capture)));
        assert!(error < 0.035, "{capture}: {error}");
    }
}

#[test]
fn stalls_warm_up_and_a_slow_mode_do_not_bend_the_fit() {
    let rough = |seed: u64, has_stalls: bool| {
        let mut random = seeded(seed);
        log(&traffic(seed, 600, 8000.0), |index, step| {
            let factor = match index {
                ..5 if has_stalls => 3.0,
                _ if has_stalls && index % 50 == 9 => 100.0,
                _ if random.gen_bool(0.15) => 1.4,
                _ => 1.0,
            };
            factor * engine_ms(step, 512) * (0.02 * normal(&mut random)).exp()
        })
    };
    let dir = trained(&rough(1, true));
    let (error, _) = score(&answers(&dir, &noisy_log(2, 300, 512)));
    let (_, coverage) = score(&answers(&dir, &rough(3, false)));
    assert!(error < 0.035 && (0.85..0.98).contains(&coverage), "{error} {coverage}");
    let suspects = dir.ok("audit log.csv --device H200 -o -").stdout;
    assert!(suspects.contains("log.csv:11"), "{suspects}");
}

#[test]
fn with_a_config_a_handful_of_steps_reach_far_longer_contexts() {
    let (config, mut options) =
        (Config::open(repository("examples/configs/qwen3-32b.json")).unwrap(), Options::new("H200"));
    options.tp = 2;
    let kernels = Deployment::new(&Models::from_bytes(Vec::<Vec<u8>>::new()).unwrap(), &config, &options).unwrap();
    let ms = |_, step: &Step| 1.15 * kernels.answer(&step.new, &step.cached).unwrap().latency_ms;
    let dir = dir_of_configs();
    dir.write("log.csv", log(&traffic(1, 6, 2000.0), ms));
    dir.expect(1, &format!("train log.csv {TRAIN}")).says(&["6 steps, and a model needs 8, or 3 with --config"]);
    dir.ok(&format!("train log.csv {TRAIN} {QWEN}")).says(&["prior: 64 layers with tp=2", "data_sheet: for"]);

    let far = answers(&dir, &log(&traffic(2, 200, 64_000.0), ms));
    let (error, coverage) = score(&far);
    assert!(error < 0.08 && coverage > 0.9, "{error} {coverage}");
    assert!(far.iter().any(|row| row["basis"] == "extrapolated" && row["note"].starts_with("untested_distance")));
}

#[test]
fn a_kind_of_step_that_the_log_lacks_is_noted() {
    let decodes: Vec<Step> =
        traffic(1, 90, 8000.0).into_iter().filter(|step| step.new.iter().all(|&new| new == 1)).collect();
    let dir = trained(&log(&decodes, |_, step| engine_ms(step, 512)));
    let row = dir.ok("predict batch_size=1 isl=4096 --models m").rows().remove(0);
    assert!(
        row["note"].starts_with("unseen_regime") && number(&row, "latency_high") > 2.0 * number(&row, "latency_low")
    );
}

#[test]
fn every_form_and_the_library_give_one_answer() {
    let dir = trained(&noisy_log(1, 60, 512));
    let expected = dir.ok("predict batch_size=2 kv_len=4096 --models m").latency();
    for table in ["extend_lengths,past_kv_lengths\n1 1,4095 4095\n".to_owned(), format!("{SUMS}\n0,0,0,2,8190\n")] {
        assert_eq!(number(&answers(&dir, &table)[0], "predicted_latency"), expected);
    }
    let models = Models::open(dir.path("m")).unwrap();
    let prepared = models.prepare(&[("batch_size", "2")], &["kv_len"]).unwrap();
    assert_near(prepared.answer(&[4096.0]).unwrap().latency_ms, expected, 1e-6);
    assert_eq!(allocation_counter::measure(|| drop(prepared.answer(&[4096.0]))).count_total, 0);
    assert_near(prepared.answer_step(&[1, 1], &[4095, 4095]).unwrap().latency_ms, expected, 1e-6);
    assert!(prepared.answer(&[0.5]).unwrap_err().to_string().starts_with("bad_value: kv_len"));
    dir.expect(1, "predict batch_size=2 --models m").says(&["kv_len or isl"]);
    dir.ok("list --models m").prints(&["engine_step", "decode"]);
}

#[test]
fn evaluate_holds_out_the_later_half() {
    // An engine that slows down halfway. A random split would train on both halves, and be half as far off.
    let table =
        log(&traffic(1, 200, 8000.0), |index, step| engine_ms(step, 512) * if index < 100 { 1.0 } else { 1.25 });
    let dir = Dir::with("log.csv", &table);
    let json = dir.ok("evaluate log.csv --device H200 --json --held-out held.csv").json();
    let held_out = rows(&dir.read("held.csv"));
    assert!(!held_out.is_empty() && held_out.iter().all(|row| number(row, "line") > 100.0));
    for (split, name) in json["models"][0]["splits"].as_array().unwrap().iter().zip(["decode", "prefill"]) {
        assert!(split["split"] == name && split["interpolation"].is_null());
        assert_near(split["mean"].as_f64().unwrap(), 20.0, 0.1);
    }

    dir.write("first.csv", table.lines().take(101).map(|line| format!("{line}\n")).collect::<String>());
    dir.ok(&format!("train first.csv {TRAIN}"));
    assert_eq!(
        dir.ok("evaluate log.csv --device H200 --models m --json").json()["models"][0]["rows_in_training_data"],
        100
    );
}

#[test]
fn planned_steps_beat_the_first_ones() {
    let candidates = noisy_log(1, 600, 512);
    let dir = Dir::with("all.csv", &candidates);
    dir.ok("plan all.csv --device H200 --budget 16 -o planned.csv");
    dir.write("first.csv", candidates.lines().take(17).map(|line| format!("{line}\n")).collect::<String>());
    let error_of = |file: &str| score(&answers(&trained(&dir.read(file)), &noisy_log(2, 600, 512))).0;
    assert!(error_of("planned.csv") < error_of("first.csv").min(0.05));
}

#[test]
fn a_dynamo_log_gives_the_plain_tables_model() {
    let steps = traffic(1, 60, 8000.0);
    let (mut plain, mut dynamo) = (format!("{SUMS},latency\n"), String::new());
    let message = |index: usize, cells: [u64; 5], seconds: f64| {
        let fields = SUMS.split(',').zip(cells).map(|(name, cell)| format!("\"{name}\": {cell}"));
        format!(
            "{{\"version\": 1, \"worker_id\": \"w\", \"dp_rank\": 0, \"counter_id\": {index}, \"wall_time\": {seconds}, \
             \"scheduled_requests\": {{{}}}, \"queued_requests\": {{\"num_prefill_requests\": {}}}}}\n",
            fields.collect::<Vec<_>>().join(", "),
            index % 3
        )
    };
    for (index, step) in steps.iter().enumerate() {
        let decodes = step.new.iter().filter(|&&new| new == 1).count() as u64;
        let cells = [
            step.new.len() as u64 - decodes,
            step.new.iter().sum::<u64>() - decodes,
            0,
            decodes,
            step.cached.iter().sum(),
        ];
        let ms = engine_ms(step, 512);
        plain += &format!("{},{ms}\n", cells.map(|cell| cell.to_string()).join(","));
        dynamo += &message(index, cells, ms / 1e3);
    }
    dynamo += &message(60, [0; 5], 0.0);
    let dir = Dir::with("fpm.jsonl", dynamo);
    let ran = dir.ok(&format!("train fpm.jsonl {TRAIN}"));
    assert!(matches!(ran.warnings()[..], [only] if only.contains("1 rows with no request")), "{}", ran.stderr);
    let query = "predict batch_size=9 kv_len=3000 --models m";
    assert_near(dir.ok(query).latency(), trained(&plain).ok(query).latency(), 1e-4);
    assert_eq!(dir.expect(3, "predict fpm.jsonl --models m").rows().len(), 61);
}

#[test]
fn bad_rows_and_columns_that_may_matter_are_named() {
    let mut table: String =
        noisy_log(1, 40, 512).lines().enumerate().map(|(index, line)| format!("{line},{}\n", 1 + index % 2)).collect();
    table = table.replacen("latency,1", "latency,mode", 1) + "1 1,5,3.0,1\n";
    let dir = Dir::with("log.csv", table);
    dir.expect(3, &format!("train log.csv {TRAIN}")).says(&["`mode` varies", "line 42: extend_lengths has 2 requests"]);
    dir.expect(2, &format!("train log.csv {TRAIN} --framework vllm")).says(&["give --config too"]);
}

#[test]
fn one_context_far_longer_than_the_logs_is_outside_it() {
    let row = trained(&noisy_log(1, 200, 512)).ok("predict batch_size=1 kv_len=100000 --models m").rows().remove(0);
    assert!(number(&row, "distance") > 10.0 && row["note"].starts_with("untested_distance"), "{row:?}");
}

#[test]
fn a_log_in_another_unit_is_named() {
    let dir = dir_of_configs();
    dir.write("log.csv", log(&traffic(1, 60, 8000.0), |_, step| engine_ms(step, 512) / 1e3));
    dir.expect(1, &format!("train log.csv {TRAIN}")).says(&["unlike any engine's", "--unit"]);
    dir.expect(1, &format!("train log.csv {TRAIN} {QWEN} --unit ms"))
        .says(&["times the sum of their kernels; check --unit"]);
}

#[test]
fn a_logs_own_layout_and_counter_are_understood() {
    let lines = noisy_log(1, 40, 512)
        .lines()
        .enumerate()
        .map(|(index, line)| format!("{line},4,{index}\n"))
        .collect::<String>();
    let dir = dir_of_configs();
    dir.write("log.csv", lines.replacen("latency,4,0", "latency,tp,step", 1));
    dir.ok(&format!("train log.csv {TRAIN} --config qwen3-32b.json")).says(&["with tp=4"]);
    assert_eq!(dir.ok("predict log.csv --models m").rows().len(), 40);
    dir.expect(1, "predict batch_size=1 kv_len=9 tp=8 --models m").says(&["has tp `8`; known: 4"]);
}

#[test]
fn a_long_log_follows_what_the_formula_has_no_term_for() {
    // Two sizes of CUDA graph have a slow kernel.
    let ms =
        |step: &Step| engine_ms(step, 512) * if (9..=24).contains(&step.new.iter().sum::<u64>()) { 1.15 } else { 1.0 };
    let mut random = seeded(1);
    let dir = trained(&log(&traffic(1, 1500, 8000.0), |_, step| ms(step) * (0.01 * normal(&mut random)).exp()));
    let (error, _) = score(&answers(&dir, &log(&traffic(2, 300, 8000.0), |_, step| ms(step))));
    assert!(error < 0.015, "{error}");
}

#[test]
fn decodes_past_the_largest_graph_wait_for_the_host() {
    let ms = |batch: u32, length: u32| {
        (5.0 + 0.02 * f64::from(batch) + 2e-5 * f64::from(batch * length)).max(if batch > 32 { 28.0 } else { 0.0 })
    };
    let mut table = "batch_size,kv_len,latency\n".to_owned();
    for length in [256, 1024, 4096] {
        table.extend([1, 4, 16, 32, 48, 96, 192].map(|batch| format!("{batch},{length},{}\n", ms(batch, length))));
    }
    let dir = Dir::with("log.csv", table);
    dir.ok(&format!("train log.csv {TRAIN} --op engine_step"));
    for batch in [24, 32, 40, 128] {
        assert_near(
            dir.ok(&format!("predict batch_size={batch} kv_len=2000 --models m")).latency(),
            ms(batch, 2000),
            0.05,
        );
    }
}

#[test]
fn sums_without_variances_get_an_interval_that_holds_uneven_requests() {
    let dir = dir_of_configs();
    dir.write("log.csv", noisy_log(1, 60, 512));
    dir.ok(&format!("train log.csv --device B200 -o m {QWEN}"));
    let sums = "num_decode_requests=32 sum_decode_kv_tokens=320000";
    for command in ["predict --models m".to_owned(), format!("step --models builtin --device B200 {QWEN}")] {
        let [unstated, even, uneven] = ["", "var_decode_kv_tokens=0", "var_decode_kv_tokens=100000000"]
            .map(|variance| dir.ok(&format!("{command} {sums} {variance}")).rows().remove(0));
        assert_eq!(unstated["predicted_latency"], even["predicted_latency"]);
        assert!(number(&unstated, "latency_high") > 1.02 * number(&even, "latency_high"), "{command}");
        assert_eq!(unstated["latency_high"], uneven["latency_high"]);
    }
}

#[test]
fn wide_symmetric_noise_leaves_the_answer_in_the_middle_and_the_interval_true() {
    let noisy = |seed: u64, steps: usize| {
        let mut random = seeded(seed + 100);
        log(&traffic(seed, steps, 8000.0), |_, step| engine_ms(step, 512) * (0.15 * normal(&mut random)).exp())
    };
    for steps in [50, 400] {
        let all: Vec<Row> =
            (1..=6).flat_map(|seed| answers(&trained(&noisy(seed, steps)), &noisy(seed + 10, 200))).collect();
        let bias = kernelcast_sweep::stats::mean(
            all.iter().map(|row| (number(row, "predicted_latency") / number(row, "latency")).ln()),
        );
        let (_, coverage) = score(&all);
        assert!(bias.abs() < 0.05 && coverage > 0.84, "{steps}: {bias} {coverage}");
    }
}
