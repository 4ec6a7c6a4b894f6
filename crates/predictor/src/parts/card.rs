//! What a model is and what it has seen: enough to list it and to pick it for a query.

use kernelcast_features::{Key, Level};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub key: Key,
    /// What a row times, and what it leaves out.
    pub summary: String,
    pub op_names: Vec<String>,
    /// In the workload's order.
    pub categories: Vec<SeenLevels>,
    /// In the workload's order.
    pub sizes: Vec<SeenRange>,
    pub aliases: Vec<String>,
    pub rows: u64,
    pub configurations: u64,
    /// Of the rows and settings that it was trained with.
    pub fingerprint: u64,
    /// The median relative gap between repeats of one configuration, if there were any.
    pub noise: Option<f32>,
    /// Mean relative error on each inner split of the training rows.
    pub inner_errors: Vec<(String, f32)>,
    /// The models that it leans on, each with its weight.
    pub donors: Vec<(String, f32)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenLevels {
    pub column: String,
    pub levels: Vec<Level>,
}

/// The smallest and largest measured value of a size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenRange {
    pub column: String,
    pub low: f64,
    pub high: f64,
}

impl SeenLevels {
    pub fn position(&self, key: &str) -> Option<u16> {
        self.levels.iter().position(|level| level.key == key).map(|index| index as u16)
    }
}

/// The categories of a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub keys: Vec<String>,
    /// Each value's index among the model's levels, if the model saw it.
    pub levels: Vec<Option<u16>>,
    /// The index of this combination, if the model saw it.
    pub variant: Option<usize>,
}

impl Setting {
    pub fn new(keys: Vec<String>, categories: &[SeenLevels], variants: &[Vec<u16>]) -> Self {
        let levels: Vec<Option<u16>> = categories.iter().zip(&keys).map(|(seen, key)| seen.position(key)).collect();
        let variant = variants.iter().position(|variant| variant.iter().copied().map(Some).eq(levels.iter().copied()));
        Self { keys, levels, variant }
    }

    pub fn of_variant(variant: usize, categories: &[SeenLevels], variants: &[Vec<u16>]) -> Self {
        let levels = &variants[variant];
        let keys = categories.iter().zip(levels).map(|(seen, &level)| seen.levels[usize::from(level)].key.clone());
        Self { keys: keys.collect(), levels: levels.iter().copied().map(Some).collect(), variant: Some(variant) }
    }
}
