//! The op of any table that no other op recognises. Its terms are products of the size columns,
//! which the trainer chooses.

use crate::expr::{Expr, size};
use crate::op::{Definition, Observed, Work};
use crate::workload::{MOST_HINTS, Size, Workload};

pub const SUMMARY: &str =
    "Whatever the table timed. Its work terms are products of its size columns, chosen by the fit.";

/// A candidate term: the power of each size column.
pub type Powers = Vec<i8>;

/// The table's columns, with no terms yet. Columns with fewer values come first, so that curves
/// run along the one that was swept most finely.
pub fn workload(observed: &Observed) -> Workload {
    let mut names: Vec<&String> = observed.sizes.keys().collect();
    names.sort_by_key(|name| (observed.values(name).len(), *name != "isl"));
    let definition = names.into_iter().fold(Definition::default(), |so_far, name| so_far.size(observed.size(name)));
    Workload { generic: true, ..definition.bind(observed) }
}

/// A product's value. A size of 0 that divides counts as 1.
pub fn product(powers: &[i8], sizes: &[f64]) -> f64 {
    let factor = |(&power, &size): (&i8, &f64)| if power < 0 { 1.0 / size.max(1.0) } else { size.powi(power.into()) };
    powers.iter().zip(sizes).map(factor).product()
}

/// The workload with these products as its terms, each with its typical milliseconds for one unit.
/// `tiled` lists the sizes that were swept finely enough to show tile steps.
pub fn with_terms(bare: &Workload, products: &[(Powers, f64)], tiled: &[usize]) -> Workload {
    let terms = products
        .iter()
        .map(|(powers, ms)| Work::steps(&name(powers, &bare.sizes), expression(powers, &bare.sizes), *ms));
    let compound = products.iter().filter(|(powers, _)| powers.iter().filter(|&&power| power != 0).count() > 1);
    let work = compound.map(|(powers, _)| expression(powers, &bare.sizes) + 1.0);
    let padding = tiled.iter().flat_map(|&index| {
        let length = size(&bare.sizes[index].name).max(1.0);
        [length.padded(128.0) / &length, length.padded(64.0) / &length, 1.0 + length.padded(8.0).above(&length)]
    });
    let hints: Vec<Expr> = work.take(5).chain(padding).take(MOST_HINTS).collect();
    let definition = Definition::default().stage(terms).hints(hints);
    Workload { generic: true, ..definition.compile(bare.sizes.clone(), bare.categories.clone(), bare.labels.clone()) }
}

fn expression(powers: &[i8], sizes: &[Size]) -> Expr {
    powers.iter().zip(sizes).fold(1.0.into(), |so_far: Expr, (&power, column)| match power {
        ..0 => so_far / size(&column.name).max(1.0),
        _ => (0..power).fold(so_far, |so_far, _| so_far * size(&column.name)),
    })
}

fn name(powers: &[i8], sizes: &[Size]) -> String {
    let factors = powers.iter().zip(sizes).filter(|(power, _)| **power != 0);
    let factors =
        factors.map(|(power, size)| if *power == 1 { size.name.clone() } else { format!("{}^{power}", size.name) });
    factors.collect::<Vec<_>>().join(" * ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_terms_equal_the_products() {
        let columns = [("rows", vec![0.0, 1.0, 2.0]), ("workers", vec![1.0, 2.0])];
        let observed =
            Observed { sizes: columns.map(|(name, values)| (name.to_owned(), values)).into(), ..Observed::default() };
        let workload = with_terms(&workload(&observed), &[(vec![-1, 2], 1.0)], &[1]);
        assert!(workload.is_sound());
        assert_eq!(workload.count(&[("rows", "6"), ("workers", "4")]).unwrap()["workers^-1 * rows^2"], 9.0);
        assert_eq!(product(&[-1, 2], &[4.0, 6.0]), 9.0);
    }
}
