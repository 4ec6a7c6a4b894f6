//! JSON as Python's `json` module writes it, in tables and in models' configs.

/// Python writes `NaN` and `Infinity` bare, which is not JSON. `parse_json` gets them as strings.
pub fn parse<T, E>(text: &str, parse_json: impl Fn(&str) -> Result<T, E>) -> Result<T, E> {
    parse_json(text).or_else(|_| {
        // Quotes would shift the column of a syntax error, so look for one with a number of the word's length.
        parse_json(&replace_non_finite(text, |word| format!("{:<1$}", 0, word.len())))?;
        parse_json(&replace_non_finite(text, |word| format!("\"{word}\"")))
    })
}

fn replace_non_finite(text: &str, replacement: impl Fn(&str) -> String) -> String {
    let (mut replaced, mut rest, mut in_string) = (String::new(), text, false);
    while let Some(first) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let escaped = rest.chars().nth(1).filter(|_| first == '\\').map_or(0, char::len_utf8);
        let (taken, after) = rest.split_at(word.map_or(first.len_utf8() + escaped, str::len));
        match word {
            Some(word) => replaced += &replacement(word),
            None => replaced += taken,
        }
        in_string ^= first == '"';
        rest = after;
    }
    replaced
}
