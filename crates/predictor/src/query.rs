//! The columns that a caller gave.

use crate::error::PrepareError;
use kernelcast_features::dtype::PLAIN_COLUMN;
use kernelcast_features::names::column_name;
use kernelcast_model::Metadata;

/// Columns are under their canonical names. Empty values count as left out.
pub(crate) struct Query {
    pub fixed: Vec<(String, String)>,
    /// The sizes that each call passes.
    pub free: Vec<String>,
}

impl Query {
    pub fn new(fixed: &[(&str, &str)], free: &[&str]) -> Result<Self, PrepareError> {
        let fixed = fixed.iter().filter(|(_, value)| !value.trim().is_empty());
        let query = Self {
            fixed: fixed.map(|(column, value)| (column_name(column), value.trim().to_owned())).collect(),
            free: free.iter().map(|column| column_name(column)).collect(),
        };
        for (index, column) in query.columns().enumerate() {
            if query.columns().take(index).any(|earlier| earlier == column) {
                return Err(PrepareError::Repeated { column: column.to_owned() });
            }
        }
        Ok(query)
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.fixed.iter().map(|(column, _)| column).chain(&self.free).map(String::as_str)
    }

    pub fn value(&self, column: &str) -> Option<&str> {
        self.fixed.iter().find(|(name, _)| name == column).map(|(_, value)| value.as_str())
    }

    /// The value for one of a model's categories. Its only dtype may be given as `dtype`.
    pub fn category(&self, model: &Metadata, column: &str) -> Option<&str> {
        self.value(column).or_else(|| self.value(PLAIN_COLUMN).filter(|_| model.only_dtype() == Some(column)))
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns().any(|name| name == column)
    }

    pub fn names_an_op(&self) -> bool {
        self.value("op").or(self.value("op_name")).is_some()
    }
}
