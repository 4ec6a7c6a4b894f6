//! Properties of the answers: over a made-up sweep of every op, and on the real sweeps.

use crate::util::{Dir, data, filtered, normal, number, score, seeded};
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::{Key, Observed, Op, Program, SizeKind, Workload, ops};
use kernelcast_model::{Basis, KernelModel, Prediction, Specialised};
use kernelcast_sweep::stats::{mean, quantile};
use kernelcast_sweep::{Row, Sweep};
use kernelcast_trainer::Trainer;
use rand::Rng;
use rayon::prelude::*;
use std::sync::LazyLock;

const NOISE: f64 = 0.01;

struct Case {
    sweep: Sweep,
    model: KernelModel,
    specialised: Specialised,
    gpu: MadeUpGpu,
    /// The size besides the size axis that the sweep varies in.
    second: usize,
}

/// A log of steps has no grid, and tests of its own.
fn kernel_ops() -> impl Iterator<Item = &'static Op> {
    ops::all().filter(|op| op.name != ops::engine_step::NAME)
}

fn sheet() -> DataSheet {
    device::find("H200").unwrap().sheet
}

fn category_values(op: &Op, workload: &Workload) -> Vec<String> {
    let value = |name: &str| match name {
        "distribution" => "power_law_1.2",
        "op_name" => op.op_names[0],
        "kernel_source" => "chunk",
        _ => "bfloat16",
    };
    workload
        .categories
        .iter()
        .map(|category| category.default.as_deref().unwrap_or(value(&category.name)).to_lowercase())
        .collect()
}

/// Its time is each stage's slowest term, with costs that are not quite the typical ones.
struct MadeUpGpu {
    program: Program,
    typical_ms: Vec<f64>,
}

impl MadeUpGpu {
    fn ms(&self, workload: &Workload, sizes: &[f64]) -> f64 {
        let (count, mut stage_ms) = (self.program.run_one(sizes), [0f64; 12]);
        for (index, (term, typical_ms)) in workload.terms.iter().zip(&self.typical_ms).enumerate() {
            let slowest = &mut stage_ms[usize::from(term.stage)];
            *slowest = slowest.max(count(term.count) * typical_ms * (1.0 + 0.1 * (index % 3) as f64));
        }
        0.008 + stage_ms.iter().sum::<f64>()
    }
}

fn case(op: &Op, with_outlier: bool) -> Case {
    case_named(op, op.name, with_outlier)
}

/// The corpus priors go by `name`.
fn case_named(op: &Op, name: &str, with_outlier: bool) -> Case {
    let has_one_size = op.workload(&Observed::no_table()).sizes.len() == 1;
    let sizes = has_one_size.then(|| ("other".to_owned(), Vec::new())).into_iter().collect();
    let workload = op.workload(&Observed { sizes, ..Observed::default() });
    let (keys, axis) = (category_values(op, &workload), workload.size_axis());
    let typical_size = |name: &str| match name {
        "hidden_size" | "n" | "k" | "inter_size" => 2048.0,
        "num_experts" | "num_slots" => 256.0,
        "head_dim" => 128.0,
        "num_heads" => 32.0,
        "moe_tp_size" => 1.0,
        _ => 8.0,
    };
    let mut sizes: Vec<f64> =
        workload.sizes.iter().map(|size| size.default.unwrap_or(typical_size(&size.name))).collect();
    let (second, start) = (axis - 1, sizes[axis - 1] / 4.0);
    let mut sweep = Sweep::with_columns(Key { op: name.into(), ..Key::default() }, workload.clone(), Some(sheet()));
    let gpu = MadeUpGpu { program: workload.program(&keys), typical_ms: workload.prior_ms_per_unit(&sheet(), &keys) };
    let mut random = seeded(1);
    for index in 0..105 {
        (sizes[second], sizes[axis]) = (start * f64::from(1 << (index / 15)), f64::from(1 << (index % 15)));
        let factor = (NOISE * normal(&mut random)).exp() * if with_outlier && index == 53 { 10.0 } else { 1.0 };
        sweep.push(Row { variant: 0, file: 0, line: 2, latency_ms: gpu.ms(&workload, &sizes) * factor }, &sizes);
    }
    sweep.index_variants(&[keys]);
    let model = Trainer::default().train_kernel(&sweep, &[]).unwrap();
    Case { specialised: model.specialise(model.variant(0)), model, gpu, sweep, second }
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| kernel_ops().map(|op| case(op, false)).collect());

impl Case {
    fn answer(&self, sizes: &[f64]) -> Prediction {
        self.model.predict(&self.specialised, sizes)
    }

    fn truth(&self, sizes: &[f64]) -> f64 {
        self.gpu.ms(&self.sweep.workload, sizes)
    }

    fn moved(&self, row: usize, size: usize, change: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut sizes = self.sweep.sizes(row).to_vec();
        sizes[size] = change(sizes[size]).round();
        sizes
    }

    /// The log of the answer over the truth.
    fn miss(&self, sizes: &[f64]) -> f64 {
        (self.answer(sizes).latency_ms / self.truth(sizes)).ln()
    }

    fn axis(&self) -> usize {
        self.second + 1
    }

    /// Whether the made-up GPU changes smoothly between two configurations.
    fn is_smooth(&self, a: &[f64], b: &[f64]) -> bool {
        let workload = &self.sweep.workload;
        let regime = |sizes: &[f64]| self.gpu.program.run_one(sizes)(workload.regime);
        let tile = |sizes: &[f64]| if workload.tile > 0.0 { (sizes[self.axis()] / workload.tile).ceil() } else { 0.0 };
        regime(a) == regime(b) && tile(a) == tile(b)
    }
}

#[test]
fn one_token_from_a_measurement_is_within_its_noise() {
    for case in CASES.iter() {
        for (row, step) in (0..105).filter(|row| row % 15 >= 7).flat_map(|row| [(row, -1.0), (row, 1.0)]) {
            let (sizes, next) = (case.sweep.sizes(row), case.moved(row, case.axis(), |size| size + step));
            assert!(
                !case.is_smooth(sizes, &next) || (case.miss(&next) - case.miss(sizes)).abs() < NOISE,
                "{} {next:?}",
                case.sweep.key
            );
        }
    }
}

#[test]
fn neighbouring_queries_have_no_jump() {
    for case in CASES.iter() {
        for (row, length) in
            [15, 60].into_iter().flat_map(|row| (200..3000).map(move |length| (row, f64::from(length))))
        {
            let [mut a, mut b] = [length, length + 1.0].map(|length| case.moved(row, case.axis(), |_| length));
            [a[case.second], b[case.second]] = [a[case.second] * 1.5; 2];
            assert!(
                !case.is_smooth(&a, &b) || (case.miss(&a) - case.miss(&b)).abs() < NOISE,
                "{} {a:?}",
                case.sweep.key
            );
        }
    }
}

#[test]
fn beyond_the_data_more_work_takes_longer_at_the_slope_of_the_work() {
    for (case, row) in CASES.iter().flat_map(|case| [14, 59, 104].map(|row| (case, row))) {
        let at = |doublings: f64| case.moved(row, case.axis(), |size| size * doublings.exp2());
        let answers: Vec<Prediction> = (0..200).map(|step| case.answer(&at(f64::from(step) / 10.0))).collect();
        let width = |answer: &Prediction| answer.high_ms / answer.latency_ms;
        assert!(answers.is_sorted_by(|a, b| b.latency_ms >= a.latency_ms * (1.0 - 1e-5)), "{} {row}", case.sweep.key);
        assert!(answers[1..].is_sorted_by(|a, b| width(b) >= width(a)) && answers[1].basis == Basis::Extrapolated);
        assert!((case.miss(&at(19.0)) - case.miss(&at(18.0))).abs() < 0.02, "{} {row}", case.sweep.key);
    }
}

#[test]
fn answers_are_finite_and_above_the_roofline_a_million_times_out() {
    let mut random = seeded(2);
    for case in CASES.iter() {
        let (workload, keys) = (&case.sweep.workload, case.sweep.keys_of(0));
        let (program, weights) = (workload.program(&keys), workload.roofline_weights(Some(&sheet()), &keys));
        for _ in 0..300 {
            let (row, reach) = (random.gen_range(0..105), 1e6f64.powf(random.r#gen::<f64>()));
            let sizes: Vec<f64> = case
                .sweep
                .sizes(row)
                .iter()
                .map(|size| (size * reach.powf(1.3 * random.r#gen::<f64>() - 0.3)).ceil())
                .collect();
            let (answer, count) = (case.answer(&sizes), program.run_one(&sizes));
            let roofline_ms =
                workload.terms.iter().zip(&weights).map(|(term, ms)| count(term.count) * ms).fold(0.0, f64::max);
            assert!(
                0.0 < answer.low_ms && answer.low_ms <= answer.latency_ms && answer.high_ms.is_finite(),
                "{} {sizes:?}",
                case.sweep.key
            );
            assert!(answer.latency_ms >= roofline_ms * 0.9999, "{} {sizes:?}", case.sweep.key);
        }
    }
}

#[test]
fn a_size_with_one_value_scales_by_the_formula_and_says_so() {
    // At one value, only the prior tells some terms apart. The made-up GPU follows the op's own estimates, not the corpus's.
    let without_corpus_priors = |op: &Op| case_named(op, &format!("made-up {}", op.name), false);
    for case in kernel_ops().collect::<Vec<_>>().into_par_iter().map(without_corpus_priors).collect::<Vec<_>>() {
        let workload = &case.sweep.workload;
        let scales = |size: usize| workload.has_term_in(size) && case.sweep.sizes(0)[size] > 0.0;
        let of_kind = |kind| (0..case.second).find(|&size| workload.sizes[size].kind == kind && scales(size));
        let Some(size) = of_kind(SizeKind::Heads).or(of_kind(SizeKind::Shape)) else { continue };
        let further: Vec<Vec<f64>> = (0..105).map(|row| case.moved(row, size, |value| 4.0 * value)).collect();
        let error = mean(further.iter().map(|sizes| case.miss(sizes).abs()));
        assert!(error < 0.18, "{}: {error}", case.sweep.key);
        let covered = further
            .iter()
            .filter(|sizes| (case.answer(sizes).low_ms..case.answer(sizes).high_ms).contains(&case.truth(sizes)));
        assert!(covered.count() >= 90 && !case.answer(&further[0]).notes.is_empty(), "{}", case.sweep.key);
    }
}

#[test]
fn an_outlier_hardly_moves_the_other_answers() {
    for (clean, op) in CASES.iter().zip(kernel_ops()) {
        let dirty = case(op, true);
        let between = (0..105).map(|row| clean.moved(row, clean.axis(), |size| size * 1.3));
        let shifts: Vec<f64> = between.map(|sizes| (dirty.miss(&sizes) - clean.miss(&sizes)).abs()).collect();
        assert!(mean(shifts.clone()) < NOISE && quantile(shifts, 1.0) < 0.1, "{}", clean.sweep.key);
        let outlier = dirty.answer(dirty.sweep.sizes(53));
        assert!(
            outlier.basis == Basis::Measured
                && !outlier.notes.is_empty()
                && outlier.latency_ms == dirty.sweep.rows[53].latency_ms
        );
    }
}

#[test]
fn real_head_counts_scale_four_times_from_one() {
    for table in ["mla-decode-h200", "mla-prefill-h100"] {
        let dir = Dir::with("t.csv", filtered(&data(table), |row| row["num_heads"] == "32"));
        dir.write("q.csv", filtered(&data(table), |row| row["num_heads"] == "128"));
        dir.ok("train t.csv -o m");
        let answers = dir.ok("predict q.csv --models m").says(&["single_value"]).rows();
        let (error, coverage) = score(&answers);
        assert!(error < 0.2 && coverage > 0.85, "{table}: {error} {coverage}");
    }
}

#[test]
fn a_kernel_that_was_swept_at_one_head_count_is_covered_at_others() {
    let table = data("mla-decode-h200");
    let dir = Dir::with("t.csv", filtered(&table, |row| row["kernel_source"] != "fa3" || row["num_heads"] == "16"));
    dir.write("q.csv", filtered(&table, |row| row["kernel_source"] == "fa3" && row["num_heads"] != "16"));
    dir.ok("train t.csv -o m");
    let (error, coverage) = score(&dir.ok("predict q.csv --models m").rows());
    assert!(coverage > 0.85, "{error} {coverage}");
}

#[test]
fn a_regime_that_no_row_reached_is_named_and_mostly_covered() {
    let dir = Dir::with("t.csv", filtered(&data("dsa-prefill-h100"), |row| number(row, "isl") <= 2048.0));
    dir.write("q.csv", filtered(&data("dsa-prefill-h100"), |row| number(row, "isl") > 2048.0));
    dir.ok("train t.csv -o m");
    let answers = dir.ok("predict q.csv --models m").rows();
    assert!(answers.iter().all(|row| row["note"].starts_with("unseen_regime: ")));
    assert!(score(&answers).1 > 0.85, "{:?}", score(&answers));
}
