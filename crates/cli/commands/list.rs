//! `kernelcast list`

use super::{Done, models_or_builtin, print_or_json};
use crate::arguments::List;
use crate::error::Error;
use crate::terminal::{aligned, percent, row};
use kernelcast_features::text::listed;
use kernelcast_predictor::parts::Card;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

pub fn run(arguments: &List) -> Result<Done, Error> {
    let models = models_or_builtin(arguments.models.as_deref())?;
    (0..models.ids().count()).into_par_iter().try_for_each(|index| models.check(index))?;
    let json = arguments.json.then(|| json!({ "models": models.cards().map(to_json).collect::<Vec<_>>() }));
    print_or_json(json, || models.cards().map(to_text).collect::<Vec<_>>().join("\n"))?;
    Ok(Done::Wholly)
}

fn in_percent(share: f32) -> f64 {
    (1e5 * f64::from(share)).round() / 1e3
}

fn to_json(card: &Card) -> Value {
    let categories = card
        .categories
        .iter()
        .map(|seen| (seen.column.clone(), seen.levels.iter().map(|level| level.spelling.as_str()).collect()));
    let sizes = card.sizes.iter().map(|seen| (seen.column.clone(), json!({ "min": seen.low, "max": seen.high })));
    let percentages = |shares: &[(String, f32)]| {
        shares.iter().map(|(name, share)| (name.clone(), in_percent(*share).into())).collect::<Map<_, _>>()
    };
    json!({
        "model_id": card.key.id(),
        "device": card.key.device,
        "op": card.key.op,
        "op_names": card.op_names,
        "framework": card.key.framework,
        "version": card.key.version,
        "source": card.key.source,
        "times": card.summary,
        "rows": card.rows,
        "configurations": card.configurations,
        "fingerprint": format!("{:016x}", card.fingerprint),
        "noise": card.noise.map(in_percent),
        "categories": categories.collect::<Map<_, _>>(),
        "sizes": sizes.collect::<Map<_, _>>(),
        "aliases": card.aliases,
        "inner_errors": percentages(&card.inner_errors),
        "donors": percentages(&card.donors),
    })
}

fn to_text(card: &Card) -> String {
    let key = &card.key;
    let noise = card.noise.map(|noise| format!("; repeats differ by a median {}", percent(in_percent(noise))));
    let categories = card.categories.iter().map(|seen| {
        (seen.levels.len() > 1, seen.column.as_str(), listed(seen.levels.iter().map(|level| &level.spelling)))
    });
    let range = |low: f64, high: f64| if low == high { low.to_string() } else { format!("{low} to {high}") };
    let sizes = card.sizes.iter().map(|seen| (seen.low != seen.high, seen.column.as_str(), range(seen.low, seen.high)));
    let (varying, fixed): (Vec<_>, Vec<_>) = categories.chain(sizes).partition(|(varies, ..)| *varies);
    let shares = |shares: &[(String, f32)]| {
        listed(shares.iter().map(|(name, share)| format!("{name} {}", percent(in_percent(*share)))))
    };

    let mut rows = vec![
        row!["device", key.device],
        row!["op", format!("{} (op_name {})", key.op, listed(&card.op_names))],
        row!["framework", format!("{} {}", key.framework, key.version).trim()],
        row!["source", key.source],
        row!["times", card.summary],
        row!["rows", format!("{} ({} configurations{})", card.rows, card.configurations, noise.unwrap_or_default())],
    ];
    rows.extend(varying.iter().map(|(_, column, values)| row![column, values]));
    rows.extend([
        row!["fixed", fixed.iter().map(|(_, column, value)| format!("{column}={value}")).collect::<Vec<_>>().join(" ")],
        row!["also takes", listed(&card.aliases)],
        row!["inner errors", shares(&card.inner_errors)],
        row!["donors", shares(&card.donors)],
    ]);
    rows.retain(|row| !row[1].is_empty());
    format!("{key}\n{}", aligned("  ", &rows))
}
