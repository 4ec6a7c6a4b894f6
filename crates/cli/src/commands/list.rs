//! `kernelcast list`

use crate::arguments::List;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::roles;
use crate::terminal::{print, print_json, tell, warn};
use crate::text::{aligned, percent, percent_range, row, table};
use kernelcast_api::list::matching;
use kernelcast_api::public::CREDIT;
use kernelcast_api::queries::as_pair;
use kernelcast_api::{Usage, Warning};
use kernelcast_features::names::{join_pairs, listed};
use kernelcast_model::Metadata;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// More models than this get only their one line each.
const MAX_IN_FULL: usize = 8;

pub fn run(arguments: &List, context: &Context) -> Result<Done, Failure> {
    let (mut folder, mut filters) = (arguments.models.clone(), Vec::new());
    for argument in &arguments.filters {
        match as_pair(argument) {
            Some((column, value)) => filters.push((column, value.to_owned())),
            None if folder.replace(argument.into()).is_some() => return Err(Usage::SecondFolder.into()),
            None => {}
        }
    }
    let models = context.models_or_builtin(folder.as_deref())?;
    let (catalog, all) = (models.catalog(), Vec::from_iter(models.catalog().metadata()));
    let chosen = matching(&all, &filters)?;
    if catalog.is_made_on_demand() {
        return list_public(
            &chosen.iter().map(|&index| all[index]).collect::<Vec<_>>(),
            arguments.json,
            !filters.is_empty(),
        );
    }
    // A damaged file should not be listed as if it could answer.
    let checks: Vec<_> = chosen.par_iter().map(|&index| catalog.decode(index).map(|_| all[index])).collect();
    let (mut whole, mut errors) = (Vec::new(), Vec::new());
    for check in checks {
        match check {
            Ok(metadata) => whole.push(metadata),
            Err(error) => errors.push(error),
        }
    }
    if whole.is_empty() && !errors.is_empty() {
        return Err(errors.swap_remove(0).into());
    }
    errors.iter().for_each(|error| warn(Warning::UnreadableModel(error.to_string())));
    if arguments.json {
        print_json(&json!({ "models": whole.into_iter().map(to_json).collect::<Vec<_>>() }))?;
    } else {
        print_models(&whole)?;
    }
    Ok(Done::wholly_if(errors.is_empty() && catalog.unreadable().is_empty()))
}

fn print_models(models: &[&Metadata]) -> Result<(), Failure> {
    let line = |model: &&Metadata| {
        let axis = model.sizes.last().map(|range| format!("{} {} to {}", range.column, range.low, range.high));
        row![model.key, model.rows, axis.unwrap_or_default()]
    };
    let mut sections = Vec::from_iter(
        (models.len() > 1).then(|| table("", row!["model", "rows", "measured along"], models.iter().map(line))),
    );
    sections.extend(models.iter().filter(|_| models.len() <= MAX_IN_FULL).map(|model| to_text(model)));
    print(&sections.join("\n"))?;
    if models.len() > MAX_IN_FULL {
        tell(format_args!(
            "{} models; filters such as op=gemm show up to {MAX_IN_FULL} in full, and --json all",
            models.len()
        ));
    }
    Ok(())
}

/// There are over a thousand, so a person gets one line for each device, op and framework.
fn list_public(models: &[&Metadata], as_json: bool, is_filtered: bool) -> Result<Done, Failure> {
    tell(CREDIT);
    if as_json {
        print_json(&json!({ "models": models.iter().copied().map(to_json).collect::<Vec<_>>() }))?;
        return Ok(Done::Wholly);
    }
    if is_filtered && models.len() <= MAX_IN_FULL {
        return print_models(models).map(|()| Done::Wholly);
    }
    let mut versions: BTreeMap<[&String; 3], BTreeSet<&String>> = BTreeMap::new();
    for Metadata { key, .. } in models {
        versions.entry([&key.device, &key.op, &key.framework]).or_default().insert(&key.version);
    }
    let rows = versions.iter().map(|([device, op, framework], versions)| row![device, op, framework, listed(versions)]);
    print(&table("", row!["device", "op", "framework", "versions"], rows))?;
    tell("filters such as device=H100 op=gemm, or --json, show each model's categories and sizes");
    Ok(Done::Wholly)
}

fn in_percent(share: f32) -> f64 {
    (1e5 * f64::from(share)).round() / 1e3
}

fn to_json(model: &Metadata) -> Value {
    let categories = model
        .categories
        .iter()
        .map(|seen| (seen.column.clone(), seen.values.iter().map(|value| value.spelling.as_str()).collect()));
    let sizes = model.sizes.iter().map(|seen| (seen.column.clone(), json!({ "min": seen.low, "max": seen.high })));
    let percentages = |shares: &[(String, f32)]| {
        shares.iter().map(|(name, share)| (name.clone(), in_percent(*share).into())).collect::<Map<_, _>>()
    };
    let roles = model.roles.columns.iter().map(|(column, role)| (column.clone(), role.code().into()));
    json!({
        "model_id": model.key.id(),
        "device": model.key.device,
        "op": model.key.op,
        "op_names": model.op_names,
        "framework": model.key.framework,
        "version": model.key.version,
        "source": model.key.source,
        "deployment": Map::from_iter(model.key.deployment.iter().map(|(name, value)| (name.clone(), json!(value)))),
        "times": model.summary,
        "rows": model.rows,
        "configurations": model.configurations,
        "fingerprint": format!("{:016x}", model.fingerprint),
        "noise": model.noise.map(in_percent),
        "categories": categories.collect::<Map<_, _>>(),
        "sizes": sizes.collect::<Map<_, _>>(),
        "aliases": model.aliases,
        "inner_errors": percentages(&model.cross_validation_errors),
        "donors": percentages(&model.donors),
        "roles": roles.collect::<Map<_, _>>(),
        "unit": model.roles.unit,
    })
}

fn to_text(model: &Metadata) -> String {
    let key = &model.key;
    let noise = model.noise.map(|noise| format!("; repeats differ by a median {}", percent(in_percent(noise))));
    let categories = model.categories.iter().map(|seen| {
        (seen.values.len() > 1, seen.column.as_str(), listed(seen.values.iter().map(|value| &value.spelling)))
    });
    let range = |low: f64, high: f64| if low == high { low.to_string() } else { format!("{low} to {high}") };
    let sizes = model.sizes.iter().map(|seen| (seen.varies(), seen.column.as_str(), range(seen.low, seen.high)));
    let (varying, fixed): (Vec<_>, Vec<_>) = categories.chain(sizes).partition(|(varies, ..)| *varies);
    let shares = |shares: &[(String, f32)]| {
        listed(shares.iter().map(|(name, share)| format!("{name} {}", percent(in_percent(*share)))))
    };

    let mut rows = vec![
        row!["device", key.device],
        row!["op", format!("{} (op_name {})", key.op, listed(&model.op_names))],
        row!["framework", format!("{} {}", key.framework, key.version).trim()],
        row!["source", key.source],
        row!["deployment", join_pairs(key.deployment.iter().cloned())],
        row!["times", model.summary],
        row!["rows", format!("{} ({} configurations{})", model.rows, model.configurations, noise.unwrap_or_default())],
    ];
    rows.extend(varying.iter().map(|(_, column, values)| row![column, values]));
    rows.extend([
        row!["fixed", join_pairs(fixed.iter().map(|(_, column, value)| (column, value)))],
        row!["also takes", listed(&model.aliases)],
    ]);
    rows.extend(roles::of_model(&model.roles));
    rows.extend([
        row!["cross-validation error", percent_range(model.cross_validation_errors.iter().map(|(_, error)| *error))],
        row!["donors", shares(&model.donors)],
    ]);
    rows.retain(|row| !row[1].is_empty());
    format!("{key}\n{}", aligned("  ", &rows))
}
