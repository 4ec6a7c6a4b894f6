//! The measured rows of one model.

use crate::location::Location;
use crate::stats::{median, without_float_noise};
use kernelcast_features::device::DataSheet;
use kernelcast_features::names::{Spellings, listed};
use kernelcast_features::step::{self, KernelTimes};
use kernelcast_features::{CategoryValue, Key, Roles, Workload, distinct, ops};
use std::cmp::Ordering;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Sweep {
    pub key: Key,
    pub summary: String,
    pub op_names: Vec<String>,
    pub sheet: Option<DataSheet>,
    pub workload: Workload,
    pub roles: Roles,
    /// For each category, which values count as one.
    pub spellings: Vec<Spellings>,
    /// For each category, the values that the rows use, sorted by key.
    pub category_values: Vec<Vec<CategoryValue>>,
    /// The combinations of values that the rows use, sorted. A value is given by its code: its index in that list.
    pub variants: Vec<Vec<u16>>,
    pub rows: Vec<Row>,
    pub files: Vec<Arc<str>>,
    /// For a log of steps whose config is known.
    pub kernels: Option<Arc<KernelTimes>>,
    /// For each row of a log whose ranks each write their own, until those of one step are merged.
    pub(crate) origins: Vec<Origin>,
    /// The rows that the user took out.
    pub excluded: Option<Arc<Sweep>>,
    /// Row after row, in the workload's order.
    pub(crate) sizes: Vec<f64>,
    /// The table's columns that are out of the configuration and have one value, with that value.
    pub(crate) constants: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub variant: u32,
    pub file: u32,
    pub line: u64,
    /// May be exactly zero.
    pub latency_ms: f64,
}

/// Which rank logged a row, and of which step.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub rank: Arc<str>,
    pub step: StepId,
}

/// A step that all of a worker's ranks take together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepId {
    pub worker: Arc<str>,
    pub counter: Arc<str>,
    /// How often the rank had this counter before, as it has after a restart.
    pub repeat: usize,
}

/// The repeats of one configuration.
#[derive(Clone, Debug)]
pub struct Configuration {
    /// Indices into the sweep's rows, fastest first.
    pub rows: Vec<usize>,
    /// Their median.
    pub latency_ms: f64,
}

impl Sweep {
    /// A sweep that has columns but no rows yet.
    pub fn with_columns(key: Key, workload: Workload, sheet: Option<DataSheet>) -> Self {
        Self {
            key,
            summary: String::new(),
            op_names: Vec::new(),
            sheet,
            category_values: vec![Vec::new(); workload.categories.len()],
            spellings: workload.categories.iter().map(|category| Spellings::of_column(&category.name)).collect(),
            workload,
            roles: Roles::default(),
            constants: Vec::new(),
            variants: Vec::new(),
            rows: Vec::new(),
            files: Vec::new(),
            kernels: None,
            origins: Vec::new(),
            excluded: None,
            sizes: Vec::new(),
        }
    }

    /// Its id and its files, for a message.
    pub fn name(&self) -> String {
        format!("{} ({})", self.key, listed(&self.files))
    }

    /// Whether its rows are engine steps, in the order of time.
    pub fn is_log(&self) -> bool {
        self.key.op == ops::engine_step::NAME
            && step::columns::are_sizes(self.workload.sizes.iter().map(|size| &size.name))
    }

    /// The columns of its configurations: the categories, and then the sizes.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let categories = self.workload.categories.iter().map(|category| category.name.as_str());
        categories.chain(self.workload.sizes.iter().map(|size| size.name.as_str()))
    }

    pub fn push(&mut self, row: Row, sizes: &[f64]) {
        self.rows.push(row);
        self.sizes.extend(sizes);
    }

    /// Adds the steps of another log after its own.
    pub(crate) fn append(&mut self, log: &Self) {
        let first_file = self.files.len() as u32;
        self.rows.extend(log.rows.iter().map(|row| Row { file: first_file + row.file, ..*row }));
        self.sizes.extend(&log.sizes);
        self.files.extend(log.files.iter().cloned());
        self.origins.extend(log.origins.iter().cloned());
        self.key.merge_spelling(&log.key);
    }

    pub fn sizes(&self, row: usize) -> &[f64] {
        let width = self.workload.sizes.len();
        &self.sizes[row * width..(row + 1) * width]
    }

    pub fn values_of(&self, variant: usize) -> impl Iterator<Item = &CategoryValue> {
        self.category_values.iter().zip(&self.variants[variant]).map(|(values, &code)| &values[usize::from(code)])
    }

    pub fn keys_of(&self, variant: usize) -> Vec<String> {
        self.values_of(variant).map(|value| value.key.clone()).collect()
    }

    /// A variant's categories, as columns and values.
    pub fn categories_of(&self, variant: usize) -> impl Iterator<Item = (&str, &str)> {
        self.workload
            .categories
            .iter()
            .zip(self.values_of(variant))
            .map(|(category, value)| (category.name.as_str(), value.spelling.as_str()))
    }

    /// A configuration as the cells of a table. A later cell overrides an earlier one of its name.
    pub fn cells<'a>(&'a self, variant: usize, sizes: &'a [f64]) -> impl Iterator<Item = (&'a str, String)> {
        let key = &self.key;
        let op_name = self.op_names.iter().find(|name| **name != key.op).unwrap_or(&key.op);
        let named =
            [("framework", &key.framework), ("version", &key.version), ("device", &key.device), ("op_name", op_name)];
        let texts =
            named.into_iter().map(|(column, value)| (column, value.as_str())).chain(self.categories_of(variant));
        let sizes = self.workload.sizes.iter().zip(sizes).map(|(size, value)| (size.name.as_str(), value.to_string()));
        texts.map(|(column, value)| (column, value.to_owned())).chain(sizes)
    }

    pub fn location(&self, row: usize) -> Location {
        Location::new(&self.files[self.rows[row].file as usize], self.rows[row].line)
    }

    /// The distinct values of one size, ascending.
    pub fn distinct_values(&self, size: usize) -> Vec<f64> {
        distinct((0..self.rows.len()).map(|row| self.sizes(row)[size]))
    }

    /// Gives a function that writes a configuration as `column=value`, for the columns that vary.
    pub fn describer(&self) -> impl Fn(usize, &[f64]) -> String {
        let varies = |size: usize| (0..self.rows.len()).any(|row| self.sizes(row)[size] != self.sizes(0)[size]);
        let varying: Vec<usize> = (0..self.workload.sizes.len()).filter(|&size| varies(size)).collect();
        let is_log = self.is_log();
        move |variant, sizes| {
            let categories =
                self.categories_of(variant).zip(&self.category_values).filter(|(_, values)| values.len() > 1);
            let categories = categories.map(|((column, value), _)| format!("{column}={value}"));
            // Most of a step's sums are 0, and the others say enough without the variances and the pairs.
            let is_telling = |size: &&usize| !is_log || (sizes[**size] > 0.0 && self.workload.sizes[**size].whole);
            let sizes = varying
                .iter()
                .filter(is_telling)
                .map(|&size| format!("{}={}", self.workload.sizes[size].name, sizes[size]));
            categories.chain(sizes).collect::<Vec<_>>().join(" ")
        }
    }

    /// Orders rows by variant, then by each size's magnitude.
    pub fn compare_rows(&self, a: usize, b: usize) -> Ordering {
        let mut sizes = self.workload.sizes.iter().zip(self.sizes(a)).zip(self.sizes(b));
        self.rows[a].variant.cmp(&self.rows[b].variant).then_with(|| {
            let differing = sizes.find(|((size, a), b)| a != b && size.magnitude(**a) != size.magnitude(**b));
            differing.map_or(Ordering::Equal, |((size, &a), &b)| size.magnitude(a).total_cmp(&size.magnitude(b)))
        })
    }

    /// The configurations with a latency above zero, in an order that the rows' order doesn't affect.
    pub fn configurations(&self) -> Vec<Configuration> {
        let order = self.timed_rows_in_order();
        let repeats = order.chunk_by(|&a, &b| self.compare_rows(a, b).is_eq());
        repeats
            .map(|rows| Configuration {
                rows: rows.to_vec(),
                latency_ms: without_float_noise(median(rows.iter().map(|&row| self.rows[row].latency_ms))),
            })
            .collect()
    }

    /// Repeats come fastest first.
    fn timed_rows_in_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rows.len()).filter(|&row| self.rows[row].latency_ms > 0.0).collect();
        order.sort_by(|&a, &b| {
            self.compare_rows(a, b).then_with(|| self.rows[a].latency_ms.total_cmp(&self.rows[b].latency_ms))
        });
        order
    }

    /// The slowest of a configuration's repeats over the fastest, less 1. `None` without repeats.
    pub fn repeat_range(&self, configuration: &Configuration) -> Option<f64> {
        let [fastest, .., slowest] = configuration.rows[..] else { return None };
        Some(self.rows[slowest].latency_ms / self.rows[fastest].latency_ms - 1.0)
    }

    /// The median range of repeats, if there are any.
    pub fn noise(&self, configurations: &[Configuration]) -> Option<f64> {
        Some(median(configurations.iter().filter_map(|configuration| self.repeat_range(configuration))))
            .filter(|noise| noise.is_finite())
    }

    /// A sweep of these rows alone. It knows no category that only the other rows have.
    pub fn subset(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut subset = Self {
            summary: self.summary.clone(),
            op_names: self.op_names.clone(),
            files: self.files.clone(),
            kernels: self.kernels.clone(),
            roles: self.roles.clone(),
            spellings: self.spellings.clone(),
            ..Self::with_columns(self.key.clone(), self.workload.clone(), self.sheet)
        };
        for row in rows {
            subset.push(self.rows[row], self.sizes(row));
        }
        subset.index_variants(&self.spelled_variants());
        subset
    }

    /// The sweep without its rows of zero latency.
    pub fn timed(&self) -> Self {
        self.subset((0..self.rows.len()).filter(|&row| self.rows[row].latency_ms > 0.0))
    }

    /// The same, in the order of the configurations, which are then quick to find again.
    pub fn timed_and_sorted(&self) -> Self {
        self.subset(self.timed_rows_in_order())
    }

    /// The one value of a column that is no part of the configuration.
    pub fn constant(&self, column: &str) -> Option<&str> {
        self.constants.iter().find(|(name, _)| name == column).map(|(_, value)| value.as_str())
    }

    /// Each variant's values, as the tables spell them.
    pub fn spelled_variants(&self) -> Vec<Vec<String>> {
        (0..self.variants.len())
            .map(|variant| self.values_of(variant).map(|value| value.spelling.clone()).collect())
            .collect()
    }

    /// Sets the categories' values and the variants, when each row's `variant` is an index into `spellings`.
    pub fn index_variants(&mut self, spellings: &[Vec<String>]) {
        let mut is_used = vec![false; spellings.len()];
        for row in &self.rows {
            is_used[row.variant as usize] = true;
        }
        let used: Vec<usize> = (0..spellings.len()).filter(|&index| is_used[index]).collect();

        let mut codes = vec![Vec::new(); spellings.len()];
        self.category_values.clear();
        for (category, rules) in self.spellings.iter().enumerate() {
            let value = |spelling: &String| CategoryValue { key: rules.key(spelling), spelling: spelling.clone() };
            let of_variants: Vec<CategoryValue> =
                used.iter().map(|&index| value(&spellings[index][category])).collect();
            let mut values = of_variants.clone();
            values.sort();
            values.dedup_by(|next, kept| next.key == kept.key);
            for (&index, of_variant) in used.iter().zip(&of_variants) {
                codes[index].push(values.partition_point(|value| value.key < of_variant.key) as u16);
            }
            self.category_values.push(values);
        }

        self.variants = used.iter().map(|&index| codes[index].clone()).collect();
        self.variants.sort();
        self.variants.dedup();
        let renumbered: Vec<usize> =
            codes.iter().map(|code| self.variants.partition_point(|variant| variant < code)).collect();
        for row in &mut self.rows {
            row.variant = renumbered[row.variant as usize] as u32;
        }
    }
}
