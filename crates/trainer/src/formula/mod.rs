//! Fits the cost formula: a hierarchical model, at its posterior mode.
//!
//! The parameters come in groups: one that all rows share, and offsets for each category's value, each
//! regime, and each variant in each regime. Normal priors hold the shared group near the data sheet and
//! the offsets near 0.

mod gradient;
mod least_squares;
pub(crate) mod term_search;

use crate::dataset::Dataset;
use crate::params::{FormulaParams, TrainParams};
use crate::random::{Stream, sample};
use gradient::Layout;
use kernelcast_features::device::DataSheet;
use kernelcast_features::{MAX_TERMS, Workload};
use kernelcast_model::formula::{Formula, LAUNCH_EXPONENT, LOG_FLOOR, LOG_OVERHEAD, STAGE_EXPONENT};
use kernelcast_sweep::stats::quantile;
use least_squares::{Block, Problem, Sample};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Shared,
    Regime(usize),
    Value { category: usize, code: u16 },
    Variant(Stratum),
}

/// One variant in one regime. Its rows all have the same parameters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stratum {
    variant: usize,
    regime: usize,
}

pub(crate) fn fit(params: &TrainParams, workload: &Workload, sheet: Option<&DataSheet>, data: &Dataset) -> Formula {
    let strata = sample_strata(params, workload, sheet.unwrap_or(&DataSheet::TYPICAL), data);
    let (params, layout) = (&params.formula, Layout::new(workload, params.formula.max_exponent));
    let groups = select_groups(params, workload, data, &strata);

    let mut prior_mean = vec![0.0; groups.len() * layout.parameters()];
    let log_floor = quantile(strata.values().flatten().map(|sample| sample.log_ms), params.floor_quantile);
    prior_mean[..layout.parameters()].copy_from_slice(&shared_prior(
        params,
        workload,
        log_floor + params.floor_log_offset,
    ));
    let mut prior_precision = Vec::new();
    for &group in &groups {
        prior_precision.extend(prior_stds(params, workload, sheet.is_some(), group).iter().map(|std| std.powi(-2)));
    }

    let mut blocks = Vec::new();
    for (stratum, samples) in strata {
        let own = groups_of(workload, data, stratum);
        blocks
            .push(Block { groups: (0..groups.len()).filter(|&index| own.contains(&groups[index])).collect(), samples });
    }
    let parameters = Problem { params, layout, blocks, prior_mean, prior_precision }.minimise();
    assemble(params, workload, data, &groups, &parameters)
}

/// The prior mean of the shared parameters. `log_fixed_ms` is that of the floor, and that of the overhead.
pub(crate) fn shared_prior(params: &FormulaParams, workload: &Workload, log_fixed_ms: f64) -> Vec<f64> {
    let terms = workload.terms.len();
    let mut prior = vec![0.0; Layout::new(workload, params.max_exponent).parameters()];
    prior[terms + LOG_FLOOR] = log_fixed_ms;
    prior[terms + LOG_OVERHEAD] = log_fixed_ms;
    prior[terms + STAGE_EXPONENT] =
        if workload.generic { params.generic_stage_exponent } else { params.stage_exponent };
    prior[terms + LAUNCH_EXPONENT] = params.launch_exponent;
    prior
}

/// The prior deviation of each of a group's parameters.
fn prior_stds(params: &FormulaParams, workload: &Workload, has_sheet: bool, group: Group) -> Vec<f64> {
    let std = match group {
        Group::Shared if has_sheet && !workload.generic => params.prior_std,
        Group::Shared => params.vague_prior_std,
        _ if workload.generic => params.generic_offset_std,
        _ => params.offset_std,
    };
    let mut stds = vec![std; Layout::new(workload, params.max_exponent).parameters()];
    if workload.regimes.len() > 1 && matches!(group, Group::Regime(_) | Group::Variant(_)) {
        stds[workload.terms.len() + LOG_FLOOR] = params.regime_floor_std;
        stds[workload.terms.len() + LOG_OVERHEAD] = params.regime_overhead_std;
    }
    stds
}

fn sample_strata(
    params: &TrainParams,
    workload: &Workload,
    sheet: &DataSheet,
    data: &Dataset,
) -> BTreeMap<Stratum, Vec<Sample>> {
    let programs: Vec<_> = data.variants.iter().map(|variant| workload.program(&variant.keys)).collect();
    let prior_ms: Vec<_> =
        data.variants.iter().map(|variant| workload.prior_ms_per_unit(sheet, &variant.keys)).collect();
    let mut strata: BTreeMap<Stratum, Vec<Sample>> = BTreeMap::new();
    for row in sample(&mut params.rng(Stream::FormulaRows), data.count(), params.formula.max_rows) {
        let variant = data.points.variant(row);
        let value = programs[variant].run_one(data.points.sizes(row));
        let mut log_terms = [0.0; MAX_TERMS];
        for (index, term) in workload.terms.iter().enumerate() {
            log_terms[index] = (value(term.count) * prior_ms[variant][index]).max(1e-30).ln();
        }
        let regime = (value(workload.regime) as usize).min(workload.regimes.len() - 1);
        strata.entry(Stratum { variant, regime }).or_default().push(Sample { log_terms, log_ms: data.log_ms(row) });
    }
    strata
}

/// The groups whose parameters add up to a stratum's.
fn groups_of(workload: &Workload, data: &Dataset, stratum: Stratum) -> Vec<Group> {
    let mut groups = Vec::new();
    for (category, seen) in data.categories.iter().enumerate() {
        if let Some(code) = data.variants[stratum.variant].codes[category].filter(|_| seen.values.len() > 1) {
            groups.push(Group::Value { category, code });
        }
    }
    if workload.regimes.len() > 1 {
        groups.push(Group::Regime(stratum.regime));
    }
    // An interaction needs two things to interact.
    if groups.len() > 1 {
        groups.push(Group::Variant(stratum));
    }
    groups.push(Group::Shared);
    groups
}

/// The groups to fit: the shared one, then main effects before interactions, and common ones before rare ones.
fn select_groups(
    params: &FormulaParams,
    workload: &Workload,
    data: &Dataset,
    strata: &BTreeMap<Stratum, Vec<Sample>>,
) -> Vec<Group> {
    let mut rows: BTreeMap<Group, usize> = BTreeMap::new();
    for (&stratum, samples) in strata {
        for group in groups_of(workload, data, stratum) {
            *rows.entry(group).or_default() += samples.len();
        }
    }
    let mut groups: Vec<Group> = rows.keys().copied().collect();
    groups.sort_by_key(|group| (matches!(group, Group::Variant(_)), Reverse(rows[group])));
    groups.truncate(params.max_groups);
    groups
}

fn assemble(
    params: &FormulaParams,
    workload: &Workload,
    data: &Dataset,
    groups: &[Group],
    parameters: &[f64],
) -> Formula {
    let by_regime = vec![Vec::new(); workload.regimes.len()];
    let mut formula = Formula {
        shared: Vec::new(),
        by_category: data.categories.iter().map(|seen| vec![Vec::new(); seen.values.len()]).collect(),
        by_variant: vec![by_regime.clone(); data.variants.len()],
        by_regime,
        max_exponent: params.max_exponent,
    };
    for (&group, values) in groups.iter().zip(parameters.chunks(parameters.len() / groups.len())) {
        let slot = match group {
            Group::Shared => &mut formula.shared,
            Group::Regime(regime) => &mut formula.by_regime[regime],
            Group::Value { category, code } => &mut formula.by_category[category][usize::from(code)],
            Group::Variant(Stratum { variant, regime }) => &mut formula.by_variant[variant][regime],
        };
        *slot = values.iter().map(|&value| value as f32).collect();
    }
    formula
}
