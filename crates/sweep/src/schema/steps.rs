//! Reads a log of engine steps. Its rows keep their order, and no column but a step's own is an input.

use super::decide::Schema;
use super::group::Group;
use super::mixed_log::{self, Effect};
use super::step_deployments::SettingColumns;
use crate::column::Column;
use crate::columns;
use crate::error::{Problem, TableError};
use crate::hint::Hint;
use crate::left_out::RowFault;
use crate::numbers::is_blank;
use crate::profiles::dynamo;
use crate::report::Report;
use crate::sweep::{Origin, Row, StepId, Sweep};
use crate::warning::Warning;
use kernelcast_features::ops::engine_step;
use kernelcast_features::step::columns::{
    Cells, PAST_KV_LENGTHS, PREFILL_CACHED, PREFILL_TOKENS, SIZES, describes_a_step, is_a_counter, is_variance,
};
use kernelcast_features::step::{PromptVariance, StepError, Sums};
use kernelcast_features::{Observed, Role};
use std::collections::HashMap;
use std::sync::Arc;

/// A column with no more values than this may be a setting of the engine, and no counter or time stamp.
const MAX_VALUES_OF_A_SETTING: usize = 16;
const MAX_WORKERS: usize = 256;

struct StepRow<'a> {
    columns: &'a [&'a Column],
    row: usize,
}

impl Schema<'_> {
    pub(super) fn step_log(&self, group: &Group, report: &mut Report) -> Result<Sweep, TableError> {
        let (table, target, op) = (self.table, &self.targets[0], &engine_step::OPS[0]);
        let mut sweep = Sweep::with_columns(
            group.key.clone(),
            op.workload(&Observed::default()),
            self.layout.sheet(&group.key.device),
        );
        sweep.summary = op.summary.to_owned();
        sweep.op_names = vec![op.name.to_owned()];
        sweep.files = vec![table.name.clone()];
        sweep.roles.unit = Vec::from_iter(target.units().iter().map(ToString::to_string)).join(" and ");

        let (settings, mut inputs, mut suspects) = (SettingColumns::new(table, self.layout), Vec::new(), Vec::new());
        for column in table.columns.iter().filter(|column| !columns::is_index(&column.name)) {
            let is_input = describes_a_step(&column.name) || SIZES.contains(&column.name.as_str());
            let role = match self.fixed_role(column) {
                Some(role) => role,
                None if settings.columns().any(|setting| setting.name == column.name) => Role::Key,
                None if self.layout.leaves_out(&column.name).is_some() => Role::LeftOut,
                None if is_a_counter(&column.name, table.column_names()) => Role::Bookkeeping,
                None if is_input => Role::Size,
                None if may_be_a_setting(column, &group.rows) => {
                    suspects.push(column);
                    if Hint::of(&column.header).is_some() { Role::Bookkeeping } else { Role::LeftOut }
                }
                None => Role::Bookkeeping,
            };
            if columns::DEVICE.contains(&column.name.as_str()) {
                sweep.constants.extend(group.rows.first().map(|&row| (column.name.clone(), column.cell(row).into())));
            }
            inputs.extend((role == Role::Size).then_some(column));
            sweep.roles.columns.push((column.name.clone(), role));
        }
        sweep.roles.columns.sort();
        let has = |name: &str| inputs.iter().any(|column| column.name == name);
        if has(PREFILL_TOKENS) && !has(PREFILL_CACHED) && !has(PAST_KV_LENGTHS) {
            report.warnings.push(Warning::NoCachedPrefixes { file: table.name.clone() });
        }

        let (mut idle, mut table_rows, mut origins) = (Vec::new(), Vec::new(), OriginReader::new(self));
        for &row in self.whole_rows(&group.rows, &inputs, report) {
            let origin = origins.next(row);
            if let Some(fault) = self.unknown_record(row) {
                report.left_out.push(table.left_out(row, fault));
                continue;
            }
            let sums = match Sums::read(&StepRow { columns: &inputs, row }, PromptVariance::default()) {
                Err(StepError::Empty) => {
                    idle.push(table.lines[row]);
                    continue;
                }
                sums => sums.map_err(RowFault::BadStep),
            };
            match sums.and_then(|sums| Ok((sums, target.reading(row)?.ms))) {
                Ok((_, 0.0)) => report.left_out.push(table.left_out(row, RowFault::ZeroLatency)),
                Ok((sums, latency_ms)) => {
                    sweep.push(Row { variant: 0, file: 0, line: table.lines[row], latency_ms }, &sums.sizes());
                    sweep.origins.extend(origin);
                    table_rows.push(row);
                }
                Err(fault) => report.left_out.push(table.left_out(row, fault)),
            }
        }
        if let Some(&first_line) = idle.first() {
            report.warnings.push(Warning::IdleSteps { file: table.name.clone(), count: idle.len(), first_line });
        }
        sweep.index_variants(&[Vec::new()]);
        for column in suspects {
            let (file, name) = (table.name.clone(), column.name.clone());
            match mixed_log::effect(&sweep, &column.map_rows(&table_rows, |code| code)) {
                Effect::Ratio(ratio) => return Err(Problem::MixedLog { column: name, ratio }.in_file(&file)),
                Effect::Unknown if Hint::of(&column.header).is_none() => {
                    report.warnings.push(Warning::VariesInLog { file, column: name });
                }
                _ => {}
            }
        }
        Ok(sweep)
    }

    /// Another version's fields may mean something else.
    fn unknown_record(&self, row: usize) -> Option<RowFault> {
        // Beside a framework the column may be its release, which is no whole number.
        let is_of_a_record = |cell: &&str| cell.parse::<u32>().is_ok() && dynamo::is_log(self.table.column_names());
        let plain = || self.table.cell(row, "version").filter(is_of_a_record);
        let cell = self.table.cell(row, dynamo::RECORD_VERSION).or_else(plain)?;
        (self.table.numbers.parse(cell) != Ok(dynamo::KNOWN_RECORD_VERSION)).then(|| RowFault::BadValue {
            column: "version".to_owned(),
            cell: cell.to_owned(),
            expected: "1, the only version of Dynamo's records that this release knows",
        })
    }
}

/// Tells which rows of a log's ranks are of one step. Without a counter, they are matched in their order.
struct OriginReader<'a> {
    /// Of the rank, the worker and the counter.
    columns: [Option<&'a Column>; 3],
    seen: HashMap<[Arc<str>; 3], usize>,
}

impl<'a> OriginReader<'a> {
    fn new(schema: &Schema<'a>) -> Self {
        let column = |name| schema.table.column(name).filter(|_| schema.layout.leaves_out(name) != Some("--ignore"));
        Self { columns: [dynamo::RANK, dynamo::WORKER, dynamo::COUNTER].map(column), seen: HashMap::new() }
    }

    /// `None` if the log names no ranks.
    fn next(&mut self, row: usize) -> Option<Origin> {
        self.columns[0]?;
        let cell = |column: &Column| column.values[column.codes[row] as usize].clone();
        let cells = self.columns.map(|column| column.map(cell).unwrap_or_default());
        let seen = self.seen.entry(cells.clone()).or_default();
        *seen += 1;
        let [rank, worker, counter] = cells;
        Some(Origin { rank, step: StepId { worker, counter, repeat: *seen - 1 } })
    }
}

fn may_be_a_setting(column: &Column, rows: &[usize]) -> bool {
    let counts = column.counts(rows);
    let most = if column.name == dynamo::WORKER { MAX_WORKERS } else { MAX_VALUES_OF_A_SETTING };
    let is_few = (2..=most.min(rows.len() / 2)).contains(&counts.len());
    let is_of_the_record = [dynamo::RANK, dynamo::COUNTER, dynamo::RECORD_VERSION].contains(&column.name.as_str());
    let is_a_result = Hint::of(&column.header).is_some_and(|hint| hint != Hint::Id);
    is_few && !is_of_the_record && !is_a_result && !dynamo::is_of_the_queue(&column.name)
}

impl StepRow<'_> {
    fn cell(&self, name: &str) -> Option<(&Column, &str)> {
        let column = self.columns.iter().find(|column| column.name == name)?;
        Some((*column, column.cell(self.row))).filter(|(_, cell)| !is_blank(cell))
    }
}

impl Cells for StepRow<'_> {
    fn text(&self, column: &str) -> Option<String> {
        self.cell(column).map(|(_, cell)| cell.to_owned())
    }

    fn has(&self, column: &str) -> bool {
        self.cell(column).is_some()
    }

    fn number(&self, name: &str) -> Option<f64> {
        let (column, cell) = self.cell(name)?;
        if is_variance(name) { column.numbers.parse(cell).ok() } else { column.numbers.parse_count(cell).ok() }
    }
}
