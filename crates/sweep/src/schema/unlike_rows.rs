//! Keeps unlike rows apart: whatever would be dropped or folded stays in the configuration if it separates them.

use super::draft::{Draft, factors};
use super::evidence::{Factor, Observations, Replicates, Separation};
use crate::hint::Hint;
use kernelcast_features::Role;
use kernelcast_features::names::Spellings;

/// See [`Replicates::separation`]. A column that looks like a result has to be more plainly a setting.
const MAX_TURNOVER: usize = 4;
const MAX_TURNOVER_OF_RESULTS: usize = 2;
/// Each round sorts the rows again, and no real table needs more.
const MAX_ROUNDS: usize = 8;

/// A column that separates rows, or finer spellings that make it do so.
struct Found {
    index: usize,
    spellings: Option<Spellings>,
    separation: Separation,
}

/// Returns the columns that separate rows and that the user left out, each with how many times apart the rows are.
pub(super) fn keep_apart(drafts: &mut [Draft], observations: &Observations) -> Vec<(usize, f64)> {
    let mut left_out: Vec<(usize, f64)> = Vec::new();
    for _ in 0..MAX_ROUNDS {
        // A column that the user left out still explains its rows, so that no other gets the blame.
        let is_base = |index: usize, draft: &Draft| draft.is_input() || left_out.iter().any(|column| column.0 == index);
        let Some(Found { index, spellings, separation }) = strongest(drafts, observations, is_base) else { break };
        let draft = &mut drafts[index];
        if let Some(spellings) = spellings {
            draft.spellings = spellings;
            draft.measure(observations);
        }
        if draft.option.is_some() {
            left_out.push((index, separation.max_ratio));
        } else if !draft.is_input() {
            draft.keep();
        }
    }
    left_out
}

/// How many times apart the repeats typically are, if no column has explained why they disagree. Text that was taken
/// for an id by its values alone, such as `1290x3011`, may be the reason, and is then put back.
pub(super) fn disagreement(drafts: &mut [Draft], observations: &Observations) -> Option<f64> {
    let measure = |drafts: &[Draft]| {
        let inputs = factors(drafts, |_, draft| draft.is_input());
        Replicates::new(observations, inputs.iter().map(|input| input.1).collect()).disagreement()
    };
    let ratio = measure(drafts)?;
    let Some(draft) = drafts.iter_mut().find(|draft| draft.is_unnamed_id()) else { return Some(ratio) };
    draft.keep();
    measure(drafts)
}

fn strongest(drafts: &[Draft], observations: &Observations, is_base: impl Fn(usize, &Draft) -> bool) -> Option<Found> {
    let base = factors(drafts, &is_base);
    let replicates =
        std::cell::LazyCell::new(|| Replicates::new(observations, base.iter().map(|input| input.1).collect()));
    let mut found = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        let levels = draft.factor.as_ref().map_or(1, |factor| factor.count);
        if let Some(factor) = draft.factor.as_ref().filter(|_| !is_base(index, draft)) {
            let is_result = matches!(draft.role, Role::Measurement | Role::Derived)
                || draft.hint.is_some_and(|hint| !matches!(hint, Hint::Id | Hint::SampleCount));
            let may_be_size =
                draft.role == Role::LeftOut && factor.is_numeric() && factor.is_whole() && draft.hint.is_none();
            let mut separation = None;
            if !factor.is_nearly_unique {
                separation =
                    replicates.separation(factor, if is_result { MAX_TURNOVER_OF_RESULTS } else { MAX_TURNOVER });
            }
            let separation = separation.or_else(|| may_be_size.then(|| replicates.trend(factor)).flatten());
            found
                .extend(separation.map(|separation| (is_result, levels, Found { index, spellings: None, separation })));
        }
        if draft.is_numeric || draft.cells.len() + usize::from(draft.has_blanks) <= levels {
            continue;
        }
        let max_turnover = if is_base(index, draft) { usize::MAX } else { MAX_TURNOVER };
        for spellings in Spellings::finer(&draft.column.name) {
            let finer = Factor::of_text(draft.column, observations, |cell| spellings.key(cell));
            if finer.count > levels
                && let Some(separation) = replicates.separation(&finer, max_turnover)
            {
                found.push((false, 0, Found { index, spellings: Some(spellings), separation }));
                break;
            }
        }
    }
    // Of those that explain about as much as any, take the plainest: a `gpu` before the `host` that it is in.
    let largest = found.iter().map(|candidate| candidate.2.separation.effect).fold(0.0, f64::max);
    found.retain(|candidate| candidate.2.separation.effect >= largest / 2.0);
    let rank = |(is_result, levels, candidate): &(bool, usize, Found)| {
        let draft = &drafts[candidate.index];
        (*is_result, draft.hint.is_some(), *levels, draft.option.is_some(), draft.column.name.clone())
    };
    found.into_iter().min_by_key(rank).map(|candidate| candidate.2)
}
