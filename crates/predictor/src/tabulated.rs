//! A prepared query that answers from a table.

use crate::error::PrepareError;
use crate::prepared::Prepared;
use crate::table::{self, MAX_AXES};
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
        let has_label = self.model.steps.is_none() && self.free.contains(&None);
        if !(1..=MAX_AXES).contains(&self.free.len()) || has_label {
            let (column, value) = ("sizes".to_owned(), self.free_names.join(", "));
            return Err(PrepareError::BadValue {
                column,
                value,
                expected: "one to three of the model's sizes, for a table",
            });
        }
        let mut exact = self.clone();
        exact.table = None;
        let free = self.free_names.iter().zip(&self.free);
        let spans = table::spans(
            &self.model,
            free.map(|(name, size)| (name.as_str(), size.map(|size| (size, self.to_query(size))))),
        );
        let table = table::build(&spans, &|sizes, answers| exact.answer_rows(sizes, answers));
        exact.table = Some(Arc::new(table));
        Ok(exact)
    }

    /// The scale and offset that turn a size's value into that of the alias which the query gives it by.
    fn to_query(&self, size: usize) -> [f64; 2] {
        let Some((alias, program)) = self.aliases.iter().find(|(alias, _)| usize::from(alias.size) == size) else {
            return [1.0, 0.0];
        };
        let [one, two] = [1.0, 2.0].map(|given| {
            let mut sizes = self.fixed_sizes;
            sizes[size] = given;
            program.run_one(&sizes)(alias.value)
        });
        if two > one { [1.0 / (two - one), 1.0 - one / (two - one)] } else { [1.0, 0.0] }
    }
}
