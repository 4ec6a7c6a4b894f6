//! What is believed of a new device before it is measured: the donors' mean, and a Gaussian process
//! for how the device may differ from that.

use super::donor::{Donor, Opinion};
use crate::fit::bare_trend;
use crate::fit::metric::Metric;
use crate::fit::view::{self, View, Viewer};
use crate::linalg::dot;
use crate::points::Points;
use kernelcast_features::math::{exp, mean};
use kernelcast_predictor::parts::{Model, Source, Trend};
use kernelcast_sweep::Sweep;
use rayon::prelude::*;

/// Prior deviations: of a donor's weight, of how much its quirks carry over, and of the log change in
/// a term's cost, a category's cost, and a term's cost within a category.
const DONOR_SPREAD: f64 = 0.5;
const QUIRK_SPREAD: f64 = 0.25;
const TERM_SPREAD: f64 = 0.2;
const FLAG_SPREAD: f64 = 0.1;
const FLAG_TERM_SPREAD: f64 = 0.15;

pub(super) struct Prior {
    pub trend: Trend,
    pub points: Points,
    pub metric: Metric,
    /// One for each point.
    pub beliefs: Vec<Belief>,
}

#[derive(Clone)]
pub(super) struct Belief {
    /// The donors' mean.
    pub log_ms: f64,
    /// Each donor's departure from it.
    pub departures: Vec<f64>,
    /// What the difference may be linear in, each scaled by its weight's prior deviation.
    pub slopes: Vec<f64>,
    columns: Vec<f32>,
}

impl Prior {
    /// For each configuration of `ground`, whose latencies only count where there are no donors.
    pub fn new(ground: &Sweep, donors: &[&Model]) -> Self {
        let configurations = ground.configurations();
        let mut points = Points::new(ground, &configurations);
        let opinions = opinions(ground, &points, donors);
        if !donors.is_empty() {
            points.latency_ms = opinions
                .iter()
                .map(|opinions| mean(opinions.iter().map(|opinion| opinion.log_ms.into())).exp())
                .collect();
        }
        let trend = bare_trend(ground, &points);
        let views = Viewer::new(&trend, &points.settings).view_all(&points.shapes);
        let columns = view::matrix(&views.iter().collect::<Vec<_>>());

        // The new device should differ from the donors as they do from each other and from a formula.
        let roughness = |(point, view): (usize, &View)| match opinions[point][..] {
            [first, .., last] => first.quirk - last.quirk + 0.3 * first.quirk,
            _ => points.log_ms(point) as f32 - view.log_formula,
        };
        let scales = view::natural_scales(&trend, &columns);
        let mut metric = Metric::learn(&columns, &scales, &views.iter().enumerate().map(roughness).collect::<Vec<_>>());
        // A hundred rows can only show the broad differences, so the finest length scales are dropped.
        let total: f32 = metric.weights.iter().zip(&scales).map(|(weight, scale)| weight / scale).sum();
        for (weight, scale) in metric.weights.iter_mut().zip(&scales) {
            let learned = if donors.is_empty() { scale / scales.len() as f32 } else { *weight / total };
            *weight = 0.7 * learned + 0.3 * scale / scales.len() as f32;
        }
        let beliefs = views
            .into_iter()
            .zip(&opinions)
            .enumerate()
            .map(|(point, (view, opinions))| Belief::new(&trend, view, opinions, points.log_ms(point)));
        Self { beliefs: beliefs.collect(), trend, points, metric }
    }

    /// The correlation of the part of the difference that is not linear.
    pub fn correlation(&self, a: &Belief, b: &Belief) -> f64 {
        exp(-self.metric.distance(&a.columns, &b.columns)).into()
    }

    /// `variance` is that of the part that is not linear.
    pub fn covariance(&self, a: &Belief, b: &Belief, variance: f64) -> f64 {
        variance * self.correlation(a, b) + dot(&a.slopes, &b.slopes)
    }
}

/// For each point, each donor's opinion.
pub(super) fn opinions(ground: &Sweep, points: &Points, donors: &[&Model]) -> Vec<Vec<Opinion>> {
    let variants: Vec<Vec<String>> = points.settings.iter().map(|setting| setting.keys.clone()).collect();
    let donors: Vec<Donor> =
        donors.iter().map(|model| Donor::new(model, &ground.workload, &variants, ground.sheet.as_ref())).collect();
    let ask = |point: usize| {
        donors.iter().map(|donor| donor.opinion(points.shapes.variants[point], points.shapes.sizes(point))).collect()
    };
    (0..points.len()).into_par_iter().with_min_len(512).map(ask).collect()
}

impl Belief {
    fn new(trend: &Trend, view: View, opinions: &[Opinion], log_ms: f64) -> Self {
        let departures: Vec<f64> = opinions.iter().map(|opinion| f64::from(opinion.log_ms) - log_ms).collect();
        let inputs = trend.inputs.iter().zip(&view.columns);
        let shares = inputs.filter(|(input, _)| matches!(input.source, Source::Share(_) | Source::FixedShare));
        let shares: Vec<f64> = shares.map(|(input, value)| f64::from(value / input.scale + input.low)).collect();
        let flags = view.columns[trend.inputs.len()..].iter().take(12).map(|&flag| f64::from(flag));

        let mut slopes: Vec<f64> = departures.iter().map(|departure| DONOR_SPREAD * departure).collect();
        slopes.extend(
            opinions.iter().map(|opinion| QUIRK_SPREAD * f64::from(opinion.quirk) / (opinions.len() as f64).sqrt()),
        );
        slopes.extend(shares.iter().map(|share| TERM_SPREAD * share));
        slopes.extend(flags.clone().map(|flag| FLAG_SPREAD * flag));
        slopes.extend(flags.flat_map(|flag| shares.iter().map(move |share| FLAG_TERM_SPREAD * flag * share)));
        slopes.push(1.0);
        Self { log_ms, departures, slopes, columns: view.columns }
    }
}
