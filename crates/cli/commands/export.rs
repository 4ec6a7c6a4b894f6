//! `kernelcast export`

use super::{Done, protect_inputs};
use crate::arguments::Export;
use crate::error::Error;
use crate::terminal::{tell, warn, warn_of};
use crate::workflow::{model_for, open_models, require_sweeps};
use kernelcast_features::device::{DataSheet, can_mean};
use kernelcast_features::text::fold;
use kernelcast_features::{KERNEL, Key};
use kernelcast_predictor::{Models, Prepared};
use kernelcast_sweep::aiconfigurator::{self, Destination};
use kernelcast_sweep::{
    Collection, Format, Kind, Layout, Output, Sweep, Table, TableWriter, audit, columns, table_files,
};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

/// A row to write.
struct Line {
    /// Shared by the rows of a curve, whose own cells come on top.
    common: Rc<BTreeMap<String, String>>,
    sizes: Vec<(String, f64)>,
    latency_ms: f64,
    /// Measured, predicted, or predicted with a warning: where rows collide, the first of these wins.
    doubt: u8,
}

#[derive(Default)]
struct File {
    headers: Vec<String>,
    lines: Vec<Line>,
}

/// Makes the rows of one sweep.
struct Exporter<'a> {
    models: &'a Models,
    model_id: String,
    sweep: &'a Sweep,
    prepared: HashMap<Vec<String>, Result<Prepared, String>>,
    written: HashSet<(Vec<String>, Vec<u64>)>,
    lines: Vec<Line>,
    refusals: Vec<String>,
}

pub fn run(arguments: &Export) -> Result<Done, Error> {
    let (layout, models) = (arguments.layout.layout()?, open_models(&arguments.models)?);
    let tables = table_files(&arguments.tables)?.iter().map(|path| Table::open(path)).collect::<Result<Vec<_>, _>>()?;
    let mut collection = require_sweeps(Collection::join(
        tables.iter().map(|table| Collection::of_table(table, &layout)).collect(),
        &layout,
    )?)?;
    let mut candidates =
        arguments.add.as_deref().map(|path| read_candidates(path, &layout, &collection.sweeps)).transpose()?;
    candidates.iter_mut().for_each(|(_, added)| collection.report.absorb(std::mem::take(&mut added.report)));
    warn_of(&collection.report);
    let sweeps = &collection.sweeps;
    if let Some((column, _)) = arguments
        .extend
        .iter()
        .find(|(column, _)| sweeps.iter().all(|sweep| sweep.workload.size_index(column).is_none()))
    {
        return Err(Error::usage(format!("--extend: no table has a size `{column}`")));
    }

    let mut left_out: Vec<String> = Vec::new();
    let added = || candidates.iter().flat_map(|(table, added)| added.sweeps.iter().map(move |sweep| (table, sweep)));
    let homeless = added().filter(|(_, added)| !sweeps.iter().any(|sweep| belongs(&added.key, &sweep.key)));
    left_out.extend(
        homeless.map(|(table, added)| {
            format!("{}: {} rows for {} match no table", table.name, added.rows.len(), added.key)
        }),
    );
    let mut files: BTreeMap<Destination, (File, &Sweep)> = BTreeMap::new();
    for sweep in sweeps {
        let kernels = sweep.workload.category_index(KERNEL).map_or(&[][..], |kernel| &sweep.levels[kernel]);
        let destination = match aiconfigurator::destination(&sweep.key, kernels) {
            Ok(destination) => destination,
            Err(why) => {
                left_out.push(format!("skipped {}: {why}", sweep.key));
                continue;
            }
        };
        let mut exporter = Exporter::new(&models, sweep)?;
        exporter.add_own(&tables, &arguments.extend);
        added()
            .filter(|(_, added)| belongs(&added.key, &sweep.key))
            .for_each(|(table, added)| exporter.add_candidates(&tables, table, added));
        left_out.append(&mut exporter.refusals);
        let (file, first) = files.entry(destination).or_insert((File::default(), sweep));
        if first.key.op == sweep.key.op && first.key != sweep.key {
            return Err(Error::refused(format!(
                "{} and {} would be one table; export one, or pool them with --source",
                first.key, sweep.key
            )));
        }
        file.take(exporter.lines);
    }
    left_out.iter().for_each(warn);
    if files.is_empty() {
        return Err(Error::refused("nothing to export"));
    }
    let inputs: Vec<_> = arguments.tables.iter().chain(&arguments.add).cloned().collect();
    files
        .keys()
        .try_for_each(|destination| protect_inputs(Some(&arguments.output.join(&destination.path)), &inputs))?;
    let nccl_version = sweeps.iter().find(|sweep| sweep.key.op == "nccl").map(|sweep| sweep.key.version.as_str());
    for (destination, (file, sweep)) in files {
        file.write(&arguments.output, &destination)?;
        write_system_file(&arguments.output, &destination.system, sweep.sheet, nccl_version)?;
    }
    Ok(Done::wholly_if(left_out.is_empty() && collection.report.is_complete()))
}

fn read_candidates(path: &Path, layout: &Layout, sweeps: &[Sweep]) -> Result<(Table, Collection), Error> {
    let table = Table::open(path)?;
    // Candidates for a single sweep need not repeat what it is.
    let unnamed = |names: &[&str]| sweeps.len() == 1 && !table.column_names().any(|name| names.contains(&name));
    let device = layout.device.clone().or(unnamed(&columns::DEVICE).then(|| sweeps[0].key.device.clone()));
    let op = layout.op.clone().or(unnamed(&columns::OP).then(|| sweeps[0].key.op.clone()));
    let found = Collection::of_table(&table, &Layout { unmeasured: true, device, op, ..layout.clone() })?;
    Ok((table, found))
}

fn belongs(added: &Key, own: &Key) -> bool {
    let agrees = |added: &str, own: &str| added.is_empty() || fold(added) == fold(own);
    added.op == own.op
        && can_mean(&added.device, &own.device)
        && agrees(&added.framework, &own.framework)
        && agrees(&added.version, &own.version)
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
    fn new(models: &'a Models, sweep: &'a Sweep) -> Result<Self, Error> {
        let model_id = models.ids().nth(model_for(models, sweep)?).unwrap_or_default().to_owned();
        let (prepared, written, lines, refusals) = Default::default();
        Ok(Self { models, model_id, sweep, prepared, written, lines, refusals })
    }

    /// The measured rows, the holes between them, and the extensions.
    fn add_own(&mut self, tables: &[Table], extensions: &[(String, f64)]) {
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

    fn add_candidates(&mut self, tables: &[Table], table: &Table, added: &Sweep) {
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
        let answer = measured_ms.map(|ms| Ok((ms, 0))).unwrap_or_else(|| self.predict(categories, sizes));
        match answer {
            Ok((latency_ms, doubt)) => self.lines.push(Line { common, sizes: named, latency_ms, doubt }),
            Err(why) => self.refusals.push(format!("{}: no row for {named:?}: {why}", self.sweep.key)),
        }
    }

    fn predict(&mut self, categories: Vec<String>, sizes: &[f64]) -> Result<(f64, u8), String> {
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
        Ok((if free { 0.0 } else { answer.latency_ms }, 1 + u8::from(answer.has_note())))
    }
}

impl File {
    fn take(&mut self, lines: Vec<Line>) {
        for column in lines.iter().flat_map(|line| line.common.keys()) {
            if !self.headers.contains(column) {
                self.headers.push(column.clone());
            }
        }
        self.lines.extend(lines);
    }

    fn write(mut self, root: &Path, destination: &Destination) -> Result<(), Error> {
        // The loader ignores `kernel_source` in most tables, so the row that should win must come in its turn.
        self.lines.sort_by(|a, b| a.doubt.cmp(&b.doubt).then(a.latency_ms.total_cmp(&b.latency_ms)));
        if destination.last_row_wins {
            self.lines.reverse();
        }
        let cell = |line: &Line, column: &String| {
            let size = line.sizes.iter().find(|(name, _)| name == column).map(|(_, value)| value.to_string());
            size.or_else(|| line.common.get(column).cloned()).unwrap_or_default()
        };
        let kind = |column: &String| {
            let cells: Vec<String> = self.lines.iter().map(|line| cell(line, column)).collect();
            (column.clone(), Kind::of(column, cells.iter().map(String::as_str)))
        };
        let added = [("latency".to_owned(), Kind::Float), (columns::PREDICTED.to_owned(), Kind::Boolean)];
        let path = root.join(&destination.path);
        path.parent().map(std::fs::create_dir_all).transpose().map_err(|error| Error::writing(&path, error))?;
        let mut writer =
            TableWriter::create(Some(&path), Format::Parquet, self.headers.iter().map(kind).chain(added).collect())?;
        for line in &self.lines {
            let cells: Vec<String> = self
                .headers
                .iter()
                .map(|column| cell(line, column))
                .chain([line.latency_ms.to_string(), (line.doubt > 0).to_string()])
                .collect();
            writer.write(cells.iter().map(String::as_str))?;
        }
        writer.finish()?;
        let count = |doubts: &[u8]| self.lines.iter().filter(|line| doubts.contains(&line.doubt)).count();
        tell(format_args!("{}: {} measured and {} predicted rows", path.display(), count(&[0]), count(&[1, 2])));
        if count(&[2]) > 0 {
            warn(format_args!(
                "{} of those predictions come with a note, such as untested_distance; `kernelcast predict` shows it",
                count(&[2])
            ));
        }
        Ok(())
    }
}

fn write_system_file(
    root: &Path,
    system: &str,
    sheet: Option<DataSheet>,
    nccl_version: Option<&str>,
) -> Result<(), Error> {
    let path = root.join(format!("{system}.yaml"));
    match sheet {
        _ if path.exists() => {}
        Some(sheet) => Output::save(Some(&path), aiconfigurator::system_file(system, &sheet, nccl_version).as_bytes())?,
        None => warn(format_args!("AIConfigurator also needs {}; write it, or give --device-file", path.display())),
    }
    Ok(())
}
