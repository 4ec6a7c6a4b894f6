//! One spelling for each name of a column, value or device, so that tables and queries agree
//! however they were typed.

use crate::dtype;
use std::fmt::Display;
use unicode_normalization::UnicodeNormalization;

/// Other ways to write a category's values. A model stores these, so that it goes on reading
/// queries as the release that trained it did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spellings {
    /// A start that means nothing, such as `torch.`.
    pub ignored_prefix: String,
    /// Pairs of a key and its other spellings, which have spaces between them.
    pub synonyms: Vec<(String, String)>,
    /// Whether values that differ in letter case are different values.
    pub match_case: bool,
}

impl Spellings {
    /// Today's spellings for a column. Only dtypes have any.
    pub fn of_column(column: &str) -> Self {
        if !dtype::is_dtype_column(column) {
            return Self::default();
        }
        Self::of_dtypes(&dtype::SYNONYMS)
    }

    /// Ever finer ways to tell a column's values apart, for a table in which two spellings are two things.
    pub fn finer(column: &str) -> Vec<Self> {
        let mut finer = Vec::new();
        if dtype::is_dtype_column(column) {
            let mut synonyms = dtype::SYNONYMS.to_vec();
            synonyms.retain(|(key, _)| dtype::SIXTEEN_BITS_APART.iter().all(|(name, _)| name != key));
            synonyms.extend(dtype::SIXTEEN_BITS_APART);
            finer.extend([Self::of_dtypes(&synonyms), Self::default()]);
        }
        finer.push(Self { match_case: true, ..Self::default() });
        finer
    }

    fn of_dtypes(synonyms: &[(&str, &str)]) -> Self {
        let synonyms = synonyms.iter().map(|&(key, others)| (key.to_owned(), others.to_owned())).collect();
        Self { ignored_prefix: dtype::IGNORED_PREFIX.to_owned(), synonyms, match_case: false }
    }

    /// The form in which a value is compared.
    pub fn key(&self, value: &str) -> String {
        if self.match_case {
            return value.to_owned();
        }
        let folded = fold(value);
        let bare = folded.strip_prefix(&self.ignored_prefix).unwrap_or(&folded);
        let synonym = self.synonyms.iter().find(|(_, others)| others.split(' ').any(|other| other == bare));
        synonym.map_or(bare, |(key, _)| key).to_owned()
    }
}

/// The form in which a column's value is compared, by today's spellings.
pub fn value_key(column: &str, value: &str) -> String {
    Spellings::of_column(column).key(value)
}

/// Lower case, with single spaces between words and none around them, and accents in one form.
pub fn fold(text: &str) -> String {
    let lower = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    // Normalising is slow, and selecting a model folds many names.
    if lower.is_ascii() { lower } else { lower.nfc().collect() }
}

/// The name by which a header is known: `Batch Size` is `batch_size`.
pub fn column_name(header: &str) -> String {
    let name = fold(header.trim_start_matches('\u{feff}')).replace([' ', '-'], "_");
    if name == "opname" { "op_name".to_owned() } else { name }
}

/// The words of a name, in lower case: `A100-SXM4` has two.
pub fn words(name: &str) -> Vec<String> {
    fold(name).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Joins names for a message, and cuts a long list short.
pub fn listed<T: ToString>(names: impl IntoIterator<Item = T>) -> String {
    const MAX_LISTED: usize = 24;
    let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    if names.len() <= MAX_LISTED {
        return names.join(", ");
    }
    format!("{} and {} more", names[..MAX_LISTED].join(", "), names.len() - MAX_LISTED)
}

/// As `column=value column=value`, which is how a query is typed.
pub fn join_pairs(cells: impl Iterator<Item = (impl Display, impl Display)>) -> String {
    Vec::from_iter(cells.map(|(column, value)| format!("{column}={value}"))).join(" ")
}

#[test]
fn dtype_spellings_meet_only_in_dtype_columns() {
    assert_eq!(value_key("kv_cache_dtype", " BF16 "), "bfloat16");
    assert_eq!(value_key("gemm_type", "torch.float16"), "bfloat16");
    assert_eq!(value_key("layer", "Half"), "half");
    assert_eq!(value_key("layer", "Bu\u{308}so"), value_key("layer", "B\u{fc}so"));
    assert_eq!(column_name(" Batch  Size"), "batch_size");
}
