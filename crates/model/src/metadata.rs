//! What a model is and what it has seen: enough to list it and to select it for a query.

use kernelcast_features::names::Spellings;
use kernelcast_features::{CategoryValue, FailedCheck, Key, Roles, Workload, dtype, ensure, ops, step};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    pub key: Key,
    /// What a row times, and what it leaves out.
    pub summary: String,
    pub op_names: Vec<String>,
    /// In the workload's order.
    pub categories: Vec<CategoryValues>,
    /// In the workload's order.
    pub sizes: Vec<SizeRange>,
    pub aliases: Vec<String>,
    /// What each column of its table was taken for. Format 1 has none.
    pub roles: Roles,
    pub rows: u64,
    pub configurations: u64,
    /// Of the rows and settings that it was trained with.
    pub fingerprint: u64,
    /// The median relative difference between repeats of one configuration, if there were any.
    pub noise: Option<f32>,
    /// The mean relative error in cross-validation, for each kind of query.
    pub cross_validation_errors: Vec<(String, f32)>,
    /// The models that it leans on, each with its weight.
    pub donors: Vec<(String, f32)>,
}

/// The values that the training rows have in one category. A value's index is its code.
#[derive(Clone, Debug, PartialEq)]
pub struct CategoryValues {
    pub column: String,
    pub values: Vec<CategoryValue>,
    pub spellings: Spellings,
}

/// The smallest and largest measured value of a size.
#[derive(Clone, Debug, PartialEq)]
pub struct SizeRange {
    pub column: String,
    pub low: f64,
    pub high: f64,
}

impl CategoryValues {
    /// The code of the value that has this key, if the model saw it.
    pub fn code(&self, key: &str) -> Option<u16> {
        self.values.iter().position(|value| value.key == key).map(|index| index as u16)
    }

    /// Whether the model saw this value, in any spelling.
    pub fn has(&self, value: &str) -> bool {
        self.code(&self.spellings.key(value)).is_some()
    }
}

impl SizeRange {
    pub fn varies(&self) -> bool {
        self.low != self.high
    }
}

impl Metadata {
    /// The little that a model's id says of it.
    pub(crate) fn of_id(id: &str) -> Option<Self> {
        let key = Key::of_id(id)?;
        let op_names = ops::named(&key.op).map_or(&[][..], |op| op.op_names);
        Some(Self { op_names: op_names.iter().map(|&name| name.to_owned()).collect(), key, ..Self::default() })
    }

    /// Its only dtype, which a query may call `dtype`.
    pub fn only_dtype(&self) -> Option<&str> {
        dtype::only_column(self.categories.iter().map(|seen| seen.column.as_str()))
    }

    pub fn category(&self, column: &str) -> Option<&CategoryValues> {
        let column = if column == dtype::PLAIN_COLUMN { self.only_dtype().unwrap_or(column) } else { column };
        self.categories.iter().find(|seen| seen.column == column)
    }

    /// The columns that describe a configuration: categories, sizes and their aliases.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let categories = self.categories.iter().map(|seen| &seen.column);
        let sizes = self.sizes.iter().map(|range| &range.column);
        let plain_dtype =
            self.only_dtype().filter(|column| *column != dtype::PLAIN_COLUMN).map(|_| dtype::PLAIN_COLUMN);
        categories.chain(sizes).chain(&self.aliases).map(String::as_str).chain(plain_dtype)
    }

    /// Whether a configuration may have this column, though its value changes nothing.
    pub fn is_label(&self, workload: &Workload, column: &str) -> bool {
        workload.labels.iter().any(|label| label == column) || self.roles.is_passed_over(column)
    }

    /// Whether a query selects the model by this column, or describes a configuration with it.
    pub fn reads(&self, column: &str) -> bool {
        Key::COLUMNS.contains(&column)
            || self.key.setting(column).is_some()
            || self.columns().any(|name| name == column)
    }

    /// Tells a step model from a kernel's before its file is loaded.
    pub fn is_of_steps(&self) -> bool {
        self.key.op == ops::engine_step::NAME && step::columns::are_sizes(self.sizes.iter().map(|range| &range.column))
    }

    /// Whether a folded name is this model's op, or one of the `op_name`s of its rows.
    pub fn has_op(&self, name: &str) -> bool {
        self.key.op == name || self.op_names.iter().any(|op_name| op_name == name)
    }

    pub(crate) fn validate(&self, workload: &Workload) -> Result<(), FailedCheck> {
        let categories = workload.categories.iter().map(|category| &category.name);
        ensure(self.categories.iter().map(|seen| &seen.column).eq(categories), "the metadata has the op's categories")?;
        let sizes = workload.sizes.iter().map(|size| &size.name);
        ensure(self.sizes.iter().map(|range| &range.column).eq(sizes), "the metadata has the op's sizes")?;
        for (range, size) in self.sizes.iter().zip(&workload.sizes) {
            ensure(size.accepts(range.low) && size.accepts(range.high), "a measured range ends at valid sizes")?;
        }
        Ok(())
    }
}
