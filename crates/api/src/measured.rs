//! The configurations that a sweep or a model has measured, to tell what replacing it would lose.

use kernelcast_features::dtype::is_dtype_column;
use kernelcast_features::names::{Spellings, fold, join_pairs};
use kernelcast_model::Model;
use kernelcast_sweep::Sweep;
use std::collections::{BTreeMap, HashSet};
use thiserror::Error;

/// A sweep that is measured again loses a few rows to crashes.
const MIN_SHARE_KEPT: f64 = 0.95;

pub(crate) struct Measured {
    /// The categories, and then the sizes.
    columns: Vec<String>,
    categories: usize,
    /// Each has a cell for each column.
    configurations: HashSet<Vec<String>>,
}

#[derive(Debug, Error)]
#[error("{lost} of its {all} measured configurations would be lost, such as {example}")]
pub struct Loss {
    lost: usize,
    all: usize,
    example: String,
}

impl Measured {
    /// Rows that the user excluded count too, as losing them is meant.
    pub fn of_sweep(sweep: &Sweep) -> Self {
        let mut measured = Self::new(sweep.inputs(), sweep.workload.categories.len());
        for part in [sweep].into_iter().chain(sweep.excluded.as_deref()) {
            let variants: Vec<_> = part.spelled_variants().iter().map(|values| measured.keys(values)).collect();
            for (index, row) in part.rows.iter().enumerate().filter(|(_, row)| row.latency_ms > 0.0) {
                measured.add(&variants[row.variant as usize], part.sizes(index));
            }
        }
        measured
    }

    pub fn of_model(model: &Model) -> Self {
        let (categories, sizes) = (&model.metadata().categories, &model.metadata().sizes);
        let columns = categories.iter().map(|seen| &*seen.column).chain(sizes.iter().map(|range| &*range.column));
        let mut measured = Self::new(columns, categories.len());
        let one_variant = [Vec::new()];
        for (variant, codes) in
            model.as_kernel().map_or(&one_variant[..], |model| &model.domain.variants).iter().enumerate()
        {
            let values =
                categories.iter().zip(codes).map(|(seen, &code)| seen.values[usize::from(code)].spelling.clone());
            let keys = measured.keys(&Vec::from_iter(values));
            model.for_each_measured(variant, |sizes, _| measured.add(&keys, sizes));
        }
        measured
    }

    fn new<'a>(columns: impl Iterator<Item = &'a str>, categories: usize) -> Self {
        Self { columns: columns.map(str::to_owned).collect(), categories, configurations: HashSet::new() }
    }

    /// A query may take float16 for bfloat16, but the rows of one are no new measurement of the other.
    fn keys(&self, values: &[String]) -> Vec<String> {
        let key = |(column, value): (&String, &String)| {
            if is_dtype_column(column) { Spellings::finer(column)[0].key(value) } else { fold(value) }
        };
        self.columns.iter().zip(values).map(key).collect()
    }

    fn add(&mut self, keys: &[String], sizes: &[f64]) {
        // A model's file has rounded the sizes that are fractions.
        let spell = |&size: &f64| if size.fract() == 0.0 { size.to_string() } else { (size as f32).to_string() };
        self.configurations.insert(keys.iter().cloned().chain(sizes.iter().map(spell)).collect());
    }

    pub fn shares_any_with(&self, other: &Self) -> bool {
        !self.configurations.is_disjoint(&other.configurations)
    }

    /// What would be lost if `newer` took its place, unless they have nearly all of it and some of each variant.
    pub fn loss_to(&self, newer: &[Self]) -> Option<Loss> {
        let mut kept: HashSet<Vec<&String>> = HashSet::new();
        for other in newer {
            let position = |column: &String| other.columns.iter().position(|name| name == column);
            let Some(positions) = self.columns.iter().map(position).collect::<Option<Vec<_>>>() else { continue };
            for cells in &other.configurations {
                kept.insert(positions.iter().map(|&position| &cells[position]).collect());
            }
        }
        let (mut lost, mut is_variant_kept) = (Vec::new(), BTreeMap::new());
        for cells in &self.configurations {
            let is_kept = kept.contains(&Vec::from_iter(cells));
            *is_variant_kept.entry(&cells[..self.categories]).or_insert(false) |= is_kept;
            lost.extend((!is_kept).then_some(cells));
        }
        let all = self.configurations.len();
        let is_nearly_whole = (all - lost.len()) as f64 >= MIN_SHARE_KEPT * all as f64;
        if is_nearly_whole && is_variant_kept.values().all(|&is_kept| is_kept) {
            return None;
        }
        let example = lost.iter().min_by_key(|cells| (is_variant_kept[&cells[..self.categories]], **cells))?;
        Some(Loss { lost: lost.len(), all, example: join_pairs(self.columns.iter().zip(*example)) })
    }
}
