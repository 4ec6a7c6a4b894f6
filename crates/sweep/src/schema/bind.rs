//! Turns a group of text rows into a sweep of checked numbers.

use super::group::Group;
use super::layout::Target;
use super::observe::{Binding, Schema};
use crate::error::{Problem, TableError};
use crate::left_out::RowFault;
use crate::limits;
use crate::profiles::aiconfigurator::PHASE_COLUMN;
use crate::report::Report;
use crate::sweep::{Row, Sweep};
use crate::table::Column;
use crate::warning::Warning;
use kernelcast_features::{Size, Workload};
use std::collections::HashMap;

impl Schema<'_> {
    pub fn sweep(&self, group: &Group, report: &mut Report) -> Result<Sweep, TableError> {
        let table = self.table;
        let Binding { workload, observed, summary } = self.bind(group, &mut report.warnings)?;
        let column = |name: &str| table.column(name).filter(|_| observed.has(name));
        let size_columns: Vec<_> = workload.sizes.iter().map(|size| column(&size.name)).collect();
        let category_columns: Vec<_> = workload.categories.iter().map(|category| column(&category.name)).collect();

        let mut sweep = Sweep::with_columns(group.key.clone(), workload, observed.sheet);
        sweep.summary = summary.to_owned();
        sweep.op_names = group.op_names.iter().cloned().collect();
        sweep.files = vec![table.name.clone()];

        // Rows that have the same cells in every category, and the same target, share an entry in `spellings`.
        let mut variants: HashMap<(usize, Vec<u32>), u32> = HashMap::new();
        let (mut spellings, mut sizes) = (Vec::new(), Vec::new());
        for &row in &group.rows {
            for (index, target) in self.targets.iter().enumerate() {
                let checked = self.read_sizes(&sweep.workload, &size_columns, row, &mut sizes);
                let latency_ms = match checked.and_then(|()| self.latency_ms(target, row, report)) {
                    Ok(latency_ms) => latency_ms,
                    Err(fault) => {
                        report.left_out.push(table.left_out(row, fault));
                        continue;
                    }
                };
                if latency_ms == 0.0 {
                    report.left_out.push(table.left_out(row, RowFault::ZeroLatency));
                }
                let codes = category_columns.iter().flatten().map(|column| column.codes[row]).collect();
                let variant = *variants.entry((index, codes)).or_insert_with(|| {
                    spellings.push(read_categories(&sweep.workload, &category_columns, target, row));
                    spellings.len() as u32 - 1
                });
                sweep.push(Row { variant, file: 0, line: table.lines[row], latency_ms }, &sizes);
            }
        }
        sweep.index_variants(&spellings);
        if sweep.variants.len() > limits::VARIANTS {
            let problem = Problem::over("combinations of categories in one model", limits::VARIANTS as u64);
            return Err(problem.in_file(&table.name));
        }
        if self.layout.formula.is_some() {
            self.check_work(&sweep)?;
        }
        Ok(sweep)
    }

    /// A user's term can be negative, or divide by zero.
    fn check_work(&self, sweep: &Sweep) -> Result<(), TableError> {
        let programs: Vec<_> =
            (0..sweep.variants.len()).map(|own| sweep.workload.program(&sweep.keys_of(own))).collect();
        for (index, row) in sweep.rows.iter().enumerate() {
            let value = programs[row.variant as usize].run_one(sweep.sizes(index));
            if let Some(term) = sweep.workload.terms.iter().find(|term| !(0.0..=f64::MAX).contains(&value(term.count)))
            {
                let problem = Problem::BadWork { term: term.name.clone(), count: value(term.count) };
                return Err(problem.at(&self.table.name, row.line));
            }
        }
        Ok(())
    }

    fn read_sizes(
        &self,
        workload: &Workload,
        columns: &[Option<&Column>],
        row: usize,
        sizes: &mut Vec<f64>,
    ) -> Result<(), RowFault> {
        sizes.clear();
        for (size, column) in workload.sizes.iter().zip(columns) {
            sizes.push(self.read_size(size, column.map_or("", |column| column.cell(row)))?);
        }
        let Some(rule) = workload.broken_rule(sizes) else { return Ok(()) };
        let (smaller, larger) = (usize::from(rule.smaller), usize::from(rule.larger));
        Err(RowFault::ImpossibleShape {
            smaller: workload.sizes[smaller].name.clone(),
            smaller_value: sizes[smaller],
            larger: workload.sizes[larger].name.clone(),
            larger_value: sizes[larger],
        })
    }

    fn read_size(&self, size: &Size, cell: &str) -> Result<f64, RowFault> {
        let bad = |expected| RowFault::BadValue { column: size.name.clone(), cell: cell.to_owned(), expected };
        let value = match size.default {
            Some(default) if cell.is_empty() => Ok(default),
            _ if size.whole => self.table.numbers.parse_count(cell),
            _ => self.table.numbers.parse(cell),
        };
        // Adding zero turns -0 into 0.
        let value = value.map_err(|fault| bad(fault.expectation(size.expectation())))? + 0.0;
        if size.accepts(value) { Ok(value) } else { Err(bad(size.expectation())) }
    }

    fn latency_ms(&self, target: &Target, row: usize, report: &mut Report) -> Result<f64, RowFault> {
        let table = self.table;
        if let Some(column) = target.column_at_end_of_file(table, row) {
            let cell = column.cell(row).to_owned();
            if column.looks_cut(row) {
                return Err(RowFault::CutLine { cell });
            }
            report.warnings.push(Warning::NoLineEnd { location: table.location(row), cell });
        }
        target.latency_ms(table, row)
    }
}

/// A row's value in each category, as the table spells it.
fn read_categories(workload: &Workload, columns: &[Option<&Column>], target: &Target, row: usize) -> Vec<String> {
    let mut spellings = Vec::new();
    for (category, column) in workload.categories.iter().zip(columns) {
        let phase = target.phase.filter(|_| category.name == PHASE_COLUMN);
        let cell = column.map(|column| column.cell(row)).filter(|cell| !cell.is_empty());
        spellings.push(phase.or(cell).or(category.default.as_deref()).unwrap_or_default().to_owned());
    }
    spellings
}
