//! What each column of a table was taken for, as a person reads it.

use crate::text::{aligned, row};
use kernelcast_features::names::listed;
use kernelcast_features::{Role, Roles};
use kernelcast_sweep::Sweep;
use std::collections::BTreeSet;

/// A folder of tables can have dozens of layouts.
const MAX_LAYOUTS: usize = 6;

/// A role, its name, its columns, and the options that change it.
type Line = (Role, &'static str, String, &'static str);

/// One for each role that the table has.
fn lines(roles: &Roles) -> Vec<Line> {
    let mut lines = Vec::new();
    for role in Role::ALL {
        let (name, options) = match role {
            Role::Target => ("target", "--target, --unit"),
            Role::Key => ("keys", "--device, --op, --set"),
            Role::Size => ("sizes", "--ignore, --set"),
            Role::Category => ("categories", "--ignore, --set"),
            Role::Measurement => ("other measurements", "--target"),
            Role::Derived => ("derived from the target", "--columns"),
            Role::Bookkeeping => ("bookkeeping", "--columns"),
            Role::LeftOut => ("left out", "--ignore, --columns"),
        };
        let unit = if role == Role::Target { format!(", in {}", roles.unit) } else { String::new() };
        if roles.columns_with(role).next().is_some() {
            lines.push((role, name, listed(roles.columns_with(role)) + &unit, options));
        }
    }
    lines
}

/// For `list`, which has rows of its own for the keys, the sizes and the categories.
pub fn of_model(roles: &Roles) -> impl Iterator<Item = Vec<String>> {
    let others = lines(roles).into_iter().filter(|(role, ..)| !matches!(role, Role::Key | Role::Size | Role::Category));
    others.map(|(_, name, columns, _)| row![name, columns])
}

/// For `train`. Tables that were read alike are shown once.
pub fn of_sweeps(sweeps: &[Sweep]) -> String {
    let mut layouts: Vec<(&Roles, BTreeSet<&str>)> = Vec::new();
    for sweep in sweeps {
        let files = sweep.files.iter().map(|file| &**file);
        match layouts.iter_mut().find(|(roles, _)| **roles == sweep.roles) {
            Some((_, known_files)) => known_files.extend(files),
            None => layouts.push((&sweep.roles, files.collect())),
        }
    }
    let mut text = String::new();
    for (roles, files) in layouts.iter().take(MAX_LAYOUTS) {
        let others = if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { String::new() };
        let row = |(_, name, columns, options): Line| row![name, format!("{columns}  ({options})")];
        let rows: Vec<Vec<String>> = lines(roles).into_iter().map(row).collect();
        text += &format!("columns of {}{others}:\n{}", files.first().unwrap_or(&""), aligned("  ", &rows));
    }
    if layouts.len() > MAX_LAYOUTS {
        text += &format!("{} more layouts; `kernelcast list` shows each model's\n", layouts.len() - MAX_LAYOUTS);
    }
    text
}
