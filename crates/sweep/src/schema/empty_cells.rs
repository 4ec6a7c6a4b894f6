//! Tells a size that is empty because it doesn't apply from one whose value was lost.

use super::draft::{Draft, factors};
use super::evidence::{Factor, Grouping, Observations};
use kernelcast_features::{MAX_CATEGORIES, MAX_SIZES, Role};

/// Fewer empty cells than this, or than this share of the rows, are accidents unless a category explains them.
const MIN_EMPTY_CELLS: usize = 4;
const MIN_EMPTY_SHARE: f64 = 0.05;
/// With fewer numbers than this there is nothing to interpolate, and the column is a category.
const MIN_NUMBERS: usize = 2;

/// The cells of one column in a group of rows that agree in all the others.
#[derive(Clone, Default)]
struct Curve {
    empty: usize,
    numbers: Vec<u32>,
}

/// Makes each size that doesn't always apply a size that is 0 there, or else a category.
pub(super) fn read_as_values(drafts: &mut [Draft], observations: &Observations, is_declared: impl Fn(&str) -> bool) {
    let is_open = |draft: &Draft| draft.role == Role::Size && !draft.may_be_empty && !is_declared(&draft.column.name);
    let open: Vec<usize> =
        (0..drafts.len()).filter(|&index| is_open(&drafts[index]) && drafts[index].has_blanks).collect();
    let inputs = factors(drafts, |_, draft| draft.is_input());
    // A table with more columns is refused anyway.
    if open.is_empty() || inputs.len() > 2 * (MAX_SIZES + MAX_CATEGORIES) {
        return;
    }
    let grouping = Grouping::new(observations, inputs.iter().copied());
    let mut decided = Vec::new();
    for index in open {
        let (column, Some(factor)) = (drafts[index].column, &drafts[index].factor) else {
            // It is empty in every row that was timed.
            decided.push((index, false));
            continue;
        };
        let is_empty = Factor::of_text(column, observations, |cell| crate::numbers::is_blank(cell).to_string());
        let curves = curves(&grouping.without(index, factor), factor, &is_empty);
        let numbers = factor.numbers.iter().filter(|number| !number.is_nan()).count();
        let empty: usize = curves.iter().map(|curve| curve.empty).sum();
        // A lost value leaves a hole in its curve.
        let has_hole = |curve: &&Curve| (1..numbers).contains(&curve.numbers.len()) || curves.len() == 1;
        let in_holes: usize = curves.iter().filter(has_hole).map(|curve| curve.empty).sum();
        let is_common = empty >= MIN_EMPTY_CELLS && empty as f64 >= MIN_EMPTY_SHARE * observations.count() as f64;
        let explains = |&(_, other): &(usize, &Factor)| {
            !other.is_numeric() && Grouping::new(observations, [(0, other)]).determines(&is_empty)
        };
        if (is_common && in_holes * 4 <= empty * 3) || (empty > 1 && inputs.iter().any(explains)) {
            let meets_zero = |curve: &Curve| {
                curve.empty > 0 && curve.numbers.iter().any(|&number| factor.numbers[number as usize] == 0.0)
            };
            decided.push((index, numbers >= MIN_NUMBERS && !curves.iter().any(meets_zero)));
        }
    }
    for (index, is_size) in decided {
        let draft = &mut drafts[index];
        (draft.may_be_empty, draft.is_numeric) = (is_size, is_size);
        if !is_size {
            draft.role = Role::Category;
            draft.measure(observations);
        }
    }
}

fn curves(others: &Grouping, factor: &Factor, is_empty: &Factor) -> Vec<Curve> {
    let (groups, count) = others.numbered();
    let mut curves = vec![Curve::default(); count];
    for (index, &group) in groups.iter().enumerate() {
        // The levels are in the order `false`, `true`.
        match is_empty.levels[index] {
            0 => curves[group as usize].numbers.push(factor.levels[index]),
            _ => curves[group as usize].empty += 1,
        }
    }
    for curve in &mut curves {
        curve.numbers.sort_unstable();
        curve.numbers.dedup();
    }
    curves
}
