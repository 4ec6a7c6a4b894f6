//! The formats that a table can be written in.

use std::path::Path;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csv,
    Tsv,
    JsonLines,
    Parquet,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "parquet" | "pq" => Ok(Self::Parquet),
            _ => Err("expected csv, tsv, jsonl or parquet"),
        }
    }
}

impl Format {
    /// The format that a file's name asks for. CSV if it asks for none.
    pub fn of_path(path: Option<&Path>) -> Self {
        let name = path.map(|path| path.to_string_lossy()).unwrap_or_default();
        name.trim_end_matches(".gz").rsplit_once('.').and_then(|(_, ending)| ending.parse().ok()).unwrap_or(Self::Csv)
    }
}
