//! Chooses the models that `list` shows.

use crate::error::{Error, Usage};
use crate::queries::list;
use kernelcast_features::names::fold;
use kernelcast_features::step::settings;
use kernelcast_features::{Key, device};
use kernelcast_model::Metadata;

/// The indices of the models that have, for each filter's column, its value or one of its list. A size must lie in
/// the measured range.
pub fn matching(models: &[&Metadata], filters: &[(String, String)]) -> Result<Vec<usize>, Error> {
    for (column, _) in filters {
        if !Key::COLUMNS.contains(&column.as_str()) && !models.iter().any(|model| model.reads(column)) {
            return Err(Usage::UnknownFilter(column.clone()).into());
        }
    }
    let passes = |model: &Metadata| {
        filters.iter().all(|(column, values)| list(values).any(|value| has(model, column, value.trim())))
    };
    let indices: Vec<usize> = (0..models.len()).filter(|&index| passes(models[index])).collect();
    if indices.is_empty() && !filters.is_empty() { Err(Error::NoModelMatches) } else { Ok(indices) }
}

fn has(model: &Metadata, column: &str, value: &str) -> bool {
    let in_range = |number: f64| {
        let range = model.sizes.iter().find(|range| range.column == column);
        range.is_some_and(|range| (range.low.min(range.high)..=range.high.max(range.low)).contains(&number))
    };
    if let (Some(setting), Some(known)) = (settings::named(column), model.key.setting(column)) {
        return settings::are_same(setting, known, value);
    }
    match column {
        "model_id" => model.key.id() == value,
        "op" | "op_name" => model.has_op(&fold(value)),
        "device" if device::can_mean(value, &model.key.device) => true,
        _ if Key::PARTS.contains(&column) => fold(model.key.part(column)) == fold(value),
        _ => model.category(column).is_some_and(|seen| seen.has(value)) || value.parse().is_ok_and(in_range),
    }
}
