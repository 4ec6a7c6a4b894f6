//! Fits the priors of the shared parameters to many tables, by expectation-maximisation.
//!
//! Each round fits every table's formula under the last round's priors. The new prior of a parameter has the mean
//! and the variance of those posteriors. Those of a GPU's generation are shrunk toward the framework's,
//! those toward the op's, and those toward the op's own estimate.

use super::hierarchy::{Group, Hierarchy};
use super::priors::{CorpusPriors, Normal, PriorKey, SharedPrior, keys, pooled_parameters};
use super::samples::Strata;
use crate::dataset::Dataset;
use crate::params::TrainParams;
use crate::trainer::MIN_CONFIGURATIONS;
use crate::trainer::Trainer;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{mean, shrunk};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// Of expectation-maximisation. Stopping early keeps a term that few rows show near the op's own estimate.
const ROUNDS: usize = 3;
/// The op's mean counts as this many tables of a framework, and its own estimate as this many of the op.
const MEAN_TABLES: f64 = 0.5;
/// The spread needs more tables, so a parent counts as this many there.
const SPREAD_TABLES: f64 = 2.0;
/// The corpus has few kinds of GPU, so the next may differ more than they do.
const MIN_STD: f64 = 0.25;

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
        for _ in 0..ROUNDS {
            let evidence: Vec<Evidence> =
                sweeps.par_iter().flat_map(|sweep| evidence(params, &priors, sweep)).collect();
            priors = pool(&evidence);
        }
        priors
    }
}

fn evidence(params: &TrainParams, priors: &CorpusPriors, sweep: &Sweep) -> Vec<Evidence> {
    let (workload, data) = (&sweep.workload, Dataset::of_sweep(&sweep.timed()));
    let is_usable = !workload.generic && data.count() >= MIN_CONFIGURATIONS;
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

fn pool(evidence: &[Evidence]) -> CorpusPriors {
    let mut groups: BTreeMap<&[PriorKey], Vec<&Evidence>> = BTreeMap::new();
    for table in evidence {
        for depth in 1..=table.keys.len() {
            groups.entry(&table.keys[..depth]).or_default().push(table);
        }
    }
    // A group sorts before its parts.
    let mut priors = CorpusPriors::default();
    for (keys, tables) in groups {
        let (parent, count) = (priors.get(keys).unwrap_or(tables[0].plain), tables.len() as f64);
        let center = shrunk(mean(tables.iter().map(|table| table.posterior.mean)), count, parent.mean, MEAN_TABLES);
        let spread =
            mean(tables.iter().map(|table| (table.posterior.mean - center).powi(2) + table.posterior.std.powi(2)));
        let std = shrunk(spread, count, parent.std.powi(2), SPREAD_TABLES).sqrt().max(MIN_STD);
        priors.0.insert(keys[keys.len() - 1].clone(), Normal { mean: center, std });
    }
    priors
}
