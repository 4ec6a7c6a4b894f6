//! The op of any table that no other op recognises. Its terms are products of the size columns,
//! which the trainer chooses.

use crate::alignment::misalignment;
use crate::columns::SizeKind;
use crate::definition::{Definition, Work};
use crate::expr::size;
use crate::observed::Observed;
use crate::product::Product;
use crate::workload::{MAX_DERIVED_FEATURES, Unit, Workload};

pub const SUMMARY: &str =
    "Whatever the table timed. Its work terms are products of its size columns, chosen by the fit.";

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

/// What each of a generic op's terms may count. Below a cube of the sizes it is taken for memory traffic, and the
/// steepest above that for arithmetic. Any between may be either, as padded tiles are.
pub fn likely_units(workload: &Workload) -> Vec<&'static [Unit]> {
    let program = workload.program(&vec![""; workload.categories.len()]);
    // These sizes are above any at which a term starts to count, or stops growing.
    let [large, doubled] = [2e9, 4e9].map(|size| program.run_one(&vec![size; workload.sizes.len()]));
    let degrees: Vec<f64> =
        workload.terms.iter().map(|term| (doubled(term.count) / large(term.count)).log2().round()).collect();
    let steepest = degrees.iter().copied().fold(f64::MIN, f64::max);
    let units = |degree: f64| match degree {
        3.0.. if degree < steepest => &[Unit::Bytes, Unit::Flops][..],
        3.0.. => &[Unit::Flops],
        _ => &[Unit::Bytes],
    };
    degrees.into_iter().map(units).collect()
}

/// The workload with these products as its terms, each with its prior milliseconds for one unit.
/// `tiled` lists the sizes whose rows can show tile steps, each with its measured values, ascending.
pub fn with_terms(bare: &Workload, products: &[(Product, f64)], tiled: &[(usize, Vec<f64>)]) -> Workload {
    /// Leaves room among the derived features for the padding of three sizes.
    const MAX_PRODUCT_FEATURES: usize = 7;
    let (mut terms, mut features) = (Vec::new(), Vec::new());
    for (product, prior_ms) in products {
        let count = product.expression(&bare.sizes);
        if product.factors().len() > 1 && features.len() < MAX_PRODUCT_FEATURES {
            features.push(&count + 1.0);
        }
        terms.push(Work::steps(&product.text(&bare.sizes), count, *prior_ms));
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

#[test]
fn a_product_has_one_value_as_a_term_and_as_a_users_formula() {
    use super::user_formula::UserFormula;
    use crate::product::{Factor, FactorShape::*};
    let columns = [("cached", vec![0.0, 1.0]), ("new", vec![1.0, 2.0, 3.0]), ("window", vec![0.0, 1.0, 2.0, 3.0])];
    let sizes = columns.map(|(name, values)| (name.to_owned(), values)).into();
    let observed = Observed { sizes, ..Observed::default() };
    let bare = workload(&observed);
    let context = |shape| Factor { size: 1, plus: Some(0), shape };
    let factors =
        [context(Plain), context(AtMost(8)), context(AtMostSize(2)), context(AtLeast(16)), Factor::new(2, Inverse)];
    // With 4 cached tokens and 6 new ones: at a window of 5, and at none.
    for (factor, expected) in
        factors.into_iter().zip([[60.0, 60.0], [48.0, 48.0], [30.0, 60.0], [96.0, 96.0], [1.2, 6.0]])
    {
        let product = Product::default().times(Factor::new(1, Plain)).times(factor);
        let text = product.text(&bare.sizes);
        let learned = with_terms(&bare, &[(product.clone(), 1.0)], &[]);
        let typed = UserFormula::parse(std::slice::from_ref(&text), &[]).unwrap().unwrap().workload(&observed).unwrap();
        let at_fraction = product.value(&[4.0, 6.0, 0.5]);
        for (window, expected) in [5.0, 0.0].into_iter().zip(expected).chain([(0.5, at_fraction)]) {
            let count = |workload: &Workload| {
                workload.count(&[("cached", "4"), ("new", "6"), ("window", &window.to_string())]).unwrap()[&text]
            };
            for found in [product.value(&[4.0, 6.0, window]), count(&learned), count(&typed)] {
                assert!((found - expected).abs() < 1e-12, "{text}: {found}");
            }
        }
    }
}
