//! Decides the role of each of a group's columns, and binds its op to them.

use super::draft::{Draft, Known};
use super::evidence::Observations;
use super::group::Group;
use super::layout::TableLayout;
use super::target::Target;
use super::{empty_cells, missing, results, unlike_rows};
use crate::column::Column;
use crate::columns;
use crate::error::{Problem, TableError};
use crate::limits;
use crate::profiles::cutlass;
use crate::table::Table;
use crate::warning::Warning;
use kernelcast_features::names::{Spellings, fold};
use kernelcast_features::ops::{generic, user_formula};
use kernelcast_features::{MAX_CATEGORIES, MAX_SIZE, MAX_SIZES, Observed, Op, Role, Roles, Workload, distinct};

/// A table, with what is known of its columns before its rows are grouped.
pub(crate) struct Schema<'a> {
    pub table: &'a Table,
    pub layout: &'a TableLayout,
    pub targets: Vec<Target<'a>>,
}

/// A group's op, bound to its columns.
pub(super) struct Binding {
    pub workload: Workload,
    pub summary: &'static str,
    pub columns: Decided,
}

#[derive(Default)]
pub(super) struct Decided {
    pub observed: Observed,
    pub roles: Roles,
    /// Of each category.
    pub spellings: Vec<(String, Spellings)>,
    /// The columns that are out of the configuration and have one value, with that value.
    pub constants: Vec<(String, String)>,
    pub warnings: Vec<Warning>,
}

impl Schema<'_> {
    pub(super) fn bind(&self, group: &Group) -> Result<Binding, TableError> {
        let in_file = |problem: Problem| problem.in_file(&self.table.name);
        let op = group.op.filter(|_| self.layout.formula.is_none());
        let mut columns = self.decide(group, op)?;
        let Observed { sizes, categories, .. } = &columns.observed;
        let lacking = |op| missing::lacking(op, |name| sizes.contains_key(name), |name| categories.contains_key(name));
        let lacking = op.map(lacking).unwrap_or_default();
        let (workload, summary) = match (op, lacking.first().cloned()) {
            (Some(op), None) => (op.workload(&columns.observed), op.summary),
            (Some(op), Some(_)) if self.layout.columns.is_none() => {
                return Err(self.table.incomplete(lacking.iter().map(|name| missing::needed_by(op, name)).collect()));
            }
            (Some(op), Some(column)) => {
                columns = self.decide(group, None)?;
                columns.warnings.push(Warning::GenericOp {
                    file: self.table.name.clone(),
                    column,
                    op: op.name.to_owned(),
                });
                (generic::workload(&columns.observed), generic::SUMMARY)
            }
            (None, _) => (generic::workload(&columns.observed), generic::SUMMARY),
        };
        check_counts(&workload).map_err(in_file)?;
        let Some(formula) = &self.layout.formula else { return Ok(Binding { workload, summary, columns }) };
        let workload = formula.workload(&columns.observed).map_err(|error| in_file(Problem::Formula(error.into())))?;
        Ok(Binding { workload, summary: user_formula::SUMMARY, columns })
    }

    fn decide(&self, group: &Group, op: Option<&Op>) -> Result<Decided, TableError> {
        let (table, layout) = (self.table, self.layout);
        let declared = op.map(|op| op.workload(&Observed::no_table()));
        let labels = op.map(Op::labels).unwrap_or_default();
        let (settled, is_of_cutlass) = (layout.settled.get(&group.key.op), cutlass::is_table(table.column_names()));
        let known = Known { layout, declared: declared.as_ref(), labels, settled, is_of_cutlass };
        let observations = Observations::new(&group.rows, &self.targets);
        let mut decided = Decided::default();

        // 1. Go by the options, the op and the names.
        let mut drafts = Vec::new();
        for column in &table.columns {
            let is_declared = declared.as_ref().is_some_and(|op| op.category_index(&column.name).is_some());
            match (self.fixed_role(column), self.overriding_option(column)) {
                (Some(Role::Key), option) if is_declared || option.is_some() => {
                    drafts.extend(Draft::new(column, option, &group.rows, &observations, &known));
                }
                (Some(role), _) => decided.roles.columns.push((column.name.clone(), role)),
                (None, _) => drafts.extend(Draft::new(column, None, &group.rows, &observations, &known)),
            }
        }

        // 2. Take out the columns whose values show that they are results.
        if layout.unmeasured {
            results::drop_ids(&mut drafts, op.is_some());
        } else {
            results::drop_results(&mut drafts, &observations, op.is_some());
        }
        let is_declared = |name: &str| declared.as_ref().is_some_and(|op| op.size_index(name).is_some());
        empty_cells::read_as_values(&mut drafts, &observations, is_declared);

        // 3. Put back whatever separates rows.
        let left_out = unlike_rows::keep_apart(&mut drafts, &observations);
        if left_out.is_empty()
            && !layout.unmeasured
            && let Some(ratio) = unlike_rows::disagreement(&mut drafts, &observations)
        {
            decided.warnings.push(Warning::RepeatsDisagree { file: table.name.clone(), ratio });
        }
        for (index, ratio) in left_out {
            let (column, option) = (drafts[index].column.name.clone(), drafts[index].option.unwrap_or_default());
            if option == "--device" {
                let gpus = drafts[index].cells.iter().map(|&cell| cell.to_owned()).collect();
                return Err(Problem::SeveralGpus { column, gpus }.in_file(&table.name));
            }
            decided.warnings.push(Warning::UnlikeRows { file: table.name.clone(), column, option, ratio });
        }

        for draft in &drafts {
            self.record(draft, &mut decided)?;
        }
        self.finish(group, &mut decided);
        Ok(decided)
    }

    /// The role of a column that no values can change.
    pub(super) fn fixed_role(&self, column: &Column) -> Option<Role> {
        let is_it = |other: &Column| std::ptr::eq(other, column);
        let is_first_of = |names: &[&str]| self.table.first_of(names).is_some_and(is_it);
        if self.targets.iter().any(|target| target.columns.iter().any(|column| is_it(column))) {
            Some(Role::Target)
        } else if column.name == columns::PREDICTED
            || self.targets.iter().any(|target| target.unit_column.is_some_and(is_it))
        {
            Some(Role::Bookkeeping)
        } else {
            let is_key = is_first_of(&columns::DEVICE) || is_first_of(&columns::OP);
            (is_key || columns::OTHER_KEYS.contains(&column.name.as_str())).then_some(Role::Key)
        }
    }

    /// Of one of the key's columns.
    fn overriding_option(&self, column: &Column) -> Option<&'static str> {
        let (name, layout) = (column.name.as_str(), self.layout);
        let options = [
            (columns::DEVICE.contains(&name), &layout.device, "--device"),
            (columns::OP.contains(&name), &layout.op, "--op"),
            (name == "source", &layout.source, "--source"),
        ];
        options.into_iter().find(|(is_its, value, _)| *is_its && value.is_some()).map(|(.., option)| option)
    }

    fn record(&self, draft: &Draft, decided: &mut Decided) -> Result<(), TableError> {
        let (name, file) = (draft.column.name.clone(), self.table.name.clone());
        match draft.role {
            Role::Size => {
                let numbers = draft.cells.iter().filter_map(|cell| draft.column.numbers.parse_count(cell).ok());
                let sizes = numbers.filter(|size| (0.0..=MAX_SIZE).contains(size));
                decided.observed.sizes.insert(name.clone(), distinct(sizes.chain(draft.may_be_empty.then_some(0.0))));
                decided.roles.may_be_empty.extend(draft.may_be_empty.then(|| name.clone()));
                let looks_measured =
                    draft.factor.as_ref().is_some_and(|factor| factor.is_nearly_unique && !factor.is_whole());
                if looks_measured && !draft.is_settled && draft.cells.len() >= super::draft::MIN_ID_VALUES {
                    decided.warnings.push(Warning::MayBeResult { file, column: name.clone() });
                }
            }
            Role::Category if draft.cells.len() > limits::CATEGORY_VALUES => {
                let what = format!("distinct values in column {name}; --ignore leaves it out");
                return Err(Problem::over(&what, limits::CATEGORY_VALUES as u64).in_file(&file));
            }
            Role::Category => {
                let keys = draft.cells.iter().map(|cell| draft.spellings.key(cell)).collect();
                decided.observed.categories.insert(name.clone(), keys);
                decided.spellings.push((name.clone(), draft.spellings.clone()));
            }
            _ => {
                if self.layout.insists_on(&name) && columns::is_measured(&name) && draft.option.is_none() {
                    decided.warnings.push(Warning::MeasuredColumn { file, column: name.clone() });
                }
                if draft.is_unnamed_id() {
                    decided.warnings.push(Warning::TakenForId { file: self.table.name.clone(), column: name.clone() });
                }
                if let ([only], false) = (&draft.cells[..], draft.has_blanks) {
                    decided.constants.push((name.clone(), (*only).to_owned()));
                }
            }
        }
        if draft.is_input() || !columns::is_index(&name) {
            decided.roles.columns.push((name, draft.role));
        }
        Ok(())
    }

    /// Adds what comes from the targets and the key.
    fn finish(&self, group: &Group, decided: &mut Decided) {
        decided.observed.sheet = self.layout.sheet(&group.key.device);
        decided.observed.framework = fold(&group.key.framework);
        let (mut units, mut spellings) = (Vec::new(), Spellings::default());
        for target in &self.targets {
            units.extend(target.units().iter().map(ToString::to_string));
            let Some((column, value)) = target.label else { continue };
            decided.observed.categories.entry(column.to_owned()).or_default().push(fold(value));
            // A query may leave the unit out of a name such as `Triton (ms)`.
            let bare = value.split_once(['(', '[']).map(|(bare, _)| fold(bare)).filter(|bare| !bare.contains(' '));
            let is_shared = |bare: &String| {
                self.targets
                    .iter()
                    .filter_map(|target| target.label)
                    .filter(|label| fold(label.1).starts_with(bare))
                    .count()
                    > 1
            };
            spellings.synonyms.extend(bare.filter(|bare| !is_shared(bare)).map(|bare| (fold(value), bare)));
        }
        if let Some((column, _)) = self.targets[0].label {
            decided.spellings.push((column.to_owned(), spellings));
            decided.roles.columns.retain(|(name, _)| name != column);
            decided.roles.columns.push((column.to_owned(), Role::Category));
        }
        units.sort();
        units.dedup();
        decided.roles.unit = units.join(" and ");
        decided.roles.columns.sort();
        decided.roles.may_be_empty.sort();
    }
}

fn check_counts(workload: &Workload) -> Result<(), Problem> {
    if workload.sizes.is_empty() {
        return Err(Problem::NoSizes);
    }
    if workload.sizes.len() > MAX_SIZES {
        return Err(Problem::over("numeric columns in a configuration; choose some with --columns", MAX_SIZES as u64));
    }
    if workload.categories.len() > MAX_CATEGORIES {
        let what = "text columns in a configuration; choose some with --columns";
        return Err(Problem::over(what, MAX_CATEGORIES as u64));
    }
    Ok(())
}
