//! Frames as they cross from Python and back: columns as raw arrays.

use crate::{exception, refusal};
use kernelcast::Models;
use kernelcast::workflow::features::text::column_name;
use kernelcast::workflow::sweep::Numbers;
use kernelcast::workflow::{Answerer, AnsweringOptions, Reply, Route};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::collections::HashMap;
use std::slice::IterMut;
use std::sync::Arc;

const ROWS_PER_BLOCK: usize = 1 << 15;

#[derive(FromPyObject)]
pub struct Frame {
    pub headers: Vec<String>,
    pub rows: usize,
    pub columns: Vec<Column>,
}

#[derive(FromPyObject)]
pub enum Column {
    /// An `int32` code for each row, or one for all, and the text of each code. Other codes are empty cells.
    Coded(PyBackedBytes, Vec<String>),
    /// A `float64` for each row. NaN is an empty cell.
    Numbers(PyBackedBytes),
}

/// Four `float64` and a `uint32`.
pub const BYTES_PER_ANSWER: usize = 36;

/// The answers' columns, as they fill Python's own buffer.
pub struct Answers<'a> {
    /// The empty cells of latency, low, high and distance.
    numbers: [IterMut<'a, [u8; 8]>; 4],
    /// Those of each row's index into `texts`.
    codes: IterMut<'a, [u8; 4]>,
    /// Basis, model id, note, axis and what was filled in.
    pub texts: Vec<[String; 5]>,
    pub warnings: Vec<String>,
}

impl Column {
    fn is_constant(&self) -> bool {
        matches!(self, Self::Coded(codes, _) if codes.len() == size_of::<u32>())
    }

    fn code(&self, row: usize) -> u64 {
        match self {
            Self::Coded(codes, _) => codes
                .as_chunks()
                .0
                .get(if self.is_constant() { 0 } else { row })
                .map_or(u32::MAX, |code| u32::from_ne_bytes(*code))
                .into(),
            Self::Numbers(numbers) => {
                numbers.as_chunks().0.get(row).map_or(f64::NAN.to_bits(), |bits| u64::from_ne_bytes(*bits))
            }
        }
    }

    fn level(&self, row: usize) -> Option<&str> {
        let Self::Coded(_, levels) = self else { return None };
        Some(levels.get(self.code(row) as usize).map_or("", |level| level.trim()))
    }

    fn has(&self, row: usize) -> bool {
        self.level(row).map_or_else(|| !f64::from_bits(self.code(row)).is_nan(), |level| !level.is_empty())
    }

    pub fn text(&self, row: usize) -> String {
        self.level(row).map_or_else(
            || if self.has(row) { f64::from_bits(self.code(row)).to_string() } else { String::new() },
            str::to_owned,
        )
    }

    fn number(&self, row: usize, name: &str) -> Result<f64, String> {
        let parse = |cell: &str| {
            Numbers::PLAIN.parse_count(cell).map_err(|_| format!("bad_value: {name} is `{cell}`, expected a number"))
        };
        self.level(row).map_or_else(|| Ok(f64::from_bits(self.code(row))), parse)
    }
}

impl Frame {
    /// `buffer` has `BYTES_PER_ANSWER` for each row, and gets one column after the other.
    pub fn answer<'a>(
        &self,
        models: &Models,
        options: AnsweringOptions,
        buffer: &'a mut [u8],
    ) -> PyResult<Answers<'a>> {
        let names: Vec<String> = self.headers.iter().map(|header| column_name(header)).collect();
        if names.len() != self.columns.len() {
            return Err(refusal("a frame needs one name for each column"));
        }
        let mut answerer = Answerer::new(models, "frame", &names, options).map_err(exception)?;
        let (mut answers, mut known, mut kinds) = (Answers::new(buffer, self.rows), HashMap::new(), HashMap::new());
        let mut last = (Vec::new(), Vec::new());
        for first in (0..self.rows).step_by(ROWS_PER_BLOCK) {
            let routes = self.routes(first..self.rows.min(first + ROWS_PER_BLOCK), &mut answerer, &mut known)?;
            let size = |row: usize, column: usize| self.columns[column].number(first + row, &names[column]);
            // Storing a block takes one thread, so the others start on the next.
            let (_, replies) =
                rayon::join(|| answers.extend(&last.0, last.1, &mut kinds), || answerer.answer(&routes, size));
            last = (routes, replies);
        }
        answers.extend(&last.0, last.1, &mut kinds);
        answers.warnings = answerer.warnings();
        Ok(answers)
    }

    fn routes(
        &self,
        rows: std::ops::Range<usize>,
        answerer: &mut Answerer,
        known: &mut HashMap<Vec<u64>, Arc<Route>>,
    ) -> PyResult<Vec<Arc<Route>>> {
        let (mut key, mut last_key, mut routes) =
            (Vec::new(), Vec::new(), Vec::<Arc<Route>>::with_capacity(rows.len()));
        let is_uniform = answerer.texts.iter().all(|&column| self.columns[column].is_constant())
            && answerer.sizes.iter().all(|&column| rows.clone().all(|row| self.columns[column].has(row)));
        for row in rows.clone() {
            key.clear();
            key.extend(answerer.texts.iter().map(|&column| self.columns[column].code(row)));
            key.extend(answerer.sizes.iter().map(|&column| u64::from(self.columns[column].has(row))));
            let route = match routes.last().filter(|_| key == last_key).or_else(|| known.get(&key)) {
                Some(route) => route.clone(),
                None => {
                    let cells: Vec<String> = self.columns.iter().map(|column| column.text(row)).collect();
                    let route = answerer
                        .route(&mut Vec::new(), |column| &cells[column], |column| !cells[column].is_empty())
                        .map_err(exception)?;
                    known.entry(key.clone()).or_insert(route).clone()
                }
            };
            if is_uniform {
                return Ok(vec![route; rows.len()]);
            }
            routes.push(route);
            std::mem::swap(&mut key, &mut last_key);
        }
        Ok(routes)
    }
}

/// A route's address, and a reply's kind.
type Kind = (usize, Result<u64, String>);

impl<'a> Answers<'a> {
    fn new(buffer: &'a mut [u8], rows: usize) -> Self {
        let (numbers, codes) = buffer.split_at_mut(32 * rows);
        let mut columns = numbers.as_chunks_mut().0.chunks_mut(rows.max(1));
        let numbers = std::array::from_fn(|_| columns.next().unwrap_or_default().iter_mut());
        Self { numbers, codes: codes.as_chunks_mut().0.iter_mut(), texts: Vec::new(), warnings: Vec::new() }
    }

    fn extend(&mut self, routes: &[Arc<Route>], replies: Vec<Reply>, kinds: &mut HashMap<Kind, u32>) {
        let mut last: Option<(Kind, u32)> = None;
        for (route, reply) in routes.iter().zip(replies) {
            let numbers = reply
                .as_ref()
                .map_or([f64::NAN; 4], |answer| [answer.latency_ms, answer.low_ms, answer.high_ms, answer.distance]);
            let cells = self.numbers.iter_mut().filter_map(Iterator::next);
            cells.zip(numbers).for_each(|(cell, number)| *cell = number.to_ne_bytes());
            let kind = (Arc::as_ptr(route).addr(), reply.as_ref().map(|answer| answer.kind()).map_err(String::clone));
            if last.as_ref().is_none_or(|(last, _)| *last != kind) {
                let code = *kinds.entry(kind.clone()).or_insert_with(|| {
                    self.texts.push(Default::default());
                    let index = self.texts.len() - 1;
                    route.describe(&reply, self.texts[index].each_mut());
                    index as u32
                });
                last = Some((kind, code));
            }
            if let (Some(cell), Some((_, code))) = (self.codes.next(), &last) {
                *cell = code.to_ne_bytes();
            }
        }
    }
}
