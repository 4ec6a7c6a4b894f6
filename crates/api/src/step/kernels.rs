//! Gives logs of steps their deployment's kernels, as a prior.

use super::settings::options_of;
use crate::error::{Error, Usage};
use crate::warning::Warning;
use kernelcast_deployment::{Config, Deployment};
use kernelcast_features::names::fold;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use std::sync::Arc;

/// `settings` are the deployment's that the user gave, and `donors` the models of its kernels.
pub fn add_kernels(
    sweeps: &mut [Sweep],
    settings: &[(String, String)],
    donors: Option<&Models>,
) -> Result<Vec<Warning>, Error> {
    let given = |name: &str| settings.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
    let has_logs = sweeps.iter().any(Sweep::is_of_steps);
    let path = match (given("config"), settings.first()) {
        (Some(path), _) if has_logs => path,
        (_, Some((option, _))) if has_logs => return Err(Usage::NeedsConfig(option.replace('_', "-")).into()),
        (_, Some((option, _))) => return Err(Usage::OnlyForSteps(option.replace('_', "-")).into()),
        (_, None) => return Ok(Vec::from_iter((has_logs && donors.is_some()).then_some(Warning::DonorsWithoutConfig))),
    };
    let (config, none) = (Config::open(path)?, Models::from_bytes(Vec::<Vec<u8>>::new())?);
    let (models, mut warnings) = (donors.unwrap_or(&none), Vec::new());
    for log in sweeps.iter_mut().filter(|sweep| sweep.is_of_steps()) {
        let framework = fold(&log.key.framework);
        let has_own_kernels = models.catalog().metadata().any(|model| fold(&model.key.framework) == framework);
        let setting = |name: &str| match name {
            "device" => Some(log.key.device.clone()),
            "framework" => given(name).or((has_own_kernels && !framework.is_empty()).then(|| framework.clone())),
            _ => given(name).or_else(|| log.constant(name).map(str::to_owned)),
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
