//! The rows of an export: those that were measured, and those that a model adds.

use kernelcast_predictor::{Models, Prepared};
use kernelcast_sweep::{Sweep, Table, aiconfigurator, audit};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

/// A row to write.
pub struct Line {
    /// Shared by the rows of a curve, whose own cells come on top.
    pub common: Rc<BTreeMap<String, String>>,
    pub sizes: Vec<(String, f64)>,
    pub latency_ms: f64,
    pub origin: Origin,
}

/// Where rows collide, the first of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Measured,
    Predicted,
    PredictedWithNote,
}

/// Makes the rows of one sweep.
pub struct Exporter<'a> {
    models: &'a Models,
    model_id: String,
    sweep: &'a Sweep,
    prepared: HashMap<Vec<String>, Result<Prepared, String>>,
    written: HashSet<(Vec<String>, Vec<u64>)>,
    pub lines: Vec<Line>,
    pub refusals: Vec<String>,
}

/// A row's cells but for what was measured: its table's own, under the sweep's checked ones.
fn cells_of(tables: &[Table], sweep: &Sweep, index: usize) -> BTreeMap<String, String> {
    let row = sweep.rows[index];
    let labels = tables.iter().filter(|table| table.name == sweep.files[row.file as usize]).flat_map(|table| {
        let cells = table.column_names().zip(table.cells(table.row_at(row.line)));
        cells
            .filter(|(column, _)| sweep.workload.labels.iter().any(|label| label == column))
            .map(|(column, cell)| (column, cell.to_owned()))
    });
    let cells =
        labels.chain(sweep.cells(row.variant as usize, sweep.sizes(index))).filter(|(_, cell)| !cell.is_empty());
    cells.map(|(column, cell)| (column.to_owned(), aiconfigurator::spelling(column, &cell))).collect()
}

impl<'a> Exporter<'a> {
    pub fn new(models: &'a Models, model: usize, sweep: &'a Sweep) -> Self {
        let model_id = models.ids().nth(model).unwrap_or_default().to_owned();
        let (prepared, written, lines, refusals) = Default::default();
        Self { models, model_id, sweep, prepared, written, lines, refusals }
    }

    /// The measured rows, the holes between them, and the extensions.
    pub fn add_own(&mut self, tables: &[Table], extensions: &[(String, f64)]) {
        let sweep = self.sweep;
        let axis = sweep.workload.size_axis();
        let mut curves: HashMap<(u32, Vec<u64>), Rc<_>> = HashMap::new();
        let mut common = |row: usize| {
            let curve = (sweep.rows[row].variant, sweep.sizes(row)[..axis].iter().map(|size| size.to_bits()).collect());
            curves.entry(curve).or_insert_with(|| Rc::new(cells_of(tables, sweep, row))).clone()
        };
        let measured =
            sweep.configurations().into_iter().map(|configuration| (configuration.rows[0], configuration.latency_ms));
        let free = (0..sweep.rows.len())
            .filter(|&row| sweep.rows[row].latency_ms == 0.0 && sweep.workload.generic)
            .map(|row| (row, 0.0));
        measured.chain(free).for_each(|(row, latency_ms)| self.add(common(row), sweep.sizes(row), Some(latency_ms)));
        audit::holes(sweep).iter().for_each(|hole| self.add(common(hole.after_row), &hole.sizes, None));
        for (column, value) in extensions {
            sweep.workload.size_index(column).into_iter().for_each(|size| self.extend(size, *value));
        }
    }

    fn extend(&mut self, size: usize, up_to: f64) {
        let column = &self.sweep.workload.sizes[size];
        let mut ends: BTreeMap<_, (Rc<_>, Vec<f64>)> = BTreeMap::new();
        for line in &self.lines {
            let sizes: Vec<f64> = line.sizes.iter().map(|(_, value)| *value).collect();
            let others: Vec<u64> = sizes
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != size)
                .map(|(_, value)| value.to_bits())
                .collect();
            let end =
                ends.entry((self.categories(&line.common), others)).or_insert((line.common.clone(), sizes.clone()));
            end.1[size] = end.1[size].max(sizes[size]);
        }
        for (common, mut sizes) in ends.into_values() {
            while column.magnitude(sizes[size]) < column.magnitude(up_to) {
                sizes[size] = column.value(2.0 * column.magnitude(sizes[size])).min(up_to);
                self.add(common.clone(), &sizes, None);
            }
        }
    }

    pub fn add_candidates(&mut self, tables: &[Table], table: &Table, added: &Sweep) {
        let (sweep, own) = (self.sweep, cells_of(tables, self.sweep, 0));
        let settled = |column: &str| {
            sweep.workload.category_index(column).is_none_or(|category| sweep.levels[category].len() == 1)
        };
        for row in 0..added.rows.len() {
            let mut cells = cells_of(std::slice::from_ref(table), added, row);
            cells.retain(|column, _| {
                own.contains_key(column) && !["device", "framework", "version"].contains(&column.as_str())
            });
            cells.extend(
                own.iter()
                    .filter(|(column, _)| settled(column) && !cells.contains_key(*column))
                    .map(|(column, cell)| (column.clone(), cell.clone()))
                    .collect::<Vec<_>>(),
            );
            let sizes: Vec<f64> = sweep
                .workload
                .sizes
                .iter()
                .map(|size| cells.get(&size.name).and_then(|cell| cell.parse().ok()).unwrap_or(f64::NAN))
                .collect();
            self.add(Rc::new(cells), &sizes, None);
        }
    }

    /// The level keys of these cells.
    fn categories(&self, cells: &BTreeMap<String, String>) -> Vec<String> {
        let key =
            |name: &String| kernelcast_features::text::level_key(name, cells.get(name).map_or("", String::as_str));
        self.sweep.workload.categories.iter().map(|category| key(&category.name)).collect()
    }

    /// Adds a row unless it is there already, and predicts its latency unless that is given.
    fn add(&mut self, common: Rc<BTreeMap<String, String>>, sizes: &[f64], measured_ms: Option<f64>) {
        let (workload, categories) = (&self.sweep.workload, self.categories(&common));
        if !self.written.insert((categories.clone(), sizes.iter().map(|size| size.to_bits()).collect())) {
            return;
        }
        let named = workload.sizes.iter().zip(sizes).map(|(size, &value)| (size.name.clone(), value)).collect();
        let answer =
            measured_ms.map(|ms| Ok((ms, Origin::Measured))).unwrap_or_else(|| self.predict(categories, sizes));
        match answer {
            Ok((latency_ms, origin)) => self.lines.push(Line { common, sizes: named, latency_ms, origin }),
            Err(why) => self.refusals.push(format!("{}: no row for {named:?}: {why}", self.sweep.key)),
        }
    }

    fn predict(&mut self, categories: Vec<String>, sizes: &[f64]) -> Result<(f64, Origin), String> {
        let workload = &self.sweep.workload;
        let prepared = self.prepared.entry(categories).or_insert_with_key(|keys| {
            let fixed =
                workload.categories.iter().zip(keys).map(|(category, key)| (category.name.as_str(), key.as_str()));
            let free: Vec<&str> = workload.sizes.iter().map(|size| size.name.as_str()).collect();
            self.models
                .prepare(&fixed.chain([("model_id", self.model_id.as_str())]).collect::<Vec<_>>(), &free)
                .map_err(|error| error.to_string())
        });
        let prepared = prepared.as_ref().map_err(String::clone)?;
        let answer = prepared.answer(sizes).map_err(|error| error.to_string())?;
        let free = prepared.note(&answer).starts_with("no_cost");
        let origin = if answer.has_note() { Origin::PredictedWithNote } else { Origin::Predicted };
        Ok((if free { 0.0 } else { answer.latency_ms }, origin))
    }
}
