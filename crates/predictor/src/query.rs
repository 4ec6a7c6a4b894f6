//! The columns that a caller gave.

use crate::error::PrepareError;
use kernelcast_features::Key;
use kernelcast_features::dtype::PLAIN_COLUMN;
use kernelcast_features::names::{column_name, fold};
use kernelcast_features::step::settings;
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

    /// The column and the value for a setting of a step model's deployment, under any of its names.
    pub fn setting(&self, name: &str) -> Option<(&str, &str)> {
        let giving = self.fixed.iter().filter(|(column, _)| settings::named(column) == Some(name));
        giving.min_by_key(|(column, _)| column != name).map(|(column, value)| (column.as_str(), value.as_str()))
    }

    /// The parts of a model's key that it doesn't give.
    pub fn left_out_of(&self, key: &Key) -> Vec<(String, String)> {
        let mut left_out = Vec::new();
        for column in Key::PARTS {
            let value = key.part(column);
            let is_given = match column {
                "op" => self.names_an_op(),
                _ => self.value(column).is_some_and(|given| fold(given) == fold(value)),
            };
            if !is_given && !value.is_empty() {
                left_out.push((column.to_owned(), value.to_owned()));
            }
        }
        left_out.extend(key.deployment.iter().filter(|(name, _)| self.setting(name).is_none()).cloned());
        left_out
    }

    pub fn names_an_op(&self) -> bool {
        self.value("op").or(self.value("op_name")).is_some()
    }
}
