//! Configurations that a user gives: a table, `COLUMN=VALUE` pairs, or both.

use crate::error::Error;
use kernelcast_features::text::column_name;
use kernelcast_sweep::Reader;
use std::path::{Path, PathBuf};

const MOST_COMBINATIONS: usize = 2_000_000;

pub struct Queries {
    pub file: Option<PathBuf>,
    /// Beside a file, these apply to all its rows.
    pub pairs: Vec<(String, String)>,
}

impl Queries {
    pub fn parse(arguments: &[String]) -> Result<Self, Error> {
        let mut queries = Self { file: None, pairs: Vec::new() };
        for argument in arguments {
            let pair = argument
                .split_once('=')
                .filter(|(column, _)| !column.contains(['/', '\\']) && !Path::new(argument).exists());
            match pair.map(|(column, value)| (column_name(column), value.trim())) {
                Some((column, value)) if column.is_empty() || value.split(',').any(|part| part.trim().is_empty()) => {
                    return Err(Error::usage(format!(
                        "`{argument}` has an empty column or value; expected COLUMN=VALUE or COLUMN=A,B,C"
                    )));
                }
                Some((column, _)) if queries.pairs.iter().any(|(name, _)| *name == column) => {
                    return Err(Error::usage(format!(
                        "{column} is given twice; write {column}=A,B for several values"
                    )));
                }
                Some((column, value)) => queries.pairs.push((column, value.to_owned())),
                None if queries.file.is_some() => {
                    return Err(Error::usage(format!(
                        "`{argument}` is a second table; expected one, or COLUMN=VALUE pairs"
                    )));
                }
                None => queries.file = Some(argument.into()),
            }
        }
        match queries.pairs.iter().find(|(_, value)| value.contains(',') && queries.file.is_some()) {
            Some((column, _)) => Err(Error::usage(format!("beside a table, {column} takes one value"))),
            None => Ok(queries),
        }
    }

    /// The file's rows, or else every combination of the pairs' values, the last varying fastest.
    pub fn reader(&self) -> Result<Reader, Error> {
        if let Some(file) = &self.file {
            return Ok(Reader::open(file)?);
        }
        let lists: Vec<Vec<String>> = self
            .pairs
            .iter()
            .map(|(_, values)| values.split(',').map(|value| value.trim().to_owned()).collect())
            .collect();
        for ((column, text), values) in self.pairs.iter().zip(&lists) {
            if values[1..].iter().any(|value| {
                value.len() == 3 && value.starts_with('0') && value.bytes().all(|byte| byte.is_ascii_digit())
            }) {
                return Err(Error::usage(format!(
                    "{column}={text}: commas separate values here, so write numbers without them"
                )));
            }
        }
        let count = lists
            .iter()
            .try_fold(1usize, |count, list| count.checked_mul(list.len()))
            .filter(|&count| count <= MOST_COMBINATIONS);
        let count = count.ok_or_else(|| {
            Error::usage(format!("these lists make over {MOST_COMBINATIONS} combinations; put the queries in a table"))
        })?;
        let combination = move |index: usize| {
            let stride = |column: usize| lists[column + 1..].iter().map(Vec::len).product::<usize>();
            lists.iter().enumerate().map(|(column, list)| list[index / stride(column) % list.len()].as_str()).collect()
        };
        let headers = self.pairs.iter().map(|(column, _)| column.clone()).collect();
        Ok(Reader::from_rows("command line", headers, (0..count).map(combination))?)
    }
}
