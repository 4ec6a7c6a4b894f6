//! Donors, `plan`, and predictions from a data sheet alone.

use crate::util::{Dir, data, filtered, gemm_table, normal, number, rows, score, seeded};
use rand::Rng;

/// H200's model as the donor, and GB200's sweep as the candidates.
fn with_donor() -> Dir {
    let dir = Dir::with("gb200.csv", data("mla-decode-gb200"));
    let name = "nvidia-h200--wideep_mla_decode--sglang--0.5.10.kcm";
    dir.write(&format!("donors/{name}"), std::fs::read(crate::util::repository("models").join(name)).unwrap());
    dir
}

fn unmeasured(dir: &Dir, models: &str) -> Vec<crate::util::Row> {
    dir.ok(&format!("predict gb200.csv --models {models}"))
        .rows()
        .into_iter()
        .filter(|row| row["basis"] != "measured")
        .collect()
}

#[test]
fn planned_rows_and_a_donor_give_an_honest_model_of_a_new_gpu() {
    let dir = with_donor();
    dir.ok("plan gb200.csv --budget 100 --donors donors -o first.csv").says(&["100 of 1056", "GPU time"]);
    dir.ok("train first.csv --donors donors -o m").says(&["donors: nvidia-h200"]);
    dir.ok("plan gb200.csv --budget 20 --models m --donors donors -o second.csv").says(&["20 of 956"]);
    assert!(rows(&dir.read("second.csv")).iter().all(|row| !rows(&dir.read("first.csv")).contains(row)));
    std::fs::remove_dir_all(dir.path("donors")).unwrap();

    let answers = unmeasured(&dir, "m");
    assert!(answers.len() == 956 && answers.iter().all(|row| row["basis"] == "transferred"));
    // Both sizes are in range, but no device has this batch past 256 tokens.
    let far =
        dir.ok("predict --models m kernel_source=flashinfer num_heads=128 batch_size=1024 isl=8192").rows().remove(0);
    assert!(far["distance"] == "32" && far["note"].starts_with("untested_distance"), "{far:?}");
    // H200 has no trtllm_mla.
    for kernel in ["flashinfer", "trtllm_mla"] {
        let (error, coverage) =
            score(&answers.iter().filter(|row| row["kernel_source"] == kernel).cloned().collect::<Vec<_>>());
        assert!(error < 0.06 && coverage > 0.8, "{kernel}: {error} {coverage}");
    }
}

#[test]
fn a_bad_donor_does_no_harm() {
    let (dir, mut random) = (with_donor(), seeded(1));
    let scramble = |line: &str| {
        line.rsplit_once(',').map(|(start, ms)| {
            format!(
                "{start},{}\n",
                ms.parse().map_or(ms.into(), |ms: f64| (ms * (0.6 * normal(&mut random)).exp()).to_string())
            )
        })
    };
    dir.write("bad.csv", data("mla-decode-h200").lines().filter_map(scramble).collect::<String>());
    dir.write("few.csv", filtered(&data("mla-decode-gb200"), |_| random.gen_bool(0.1)));
    ["train bad.csv -o bad", "train few.csv -o alone", "train few.csv --donors bad -o helped"]
        .iter()
        .for_each(|command| drop(dir.ok(command)));
    let [alone, helped] = ["alone", "helped"].map(|models| score(&unmeasured(&dir, models)).0);
    assert!(helped < 1.05 * alone, "{helped} {alone}");
}

#[test]
fn a_dtype_that_only_donors_saw_is_answered_and_marked() {
    let fp8 = |line: &str| {
        line.rsplit_once(',')
            .map(|(start, ms)| format!("{},{}\n", start.replace("bfloat16", "fp8"), 0.6 * ms.parse::<f64>().unwrap()))
    };
    let dir = Dir::with("h200.csv", gemm_table() + &gemm_table().lines().skip(1).filter_map(fp8).collect::<String>());
    dir.write("h100.csv", gemm_table().replace("H200", "H100"));
    dir.ok("train h200.csv -o donors");
    dir.ok("train h100.csv --donors donors -o m");
    let answers = dir.ok("predict --models m gemm_dtype=bfloat16,fp8 m=2048 n=1024").rows();
    assert!(
        answers[0]["basis"] == "measured"
            && answers[1]["basis"] == "transferred"
            && answers[1]["note"].starts_with("donor_category: ")
    );
    assert!((number(&answers[1], "predicted_latency") / number(&answers[0], "predicted_latency") - 0.6).abs() < 0.1);
}

#[test]
fn a_data_sheet_alone_gives_answers_with_a_wide_interval() {
    let dir = with_donor();
    dir.write(
        "x1.json",
        r#"{"device": "X1", "memory_gb_per_s": 2400, "peak_tflops": {"bfloat16": 494.5, "fp8": 989}}"#,
    );
    let shape = "kernel_source=fa3 num_heads=128 batch_size=16 isl=16384";
    dir.expect(1, &format!("predict --models donors device=X1 {shape}")).says(&["unknown_device", "NVIDIA H200"]);
    let slow = dir.ok(&format!("predict --donors donors --device-file x1.json device=X1 {shape}")).rows().remove(0);
    let ratio = number(&slow, "predicted_latency")
        / number(&dir.ok(&format!("predict --models donors {shape}")).rows()[0], "predicted_latency");
    assert!((1.6..2.05).contains(&ratio) && slow["basis"] == "transferred", "{ratio}");

    dir.ok("train --donors donors --device GB200 -o m");
    dir.write("q.csv", filtered(&data("mla-decode-gb200"), |_| true).replace("0.5.8.post1", ""));
    assert!(score(&dir.ok("predict q.csv --models m").rows()).1 > 0.85);
}

#[test]
fn a_grid_can_be_planned_and_a_learning_curve_drawn() {
    let dir = with_donor();
    let planned = dir.ok("plan device=H200 op=gemm m=1,16,256,4096 n=512,4096 k=512,4096 --budget 9").rows();
    assert_eq!(planned.iter().collect::<std::collections::BTreeSet<_>>().len(), 9);
    dir.write(
        "t.csv",
        filtered(&data("mla-decode-gb200"), |row| row["num_heads"] == "128" && row["kernel_source"] == "flashinfer"),
    );
    let json = dir.ok("evaluate t.csv --donors donors --splits gap --json").json();
    let curve = &json["models"][0]["learning_curve"];
    assert!(
        curve[2]["rows"] == 50 && curve[2]["donors_planned"].as_f64() < curve[0]["alone_random"].as_f64(),
        "{curve}"
    );
}

#[test]
fn a_dtype_that_no_donor_has_still_learns_from_the_donors_curves() {
    // A kernel that is half again as slow from 256 to 512 tokens, which no work term knows of.
    let table = |device: &str, dtype: &str, scale: f64, sizes: &[u32]| -> String {
        let row = |&m: &u32| {
            let ms = scale * (0.005 + 1e-5 * f64::from(m)) * if (256..=512).contains(&m) { 1.5 } else { 1.0 };
            format!("{device},gemm,{dtype},{m},1024,4096,{ms}\n")
        };
        sizes.iter().map(row).collect()
    };
    let (header, all) =
        ("device,op_name,gemm_dtype,m,n,k,latency\n", (0..13).map(|power| 1 << power).collect::<Vec<_>>());
    let dir = Dir::with("old.csv", header.to_owned() + &table("X1", "bfloat16", 1.0, &all));
    let new = table("X2", "bfloat16", 0.8, &all) + &table("X2", "nvfp4", 0.4, &[1, 16, 4096]);
    dir.write("new.csv", header.to_owned() + &new);
    dir.ok("train old.csv -o donors");
    dir.ok("train new.csv --donors donors -o m");
    let answers = dir.ok("predict --models m gemm_dtype=nvfp4 m=128,256").rows();
    let step = number(&answers[1], "predicted_latency") / number(&answers[0], "predicted_latency");
    // The work alone grows 1.2 times, and the donor's own dtype 1.8 times.
    assert!(answers[1]["basis"] == "transferred" && (1.5..1.9).contains(&step), "{step}");
}

#[test]
fn an_ample_sweep_takes_only_the_categories_that_it_lacks() {
    let dir = with_donor();
    let relabelled = data("mla-decode-h200").replace(",fp8,", ",int8,");
    dir.write("other.csv", data("mla-decode-h200") + relabelled.split_once('\n').unwrap().1);
    dir.ok("train other.csv -o both");
    dir.ok("train gb200.csv --donors both -o m");
    let shape = "kernel_source=best num_heads=128 batch_size=16 isl=3000";
    let answers = dir.ok(&format!("predict --models m kv_cache_dtype=fp8,int8 {shape}")).rows();
    assert_eq!([&answers[0]["basis"], &answers[1]["basis"]], ["interpolated", "transferred"]);
    let width = |row| number(row, "latency_high") / number(row, "latency_low");
    let ratio = number(&answers[1], "predicted_latency") / number(&answers[0], "predicted_latency");
    assert!(width(&answers[1]) > 1.5 * width(&answers[0]) && (0.7..1.6).contains(&ratio), "{answers:?}");
}

#[test]
fn a_hundred_rows_do_not_invent_a_choice_of_kernel() {
    let dir = with_donor();
    dir.ok("plan gb200.csv --budget 100 --donors donors -o few.csv");
    dir.ok("train few.csv --donors donors -o m");
    let shapes = "--models m num_heads=128 batch_size=1,16 isl=128,16384";
    dir.expect(1, &format!("predict {shapes}")).says(&["say which kernel_source"]);
    let [best, one, other] = ["best", "flashinfer", "trtllm_mla"].map(|kernel| {
        let answers = dir.ok(&format!("predict {shapes} kernel_source={kernel}")).rows();
        answers.iter().map(|row| number(row, "predicted_latency")).collect::<Vec<f64>>()
    });
    assert!((0..4).all(|row| best[row] == one[row].min(other[row])));

    dir.ok("export few.csv --models m -o thin").says(&["form no grid", "--add"]);
    dir.ok("export few.csv --models m --add gb200.csv -o whole").says(&["100 measured and 956 predicted"]);
}

#[test]
fn a_data_sheet_that_is_missing_or_unused_is_named() {
    let dir = with_donor();
    dir.write("h200.json", r#"{"device": "H200", "memory_gb_per_s": 2400, "peak_tflops": {"bfloat16": 989}}"#);
    let query = "predict --donors donors kernel_source=fa3 num_heads=128 batch_size=16 isl=4096";
    dir.ok(&format!("{query} --device-file h200.json")).says(&["sheet of H200 was not used"]);
    dir.expect(1, &format!("{query} device=A100")).says(&["--device-file", "a100_sxm, a100_pcie"]);
    assert_eq!(dir.ok(&format!("{query} device=a100_sxm")).rows()[0]["basis"], "transferred");
}
