//! Takes the numeric columns that were results of the runs out of the configuration.

use super::draft::{Draft, MIN_ID_VALUES, factors};
use super::evidence::{Base, Factor, Grouping, Observations, ResultSign};
use crate::hint::{Hint, names_a_size};
use kernelcast_features::{MAX_SIZES, Role};

/// Numbers that all lie within this share of each other are no sizes. Times of day do.
const MAX_RANGE_OF_STAMPS: f64 = 0.01;
/// Numbers within this share of each other, as a clock's readings are, may be results unless they were swept.
const MAX_RANGE_OF_JITTER: f64 = 0.05;
/// A column that is out of the configuration may still tell rows apart if it has this few levels.
const MAX_SETTING_LEVELS: usize = 8;

/// `has_op` says that the settled columns are enough for a configuration.
pub(super) fn drop_results(drafts: &mut [Draft], observations: &Observations, has_op: bool) {
    for draft in drafts.iter_mut().filter(|draft| open_factor(draft).is_some_and(is_stamp)) {
        draft.role = Role::Bookkeeping;
    }
    let (mut possible_results, mut others) = (Vec::new(), Vec::new());
    for (index, draft) in drafts.iter().enumerate() {
        let Some(factor) = open_factor(draft) else { continue };
        if draft.hint.is_some() || factor.is_nearly_unique { &mut possible_results } else { &mut others }.push(index);
    }
    // Whole numbers first, since the others are held against those that stay.
    possible_results.sort_by_key(|&index| rank(&drafts[index]));
    let mut pending = possible_results.clone();
    for class in possible_results
        .chunk_by(|&a, &b| rank(&drafts[a]) == rank(&drafts[b]))
        .map(<[usize]>::to_vec)
        .collect::<Vec<_>>()
    {
        drop_among(drafts, &class, &mut pending, observations, has_op);
    }
    // A table with more sizes is refused anyway.
    if others.len() <= 2 * MAX_SIZES {
        others.sort_by_key(|&index| std::cmp::Reverse((rank(&drafts[index]), drafts[index].cells.len())));
        drop_beside_grid(drafts, &others, observations);
    }
}

/// With no latencies to go by, only a column that differs in nearly every row can be told from a size.
pub(super) fn drop_ids(drafts: &mut [Draft], has_op: bool) {
    for draft in drafts {
        let is_unique =
            open_factor(draft).is_some_and(|factor| factor.is_nearly_unique && factor.count >= MIN_ID_VALUES);
        if is_unique && (has_op || draft.hint.is_some()) {
            draft.role = draft.hint.map_or(Role::Bookkeeping, Hint::role);
        }
    }
}

/// Of a size that varies, and that nobody vouches for.
fn open_factor<'a>(draft: &'a Draft) -> Option<&'a Factor> {
    let is_vouched_for =
        |factor: &Factor| draft.is_settled || (factor.is_whole() && names_a_size(&draft.column.header));
    draft.factor.as_ref().filter(|factor| draft.role == Role::Size && !is_vouched_for(factor))
}

fn is_stamp(factor: &Factor) -> bool {
    let (low, high) = (factor.numbers[0], factor.numbers[factor.count - 1]);
    low > 1e8 && high <= low * (1.0 + MAX_RANGE_OF_STAMPS)
}

/// Orders columns by how little they look like a size.
fn rank(draft: &Draft) -> (bool, bool) {
    (draft.hint.is_some(), !draft.factor.as_ref().is_some_and(Factor::is_whole))
}

/// The configuration without the `pending` columns, and with any setting that may yet join it.
fn standing<'a>(drafts: &'a [Draft], pending: &[usize]) -> Vec<(usize, &'a Factor)> {
    let mut is_pending = vec![false; drafts.len()];
    pending.iter().for_each(|&index| is_pending[index] = true);
    factors(drafts, |index, draft| {
        let has_few_levels =
            draft.factor.as_ref().is_some_and(|factor| factor.count <= MAX_SETTING_LEVELS && !factor.is_nearly_unique);
        !is_pending[index] && (draft.is_input() || (has_few_levels && !draft.is_numeric))
    })
}

fn base<'a>(observations: &'a Observations, factors: &[(usize, &'a Factor)]) -> Base<'a> {
    let texts = factors.iter().copied().filter(|(_, factor)| !factor.is_numeric());
    let plain: Vec<&Factor> = factors.iter().map(|&(_, factor)| factor).collect();
    Base::new(
        observations,
        &plain,
        &Grouping::new(observations, factors.iter().copied()),
        &Grouping::new(observations, texts),
    )
}

/// Decides on a class of possible results, and takes them off `pending`.
fn drop_among(
    drafts: &mut [Draft],
    class: &[usize],
    pending: &mut Vec<usize>,
    observations: &Observations,
    has_op: bool,
) {
    let (is_named, is_fractional) = rank(&drafts[class[0]]);
    let mut class = class.to_vec();
    let has_sizes = has_op || standing(drafts, pending).iter().any(|(_, factor)| factor.is_numeric());
    if !has_sizes && !is_named && !is_fractional {
        // Shapes that were drawn at random differ in every row. Only a rate among them can be told.
        for &index in class.iter().take(2 * MAX_SIZES) {
            let others: Vec<usize> =
                pending.iter().copied().filter(|other| *other == index || !class.contains(other)).collect();
            let base = base(observations, &standing(drafts, &others));
            if base.has_sizes() && drafts[index].factor.as_ref().is_some_and(|factor| base.is_derived(factor)) {
                drafts[index].role = Role::Derived;
            }
        }
        pending.retain(|index| !class.contains(index));
        return;
    }
    // Something was swept.
    let may_be_swept = |&index: &usize| !matches!(drafts[index].hint, Some(Hint::Id | Hint::Deviation | Hint::Rate));
    if let Some(position) = class.iter().position(may_be_swept).filter(|_| !has_sizes) {
        let first = class.remove(position);
        pending.retain(|&index| index != first);
    }
    let mut dropped = Vec::new();
    let base = base(observations, &standing(drafts, pending));
    for &index in &class {
        let draft = &drafts[index];
        let Some(factor) = &draft.factor else { continue };
        let sign = if is_named || (has_op && factor.count == observations.distinct_rows) {
            ResultSign::Name
        } else {
            ResultSign::Values
        };
        if base.is_derived(factor) {
            dropped.push((index, draft.hint.map_or(Role::Derived, Hint::role)));
        } else if !base.is_input(factor, sign) {
            let unnamed = if is_fractional { Role::Measurement } else { Role::Bookkeeping };
            dropped.push((index, draft.hint.map_or(unnamed, Hint::role)));
        }
    }
    dropped.into_iter().for_each(|(index, role)| drafts[index].role = role);
    pending.retain(|index| !class.contains(index));
}

/// Decides on columns that repeat their values, as sizes do. So do a rounded result and a count of repeats.
fn drop_beside_grid(drafts: &mut [Draft], columns: &[usize], observations: &Observations) {
    let mut all = None;
    for &index in columns {
        let standing = standing(drafts, &[]);
        let (grouping, texts, count) = all.get_or_insert_with(|| {
            let grouping = Grouping::new(observations, standing.iter().copied());
            let texts =
                Grouping::new(observations, standing.iter().copied().filter(|(_, factor)| !factor.is_numeric()));
            let count = grouping.numbered().1;
            (grouping, texts, count)
        });
        let Some(factor) = &drafts[index].factor else { continue };
        let others: Vec<(usize, &Factor)> = standing.iter().copied().filter(|(other, _)| *other != index).collect();
        let without = grouping.without(index, factor);
        let base = Base::new(observations, &others.iter().map(|input| input.1).collect::<Vec<_>>(), &without, texts);
        // An attribute of a model or a layer stays the same along some curve.
        let is_attribute = || others.iter().any(|&(id, other)| without.without(id, other).determines(factor));
        let is_narrow = factor.numbers[factor.count - 1] <= factor.numbers[0] * (1.0 + MAX_RANGE_OF_JITTER);
        let is_jitter = is_narrow && *count * 4 <= without.numbered().1 * factor.count * 3;
        let may_be_result =
            is_jitter || (factor.is_counter() && base.has_replicates()) || base.is_grid_without(factor, *count);
        let role = if !base.has_sizes() {
            continue;
        } else if base.is_derived(factor) {
            Role::Derived
        } else if !may_be_result || base.is_input(factor, ResultSign::Values) || is_attribute() {
            continue;
        } else if factor.is_whole() {
            Role::Bookkeeping
        } else {
            Role::Measurement
        };
        drafts[index].role = role;
        all = None;
    }
}
