//! Answers outside the rows: right where the rows or the physics say enough, and unsure where they don't.

use crate::util::{Dir, Row, data, filtered, gemm_table, normal, number, repository, score, seeded};
use rand::seq::SliceRandom;

const OWN: &str = "--device X1 --op own";

/// A table of a made-up kernel, with 1% noise.
fn table(header: &str, rows: impl IntoIterator<Item = (String, f64)>) -> String {
    let mut random = seeded(1);
    let line = |(cells, ms): (String, f64)| format!("{cells},{}\n", ms * (0.01 * normal(&mut random)).exp());
    format!("{header},latency\n{}", rows.into_iter().map(line).collect::<String>())
}

fn grid(outer: &[u32], inner: impl IntoIterator<Item = u32>) -> Vec<(f64, f64)> {
    inner.into_iter().flat_map(|b| outer.iter().map(move |&a| (f64::from(a), f64::from(b)))).collect()
}

fn answers(train: &str, options: &str, asked: &str) -> Vec<Row> {
    let dir = Dir::with("t.csv", train);
    dir.write("q.csv", asked);
    dir.ok(&format!("train t.csv -o m {options}"));
    dir.ok("predict q.csv --models m").rows()
}

fn span(row: &Row) -> f64 {
    number(row, "latency_high") / number(row, "latency_low")
}

#[test]
fn past_a_flat_start_the_interval_is_lopsided_and_the_answer_grows_at_last() {
    let rows = |tokens: Vec<u32>| {
        let row = |(width, tokens): (f64, f64)| (format!("{width},{tokens}"), 0.01 * width * (tokens / 300.0).max(1.0));
        table("width,tokens", grid(&[1, 2, 4], tokens).into_iter().map(row))
    };
    let answers = answers(&rows((1..=16).map(|step| 8 * step).collect()), OWN, &rows(vec![512, 2048, 1 << 24]));
    let (near, far) = answers.split_at(6);
    assert_eq!(score(near).1, 1.0, "{near:?}");
    for row in near {
        let ms = number(row, "predicted_latency");
        assert!(number(row, "latency_high") / ms > 2.0 * ms / number(row, "latency_low"), "{row:?}");
    }
    assert!(number(&far[0], "predicted_latency") > 1.0, "{far:?}");
}

#[test]
fn a_sharp_knee_is_not_taken_for_a_square_and_a_square_is_still_found() {
    let knee: fn(f64) -> f64 = |length| length.max(700.0);
    for work in [knee, |length| length * length / 500.0] {
        let rows = |powers: std::ops::Range<u32>| {
            let row = |(batch, length): (f64, f64)| (format!("{batch},{length}"), 0.004 + 1e-5 * batch * work(length));
            table("batch,length", grid(&[1, 2, 4, 8, 16], powers.map(|power| 1 << power)).into_iter().map(row))
        };
        let (error, _) = score(&answers(&rows(0..12), OWN, &rows(15..16)));
        assert!(error < 0.3, "{error}");
    }
}

#[test]
fn rows_at_multiples_of_64_invent_no_steps_between_them() {
    let rows = |ms: Vec<u32>| {
        table("n,m", grid(&[1, 3], ms).into_iter().map(|(n, m)| (format!("{n},{m}"), 0.01 + 1e-5 * n * m)))
    };
    let measured = (1..16).chain((1..100).map(|step| 64 * step)).collect();
    let (error, coverage) =
        score(&answers(&rows(measured), OWN, &rows((0..100).map(|step| 301 + 57 * step).collect())));
    assert!(error < 0.015 && coverage > 0.8, "{error} {coverage}");
}

#[test]
fn each_of_a_hundred_values_of_a_category_gets_its_own_scale() {
    let rows = |tokens: &[u32]| {
        let scale = |layer: f64| (2.0 * (2.4 * layer).sin()).exp();
        let row = |(tokens, layer): (f64, f64)| (format!("l{layer},{tokens}"), scale(layer) * (0.01 + 2e-5 * tokens));
        table("layer,tokens", grid(tokens, 0..100).into_iter().map(row))
    };
    let (error, _) = score(&answers(&rows(&[128, 256, 512, 1024, 2048, 4096, 8192]), OWN, &rows(&[700, 3000])));
    assert!(error < 0.03, "{error}");
}

#[test]
fn variants_of_a_few_rows_share_their_growth_whatever_their_scales() {
    let rows = |tokens: &[u32]| {
        let row =
            |(tokens, layer): (f64, f64)| (format!("l{layer},{tokens}"), (0.3 * layer).exp() * (0.01 + 2e-5 * tokens));
        table("layer,tokens", grid(tokens, 0..12).into_iter().map(row))
    };
    let answers = answers(&rows(&[256, 512, 1024, 2048, 4096]), OWN, &rows(&[65_536]));
    let (error, coverage) = score(&answers);
    assert!(error < 0.15 && coverage > 0.9 && answers.iter().all(|row| span(row) < 3.0), "{error} {answers:?}");
}

#[test]
fn the_interval_holds_on_nine_rows() {
    let (table, mut all) = (data("mla-decode-h200"), Vec::new());
    let (header, rows) = table.split_once('\n').unwrap();
    for seed in 0..6 {
        let mut lines: Vec<&str> = rows.lines().collect();
        lines.shuffle(&mut seeded(seed));
        let [train, asked] = [&lines[..9], &lines[9..200]].map(|lines| format!("{header}\n{}\n", lines.join("\n")));
        all.extend(answers(&train, "", &asked));
    }
    let typical_span = kernelcast_sweep::stats::median(all.iter().map(span));
    assert!(score(&all).1 > 0.8 && typical_span < 2.0, "{:?} {typical_span}", score(&all));
}

#[test]
fn the_interval_widens_at_the_edge_of_a_regime_that_was_measured_further_on() {
    let query =
        "predict op=dsa_prefill model=zai-org/GLM-5 kv_cache_dtype=fp8 num_heads=32 batch_size=1 isl=2047,2049,4095";
    let spans: Vec<f64> = Dir::new().ok(query).rows().iter().map(span).collect();
    assert!(spans[1] > 1.25 && spans[1] > 1.1 * spans[0], "{spans:?}");
}

#[test]
fn the_tested_distance_is_each_size_s_own() {
    let is_untested = |sizes: &str| {
        let rows =
            Dir::new().ok(&format!("predict device=H200 op_name=mla_generation kernel_source=fa3 {sizes}")).rows();
        rows[0]["note"].contains("untested_distance")
    };
    assert!(!is_untested("num_heads=128 batch_size=1 isl=131072"));
    assert!(is_untested("num_heads=128 batch_size=1 isl=524288"));
    assert!(is_untested("num_heads=256 batch_size=1 isl=1024"));
}

#[test]
fn an_all_reduce_across_nodes_goes_at_the_network_s_rate_and_says_so() {
    let rows = |gpus: &[u32]| {
        let row = |(gpus, elements): (f64, f64)| {
            let bytes_per_ms = if gpus > 8.0 { 45e6 } else { 380e6 };
            (
                format!("H100,all_reduce,half,{gpus},{elements}"),
                0.01 + 4.0 * elements * (gpus - 1.0) / gpus / bytes_per_ms,
            )
        };
        table(
            "device,op_name,nccl_dtype,num_gpus,message_size",
            grid(gpus, (10..28).map(|power| 1 << power)).into_iter().map(row),
        )
    };
    let answers = answers(&rows(&[2, 4, 8]), "", &rows(&[16]));
    assert!(
        answers
            .iter()
            .all(|row| row["note"].contains("unseen_regime: the training rows cover only GPUs within one node"))
    );
    let (error, coverage) = score(&answers[14..]);
    assert!(error < 0.35 && coverage == 1.0, "{error} {coverage}");
}

#[test]
fn a_cached_prefix_and_a_window_scale_by_their_terms_from_a_sweep_without_them() {
    let header = "device,op_name,kv_cache_dtype,head_dim,num_key_value_heads,batch_size,num_heads,isl,step,window_size";
    let rows = |lengths: Vec<u32>, step: f64, window: f64| {
        let row = |(heads, new): (f64, f64)| {
            let keys = if window > 0.0 { window } else { step + new / 2.0 };
            (
                format!("H100,context_attention,bfloat16,128,8,1,{heads},{new},{step},{window}"),
                0.01 + heads * new * (9e-10 * keys + 3e-7),
            )
        };
        table(header, grid(&[16, 32, 64], lengths).into_iter().map(row))
    };
    for (step, window) in [(8192.0, 0.0), (0.0, 2048.0)] {
        let answers = answers(
            &rows((5..15).map(|power| 1 << power).collect(), 0.0, 0.0),
            "",
            &rows(vec![8192, 16_384], step, window),
        );
        let (error, coverage) = score(&answers);
        assert!(error < 0.25 && coverage == 1.0 && answers.iter().all(|row| span(row) < 3.0), "{error} {answers:?}");
    }
}

#[test]
fn each_dtype_has_its_own_peak_on_a_new_gpu() {
    let latency = |dtype: &str, donor: &str, device: &str| {
        let dir = Dir::with("t.csv", gemm_table().replace("bfloat16", dtype).replace("NVIDIA H200", donor));
        dir.ok("train t.csv -o d");
        number(
            &dir.ok(&format!("predict --donors d device={device} m=8192 n=8192 k=8192")).rows()[0],
            "predicted_latency",
        )
    };
    let flops = 2.0 * 8192f64.powi(3);
    assert!(latency("sq", "H100", "B300") >= flops / 153.5e9);
    assert!(latency("fp8", "H100", "a100_sxm") >= flops / 312e9);
}

#[test]
fn a_format_1_donor_s_int8_is_scaled_by_the_int8_peak() {
    use kernelcast_features::device;
    let file = crate::util::files_in(&repository("tests/formats/v1"), "kcm")
        .into_iter()
        .find(|file| file.to_string_lossy().contains("deepep_moe"));
    let model = kernelcast_model::format::decode(&std::fs::read(file.unwrap()).unwrap()).unwrap();
    let workload = model.workload();
    let ms_per_flop = |dtype: &str| {
        let mut keys = model.as_kernel().unwrap().variant(0).keys;
        keys[workload.category_index("moe_dtype").unwrap()] = dtype.to_owned();
        let experts = workload.terms.iter().position(|term| term.name == "experts").unwrap();
        workload.prior_ms_per_unit(&device::find("B300").unwrap().sheet, &keys)[experts]
    };
    assert!((ms_per_flop("int8") / ms_per_flop("fp8") - 4500.0 / 153.5).abs() < 1e-6);
}

#[test]
fn a_donor_that_measured_further_shapes_a_full_sweep_unless_it_is_unlike_it() {
    // Past 4096 tokens, the cost of a token triples.
    let like: fn(f64) -> f64 = |length| length + 2.0 * (length - 4096.0).max(0.0);
    let rows = |scale: f64, work: fn(f64) -> f64, powers: std::ops::Range<u32>| {
        let row =
            |(batch, length): (f64, f64)| (format!("{batch},{length}"), scale * (0.01 + 1e-5 * batch * work(length)));
        table("batch,length", grid(&(1..=90).collect::<Vec<_>>(), powers.map(|power| 1 << power)).into_iter().map(row))
    };
    let error = |donor: fn(f64) -> f64, asked: fn(f64) -> f64| {
        let dir = Dir::with("donor.csv", rows(1.0, donor, 0..17));
        dir.write("t.csv", rows(0.7, like, 0..13));
        dir.write("q.csv", rows(0.7, asked, 15..17));
        dir.ok("train donor.csv --device X0 --op own -o d");
        dir.ok(&format!("train t.csv {OWN} --donors d -o m")).says(&["donors: x0"]);
        score(&dir.ok("predict q.csv --models m").rows()).0
    };
    let errors = [error(like, like), error(|length| length * length / 100.0, |length| length)];
    assert!(errors[0] < 0.06 && errors[1] < 0.1, "{errors:?}");
}

#[test]
fn sixteen_times_out_on_a_real_sweep_the_interval_holds() {
    let (table, is_kept) =
        (data("mla-decode-gb200"), |row: &Row| number(row, "isl") * number(row, "batch_size") <= 16_384.0);
    let answers = answers(&filtered(&table, is_kept), "", &filtered(&table, |row| !is_kept(row)));
    let (error, coverage) = score(&answers);
    assert!(error < 0.15 && coverage > 0.8, "{error} {coverage}");
}
