//! Picks the model that a query means.

use crate::error::PrepareError;
use crate::parts::Card;
use kernelcast_features::text::{column_name, compare_versions, fold, level_key};
use kernelcast_features::{KERNEL, device, ops};

/// The columns that pick a model.
pub const KEY_COLUMNS: [&str; 7] = ["model_id", "device", "op", "op_name", "framework", "version", "source"];

type Field = fn(&Card) -> &str;
const FIELDS: [(&str, Field); 5] = [
    ("device", |card| &card.key.device),
    ("op", |card| &card.key.op),
    ("framework", |card| &card.key.framework),
    ("version", |card| &card.key.version),
    ("source", |card| &card.key.source),
];

/// A query's columns under their usual names. Empty values count as left out.
pub(crate) struct Given {
    pub fixed: Vec<(String, String)>,
    pub free: Vec<String>,
}

impl Given {
    pub fn new(fixed: &[(&str, &str)], free: &[&str]) -> Result<Self, PrepareError> {
        let fixed = fixed.iter().filter(|(_, value)| !value.trim().is_empty());
        let given = Self {
            fixed: fixed.map(|(column, value)| (column_name(column), value.trim().to_owned())).collect(),
            free: free.iter().map(|column| column_name(column)).collect(),
        };
        let names: Vec<&str> = given.columns().collect();
        match names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            Some((_, column)) => Err(PrepareError::Repeated { column: (*column).to_owned() }),
            None => Ok(given),
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.fixed.iter().map(|(column, _)| column).chain(&self.free).map(String::as_str)
    }

    pub fn value(&self, column: &str) -> Option<&str> {
        self.fixed.iter().find(|(name, _)| name == column).map(|(_, value)| value.as_str())
    }

    fn has(&self, column: &str) -> bool {
        self.columns().any(|name| name == column)
    }
}

struct Candidates<'a> {
    cards: &'a [&'a Card],
    left: Vec<usize>,
    /// The conditions met so far, for a message.
    met: Vec<String>,
}

pub(crate) fn select(cards: &[&Card], given: &Given) -> Result<usize, PrepareError> {
    let mut candidates = Candidates { cards, left: (0..cards.len()).collect(), met: Vec::new() };
    let same = |column: usize| move |card: &Card, value: &str| fold(FIELDS[column].1(card)) == fold(value);
    let field = |column: usize| move |card: &Card| vec![FIELDS[column].1(card).to_owned()];

    candidates.require(given, "model_id", |card, id| card.key.id() == id, |card| vec![card.key.id()])?;
    candidates.require(
        given,
        "device",
        |card, typed| same(0)(card, typed) || device::can_mean(typed, &card.key.device),
        field(0),
    )?;
    candidates.require(given, "op", |card, name| is_op(card, name, given), field(1))?;
    candidates.require(given, "op_name", |card, name| is_op(card, name, given), |card| card.op_names.clone())?;
    candidates.require(given, "framework", same(2), field(2))?;
    let latest = given.value("version").is_some_and(|version| fold(version) == "latest");
    if !latest {
        candidates.require(given, "version", same(3), field(3))?;
    }
    candidates.require(given, "source", same(4), field(4))?;

    candidates.prefer(|card| given.value("device").is_some_and(|typed| same(0)(card, typed)));
    candidates.prefer(|card| given.value("op").is_some_and(|name| same(1)(card, name)));
    // Ops that share an `op_name` have different columns.
    if given.value("op_name").or(given.value("op")).is_some() && candidates.values(FIELDS[1].1).len() > 1 {
        let fitting: Vec<&str> =
            candidates.iter().filter(|card| fits(card, given)).map(|card| card.key.op.as_str()).collect();
        candidates.prefer(|card| fitting.contains(&card.key.op.as_str()));
    }
    for (column, field) in FIELDS {
        if column == "version" && latest {
            let newest = candidates.values(field).into_iter().max_by(|a, b| compare_versions(a, b));
            candidates.prefer(|card| Some(fold(field(card))) == newest.as_deref().map(fold));
        }
        // A model with no source label is the one that a query with none means.
        candidates.prefer(|card| column == "source" && card.key.source.is_empty());
        let choices = candidates.values(field);
        if choices.len() > 1 {
            return Err(PrepareError::Ambiguous { column: column.to_owned(), choices });
        }
    }
    let nothing = || PrepareError::Ambiguous { column: "model_id".to_owned(), choices: Vec::new() };
    candidates.left.first().copied().ok_or_else(nothing)
}

/// Whether a query that calls its op `name` can mean this model's.
fn is_op(card: &Card, name: &str, given: &Given) -> bool {
    let name = fold(name);
    let cell = |column: &str| given.value(column).map(|value| level_key(column, value));
    // A query that says which of two ops with one `op_name` it is must not get the other.
    let told = ops::TELLING_COLUMNS.iter().any(|column| given.has(column))
        && given.value("op").is_none_or(|op| fold(op) == name);
    let other_op = told
        && ops::named(&card.key.op).is_some()
        && ops::recognise(&name, &cell).is_some_and(|op| op.name != card.key.op);
    name == card.key.op || (card.op_names.contains(&name) && !other_op)
}

/// Whether the query has every size that the model's rows vary in, and no category that is new to it.
fn fits(card: &Card, given: &Given) -> bool {
    let aliased = card.aliases.iter().any(|alias| given.has(alias));
    let missing = card.sizes.iter().filter(|size| size.low != size.high && !given.has(&size.column)).count();
    let seen = card.categories.iter().filter(|seen| seen.column != KERNEL).all(|seen| {
        given.value(&seen.column).is_none_or(|value| seen.position(&level_key(&seen.column, value)).is_some())
    });
    missing <= usize::from(aliased) && seen
}

impl<'a> Candidates<'a> {
    fn iter(&self) -> impl Iterator<Item = &'a Card> {
        self.left.iter().map(|&index| self.cards[index])
    }

    fn values(&self, field: Field) -> Vec<String> {
        sorted(self.iter().map(|card| field(card).to_owned()).collect())
    }

    /// Keeps those that match the column's value, if it was given. It is an error if none does.
    fn require(
        &mut self,
        given: &Given,
        column: &str,
        matches: impl Fn(&Card, &str) -> bool,
        known: impl Fn(&Card) -> Vec<String>,
    ) -> Result<(), PrepareError> {
        let Some(value) = given.value(column) else { return Ok(()) };
        if !self.prefer(|card| matches(card, value)) {
            let among = if self.met.is_empty() { String::new() } else { format!(" with {}", self.met.join(" ")) };
            let known = sorted(self.iter().flat_map(known).collect());
            return Err(PrepareError::Unknown { column: column.to_owned(), value: value.to_owned(), among, known });
        }
        self.met.push(format!("{column}={value}"));
        Ok(())
    }

    /// Keeps those that match, unless none does. Returns whether any did.
    fn prefer(&mut self, matches: impl Fn(&Card) -> bool) -> bool {
        let kept: Vec<usize> = self.left.iter().copied().filter(|&index| matches(self.cards[index])).collect();
        let any = !kept.is_empty();
        if any {
            self.left = kept;
        }
        any
    }
}

fn sorted(mut values: Vec<String>) -> Vec<String> {
    values.iter_mut().filter(|value| value.is_empty()).for_each(|value| *value = "(none)".to_owned());
    values.sort_by_cached_key(|value| fold(value));
    values.dedup_by_key(|value| fold(value));
    values
}
