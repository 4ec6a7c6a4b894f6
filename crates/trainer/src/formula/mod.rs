//! Fits the cost formula: a hierarchical model, at its posterior mode.
//!
//! The parameters come in groups: one that all rows share, and offsets for each category's value, each
//! regime, and each variant in each regime, if the op has several. Normal priors hold the shared group near what is typical of the op,
//! and the offsets near 0.

pub(crate) mod empirical_bayes;
mod gradient;
mod hierarchy;
mod least_squares;
pub(crate) mod priors;
mod samples;
pub(crate) mod unknown_sizes;

use crate::dataset::Dataset;
use crate::params::TrainParams;
pub(crate) use gradient::MAX_EXPONENT;
use hierarchy::{Group, Hierarchy};
use kernelcast_features::Workload;
use kernelcast_features::device::DataSheet;
use kernelcast_model::formula::Formula;
use kernelcast_sweep::Sweep;
use priors::{CorpusPriors, SharedPrior};
use samples::{Strata, Stratum};

/// Fits `data`, which are rows of `sweep`. `workload` is the sweep's, with its terms.
pub(crate) fn fit(params: &TrainParams, sweep: &Sweep, workload: &Workload, data: &Dataset) -> Formula {
    let strata = Strata::sample(params, workload, &sweep.sheet.unwrap_or(DataSheet::TYPICAL), data);
    let prior = SharedPrior::new(&params.formula, CorpusPriors::built_in(), sweep, workload, &strata);
    let hierarchy = Hierarchy::fit(&params.formula, workload, data, &strata, &prior);
    assemble(workload, data, &hierarchy)
}

fn assemble(workload: &Workload, data: &Dataset, hierarchy: &Hierarchy) -> Formula {
    let by_regime = vec![Vec::new(); workload.regimes.len()];
    let mut formula = Formula {
        shared: Vec::new(),
        by_category: data.categories.iter().map(|seen| vec![Vec::new(); seen.values.len()]).collect(),
        by_variant: vec![by_regime.clone(); data.variants.len()],
        covariance: vec![by_regime.clone(); data.variants.len()],
        by_regime,
        max_exponent: MAX_EXPONENT,
    };
    for (group, values) in &hierarchy.values {
        let slot = match *group {
            Group::Shared => &mut formula.shared,
            Group::Regime(regime) => &mut formula.by_regime[regime],
            Group::Value { category, code } => &mut formula.by_category[category][usize::from(code)],
            Group::Variant(Stratum { variant, regime }) => &mut formula.by_variant[variant][regime],
        };
        *slot = values.iter().map(|&value| value as f32).collect();
    }
    for (variant, by_regime) in formula.covariance.iter_mut().enumerate() {
        for (regime, covariance) in by_regime.iter_mut().enumerate() {
            *covariance = hierarchy.weight_covariance(Stratum { variant, regime });
        }
    }
    formula
}
