//! A model's Hugging Face `config.json`.

use crate::architecture::Architecture;
use crate::error::DeploymentError;
use crate::families;
use crate::fields::Fields;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Configs that list every unquantised module reach a few hundred kilobytes.
const MAX_BYTES: u64 = 16 << 20;

/// The dimensions and the quantisation of a model.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) architecture: Architecture,
    /// The file that states the quantisation.
    pub(crate) quantisation: Fields,
}

impl Config {
    /// Reads a `config.json`, or the one in a folder. NVIDIA's quantised checkpoints have an `hf_quant_config.json`
    /// beside it, which is read too.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, DeploymentError> {
        let path = path.as_ref();
        let path = if path.is_dir() { &path.join("config.json") } else { path };
        let mut config = Self::of_fields(read(path)?)?;
        let start = path.file_name().and_then(|name| name.to_str()?.strip_suffix("config.json"));
        let beside = start.map(|start| path.with_file_name(format!("{start}hf_quant_config.json")));
        if let Some(beside) = beside.filter(|beside| beside.is_file()) {
            config.quantisation = read(&beside)?;
        }
        Ok(config)
    }

    /// Takes the text of a `config.json`.
    pub fn parse(json: &str) -> Result<Self, DeploymentError> {
        Self::of_fields(Fields::parse("config", json)?)
    }

    fn of_fields(fields: Fields) -> Result<Self, DeploymentError> {
        Ok(Self { architecture: families::read(&fields)?, quantisation: fields })
    }

    /// The elements of its matrices. Norms and biases, which are under 0.1% of a model, are left out.
    pub fn parameters(&self) -> f64 {
        let own = &self.architecture;
        own.vocabulary_weights() + own.attention_weights(1) + own.feed_forward_weights().iter().sum::<f64>()
    }

    /// The same without the experts that a token is not routed to.
    pub fn active_parameters(&self) -> f64 {
        let [_, routed] = self.architecture.feed_forward_weights();
        let idle = self.architecture.experts().map_or(0.0, |own| 1.0 - own.top_k as f64 / own.count as f64);
        self.parameters() - idle * routed
    }
}

fn read(path: &Path) -> Result<Fields, DeploymentError> {
    let unreadable = |error| DeploymentError::Unreadable { path: path.to_owned(), error };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_BYTES {
        return Err(unreadable(io::Error::other("it is over 16 MB, and so no config")));
    }
    Fields::parse(&path.display().to_string(), &io::read_to_string(file.take(MAX_BYTES)).map_err(unreadable)?)
}
