//! One spelling for each name, so that tables and queries agree however they were typed.

use crate::dtype;
use std::cmp::Ordering;
use unicode_normalization::UnicodeNormalization;

/// Lower case, with single spaces between words and none around them, and accents in one form.
pub fn fold(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().nfc().collect()
}

/// The name by which a header is known: `Batch Size` is `batch_size`.
pub fn column_name(header: &str) -> String {
    let name = fold(header.trim_start_matches('\u{feff}')).replace([' ', '-'], "_");
    match name.as_str() {
        "opname" => "op_name".to_owned(),
        _ => name,
    }
}

/// The form in which values of a category are compared.
pub fn level_key(column: &str, value: &str) -> String {
    let folded = fold(value);
    if column.ends_with("dtype") || matches!(column, "gemm_type" | "quant_type") {
        dtype::canonical(&folded).to_owned()
    } else {
        folded
    }
}

/// The words of a name, in lower case: `A100-SXM4` has two.
pub fn words(name: &str) -> Vec<String> {
    fold(name).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Orders versions as releases follow each other: 0.5.9 < 0.5.10rc1 < 0.5.10 < 0.5.10.post1.
pub fn compare_versions(a: &str, b: &str) -> Ordering {
    version_parts(a).cmp(&version_parts(b))
}

fn version_parts(version: &str) -> Vec<(u8, u64, String)> {
    const PRE_RELEASE: u8 = 0;
    const END: u8 = 1;
    const POST_RELEASE: u8 = 2;
    const NUMBER: u8 = 3;
    let letters: Vec<char> = fold(version).trim_start_matches('v').chars().collect();
    let runs =
        letters.chunk_by(|a, b| (a.is_ascii_digit() && b.is_ascii_digit()) || (a.is_alphabetic() && b.is_alphabetic()));
    let parts = runs.filter(|run| run[0].is_alphanumeric()).map(|run| {
        let run: String = run.iter().collect();
        match run.parse() {
            Ok(number) => (NUMBER, number, String::new()),
            Err(_) if run == "post" => (POST_RELEASE, 0, run),
            Err(_) => (PRE_RELEASE, 0, run),
        }
    });
    parts.chain([(END, 0, String::new())]).collect()
}

/// Joins items for a message, and cuts a long list short.
pub fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 24;
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.len().checked_sub(MOST) {
        Some(more @ 1..) => format!("{} and {more} more", items[..MOST].join(", ")),
        _ => items.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_follow_release_order() {
        let order =
            ["kernel-level", "0.5.1", "0.5.9", "0.5.10rc2", "0.5.10rc10", "0.5.10", "0.5.10.post1", "0.5.10.1", "1.0"];
        for pair in order.windows(2) {
            assert_eq!(compare_versions(pair[0], pair[1]), Ordering::Less, "{pair:?}");
        }
    }

    #[test]
    fn dtype_spellings_meet_only_in_dtype_columns() {
        assert_eq!(level_key("kv_cache_dtype", " BF16 "), "bfloat16");
        assert_eq!(level_key("gemm_type", "torch.float16"), "bfloat16");
        assert_eq!(level_key("layer", "Half"), "half");
        assert_eq!(level_key("layer", "Bu\u{308}so"), level_key("layer", "B\u{fc}so"));
        assert_eq!(column_name(" Batch  Size"), "batch_size");
    }
}
