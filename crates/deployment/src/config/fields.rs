//! The fields of a config, each checked as it is read.

use crate::error::{DeploymentError, Result};
use kernelcast_features::python_json;
use serde_json::Value;

/// No dimension of a model comes near this.
const MAX_DIMENSION: u64 = 1 << 24;
const MAX_LAYERS: u64 = 4096;

/// A JSON object of a config: the whole file, or a part such as `text_config`.
#[derive(Clone, Debug)]
pub struct Fields {
    pub json: Value,
    /// These two are for messages.
    pub file: String,
    prefix: String,
}

impl Fields {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let refusal = |cause: String| DeploymentError::NotAConfig { file: file.to_owned(), cause };
        let json = python_json::parse(text.trim_start_matches('\u{feff}'), |text| serde_json::from_str::<Value>(text))
            .map_err(|error| refusal(error.to_string()))?;
        if !json.is_object() {
            return Err(refusal("no JSON object".into()));
        }
        Ok(Self { json, file: file.to_owned(), prefix: String::new() })
    }

    /// The object under a name. If there is none, all its fields are missing.
    pub fn nested(&self, field: &str) -> Self {
        self.part(field, &self.json[field])
    }

    /// An object from within this one, with the name by which messages call it.
    pub fn part(&self, name: &str, json: &Value) -> Self {
        Self { json: json.clone(), file: self.file.clone(), prefix: format!("{}{name}.", self.prefix) }
    }

    pub fn has(&self, field: &str) -> bool {
        !self.json[field].is_null()
    }

    /// The error for a field that is not as expected.
    pub fn bad(&self, field: &str, expected: impl ToString) -> DeploymentError {
        let found = self.json.get(field).map(|value| value.to_string().chars().take(60).collect());
        DeploymentError::BadField {
            file: self.file.clone(),
            field: format!("{}{field}", self.prefix),
            found: found.unwrap_or("missing".to_owned()),
            expected: expected.to_string(),
        }
    }

    /// A whole number from 0 up, or `default` if it is missing or null.
    pub fn count_or(&self, field: &str, default: u64) -> Result<u64> {
        if !self.has(field) {
            return Ok(default);
        }
        let value = self.json[field].as_u64().filter(|&value| value <= MAX_DIMENSION);
        value.ok_or_else(|| self.bad(field, "a whole number up to 2^24"))
    }

    /// A whole number from 1 up.
    pub fn size(&self, field: &str) -> Result<u64> {
        self.size_or(field, 0)
    }

    pub fn size_or(&self, field: &str, default: u64) -> Result<u64> {
        let value = self.count_or(field, default)?;
        if value > 0 { Ok(value) } else { Err(self.bad(field, "a whole number from 1 up")) }
    }

    pub fn flag_or(&self, field: &str, default: bool) -> Result<bool> {
        if self.has(field) {
            self.json[field].as_bool().ok_or_else(|| self.bad(field, "true or false"))
        } else {
            Ok(default)
        }
    }

    /// Refuses other values than these. No sweep has a column for such sizes, so no other value can be predicted.
    pub fn require(&self, swept: &[(&str, u64)]) -> Result<()> {
        for &(field, value) in swept {
            if self.size(field)? != value {
                return Err(self.bad(field, format!("{value}, as in every sweep of this attention")));
            }
        }
        Ok(())
    }

    pub fn layer_count(&self) -> Result<u64> {
        let layers = self.size("num_hidden_layers")?;
        if layers <= MAX_LAYERS { Ok(layers) } else { Err(self.bad("num_hidden_layers", "at most 4096")) }
    }

    /// A layer's entry in a list that has one for each layer, if the config has that list.
    pub fn of_layer(&self, field: &str, layer: u64) -> Result<Option<&Value>> {
        let Some(entries) = self.json[field].as_array() else { return Ok(None) };
        entries.get(layer as usize).map(Some).ok_or_else(|| self.bad(field, "an entry for each layer"))
    }

    /// The same for a list whose entries must be one of two values. It tells whether the layer has the first.
    pub fn layer_is<T: Into<Value>>(&self, field: &str, layer: u64, [yes, no]: [T; 2]) -> Result<Option<bool>> {
        let (yes, no) = (yes.into(), no.into());
        match self.of_layer(field, layer)? {
            Some(entry) if *entry != yes && *entry != no => {
                Err(self.bad(field, format!("{yes} or {no} for each layer")))
            }
            entry => Ok(entry.map(|entry| *entry == yes)),
        }
    }

    /// Whether a list of layers' numbers has this one.
    pub fn lists(&self, field: &str, layer: u64) -> bool {
        self.json[field].as_array().is_some_and(|layers| layers.contains(&layer.into()))
    }
}
