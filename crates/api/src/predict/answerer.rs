//! Answers a block of rows on all cores.

use super::route::{Reply, Route};
use super::router::{QueryOptions, Router};
use super::rows::QueryRows;
use crate::error::Error;
use crate::warning::Warning;
use kernelcast_predictor::{Answer, Models, check_level};
use kernelcast_sweep::columns;
use rayon::prelude::*;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// Bounds the memory of a table in which every row has new categories.
const MAX_CACHED_ROUTES: usize = 4096;
const ROWS_PER_TASK: usize = 2048;

/// Answers the rows of one table.
pub struct Answerer<'a> {
    router: Router<'a>,
    /// By the cells that pick them.
    routes: HashMap<Vec<u8>, Arc<Route>>,
    /// The columns of a model that have the name of one of the answer's. They are written as `query_NAME`.
    pub renamed: Vec<String>,
}

/// The replies to a block of rows.
#[derive(Default)]
pub struct Replies {
    /// Runs of rows: the route that they share, and their number.
    runs: Vec<(Arc<Route>, usize)>,
    replies: Vec<Reply>,
}

impl Replies {
    pub fn iter(&self) -> impl Iterator<Item = (&Route, &Reply)> {
        route_of_each_row(&self.runs).zip(&self.replies)
    }
}

/// Checks a factor past the data. The error says what was expected.
pub fn check_distance(distance: f64) -> Result<f64, &'static str> {
    if distance >= 1.0 { Ok(distance) } else { Err("a number of at least 1") }
}

fn route_of_each_row(runs: &[(Arc<Route>, usize)]) -> impl Iterator<Item = &Route> {
    runs.iter().flat_map(|(route, rows)| std::iter::repeat_n(&**route, *rows))
}

impl<'a> Answerer<'a> {
    /// `table` is the table's name, for messages.
    pub fn new(models: &'a Models, table: &str, columns: &[String], options: QueryOptions<'a>) -> Result<Self, Error> {
        let bad_value = |option, value, expected| Error::BadOption { option, value, expected };
        if let Some(level) = options.level {
            check_level(level).map_err(|expected| bad_value("level", level, expected))?;
        }
        if let Some(distance) = options.max_distance {
            check_distance(distance).map_err(|expected| bad_value("max_distance", distance, expected))?;
        }
        let router = Router::new(models, columns, options);
        let mut renamed = Vec::new();
        for column in columns.iter().filter(|column| columns::ANSWER.contains(&column.as_str())) {
            if router.is_model_column(column) {
                renamed.push(column.clone());
            } else if column != "model_id" {
                return Err(Error::AnswerColumn { table: table.to_owned(), column: column.clone() });
            }
        }
        Ok(Self { router, routes: HashMap::new(), renamed })
    }

    pub fn answer(&mut self, table: &impl QueryRows, rows: Range<usize>) -> Result<Replies, Error> {
        let runs = self.find_routes(table, rows.clone())?;
        let routes: Vec<&Route> = route_of_each_row(&runs).collect();
        let mut replies: Vec<Reply> = vec![Ok(Answer::default()); rows.len()];
        let tasks = routes.par_chunks(ROWS_PER_TASK).zip(replies.par_chunks_mut(ROWS_PER_TASK));
        tasks.enumerate().for_each(|(task, (routes, replies))| {
            answer_in_batches(table, rows.start + task * ROWS_PER_TASK, routes, replies);
        });
        Ok(Replies { runs, replies })
    }

    /// What was given and did not count, in the rows so far.
    pub fn warnings(&self) -> Vec<Warning> {
        self.router.warnings()
    }

    fn find_routes(&mut self, table: &impl QueryRows, rows: Range<usize>) -> Result<Vec<(Arc<Route>, usize)>, Error> {
        let (mut runs, mut key) = (Vec::<(Arc<Route>, usize)>::new(), Vec::new());
        for row in rows {
            match runs.last_mut() {
                Some((_, count)) if self.has_previous_route(table, row) => *count += 1,
                _ => runs.push((self.route(table, row, &mut key)?, 1)),
            }
        }
        Ok(runs)
    }

    #[inline]
    fn has_previous_route(&self, table: &impl QueryRows, row: usize) -> bool {
        let is_equally_filled = |&column: &usize| table.is_filled(row, column) == table.is_filled(row - 1, column);
        self.router.text_columns.iter().all(|&column| table.repeats_previous(row, column))
            && self.router.size_columns.iter().all(is_equally_filled)
    }

    /// `key` is a buffer to reuse.
    fn route(&mut self, table: &impl QueryRows, row: usize, key: &mut Vec<u8>) -> Result<Arc<Route>, Error> {
        const NOT_IN_UTF8: u8 = 0xff;
        key.clear();
        for &column in &self.router.text_columns {
            key.extend(table.text(row, column).as_bytes());
            key.push(NOT_IN_UTF8);
        }
        key.extend(self.router.size_columns.iter().map(|&column| u8::from(table.is_filled(row, column))));
        if let Some(route) = self.routes.get(key) {
            return Ok(route.clone());
        }
        if self.routes.len() >= MAX_CACHED_ROUTES {
            self.routes.clear();
        }
        let route = Arc::new(self.router.route(table, row)?);
        self.routes.insert(key.clone(), route.clone());
        Ok(route)
    }
}

/// Answers the rows from `first` on, with one batch for each route among them.
fn answer_in_batches(table: &impl QueryRows, first: usize, routes: &[&Route], replies: &mut [Reply]) {
    let mut offsets: Vec<usize> = (0..routes.len()).collect();
    offsets.sort_by_key(|&offset| routes[offset].id);
    for batch in offsets.chunk_by(|&a, &b| routes[a].id == routes[b].id) {
        routes[batch[0]].answer(table, first, batch, replies);
    }
    for (offset, reply) in replies.iter_mut().enumerate() {
        if let Some(fault) = table.fault(first + offset) {
            *reply = Err(fault.into());
        }
    }
}
