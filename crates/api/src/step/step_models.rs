//! Finds the model of measured steps that a deployment's settings mean.

use super::settings::{SettingValues, llm_of_config};
use kernelcast_deployment::DeploymentError;
use kernelcast_features::names::{fold, join_pairs, listed};
use kernelcast_features::step::settings::{LLM, are_same};
use kernelcast_features::{Key, device};
use kernelcast_predictor::{Models, PrepareError};

/// The settings that change a step's time, each with its value in a model that doesn't name it.
const TIMED: [(&str, Option<&str>); 8] = [
    ("tp", Some("1")),
    ("ep", Some("1")),
    ("pp", Some("1")),
    ("speculative_tokens", Some("0")),
    ("cuda_graph_tokens", None),
    ("weight_dtype", None),
    ("expert_dtype", None),
    ("kv_cache_dtype", None),
];

/// The model's id. It also fills in the settings that were left out. `None` if kernels' models are to answer.
pub fn find(models: &Models, values: &mut SettingValues) -> Result<Option<String>, DeploymentError> {
    let all = Vec::from_iter(models.catalog().metadata());
    let keys: Vec<&Key> = all.iter().filter(|model| model.is_of_steps()).map(|model| &model.key).collect();
    let fitting: Vec<&Key> = keys.iter().copied().filter(|key| fits(key, values)).collect();
    match fitting[..] {
        [key] => {
            let framework = Some(key.framework.as_str()).filter(|name| !name.is_empty());
            for (setting, value) in
                TIMED.map(|(name, _)| (name, key.setting(name))).into_iter().chain([("framework", framework)])
            {
                if let (None, Some(value)) = (values.get(setting), value.filter(|value| *value != "auto")) {
                    values.set(setting, value);
                }
            }
            Ok(Some(key.id()))
        }
        [] if keys.len() < all.len() || keys.is_empty() => Ok(None),
        [] => {
            let asked = ["device", "framework"].into_iter().chain(TIMED.map(|(name, _)| name));
            let asked = asked.filter_map(|name| Some(format!(" {name}={}", values.get(name)?)));
            let (asked, known) = (String::from_iter(asked), listed(keys.iter().map(|key| describe(key))));
            Err(DeploymentError::BadLayout(format!(
                "no step model is of llm={}{asked}; there are: {known}",
                llm(values)
            )))
        }
        _ => {
            let choices = fitting.iter().map(|key| describe(key)).collect();
            Err(PrepareError::Ambiguous {
                column: "step model, by its settings or by giving its file to --models".to_owned(),
                choices,
            }
            .into())
        }
    }
}

fn fits(key: &Key, values: &SettingValues) -> bool {
    let is_of_device = values
        .get("device")
        .is_some_and(|asked| fold(asked) == fold(&key.device) || device::can_mean(asked, &key.device));
    let has_part = |part: &str| {
        key.part(part).is_empty() || values.get(part).is_none_or(|asked| fold(asked) == fold(key.part(part)))
    };
    let has_setting = |(name, default): (&str, Option<&str>)| {
        values
            .get(name)
            .is_none_or(|asked| key.setting(name).or(default).is_some_and(|value| are_same(name, value, asked)))
    };
    is_of_device
        && key.has_plain_layout()
        && has_part("framework")
        && has_part("version")
        && key.setting(LLM).is_none_or(|name| are_same(LLM, name, &llm(values)))
        && TIMED.into_iter().all(has_setting)
}

fn llm(values: &SettingValues) -> String {
    values.get(LLM).map_or_else(|| llm_of_config(values.get("config").unwrap_or_default()), str::to_owned)
}

fn describe(key: &Key) -> String {
    let parts = ["device", "framework", "version", "source"].map(|name| (name, key.part(name)));
    let settings = key.deployment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    join_pairs(settings.chain(parts).filter(|(_, value)| !value.is_empty()))
}
