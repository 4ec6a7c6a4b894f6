//! One fit, with no calibration: the formula, then the learners on its residual, then the surface.

mod boosting;
pub(crate) mod formula;
mod lattice;
pub(crate) mod metric;
pub(crate) mod neighbours;
mod network;
pub(crate) mod surface;
pub(crate) mod teacher;
mod terms;
pub(crate) mod view;

use self::boosting::Boosting;
use self::metric::Metric;
use self::neighbours::Neighbours;
use self::network::NetworkTraining;
use self::teacher::Teacher;
use self::view::{View, Viewer};
use crate::error::TrainError;
use crate::points::Points;
use kernelcast_features::device::DataSheet;
use kernelcast_features::math::{mean, median};
use kernelcast_predictor::parts::{Calibration, Card, Domain, Forest, Model, NARROW, Support, Trend, WIDE};
use kernelcast_sweep::Sweep;
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use std::sync::atomic::AtomicBool;

/// The trees' weight beside the networks', unless the inner splits find a better one.
pub(crate) const USUAL_TREE_SHARE: f32 = 0.2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    Full,
    /// For the inner splits, which only have to show how large the errors are.
    Quick,
}

/// A fit up to its surface, which waits for the blend of the learners.
pub(crate) struct Learnt {
    pub trend: Trend,
    pub points: Points,
    pub suspect: Vec<bool>,
    neighbours: Neighbours,
    variants: Vec<Vec<u16>>,
}

/// The formula and the learners' inputs, with no learners yet.
pub(crate) fn bare_trend(sweep: &Sweep, points: &Points) -> Trend {
    let workload = if sweep.workload.generic { terms::find(&sweep.workload, points) } else { sweep.workload.clone() };
    let mut trend = Trend {
        formula: formula::fit(&workload, sweep.sheet.as_ref(), points),
        workload,
        sheet: sweep.sheet.unwrap_or(DataSheet::TYPICAL),
        sheet_is_known: sweep.sheet.is_some(),
        inputs: Vec::new(),
        flags: view::choose_flags(points),
        forest: Forest::default(),
        networks: Vec::new(),
        tree_share: USUAL_TREE_SHARE,
    };
    trend.inputs = view::choose_inputs(&trend, &points.settings, &points.shapes);
    trend
}

impl Learnt {
    /// Every variant of the sweep must have a latency above zero.
    pub fn new(sweep: &Sweep, effort: Effort, stop: &AtomicBool) -> Result<Self, TrainError> {
        let points = Points::new(sweep, &sweep.configurations());
        let mut trend = bare_trend(sweep, &points);
        let views = Viewer::new(&trend, &points.settings).view_all(&points.shapes);
        let residuals: Array1<f32> =
            views.iter().enumerate().map(|(row, view)| points.log_ms(row) as f32 - view.log_formula).collect();
        let columns = view::matrix(&views.iter().collect::<Vec<_>>());
        let scales = view::natural_scales(&trend, &columns);

        let (neighbours, suspect) = survey(&columns, &scales, &residuals, &views);
        drop(views);
        let trusted: Vec<usize> = (0..points.len()).filter(|&row| !suspect[row]).collect();
        let dataset = DatasetBase::new(columns.select(Axis(0), &trusted), residuals.select(Axis(0), &trusted));
        if columns.ncols() > 0 {
            let (boosting, networks) = learners(trusted.len(), effort, trend.inputs.len(), &scales, stop);
            let (forest, networks) = rayon::join(
                || boosting.fit(&dataset),
                || networks.par_iter().map(|network| network.fit(&dataset)).collect::<Result<_, _>>(),
            );
            (trend.forest, trend.networks) = (forest?, networks?);
        }
        Ok(Self { trend, points, suspect, neighbours, variants: sweep.variants.clone() })
    }

    pub fn teacher(&self) -> (Teacher<'_>, Vec<View>) {
        let viewer = Viewer::new(&self.trend, &self.points.settings);
        let views = viewer.view_all(&self.points.shapes);
        let log_ms: Vec<f32> = (0..views.len()).map(|row| self.points.log_ms(row) as f32).collect();
        (Teacher::new(viewer, &self.neighbours, &views, &log_ms, &self.suspect), views)
    }

    /// A model that answers, though its card is bare and its interval not calibrated.
    pub fn into_model(self) -> Model {
        let (teacher, views) = self.teacher();
        let points = &self.points;
        let mut regimes = vec![0; self.variants.len()];
        views
            .iter()
            .zip(&points.shapes.variants)
            .for_each(|(view, &variant)| regimes[variant as usize] |= 1 << view.regime);
        drop(views);
        let typical_spread = mean(teacher.at_rows.iter().map(|estimate| estimate.spread.into())) as f32;
        let surface = surface::build(&teacher, points, &self.suspect);
        Model {
            card: Card {
                categories: points.categories.clone(),
                sizes: points.shapes.ranges(&self.trend.workload),
                ..Card::default()
            },
            domain: Domain {
                support: vec![Support::Own; regimes.len()],
                regimes,
                variants: self.variants,
                ..Domain::default()
            },
            calibration: Calibration { typical_spread, ..Calibration::default() },
            surface,
            trend: self.trend,
        }
    }
}

/// Learns which rows are alike, and finds the wild ones: those far from the formula where the rows
/// most like them are not.
fn survey(columns: &Array2<f32>, scales: &[f32], residuals: &Array1<f32>, views: &[View]) -> (Neighbours, Vec<bool>) {
    const WITNESSES: usize = 7;
    /// A factor of 2, and several times what the witnesses differ by.
    const LEAST_WILD: f64 = 0.7;
    const TIMES_THEIR_SPREAD: f64 = 6.0;
    let cap = (10.0 * median(residuals.iter().map(|residual| residual.abs().into()))).max(0.05) as f32;
    let metric = Metric::learn(columns, scales, &residuals.mapv(|residual| residual.clamp(-cap, cap)).to_vec());
    let all = Neighbours::new(metric.clone(), columns, (0..views.len() as u32).collect());
    let is_wild = |row: usize| {
        let own = f64::from(residuals[row]);
        own.abs() > LEAST_WILD && {
            let nearest = all.nearest(&views[row].columns, Some(row));
            let witnesses = nearest.rows().take(WITNESSES).map(|other| f64::from(residuals[other]));
            let centre = median(witnesses.clone());
            (own - centre).abs()
                > LEAST_WILD.max(TIMES_THEIR_SPREAD * median(witnesses.map(|witness| (witness - centre).abs())))
        }
    };
    let suspect: Vec<bool> = (0..views.len()).map(is_wild).collect();
    let trusted: Vec<u32> = (0..views.len() as u32).filter(|&row| !suspect[row as usize]).collect();
    match trusted.len() {
        count if count == views.len() || count * 2 < views.len() => (all, vec![false; views.len()]),
        _ => (Neighbours::new(metric, columns, trusted), suspect),
    }
}

/// Sizes the learners to the table.
fn learners<'a>(
    rows: usize,
    effort: Effort,
    inputs: usize,
    scales: &'a [f32],
    stop: &'a AtomicBool,
) -> (Boosting, Vec<NetworkTraining<'a>>) {
    const LARGE_ROWS: usize = 3000;
    /// A tiny fit is cheap, and its inner splits must overfit as much as it does.
    const TINY_ROWS: usize = 200;
    const MOST_STEPS: f64 = 7000.0;
    let quick = effort == Effort::Quick;
    let steps = (40.0 * (rows as f64).sqrt()).min(MOST_STEPS) * if quick && rows > TINY_ROWS { 0.3 } else { 1.0 };
    let (boosting, count, width, batch) = match rows > LARGE_ROWS {
        true => (Boosting { groves: 6, learning_rate: 0.3 }, 1, WIDE, 256),
        false => (Boosting { groves: 3, learning_rate: 0.2 }, if quick { 1 } else { 2 }, NARROW, 128),
    };
    let network = |seed| NetworkTraining { width, steps: steps as usize, batch, seed, inputs, scales, stop };
    (boosting, (0..count).map(network).collect())
}
