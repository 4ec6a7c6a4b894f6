//! What is expected of a formula's shared parameters before any row is seen.

use super::samples::Strata;
use crate::params::FormulaParams;
use kernelcast_features::names::fold;
use kernelcast_features::{Unit, Workload, device};
use kernelcast_model::formula::{GLOBAL_PARAMETERS, LAUNCH_EXPONENT, LOG_FLOOR, LOG_OVERHEAD, STAGE_EXPONENT};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::{median, quantile};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

/// Written by `examples/fit_priors.rs`.
pub(crate) const CORPUS_PRIORS: &str = include_str!("corpus_priors.csv");
const HEADER: &str = "op,framework,generation,parameter,typical,log_std";
/// In the order of a parameter vector.
const GLOBAL_NAMES: [&str; GLOBAL_PARAMETERS] = ["floor", "overhead", "p - 1", "q - 1"];
/// The priors of the floor and the overhead go by this quantile of the latencies.
const FLOOR_QUANTILE: f64 = 0.03;
/// The floor and the overhead each start this far below that quantile in logs, so that together they come close to it.
const FLOOR_LOG_OFFSET: f64 = -1.0;
/// Without corpus priors neither starts above the share of it that the terms leave, or this if that is less.
const MIN_FIXED_SHARE: f64 = 0.1;
/// The prior of `ln(p - 1)` within a stage: work that half overlaps.
const PRIOR_STAGE_EXPONENT: f64 = 0.0;
/// The terms of the generic op are expected to add up, more than to overlap.
const GENERIC_STAGE_EXPONENT: f64 = -1.5;
/// The prior of `ln(q - 1)`: launches hide only in part behind the GPU's work.
const PRIOR_LAUNCH_EXPONENT: f64 = -1.0;

/// A normal distribution of a logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Normal {
    pub mean: f64,
    pub std: f64,
}

/// An op, a framework, a GPU's generation and a parameter. An empty part stands for any other.
pub(super) type PriorKey = [String; 4];

/// A term's typical value is its time over that at the data sheet's peak, or the milliseconds of a step. That of
/// the floor or the overhead is a share of the table's fastest latencies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CorpusPriors(pub(super) BTreeMap<PriorKey, Normal>);

pub(crate) struct SharedPrior {
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
    /// The log of each typical value, less the parameter that gives it.
    pub(super) log_units: Vec<f64>,
}

/// How far an op's terms can be trusted outside a table's rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provenance {
    /// They have been fitted to the corpus.
    Corpus,
    /// A user's formula, or an op that the corpus lacks.
    Unchecked,
    Generic,
}

impl Provenance {
    pub fn of(sweep: &Sweep) -> Self {
        let is_known = |(_, name)| CorpusPriors::built_in().get(&keys(sweep, name)).is_some();
        if sweep.workload.generic {
            Self::Generic
        } else if pooled_parameters(&sweep.workload).all(is_known) {
            Self::Corpus
        } else {
            Self::Unchecked
        }
    }
}

/// The index and name of each parameter that other tables say something of. A network is a cluster's own.
pub(super) fn pooled_parameters(workload: &Workload) -> impl Iterator<Item = (usize, &str)> {
    let names = workload.terms.iter().map(|term| term.name.as_str()).chain(GLOBAL_NAMES);
    let is_network = |index: usize| workload.terms.get(index).is_some_and(|term| term.unit == Unit::NetworkBytes);
    names.enumerate().filter(move |&(index, _)| !workload.generic && !is_network(index))
}

impl CorpusPriors {
    pub(super) fn built_in() -> &'static Self {
        static PRIORS: LazyLock<CorpusPriors> = LazyLock::new(|| CorpusPriors::parse(CORPUS_PRIORS));
        &PRIORS
    }

    fn parse(text: &str) -> Self {
        let entry = |line: &str| {
            let [op, framework, generation, parameter, typical, std] = line.split(',').collect::<Vec<_>>()[..] else {
                return None;
            };
            let normal = Normal { mean: typical.parse::<f64>().ok()?.ln(), std: std.parse().ok()? };
            Some(([op, framework, generation, parameter].map(str::to_owned), normal))
        };
        Self(text.lines().filter_map(entry).collect())
    }

    /// The entry of the most specific key that has one.
    pub(super) fn get(&self, keys: &[PriorKey]) -> Option<Normal> {
        keys.iter().rev().find_map(|key| self.0.get(key).copied())
    }
}

/// The keys that apply to a parameter of a sweep, from the least specific to the most.
pub(super) fn keys(sweep: &Sweep, parameter: &str) -> Vec<PriorKey> {
    let (op, framework) = (sweep.key.op.as_str(), fold(&sweep.key.framework));
    let sm_version = device::find(&sweep.key.device).and_then(|known| known.sm_version);
    let generation = sm_version.map(|version| format!("sm{}x", version / 10)).unwrap_or_default();
    let mut keys =
        vec![[op, "", "", parameter], [op, &framework, "", parameter], [op, &framework, &generation, parameter]];
    keys.dedup();
    keys.into_iter().map(|key| key.map(str::to_owned)).collect()
}

impl fmt::Display for CorpusPriors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}")?;
        for (key, Normal { mean, std }) in &self.0 {
            writeln!(f, "{},{:.2e},{std:.2}", key.join(","), mean.exp())?;
        }
        Ok(())
    }
}

impl SharedPrior {
    /// Going by the op's own estimates alone. `log_fixed_ms` is the mean of the floor, and that of the overhead.
    pub fn plain(params: &FormulaParams, workload: &Workload, has_sheet: bool, log_fixed_ms: f64) -> Self {
        let terms = workload.terms.len();
        let mut mean = vec![0.0; terms + GLOBAL_PARAMETERS];
        let mut log_units = mean.clone();
        for (log_unit, term) in log_units.iter_mut().zip(&workload.terms) {
            *log_unit = term.prior_cost.ln();
        }
        for index in [terms + LOG_FLOOR, terms + LOG_OVERHEAD] {
            mean[index] = log_fixed_ms;
            log_units[index] = FLOOR_LOG_OFFSET - log_fixed_ms;
        }
        mean[terms + STAGE_EXPONENT] = if workload.generic { GENERIC_STAGE_EXPONENT } else { PRIOR_STAGE_EXPONENT };
        mean[terms + LAUNCH_EXPONENT] = PRIOR_LAUNCH_EXPONENT;
        let std = if has_sheet && !workload.generic { params.prior_std } else { params.vague_prior_std };
        let mut std = vec![std; mean.len()];
        for (std, _) in std.iter_mut().zip(&workload.terms).filter(|(_, term)| term.unit == Unit::NetworkBytes) {
            *std = params.network_prior_std;
        }
        Self { std, mean, log_units }
    }

    /// With what the corpus says of the sweep's op in place of those estimates.
    pub(super) fn new(
        params: &FormulaParams,
        corpus: &CorpusPriors,
        sweep: &Sweep,
        workload: &Workload,
        strata: &Strata,
    ) -> Self {
        let log_fastest = quantile(strata.0.values().flatten().map(|sample| sample.point.log_ms), FLOOR_QUANTILE);
        let mut prior = Self::plain(params, workload, sweep.sheet.is_some(), log_fastest + FLOOR_LOG_OFFSET);
        if sweep.sheet.is_some() && !workload.generic {
            let log_left = log_fastest + share_left_by_terms(workload, strata, log_fastest).ln();
            for index in [LOG_FLOOR, LOG_OVERHEAD].map(|offset| workload.terms.len() + offset) {
                prior.mean[index] = prior.mean[index].min(log_left);
            }
        }
        // Its figures are relative to a data sheet, and so mean little without one.
        for (index, name) in pooled_parameters(workload).filter(|_| sweep.sheet.is_some()) {
            let Some(Normal { mean, std }) = corpus.get(&keys(sweep, name)) else { continue };
            prior.mean[index] = mean - prior.log_units[index];
            prior.std[index] = std;
        }
        prior
    }
}

/// The share of the fastest latencies that their slowest term leaves for the fixed cost. A term that is the same in
/// every row, as reading a module's weights is, looks like a fixed cost, and only the priors can tell the two apart.
fn share_left_by_terms(workload: &Workload, strata: &Strata, log_fastest: f64) -> f64 {
    let mut shares = Vec::new();
    for sample in strata.0.values().flatten().filter(|sample| sample.point.log_ms <= log_fastest) {
        let slowest = sample.point.log_terms[..workload.terms.len()].iter().copied().fold(f64::MIN, f64::max);
        shares.push(1.0 - (slowest - sample.point.log_ms).exp());
    }
    median(shares).max(MIN_FIXED_SHARE)
}

#[test]
fn the_built_in_priors_are_read_whole_and_name_only_parameters_that_exist() {
    use kernelcast_features::{Observed, ops};
    let priors = CorpusPriors::built_in();
    assert_eq!(priors.to_string(), CORPUS_PRIORS);
    for [op, framework, _, parameter] in priors.0.keys().filter(|key| !key[1].is_empty()) {
        let has_parameter = |kernel: &str| {
            let categories = [("kernel_source".to_owned(), vec![kernel.to_owned()])].into();
            let observed = Observed { framework: framework.clone(), categories, ..Observed::no_table() };
            pooled_parameters(&ops::named(op).unwrap().workload(&observed)).any(|(_, name)| name == parameter)
        };
        assert!(has_parameter("default") || has_parameter("other"), "{op} has no `{parameter}`");
    }
}
