//! The stages of one fit, without the interval's calibration.

use crate::dataset::Dataset;
use crate::error::TrainError;
use crate::featuriser::{self, FeatureRow, Featuriser};
use crate::formula::priors::Provenance;
use crate::generic::{self, Ensemble};
use crate::gp::{ArdKernel, KdTree, LocalGp};
use crate::params::TrainParams;
use crate::prior_interval::uncalibrated;
use crate::residual_models::{self, Effort};
use crate::suspects::{Expectation, expectations};
use crate::trainer::Trainer;
use crate::{formula, grid, student};
use kernelcast_features::Workload;
use kernelcast_features::device::DataSheet;
use kernelcast_model::residual::ResidualModels;
use kernelcast_model::{Domain, KernelModel, MeanFunction, Metadata, SheetSource, Support};
use kernelcast_sweep::{Sweep, stats};
use linfa::DatasetBase;
use ndarray::Axis;

/// A size that a query leaves out is filled in from the matching rows if there are this many. One or two
/// could be a coincidence.
const MIN_ROWS_TO_FILL_IN: u32 = 3;

pub(crate) struct UncalibratedFit {
    /// It answers, though its metadata is bare and its interval's factors are 0.
    pub model: KernelModel,
    /// For each configuration, what the others predict. Only a full fit has them.
    pub expectations: Vec<Expectation>,
}

/// Every variant of the sweep must have a latency above zero.
pub(crate) fn fit(trainer: &Trainer, sweep: &Sweep, effort: Effort) -> Result<UncalibratedFit, TrainError> {
    let (params, data) = (trainer.params(), Dataset::of_sweep(sweep));

    // 1. Fit the formula, and choose the features.
    let (mut mean, ensemble) = fit_formula(params, sweep, &data, effort);
    let rows = Featuriser::new(&mean, &data.variants).rows(&data.points);
    let residuals: Vec<f32> = (0..rows.len()).map(|row| data.log_ms(row) as f32 - rows[row].log_formula).collect();
    let features = featuriser::feature_matrix(&rows);
    let scales = featuriser::standard_scales(&mean.residual, &features);

    // 2. Fit the Gaussian process's kernel, which says which rows are alike.
    let tree = KdTree::new(ArdKernel::fit(params, &features, &scales, &residuals), &features);
    let neighbours = tree.nearest_to_each(&rows);

    // 3. Find a small table's suspect rows. The residual models would learn each by heart, and pass it on to its
    //    neighbours.
    let (mut expected, is_large) = (Vec::new(), params.table.is_large(data.count()));
    if effort == Effort::Full && !is_large {
        expected = expectations(&data, &LocalGp::new(params, &mean, &tree, &data, &rows, &neighbours), &rows);
    }
    drop(rows);

    // 4. Fit the trees and the networks to the other rows.
    let kept: Vec<usize> = (0..data.count()).filter(|&row| !is_found_suspect(&expected, row)).collect();
    let dataset = DatasetBase::new(features.select(Axis(0), &kept), kept.iter().map(|&row| residuals[row]).collect());
    drop(features);
    residual_models::fit(trainer, &mut mean.residual, &dataset, &scales, effort)?;
    drop(dataset);

    // 5. Fit the Gaussian process to what they miss. They cannot learn a large table by heart, so this finds its
    //    suspect rows.
    let rows = Featuriser::new(&mean, &data.variants).rows(&data.points);
    let mut gp = LocalGp::new(params, &mean, &tree, &data, &rows, &neighbours);
    if effort == Effort::Full && is_large {
        expected = expectations(&data, &gp, &rows);
    }
    let is_suspect: Vec<bool> = (0..data.count()).map(|row| is_found_suspect(&expected, row)).collect();
    gp.set_aside(&rows, &neighbours, &is_suspect);
    drop(neighbours);
    let mean_error_scale = stats::mean(gp.at_rows.iter().map(|estimate| estimate.error_scale.into())) as f32;
    let calibration = uncalibrated(params, Provenance::of(sweep), &ensemble, &mean, &data, &rows, mean_error_scale);
    let domain = domain(sweep, &data, &rows);
    drop(rows);

    // 6. Keep one network, and store in the grid how far the process's estimates lie from that.
    let saved_mean = MeanFunction { residual: student::distil(trainer, &mean, &data, &scales)?, ..mean.clone() };
    let grid = grid::build(params, &gp, &ensemble, &saved_mean, &data, &is_suspect);

    let sizes = data.points.ranges(&mean.workload);
    let metadata = Metadata { categories: data.categories.clone(), sizes, ..Metadata::default() };
    let model = KernelModel { metadata, domain, mean: saved_mean, grid, calibration };
    Ok(UncalibratedFit { model, expectations: expected })
}

/// False for every row while `expected` is empty.
fn is_found_suspect(expected: &[Expectation], row: usize) -> bool {
    expected.get(row).is_some_and(|row| row.is_suspect)
}

/// A mean function that has its formula and its features, but no residual models yet; and the generic op's other formulas.
pub(crate) fn fit_formula(
    params: &TrainParams,
    sweep: &Sweep,
    data: &Dataset,
    effort: Effort,
) -> (MeanFunction, Ensemble) {
    let fitted = |workload: Workload| MeanFunction {
        formula: formula::fit(params, sweep, &workload, data),
        workload,
        sheet: sweep.sheet.unwrap_or(DataSheet::TYPICAL),
        sheet_source: if sweep.sheet.is_some() { SheetSource::Known } else { SheetSource::Guessed },
        residual: ResidualModels { tree_weight: params.gbdt.weight, ..ResidualModels::default() },
    };

    // The generic op's work terms have to be found. Another op has terms, which a size that it doesn't know may scale.
    let (workload, ensemble) = if sweep.workload.generic {
        generic::learn(params, &sweep.workload, data, effort)
    } else {
        let error_of = |scaled: &Workload| formula_error(&fitted(scaled.clone()), data);
        (formula::unknown_sizes::scale_terms(&sweep.workload, data, error_of), Ensemble::default())
    };

    let mut mean = fitted(workload);
    mean.residual.scaled_features = featuriser::select_scaled_features(&mean, data);
    mean.residual.one_hot_features = featuriser::select_one_hot_features(data);
    (mean, ensemble)
}

/// The mean absolute error in log latency.
fn formula_error(mean: &MeanFunction, data: &Dataset) -> f64 {
    let featuriser = Featuriser::new(mean, &data.variants);
    let log_formula = |row: usize| featuriser.log_formula(data.points.variant(row), data.points.sizes(row));
    stats::mean((0..data.count()).map(|row| (data.log_ms(row) - f64::from(log_formula(row))).abs()))
}

/// The sweep's variants, and the regimes that each was measured in.
fn domain(sweep: &Sweep, data: &Dataset, rows: &[FeatureRow]) -> Domain {
    let mut regimes = vec![0; sweep.variants.len()];
    for (index, row) in rows.iter().enumerate() {
        regimes[data.points.variant(index)] |= 1 << row.regime;
    }
    Domain {
        support: vec![Support::Own; regimes.len()],
        regimes,
        variants: sweep.variants.clone(),
        min_rows_to_fill_in: MIN_ROWS_TO_FILL_IN,
        ..Domain::default()
    }
}
