//! The columns of one workload, found among another's by name.

use crate::workload::Workload;

/// For each of the wanted workload's columns, its index in the given workload, if that has it.
#[derive(Clone, Debug)]
pub struct ColumnMap {
    pub sizes: Vec<Option<usize>>,
    pub categories: Vec<Option<usize>>,
}

impl ColumnMap {
    pub fn new(wanted: &Workload, given: &Workload) -> Self {
        Self {
            sizes: wanted.sizes.iter().map(|size| given.size_index(&size.name)).collect(),
            categories: wanted.categories.iter().map(|category| given.category_index(&category.name)).collect(),
        }
    }

    /// Each wanted size's value among the given ones.
    pub fn map_sizes(&self, given: &[f64]) -> impl Iterator<Item = Option<f64>> {
        self.sizes.iter().map(|index| index.map(|index| given[index]))
    }

    /// Each wanted category's value among the given ones.
    pub fn map_categories<'a, T>(&self, given: &'a [T]) -> impl Iterator<Item = Option<&'a T>> {
        self.categories.iter().map(|index| index.map(|index| &given[index]))
    }
}
