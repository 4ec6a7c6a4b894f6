//! The steps of an export. All rows are made before any file is written.

use super::candidates::{Candidates, belongs};
use super::files::{TableFile, WrittenTable, write_system_file};
use super::rows::RowMaker;
use crate::error::Error;
use crate::inputs::Inputs;
use crate::store::model_for;
use crate::tables::{layout_for, require_size, sweeps_of};
use crate::warning::Warning;
use kernelcast_features::KERNEL;
use kernelcast_predictor::Models;
use kernelcast_sweep::aiconfigurator_export::{Destination, destination};
use kernelcast_sweep::{Collection, Report, Sweep, Table, TableLayout, table_files};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct ExportOptions<'a> {
    pub tables: &'a [PathBuf],
    pub layout: &'a TableLayout,
    /// They predict the rows that are added.
    pub models: &'a Models,
    /// A table of further configurations.
    pub candidates: Option<&'a Path>,
    /// Sizes, each with the value up to which every curve is extended.
    pub extend: &'a [(String, f64)],
}

/// Tables that are ready to be written.
pub struct Export {
    pub report: Report,
    /// Each names rows or a sweep that the export lacks.
    pub left_out: Vec<Warning>,
    pub warnings: Vec<Warning>,
    files: BTreeMap<Destination, TableFile>,
    inputs: Inputs,
}

impl Export {
    pub fn new(options: &ExportOptions) -> Result<Self, Error> {
        let tables =
            table_files(options.tables)?.iter().map(|path| Table::open(path)).collect::<Result<Vec<_>, _>>()?;
        let layout = layout_for(options.layout, Some(options.models));
        let Collection { sweeps, mut report } = sweeps_of(&tables, &layout)?;
        let read = |path| Candidates::read(path, &layout, &sweeps, &mut report);
        let candidates = options.candidates.map(read).transpose()?;
        for (column, _) in options.extend {
            let sizes = |sweep: &Sweep| sweep.workload.sizes.iter().map(|size| size.name.clone()).collect();
            require_size("--extend", column, &sweeps, sizes)?;
        }

        let mut export = Self {
            report,
            left_out: Vec::new(),
            warnings: Vec::new(),
            files: BTreeMap::new(),
            inputs: Inputs {
                files: options.tables.iter().cloned().chain(options.candidates.map(Path::to_owned)).collect(),
                ..Inputs::default()
            },
        };
        if let Some(Candidates { table, sweeps: added }) = &candidates {
            for added in added.iter().filter(|added| !sweeps.iter().any(|sweep| belongs(&added.key, &sweep.key))) {
                let (table, rows, model) = (table.name.to_string(), added.rows.len(), added.key.id());
                export.left_out.push(Warning::UnmatchedCandidates { table, rows, model });
            }
        }
        for sweep in &sweeps {
            export.add(sweep, &tables, candidates.as_ref(), options)?;
        }
        Ok(export)
    }

    fn add(
        &mut self,
        sweep: &Sweep,
        tables: &[Table],
        candidates: Option<&Candidates>,
        options: &ExportOptions,
    ) -> Result<(), Error> {
        let kernels = sweep.workload.category_index(KERNEL).map_or(&[][..], |kernel| &sweep.category_values[kernel]);
        let source = std::path::absolute(&*sweep.files[0]).unwrap_or_default();
        let destination = match destination(&sweep.key, kernels, &source) {
            Ok(destination) => destination,
            Err(reason) => {
                self.left_out.push(Warning::NoDestination { model: sweep.name(), reason });
                return Ok(());
            }
        };
        let model = model_for(options.models, &sweep.key)?;
        let mut maker = RowMaker::new(options.models, &model.metadata().key, sweep, tables);
        maker.add_measured_and_holes();
        for (column, up_to) in options.extend {
            if let Some(size) = sweep.workload.size_index(column) {
                maker.extend_curves(size, *up_to);
            }
        }
        match candidates {
            Some(Candidates { table, sweeps }) => {
                for added in sweeps.iter().filter(|added| belongs(&added.key, &sweep.key)) {
                    maker.add_candidates(table, added);
                }
            }
            None if !model.as_kernel().is_some_and(|model| model.grid.gridded) => {
                self.warnings.push(Warning::NoGrid(sweep.key.id()))
            }
            None => {}
        }
        self.left_out.append(&mut maker.left_out);

        let file = self.files.entry(destination).or_insert_with(|| TableFile::new(sweep));
        // One table can have rows of several versions, and they go back into one.
        if file.first_key.op == sweep.key.op && file.first_key != sweep.key && file.source != sweep.files[0] {
            return Err(Error::SameDestination { first: file.first_key.id(), second: sweep.key.id() });
        }
        file.append(maker.rows);
        Ok(())
    }

    /// Writes into a systems folder, and calls `on_written` after each table. Unless `replace` is set, it first checks
    /// that no table there would lose measurements.
    pub fn write(self, folder: &Path, replace: bool, mut on_written: impl FnMut(WrittenTable)) -> Result<(), Error> {
        if self.files.is_empty() {
            return Err(Error::NothingToExport);
        }
        for (destination, file) in &self.files {
            let path = folder.join(&destination.path);
            self.inputs.protect(&[&path])?;
            if !replace {
                file.check_replacement(&path)?;
            }
        }
        let mut nccl_versions = BTreeMap::new();
        for destination in self.files.keys() {
            nccl_versions.extend(destination.nccl_version.clone().map(|version| (destination.system.clone(), version)));
        }
        for (destination, file) in self.files {
            let (sheet, system) = (file.sheet, &destination.system);
            let mut written = file.write(folder, &destination)?;
            let nccl_version = nccl_versions.get(system).map(String::as_str);
            written.warnings.extend(write_system_file(folder, system, sheet, nccl_version)?);
            on_written(written);
        }
        Ok(())
    }
}
