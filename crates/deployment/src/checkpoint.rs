//! A checkpoint's `config.json`: its architecture and its quantisation.

use crate::config::fields::Fields;
use crate::config::quant::Quantisation;
use crate::error::{DeploymentError, Result};
use crate::spec::ModelSpec;
use crate::{lower, models};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

/// Configs that name every expert's matrices reach a few megabytes.
const MAX_BYTES: u64 = 16 << 20;

/// The dimensions and the quantisation of an LLM.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) spec: Arc<ModelSpec>,
    pub(crate) quantisation: Arc<Quantisation>,
    /// The first name in `architectures`.
    pub(crate) architecture: String,
    /// Whether the checkpoint also has encoders for images or sound.
    pub(crate) is_multimodal: bool,
    parameters: f64,
    active_parameters: f64,
}

impl Config {
    /// Reads a `config.json`, or the one in a folder. NVIDIA's quantised checkpoints have an `hf_quant_config.json`
    /// beside it, which is read too.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = if path.is_dir() { &path.join("config.json") } else { path };
        let start = path.file_name().and_then(|name| name.to_str()?.strip_suffix("config.json"));
        let beside = start.map(|start| path.with_file_name(format!("{start}hf_quant_config.json")));
        let beside = beside.filter(|beside| beside.is_file()).map(|beside| read(&beside)).transpose()?;
        Self::of_fields(&read(path)?, beside.as_ref())
    }

    /// Takes the text of a `config.json`.
    pub fn parse(json: &str) -> Result<Self> {
        Self::of_fields(&Fields::parse("config", json)?, None)
    }

    fn of_fields(config: &Fields, beside: Option<&Fields>) -> Result<Self> {
        let architecture = config.json["architectures"][0].as_str();
        let architecture = architecture.ok_or_else(|| {
            config.bad("architectures", "a list with the model's class, as in Hugging Face's configs")
        })?;
        let is_multimodal = config.json["text_config"].is_object();
        let mut model = if is_multimodal { config.nested("text_config") } else { config.clone() };
        let mut names = vec![architecture];
        if is_multimodal {
            let inner = &config.json["text_config"];
            names.extend([&inner["architectures"][0], &inner["model_type"]].iter().filter_map(|name| name.as_str()));
            if !model.has("tie_word_embeddings") {
                model.json["tie_word_embeddings"] = config.json["tie_word_embeddings"].clone();
            }
        }
        let spec = models::build(&names, &model)?;
        let whole = lower::on_one_gpu(&spec)?;
        Ok(Self {
            spec: Arc::new(spec),
            quantisation: Arc::new(Quantisation::read(config, &model, beside)),
            architecture: architecture.to_owned(),
            is_multimodal,
            parameters: whole.parameters,
            active_parameters: whole.parameters - whole.idle_parameters,
        })
    }

    /// The elements of the LLM's matrices. Norms and biases, which are under 0.1% of a model, are left out, and so are
    /// a vision tower and the layers that draft tokens.
    pub fn parameters(&self) -> f64 {
        self.parameters
    }

    /// Whether the checkpoint has a scheme for some of its weights.
    pub fn is_quantised(&self) -> bool {
        !self.quantisation.weights.as_ref().is_ok_and(|rules| rules.quantises_nothing())
    }

    /// The elements that a token passes, and so without the experts that it is not routed to.
    pub fn active_parameters(&self) -> f64 {
        self.active_parameters
    }
}

fn read(path: &Path) -> Result<Fields> {
    let unreadable = |error| DeploymentError::Unreadable { path: path.to_owned(), error };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_BYTES {
        return Err(unreadable(io::Error::other("it is over 16 MB, and so no config")));
    }
    Fields::parse(&path.display().to_string(), &io::read_to_string(file.take(MAX_BYTES)).map_err(unreadable)?)
}
