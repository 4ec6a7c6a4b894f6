//! What is believed of a new device before it is measured: the donors' mean, and a Gaussian process
//! for how the device may differ from that.

use super::covariance::LINEAR_PARTS;
use super::donor::{Donor, Opinion};
use crate::fit::bare_trend;
use crate::fit::metric::Metric;
use crate::fit::view::{self, View, Viewer};
use crate::points::Points;
use kernelcast_features::math::mean;
use kernelcast_predictor::parts::{Model, Source, Trend};
use kernelcast_sweep::Sweep;
use ndarray::{Array2, Axis};
use rayon::prelude::*;

/// Prior deviations: of a donor's weight, of how much its quirks carry over, and of the log change in
/// a term's cost, a category's cost, and a term's cost within a category.
pub(super) const DONOR_SPREAD: f32 = 0.5;
const QUIRK_SPREAD: f32 = 0.25;
const TERM_SPREAD: f32 = 0.2;
const FLAG_SPREAD: f32 = 0.1;
const FLAG_TERM_SPREAD: f32 = 0.15;

pub(super) struct Prior {
    pub trend: Trend,
    pub points: Points,
    /// One for each point.
    pub beliefs: Vec<Belief>,
}

#[derive(Clone)]
pub(super) struct Belief {
    /// The donors' mean.
    pub log_ms: f64,
    /// Each donor's departure from it.
    pub departures: Vec<f64>,
    /// Their mean quirk.
    pub quirk: f32,
    pub variant: u32,
    /// What the difference may be linear in, each scaled by its weight's prior deviation.
    pub slopes: [Vec<f32>; LINEAR_PARTS],
    /// The learners' columns, scaled by how much the donors differ along each, and scaled evenly.
    pub place: Vec<f32>,
    pub even_place: Vec<f32>,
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
        let roughness: Vec<f32> = views.iter().enumerate().map(roughness).collect();
        let learned = learned_scales(&trend, &columns, (!donors.is_empty()).then_some(&roughness));
        let even = even_scales(&trend, &columns);
        let belief = |(point, (view, opinions)): (usize, (&View, &Vec<Opinion>))| {
            let scaled = |scales: &[f32]| view.columns.iter().zip(scales).map(|(value, scale)| value * scale).collect();
            let log_ms = points.log_ms(point);
            let departures: Vec<f64> = opinions.iter().map(|opinion| f64::from(opinion.log_ms) - log_ms).collect();
            Belief {
                log_ms,
                quirk: opinions.iter().map(|opinion| opinion.quirk / opinions.len() as f32).sum(),
                variant: points.shapes.variants[point],
                slopes: slopes(&trend, view, opinions, &departures),
                departures,
                place: scaled(&learned),
                even_place: scaled(&even),
            }
        };
        Self { beliefs: views.iter().zip(&opinions).enumerate().map(belief).collect(), trend, points }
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

/// Weighs each column by how fast `roughness` changes along it.
fn learned_scales(trend: &Trend, columns: &Array2<f32>, roughness: Option<&[f32]>) -> Vec<f32> {
    let scales = view::natural_scales(trend, columns);
    let even = scales.iter().map(|scale| scale / scales.len() as f32);
    let Some(roughness) = roughness else { return even.collect() };
    let weights = Metric::learn(columns, &scales, roughness).weights;
    // A hundred rows can only show the broad differences, so the finest length scales are dropped.
    let total: f32 = weights.iter().zip(&scales).map(|(weight, scale)| weight / scale).sum();
    weights.iter().zip(even).map(|(weight, even)| 0.7 * weight / total + 0.3 * even).collect()
}

fn even_scales(trend: &Trend, columns: &Array2<f32>) -> Vec<f32> {
    const OF_A_FLAG: f32 = 0.3;
    let inputs = trend.inputs.len();
    let scale = |(column, deviation): (usize, &f32)| match column < inputs {
        true => 1.0 / (deviation.max(0.01) * inputs as f32),
        false => OF_A_FLAG,
    };
    columns.std_axis(Axis(0), 0.0).iter().enumerate().map(scale).collect()
}

fn slopes(trend: &Trend, view: &View, opinions: &[Opinion], departures: &[f64]) -> [Vec<f32>; LINEAR_PARTS] {
    let inputs = trend.inputs.iter().zip(&view.columns);
    let shares = inputs.filter(|(input, _)| matches!(input.source, Source::Share(_) | Source::FixedShare));
    let shares: Vec<f32> = shares.map(|(input, value)| value / input.scale + input.low).collect();
    let flags = view.columns[trend.inputs.len()..].iter().take(12);
    let costs = (shares.iter().map(|share| TERM_SPREAD * share))
        .chain(flags.clone().map(|flag| FLAG_SPREAD * flag))
        .chain(flags.flat_map(|flag| shares.iter().map(move |share| FLAG_TERM_SPREAD * flag * share)));
    [
        departures.iter().map(|&departure| DONOR_SPREAD * departure as f32).collect(),
        opinions.iter().map(|opinion| QUIRK_SPREAD * opinion.quirk / (opinions.len() as f32).sqrt()).collect(),
        costs.chain([1.0]).collect(),
    ]
}
