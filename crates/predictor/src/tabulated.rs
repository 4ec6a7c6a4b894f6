//! A prepared query that answers from a table.

use crate::error::PrepareError;
use crate::prepared::{ModelQuery, Prepared};
use crate::table::{self, MAX_AXES, Span};
use std::sync::Arc;

impl Prepared {
    /// The same query, about ten times faster, for one to three free sizes. Building it takes some milliseconds for
    /// one or two, and some tenths of a second for three.
    ///
    /// It interpolates between exact answers, with ticks on both sides of every tile's edge and measured value, and
    /// checks itself as it is built. Over log-uniform sizes, its latencies are within 0.2% of the exact ones on
    /// average, and 1% at the 99th percentile.
    /// Outside its range, between regimes, and where its check failed, the exact path answers.
    pub fn tabulated(&self) -> Result<Self, PrepareError> {
        let Some(spans) = self.spans().filter(|spans| (1..=MAX_AXES).contains(&spans.len())) else {
            let (column, value) = ("sizes".to_owned(), self.free_names.join(", "));
            return Err(PrepareError::BadValue {
                column,
                value,
                expected: "one to three of the model's sizes, for a table",
            });
        };
        let mut exact = self.clone();
        exact.table = None;
        let table = table::build(&spans, &|sizes, answers| exact.answer_rows(sizes, answers));
        exact.table = Some(Arc::new(table));
        Ok(exact)
    }

    /// `None` if a free column is a label.
    fn spans(&self) -> Option<Vec<Span>> {
        match &self.kind {
            ModelQuery::Kernel(query) => {
                let span = |size: usize| Span::of_kernel(&query.model, size, query.to_query(size));
                query.free.iter().map(|size| size.map(span)).collect()
            }
            ModelQuery::Step(_) => Some(self.free_names.iter().map(|name| Span::of_step(name)).collect()),
        }
    }
}
