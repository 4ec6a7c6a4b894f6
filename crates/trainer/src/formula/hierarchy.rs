//! The groups of parameters that add up to each stratum's, and their posterior under Laplace's approximation.
//!
//! The commonest groups are fitted together. That solve is cubic in their number, so each further group is then
//! fitted alone, on top of them.

use super::gradient::{FormulaShape, Parameters};
use super::least_squares::{Block, Problem};
use super::priors::SharedPrior;
use super::samples::{Strata, Stratum};
use crate::dataset::Dataset;
use crate::formula::gradient::MAX_EXPONENT;
use crate::linalg::add_scaled;
use crate::params::FormulaParams;
use faer::Mat;
use kernelcast_features::{MAX_TERMS, Workload};
use kernelcast_model::formula::{LOG_FLOOR, LOG_OVERHEAD};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A regime changes the kernels, but hardly their fixed costs. Left free, those would take up a few bad rows at its small end.
const REGIME_FLOOR_STD: f64 = 0.15;
const REGIME_OVERHEAD_STD: f64 = 0.06;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    Shared,
    Regime(usize),
    Value { category: usize, code: u16 },
    Variant(Stratum),
}

pub(super) struct Hierarchy<'a> {
    params: &'a FormulaParams,
    workload: &'a Workload,
    data: &'a Dataset,
    prior: &'a SharedPrior,
    shape: FormulaShape,
    row_weight: f64,
    /// The posterior mode of each group that has rows.
    pub values: BTreeMap<Group, Vec<f64>>,
    /// The posterior covariance of each set of groups that were fitted together.
    covariances: Vec<Mat<f64>>,
    /// Each fitted group's index into those, and its first row there.
    places: BTreeMap<Group, (usize, usize)>,
}

impl<'a> Hierarchy<'a> {
    pub fn fit(
        params: &'a FormulaParams,
        workload: &'a Workload,
        data: &'a Dataset,
        strata: &Strata,
        prior: &'a SharedPrior,
    ) -> Self {
        let shape = FormulaShape::new(workload, MAX_EXPONENT);
        let (values, covariances, places) = Default::default();
        let mut hierarchy = Self {
            params,
            workload,
            data,
            prior,
            shape,
            row_weight: strata.row_weight(params),
            values,
            covariances,
            places,
        };
        let mut members: BTreeMap<Group, Vec<Stratum>> = BTreeMap::new();
        for &stratum in strata.0.keys() {
            for group in hierarchy.groups_of(stratum) {
                members.entry(group).or_default().push(stratum);
            }
        }

        // The shared group, then main effects before interactions, and common ones before rare ones.
        let rows = |group: &Group| members[group].iter().map(|stratum| strata.0[stratum].len()).sum::<usize>();
        let mut common: Vec<Group> = members.keys().copied().collect();
        common.sort_by_cached_key(|group| (matches!(group, Group::Variant(_)), Reverse(rows(group))));
        let rare = common.split_off(params.max_joint_groups.min(common.len()));

        // Rows that lack one of their main effects would bend the others.
        let has_main_effects = |stratum: &Stratum| {
            hierarchy
                .groups_of(*stratum)
                .iter()
                .all(|group| matches!(group, Group::Variant(_)) || common.contains(group))
        };
        let mut complete: Vec<Stratum> = strata.0.keys().copied().filter(has_main_effects).collect();
        if complete.is_empty() {
            complete = strata.0.keys().copied().collect();
        }
        hierarchy.fit_groups(&common, &complete, strata);
        for group in rare {
            hierarchy.fit_groups(&[group], &members[&group], strata);
        }
        hierarchy
    }

    /// Fits `groups` to the rows of `members`, with the groups that were fitted before held fixed.
    fn fit_groups(&mut self, groups: &[Group], members: &[Stratum], strata: &Strata) {
        let width = self.shape.parameters();
        let (mut prior_mean, mut prior_precision) = (Vec::new(), Vec::new());
        for &group in groups {
            prior_mean.extend(if group == Group::Shared { self.prior.mean.clone() } else { vec![0.0; width] });
            prior_precision.extend(self.prior_stds(group).iter().map(|std| std.powi(-2)));
        }
        let mut blocks = Vec::new();
        for &stratum in members {
            let stratum_groups = self.groups_of(stratum);
            let groups = (0..groups.len()).filter(|&index| stratum_groups.contains(&groups[index])).collect();
            blocks.push(Block { groups, fixed: self.parameters(stratum), samples: &strata.0[&stratum] });
        }
        let problem = Problem {
            params: self.params,
            shape: &self.shape,
            blocks,
            row_weight: self.row_weight,
            prior_mean,
            prior_precision,
        };
        let unknowns = problem.minimise();
        let covariance = problem.covariance(&unknowns);
        for (index, (&group, values)) in groups.iter().zip(unknowns.chunks(width)).enumerate() {
            self.values.insert(group, values.to_vec());
            self.places.insert(group, (self.covariances.len(), index * width));
        }
        self.covariances.push(covariance);
    }

    /// The groups whose parameters add up to a stratum's.
    fn groups_of(&self, stratum: Stratum) -> Vec<Group> {
        let mut groups = Vec::new();
        for (category, seen) in self.data.categories.iter().enumerate() {
            if let Some(code) = self.data.variants[stratum.variant].codes[category].filter(|_| seen.values.len() > 1) {
                groups.push(Group::Value { category, code });
            }
        }
        if self.workload.regimes.len() > 1 {
            // Where another algorithm takes over, each variant may change in a way of its own.
            groups.extend((!groups.is_empty()).then_some(Group::Variant(stratum)));
            groups.push(Group::Regime(stratum.regime));
        }
        groups.push(Group::Shared);
        groups
    }

    /// The prior deviation of each of a group's parameters.
    fn prior_stds(&self, group: Group) -> Vec<f64> {
        if group == Group::Shared {
            return self.prior.std.clone();
        }
        let (params, workload) = (self.params, self.workload);
        let std = if workload.generic { params.generic_offset_std } else { params.offset_std };
        let mut stds = vec![std; self.shape.parameters()];
        if matches!(group, Group::Regime(_) | Group::Variant(_)) {
            stds[workload.terms.len() + LOG_FLOOR] = REGIME_FLOOR_STD;
            stds[workload.terms.len() + LOG_OVERHEAD] = REGIME_OVERHEAD_STD;
        }
        stds
    }

    /// The sum of a stratum's fitted groups.
    pub fn parameters(&self, stratum: Stratum) -> Parameters {
        let mut sum = Parameters::default();
        for values in self.groups_of(stratum).iter().filter_map(|group| self.values.get(group)) {
            add_scaled(&mut sum, 1.0, values);
        }
        sum
    }

    /// The posterior covariance of the sum of some groups. One that has no rows keeps its prior.
    pub fn covariance(&self, groups: &[Group]) -> Mat<f64> {
        let width = self.shape.parameters();
        let mut sum = Mat::zeros(width, width);
        for group in groups {
            let Some(&(fit, row)) = self.places.get(group) else {
                for (index, std) in self.prior_stds(*group).into_iter().enumerate() {
                    sum[(index, index)] += std * std;
                }
                continue;
            };
            let others = groups.iter().filter_map(|other| self.places.get(other));
            for &(_, column) in others.filter(|(other_fit, _)| *other_fit == fit) {
                sum += self.covariances[fit].submatrix(row, column, width, width);
            }
        }
        sum
    }

    /// The covariance of a stratum's log weights, each less the log of its fixed cost, row after row.
    pub fn weight_covariance(&self, stratum: Stratum) -> Vec<f32> {
        let (terms, width) = (self.shape.terms, self.shape.parameters());
        let of_fixed_cost = self.shape.evaluate(&self.parameters(stratum), &[-100.0; MAX_TERMS]).gradient;
        let differences = Mat::from_fn(terms, width, |term, index| f64::from(term == index) - of_fixed_cost[index]);
        let covariance = &differences * self.covariance(&self.groups_of(stratum)) * differences.transpose();
        (0..terms * terms).map(|index| covariance[(index / terms, index % terms)] as f32).collect()
    }
}
