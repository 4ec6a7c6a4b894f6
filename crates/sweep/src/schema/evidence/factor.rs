//! The latencies of one model's rows, and their columns as factors.

use crate::column::Column;
use crate::schema::target::Target;
use std::collections::HashMap;

/// More observations only cost a regression time.
const MAX_SAMPLE: usize = 2000;

/// One for each row and target with a latency above zero.
#[derive(Default)]
pub(in crate::schema) struct Observations {
    pub rows: Vec<usize>,
    /// The index of each one's target.
    pub targets: Vec<u32>,
    pub log_ms: Vec<f64>,
    /// The standard deviation that rounding gives each of those.
    pub rounding: Vec<f64>,
    pub distinct_rows: usize,
    /// Some of them, spread evenly over the latencies, so that the order of the rows doesn't matter.
    pub sample: Vec<usize>,
}

pub(in crate::schema) struct Factor {
    /// Each observation's. They are numbered in ascending order.
    pub levels: Vec<u32>,
    pub count: usize,
    /// Each level's value. It is empty for text, and NaN stands for a cell that is no number.
    pub numbers: Vec<f64>,
    /// The unit of the last digit that its cells have.
    pub step: f64,
    /// Whether most rows have a level to themselves. A size that was swept repeats its values.
    pub is_nearly_unique: bool,
}

/// The standard deviation of the error of rounding to whole steps, in steps.
pub(super) const ROUNDING_DEVIATION: f64 = 0.29;

impl Observations {
    pub fn new(rows: &[usize], targets: &[Target]) -> Self {
        let mut all = Self::default();
        let steps: Vec<f64> =
            targets.iter().map(|target| target.columns.first().map_or(0.0, |column| column.step(rows))).collect();
        for &row in rows {
            for (index, target) in targets.iter().enumerate() {
                let Some(reading) = target.reading(row).ok().filter(|reading| reading.ms > 0.0) else { continue };
                let written = target.columns.first().and_then(|column| column.numbers.parse(column.cell(row)).ok());
                all.distinct_rows += usize::from(all.rows.last() != Some(&row));
                all.rows.push(row);
                all.targets.push(index as u32);
                all.log_ms.push(reading.ms.ln());
                all.rounding.push(written.map_or(0.0, |written| ROUNDING_DEVIATION * steps[index] / written).min(1.0));
            }
        }
        let mut order: Vec<usize> = (0..all.count()).collect();
        order.sort_unstable_by(|&a, &b| all.log_ms[a].total_cmp(&all.log_ms[b]));
        all.sample = order.into_iter().step_by(all.count().div_ceil(MAX_SAMPLE).max(1)).collect();
        all
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }
}

impl Factor {
    /// Cells with the same `key` are one level.
    pub fn of_text(column: &Column, observations: &Observations, key: impl Fn(&str) -> String) -> Self {
        Self::new(column, observations, key).0
    }

    pub fn of_numbers(column: &Column, observations: &Observations) -> Self {
        let bits = |cell: &str| column.numbers.parse_count(cell).map_or(f64::NAN, |number| number + 0.0).to_bits();
        let (factor, keys) = Self::new(column, observations, bits);
        Self {
            numbers: keys.into_iter().map(f64::from_bits).collect(),
            step: column.step(&observations.rows),
            ..factor
        }
    }

    fn new<K: Ord>(column: &Column, observations: &Observations, key: impl Fn(&str) -> K) -> (Self, Vec<K>) {
        let mut keyed: Vec<(K, u32)> = Vec::new();
        for (code, _) in column.counts(&observations.rows) {
            keyed.push((key(&column.values[code as usize]), code));
        }
        keyed.sort_unstable();
        let (mut keys, mut level_of) = (Vec::new(), HashMap::new());
        for (key, code) in keyed {
            if keys.last() != Some(&key) {
                keys.push(key);
            }
            level_of.insert(code, keys.len() as u32 - 1);
        }
        let levels = column.map_rows(&observations.rows, |code| level_of[&code]);
        let is_nearly_unique = keys.len() * 2 > observations.distinct_rows;
        (Self { levels, count: keys.len(), numbers: Vec::new(), step: 0.0, is_nearly_unique }, keys)
    }

    pub fn is_numeric(&self) -> bool {
        !self.numbers.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        self.numbers.iter().all(|number| number.is_nan() || number.fract() == 0.0)
    }

    /// Whether its levels count up from 0 or 1, as the repeats of a run do.
    pub fn is_counter(&self) -> bool {
        let starts_low = self.numbers.first().is_some_and(|&first| first == 0.0 || first == 1.0);
        self.count >= 3 && starts_low && self.numbers.array_windows().all(|[a, b]| b - a == 1.0)
    }

    /// The logarithm of each level. If one is 0, negative or no number, all magnitudes gain a step first.
    pub(super) fn logs(&self) -> Vec<f64> {
        let shift = f64::from(!self.numbers.iter().all(|&number| number > 0.0)) * self.step.min(1.0);
        self.numbers
            .iter()
            .map(|number| (shift + if number.is_finite() { number.abs() } else { 0.0 }).max(1e-30).ln())
            .collect()
    }
}
