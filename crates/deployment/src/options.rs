//! What a user says of a deployment.

use kernelcast_features::device::DataSheet;

/// Where a model runs, and how it is split. Start from [`Options::new`], and set the fields that differ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    pub device: String,
    /// Whose kernels to take. Without it, the framework that has models of the most of them.
    pub framework: Option<String>,
    /// Each kernel takes the version nearest to this. Without it, that is the version with sweeps of the most ops.
    pub version: Option<String>,
    /// Tensor parallelism: the GPUs that share the heads of a layer.
    pub tp: u32,
    /// Expert parallelism: the groups that the experts are split into. Above `tp`, there are `ep / tp` copies of
    /// attention, each with a batch of its own, and a step describes one of those.
    pub ep: u32,
    /// Pipeline parallelism: the stages that the layers are split into, each with GPUs of its own.
    pub pp: u32,
    /// The tokens that are drafted for each request in a step. With any, a decode verifies them.
    pub speculative_tokens: u32,
    /// How many of those are accepted, on average. Without it, each is accepted 7 times in 10 if the one before was.
    pub accepted_tokens: Option<f64>,
    /// The most tokens that the engine runs as a CUDA graph, in place of its default.
    pub cuda_graph_tokens: Option<u32>,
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
            pp: 1,
            speculative_tokens: 0,
            accepted_tokens: None,
            cuda_graph_tokens: None,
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
