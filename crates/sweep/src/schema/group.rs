//! Sorts a table's rows by the model that they belong to.

use super::gpus;
use super::layout::TableLayout;
use super::step_deployments::SettingColumns;
use super::target::Target;
use super::totals::summary_rows;
use crate::column::Column;
use crate::columns;
use crate::error::{Problem, TableError};
use crate::left_out::RowFault;
use crate::profiles::aiconfigurator;
use crate::report::Report;
use crate::table::Table;
use crate::warning::Warning;
use kernelcast_features::names::{fold, value_key};
use kernelcast_features::{Key, Op, device, ops, step};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

pub(crate) struct Group {
    pub key: Key,
    /// `None` for the generic op.
    pub op: Option<&'static Op>,
    pub op_names: BTreeSet<String>,
    pub rows: Vec<usize>,
}

pub(crate) fn groups(
    table: &Table,
    layout: &TableLayout,
    targets: &[Target],
    report: &mut Report,
) -> Result<Vec<Group>, TableError> {
    let (device_column, op_column) = (table.first_filled(&columns::DEVICE), table.first_filled(&columns::OP));
    let device = layout.device.clone().or_else(|| device_column.is_none().then(|| device_from_path(table, report))?);
    let summaries = summary_rows(table, targets);
    if let Some(column) = device_column.filter(|_| layout.device.is_some()) {
        let rows: Vec<usize> = (0..table.lines.len()).filter(|row| !summaries.contains(row)).collect();
        let gpus = gpus::named(column.counts(&rows).iter().map(|&(code, _)| &*column.values[code as usize]));
        if gpus.len() > 1 {
            return Err(Problem::SeveralGpus { column: column.header.clone(), gpus }.in_file(&table.name));
        }
    }
    if !summaries.is_empty() {
        let lines = summaries.iter().map(|&row| table.lines[row]).collect();
        report.warnings.push(Warning::SummaryRows { file: table.name.clone(), lines });
    }
    let settings = SettingColumns::new(table, layout);
    let deciding = [device_column, op_column].into_iter().flatten().chain(settings.columns());
    let kinds = rows_by_kind(table, deciding.collect(), &summaries);

    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    let (mut predicted, mut respelled) = (0, BTreeSet::new());
    for rows in kinds {
        if table.is_predicted(rows[0]) {
            predicted += rows.len();
            continue;
        }
        let cell = |column: Option<&Column>| column.map(|column| column.cell(rows[0]).to_owned()).unwrap_or_default();
        let (device, op_name) = (
            device.clone().unwrap_or_else(|| cell(device_column)),
            layout.op.clone().unwrap_or_else(|| cell(op_column)),
        );
        if let Some((column, _)) =
            [("device", &device), ("op_name", &op_name)].iter().find(|(_, value)| value.trim().is_empty())
        {
            let fault = RowFault::BadValue { column: (*column).to_owned(), cell: String::new(), expected: "a name" };
            report.left_out.extend(rows.iter().map(|&row| table.left_out(row, fault.clone())));
            continue;
        }
        let mut found = identify(table, layout, rows, &device, &fold(&op_name));
        if found.has_steps(table, layout, targets) {
            found.key.deployment = settings.of_row(found.rows[0], layout);
            report.warnings.extend(settings.warnings(table, layout));
        }
        let Some(group) = groups.get_mut(&found.key.id()) else {
            groups.insert(found.key.id(), found);
            continue;
        };
        if group.key.device != found.key.device {
            respelled.insert((group.key.device.clone(), found.key.device.clone()));
        }
        group.merge(found);
    }
    for (first, second) in respelled {
        report.warnings.push(Warning::DeviceSpellings { file: table.name.clone(), first, second });
    }
    if predicted > 0 {
        report.warnings.push(Warning::PredictedRows { file: table.name.clone(), count: predicted });
    }
    for group in groups.values_mut() {
        group.rows.sort_unstable();
    }
    Ok(groups.into_values().collect())
}

/// The rows that agree in all the columns which decide their model, so that each such kind is looked at once.
fn rows_by_kind<'a>(table: &'a Table, mut deciding: Vec<&'a Column>, summaries: &BTreeSet<usize>) -> Vec<Vec<usize>> {
    let others = columns::OTHER_KEYS.into_iter().chain([columns::PREDICTED]).chain(ops::DISTINGUISHING_COLUMNS);
    deciding.extend(others.filter_map(|name| table.column(name)));
    let mut kinds: HashMap<Vec<u32>, Vec<usize>> = HashMap::new();
    for row in (0..table.lines.len()).filter(|row| !summaries.contains(row)) {
        kinds.entry(deciding.iter().map(|column| column.codes[row]).collect()).or_default().push(row);
    }
    let mut kinds: Vec<Vec<usize>> = kinds.into_values().collect();
    kinds.sort_unstable();
    kinds
}

/// The op of a row, or `None` for the generic op.
pub(super) fn op_of(table: &Table, row: usize, op_name: &str) -> Option<&'static Op> {
    let cell = |column: &str| table.cell(row, column).map(|value| value_key(column, value));
    ops::named(op_name).or_else(|| ops::recognise(op_name, &cell))
}

fn identify(table: &Table, layout: &TableLayout, rows: Vec<usize>, device: &str, op_name: &str) -> Group {
    let cell = |column: &str| table.cell(rows[0], column);
    let op = op_of(table, rows[0], op_name);
    let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let known_spelling = device::KNOWN.iter().flat_map(|known| known.names).find(|name| fold(name) == fold(device));
    let mut version = spaced(cell("version").unwrap_or_default());
    if table.numbers.parse(&version).is_ok() {
        // A spreadsheet with decimal commas takes version 2.23 for a number.
        version = version.replace(',', ".");
    }
    let key = Key {
        device: spaced(known_spelling.unwrap_or(&device)),
        op: op.map_or(op_name, |op| op.name).to_owned(),
        framework: spaced(cell("framework").unwrap_or_default()),
        version,
        source: spaced(layout.source.as_deref().or(cell("source")).unwrap_or_default()),
        deployment: Vec::new(),
    };
    let own_name = cell("op_name").filter(|_| op.is_some() && layout.op.is_some()).map(fold);
    Group { key, op, op_names: own_name.into_iter().chain([op_name.to_owned()]).collect(), rows }
}

impl Group {
    /// Whether its rows are a log of engine steps.
    pub fn has_steps(&self, table: &Table, layout: &TableLayout, targets: &[Target]) -> bool {
        let is_ours = self.key.op == ops::engine_step::NAME && layout.formula.is_none();
        is_ours && targets.len() == 1 && table.column_names().any(step::columns::describes_a_step)
    }

    fn merge(&mut self, other: Self) {
        self.key.merge_spelling(&other.key);
        self.op_names.extend(other.op_names);
        self.rows.extend(other.rows);
    }
}

fn device_from_path(table: &Table, report: &mut Report) -> Option<String> {
    let known = aiconfigurator::device_of_path(Path::new(&*table.name))?;
    report.warnings.push(Warning::DeviceFromFolder { file: table.name.clone(), device: known.names[0] });
    Some(known.names[0].to_owned())
}
