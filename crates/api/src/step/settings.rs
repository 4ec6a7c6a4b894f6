//! The settings of a deployment, as text. Each can be an option, a pair or a column.

use kernelcast_deployment::{DeploymentError, Options};
use kernelcast_features::device::DataSheet;
use kernelcast_sweep::Layout;

pub const SETTINGS: [&str; 9] =
    ["config", "device", "framework", "version", "tp", "ep", "weight_dtype", "expert_dtype", "kv_cache_dtype"];

/// `setting` gives the value of one of [`SETTINGS`], and `sheets` replace the built-in data sheets.
pub fn options_of(
    setting: impl Fn(&str) -> Option<String>,
    sheets: &[(String, DataSheet)],
) -> Result<Options, DeploymentError> {
    let count = |option: &'static str| {
        let Some(value) = setting(option) else { return Ok(1) };
        let number = value.parse().ok().filter(|number: &f64| number.fract() == 0.0 && *number >= 0.0);
        let expected = "a whole number of GPUs".to_owned();
        number.map(|number| number as u32).ok_or(DeploymentError::BadOption { option, value, expected })
    };
    let mut options = Options::new(&setting("device").unwrap_or_default());
    (options.framework, options.version) = (setting("framework"), setting("version"));
    (options.tp, options.ep) = (count("tp")?, count("ep")?);
    options.weight_dtype = setting("weight_dtype");
    options.expert_dtype = setting("expert_dtype");
    options.kv_cache_dtype = setting("kv_cache_dtype");
    options.set_data_sheet(Layout { sheets: sheets.to_vec(), ..Layout::default() }.sheet(&options.device));
    Ok(options)
}
