//! The deployments that a table's rows name, each made once.

use super::settings::{SettingValues, options_of};
use super::step_models;
use crate::refusal::Refusal;
use kernelcast_deployment::{Config, Deployment, DeploymentError, Options};
use kernelcast_features::device::DataSheet;
use kernelcast_predictor::Models;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// Bounds the memory of a table in which every row has new settings.
const MAX_KEPT: usize = 4096;

pub struct Deployments {
    /// Whether a model of measured steps takes the place of the kernels, where there is one.
    pub uses_step_models: bool,
    pub models: Models,
    sheets: Vec<(String, DataSheet)>,
    level: f64,
    configs: BTreeMap<String, Result<Config, Refusal>>,
    made: HashMap<SettingValues, Result<Arc<Deployment>, Refusal>>,
}

impl Deployments {
    /// `sheets` replace the built-in data sheets.
    pub fn new(models: &Models, sheets: Vec<(String, DataSheet)>, level: f64) -> Self {
        let (configs, made) = Default::default();
        Self { uses_step_models: false, models: models.clone(), sheets, level, configs, made }
    }

    /// The device that rows mean if they name none: that of the only data sheet.
    pub fn only_device(&self) -> Option<&str> {
        if let [(name, _)] = &self.sheets[..] { Some(name) } else { None }
    }

    pub fn get(&mut self, values: SettingValues) -> Result<Arc<Deployment>, Refusal> {
        if let Some(known) = self.made.get(&values) {
            return known.clone();
        }
        let made = self.make(values.clone());
        self.made.entry(values).or_insert(made.map(Arc::new)).clone()
    }

    fn make(&mut self, mut values: SettingValues) -> Result<Deployment, Refusal> {
        let step_model = if self.uses_step_models { step_models::find(&self.models, &mut values)? } else { None };
        let (config, options) = self.read(&values)?;
        let deployment = Deployment::new(&self.models, &config, &options)?;
        Ok(match step_model {
            Some(id) => deployment.with_step_model(&self.models, &id)?,
            None => deployment,
        })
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
