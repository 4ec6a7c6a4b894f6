//! Which columns of a table were measured, and in what unit.

use super::layout::TableLayout;
use crate::column::Column;
use crate::columns::LATENCY;
use crate::error::{Problem, TableError};
use crate::hint::{Hint, is_plain_time};
use crate::left_out::RowFault;
use crate::numbers::NumberFault;
use crate::profiles::{aiconfigurator, cutlass, dynamo};
use crate::stats::{median, without_float_noise};
use crate::table::Table;
use crate::unit::{Stated, TIME_WORDS, Unit, words};
use crate::warning::Warning;
use kernelcast_features::names::column_name;
use kernelcast_features::{KERNEL, Unit as Work};

/// Two columns that are typically this close in log latency measure the same thing, as a mean and a median do.
const MAX_DIFFERENCE_OF_TWINS: f64 = 0.05;

/// One latency of each row: the sum of some columns.
pub(crate) struct Target<'a> {
    /// Where a row has several latencies: the category that tells them apart, and this one's value.
    pub label: Option<(&'static str, &'a str)>,
    pub columns: Vec<&'a Column>,
    /// Of the rows that state none.
    unit: Unit,
    /// Whether nothing says that it is a time at all, as with a column `Triton`.
    pub may_be_a_rate: bool,
    /// The column in which rows state theirs.
    pub unit_column: Option<&'a Column>,
    /// For each of that column's values.
    row_units: Vec<Option<Unit>>,
}

/// What a row measured.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    /// Of the whole row, or else of one unit of `per_work`.
    pub ms: f64,
    pub per_work: Option<Work>,
}

pub(crate) fn targets<'a>(
    table: &'a Table,
    layout: &TableLayout,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Target<'a>>, TableError> {
    if layout.unmeasured {
        return Ok(vec![Target::in_unit(Vec::new(), Unit::Milliseconds)]);
    }
    let mut columns = named_columns(table, layout)?;
    if columns.is_empty() {
        let wall_time = table.column(dynamo::WALL_TIME).filter(|_| dynamo::is_log(table.column_names()));
        let runtime = table.column(cutlass::RUNTIME).filter(|_| cutlass::is_table(table.column_names()));
        columns.extend(table.first_of(&[LATENCY, aiconfigurator::OTHER_TARGET]).or(wall_time).or(runtime));
    }
    if columns.is_empty() {
        let phases = phases(table, layout);
        if !phases.is_empty() {
            return Ok(phases);
        }
        columns.push(find_time(table, layout)?);
    }
    if columns.len() > 1 && table.column(KERNEL).is_some() && layout.leaves_out(KERNEL).is_none() {
        return Err(Problem::TargetsBesideKernel.in_file(&table.name));
    }
    let mut targets = Vec::new();
    for &column in &columns {
        let label = (columns.len() > 1).then_some((KERNEL, column.header.as_str()));
        let target = Target { label, ..Target::new(table, column, layout, warnings)? };
        target.check(table, layout)?;
        targets.push(target);
    }
    Ok(targets)
}

fn named_columns<'a>(table: &'a Table, layout: &TableLayout) -> Result<Vec<&'a Column>, TableError> {
    let mut columns: Vec<&Column> = Vec::new();
    for typed in &layout.targets {
        // A column's own name may have a comma.
        let is_one = table.column(&column_name(typed)).is_some();
        for name in typed.split(|c| c == ',' && !is_one) {
            let column = table.column(&column_name(name)).or_else(|| with_unit(table, name));
            let column = column.ok_or_else(|| table.missing(name, "named by --target"))?;
            if columns.iter().all(|earlier| earlier.name != column.name) {
                columns.push(column);
            }
        }
    }
    Ok(columns)
}

/// The only column that has this name and then a unit in brackets, as `Triton (GB/s)` does.
fn with_unit<'a>(table: &'a Table, name: &str) -> Option<&'a Column> {
    let has_name = |column: &&Column| {
        column.header.split_once(['(', '[']).is_some_and(|(bare, _)| column_name(bare) == column_name(name))
    };
    let mut columns = table.columns.iter().filter(has_name);
    columns.next().filter(|_| columns.next().is_none())
}

fn phases<'a>(table: &'a Table, layout: &TableLayout) -> Vec<Target<'a>> {
    let mut phases = Vec::new();
    for (phase, names) in aiconfigurator::PHASES {
        if let Some(columns) = names.iter().map(|name| table.column(name)).collect() {
            let unit = layout.unit.unwrap_or(aiconfigurator::PHASE_UNIT);
            phases
                .push(Target { label: Some((aiconfigurator::PHASE_COLUMN, phase)), ..Target::in_unit(columns, unit) });
        }
    }
    phases
}

/// The one column that can be the latency, in a table that has none of that name.
fn find_time<'a>(table: &'a Table, layout: &TableLayout) -> Result<&'a Column, TableError> {
    let with_hint = |hint| {
        let columns = table.columns.iter().filter(|column| Hint::of(&column.header) == Some(hint));
        columns.filter(|column| column.is_numeric() && !layout.insists_on(&column.name)).collect::<Vec<_>>()
    };
    let is_latency = |column: &&Column| words(&column.header).iter().any(|word| word == LATENCY);
    let times = with_hint(Hint::Time);
    let mut choices: Vec<&Column> = times.iter().copied().filter(is_latency).collect();
    if choices.is_empty() {
        choices.extend(with_hint(Hint::OrderStatistic).into_iter().filter(is_latency));
    }
    // A bare `time` could be in seconds, or be the time of day.
    let has_unit = |column: &Column| {
        layout.unit.is_some()
            || Stated::in_name(&column.header) != Stated::Nothing
            || unit_column(table, column).is_some()
    };
    if choices.is_empty() && times.iter().any(|column| is_plain_time(&column.header) && has_unit(column)) {
        choices = times;
    }
    let Some(&first) = choices.first() else {
        return Err(table.missing(LATENCY, "what was measured; --target names another column"));
    };
    if choices[1..].iter().all(|other| are_twins(table, first, other)) {
        return Ok(first);
    }
    Err(Problem::AmbiguousTarget(choices.iter().map(|column| column.header.clone()).collect()).in_file(&table.name))
}

fn are_twins(table: &Table, first: &Column, second: &Column) -> bool {
    let read = |column| Target::new(table, column, &TableLayout::default(), &mut Vec::new());
    let (Ok(first), Ok(second)) = (read(first), read(second)) else { return false };
    let difference = |row| Some((first.reading(row).ok()?.ms / second.reading(row).ok()?.ms).ln().abs());
    median((0..table.lines.len()).filter_map(difference).filter(|log| !log.is_nan())) <= MAX_DIFFERENCE_OF_TWINS
}

/// A column whose cells are units, unless its name gives them to another column, as `timeout_unit` does.
fn unit_column<'a>(table: &'a Table, target: &Column) -> Option<&'a Column> {
    let own_words = words(&target.header);
    let is_time = own_words.iter().any(|word| TIME_WORDS.contains(&word.as_str()));
    let is_unit = |cell: &str| match Stated::in_cell(cell) {
        Stated::Unit(unit) => unit.work().is_none() || !is_time,
        Stated::Unusable => !is_time || cell.eq_ignore_ascii_case("cycles"),
        Stated::Nothing => false,
    };
    let is_for_target = |word: &String| {
        matches!(word.as_str(), "unit" | "units" | "uom" | "scale")
            || TIME_WORDS.contains(&word.as_str())
            || own_words.contains(word)
    };
    table.columns.iter().find(|column| {
        let words = words(&column.header);
        let is_named = !words.is_empty() && words.iter().all(is_for_target) && column.name != target.name;
        is_named && column.is_mostly(is_unit)
    })
}

impl<'a> Target<'a> {
    pub fn in_unit(columns: Vec<&'a Column>, unit: Unit) -> Self {
        Self { label: None, columns, unit, may_be_a_rate: false, unit_column: None, row_units: Vec::new() }
    }

    /// The unit is `--unit`'s, or else the one that the table states, or else milliseconds.
    fn new(
        table: &'a Table,
        column: &'a Column,
        layout: &TableLayout,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, TableError> {
        let mut in_name = Stated::in_name(&column.header);
        if column.name == LATENCY {
            in_name =
                aiconfigurator::unit_of_latency(|name| table.column(name).is_some()).map_or(in_name, Stated::Unit);
        }
        if column.name == dynamo::WALL_TIME && dynamo::is_log(table.column_names()) {
            in_name = Stated::Unit(Unit::Seconds);
        }
        // Some tools write the units on a line below the header.
        let below_header = column.values.first().map_or(Stated::Nothing, |cell| Stated::in_cell(cell));
        let unit_column = unit_column(table, column);
        let in_rows: Vec<Stated> =
            unit_column.iter().flat_map(|units| &units.values).map(|cell| Stated::in_cell(cell)).collect();
        let for_all: Vec<Stated> =
            [in_name, below_header].into_iter().filter(|stated| *stated != Stated::Nothing).collect();
        let mut all = for_all.iter().chain(&in_rows).filter(|stated| **stated != Stated::Nothing);

        let (file, header) = (table.name.clone(), column.header.clone());
        if let Some(given) = layout.unit {
            if let Some(&Stated::Unit(stated)) =
                all.find(|stated| matches!(stated, Stated::Unit(unit) if *unit != given))
            {
                warnings.push(Warning::UnitOverridden { file, column: header, stated, given });
            }
            return Ok(Self { unit_column, ..Self::in_unit(vec![column], given) });
        }
        // A name such as `bandwidth` leaves the unit to the rows.
        let named = for_all.iter().find_map(|stated| stated.unit());
        let is_open =
            named.is_none() && (in_rows.is_empty() && !for_all.is_empty() || in_rows.contains(&Stated::Unusable));
        if is_open {
            return Err(Problem::NoTime { column: header }.in_file(&file));
        }
        if let Some(first) = named
            && let Some(second) = all.filter_map(|stated| stated.unit()).find(|&unit| unit != first)
        {
            return Err(Problem::TwoUnits { column: header, first, second }.in_file(&file));
        }
        let row_units = in_rows.iter().map(|stated| stated.unit().or(named)).collect();
        let may_be_a_rate = named.is_none() && unit_column.is_none() && Hint::of(&column.header).is_none();
        Ok(Self {
            unit_column,
            row_units,
            may_be_a_rate,
            ..Self::in_unit(vec![column], named.unwrap_or(Unit::Milliseconds))
        })
    }

    /// The distinct units of its rows.
    pub fn units(&self) -> Vec<Unit> {
        let mut units = if self.row_units.is_empty() { vec![self.unit] } else { Vec::new() };
        for &unit in self.row_units.iter().flatten() {
            if !units.contains(&unit) {
                units.push(unit);
            }
        }
        units
    }

    /// Refuses a rate whose work is not given, and a number that could be two.
    fn check(&self, table: &Table, layout: &TableLayout) -> Result<(), TableError> {
        let column = self.columns[0];
        for work in self.units().into_iter().filter_map(Unit::work) {
            if !layout.formula.as_ref().is_some_and(|formula| formula.counts(work)) {
                let option = if work == Work::Flops { "--flops" } else { "--bytes" };
                return Err(Problem::RateWithoutWork { column: column.header.clone(), option }.in_file(&table.name));
            }
        }
        let is_ambiguous = |row: &usize| column.numbers.parse(column.cell(*row)) == Err(NumberFault::Ambiguous);
        if !column.numbers.knows_its_mark()
            && let Some(row) = (0..table.lines.len()).find(is_ambiguous)
        {
            let problem = Problem::DecimalMark { column: column.header.clone(), cell: column.cell(row).to_owned() };
            return Err(problem.at(&table.name, table.lines[row]));
        }
        Ok(())
    }

    /// What a row measured, or why it is of no use. Zero is a latency.
    pub fn reading(&self, row: usize) -> Result<Reading, RowFault> {
        let unit = self.unit_of(row)?;
        let (mut ms, per_work) = (f64::from(self.columns.is_empty()), unit.work());
        let (range, expected) = match per_work {
            Some(_) => (1e-30..1e15, "a finite rate above 0"),
            None => (1e-15..1e15, "a finite time that is not negative"),
        };
        for column in &self.columns {
            let cell = column.cell(row);
            let bad = |expected| RowFault::BadLatency { column: column.name.clone(), cell: cell.to_owned(), expected };
            let value = column.numbers.parse(cell).map_err(|fault| bad(fault.expectation(expected)))?;
            let own_ms = unit.to_ms(value);
            if !(range.contains(&own_ms) || (value == 0.0 && per_work.is_none())) {
                return Err(bad(expected));
            }
            ms += own_ms;
        }
        Ok(Reading { ms: without_float_noise(ms), per_work })
    }

    fn unit_of(&self, row: usize) -> Result<Unit, RowFault> {
        let Some(units) = self.unit_column.filter(|_| !self.row_units.is_empty()) else { return Ok(self.unit) };
        self.row_units[units.codes[row] as usize].ok_or_else(|| RowFault::BadLatency {
            column: units.name.clone(),
            cell: units.cell(row).to_owned(),
            expected: "a unit, such as us",
        })
    }
}
