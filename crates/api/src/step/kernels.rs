//! Gives logs of steps their deployment: its name, and its kernels as a prior.

use super::settings::{llm_of_config, options_of};
use crate::error::{Error, Usage};
use crate::warning::Warning;
use kernelcast_deployment::{Config, Deployment, DeploymentError};
use kernelcast_features::names::fold;
use kernelcast_features::step::settings::{self, LLM};
use kernelcast_predictor::Models;
use kernelcast_sweep::{Sweep, TableLayout};
use std::collections::BTreeSet;
use std::sync::Arc;

/// The settings that a log's own key may give its prior.
const OF_THE_LOG: [&str; 7] = ["tp", "ep", "pp", "cuda_graph_tokens", "weight_dtype", "expert_dtype", "kv_cache_dtype"];

/// The layout for logs of the deployment whose `settings` the user gave.
pub fn with_deployment(layout: TableLayout, settings: &[(String, String)]) -> TableLayout {
    let named = |(name, value): &(String, String)| match name.as_str() {
        "config" => Some((LLM.to_owned(), llm_of_config(value))),
        name => settings::named(name).map(|name| (name.to_owned(), value.clone())),
    };
    TableLayout { deployment: settings.iter().filter_map(named).collect(), ..layout }
}

/// `settings` are the deployment's that the user gave, and `donors` the models of its kernels.
pub fn add_kernels(
    sweeps: &mut [Sweep],
    settings: &[(String, String)],
    donors: Option<&Models>,
) -> Result<Vec<Warning>, Error> {
    let given = |name: &str| settings.iter().find(|(setting, _)| setting == name).map(|(_, value)| value.clone());
    let logs: Vec<&mut Sweep> = sweeps.iter_mut().filter(|sweep| sweep.is_log()).collect();
    if let Some((option, _)) = settings.first().filter(|_| logs.is_empty()) {
        return Err(Usage::OnlyForSteps(option.replace('_', "-")).into());
    }
    let Some(path) = given("config") else {
        if given("framework").is_some() {
            return Err(Usage::NeedsConfig("framework".to_owned()).into());
        }
        return Ok(Vec::from_iter((!logs.is_empty() && donors.is_some()).then_some(Warning::DonorsWithoutConfig)));
    };
    let llms = BTreeSet::from_iter(logs.iter().filter_map(|log| log.key.setting(LLM)).map(fold));
    if llms.len() > 1 {
        return Err(Usage::OneConfigForSeveral(llms).into());
    }
    let (config, none) = (Config::open(path)?, Models::from_bytes(Vec::<Vec<u8>>::new())?);
    let (models, mut warnings) = (donors.unwrap_or(&none), Vec::new());
    for log in logs {
        if !log.key.has_plain_layout() {
            let why = "tp, which here counts the GPUs of one copy of attention, times dp must be ep";
            return Err(DeploymentError::BadLayout(format!("for the kernels of {}, {why}", log.name())).into());
        }
        let framework = fold(&log.key.framework);
        let has_own_kernels = models.catalog().metadata().any(|model| fold(&model.key.framework) == framework);
        let setting = |name: &str| match name {
            "device" => Some(log.key.device.clone()),
            "framework" => given(name).or((has_own_kernels && !framework.is_empty()).then(|| framework.clone())),
            _ => {
                log.key.setting(name).filter(|value| OF_THE_LOG.contains(&name) && *value != "auto").map(str::to_owned)
            }
        };
        let mut options = options_of(setting, &[])?;
        options.set_data_sheet(log.sheet);
        let deployment = Deployment::new(models, &config, &options)?;
        let kernels = deployment.kernel_times()?;
        warnings.extend(deployment.stand_ins().into_iter().map(|note| Warning::StandIn { model: log.key.id(), note }));
        log.summary += &format!(" Its prior is the kernels of {}.", kernels.description);
        log.kernels = Some(Arc::new(kernels));
    }
    Ok(warnings)
}
