//! A first role for each of a group's columns, from the options, the op, its name and the look of its cells.

use super::evidence::{Factor, Observations};
use super::gpus;
use super::layout::{Settled, TableLayout};
use crate::column::Column;
use crate::columns;
use crate::hint::{Hint, names_work};
use crate::numbers::is_blank;
use crate::profiles::cutlass;
use kernelcast_features::names::Spellings;
use kernelcast_features::{Key, MAX_SIZE, Role, Workload};

/// With fewer distinct values than this, a column is never taken for an id by its values alone.
pub(super) const MIN_ID_VALUES: usize = 16;

/// A column whose role is being decided.
pub(super) struct Draft<'a> {
    pub column: &'a Column,
    pub role: Role,
    /// Whether the op, a model or the user has said that it is part of the configuration.
    pub is_settled: bool,
    pub hint: Option<Hint>,
    /// The option that leaves it out.
    pub option: Option<&'static str>,
    /// Its distinct cells in the group's rows, but for the empty one.
    pub cells: Vec<&'a str>,
    pub is_numeric: bool,
    /// Whether some cell is empty, or says `N/A` or the like.
    pub has_blanks: bool,
    pub spellings: Spellings,
    /// Of a size: whether it is 0 where its cell is empty.
    pub may_be_empty: bool,
    /// `None` if it is the same in every observation.
    pub factor: Option<Factor>,
}

/// What is known of a group before its values are looked at.
pub(super) struct Known<'a> {
    pub layout: &'a TableLayout,
    /// The columns and the labels of the group's op.
    pub declared: Option<&'a Workload>,
    pub labels: Vec<&'static str>,
    pub settled: Option<&'a Settled>,
    pub is_of_cutlass: bool,
}

impl<'a> Draft<'a> {
    /// `None` for a column that is empty in these rows. `option` is one that overrides it.
    pub fn new(
        column: &'a Column,
        option: Option<&'static str>,
        rows: &[usize],
        observations: &Observations,
        known: &Known,
    ) -> Option<Self> {
        let (name, layout) = (column.name.as_str(), known.layout);
        let (mut cells, mut filled, mut numbers) = (Vec::new(), 0, 0);
        for (code, count) in column.counts(rows) {
            let cell = &*column.values[code as usize];
            cells.extend((!cell.is_empty()).then_some(cell));
            if !is_blank(cell) {
                filled += count;
                numbers += if column.numbers.is_number(cell) { count } else { 0 };
            }
        }
        if cells.is_empty() {
            return None;
        }
        let names_something =
            name.ends_with("version") || columns::DEVICE.contains(&name) || Key::COLUMNS.contains(&name);
        let spellings = known.settled.and_then(|settled| settled.categories.get(name));
        let mut draft = Self {
            column,
            role: Role::Category,
            is_settled: false,
            hint: Hint::of(&column.header),
            option,
            cells,
            is_numeric: numbers * 2 > filled && !names_something,
            has_blanks: filled < rows.len(),
            spellings: spellings.cloned().unwrap_or_else(|| Spellings::of_column(name)),
            may_be_empty: known.settled.is_some_and(|settled| settled.may_be_empty.contains(name)),
            factor: None,
        };
        // The op's own `op_name` is no option's to leave out.
        let is_op_name = name == columns::OP[0] && known.declared.is_some_and(|op| op.category_index(name).is_some());
        draft.option = option.or(layout.leaves_out(name)).filter(|_| !is_op_name);
        if let Some(is_size) = known.is_size(name).filter(|_| draft.option.is_none()) {
            (draft.is_numeric, draft.is_settled) = (is_size, true);
        }
        draft.measure(observations);
        draft.role = draft.first_role(known, rows.len());
        Some(draft)
    }

    /// Makes its factor, after a change in how its cells are read.
    pub fn measure(&mut self, observations: &Observations) {
        if self.cells.len() == 1 && !self.has_blanks {
            return;
        }
        let factor = if self.is_numeric {
            Factor::of_numbers(self.column, observations)
        } else {
            Factor::of_text(self.column, observations, |cell| self.spellings.key(cell))
        };
        self.factor = Some(factor).filter(|factor| factor.count > 1);
    }

    fn first_role(&mut self, known: &Known, rows: usize) -> Role {
        let name = self.column.name.as_str();
        let is_insisted_on = known.layout.insists_on(name) && self.option.is_none();
        let is_label = known.labels.contains(&name);
        if self.is_settled {
            return self.input_role();
        }
        if columns::is_measured(name) && !is_insisted_on {
            return self.hint.map_or(Role::Measurement, Hint::role);
        }
        if columns::is_index(name) && !is_insisted_on {
            return Role::Bookkeeping;
        }
        if self.option.is_some() {
            let is_key = self.factor.is_none() && (columns::DEVICE.contains(&name) || Key::COLUMNS.contains(&name));
            return if is_key { Role::Key } else { Role::LeftOut };
        }
        if columns::DEVICE.contains(&name) && gpus::named(self.cells.iter().copied()).len() > 1 {
            self.is_settled = true;
            return Role::Category;
        }
        if let Some(role) = cutlass::role(name).filter(|_| known.is_of_cutlass && !is_insisted_on) {
            return role;
        }
        // An op counts its own work.
        if known.declared.is_some() && names_work(&self.column.header) && !is_insisted_on {
            return Role::Derived;
        }
        if is_label || (columns::is_reserved(name) && !is_insisted_on) {
            return Role::Bookkeeping;
        }
        if is_insisted_on {
            self.is_settled = !columns::is_measured(name);
            return self.input_role();
        }
        let is_nearly_unique =
            self.cells.len() * 2 > rows && (self.cells.len() >= MIN_ID_VALUES || self.hint.is_some());
        let is_text_id = !self.is_numeric && (is_nearly_unique || self.cells.iter().all(|cell| is_date(cell)));
        let is_named_id = self.hint == Some(Hint::Id) && (!self.is_numeric || self.factor.is_none());
        if is_text_id || is_named_id { Role::Bookkeeping } else { self.input_role() }
    }

    /// Whether it is text that was taken for an id only because it differs in most rows.
    pub fn is_unnamed_id(&self) -> bool {
        let is_text = !self.is_numeric && self.cells.len() >= MIN_ID_VALUES && !is_date(self.cells[0]);
        self.role == Role::Bookkeeping && is_text && self.hint.is_none() && !columns::is_reserved(&self.column.name)
    }

    fn input_role(&self) -> Role {
        if self.is_numeric { Role::Size } else { Role::Category }
    }

    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Size | Role::Category)
    }

    /// Makes it part of the configuration. Numbers that a size cannot be make it a category.
    pub fn keep(&mut self) {
        let are_sizes = |factor: &Factor| factor.numbers.iter().all(|number| (0.0..=MAX_SIZE).contains(number));
        self.is_numeric &= self.factor.as_ref().is_some_and(are_sizes);
        (self.role, self.is_settled) = (self.input_role(), true);
    }
}

impl Known<'_> {
    /// Whether the op or a model has it as a size or as a category, if either has it.
    fn is_size(&self, column: &str) -> Option<bool> {
        let (declared, settled) = (self.declared, self.settled);
        if declared.is_some_and(|op| op.category_index(column).is_some()) {
            return Some(false);
        }
        if declared.is_some_and(|op| op.size_index(column).is_some()) || settled?.sizes.contains(column) {
            return Some(true);
        }
        settled?.categories.contains_key(column).then_some(false)
    }
}

/// Whether it starts as `2025-03-14` does.
fn is_date(cell: &str) -> bool {
    let fits =
        |(byte, pattern): (u8, &u8)| if *pattern == b'0' { byte.is_ascii_digit() } else { b"-/".contains(&byte) };
    cell.len() >= 10 && cell.bytes().zip(b"0000-00-00").all(fits)
}

/// The factors of the drafts that `is_wanted`, each with its draft's index.
pub(super) fn factors<'a>(drafts: &'a [Draft], is_wanted: impl Fn(usize, &Draft) -> bool) -> Vec<(usize, &'a Factor)> {
    let wanted = drafts.iter().enumerate().filter(|(index, draft)| is_wanted(*index, draft));
    wanted.filter_map(|(index, draft)| Some((index, draft.factor.as_ref()?))).collect()
}
