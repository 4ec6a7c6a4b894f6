//! The fields of a config, each checked as it is read.

use crate::error::DeploymentError;
use kernelcast_features::python_json;
use serde_json::Value;

/// No dimension of a model comes near this.
const MAX_DIMENSION: u64 = 1 << 24;
const MAX_LAYERS: u64 = 4096;

#[derive(Clone, Debug)]
pub(crate) struct Fields {
    /// For messages.
    pub file: String,
    pub json: Value,
}

impl Fields {
    pub fn parse(file: &str, text: &str) -> Result<Self, DeploymentError> {
        let refusal = |cause: String| DeploymentError::NotAConfig { file: file.to_owned(), cause };
        let json = python_json::parse(text.trim_start_matches('\u{feff}'), |text| serde_json::from_str::<Value>(text))
            .map_err(|error| refusal(error.to_string()))?;
        if json.is_object() { Ok(Self { file: file.to_owned(), json }) } else { Err(refusal("no JSON object".into())) }
    }

    pub fn bad(&self, field: &str, expected: impl ToString) -> DeploymentError {
        let found =
            self.json.get(field).map_or("missing".to_owned(), |value| value.to_string().chars().take(60).collect());
        DeploymentError::BadField {
            file: self.file.clone(),
            field: field.to_owned(),
            found,
            expected: expected.to_string(),
        }
    }

    /// A whole number from 0 up, unless it is missing or null.
    pub fn optional(&self, field: &str) -> Result<Option<u64>, DeploymentError> {
        if self.json[field].is_null() {
            return Ok(None);
        }
        let value = self.json[field].as_u64().filter(|&value| value <= MAX_DIMENSION);
        value.map(Some).ok_or_else(|| self.bad(field, "a whole number up to 2^24"))
    }

    /// A whole number from 1 up.
    pub fn size(&self, field: &str) -> Result<u64, DeploymentError> {
        self.size_or(field, 0)
    }

    pub fn size_or(&self, field: &str, default: u64) -> Result<u64, DeploymentError> {
        let value = self.optional(field)?.unwrap_or(default);
        if value > 0 { Ok(value) } else { Err(self.bad(field, "a whole number from 1 up")) }
    }

    pub fn flag(&self, field: &str, default: bool) -> Result<bool, DeploymentError> {
        let value = &self.json[field];
        if value.is_null() { Ok(default) } else { value.as_bool().ok_or_else(|| self.bad(field, "true or false")) }
    }

    pub fn layers(&self) -> Result<u64, DeploymentError> {
        let layers = self.size("num_hidden_layers")?;
        if layers <= MAX_LAYERS { Ok(layers) } else { Err(self.bad("num_hidden_layers", "at most 4096")) }
    }
}
