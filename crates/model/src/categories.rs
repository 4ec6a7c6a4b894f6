//! A query's categories, in a model's terms.

use crate::metadata::CategoryValues;

#[derive(Clone, Debug, PartialEq)]
pub struct EncodedCategories {
    /// Each category's value, in the form in which it is compared.
    pub keys: Vec<String>,
    /// Each value's code, if the model saw the value.
    pub codes: Vec<Option<u16>>,
    /// The index of this combination of values, if the model saw it.
    pub variant: Option<usize>,
}

impl EncodedCategories {
    /// `variants` has the codes of each combination that the model saw.
    pub fn new(keys: Vec<String>, categories: &[CategoryValues], variants: &[Vec<u16>]) -> Self {
        let codes: Vec<Option<u16>> = categories.iter().zip(&keys).map(|(seen, key)| seen.code(key)).collect();
        let variant = variants.iter().position(|variant| variant.iter().copied().map(Some).eq(codes.iter().copied()));
        Self { keys, codes, variant }
    }

    pub fn of_variant(variant: usize, categories: &[CategoryValues], variants: &[Vec<u16>]) -> Self {
        let codes = &variants[variant];
        let keys = categories.iter().zip(codes).map(|(seen, &code)| seen.values[usize::from(code)].key.clone());
        Self { keys: keys.collect(), codes: codes.iter().copied().map(Some).collect(), variant: Some(variant) }
    }
}
