//! The stages of one fit, without the interval's calibration.

use crate::dataset::Dataset;
use crate::error::TrainError;
use crate::featuriser::{self, FeatureRow, Featuriser};
use crate::gp::{ArdKernel, LocalGp};
use crate::outliers::{self, Screened};
use crate::params::{Provenance, TrainParams};
use crate::prior_interval::uncalibrated;
use crate::residual_models::{self, Effort};
use crate::suspects::{Expectation, expectations};
use crate::trainer::Trainer;
use crate::{formula, grid};
use kernelcast_features::Workload;
use kernelcast_features::device::DataSheet;
use kernelcast_model::residual::ResidualModels;
use kernelcast_model::{Domain, KernelModel, MeanFunction, Metadata, SheetSource, Support};
use kernelcast_sweep::{Sweep, stats};
use linfa::DatasetBase;
use ndarray::Axis;

/// A fit up to its mean function. The blend of its residual models can still be changed.
pub(crate) struct FittedPipeline<'a> {
    params: &'a TrainParams,
    pub mean: MeanFunction,
    pub data: Dataset,
    pub screened: Screened,
    /// What the other rows lead to for each row. A quick fit has none.
    pub expectations: Vec<Expectation>,
    /// The outliers, and the milder suspects among those expectations.
    is_set_aside: Vec<bool>,
    provenance: Provenance,
    /// The code of each category's value, for each variant.
    variant_codes: Vec<Vec<u16>>,
}

/// Stages 1 to 3: a mean function that has its features, but no residual models yet.
pub(crate) fn fit_formula(params: &TrainParams, sweep: &Sweep, data: &Dataset) -> MeanFunction {
    let fitted = |workload: Workload| MeanFunction {
        formula: formula::fit(params, sweep, &workload, data),
        workload,
        sheet: sweep.sheet.unwrap_or(DataSheet::TYPICAL),
        sheet_source: if sweep.sheet.is_some() { SheetSource::Known } else { SheetSource::Guessed },
        residual: ResidualModels { tree_weight: params.blend.prior_tree_weight, ..ResidualModels::default() },
    };

    // 1. Find work terms for the generic op. Another op has its own, which a size that it doesn't know may scale.
    let workload = if sweep.workload.generic {
        formula::term_search::find_terms(params, &sweep.workload, data)
    } else {
        formula::unknown_sizes::scale_terms(&sweep.workload, data, |own| formula_error(&fitted(own.clone()), data))
    };

    // 2. Fit the formula.
    let mut mean = fitted(workload);

    // 3. Select the features, some of which come from the formula.
    mean.residual.scaled_features = featuriser::select_scaled_features(&params.features, &mean, data);
    mean.residual.one_hot_features = featuriser::select_one_hot_features(&params.features, data);
    mean
}

/// The mean absolute error in log latency.
fn formula_error(mean: &MeanFunction, data: &Dataset) -> f64 {
    let featuriser = Featuriser::new(mean, &data.variants);
    let log_formula = |row: usize| featuriser.log_formula(data.points.variant(row), data.points.sizes(row));
    stats::mean((0..data.count()).map(|row| (data.log_ms(row) - f64::from(log_formula(row))).abs()))
}

impl<'a> FittedPipeline<'a> {
    /// Stages 1 to 5. Every variant of the sweep must have a latency above zero.
    pub fn fit(trainer: &'a Trainer, sweep: &Sweep, effort: Effort) -> Result<Self, TrainError> {
        let (params, data) = (trainer.params(), Dataset::of_sweep(sweep));
        let mean = fit_formula(params, sweep, &data);
        let rows = Featuriser::new(&mean, &data.variants).rows(&data.points);
        let residuals: Vec<f32> = (0..rows.len()).map(|row| data.log_ms(row) as f32 - rows[row].log_formula).collect();
        let features = featuriser::feature_matrix(&rows);
        let scales = featuriser::standard_scales(&params.features, &mean.residual, &features);
        drop(rows);

        // 4. Fit the Gaussian process's kernel, which says which rows are alike, and set the outliers aside.
        let kernel = ArdKernel::fit(params, &features, &scales, &outliers::clipped(params, &residuals));
        let screened = outliers::screen(params, kernel, &features, &residuals);
        let mut pipeline = Self {
            params,
            mean,
            data,
            expectations: Vec::new(),
            is_set_aside: screened.is_outlier.clone(),
            screened,
            provenance: Provenance::of(sweep),
            variant_codes: sweep.variants.clone(),
        };
        if effort == Effort::Full {
            pipeline.find_suspects();
        }

        // 5. Fit the residual models to the other rows.
        let kept: Vec<usize> = (0..residuals.len()).filter(|&row| !pipeline.is_set_aside[row]).collect();
        let targets = kept.iter().map(|&row| residuals[row]).collect();
        let dataset = DatasetBase::new(features.select(Axis(0), &kept), targets);
        residual_models::fit(trainer, &mut pipeline.mean.residual, &dataset, &scales, effort)?;
        Ok(pipeline)
    }

    /// This comes before the residual models, which would learn each suspect by heart and pass it on to its neighbours.
    fn find_suspects(&mut self) {
        let (gp, rows) = self.local_gp();
        self.expectations = expectations(&self.params.audit, &self.data, (&gp, &rows), &self.screened.is_outlier);
        self.is_set_aside = self.expectations.iter().map(|own| own.is_suspect).collect();
    }

    /// Stage 6: the local Gaussian process on what the mean function misses, and the rows as it sees them.
    fn local_gp(&self) -> (LocalGp<'_>, Vec<FeatureRow>) {
        let featuriser = Featuriser::new(&self.mean, &self.data.variants);
        let rows = featuriser.rows(&self.data.points);
        let log_ms: Vec<f32> = (0..rows.len()).map(|row| self.data.log_ms(row) as f32).collect();
        let Screened { is_outlier, inlier_tree } = &self.screened;
        (LocalGp::new(&self.params.gp, featuriser, inlier_tree, &rows, &log_ms, is_outlier), rows)
    }

    /// Stage 7: stores that process's estimates in the grid. The model then answers, though its
    /// metadata is bare and its interval's factors are 0.
    pub fn into_model(self) -> KernelModel {
        let (params, data) = (self.params, &self.data);
        let (mut gp, rows) = self.local_gp();
        gp.set_aside(&rows, &self.is_set_aside);
        let mut regimes = vec![0; self.variant_codes.len()];
        for (index, row) in rows.iter().enumerate() {
            regimes[data.points.variant(index)] |= 1 << row.regime;
        }
        let mean_error_scale = stats::mean(gp.at_rows.iter().map(|estimate| estimate.error_scale.into())) as f32;
        let calibration = uncalibrated(params, self.provenance, &self.mean, data, &rows, mean_error_scale);
        drop(rows);
        let mut mean = self.mean.clone();
        mean.residual.networks.truncate(params.mlp.networks);
        let grid = grid::build(params, &gp, &mean, data, &self.is_set_aside);
        KernelModel {
            metadata: Metadata {
                categories: data.categories.clone(),
                sizes: data.points.ranges(&self.mean.workload),
                ..Metadata::default()
            },
            domain: Domain {
                support: vec![Support::Own; regimes.len()],
                regimes,
                variants: self.variant_codes,
                min_rows_to_fill_in: params.grid.min_rows_to_fill_in,
                ..Domain::default()
            },
            mean,
            grid,
            calibration,
        }
    }
}
