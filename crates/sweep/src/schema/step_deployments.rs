//! Which deployment a row of a log is of.

use super::layout::TableLayout;
use crate::column::Column;
use crate::numbers::is_blank;
use crate::table::Table;
use crate::warning::Warning;
use kernelcast_features::step::columns::describes_a_step;
use kernelcast_features::step::settings::{self, ALWAYS_KEPT, KEPT_IF_VARYING, LLM, PARALLELISM};

/// Each setting that a table gives, with its column.
pub struct SettingColumns<'a>(Vec<(&'static str, &'a Column)>);

impl<'a> SettingColumns<'a> {
    pub fn new(table: &'a Table, layout: &TableLayout) -> Self {
        let mut found = Vec::new();
        for (setting, aliases) in ALWAYS_KEPT {
            found.extend(table.first_of(&[&[setting], aliases].concat()).map(|column| (setting, column)));
        }
        for setting in KEPT_IF_VARYING {
            found
                .extend(table.column(setting).filter(|column| column.values.len() > 1).map(|column| (setting, column)));
        }
        // A config names the LLM, unless the log says `llm` itself or has several.
        let is_replaced =
            |column: &Column| column.name != LLM && column.values.len() == 1 && given(layout, LLM).is_some();
        found.retain(|(setting, column)| !(*setting == LLM && is_replaced(column)));
        let has_steps = table.column_names().any(describes_a_step);
        found.retain(|(_, column)| has_steps && layout.leaves_out(&column.name) != Some("--ignore"));
        Self(found)
    }

    pub fn columns(&self) -> impl Iterator<Item = &'a Column> {
        self.0.iter().map(|(_, column)| *column)
    }

    /// A row's own settings, and the layout's where it has none.
    pub fn of_row(&self, row: usize, layout: &TableLayout) -> Vec<(String, String)> {
        let value = |setting: &str| {
            let column = self.0.iter().find(|(name, _)| *name == setting).map(|(_, column)| *column);
            let cell = column.filter(|column| !is_blank(column.cell(row))).map(|column| {
                let count = column.numbers.parse_count(column.cell(row)).ok().filter(|_| setting != LLM);
                count.map_or_else(|| column.cell(row).to_owned(), |count| count.to_string())
            });
            cell.or_else(|| given(layout, setting).map(str::to_owned))
        };
        let knows_its_layout = PARALLELISM.into_iter().chain([LLM]).any(|setting| value(setting).is_some());
        let mut deployment = Vec::new();
        for setting in settings::all() {
            let value = match (setting, value(setting)) {
                ("tp" | "ep", None) if knows_its_layout => Some("1".to_owned()),
                ("pp" | "dp", Some(count)) if count == "1" => None,
                (_, value) => value,
            };
            deployment.extend(value.map(|value| (setting.to_owned(), value)));
        }
        deployment
    }

    /// For each option that a column of a log contradicts.
    pub fn warnings(&self, table: &Table, layout: &TableLayout) -> impl Iterator<Item = Warning> {
        let is_contradicted = |(setting, column): &&(&str, &Column)| {
            let differs = |value| column.values.iter().any(|cell| !settings::are_same(setting, cell, value));
            *setting != LLM && given(layout, setting).is_some_and(differs)
        };
        self.0.iter().filter(is_contradicted).map(|(_, column)| Warning::OwnColumnKept {
            file: table.name.clone(),
            column: column.name.clone(),
            option: "that option",
        })
    }
}

fn given<'a>(layout: &'a TableLayout, setting: &str) -> Option<&'a str> {
    layout.deployment.iter().find(|(name, _)| name == setting).map(|(_, value)| value.as_str())
}
