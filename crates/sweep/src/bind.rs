//! Turns a group of text rows into a sweep of checked numbers.

use crate::error::{Problem, TableError};
use crate::group::Group;
use crate::layout::{Layout, Target};
use crate::limits;
use crate::read::NumberFault;
use crate::report::{Reason, Report, quoted};
use crate::sweep::{Row, Sweep};
use crate::table::{Column, Table};
use kernelcast_features::math::distinct;
use kernelcast_features::text::level_key;
use kernelcast_features::{LARGEST_SIZE, MOST_CATEGORIES, MOST_SIZES, Observed, Size, Workload, generic};
use std::collections::{BTreeMap, HashMap};

/// The category that tells apart the latencies of a row that has several.
const PHASE: &str = "phase";

pub(crate) struct Source<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub targets: &'a [Target<'a>],
    pub candidates: &'a [&'a Column],
}

impl Source<'_> {
    pub fn sweep(&self, group: &Group, report: &mut Report) -> Result<Sweep, TableError> {
        let table = self.table;
        let (workload, observed, op) = self.workload(group, report)?;
        let column = |name: &str| {
            table.column(name).filter(|_| observed.sizes.contains_key(name) || observed.categories.contains_key(name))
        };
        let size_columns: Vec<_> = workload.sizes.iter().map(|size| column(&size.name)).collect();
        let category_columns: Vec<_> = workload.categories.iter().map(|category| column(&category.name)).collect();

        let mut sweep = Sweep {
            key: group.key.clone(),
            summary: op.unwrap_or(generic::SUMMARY).to_owned(),
            op_names: group.op_names.iter().cloned().collect(),
            sheet: observed.sheet,
            files: vec![table.name.clone()],
            workload,
            ..Sweep::empty()
        };
        let mut variants: HashMap<(usize, Vec<u32>), u32> = HashMap::new();
        let mut spellings: Vec<Vec<String>> = Vec::new();
        let mut sizes = Vec::new();
        for &row in &group.rows {
            for (index, target) in self.targets.iter().enumerate() {
                let checked = self
                    .read_sizes(&sweep.workload, &size_columns, row, &mut sizes)
                    .and_then(|()| self.latency_ms(target, row, report));
                let latency_ms = match checked {
                    Ok(latency_ms) => latency_ms,
                    Err((reason, detail)) => {
                        report.left_out.push(table.left_out(row, reason, detail));
                        continue;
                    }
                };
                if latency_ms == 0.0 {
                    report.left_out.push(table.left_out(row, Reason::ZeroLatency, String::new()));
                }
                let codes = category_columns.iter().flatten().map(|column| column.codes[row]).collect();
                let variant = *variants.entry((index, codes)).or_insert_with(|| {
                    let spelling = |(category, column): (&kernelcast_features::Category, &Option<&Column>)| {
                        let phase = target.phase.filter(|_| category.name == PHASE);
                        let cell = column.map(|column| column.cell(row)).filter(|cell| !cell.is_empty());
                        phase.or(cell).or(category.default.as_deref()).unwrap_or_default().to_owned()
                    };
                    spellings.push(sweep.workload.categories.iter().zip(&category_columns).map(spelling).collect());
                    spellings.len() as u32 - 1
                });
                sweep.push(Row { variant, file: 0, line: table.lines[row], latency_ms }, &sizes);
            }
        }
        sweep.index_variants(&spellings);
        if sweep.variants.len() > limits::VARIANTS {
            return Err(
                Problem::over("combinations of categories in one model", limits::VARIANTS as u64).in_file(&table.name)
            );
        }
        Ok(sweep)
    }

    /// The group's workload, what its columns hold, and its op's summary if it has one of its own.
    fn workload(
        &self,
        group: &Group,
        report: &mut Report,
    ) -> Result<(Workload, Observed, Option<&'static str>), TableError> {
        let over = |what: &str, limit: usize| Problem::over(what, limit as u64).in_file(&self.table.name);
        let mut op = group.op;
        let mut declared = op.map(|op| op.workload(&Observed::default()));
        let mut observed = self.observe(group, declared.as_ref(), report)?;
        if let Some(column) = declared.as_ref().and_then(|declared| first_missing(declared, &observed)) {
            let why = format!("op {} needs it", group.key.op);
            if self.layout.columns.is_none() {
                return Err(self.table.missing(column, why));
            }
            report.warnings.push(format!(
                "{}: {column} is not among --columns and {why}, so the generic op stands in",
                self.table.name
            ));
            (op, declared) = (None, None);
            observed = self.observe(group, None, &mut Report::default())?;
        }
        let workload = op.map_or_else(|| generic::workload(&observed), |op| op.workload(&observed));
        match (workload.sizes.len(), workload.categories.len()) {
            (0, _) => Err(Problem::NoSizes.in_file(&self.table.name)),
            (sizes, _) if sizes > MOST_SIZES => {
                Err(over("numeric columns in a configuration; choose some with --columns", MOST_SIZES))
            }
            (_, categories) if categories > MOST_CATEGORIES => {
                Err(over("text columns in a configuration; choose some with --columns", MOST_CATEGORIES))
            }
            _ => Ok((workload, observed, declared.and(op).map(|op| op.summary))),
        }
    }

    /// Sorts the columns into sizes and categories, and notes their values.
    fn observe(&self, group: &Group, declared: Option<&Workload>, report: &mut Report) -> Result<Observed, TableError> {
        let table = self.table;
        let mut observed = Observed { sheet: self.layout.sheet(&group.key.device), ..Observed::default() };
        let op_name = table
            .column("op_name")
            .filter(|_| declared.is_some_and(|declared| declared.category_index("op_name").is_some()));
        for column in self.candidates.iter().copied().chain(op_name) {
            let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
            group.rows.iter().for_each(|&row| *counts.entry(column.codes[row]).or_default() += 1);
            let cells = counts.iter().map(|(&code, &count)| (&*column.values[code as usize], count));
            let cells: Vec<(&str, usize)> = cells.filter(|(cell, _)| !cell.is_empty()).collect();
            if cells.is_empty() {
                continue;
            }
            let name = &column.name;
            let (is_size, is_category) = declared
                .map_or((false, false), |op| (op.size_index(name).is_some(), op.category_index(name).is_some()));
            let numeric_rows: usize = cells
                .iter()
                .filter(|(cell, _)| table.numbers.parse(cell) != Err(NumberFault::NotANumber))
                .map(|cell| cell.1)
                .sum();
            let numeric =
                is_size || (!is_category && !name.ends_with("version") && numeric_rows * 2 > group.rows.len());

            // An id or a time stamp would make each row a model of its own.
            let unasked = self.layout.columns.is_none() && !is_size && !is_category && cells.len() >= 16;
            if unasked
                && (if numeric {
                    declared.is_some() && cells.len() == group.rows.len()
                } else {
                    cells.len() * 2 > group.rows.len()
                })
            {
                report.warnings.push(format!(
                    "{}: ignoring column {name}, which differs in nearly every row; --columns can insist on it",
                    table.name
                ));
            } else if numeric {
                let values = cells.iter().filter_map(|(cell, _)| table.numbers.parse_count(cell).ok());
                observed
                    .sizes
                    .insert(name.clone(), distinct(values.filter(|value| (0.0..=LARGEST_SIZE).contains(value))));
            } else if cells.len() > limits::LEVELS {
                return Err(Problem::over(
                    &format!("distinct values in column {name}; --ignore leaves it out"),
                    limits::LEVELS as u64,
                )
                .in_file(&table.name));
            } else {
                observed.categories.insert(name.clone(), cells.iter().map(|(cell, _)| level_key(name, cell)).collect());
            }
        }
        let phases: Vec<String> = self.targets.iter().filter_map(|target| target.phase).map(str::to_owned).collect();
        observed.categories.extend((!phases.is_empty()).then(|| (PHASE.to_owned(), phases)));
        Ok(observed)
    }

    fn read_sizes(
        &self,
        workload: &Workload,
        columns: &[Option<&Column>],
        row: usize,
        sizes: &mut Vec<f64>,
    ) -> Result<(), (Reason, String)> {
        sizes.clear();
        for (size, column) in workload.sizes.iter().zip(columns) {
            sizes.push(self.read_size(size, column.map_or("", |column| column.cell(row)))?);
        }
        workload
            .broken_rule(sizes)
            .map_or(Ok(()), |rule| Err((Reason::ImpossibleShape, workload.describe(rule, sizes))))
    }

    fn read_size(&self, size: &Size, cell: &str) -> Result<f64, (Reason, String)> {
        let bad =
            |expected| (Reason::BadValue, format!("column {} is {}, expected {expected}", size.name, quoted(cell)));
        let value = match size.default {
            Some(default) if cell.is_empty() => Ok(default),
            _ if size.whole => self.table.numbers.parse_count(cell),
            _ => self.table.numbers.parse(cell),
        };
        // Adding zero turns -0 into 0.
        let value = value.map_err(|fault| bad(fault.expectation(size.expectation())))? + 0.0;
        if size.accepts(value) { Ok(value) } else { Err(bad(size.expectation())) }
    }

    fn latency_ms(&self, target: &Target, row: usize, report: &mut Report) -> Result<f64, (Reason, String)> {
        let table = self.table;
        let cell = || quoted(target.columns[target.columns.len() - 1].cell(row));
        match target.looks_cut(table, row) {
            Some(true) => {
                return Err((
                    Reason::CutLine,
                    format!("the file stops at {}, which may be cut short; end the line if it is whole", cell()),
                ));
            }
            Some(false) => report.warnings.push(format!(
                "{}, line {}: the last line has no line end, so its latency {} may be cut short; it looks whole, and \
                 is used",
                table.name,
                table.lines[row],
                cell()
            )),
            None => {}
        }
        target.latency_ms(table, row)
    }
}

fn first_missing<'a>(declared: &'a Workload, observed: &Observed) -> Option<&'a str> {
    let sizes = declared.sizes.iter().filter(|size| size.default.is_none() && !observed.sizes.contains_key(&size.name));
    let categories =
        declared.categories.iter().filter(|c| c.default.is_none() && !observed.categories.contains_key(&c.name));
    sizes.map(|size| size.name.as_str()).chain(categories.map(|category| category.name.as_str())).next()
}
