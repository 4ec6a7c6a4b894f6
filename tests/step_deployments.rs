//! A step model knows its LLM and layout.

use crate::step_logs::{TRAIN, log, traffic};
use crate::steps::dir_of_configs;
use crate::util::{Dir, assert_near, number};
use kernelcast::Models;
use kernelcast::deployment::{Config, Deployment, Options};

const QUERY: &str = "batch_size=8 kv_len=4096 --models m";

fn decode_ms(speed: f64, batch: u32, length: u32) -> f64 {
    (16.0 + 6e-5 * f64::from(batch * length)) / speed
}

/// Decodes at each speed, each with its cell in `column`.
fn decodes(column: &str, speeds: &[(&str, f64)]) -> String {
    let mut table = format!("{column},batch_size,kv_len,latency\n");
    for (cell, speed) in speeds {
        for length in [512, 2048, 8192] {
            table.extend(
                [1, 4, 16, 32].map(|batch| format!("{cell},{batch},{length},{}\n", decode_ms(*speed, batch, length))),
            );
        }
    }
    table
}

fn assert_speed(dir: &Dir, settings: &str, speed: f64) {
    assert_near(dir.ok(&format!("predict {settings} {QUERY}")).latency(), decode_ms(speed, 8, 4096), 0.04);
}

#[test]
fn several_llms_and_layouts_share_a_folder() {
    let dir = dir_of_configs();
    dir.write("Llama/config.json", dir.read("llama-3.1-70b.json"));
    let runs = [
        ("--config qwen3-32b.json", 1.0),
        ("--config qwen3-32b.json --tp 2", 1.8),
        ("--config Llama", 0.5),
        ("--config Llama --set llm=tuned", 0.6),
    ];
    for (options, speed) in runs {
        dir.write("log.csv", decodes("note", &[("x", speed)]));
        dir.ok(&format!("train log.csv {TRAIN} {options}"));
    }
    assert_eq!(dir.files("m").len(), 4);
    assert_speed(&dir, "llm=qwen3-32b tp=1", 1.0);
    assert_speed(&dir, "tp_size=2", 1.8);
    assert_speed(&dir, "llm=llama pp=1", 0.5);
    assert_speed(&dir, "llm=tuned", 0.6);
    assert!(dir.ok(&format!("predict tp=2 {QUERY}")).rows()[0]["filled_in"].contains("llm=qwen3-32b"));
    dir.expect(1, &format!("predict {QUERY}")).says(&["say which llm: Llama, qwen3-32b, tuned"]);
    dir.expect(1, &format!("predict llm=qwen3-32b {QUERY}")).says(&["say which tp: 1, 2"]);
    dir.expect(1, &format!("predict llm=Llama ep=8 {QUERY}")).says(&["with llm=Llama has ep `8`"]);
    let models = Models::open(dir.path("m")).unwrap();
    assert!(models.prepare(&[("llm", "tuned")], &["batch_size", "kv_len", "tp"]).is_err());
    dir.ok("list m").prints(&["llm=qwen3-32b tp=2 ep=1", "llm=tuned tp=1 ep=1"]);
    assert_eq!(dir.ok("list m llm=qwen3-32b tp=2 --json").json()["models"][0]["deployment"]["tp"], "2");
}

#[test]
fn a_log_of_several_deployments_gives_a_model_of_each() {
    for (column, [first, second]) in [
        ("tp", ["1", "4"]),
        ("model", ["org/a", "org/b"]),
        ("moe_ep", ["2", "8"]),
        ("kv_cache_dtype", ["fp8", "bfloat16"]),
    ] {
        let dir = Dir::with("log.csv", decodes(column, &[(first, 1.0), (second, 3.0)]));
        dir.ok(&format!("train log.csv {TRAIN} --op engine_step"));
        assert_speed(&dir, &format!("{column}={first}"), 1.0);
        assert_speed(&dir, &format!("{column}={second}"), 3.0);
        for row in dir.ok("predict log.csv --models m").rows() {
            assert_near(number(&row, "predicted_latency"), number(&row, "latency"), 0.04);
        }
    }
    let dir = dir_of_configs();
    dir.write("log.csv", decodes("llm", &[("a", 1.0), ("b", 3.0)]));
    dir.expect(2, &format!("train log.csv {TRAIN} --config qwen3-32b.json")).says(&["several LLMs, a, b"]);
}

#[test]
fn a_config_names_the_llm_that_a_log_calls_otherwise() {
    let dir = dir_of_configs();
    dir.write("log.csv", decodes("model", &[("served-name", 1.0)]));
    dir.ok(&format!("train log.csv {TRAIN} --config qwen3-32b.json"));
    assert_speed(&dir, "llm=qwen3-32b", 1.0);
    assert_eq!(dir.ok("predict log.csv --models m").rows().len(), 12);
    dir.ok("evaluate log.csv --device H200 --op engine_step --models m");
}

#[test]
fn an_unknown_column_that_changes_the_time_stops_the_training() {
    let train = format!("train log.csv {TRAIN} --op engine_step");
    let dir = Dir::with("log.csv", decodes("build", &[("old", 1.0), ("new", 1.5)]));
    dir.expect(1, &train).says(&["1.50 times apart where `build` differs", "--rename build=llm"]);
    dir.ok(&format!("{train} --rename build=llm"));
    assert_speed(&dir, "llm=new", 1.5);
    for column in ["hostname", "run_name", "worker_id"] {
        Dir::with("log.csv", decodes(column, &[("a", 1.0), ("b", 1.5)])).expect(1, &train).says(&[column]);
    }
    assert!(Dir::with("log.csv", decodes("build", &[("old", 1.0), ("new", 1.02)])).ok(&train).warnings().is_empty());
}

#[test]
fn serving_takes_a_step_model_in_place_of_the_kernels() {
    let dir = dir_of_configs();
    let (config, mut options) = (Config::open(dir.path("qwen3-32b.json")).unwrap(), Options::new("H200"));
    options.tp = 2;
    let kernels = Deployment::new(&Models::from_bytes(Vec::<Vec<u8>>::new()).unwrap(), &config, &options).unwrap();
    let ms = |_, step: &crate::step_logs::Step| 1.5 * kernels.answer(&step.new, &step.cached).unwrap().latency_ms;
    dir.write("log.csv", log(&traffic(1, 200, 8000.0), ms));
    dir.ok(&format!("train log.csv {TRAIN} --config qwen3-32b.json --tp 2"));

    let serving = "serving isl=2000 osl=500 --device H200 --models m";
    let row = dir.ok(&format!("{serving} concurrency=1 --config qwen3-32b.json")).rows().remove(0);
    assert_near(number(&row, "predicted_tpot_ms"), 1.5 * kernels.answer(&[1], &[2250]).unwrap().latency_ms, 0.03);
    assert_eq!([&*row["basis"], &row["gpus"], &row["note"]], ["step_model", "2", ""]);
    // A search has only the layout that was measured.
    let plans = dir.ok(&format!("{serving} --max-tpot 40 --config qwen3-32b.json")).rows();
    assert!(matches!(&plans[..], [only] if only["tp"] == "2"), "{plans:?}");
    for other in
        ["--config qwen3-32b.json --tp 4", "--config qwen3-32b.json --weight-dtype fp8", "--config llama-3.1-70b.json"]
    {
        dir.expect(1, &format!("{serving} concurrency=1 {other}")).says(&["no step model is of", "llm=qwen3-32b tp=2"]);
    }
}
