//! The op of any table that no other op recognises. Its terms are products of the size columns,
//! which the trainer chooses.

use crate::alignment::misalignment;
use crate::columns::{Size, SizeKind};
use crate::definition::{Definition, Work};
use crate::expr::{Expr, size};
use crate::observed::Observed;
use crate::workload::{MAX_DERIVED_FEATURES, Workload};

pub const SUMMARY: &str =
    "Whatever the table timed. Its work terms are products of its size columns, chosen by the fit.";

/// A candidate term: the power of each size column.
pub type Powers = Vec<i8>;

/// The table's columns, with no terms yet. Columns with fewer values come first, so that curves
/// run along the one that was swept most finely. But people extrapolate lengths most, so a finely swept one comes last.
pub fn workload(observed: &Observed) -> Workload {
    const FINELY_SWEPT: usize = 8;
    let mut names: Vec<&String> = observed.sizes.keys().collect();
    let is_swept_length =
        |name: &str| kind_by_name(name) == SizeKind::Length && observed.values(name).len() >= FINELY_SWEPT;
    names.sort_by_key(|name| (is_swept_length(name), observed.values(name).len(), *name != "isl"));
    let mut definition = Definition::default().may_cost_nothing();
    for name in names {
        definition = definition.size(observed.size(name, kind_by_name(name)));
    }
    Workload { generic: true, ..definition.bind(observed) }
}

/// No op says what these sizes count, so their names have to.
fn kind_by_name(column: &str) -> SizeKind {
    match column {
        "isl" | "step" => SizeKind::Length,
        "num_heads" => SizeKind::Heads,
        "num_gpus" | "moe_ep_size" => SizeKind::Gpus,
        _ if column == "b" || column.starts_with("batch") => SizeKind::Batch,
        _ if column.split('_').any(|word| matches!(word, "len" | "length" | "seqlen" | "cache" | "context")) => {
            SizeKind::Length
        }
        _ => SizeKind::Shape,
    }
}

/// A product's value. A size of 0 that divides counts as 1.
pub fn product(powers: &[i8], sizes: &[f64]) -> f64 {
    let factor = |(&power, &size): (&i8, &f64)| if power < 0 { 1.0 / size.max(1.0) } else { size.powi(power.into()) };
    powers.iter().zip(sizes).map(factor).product()
}

/// The workload with these products as its terms, each with its prior milliseconds for one unit.
/// `tiled` lists the sizes whose rows can show tile steps, each with its measured values, ascending.
pub fn with_terms(bare: &Workload, products: &[(Powers, f64)], tiled: &[(usize, Vec<f64>)]) -> Workload {
    /// Leaves room among the derived features for the padding of three sizes.
    const MAX_PRODUCT_FEATURES: usize = 5;
    let (mut terms, mut features) = (Vec::new(), Vec::new());
    for (powers, prior_ms) in products {
        let count = expression(powers, &bare.sizes);
        let factors = powers.iter().filter(|&&power| power != 0).count();
        if factors > 1 && features.len() < MAX_PRODUCT_FEATURES {
            features.push(&count + 1.0);
        }
        terms.push(Work::steps(&name(powers, &bare.sizes), count, *prior_ms));
    }
    for (index, values) in tiled {
        let length = size(&bare.sizes[*index].name).max(1.0);
        features.extend([length.padded(128.0) / &length, length.padded(64.0) / &length]);
        features.extend(misalignment(&length, values));
    }
    features.truncate(MAX_DERIVED_FEATURES);
    let definition = Definition::default().may_cost_nothing().stage(terms).derived_features(features);
    Workload { generic: true, ..definition.compile(bare.sizes.clone(), bare.categories.clone(), bare.labels.clone()) }
}

fn expression(powers: &[i8], sizes: &[Size]) -> Expr {
    let mut product = Expr::from(1.0);
    for (&power, column) in powers.iter().zip(sizes) {
        if power < 0 {
            product = product / size(&column.name).max(1.0);
        }
        for _ in 0..power {
            product = product * size(&column.name);
        }
    }
    product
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
        let workload = with_terms(&workload(&observed), &[(vec![-1, 2], 1.0)], &[(1, vec![9.0, 17.0, 33.0])]);
        assert_eq!(workload.validate(), Ok(()));
        assert_eq!(workload.count(&[("rows", "6"), ("workers", "4")]).unwrap()["workers^-1 * rows^2"], 9.0);
        assert_eq!(product(&[-1, 2], &[4.0, 6.0]), 9.0);
    }
}
