//! `kernelcast serving`: its columns, its search, and the runs that it reads.

use crate::steps::dir_of_configs;
use crate::util::{Dir, Row, assert_near, number};
use serde_json::{Value, json};

const QWEN: &str = "--config qwen3-32b.json --device H200 --framework sglang --models builtin";
const ASKED: &str = "serving isl=2000 osl=400 concurrency=24 tp=2";

/// The answer to `ASKED` after some runs.
fn taught_by(dir: &Dir, runs: &str) -> Row {
    dir.ok(&format!("{ASKED} {QWEN} --measured {runs}")).says(&["leave-one-out error", "Measure next"]).rows().remove(0)
}

/// What both engines' benchmarks write of 160 requests by 16 users.
fn result(more: Value) -> Value {
    let mut result = json!({
        "date": "20260101-120000", "request_rate": "inf", "max_concurrency": 16, "duration": 71.5, "completed": 160,
        "total_input_tokens": 160_000, "total_output_tokens": 64_000, "mean_ttft_ms": 310.5, "median_ttft_ms": 9.0,
        "mean_tpot_ms": 17.25, "ttfts": [0.1, 0.2], "errors": ["", ""],
    });
    result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    result
}

#[test]
fn a_load_gets_the_documented_columns_after_its_own() {
    let dir = dir_of_configs();
    dir.write("loads.csv", "name,isl,osl,concurrency,request_rate,tp_size\na,2000,400,8,,2\nb,2000,400,,0.5,4\n");
    let ran = dir.ok(&format!("serving loads.csv {QWEN}"));
    let added = "predicted_ttft_ms,ttft_low,ttft_high,predicted_tpot_ms,tpot_low,tpot_high,requests_per_s,tokens_per_s_per_gpu,gpus,basis,note";
    assert!(
        ran.stdout.starts_with(&format!("name,isl,osl,concurrency,request_rate,tp_size,{added}")),
        "{}",
        ran.stdout
    );
    let [closed, open] = &ran.rows()[..] else { panic!("{ran:?}") };
    let request_s = (number(closed, "predicted_ttft_ms") + 399.0 * number(closed, "predicted_tpot_ms")) / 1e3;
    assert_near(number(closed, "requests_per_s"), 8.0 / request_s, 1e-5);
    assert_eq!([&open["requests_per_s"], &open["tokens_per_s_per_gpu"], &open["gpus"]], ["0.5", "50", "4"]);

    let overloaded = dir
        .ok(&format!("serving isl=2000 osl=400 request_rate=500 {QWEN} --format jsonl"))
        .says(&["overloaded"])
        .json();
    assert!(overloaded["predicted_ttft_ms"].is_null() && overloaded["requests_per_s"].as_f64() < Some(50.0));
}

#[test]
fn a_bad_load_is_named_by_its_line_and_a_missing_column_by_its_name() {
    let dir = dir_of_configs();
    dir.write("loads.csv", "isl,osl,concurrency,prefix\n100,10,4,\n100,0,4,\n100,10,many,\n100,10,4,200\n100,10,,\n");
    let ran = dir.expect(3, &format!("serving loads.csv {QWEN}"));
    ran.says(&[
        "line 3: bad_value: osl is `0`",
        "line 4: bad_value: concurrency is `many`",
        "line 5: bad_value: prefix",
        "line 6",
    ]);
    assert_eq!(Vec::from_iter(ran.rows().iter().map(|row| row["gpus"].clone())), ["1", "", "", "", ""]);
    for (status, load, words) in [
        (2, "isl=9 concurrency=1", "needs osl"),
        (2, "isl=9 osl=9", "concurrency or request_rate"),
        (1, "isl=9 osl=9 concurrency=1 request_rate=1", "both given"),
        (2, "isl=9 osl=9 users=4", "`users`"),
        (2, "isl=9 osl=9 --max-tpot 0", "--max-tpot is 0"),
        (2, "isl=9 osl=9 concurrency=1 --max-gpus 4", "needs --max-ttft"),
    ] {
        dir.expect(status, &format!("serving {load} {QWEN}")).says(&[words]);
    }
}

#[test]
fn every_form_of_a_run_teaches_the_same() {
    let dir = dir_of_configs();
    dir.write("runs.csv", "tp,isl,osl,concurrency,num_prompts,ttft_ms,tpot_ms\n2,1000,400,16,160,310.5,17.25\n");
    dir.write("european.csv", "isl;osl;concurrency;num_prompts;ttft_ms;tpot_ms\n1000;400;16;160;310,5;17,25\n");
    dir.write(
        "results/vllm.json",
        serde_json::to_string_pretty(&result(json!({ "backend": "openai", "tp": "2" }))).unwrap(),
    );
    dir.write("results/notes.json", "{\"machine\": 3}");
    let of_sglang =
        result(json!({ "backend": "sglang", "server_info": { "tp_size": 2, "ep_size": 1, "device": "cuda" } }));
    let mut of_sglang = of_sglang;
    of_sglang["concurrency"] = json!(15.62);
    dir.write("sglang.jsonl", of_sglang.to_string().replace("\"inf\"", "Infinity") + "\n");
    // Its users could not keep up with the rate that was asked for.
    dir.write("limited.json", result(json!({ "request_rate": 100.0 })).to_string());

    let expected = taught_by(&dir, "runs.csv");
    assert_eq!(expected["basis"], "runs");
    for runs in ["european.csv", "results", "results/vllm.json", "sglang.jsonl", "limited.json"] {
        assert_eq!(taught_by(&dir, runs), expected, "{runs}");
    }
    dir.ok(&format!("{ASKED} {QWEN} --measured results")).says(&["notes.json: passed over"]);
    dir.write("other.json", result(json!({ "tp": 4 })).to_string());
    assert_eq!(taught_by(&dir, "other.json")["basis"], "other_layout");

    let server = json!({
        "tp_size": 2, "quantization": "fp8", "kv_cache_dtype": "fp8_e4m3", "speculative_algorithm": "EAGLE",
        "speculative_num_draft_tokens": 4, "model_path": "Qwen/Qwen3-32B",
    });
    dir.write("options.json", result(json!({ "server_info": server, "accept_length": 2.5 })).to_string());
    let settings = json!({ "tp": 2, "weight_dtype": "fp8", "kv_cache_dtype": "fp8", "speculative_tokens": 3, "accepted_tokens": 1.5 });
    dir.write("settings.json", result(settings).to_string());
    assert_eq!(taught_by(&dir, "options.json"), taught_by(&dir, "settings.json"));
    assert_eq!(taught_by(&dir, "options.json")["basis"], "other_layout");
    dir.ok(&format!("serving isl=1000 osl=400 concurrency=16 tp=2 {QWEN} --measured runs.csv"))
        .says(&["concurrency=24 on"]);
}

#[test]
fn a_bad_run_stops_the_command_and_no_output_replaces_a_run() {
    let dir = dir_of_configs();
    let run = result(json!({ "tp": 2 }));
    for (name, text, words) in [
        (
            "seconds.csv",
            "isl,osl,concurrency,ttft_ms,tpot_ms\n9,9,1,50,9\n9,9,1,0.3,0.017\n".to_owned(),
            "seconds.csv, line 3: bad_value: tpot_ms",
        ),
        (
            "failed.jsonl",
            format!("{run}\n\n{}\n", result(json!({ "completed": 0 }))),
            "failed.jsonl, line 3: no request",
        ),
        ("half.json", result(json!({ "num_prompts": 320 })).to_string(), "only 160 of its 320"),
        ("small.json", result(json!({ "model_id": "Qwen/Qwen3-8B" })).to_string(), "the config has 33B"),
        ("awq.json", result(json!({ "server_info": { "quantization": "awq" } })).to_string(), "ran awq weights"),
        (
            "bursty.json",
            result(json!({ "request_rate": 1, "max_concurrency": null, "burstiness": 0.2 })).to_string(),
            "its burstiness is 0.2",
        ),
        ("cut.json", run.to_string()[..50].to_owned(), "cut.json: not JSON"),
        ("loads.csv", "isl,osl,concurrency\n9,9,1\n".to_owned(), "loads.csv: no measured run"),
        ("split.json", result(json!({ "tp": 3 })).to_string(), "split.json, line 1: bad_layout"),
    ] {
        dir.write(name, text);
        dir.expect(1, &format!("{ASKED} {QWEN} --measured {name}")).says(&[words]);
    }
    dir.write("results/a.jsonl", result(json!({})).to_string());
    for (asked, words) in
        [("concurrency=4", "its layout is not known"), ("concurrency=4 tp=2,4", "several values of tp")]
    {
        dir.expect(1, &format!("serving isl=9 osl=9 {asked} {QWEN} --measured results"))
            .says(&["a.jsonl, line 1", words]);
    }
    dir.expect(1, &format!("{ASKED} {QWEN} --measured results -o results/a.jsonl")).says(&["is an input"]);
}

#[test]
fn a_search_ranks_the_layouts_that_meet_the_targets_or_says_what_comes_nearest() {
    let (dir, llama) =
        (dir_of_configs(), "isl=2000 osl=300 device=H100,B200 --config llama-3.1-70b.json --models builtin");
    let rows = dir
        .ok(&format!("serving {llama} request_rate=20 --max-ttft 900 --max-tpot 25"))
        .says(&["Serving 20 requests a second takes"])
        .rows();
    assert!(
        rows.len() > 3 && rows.is_sorted_by_key(|row| number(row, "gpus")) && rows[0]["device"] == "B200",
        "{rows:?}"
    );
    for row in &rows {
        assert!(
            number(row, "predicted_ttft_ms") <= 900.0
                && number(row, "predicted_tpot_ms") <= 25.0
                && !row["note"].contains("out_of_memory")
        );
        assert_eq!(number(row, "gpus"), number(row, "replicas") * number(row, "tp"));
        assert!(
            number(row, "gpus_low") <= number(row, "gpus")
                && (row["gpus_high"].is_empty() || number(row, "gpus") <= number(row, "gpus_high"))
        );
        assert_near(number(row, "tokens_per_s_per_gpu"), 20.0 * 300.0 / number(row, "gpus"), 1e-5);
    }

    let best = dir.ok(&format!("serving {llama} --max-tpot 25 --max-gpus 4")).rows().remove(0);
    let (tp, users) = (&best["tp"], number(&best, "concurrency"));
    let again =
        dir.ok(&format!("serving {} tp={tp} concurrency={users},{}", llama.replace("H100,", ""), users + 1.0)).rows();
    assert_eq!(again[0]["predicted_tpot_ms"], best["predicted_tpot_ms"]);
    assert!(number(&again[1], "predicted_tpot_ms") > 25.0 && number(&best, "gpus") <= 4.0);

    let nearest = dir.expect(3, &format!("serving {llama} request_rate=20 --max-tpot 2"));
    let rows = nearest.says(&["Nothing meets the targets", "B200", "tp=8", "its TPOT is"]).rows();
    assert!(rows.len() == 1 && rows[0]["gpus"].is_empty() && rows[0]["note"].starts_with("misses_targets"), "{rows:?}");
    dir.expect(
        3,
        "serving isl=9 osl=9 --config deepseek-v3.json --device H100 --models builtin --max-tpot 99 --max-gpus 2",
    )
    .says(&["holds the weights"]);
}
