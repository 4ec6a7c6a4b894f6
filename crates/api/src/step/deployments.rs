//! The deployments that a table's rows name, each made once.

use super::settings::{SETTINGS, options_of};
use crate::refusal::Refusal;
use kernelcast_deployment::{Config, Deployment, DeploymentError, Options};
use kernelcast_features::device::DataSheet;
use kernelcast_predictor::Models;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// Bounds the memory of a table in which every row has new settings.
const MAX_KEPT: usize = 4096;

/// The value of each of [`SETTINGS`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SettingValues(pub [Option<String>; SETTINGS.len()]);

impl SettingValues {
    pub fn get(&self, setting: &str) -> Option<&str> {
        self.0[SETTINGS.iter().position(|known| *known == setting)?].as_deref()
    }

    pub fn set(&mut self, setting: &str, value: impl ToString) {
        if let Some(index) = SETTINGS.iter().position(|known| *known == setting) {
            self.0[index] = Some(value.to_string());
        }
    }
}

pub struct Deployments {
    pub models: Models,
    sheets: Vec<(String, DataSheet)>,
    level: f64,
    configs: BTreeMap<String, Result<Config, Refusal>>,
    made: HashMap<SettingValues, Result<Arc<Deployment>, Refusal>>,
}

impl Deployments {
    /// `sheets` replace the built-in data sheets.
    pub fn new(models: &Models, sheets: Vec<(String, DataSheet)>, level: f64) -> Self {
        Self { models: models.clone(), sheets, level, configs: BTreeMap::new(), made: HashMap::new() }
    }

    /// The device that rows mean if they name none: that of the only data sheet.
    pub fn only_device(&self) -> Option<&str> {
        if let [(name, _)] = &self.sheets[..] { Some(name) } else { None }
    }

    pub fn get(&mut self, values: SettingValues) -> Result<Arc<Deployment>, Refusal> {
        if let Some(known) = self.made.get(&values) {
            return known.clone();
        }
        let made =
            self.read(&values).and_then(|(config, options)| Ok(Deployment::new(&self.models, &config, &options)?));
        self.made.entry(values).or_insert(made.map(Arc::new)).clone()
    }

    /// The config and the options that some settings name.
    pub fn read(&mut self, values: &SettingValues) -> Result<(Config, Options), Refusal> {
        let setting = |name: &str| values.get(name).map(str::to_owned);
        let named = |option| {
            setting(option).ok_or(DeploymentError::BadOption {
                option,
                value: String::new(),
                expected: "a name".into(),
            })
        };
        let config = self.configs.entry(named("config")?).or_insert_with_key(|path| Ok(Config::open(path)?)).clone()?;
        named("device")?;
        let mut options = options_of(setting, &self.sheets)?;
        options.level = self.level;
        Ok((config, options))
    }

    /// Call it between blocks of rows, so that the order of the rows within one never makes a deployment twice.
    pub fn forget_if_full(&mut self) {
        if self.made.len() > MAX_KEPT {
            self.made.clear();
        }
    }

    /// Those of all rows so far.
    pub fn config_paths(&self) -> Vec<PathBuf> {
        self.configs.keys().map(PathBuf::from).collect()
    }
}
