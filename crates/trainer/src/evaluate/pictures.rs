//! What a report draws, cut down to a size that a page can hold for hundreds of models.

use super::score::{Scored, Scorer};
use crate::points::Points;
use kernelcast_features::Random;
use kernelcast_features::math::distinct;
use kernelcast_predictor::Basis;
use kernelcast_sweep::{Configuration, Sweep};
use serde::Serialize;

const POINTS_PER_SPLIT: usize = 200;
const MOST_CURVES: usize = 24;
const MOST_POINTS_PER_CURVE: usize = 80;
const STEPS_PER_CURVE: usize = 40;
/// A curve is drawn to this many times its last measured size.
const OVERRUN: f64 = 4.0;
const MOST_MAP_LINES: usize = 18;

#[derive(Debug, Default, Serialize)]
pub struct Pictures {
    /// For each split, pairs of measured and predicted milliseconds.
    pub scatter: Vec<(&'static str, Vec<[f32; 2]>)>,
    pub curves: Vec<Curve>,
    pub map: ErrorMap,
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
#[derive(Debug, Default, Serialize)]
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
    pub(super) fn new(sweep: &Sweep) -> Self {
        let values = |size: usize| distinct((0..sweep.rows.len()).map(|row| sweep.sizes(row)[size]));
        let axis = sweep.workload.size_axis();
        let second = (0..axis).filter(|&size| values(size).len() > 1).max_by_key(|&size| values(size).len());
        let bands = |size: usize| {
            let values = values(size);
            (
                sweep.workload.sizes[size].name.clone(),
                values.iter().copied().step_by(values.len().div_ceil(MOST_MAP_LINES).max(1)).collect::<Vec<_>>(),
            )
        };
        let axes = [bands(axis), second.map_or((String::new(), vec![0.0]), bands)];
        let cells = vec![(0.0, 0); axes[0].1.len() * axes[1].1.len()];
        Self { map: ErrorMap { axes, cells, sizes: [axis, second.unwrap_or(axis)] }, ..Self::default() }
    }

    pub(super) fn draw_errors(&mut self, split: &'static str, sweep: &Sweep, scored: &[Scored]) {
        let sampled = Random::new(17).sample(scored.len(), POINTS_PER_SPLIT).into_iter().map(|index| &scored[index]);
        self.scatter.push((
            split,
            sampled.filter_map(|row| Some([row.measured_ms, row.answer?.latency_ms].map(short))).collect(),
        ));
        let map = &mut self.map;
        for row in scored.iter().filter(|row| row.answer.is_none_or(|answer| answer.basis != Basis::Measured)) {
            let [x, y] = [0, 1].map(|axis| {
                map.axes[axis]
                    .1
                    .partition_point(|&band| band <= sweep.sizes(row.row)[map.sizes[axis]])
                    .saturating_sub(1)
            });
            let cell = &mut map.cells[y * map.axes[0].1.len() + x];
            *cell = (cell.0 + row.error() as f32, cell.1 + 1);
        }
    }

    pub(super) fn draw_curves(&mut self, scorer: &Scorer, configurations: &[Configuration]) {
        let sweep = scorer.sweep;
        let points = Points::new(sweep, configurations);
        let (axis, describe) = (sweep.workload.size_axis(), sweep.describer());
        let column = &sweep.workload.sizes[axis];
        let mut runs = points.shapes.curves();
        let longest = runs.iter().map(|run| run.len()).max().unwrap_or(0);
        runs.retain(|run| run.len() * 2 >= longest);

        let draw = |run: &std::ops::Range<usize>| {
            let (variant, mut sizes) = (points.shapes.variants[run.start], points.shapes.sizes(run.start).to_vec());
            let label = describe(variant as usize, &sizes);
            let label: Vec<&str> =
                label.split(' ').filter(|part| !part.starts_with(&format!("{}=", column.name))).collect();
            let mut curve =
                Curve { label: label.join(" "), trained: Vec::new(), held_out: Vec::new(), predicted: Vec::new() };
            let shown = run.clone().rev().step_by(run.len().div_ceil(MOST_POINTS_PER_CURVE));
            let along = |point: usize| points.shapes.sizes(point)[axis];
            for point in shown.clone() {
                let trained = scorer
                    .answer(variant, points.shapes.sizes(point))
                    .is_some_and(|answer| answer.basis == Basis::Measured);
                if trained { &mut curve.trained } else { &mut curve.held_out }
                    .push([along(point) as f32, short(points.latency_ms[point])]);
            }
            let (first, last) = (along(run.start).max(1.0), OVERRUN * along(run.end - 1).max(1.0));
            let steps = (0..=STEPS_PER_CURVE)
                .map(|step| (first * (last / first).powf(step as f64 / STEPS_PER_CURVE as f64)).round());
            for size in distinct(steps.chain(shown.map(along))) {
                sizes[axis] = size;
                curve.predicted.extend(
                    scorer
                        .answer(variant, &sizes)
                        .map(|a| [size as f32, short(a.latency_ms), short(a.low_ms), short(a.high_ms)]),
                );
            }
            curve
        };
        self.curves =
            Random::new(18).sample(runs.len(), MOST_CURVES).into_iter().map(|index| draw(&runs[index])).collect();
    }
}
