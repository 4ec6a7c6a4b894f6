//! What to expect at one size that a user cares about.

use super::DistanceScore;
use crate::points::Points;
use kernelcast_features::Workload;
use kernelcast_features::math::distinct;
use kernelcast_predictor::parts::Model;
use kernelcast_sweep::Sweep;
use serde::Serialize;
use std::collections::BTreeMap;

const MOST_SUGGESTED: usize = 5;
/// Fewer held-out rows than this say nothing of the error.
const FEWEST_ROWS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Outlook {
    pub column: String,
    pub value: f64,
    /// Nearest first.
    pub groups: Vec<CurveGroup>,
    /// Configurations whose measurement would settle the doubt.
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

/// The outlook at `value` of a size, along the curves of the training rows: the model's, or else
/// the sweep's. `inside` is the error between the grid's lines. `None` if there is no such size.
pub fn outlook(
    sweep: &Sweep,
    model: Option<&Model>,
    column: &str,
    value: f64,
    inside: Option<f64>,
    distances: &[DistanceScore],
) -> Option<Outlook> {
    let own = model.map(training_rows);
    let sweep = own.as_ref().unwrap_or(sweep);
    let (workload, shapes) = (&sweep.workload, Points::new(sweep, &sweep.configurations()).shapes);
    let (size, value) = resolve(workload, column, value, sweep)?;
    let describe = sweep.describer();

    let mut ends: BTreeMap<(u32, Vec<u64>), f64> = BTreeMap::new();
    for point in 0..shapes.len() {
        let mut sizes = shapes.sizes(point).to_vec();
        let reached = std::mem::replace(&mut sizes[size], value);
        let end = ends.entry((shapes.variants[point], sizes.iter().map(|size| size.to_bits()).collect())).or_default();
        *end = end.max(reached);
    }
    let group = |last_measured: f64| {
        let distance = (workload.sizes[size].magnitude(value) / workload.sizes[size].magnitude(last_measured)).max(1.0);
        let tested = distances.iter().find(|score| {
            size == workload.size_axis() && distance <= score.distance * 1.02 && score.rows >= FEWEST_ROWS
        });
        let curves = ends.iter().filter(|(_, end)| **end == last_measured);
        let curves = curves.map(|((variant, sizes), _)| {
            describe(*variant as usize, &sizes.iter().copied().map(f64::from_bits).collect::<Vec<_>>())
        });
        CurveGroup {
            last_measured,
            distance,
            curves: curves.collect(),
            expected_error: if distance == 1.0 { inside } else { tested.map(|score| score.mean) },
        }
    };
    let groups: Vec<CurveGroup> = distinct(ends.values().copied()).into_iter().rev().map(group).collect();

    // The nearest curves are the cheapest to extend, and one row on each pins the slope that the rest share.
    let outside: Vec<&String> =
        groups.iter().filter(|group| group.distance > 1.0).take(2).flat_map(|group| &group.curves).collect();
    let picks = (0..MOST_SUGGESTED.min(outside.len()))
        .map(|pick| pick * (outside.len() - 1) / (MOST_SUGGESTED.min(outside.len()) - 1).max(1));
    let measure = picks.map(|pick| outside[pick].clone()).collect();
    Some(Outlook { column: workload.sizes[size].name.clone(), value, groups, measure })
}

/// The size that a column or an alias names, and the value in that size's terms.
fn resolve(workload: &Workload, column: &str, value: f64, sweep: &Sweep) -> Option<(usize, f64)> {
    workload.size_index(column).map(|size| (size, value)).or_else(|| {
        let alias = workload.aliases.iter().find(|alias| alias.name == column)?;
        let mut sizes = sweep.rows.last().map(|_| sweep.sizes(sweep.rows.len() - 1).to_vec())?;
        sizes[usize::from(alias.size)] = value;
        Some((
            alias.size.into(),
            kernelcast_features::Program::compile(&workload.graph, &sweep.keys_of(0), &[alias.value]).run_one(&sizes)(
                alias.value,
            ),
        ))
    })
}

fn training_rows(model: &Model) -> Sweep {
    let mut sweep = Sweep::with_columns(model.card.key.clone(), model.trend.workload.clone(), None);
    for variant in 0..model.domain.variants.len() {
        let row = |latency_ms| kernelcast_sweep::Row { variant: variant as u32, file: 0, line: 0, latency_ms };
        model.surface.for_each_measured(&model.trend.workload, variant, &mut |sizes, latency_ms| {
            sweep.push(row(latency_ms), sizes)
        });
    }
    sweep.levels = model.card.categories.iter().map(|seen| seen.levels.clone()).collect();
    sweep.variants = model.domain.variants.clone();
    sweep
}
