//! Configurations that a user gives: a table, `COLUMN=VALUE` pairs, or both.

use crate::error::{Error, Usage};
use kernelcast_features::names::column_name;
use kernelcast_features::step::columns::is_list;
use kernelcast_sweep::Reader;
use std::path::{Path, PathBuf};

const MAX_COMBINATIONS: usize = 2_000_000;

pub struct Queries {
    pub file: Option<PathBuf>,
    /// Beside a file, these apply to all its rows. Without one, a value can be a list with commas.
    pub pairs: Vec<(String, String)>,
}

impl Queries {
    pub fn parse(arguments: &[String]) -> Result<Self, Usage> {
        let mut queries = Self { file: None, pairs: Vec::new() };
        for argument in arguments {
            let Some((column, value)) = as_pair(argument) else {
                if queries.file.replace(argument.into()).is_some() {
                    return Err(Usage::SecondTable(argument.clone()));
                }
                continue;
            };
            // The lengths of one step's requests are one value.
            let is_one_step = is_list(&column) && list(value).count() > 1;
            let value = &if is_one_step { format!("[{value}]") } else { value.to_owned() };
            if is_one_step && value.split([',', ']']).skip(1).any(is_group_of_thousands) {
                return Err(Usage::ThousandsSeparator { column, values: value.clone() });
            }
            if column.is_empty() || list(value).any(|part| part.trim().is_empty()) {
                return Err(Usage::EmptyPair(argument.clone()));
            }
            if queries.pairs.iter().any(|(name, _)| *name == column) {
                return Err(Usage::RepeatedPair(column));
            }
            queries.pairs.push((column, value.to_owned()));
        }
        match queries.pairs.iter().find(|(_, value)| list(value).count() > 1) {
            Some((column, _)) if queries.file.is_some() => Err(Usage::ListBesideTable(column.clone())),
            _ => Ok(queries),
        }
    }

    /// The file's rows, or else every combination of the pairs' values, the last varying fastest.
    pub fn reader(&self) -> Result<Reader, Error> {
        if let Some(file) = &self.file {
            return Ok(Reader::open(file)?);
        }
        let (mut lists, mut count) = (Vec::new(), 1usize);
        for (column, values) in &self.pairs {
            let list: Vec<String> = self::list(values).map(|value| value.trim().to_owned()).collect();
            if list[1..].iter().any(|value| is_group_of_thousands(value)) {
                return Err(Usage::ThousandsSeparator { column: column.clone(), values: values.clone() }.into());
            }
            count = count.saturating_mul(list.len());
            lists.push(list);
        }
        if count > MAX_COMBINATIONS {
            return Err(Usage::TooManyCombinations(MAX_COMBINATIONS).into());
        }
        let combination = move |index: usize| {
            let stride = |column: usize| lists[column + 1..].iter().map(Vec::len).product::<usize>();
            lists.iter().enumerate().map(|(column, list)| list[index / stride(column) % list.len()].as_str()).collect()
        };
        let headers = self.pairs.iter().map(|(column, _)| column.clone()).collect();
        Ok(Reader::from_rows("command line", headers, (0..count).map(combination))?)
    }
}

/// A pair's values. One in brackets, such as a cell of JSON, has commas of its own.
pub(crate) fn list(values: &str) -> impl Iterator<Item = &str> + Clone {
    let is_one = values.starts_with(['{', '[', '(']);
    values.split(move |c| c == ',' && !is_one)
}

/// `None` for a path, which can have an equals sign too.
pub fn as_pair(argument: &str) -> Option<(String, &str)> {
    let (column, value) = argument.split_once('=')?;
    let is_path = column.contains(['/', '\\']) || Path::new(argument).exists();
    (!is_path).then(|| (column_name(column), value.trim()))
}

/// Such as the `000` of `200,000`.
fn is_group_of_thousands(value: &str) -> bool {
    value.len() == 3 && value.starts_with('0') && value.bytes().all(|byte| byte.is_ascii_digit())
}
