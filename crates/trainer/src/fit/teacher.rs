//! The best estimate that training can make of any configuration: the trend, corrected by kriging
//! from the nearest rows. It is too slow for a query, so its answers are stored as knots.

use super::neighbours::{Kriging, Nearest, Neighbours};
use super::view::{View, Viewer};
use kernelcast_features::math::mean;
use rayon::prelude::*;

/// Among rows, kriging does better with only this share of the learners' correction taken as given:
/// the first in a small table, and the second in one with enough rows to teach them well.
const TRUST_INSIDE: [f32; 2] = [0.6, 0.85];
const AMPLE_ROWS: usize = 10_000;
/// The share of a row's squared misfit that is added to its noise.
const MISFIT_AS_NOISE: f32 = 0.3;

/// What is known of a configuration, in log milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    pub log_formula: f32,
    pub log_trend: f32,
    /// Without a measurement's own noise.
    pub log_ms: f32,
    pub spread: f32,
    pub slack: f32,
}

pub(crate) struct Teacher<'a> {
    pub viewer: Viewer<'a>,
    pub neighbours: &'a Neighbours,
    rows: Vec<Known>,
    noise: Vec<f32>,
    /// For each row: its error when left out, over the deviation that kriging expects there.
    surprises: Vec<f32>,
    usual_surprise: f32,
    /// One for each row.
    pub at_rows: Vec<Estimate>,
    /// For each row, what the others predict.
    pub left_out: Vec<f32>,
}

#[derive(Clone, Copy)]
struct Known {
    /// Of the formula.
    residual: f32,
    learned: f32,
    slack: f32,
}

impl<'a> Teacher<'a> {
    pub fn new(
        viewer: Viewer<'a>,
        neighbours: &'a Neighbours,
        views: &[View],
        log_ms: &[f32],
        suspect: &[bool],
    ) -> Self {
        let known = |(view, &log_ms): (&View, &f32)| Known {
            residual: log_ms - view.log_formula,
            learned: viewer.trend.blend(view.learned),
            slack: (log_ms - view.roofline_ms.max(1e-30).ln() as f32).min(0.0),
        };
        let rows: Vec<Known> = views.iter().zip(log_ms).map(known).collect();
        // A row that the learners could not fit is probably noisy, and should count for less.
        let noise = rows
            .iter()
            .map(|row| neighbours.metric.noise + MISFIT_AS_NOISE * (row.residual - row.learned).powi(2))
            .collect();
        let (surprises, at_rows, left_out) = Default::default();
        let mut teacher = Self { viewer, neighbours, rows, noise, surprises, usual_surprise: 1.0, at_rows, left_out };

        let leave_out = |(row, view): (usize, &View)| {
            let kriging = neighbours.krige(neighbours.nearest(&view.columns, Some(row)), &teacher.noise);
            (teacher.mean(view, &kriging, teacher.trust_inside()), kriging.variance, kriging.nearest)
        };
        let others: Vec<(f32, f32, Nearest)> = views.par_iter().enumerate().with_min_len(256).map(leave_out).collect();
        teacher.surprises = others
            .iter()
            .zip(log_ms)
            .map(|((mean, variance, _), log_ms)| (log_ms - mean).abs() / teacher.deviation(*variance))
            .collect();
        let trusted = teacher.surprises.iter().zip(suspect).filter(|(_, suspect)| !**suspect);
        teacher.usual_surprise = mean(trusted.map(|(&surprise, _)| surprise.into())) as f32;

        let put_back = |(row, (mean, variance, nearest)): (usize, &(f32, f32, Nearest))| {
            let trust = if suspect[row] { 0.0 } else { variance / (variance + teacher.noise[row]) };
            let estimate = teacher.estimate_from(&views[row], mean + trust * (log_ms[row] - mean), *variance, nearest);
            Estimate { slack: if suspect[row] { estimate.slack } else { teacher.rows[row].slack }, ..estimate }
        };
        teacher.at_rows = others.iter().enumerate().map(put_back).collect();
        teacher.left_out = others.iter().map(|other| other.0).collect();
        teacher
    }

    /// Past the end of a curve the learners are trusted in full, since no row is near.
    pub fn estimate(&self, variant: u32, sizes: &[f64], past_end: bool) -> Estimate {
        let view = self.viewer.view(variant, sizes);
        let kriging = self.neighbours.krige(self.neighbours.nearest(&view.columns, None), &self.noise);
        let mean = self.mean(&view, &kriging, if past_end { 1.0 } else { self.trust_inside() });
        self.estimate_from(&view, mean, kriging.variance, &kriging.nearest)
    }

    fn trust_inside(&self) -> f32 {
        TRUST_INSIDE[usize::from(self.rows.len() > AMPLE_ROWS)]
    }

    /// Takes `trust` of the learners' correction, and kriges what that leaves.
    fn mean(&self, view: &View, kriging: &Kriging, trust: f32) -> f32 {
        let rest = kriging.estimate(|row| self.rows[row].residual - trust * self.rows[row].learned);
        view.log_formula + trust * self.viewer.trend.blend(view.learned) + rest
    }

    fn deviation(&self, variance: f32) -> f32 {
        (variance + self.neighbours.metric.noise).sqrt()
    }

    fn estimate_from(&self, view: &View, log_ms: f32, variance: f32, nearest: &Nearest) -> Estimate {
        const USUAL_WEIGHT: f32 = 0.25;
        const SLACK_NEIGHBOURS: usize = 4;
        const LEAST_SPREAD: f32 = 5e-4;
        let weighted = nearest.rows().enumerate().map(|(rank, row)| (1.0 / (rank as f32 + 5.0), self.surprises[row]));
        let start = (USUAL_WEIGHT, USUAL_WEIGHT * self.usual_surprise);
        let (weight, sum) =
            weighted.fold(start, |(weights, sum), (weight, surprise)| (weights + weight, sum + weight * surprise));
        Estimate {
            log_formula: view.log_formula,
            log_trend: view.log_formula + self.viewer.trend.blend(view.learned),
            log_ms,
            spread: (sum / weight * self.deviation(variance)).max(LEAST_SPREAD),
            slack: nearest.rows().take(SLACK_NEIGHBOURS).map(|row| self.rows[row].slack).fold(0.0, f32::min),
        }
    }
}
