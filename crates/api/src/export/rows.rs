//! The rows of an export: those that were measured, and those that a model adds.

use crate::refusal::Refusal;
use crate::store;
use crate::warning::Warning;
use kernelcast_features::names::Spellings;
use kernelcast_features::{Key, size_bits};
use kernelcast_predictor::{Models, Note, Prepared};
use kernelcast_sweep::aiconfigurator_export::spelling;
use kernelcast_sweep::{Sweep, Table, audit};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

/// By column.
type Cells = BTreeMap<String, String>;

pub(super) struct ExportRow {
    /// Shared by the rows of a curve, whose own sizes come on top.
    pub common: Rc<Cells>,
    pub sizes: Vec<(String, f64)>,
    pub latency_ms: f64,
    pub origin: Origin,
}

/// Where rows collide, the first of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Measured,
    Predicted,
    PredictedWithNote,
}

impl ExportRow {
    pub fn cell(&self, column: &str) -> String {
        match self.sizes.iter().find(|(name, _)| name == column) {
            Some((_, size)) => size.to_string(),
            None => self.common.get(column).cloned().unwrap_or_default(),
        }
    }
}

/// Makes the rows of one sweep.
pub(super) struct RowMaker<'a> {
    models: &'a Models,
    model: &'a Key,
    sweep: &'a Sweep,
    /// The tables that the sweep was read from.
    tables: &'a [Table],
    /// By the keys of the categories' values.
    prepared: HashMap<Vec<String>, Result<Prepared, Refusal>>,
    /// Those keys, and the bits of the sizes.
    seen: HashSet<(Vec<String>, Vec<u64>)>,
    pub rows: Vec<ExportRow>,
    pub left_out: Vec<Warning>,
}

impl<'a> RowMaker<'a> {
    pub fn new(models: &'a Models, model: &'a Key, sweep: &'a Sweep, tables: &'a [Table]) -> Self {
        let (prepared, seen, rows, left_out) = Default::default();
        Self { models, model, sweep, tables, prepared, seen, rows, left_out }
    }

    pub fn add_measured_and_holes(&mut self) {
        let (sweep, tables) = (self.sweep, self.tables);
        let mut curves: HashMap<(u32, Vec<u64>), Rc<Cells>> = HashMap::new();
        let mut cells_of_curve = |row: usize| {
            let curve = (sweep.rows[row].variant, size_bits(&sweep.sizes(row)[..sweep.workload.size_axis()]));
            curves.entry(curve).or_insert_with(|| Rc::new(cells_of(tables, sweep, row))).clone()
        };
        for configuration in sweep.configurations() {
            let row = configuration.rows[0];
            self.add(cells_of_curve(row), sweep.sizes(row), Some(configuration.latency_ms));
        }
        if sweep.workload.may_cost_nothing {
            for row in (0..sweep.rows.len()).filter(|&row| sweep.rows[row].latency_ms == 0.0) {
                self.add(cells_of_curve(row), sweep.sizes(row), Some(0.0));
            }
        }
        for hole in audit::holes(sweep) {
            self.add(cells_of_curve(hole.after_row), &hole.sizes, None);
        }
    }

    /// Adds doublings of one size to each curve along it, and then the value itself.
    pub fn extend_curves(&mut self, size: usize, up_to: f64) {
        let mut ends: BTreeMap<_, (Rc<Cells>, Vec<f64>)> = BTreeMap::new();
        for row in &self.rows {
            let sizes: Vec<f64> = row.sizes.iter().map(|(_, value)| *value).collect();
            let mut other_sizes = size_bits(&sizes);
            other_sizes.remove(size);
            let curve = (self.category_keys(&row.common), other_sizes);
            let (_, end) = ends.entry(curve).or_insert((row.common.clone(), sizes.clone()));
            end[size] = end[size].max(sizes[size]);
        }
        let column = &self.sweep.workload.sizes[size];
        for (common, mut sizes) in ends.into_values() {
            while column.magnitude(sizes[size]) < column.magnitude(up_to) {
                sizes[size] = column.value(2.0 * column.magnitude(sizes[size])).min(up_to);
                self.add(common.clone(), &sizes, None);
            }
        }
    }

    /// A candidate takes the device, the framework and what it leaves out from the sweep's first row.
    pub fn add_candidates(&mut self, table: &Table, candidates: &Sweep) {
        let (sweep, first_row) = (self.sweep, cells_of(self.tables, self.sweep, 0));
        let has_several_values = |column: &str| {
            sweep.workload.category_index(column).is_some_and(|category| sweep.category_values[category].len() > 1)
        };
        for row in 0..candidates.rows.len() {
            let mut cells = cells_of(std::slice::from_ref(table), candidates, row);
            cells.retain(|column, _| {
                first_row.contains_key(column) && !["device", "framework", "version"].contains(&column.as_str())
            });
            for (column, cell) in first_row.iter().filter(|(column, _)| !has_several_values(column)) {
                cells.entry(column.clone()).or_insert_with(|| cell.clone());
            }
            let number = |name: &str| cells.get(name).and_then(|cell| cell.parse().ok()).unwrap_or(f64::NAN);
            let sizes: Vec<f64> = sweep.workload.sizes.iter().map(|size| number(&size.name)).collect();
            self.add(Rc::new(cells), &sizes, None);
        }
    }

    fn category_keys(&self, cells: &Cells) -> Vec<String> {
        let cell = |name: &str| cells.get(name).map_or("", String::as_str);
        let categories = self.sweep.workload.categories.iter().zip(&self.sweep.spellings);
        categories.map(|(category, spellings)| spellings.key(cell(&category.name))).collect()
    }

    /// Adds a row unless it is there already, and predicts its latency unless that is given.
    fn add(&mut self, common: Rc<Cells>, sizes: &[f64], measured_ms: Option<f64>) {
        let keys = self.category_keys(&common);
        if !self.seen.insert((keys.clone(), size_bits(sizes))) {
            return;
        }
        let latency = match measured_ms {
            Some(latency_ms) => Ok((latency_ms, Origin::Measured)),
            None => self.predict(keys, sizes),
        };
        let names = self.sweep.workload.sizes.iter().map(|size| size.name.clone());
        let sizes = names.zip(sizes.iter().copied()).collect();
        match latency {
            Ok((latency_ms, origin)) => self.rows.push(ExportRow { common, sizes, latency_ms, origin }),
            Err(reason) => self.left_out.push(Warning::NoRow { model: self.sweep.key.id(), sizes, reason }),
        }
    }

    fn predict(&mut self, keys: Vec<String>, sizes: &[f64]) -> Result<(f64, Origin), Refusal> {
        let workload = &self.sweep.workload;
        let prepared = self.prepared.entry(keys).or_insert_with_key(|keys| {
            let names = workload.categories.iter().map(|category| category.name.as_str());
            let fixed: Vec<(&str, &str)> = names.zip(keys.iter().map(String::as_str)).collect();
            let free: Vec<&str> = workload.sizes.iter().map(|size| size.name.as_str()).collect();
            Ok(store::prepare(self.models, self.model, &fixed, &free)?)
        });
        let answer = prepared.as_ref().map_err(Refusal::clone)?.answer(sizes)?;
        let latency_ms = if answer.notes().any(|note| note == Note::NoCost) { 0.0 } else { answer.latency_ms };
        Ok((latency_ms, if answer.has_note() { Origin::PredictedWithNote } else { Origin::Predicted }))
    }
}

/// A row's cells but for what was measured: its labels from its table, and the rest from the sweep.
fn cells_of(tables: &[Table], sweep: &Sweep, index: usize) -> Cells {
    let (row, mut cells) = (sweep.rows[index], Vec::new());
    for table in tables.iter().filter(|table| table.name == sweep.files[row.file as usize]) {
        for (column, cell) in table.column_names().zip(table.cells(table.row_at(row.line))) {
            if sweep.workload.labels.iter().any(|label| label == column) {
                cells.push((column, cell.to_owned()));
            }
        }
    }
    cells.extend(sweep.cells(row.variant as usize, sweep.sizes(index)));
    let filled = cells.into_iter().filter(|(_, cell)| !cell.is_empty());
    // The loader's spellings would merge values that this sweep keeps apart.
    let is_kept_apart = |column: &str| {
        sweep
            .workload
            .category_index(column)
            .is_some_and(|category| sweep.spellings[category] != Spellings::of_column(column))
    };
    let spell = |column: &str, cell: String| if is_kept_apart(column) { cell } else { spelling(column, &cell) };
    filled.map(|(column, cell)| (column.to_owned(), spell(column, cell))).collect()
}
