//! What to expect at one size that a user cares about.

use super::score::DistanceScore;
use kernelcast_features::{Program, distinct, size_bits};
use kernelcast_model::Model;
use kernelcast_sweep::{Row, Sweep};
use kernelcast_trainer::Dataset;
use kernelcast_trainer::splits::DISTANCE_SLACK;
use serde::Serialize;
use std::collections::BTreeMap;

const MAX_SUGGESTIONS: usize = 5;
/// Fewer held-out rows than this say nothing of the error.
const MIN_TESTED_ROWS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Outlook {
    pub column: String,
    pub value: f64,
    /// Nearest first.
    pub groups: Vec<CurveGroup>,
    /// Configurations whose measurement would narrow the interval most cheaply.
    pub measure: Vec<String>,
}

/// The curves that end at one size.
#[derive(Debug, Serialize)]
pub struct CurveGroup {
    pub last_measured: f64,
    pub distance: f64,
    pub curves: Vec<String>,
    /// In percent. `None` where no held-out row lay this far out.
    pub expected_error: Option<f64>,
}

/// The outlook at `value` of a size, along the curves of the training rows. `error_inside` is the error
/// between the grid's ticks. `None` if there is no such size.
pub(super) fn outlook(
    training: &Sweep,
    column: &str,
    value: f64,
    error_inside: Option<f64>,
    distances: &[DistanceScore],
) -> Option<Outlook> {
    let (size, value) = in_terms_of_size(training, column, value)?;
    let (workload, column) = (&training.workload, &training.workload.sizes[size]);
    let ends = curve_ends(training, size, value);

    let mut groups = Vec::new();
    for last_measured in distinct(ends.iter().map(|(_, end)| *end)).into_iter().rev() {
        let distance = (column.magnitude(value) / column.magnitude(last_measured)).max(1.0);
        let tested = distances.iter().find(|score| {
            size == workload.size_axis() && distance <= score.distance * DISTANCE_SLACK && score.rows >= MIN_TESTED_ROWS
        });
        let expected_error = if distance == 1.0 { error_inside } else { tested.map(|score| score.mean) };
        let curves = ends.iter().filter(|(_, end)| *end == last_measured).map(|(curve, _)| curve.clone()).collect();
        groups.push(CurveGroup { last_measured, distance, curves, expected_error });
    }
    Some(Outlook { column: column.name.clone(), value, measure: suggestions(&groups), groups })
}

/// Each curve along a size: its configuration at `value`, and the largest value that was measured on it.
fn curve_ends(sweep: &Sweep, size: usize, value: f64) -> Vec<(String, f64)> {
    let (points, describe) = (Dataset::of_sweep(sweep).points, sweep.describer());
    let mut ends: BTreeMap<(usize, Vec<u64>), (String, f64)> = BTreeMap::new();
    for point in 0..points.count() {
        let (variant, mut sizes) = (points.variant(point), points.sizes(point).to_vec());
        let measured = std::mem::replace(&mut sizes[size], value);
        let curve = (variant, size_bits(&sizes));
        let (_, end) = ends.entry(curve).or_insert_with(|| (describe(variant, &sizes), measured));
        *end = end.max(measured);
    }
    ends.into_values().collect()
}

/// The nearest curves are the cheapest to extend, and one row on each gives the slope that the rest share.
fn suggestions(groups: &[CurveGroup]) -> Vec<String> {
    let nearest = groups.iter().filter(|group| group.distance > 1.0).take(2);
    let curves: Vec<&String> = nearest.flat_map(|group| &group.curves).collect();
    let count = MAX_SUGGESTIONS.min(curves.len());
    (0..count).map(|pick| curves[pick * (curves.len() - 1) / (count - 1).max(1)].clone()).collect()
}

/// The size that a column or an alias names, and the value in that size's terms.
fn in_terms_of_size(sweep: &Sweep, column: &str, value: f64) -> Option<(usize, f64)> {
    if let Some(size) = sweep.workload.size_index(column) {
        return Some((size, value));
    }
    let alias = sweep.workload.alias(column)?;
    let mut sizes = sweep.sizes(sweep.rows.len().checked_sub(1)?).to_vec();
    sizes[usize::from(alias.size)] = value;
    let program = Program::compile(&sweep.workload.graph, &sweep.keys_of(0), &[alias.value]);
    Some((alias.size.into(), program.run_one(&sizes)(alias.value)))
}

/// The configurations that a model keeps, as a sweep.
pub(super) fn training_rows(model: &Model) -> Sweep {
    let mut sweep = Sweep::with_columns(model.metadata.key.clone(), model.workload().clone(), None);
    for variant in 0..model.domain.variants.len() {
        let row = |latency_ms| Row { variant: variant as u32, file: 0, line: 0, latency_ms };
        model.for_each_measured(variant, |sizes, latency_ms| sweep.push(row(latency_ms), sizes));
    }
    sweep.category_values = model.metadata.categories.iter().map(|category| category.values.clone()).collect();
    sweep.spellings = model.metadata.categories.iter().map(|category| category.spellings.clone()).collect();
    sweep.variants = model.domain.variants.clone();
    sweep
}
