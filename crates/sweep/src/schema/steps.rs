//! Reads a log of engine steps. Its rows keep their order, and no column but a step's own is an input.

use super::columns;
use super::decide::Schema;
use super::group::Group;
use super::hint::Hint;
use crate::column::Column;
use crate::io::read::is_blank;
use crate::left_out::RowFault;
use crate::profiles::dynamo;
use crate::report::Report;
use crate::sweep::{Row, Sweep};
use crate::warning::Warning;
use kernelcast_features::ops::engine_step;
use kernelcast_features::step::columns::{
    Cells, PAST_KV_LENGTHS, PREFILL_CACHED, PREFILL_TOKENS, SIZES, describes_a_step, is_a_counter, is_variance,
};
use kernelcast_features::step::{StepError, Sums};
use kernelcast_features::{Observed, Role};

/// A column with no more values than this may be a setting of the engine, and no counter or time stamp.
const MAX_VALUES_OF_A_SETTING: usize = 16;

const LAYOUT: [&str; 2] = ["tp", "ep"];

struct StepRow<'a> {
    columns: &'a [&'a Column],
    row: usize,
}

impl Schema<'_> {
    pub(super) fn has_steps(&self, group: &Group) -> bool {
        let is_ours = group.key.op == engine_step::NAME && self.layout.formula.is_none();
        is_ours && self.targets.len() == 1 && self.table.column_names().any(describes_a_step)
    }

    pub(super) fn step_log(&self, group: &Group, report: &mut Report) -> Sweep {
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

        let mut inputs = Vec::new();
        for column in table.columns.iter().filter(|column| !columns::is_index(&column.name)) {
            let is_input = describes_a_step(&column.name) || SIZES.contains(&column.name.as_str());
            let role = match self.fixed_role(column) {
                Some(role) => role,
                None if self.layout.leaves_out(&column.name).is_some() => Role::LeftOut,
                None if is_a_counter(&column.name, table.column_names()) => Role::Bookkeeping,
                None if is_input => Role::Size,
                None if may_be_a_setting(column, &group.rows) => {
                    report
                        .warnings
                        .push(Warning::VariesInLog { file: table.name.clone(), column: column.name.clone() });
                    Role::LeftOut
                }
                // A query that gives another layout must not pass for the log's.
                None if LAYOUT.contains(&column.name.as_str()) => {
                    sweep
                        .constants
                        .extend(group.rows.first().map(|&row| (column.name.clone(), column.cell(row).to_owned())));
                    Role::LeftOut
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

        let mut idle = Vec::new();
        for &row in self.whole_rows(&group.rows, &inputs, report) {
            let sums = match Sums::read(&StepRow { columns: &inputs, row }) {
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
                }
                Err(fault) => report.left_out.push(table.left_out(row, fault)),
            }
        }
        if let Some(&first_line) = idle.first() {
            report.warnings.push(Warning::IdleSteps { file: table.name.clone(), count: idle.len(), first_line });
        }
        sweep.index_variants(&[Vec::new()]);
        sweep
    }
}

fn may_be_a_setting(column: &Column, rows: &[usize]) -> bool {
    let counts = column.counts(rows);
    let is_few = (2..=MAX_VALUES_OF_A_SETTING.min(rows.len() / 2)).contains(&counts.len());
    is_few && Hint::of(&column.header).is_none() && !dynamo::is_of_the_queue(&column.name)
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
