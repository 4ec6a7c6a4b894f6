//! The measured rows of one model.

use crate::group::settled_spelling;
use kernelcast_features::device::DataSheet;
use kernelcast_features::math::median;
use kernelcast_features::text::level_key;
use kernelcast_features::{Key, Level, Observed, Workload, generic};
use std::cmp::Ordering;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Sweep {
    pub key: Key,
    pub summary: String,
    pub op_names: Vec<String>,
    pub sheet: Option<DataSheet>,
    pub workload: Workload,
    /// For each category, the values that the rows use, sorted by key.
    pub levels: Vec<Vec<Level>>,
    /// The combinations of levels that the rows use, sorted.
    pub variants: Vec<Vec<u16>>,
    pub rows: Vec<Row>,
    pub files: Vec<Arc<str>>,
    /// Row after row, in the workload's order.
    pub(crate) sizes: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub variant: u32,
    pub file: u32,
    pub line: u64,
    /// May be exactly zero.
    pub latency_ms: f64,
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
    pub(crate) fn empty() -> Self {
        let (key, workload) = (Key::default(), generic::workload(&Observed::default()));
        let (summary, op_names, levels, variants, rows, files, sizes) = Default::default();
        Self { key, summary, op_names, sheet: None, workload, levels, variants, rows, files, sizes }
    }

    /// A sweep that has columns but no rows yet.
    pub fn with_columns(key: Key, workload: Workload, sheet: Option<DataSheet>) -> Self {
        Self { key, levels: vec![Vec::new(); workload.categories.len()], workload, sheet, ..Self::empty() }
    }

    pub fn push(&mut self, row: Row, sizes: &[f64]) {
        self.rows.push(row);
        self.sizes.extend(sizes);
    }

    pub fn sizes(&self, row: usize) -> &[f64] {
        let width = self.workload.sizes.len();
        &self.sizes[row * width..(row + 1) * width]
    }

    pub fn levels_of(&self, variant: usize) -> impl Iterator<Item = &Level> {
        self.levels.iter().zip(&self.variants[variant]).map(|(levels, &level)| &levels[usize::from(level)])
    }

    pub fn keys_of(&self, variant: usize) -> Vec<String> {
        self.levels_of(variant).map(|level| level.key.clone()).collect()
    }

    /// A variant's categories, as columns and values.
    pub fn categories_of(&self, variant: usize) -> impl Iterator<Item = (&str, &str)> {
        self.workload
            .categories
            .iter()
            .zip(self.levels_of(variant))
            .map(|(category, level)| (category.name.as_str(), level.spelling.as_str()))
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

    /// `file:line`
    pub fn place(&self, row: usize) -> String {
        format!("{}:{}", self.files[self.rows[row].file as usize], self.rows[row].line)
    }

    /// Gives a function that writes a configuration as `column=value`, for the columns that vary.
    pub fn describer(&self) -> impl Fn(usize, &[f64]) -> String {
        let varies = |size: usize| (0..self.rows.len()).any(|row| self.sizes(row)[size] != self.sizes(0)[size]);
        let varying: Vec<usize> = (0..self.workload.sizes.len()).filter(|&size| varies(size)).collect();
        move |variant, sizes| {
            let categories = self.categories_of(variant).zip(&self.levels).filter(|(_, levels)| levels.len() > 1);
            let categories = categories.map(|((column, value), _)| format!("{column}={value}"));
            let sizes = varying.iter().map(|&size| format!("{}={}", self.workload.sizes[size].name, sizes[size]));
            categories.chain(sizes).collect::<Vec<_>>().join(" ")
        }
    }

    /// Orders rows by variant, then by each size's magnitude.
    pub fn compare_rows(&self, a: usize, b: usize) -> Ordering {
        let sizes = self.workload.sizes.iter().zip(self.sizes(a)).zip(self.sizes(b));
        let mut orders = sizes.map(|((size, &a), &b)| size.magnitude(a).total_cmp(&size.magnitude(b)));
        self.rows[a]
            .variant
            .cmp(&self.rows[b].variant)
            .then_with(|| orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
    }

    /// The configurations with a latency above zero, in an order that the rows' order doesn't affect.
    pub fn configurations(&self) -> Vec<Configuration> {
        let mut order: Vec<usize> = (0..self.rows.len()).filter(|&row| self.rows[row].latency_ms > 0.0).collect();
        order.sort_by(|&a, &b| {
            self.compare_rows(a, b).then(self.rows[a].latency_ms.total_cmp(&self.rows[b].latency_ms))
        });
        let repeats = order.chunk_by(|&a, &b| self.compare_rows(a, b).is_eq());
        repeats
            .map(|rows| Configuration {
                rows: rows.to_vec(),
                latency_ms: median(rows.iter().map(|&row| self.rows[row].latency_ms)),
            })
            .collect()
    }

    /// The slowest of a configuration's repeats over the fastest, less 1. `None` without repeats.
    pub fn gap(&self, configuration: &Configuration) -> Option<f64> {
        let [fastest, .., slowest] = configuration.rows[..] else { return None };
        Some(self.rows[slowest].latency_ms / self.rows[fastest].latency_ms - 1.0)
    }

    /// The median gap between repeats, if there are any.
    pub fn noise(&self, configurations: &[Configuration]) -> Option<f64> {
        Some(median(configurations.iter().filter_map(|configuration| self.gap(configuration))))
            .filter(|noise| noise.is_finite())
    }

    /// A sweep of these rows alone. It knows no category that only the other rows have.
    pub fn subset(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let Self { key, summary, op_names, workload, files, .. } = self;
        let (key, summary, op_names, workload, files) =
            (key.clone(), summary.clone(), op_names.clone(), workload.clone(), files.clone());
        let mut subset = Self { key, summary, op_names, sheet: self.sheet, workload, files, ..Self::empty() };
        rows.into_iter().for_each(|row| subset.push(self.rows[row], self.sizes(row)));
        subset.index_variants(&self.spellings());
        subset
    }

    /// Adds the rows of a sweep that has the same columns.
    pub fn append(&mut self, other: &Self) {
        let mut spellings = self.spellings();
        let (variants, files) = (spellings.len() as u32, self.files.len() as u32);
        spellings.extend(other.spellings());
        for (index, row) in other.rows.iter().enumerate() {
            self.push(Row { variant: row.variant + variants, file: row.file + files, ..*row }, other.sizes(index));
        }
        self.key = settled_spelling(&self.key, other.key.clone());
        self.files.extend(other.files.iter().cloned());
        self.op_names.extend(other.op_names.iter().cloned());
        self.op_names.sort();
        self.op_names.dedup();
        self.index_variants(&spellings);
    }

    pub fn spellings(&self) -> Vec<Vec<String>> {
        (0..self.variants.len())
            .map(|variant| self.levels_of(variant).map(|level| level.spelling.clone()).collect())
            .collect()
    }

    /// Sets the levels and variants, when each row's `variant` is an index into `spellings`.
    pub fn index_variants(&mut self, spellings: &[Vec<String>]) {
        let mut used = vec![false; spellings.len()];
        self.rows.iter().for_each(|row| used[row.variant as usize] = true);
        let in_use = || spellings.iter().zip(&used).filter(|(_, used)| **used).map(|(spelling, _)| spelling);
        let categories = &self.workload.categories;
        let levels_in = |(index, category): (usize, &kernelcast_features::Category)| {
            let level = |spelling: &Vec<String>| Level {
                key: level_key(&category.name, &spelling[index]),
                spelling: spelling[index].clone(),
            };
            let mut levels: Vec<Level> = in_use().map(level).collect();
            levels.sort();
            levels.dedup_by(|next, kept| next.key == kept.key);
            levels
        };
        self.levels = categories.iter().enumerate().map(levels_in).collect();
        let indices = |spelling: &Vec<String>| -> Vec<u16> {
            let keys = categories.iter().zip(spelling).map(|(category, spelling)| level_key(&category.name, spelling));
            keys.zip(&self.levels).map(|(key, levels)| levels.partition_point(|level| level.key < key) as u16).collect()
        };
        self.variants = in_use().map(indices).collect();
        self.variants.sort();
        self.variants.dedup();
        let renumbered: Vec<u32> = spellings
            .iter()
            .map(indices)
            .map(|own| self.variants.partition_point(|variant| *variant < own) as u32)
            .collect();
        self.rows.iter_mut().for_each(|row| row.variant = renumbered[row.variant as usize]);
    }
}
