//! Ways to hold out configurations, each imitating one kind of query. None looks at a latency.
//!
//! Each takes sorted points, and says for each whether it is held out.

use crate::dataset::MIN_ROWS_PER_CURVE;
use crate::dataset::Points;
use crate::params::TrainParams;
use crate::random::{Stream, permutation};
use kernelcast_features::{SizeKind, Workload};
use kernelcast_sweep::Configuration;
use std::collections::BTreeSet;

/// Distances are compared with this slack, so that 4096 + 1 counts as a quarter of 16384 + 1.
pub const DISTANCE_SLACK: f64 = 1.02;

/// How many times past the kept rows the `beyond` split reaches.
pub const BEYOND_DISTANCE: f64 = 4.0;

/// The same for the `far` split.
pub(crate) const FAR_DISTANCE: f64 = 16.0;

/// The splits of `kernelcast evaluate`. docs/commands.md defines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Scatter,
    Gap,
    Beyond,
    Shape,
    Sparse,
    Far,
    Batch,
}

impl std::str::FromStr for Split {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|split| split.name() == text)
            .ok_or("expected scatter, gap, beyond, shape, sparse, far or batch")
    }
}

impl Split {
    pub const ALL: [Self; 7] =
        [Self::Scatter, Self::Gap, Self::Beyond, Self::Shape, Self::Sparse, Self::Far, Self::Batch];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scatter => "scatter",
            Self::Gap => "gap",
            Self::Beyond => "beyond",
            Self::Far => "far",
            Self::Batch => "batch",
            Self::Shape => "shape",
            Self::Sparse => "sparse",
        }
    }

    pub fn held_out(self, params: &TrainParams, points: &Points, workload: &Workload) -> Vec<bool> {
        match self {
            Self::Scatter => scatter(params, points.count(), 0.2, 0),
            Self::Gap => every_third(points),
            Self::Beyond => beyond(points, workload, BEYOND_DISTANCE),
            Self::Far => beyond(points, workload, FAR_DISTANCE),
            Self::Batch => batch(points, workload, BEYOND_DISTANCE),
            Self::Shape => shape(points, workload),
            Self::Sparse => scatter(params, points.count(), 0.9, 0),
        }
    }
}

/// A sweep's rows on the two sides of a split. Repeats of a configuration stay together.
pub struct Fold {
    pub kept: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Fold {
    pub fn new(configurations: &[Configuration], is_held_out: &[bool]) -> Self {
        let mut fold = Self { kept: Vec::new(), held_out: Vec::new() };
        for (configuration, &is_held_out) in configurations.iter().zip(is_held_out) {
            let side = if is_held_out { &mut fold.held_out } else { &mut fold.kept };
            side.extend(&configuration.rows);
        }
        fold
    }
}

/// A random share. Folds of one share don't overlap until they have covered everything.
pub fn scatter(params: &TrainParams, count: usize, share: f64, fold: usize) -> Vec<bool> {
    let order = permutation(&mut params.rng(Stream::ScatterSplit), count);
    let fold_size = (share * count as f64).round() as usize;
    let mut held = vec![false; count];
    for &index in order.iter().cycle().skip(fold * fold_size).take(fold_size) {
        held[index] = true;
    }
    held
}

/// Every third point of each curve, but never its last. `evaluate` has this rather than `ticks`, so that its
/// test is not the one that training calibrated on.
fn every_third(points: &Points) -> Vec<bool> {
    let mut held = Vec::new();
    for curve in points.curves() {
        held.extend((0..curve.len()).map(|step| step % 3 == 2 && step + 1 < curve.len()));
    }
    held
}

/// One tick of the size axis in `period`, on all the curves that don't start or end there.
pub(crate) fn ticks(points: &Points, workload: &Workload, period: usize) -> Vec<bool> {
    let ticks = points.ticks(workload, workload.size_axis());
    let mut held = vec![false; points.count()];
    for curve in points.curves() {
        for (index, is_held) in held.iter_mut().enumerate().take(curve.end - 1).skip(curve.start + 1) {
            let tick = ticks.partition_point(|&tick| tick < points.along_axis(workload, index));
            *is_held = tick % period == period / 2;
        }
    }
    held
}

/// The top `factor` times of each curve that has something left below that.
pub fn beyond(points: &Points, workload: &Workload, factor: f64) -> Vec<bool> {
    let (curves, along) = (points.curves(), |index: usize| points.along_axis(workload, index));
    // Irregular rows have no curves to speak of, only their common end. A thin sample of a grid still has curves.
    let is_irregular = (points.count() as f64) < MIN_ROWS_PER_CURVE * curves.len() as f64;
    let common_end = (0..points.count()).map(along).fold(0.0, f64::max);
    let mut held = Vec::new();
    for curve in curves {
        let end = if is_irregular { common_end } else { along(curve.end - 1) };
        let cut = end / factor * DISTANCE_SLACK;
        let keeps_a_start = is_irregular || along(curve.start) <= cut;
        held.extend(curve.map(|index| keeps_a_start && along(index) > cut));
    }
    held
}

/// The top `factor` times of the batch size, if that is not the size axis and has something left below that.
pub(crate) fn batch(points: &Points, workload: &Workload, factor: f64) -> Vec<bool> {
    let mut held = vec![false; points.count()];
    if let Some(size) = (0..workload.size_axis()).rfind(|&size| workload.sizes[size].kind == SizeKind::Batch) {
        let ticks = points.ticks(workload, size);
        let cut = ticks[ticks.len() - 1] / factor * DISTANCE_SLACK;
        for (index, is_held) in held.iter_mut().enumerate() {
            *is_held = ticks[0] <= cut && workload.sizes[size].magnitude(points.sizes(index)[size]) > cut;
        }
    }
    held
}

/// A third of the shapes, or a fifth if there are many, but never the smallest or the largest.
pub(crate) fn shape(points: &Points, workload: &Workload) -> Vec<bool> {
    const MANY_SHAPES: usize = 12;
    for sizes in ways_to_define_a_shape(workload) {
        let shape_of = |index: usize| -> Vec<u64> {
            sizes.iter().map(|&size| workload.sizes[size].magnitude(points.sizes(index)[size]).to_bits()).collect()
        };
        let shapes: BTreeSet<Vec<u64>> = (0..points.count()).map(shape_of).collect();
        if shapes.len() < 3 {
            continue;
        }
        let inner = shapes.len() - 2;
        let period = if inner > MANY_SHAPES { 5 } else { 3 };
        let held: BTreeSet<&Vec<u64>> = shapes.iter().skip(1).take(inner).step_by(period).collect();
        return (0..points.count()).map(|index| held.contains(&shape_of(index))).collect();
    }
    vec![false; points.count()]
}

/// Sets of sizes, in the order of preference. The first that has three distinct values in a table is used.
fn ways_to_define_a_shape(workload: &Workload) -> Vec<Vec<usize>> {
    use SizeKind::{Batch, Gpus, Heads, Length, Shape};
    let of_kind = |kinds: &[SizeKind]| -> Vec<usize> {
        (0..workload.size_axis()).filter(|&size| kinds.contains(&workload.sizes[size].kind)).collect()
    };
    let mut ways = vec![of_kind(&[Heads]), of_kind(&[Shape]), of_kind(&[Gpus]), of_kind(&[Heads, Shape, Gpus])];
    ways.extend(of_kind(&[Batch, Length]).into_iter().map(|size| vec![size]));
    ways
}
