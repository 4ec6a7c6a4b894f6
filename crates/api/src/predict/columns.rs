//! All the answers to a table in memory, column by column.

use super::answerer::{Answerer, Replies};
use super::description::Descriptions;
use super::rows::QueryRows;
use super::summary::Summary;
use crate::error::Error;

const ROWS_PER_BLOCK: usize = 1 << 15;

/// The numbers are NaN in a row with no answer. The text is dictionary-encoded.
#[derive(Default)]
pub struct AnswerColumns {
    pub latency_ms: Vec<f64>,
    pub low_ms: Vec<f64>,
    pub high_ms: Vec<f64>,
    pub distance: Vec<f64>,
    /// Each row's index into `descriptions.all`.
    pub codes: Vec<u32>,
    pub descriptions: Descriptions,
    /// Its lines count the rows from 0.
    pub summary: Summary,
}

impl AnswerColumns {
    pub fn new(answerer: &mut Answerer, table: &impl QueryRows, rows: usize) -> Result<Self, Error> {
        let mut columns = Self { codes: Vec::with_capacity(rows), ..Self::default() };
        for numbers in [&mut columns.latency_ms, &mut columns.low_ms, &mut columns.high_ms, &mut columns.distance] {
            numbers.reserve_exact(rows);
        }
        let mut previous = Replies::default();
        for first in (0..rows).step_by(ROWS_PER_BLOCK) {
            let block = first..rows.min(first + ROWS_PER_BLOCK);
            // Storing a block takes one thread, so the others start on the next.
            let ((), next) = rayon::join(|| columns.append(&previous), || answerer.answer(table, block));
            previous = next?;
        }
        columns.append(&previous);
        Ok(columns)
    }

    fn append(&mut self, replies: &Replies) {
        for (route, reply) in replies.iter() {
            self.summary.count(self.summary.rows, route, reply);
            let [latency_ms, low_ms, high_ms, distance] = match reply {
                Ok(answer) => [answer.latency_ms, answer.low_ms, answer.high_ms, answer.distance],
                Err(_) => [f64::NAN; 4],
            };
            self.latency_ms.push(latency_ms);
            self.low_ms.push(low_ms);
            self.high_ms.push(high_ms);
            self.distance.push(distance);
            self.codes.push(self.descriptions.code(route, reply));
        }
    }
}
