//! Sorts a table's rows by the model that they belong to.

use crate::columns;
use crate::error::TableError;
use crate::layout::Layout;
use crate::report::{Reason, Report};
use crate::table::{Column, Table};
use kernelcast_features::text::{fold, level_key};
use kernelcast_features::{Key, Op, device, ops};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

pub(crate) struct Group {
    pub key: Key,
    /// `None` for the generic op.
    pub op: Option<&'static Op>,
    pub op_names: BTreeSet<String>,
    pub rows: Vec<usize>,
}

pub(crate) fn groups(table: &Table, layout: &Layout, report: &mut Report) -> Result<Vec<Group>, TableError> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| table.column(name));
    let (device_column, op_column) = (first_of(&columns::DEVICE), first_of(&columns::OP));
    let device = match (&layout.device, device_column) {
        (None, None) => Some(device_from_path(table, report)?),
        (named, _) => named.clone(),
    };
    if layout.op.is_none() && op_column.is_none() {
        return Err(table.missing("op_name", "which op was timed; --op names it for the whole table"));
    }
    let others = ["framework", "version", "source", columns::PREDICTED]
        .into_iter()
        .chain(ops::TELLING_COLUMNS)
        .map(|name| table.column(name));
    let deciding: Vec<&Column> = [device_column, op_column].into_iter().chain(others).flatten().collect();

    // Rows that agree in the deciding columns are of one group, so each such kind is looked at once.
    let mut kinds: HashMap<Vec<u32>, Vec<usize>> = HashMap::new();
    for row in 0..table.lines.len() {
        kinds.entry(deciding.iter().map(|column| column.codes[row]).collect()).or_default().push(row);
    }
    let mut kinds: Vec<Vec<usize>> = kinds.into_values().collect();
    kinds.sort_unstable();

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
            let left_out = rows.iter().map(|&row| {
                table.left_out(row, Reason::BadValue, format!("column {column} is empty, expected a name"))
            });
            report.left_out.extend(left_out);
            continue;
        }
        let found = identify(table, layout, rows, &device, &fold(&op_name));
        let Some(group) = groups.get_mut(&found.key.id()) else {
            groups.insert(found.key.id(), found);
            continue;
        };
        if group.key.device != found.key.device {
            respelled.insert(format!("`{}` and `{}`", group.key.device, found.key.device));
        }
        group.merge(found);
    }
    let name = &table.name;
    report.warnings.extend(
        respelled.iter().map(|names| format!("{name}: {names} differ only in letter case, and count as one device")),
    );
    report
        .warnings
        .extend((predicted > 0).then(|| format!("{name}: passed over {predicted} rows that are marked as predicted")));
    groups.values_mut().for_each(|group| group.rows.sort_unstable());
    Ok(groups.into_values().collect())
}

fn identify(table: &Table, layout: &Layout, rows: Vec<usize>, device: &str, op_name: &str) -> Group {
    let cell = |column: &str| table.cell(rows[0], column);
    let op = ops::named(op_name)
        .or_else(|| ops::recognise(op_name, &|column| cell(column).map(|value| level_key(column, value))));
    let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let usual_spelling = device::KNOWN.iter().flat_map(|known| known.names).find(|name| fold(name) == fold(device));
    let mut version = spaced(cell("version").unwrap_or_default());
    if table.numbers.parse(&version).is_ok() {
        // A spreadsheet with decimal commas takes version 2.23 for a number.
        version = version.replace(',', ".");
    }
    let key = Key {
        device: spaced(usual_spelling.unwrap_or(&device)),
        op: op.map_or(op_name, |op| op.name).to_owned(),
        framework: spaced(cell("framework").unwrap_or_default()),
        version,
        source: spaced(layout.source.as_deref().or(cell("source")).unwrap_or_default()),
    };
    let own_name = cell("op_name").filter(|_| op.is_some() && layout.op.is_some()).map(fold);
    Group { key, op, op_names: own_name.into_iter().chain([op_name.to_owned()]).collect(), rows }
}

impl Group {
    fn merge(&mut self, other: Self) {
        self.key = settled_spelling(&self.key, other.key);
        self.op_names.extend(other.op_names);
        self.rows.extend(other.rows);
    }
}

/// One spelling for two keys of one model, whichever came first.
pub(crate) fn settled_spelling(a: &Key, b: Key) -> Key {
    let least = |a: &String, b: String| a.clone().min(b);
    Key {
        device: least(&a.device, b.device),
        op: b.op,
        framework: least(&a.framework, b.framework),
        version: least(&a.version, b.version),
        source: least(&a.source, b.source),
    }
}

/// AIConfigurator files its tables under `data/<system>`, and two of them name no device.
fn device_from_path(table: &Table, report: &mut Report) -> Result<String, TableError> {
    let folders: Vec<_> = Path::new(&*table.name).iter().collect();
    let system = |[data, system]: &[&std::ffi::OsStr; 2]| {
        device::KNOWN.iter().find(|known| *data == "data" && *system == known.system)
    };
    let known = folders.array_windows().rev().find_map(system);
    let name = known
        .ok_or_else(|| table.missing("device", "which GPU ran it; --device names it for the whole table"))?
        .names[0];
    report.warnings.push(format!("{}: no device column, so going by the folder: {name}", table.name));
    Ok(name.to_owned())
}
