//! Fits the priors of the shared parameters to many tables, by expectation-maximisation.
//!
//! Each round fits every table's formula under the last round's priors. The new prior of a parameter has the mean
//! and the variance of those posteriors. Those of a GPU's generation are shrunk toward the framework's,
//! those toward the op's, and those toward the op's own estimate.

use super::hierarchy::{Group, Hierarchy};
use super::priors::{CorpusPriors, Normal, PriorKey, SharedPrior, keys, pooled_parameters};
use super::samples::Strata;
use crate::dataset::Dataset;
use crate::params::{CorpusPriorParams, TrainParams};
use crate::trainer::Trainer;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{mean, shrunk};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// What one table says of one parameter's typical value.
struct Evidence {
    keys: Vec<PriorKey>,
    posterior: Normal,
    /// The op's own estimate.
    plain: Normal,
}

impl Trainer {
    /// The priors that these sweeps give. Those with no op or no data sheet are not used.
    pub fn fit_priors(&self, sweeps: &[Sweep]) -> CorpusPriors {
        let params = self.params();
        let mut priors = CorpusPriors::default();
        for _ in 0..params.corpus_priors.rounds {
            let evidence: Vec<Evidence> =
                sweeps.par_iter().flat_map(|sweep| evidence(params, &priors, sweep)).collect();
            priors = pool(&params.corpus_priors, &evidence);
        }
        priors
    }
}

fn evidence(params: &TrainParams, priors: &CorpusPriors, sweep: &Sweep) -> Vec<Evidence> {
    let (workload, data) = (&sweep.workload, Dataset::of_sweep(&sweep.timed()));
    let is_usable = !workload.generic && data.count() >= params.table.min_configurations;
    let Some(sheet) = sweep.sheet.filter(|_| is_usable) else { return Vec::new() };
    let strata = Strata::sample(params, workload, &sheet, &data);
    let [plain, prior] = [&CorpusPriors::default(), priors]
        .map(|corpus| SharedPrior::new(&params.formula, corpus, sweep, workload, &strata));
    let hierarchy = Hierarchy::fit(&params.formula, workload, &data, &strata, &prior);
    let (values, covariance) = (&hierarchy.values[&Group::Shared], hierarchy.covariance(&[Group::Shared]));
    let of_parameter = |(index, name): (usize, &str)| Evidence {
        keys: keys(sweep, name),
        posterior: Normal { mean: values[index] + prior.log_units[index], std: covariance[(index, index)].sqrt() },
        plain: Normal { mean: plain.mean[index] + plain.log_units[index], std: plain.std[index] },
    };
    pooled_parameters(workload).map(of_parameter).collect()
}

fn pool(params: &CorpusPriorParams, evidence: &[Evidence]) -> CorpusPriors {
    let mut groups: BTreeMap<&[PriorKey], Vec<&Evidence>> = BTreeMap::new();
    for own in evidence {
        for depth in 1..=own.keys.len() {
            groups.entry(&own.keys[..depth]).or_default().push(own);
        }
    }
    // A group sorts before its parts.
    let mut priors = CorpusPriors::default();
    for (keys, tables) in groups {
        let (parent, count) = (priors.get(keys).unwrap_or(tables[0].plain), tables.len() as f64);
        let center = shrunk(mean(tables.iter().map(|own| own.posterior.mean)), count, parent.mean, params.mean_tables);
        let spread = mean(tables.iter().map(|own| (own.posterior.mean - center).powi(2) + own.posterior.std.powi(2)));
        let std = shrunk(spread, count, parent.std.powi(2), params.spread_tables).sqrt().max(params.min_std);
        priors.0.insert(keys[keys.len() - 1].clone(), Normal { mean: center, std });
    }
    priors
}
