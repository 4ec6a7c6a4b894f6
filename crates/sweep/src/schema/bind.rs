//! Turns a group of text rows into a sweep of checked numbers.

use super::cut_line::{self, Ending};
use super::decide::{Binding, Schema};
use super::group::Group;
use super::target::{Reading, Target};
use crate::column::Column;
use crate::error::{Problem, TableError};
use crate::left_out::RowFault;
use crate::limits;
use crate::numbers::{Numbers, is_blank};
use crate::report::Report;
use crate::stats::without_float_noise;
use crate::sweep::{Row, Sweep};
use crate::warning::Warning;
use kernelcast_features::{Program, Size, Workload};
use std::collections::HashMap;

/// Where a size is read from.
#[derive(Clone, Copy)]
struct SizeSource<'a> {
    column: Option<&'a Column>,
    /// Its value where there is no cell, or an empty one.
    if_empty: Option<f64>,
}

impl Schema<'_> {
    pub fn sweep(&self, group: &Group, report: &mut Report) -> Result<Sweep, TableError> {
        if group.has_steps(self.table, self.layout, &self.targets) {
            return self.step_log(group, report);
        }
        let table = self.table;
        let Binding { workload, summary, columns: mut decided } = self.bind(group)?;
        report.warnings.append(&mut decided.warnings);
        let column = |name: &str| table.column(name).filter(|_| decided.observed.has(name));
        let source = |size: &Size| {
            let if_empty = size.default.or(decided.roles.may_be_empty.contains(&size.name).then_some(0.0));
            SizeSource { column: column(&size.name), if_empty }
        };
        let size_sources: Vec<_> = workload.sizes.iter().map(source).collect();
        let category_columns: Vec<_> = workload.categories.iter().map(|category| column(&category.name)).collect();

        let mut sweep = Sweep::with_columns(group.key.clone(), workload, decided.observed.sheet);
        for (name, spellings) in decided.spellings {
            if let Some(category) = sweep.workload.category_index(&name) {
                sweep.spellings[category] = spellings;
            }
        }
        sweep.summary = summary.to_owned();
        sweep.op_names = group.op_names.iter().cloned().collect();
        sweep.files = vec![table.name.clone()];
        (sweep.roles, sweep.constants) = (decided.roles, decided.constants);

        let inputs = size_sources.iter().map(|source| source.column).chain(category_columns.iter().copied());
        let rows = self.whole_rows(&group.rows, &Vec::from_iter(inputs.flatten()), report);
        self.read_rows(rows, &size_sources, &category_columns, &mut sweep, report)?;
        if sweep.variants.len() > limits::VARIANTS {
            let problem = Problem::over("combinations of categories in one model", limits::VARIANTS as u64);
            return Err(problem.in_file(&table.name));
        }
        Ok(sweep)
    }

    fn read_rows(
        &self,
        rows: &[usize],
        size_sources: &[SizeSource],
        category_columns: &[Option<&Column>],
        sweep: &mut Sweep,
        report: &mut Report,
    ) -> Result<(), TableError> {
        let table = self.table;
        // A user's terms read no category, so one program serves every row.
        let no_keys = vec![""; category_columns.len()];
        let formula = self.layout.formula.as_ref().map(|_| sweep.workload.program(&no_keys));
        // Rows that have the same cells in every category, and the same target, share an entry in `spelled`.
        let mut variants: HashMap<(usize, Vec<u32>), u32> = HashMap::new();
        let (mut spelled, mut sizes) = (Vec::new(), Vec::new());
        for &row in rows {
            for (index, target) in self.targets.iter().enumerate() {
                let checked = read_sizes(&sweep.workload, size_sources, row, &mut sizes);
                let reading = match checked.and_then(|()| target.reading(row)) {
                    Ok(reading) => reading,
                    Err(fault) => {
                        report.left_out.push(table.left_out(row, fault));
                        continue;
                    }
                };
                let latency_ms = match &formula {
                    Some(program) => with_work(reading, &sweep.workload, program, &sizes)
                        .map(without_float_noise)
                        .map_err(|problem| problem.at(&table.name, table.lines[row]))?,
                    None => reading.ms,
                };
                if latency_ms == 0.0 {
                    report.left_out.push(table.left_out(row, RowFault::ZeroLatency));
                }
                let codes = category_columns.iter().flatten().map(|column| column.codes[row]).collect();
                let variant = *variants.entry((index, codes)).or_insert_with(|| {
                    spelled.push(read_categories(&sweep.workload, category_columns, target, row));
                    spelled.len() as u32 - 1
                });
                sweep.push(Row { variant, file: 0, line: table.lines[row], latency_ms }, &sizes);
            }
        }
        sweep.index_variants(&spelled);
        Ok(())
    }

    /// The rows, without a last one that the file's end has cut short. `inputs` are the columns of the configuration.
    pub(super) fn whole_rows<'r>(&self, rows: &'r [usize], inputs: &[&Column], report: &mut Report) -> &'r [usize] {
        let table = self.table;
        let (Some(column), Some((&last, earlier))) = (table.cut_column, rows.split_last()) else { return rows };
        let column = &table.columns[column];
        let is_it = |other: &&Column| other.name == column.name;
        let ending = if last + 1 < table.lines.len() {
            Ending::Whole
        } else if self.targets.iter().any(|target| target.columns.iter().any(is_it)) {
            if column.looks_cut(last) { Ending::Cut } else { Ending::LooksWhole }
        } else if inputs.iter().any(is_it) {
            cut_line::judge(column, inputs, rows, &self.targets[0])
        } else {
            Ending::Whole
        };
        let cell = column.cell(last).to_owned();
        match ending {
            Ending::Cut => {
                report.left_out.push(table.left_out(last, RowFault::CutLine { cell }));
                return earlier;
            }
            Ending::LooksWhole => report.warnings.push(Warning::NoLineEnd { location: table.location(last), cell }),
            Ending::Whole => {}
        }
        rows
    }
}

/// A row's latency, given the user's work terms. One of those can be negative, or divide by zero.
fn with_work(reading: Reading, workload: &Workload, program: &Program, sizes: &[f64]) -> Result<f64, Problem> {
    let (value, mut work) = (program.run_one(sizes), 0.0);
    for term in &workload.terms {
        let count = value(term.count);
        let is_counted = Some(term.unit) == reading.per_work;
        if !(0.0..=f64::MAX).contains(&count) || (is_counted && reading.ms * count > 1e15) {
            return Err(Problem::BadWork { term: term.name.clone(), count });
        }
        work += if is_counted { count } else { 0.0 };
    }
    Ok(if reading.per_work.is_some() { reading.ms * work } else { reading.ms })
}

fn read_sizes(workload: &Workload, sources: &[SizeSource], row: usize, sizes: &mut Vec<f64>) -> Result<(), RowFault> {
    sizes.clear();
    for (size, source) in workload.sizes.iter().zip(sources) {
        sizes.push(read_size(size, *source, row)?);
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

fn read_size(size: &Size, source: SizeSource, row: usize) -> Result<f64, RowFault> {
    let (cell, numbers) = source.column.map_or(("", Numbers::PLAIN), |column| (column.cell(row), column.numbers));
    let bad = |expected| RowFault::BadValue { column: size.name.clone(), cell: cell.to_owned(), expected };
    let value = match source.if_empty {
        Some(value) if is_blank(cell) => Ok(value),
        _ if size.whole => numbers.parse_count(cell),
        _ => numbers.parse(cell),
    };
    // Adding zero turns -0 into 0.
    let value = value.map_err(|fault| bad(fault.expectation(size.expectation())))? + 0.0;
    if size.accepts(value) { Ok(value) } else { Err(bad(size.expectation())) }
}

/// A row's value in each category, as the table spells it.
fn read_categories(workload: &Workload, columns: &[Option<&Column>], target: &Target, row: usize) -> Vec<String> {
    let mut spellings = Vec::new();
    for (category, column) in workload.categories.iter().zip(columns) {
        let label = target.label.filter(|(column, _)| *column == category.name).map(|(_, value)| value);
        let cell = column.map(|column| column.cell(row)).filter(|cell| !cell.is_empty());
        spellings.push(label.or(cell).or(category.default.as_deref()).unwrap_or_default().to_owned());
    }
    spellings
}
