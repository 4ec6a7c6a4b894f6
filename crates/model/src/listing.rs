//! Models that are known by a list, and made only when they are needed.

use crate::metadata::{CategoryValues, Metadata};

/// What is known of a model before it is made.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub metadata: Metadata,
    /// The combinations of its categories' codes that were measured.
    pub variants: Vec<Vec<u16>>,
    /// The table that it is made from, and that file's length.
    pub table: String,
    pub table_bytes: u64,
}

impl Listed {
    /// The most of these values that one variant has together. `value` gives a query's for a column.
    pub fn matches<'a>(&self, value: impl Fn(&str) -> Option<&'a str>) -> usize {
        let code = |seen: &CategoryValues| seen.code(&seen.spellings.key(value(&seen.column)?));
        let codes: Vec<Option<u16>> = self.metadata.categories.iter().map(code).collect();
        let count =
            |variant: &Vec<u16>| variant.iter().zip(&codes).filter(|(code, given)| Some(**code) == **given).count();
        self.variants.iter().map(count).max().unwrap_or(0)
    }
}
