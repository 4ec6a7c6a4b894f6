//! What a report draws, cut down to a size that a page can hold for hundreds of models.

use super::scorer::{ScoredRow, Scorer};
use kernelcast_features::distinct;
use kernelcast_predictor::Basis;
use kernelcast_sweep::{Configuration, Sweep};
use kernelcast_trainer::Dataset;
use kernelcast_trainer::random::{Rng, sample};
use serde::Serialize;
use std::ops::Range;

const POINTS_PER_SPLIT: usize = 200;
const MAX_CURVES: usize = 24;
const MAX_POINTS_PER_CURVE: usize = 80;
const STEPS_PER_CURVE: usize = 40;
/// A curve is drawn to this many times its last measured size.
const OVERRUN: f64 = 4.0;
const MAX_MAP_BANDS: usize = 18;

#[derive(Debug, Serialize)]
pub struct Pictures {
    /// For each split, pairs of measured and predicted milliseconds.
    pub scatter: Vec<(&'static str, Vec<[f32; 2]>)>,
    pub curves: Vec<Curve>,
    pub map: ErrorMap,
    #[serde(skip)]
    rng: Rng,
}

#[derive(Debug, Serialize)]
pub struct Curve {
    pub label: String,
    /// Sizes and milliseconds.
    pub trained: Vec<[f32; 2]>,
    pub held_out: Vec<[f32; 2]>,
    /// Sizes, each with its predicted, low and high milliseconds.
    pub predicted: Vec<[f32; 4]>,
}

/// Errors by the size axis and the next most finely swept size.
#[derive(Debug, Serialize)]
pub struct ErrorMap {
    /// Each column's name, and the smallest value of each of its bands.
    pub axes: [(String, Vec<f64>); 2],
    /// Row-major, a row for each band of the second axis: summed error, and the number of rows.
    pub cells: Vec<(f32, u32)>,
    #[serde(skip)]
    sizes: [usize; 2],
}

/// Four significant digits are plenty for a picture, and halve the page.
fn short(value: f64) -> f32 {
    format!("{value:.3e}").parse().unwrap_or(0.0)
}

impl Pictures {
    pub(super) fn new(sweep: &Sweep, rng: Rng) -> Self {
        Self { scatter: Vec::new(), curves: Vec::new(), map: ErrorMap::new(sweep), rng }
    }

    pub(super) fn add_errors(&mut self, split: &'static str, sweep: &Sweep, rows: &[ScoredRow]) {
        let sampled = sample(&mut self.rng, rows.len(), POINTS_PER_SPLIT).into_iter().map(|index| &rows[index]);
        let points = sampled.filter_map(|row| Some([row.measured_ms, row.answer?.latency_ms].map(short)));
        self.scatter.push((split, points.collect()));
        for row in rows.iter().filter(|row| !row.is_in_training()) {
            self.map.add(sweep.sizes(row.row), row.error());
        }
    }

    /// Draws a sample of the longer curves.
    pub(super) fn set_curves(&mut self, scorer: &Scorer, configurations: &[Configuration]) {
        let (dataset, describe) = (Dataset::new(scorer.sweep, configurations), scorer.sweep.describer());
        let mut curves = dataset.points.curves();
        let longest = curves.iter().map(|curve| curve.len()).max().unwrap_or(0);
        curves.retain(|curve| curve.len() * 2 >= longest);

        let workload = &scorer.sweep.workload;
        let axis_pair = format!("{}=", workload.sizes[workload.size_axis()].name);
        self.curves.clear();
        for index in sample(&mut self.rng, curves.len(), MAX_CURVES) {
            let first = curves[index].start;
            let pairs = describe(dataset.points.variant(first), dataset.points.sizes(first));
            let label: Vec<&str> = pairs.split(' ').filter(|pair| !pair.starts_with(&axis_pair)).collect();
            self.curves.push(Curve::new(label.join(" "), scorer, &dataset, curves[index].clone()));
        }
    }
}

impl Curve {
    fn new(label: String, scorer: &Scorer, dataset: &Dataset, points: Range<usize>) -> Self {
        let (variant, axis) = (dataset.points.variant(points.start), scorer.sweep.workload.size_axis());
        let along = |point: usize| dataset.points.sizes(point)[axis];
        let mut curve = Self { label, trained: Vec::new(), held_out: Vec::new(), predicted: Vec::new() };

        let shown = points.clone().rev().step_by(points.len().div_ceil(MAX_POINTS_PER_CURVE));
        for point in shown.clone() {
            let answer = scorer.answer(variant, dataset.points.sizes(point));
            let is_trained = answer.is_some_and(|answer| answer.basis == Basis::Measured);
            let side = if is_trained { &mut curve.trained } else { &mut curve.held_out };
            side.push([along(point) as f32, short(dataset.latency_ms[point])]);
        }

        let (first, last) = (along(points.start).max(1.0), OVERRUN * along(points.end - 1).max(1.0));
        let geometric_step = |step: usize| (first * (last / first).powf(step as f64 / STEPS_PER_CURVE as f64)).round();
        let mut sizes = dataset.points.sizes(points.start).to_vec();
        for size in distinct((0..=STEPS_PER_CURVE).map(geometric_step).chain(shown.map(along))) {
            sizes[axis] = size;
            if let Some(answer) = scorer.answer(variant, &sizes) {
                curve.predicted.push([
                    size as f32,
                    short(answer.latency_ms),
                    short(answer.low_ms),
                    short(answer.high_ms),
                ]);
            }
        }
        curve
    }
}

impl ErrorMap {
    fn new(sweep: &Sweep) -> Self {
        let (axis, value_count) = (sweep.workload.size_axis(), |size: &usize| sweep.distinct_values(*size).len());
        let second = (0..axis).filter(|size| value_count(size) > 1).max_by_key(value_count);
        let bands = |size: usize| -> (String, Vec<f64>) {
            let values = sweep.distinct_values(size);
            let step = values.len().div_ceil(MAX_MAP_BANDS).max(1);
            (sweep.workload.sizes[size].name.clone(), values.into_iter().step_by(step).collect())
        };
        let axes = [bands(axis), second.map_or((String::new(), vec![0.0]), bands)];
        Self { cells: vec![(0.0, 0); axes[0].1.len() * axes[1].1.len()], axes, sizes: [axis, second.unwrap_or(axis)] }
    }

    fn add(&mut self, sizes: &[f64], error: f64) {
        let [(_, columns), (_, rows)] = &self.axes;
        let band =
            |starts: &[f64], size: usize| starts.partition_point(|&start| start <= sizes[size]).saturating_sub(1);
        let (sum, count) = &mut self.cells[band(rows, self.sizes[1]) * columns.len() + band(columns, self.sizes[0])];
        *sum += error as f32;
        *count += 1;
    }
}
