//! JSON as Python's `json` module writes it, in tables and in models' configs.

/// Python writes `NaN` and `Infinity` bare, which is not JSON. This makes strings of them.
pub fn quote_non_finite(text: &str) -> String {
    let (mut quoted, mut rest, mut in_string) = (String::new(), text, false);
    while let Some(first) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let escaped = rest.chars().nth(1).filter(|_| first == '\\').map_or(0, char::len_utf8);
        let (taken, after) = rest.split_at(word.map_or(first.len_utf8() + escaped, str::len));
        let quote = if word.is_some() { "\"" } else { "" };
        quoted.extend([quote, taken, quote]);
        in_string ^= first == '"';
        rest = after;
    }
    quoted
}
