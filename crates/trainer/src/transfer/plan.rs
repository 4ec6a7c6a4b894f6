//! Picks the configurations whose measurement says most about all the others.

use super::covariance::Covariance;
use super::donor::{self, SizeMap};
use super::prior::{self, Prior};
use crate::fit::view::Viewer;
use crate::points::Points;
use kernelcast_features::math::mean;
use kernelcast_features::{Random, Workload};
use kernelcast_predictor::Basis;
use kernelcast_predictor::parts::{Formula, Model, SHARED_PARAMETERS, SeenLevels, Setting};
use kernelcast_sweep::Sweep;
use rayon::prelude::*;
use std::sync::Arc;

/// The choice is quadratic in the candidates, so it is made among a random sample of them.
const MOST_WEIGHED: usize = 3000;
/// Past this many, choosing well hardly beats choosing at random.
const MOST_CHOSEN_WITH_CARE: usize = 600;

/// What is assumed of the difference from the donors, and of a usual row's noise variance. Little
/// noise spreads the rows out. Quirks are left out, since chasing them picks the oddest rows.
const ASSUMED: Covariance = Covariance([3.0, 3.0, 3.0, 0.1, 0.03, 0.1, 0.02, 0.0]);
const NOISE: f64 = 0.003;

pub struct Plan {
    /// Indices into the candidates' rows, the most useful first.
    pub rows: Vec<usize>,
    /// How many distinct candidates there are, and how many have not been measured yet.
    pub distinct: usize,
    pub open: usize,
    /// The expected latencies of the chosen rows, and of all candidates, summed.
    pub chosen_ms: f64,
    pub all_ms: f64,
}

/// `present` is the device's model so far, if it has one.
pub fn plan(candidates: &Sweep, budget: usize, donors: &[Arc<Model>], present: Option<&Model>) -> Plan {
    let present = present.filter(|model| donor::fits(model, &candidates.workload));
    let donors: Vec<&Model> = donors
        .iter()
        .map(Arc::as_ref)
        .filter(|donor| donor::fits(donor, &candidates.workload))
        .chain(present)
        .collect();
    let configurations = candidates.configurations();
    let prior = if donors.is_empty() {
        Prior::new(&with_guessed_latencies(candidates), &[])
    } else {
        Prior::new(candidates, &donors)
    };
    let doubts =
        present.map_or_else(|| vec![Some(1.0); configurations.len()], |model| doubts(model, candidates, &prior.points));

    let (mut open, mut measured): (Vec<usize>, Vec<usize>) =
        (0..doubts.len()).partition(|&point| doubts[point].is_some());
    let mut random = Random::new(16);
    random.shuffle(&mut open);
    random.shuffle(&mut measured);
    // Every variant gets a place among those that are weighed, however rare it is.
    let mut turns = vec![0usize; candidates.variants.len()];
    let mut turn_of = vec![0; doubts.len()];
    for &point in &open {
        turns[prior.points.shapes.variants[point] as usize] += 1;
        turn_of[point] = turns[prior.points.shapes.variants[point] as usize];
    }
    open.sort_by_key(|&point| turn_of[point] > 2);

    let weighed = &open[..open.len().min(MOST_WEIGHED)];
    let mut chosen = choose(
        &prior,
        weighed,
        &measured[..measured.len().min(MOST_CHOSEN_WITH_CARE)],
        &doubts,
        budget.min(MOST_CHOSEN_WITH_CARE),
    );
    let rest: Vec<usize> =
        open.iter().copied().filter(|point| !chosen.contains(point)).take(budget - chosen.len()).collect();
    chosen.extend(rest);

    let expected_ms: Vec<f64> = match present {
        Some(model) => prior::opinions(candidates, &prior.points, &[model])
            .iter()
            .map(|opinions| f64::from(opinions[0].log_ms).exp())
            .collect(),
        None => prior.points.latency_ms,
    };
    Plan {
        rows: chosen.iter().map(|&point| configurations[point].rows[0]).collect(),
        distinct: doubts.len(),
        open: open.len(),
        chosen_ms: chosen.iter().map(|&point| expected_ms[point]).sum(),
        all_ms: expected_ms.iter().sum(),
    }
}

/// Greedily takes the point whose measurement removes the most variance from all the open points.
fn choose(prior: &Prior, open: &[usize], measured: &[usize], doubts: &[Option<f64>], budget: usize) -> Vec<usize> {
    let points = [open, measured].concat();
    let noise = noise(prior, &points);
    let row =
        |&a: &usize| points.iter().map(|&b| ASSUMED.between(&prior.beliefs[a], &prior.beliefs[b]) as f32).collect();
    let mut covariance: Vec<Vec<f32>> = points.par_iter().map(row).collect();
    let condition = |covariance: &mut Vec<Vec<f32>>, on: usize| {
        let pivot = covariance[on].clone();
        covariance.par_iter_mut().zip(&pivot).with_min_len(256).for_each(|(row, own)| {
            let factor = own / (pivot[on].max(0.0) + noise[on]);
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        });
    };
    (open.len()..points.len()).for_each(|known| condition(&mut covariance, known));

    let importance: Vec<f32> = open.iter().map(|&point| doubts[point].unwrap_or(0.0).powi(2) as f32).collect();
    let (mut chosen, mut taken) = (Vec::new(), vec![false; open.len()]);
    while chosen.len() < budget.min(open.len()) {
        let gain = |(index, row): (usize, &Vec<f32>)| {
            let removed: f32 =
                row.iter().zip(&importance).map(|(shared, importance)| shared * shared * importance).sum();
            (if taken[index] { -1.0 } else { removed / (row[index].max(0.0) + noise[index]) }, index)
        };
        let gains: Vec<(f32, usize)> =
            covariance[..open.len()].par_iter().enumerate().with_min_len(256).map(gain).collect();
        let Some((_, best)) = gains.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        condition(&mut covariance, best);
        taken[best] = true;
        chosen.push(open[best]);
    }
    chosen
}

/// Each point's noise variance. Where the donors disagree more than usual, a row says less about the rest.
fn noise(prior: &Prior, points: &[usize]) -> Vec<f32> {
    let departures = |point: usize| &prior.beliefs[point].departures;
    let donors = points.first().map_or(0, |&point| departures(point).len());
    let usual: Vec<f64> = (0..donors).map(|donor| mean(points.iter().map(|&point| departures(point)[donor]))).collect();
    let quarrel = |&point: &usize| {
        0.01 + departures(point).iter().zip(&usual).map(|(own, usual)| (own - usual).abs()).sum::<f64>()
    };
    let overall = mean(points.iter().map(quarrel));
    points.iter().map(|point| (NOISE * (0.7 + 0.3 * (quarrel(point) / overall).powi(2))) as f32).collect()
}

/// For each point, the present model's interval beside its mean one, or `None` if it is measured.
fn doubts(model: &Model, candidates: &Sweep, points: &Points) -> Vec<Option<f64>> {
    let workload = &candidates.workload;
    let bind = |setting: &Setting| {
        let key = |seen: &SeenLevels| {
            workload.category_index(&seen.column).map_or(&seen.levels[0].key, |own| &setting.keys[own]).clone()
        };
        model.bind(model.setting(model.card.categories.iter().map(key).collect()))
    };
    let bounds: Vec<_> = points.settings.iter().map(bind).collect();
    let to_own_sizes = SizeMap::new(model, workload);
    let width = |point: usize| {
        let (variant, sizes) = (points.shapes.variants[point] as usize, points.shapes.sizes(point));
        let answer = model.answer(&bounds[variant], &to_own_sizes.apply(sizes)).0;
        (answer.basis != Basis::Measured).then(|| (answer.high_ms / answer.latency_ms).ln())
    };
    let widths: Vec<Option<f64>> = (0..points.len()).map(width).collect();
    let usual = mean(widths.iter().flatten().copied());
    widths.into_iter().map(|width| Some(width? / usual)).collect()
}

/// With nothing else to go by, latencies from the work terms at typical rates.
fn with_guessed_latencies(candidates: &Sweep) -> Sweep {
    /// Half of a 10 microsecond floor each, and the usual sharpnesses.
    const FIXED: [f32; SHARED_PARAMETERS] = [-5.3, -5.3, 0.0, -1.0];
    let points = Points::new(candidates, &candidates.configurations());
    let mut trend = crate::fit::bare_trend(candidates, &points);
    trend.formula =
        Formula { shared: [vec![0.0; trend.workload.terms.len()], FIXED.to_vec()].concat(), ..Formula::default() };
    let (viewer, mut guessed) = (Viewer::new(&trend, &points.settings), candidates.clone());
    for (index, row) in guessed.rows.iter_mut().enumerate() {
        let sizes = candidates.sizes(index);
        row.latency_ms = if candidates.workload.generic {
            volume_ms(&candidates.workload, sizes)
        } else {
            f64::from(viewer.view(row.variant, sizes).log_formula).exp()
        };
    }
    guessed
}

/// A generic op has no terms yet, so the product of its sizes has to do.
fn volume_ms(workload: &Workload, sizes: &[f64]) -> f64 {
    (0.01 + 1e-9 * workload.sizes.iter().zip(sizes).map(|(size, &value)| size.magnitude(value)).product::<f64>())
        .min(1e4)
}
