//! What a user says of a deployment.

use kernelcast_features::device::DataSheet;

/// Where a model runs, and how it is split. Start from [`Options::new`], and set the fields that differ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    pub device: String,
    /// Whose kernels to take. Without it, the framework that has models of the most of them.
    pub framework: Option<String>,
    /// Without it, each kernel takes the newest version with a full sweep.
    pub version: Option<String>,
    /// Tensor parallelism: the GPUs that share the heads of a layer.
    pub tp: u32,
    /// Expert parallelism: the groups that the experts are split into. Above `tp`, there are `ep / tp` copies of
    /// attention, each with a batch of its own, and a step describes one of those.
    pub ep: u32,
    /// These replace the config's dtypes. That of the weights holds for the experts too, unless they have their own.
    pub weight_dtype: Option<String>,
    pub expert_dtype: Option<String>,
    pub kv_cache_dtype: Option<String>,
    /// The share of steps that an interval should hold.
    pub level: f64,
    pub(crate) sheet: Option<DataSheet>,
}

impl Options {
    /// One GPU, with the config's dtypes and a 90% interval.
    pub fn new(device: &str) -> Self {
        Self {
            device: device.to_owned(),
            framework: None,
            version: None,
            tp: 1,
            ep: 1,
            weight_dtype: None,
            expert_dtype: None,
            kv_cache_dtype: None,
            level: 0.9,
            sheet: None,
        }
    }

    /// In place of the built-in sheet. That type is `kernelcast-features`', and may change in any release.
    pub fn set_data_sheet(&mut self, sheet: Option<DataSheet>) {
        self.sheet = sheet;
    }
}
