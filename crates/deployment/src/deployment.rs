//! An LLM on some GPUs: its plan, with a model for each kernel.

use crate::batch::Batch;
use crate::builder::Target;
use crate::checkpoint::Config;
use crate::config::precision::Precision;
use crate::engines::{self, Engine};
use crate::error::{DeploymentError, Result};
use crate::group::KernelGroup;
use crate::lower::lower;
use crate::memory::Footprint;
use crate::options::Options;
use crate::parallel::Parallel;
use crate::plan::{LaunchTime, Plan, tally};
use crate::resolve::choice::{Candidates, Chooser, Fit};
use crate::resolve::device::Device;
use crate::resolve::estimator::Estimator;
use crate::resolve::{ResolvedKernel, ResolvedPlan};
use crate::speculative::Speculation;
use kernelcast_features::step::Step;
use kernelcast_predictor::{Models, PrepareError, Prepared};
use std::collections::BTreeMap;

/// An LLM on some GPUs, ready to predict steps. Threads can share it.
#[derive(Clone, Debug)]
pub struct Deployment {
    models: Models,
    pub(crate) device: Device,
    pub(crate) engine: Engine,
    pub(crate) parallel: Parallel,
    pub(crate) speculation: Speculation,
    pub(crate) plan: ResolvedPlan,
    pub(crate) stages: Vec<Footprint>,
    pub(crate) launch_time: LaunchTime,
    pub(crate) layers: usize,
    pub(crate) is_multimodal: bool,
    /// Folded, as the sweeps name it.
    pub(crate) framework: String,
    /// Tells one LLM from another.
    pub(crate) parameters: f64,
    /// Whether an option set the size of its graphs.
    pub(crate) has_given_graphs: bool,
    pub(crate) filled_in: Vec<(&'static str, String)>,
    /// The interval's half-width over that of a 90% interval.
    pub(crate) level_factor: f64,
    /// Times the steps of a served load, in place of the kernels' sum.
    pub(crate) step_model: Option<Prepared>,
}

impl Deployment {
    /// Finds a model for each kernel. One that has none falls back on another dtype's sweep, another framework's,
    /// another device's, or the data sheet, and the answers say so. A public model is trained when a step first needs it.
    pub fn new(models: &Models, config: &Config, options: &Options) -> Result<Self> {
        kernelcast_predictor::check_level(options.level)
            .map_err(|expected| DeploymentError::bad_option("level", options.level, expected))?;
        let (parallel, speculation) = (Parallel::new(options)?, Speculation::new(options)?);
        let precision = &Precision::new(&config.quantisation, options)?;
        let device = Device::find(models.catalog(), options)?;
        let candidates = Candidates::new(models.catalog(), &device);

        let for_framework = |chooser: &Chooser| -> Result<Self> {
            let (sheet, framework) = (device.sheet, &chooser.framework);
            let mut engine = engines::defaults(framework, &sheet, parallel.gpus_per_stage(), &config.architecture);
            engine.graphs.max_tokens = options.cuda_graph_tokens.map_or(engine.graphs.max_tokens, f64::from);
            let target = Target { parallel, engine, sheet, precision, speculative_tokens: speculation.drafted };
            let plan = lower(&config.spec, &target)?;
            let mut deployment = Self {
                models: models.clone(),
                device: device.clone(),
                engine,
                parallel,
                speculation,
                plan: ResolvedPlan::new(&plan, chooser, &engine)?,
                stages: plan.stages.clone(),
                launch_time: plan.launch_time,
                layers: config.spec.layers.len(),
                is_multimodal: config.is_multimodal,
                framework: framework.clone(),
                parameters: config.parameters(),
                has_given_graphs: options.cuda_graph_tokens.is_some(),
                filled_in: Vec::new(),
                // As in Laplace's distribution, a half-width grows with the log of the tail's probability.
                level_factor: (1.0 - options.level).ln() / 0.1f64.ln(),
                step_model: None,
            };
            deployment.fill_in(&plan, framework, options);
            Ok(deployment)
        };
        let mut deployments = candidates.choosers(options)?.iter().map(for_framework).collect::<Result<Vec<_>>>()?;
        deployments.sort_by_key(|deployment| deployment.plan.kernels_without_own_model());
        let deployment = deployments.swap_remove(0);
        if !models.catalog().is_made_on_demand() {
            deployment.estimators()?;
        }
        Ok(deployment)
    }

    /// The same deployment, with each kernel's model [tabulated](kernelcast_predictor::Prepared::tabulated).
    pub fn tabulated(&self) -> Result<Self> {
        let mut tabulated = self.clone();
        for (kernel, estimator) in tabulated.plan.kernels.iter_mut().zip(self.estimators()?) {
            kernel.estimator = estimator.tabulated()?.into();
        }
        // The exact deployment's sums must not answer for this one.
        tabulated.plan.reset_parts();
        tabulated.tabulate_parts()?;
        Ok(tabulated)
    }

    /// How many GPUs run the model.
    pub fn gpus(&self) -> u64 {
        self.parallel.gpus()
    }

    /// The full name of its GPU.
    pub fn device(&self) -> &str {
        &self.device.name
    }

    /// Whose kernels it takes.
    pub fn framework(&self) -> &str {
        &self.framework
    }

    /// Its `tp`, `ep` and `pp`.
    pub fn layout(&self) -> [u32; 3] {
        [self.parallel.attention_tp, self.parallel.moe_ep, self.parallel.pp].map(|count| count as u32)
    }

    /// Trains the public models that a step needs, as its first answer would. This may change in any release.
    pub fn load_for(&self, step: &Step) -> Result<()> {
        self.load_for_batch(&self.batch(step))
    }

    pub(crate) fn load_for_batch(&self, batch: &Batch) -> Result<()> {
        self.load(self.waiting_for(batch))
    }

    pub(crate) fn load_all(&self) -> Result<()> {
        self.load(self.waiting())
    }

    /// Whether there are none to train. This may change in any release.
    pub fn is_loaded_for(&self, step: &Step) -> bool {
        self.waiting().next().is_none() || self.waiting_for(&self.batch(step)).next().is_none()
    }

    /// The kernels whose models are not loaded yet.
    fn waiting(&self) -> impl Iterator<Item = &ResolvedKernel> + Clone {
        self.plan.kernels.iter().filter(|resolved| resolved.estimator.get().is_none())
    }

    fn waiting_for(&self, batch: &Batch) -> impl Iterator<Item = &ResolvedKernel> + Clone {
        self.waiting()
            .filter(|resolved| resolved.kernel.group == KernelGroup::Draft || resolved.kernel.sizing.runs_in(batch))
    }

    /// Loads some kernels' models. Public ones are trained side by side.
    fn load<'a>(&'a self, mut kernels: impl Iterator<Item = &'a ResolvedKernel> + Clone) -> Result<()> {
        if kernels.clone().next().is_none() {
            return Ok(());
        }
        let models = kernels.clone().filter_map(|kernel| kernel.choice.as_ref()).map(|choice| choice.index);
        self.models.catalog().make_all(models).map_err(PrepareError::from)?;
        kernels.try_for_each(|kernel| self.estimator(kernel).map(drop))
    }

    pub(crate) fn batch<'a>(&self, step: &'a Step) -> Batch<'a> {
        Batch::new(step, self.speculation.drafted, &self.engine.graphs)
    }

    pub(crate) fn estimator<'a>(&self, kernel: &'a ResolvedKernel) -> Result<&'a Estimator> {
        kernel.load(&self.models, &self.device)
    }

    /// Loads those of all kernels.
    pub(crate) fn estimators(&self) -> Result<Vec<&Estimator>> {
        self.load_all()?;
        self.plan.kernels.iter().map(|kernel| self.estimator(kernel)).collect()
    }

    fn fill_in(&mut self, plan: &Plan, framework: &str, options: &Options) {
        let heaviest = |weights: &BTreeMap<&'static str, f64>| {
            weights.iter().max_by(|a, b| a.1.total_cmp(b.1)).map_or("", |(dtype, _)| *dtype)
        };
        let (dense, experts) = (heaviest(&plan.dense_dtypes), heaviest(&plan.expert_dtypes));
        let (version, accepted) = (self.main_version(), format!("{:.2}", self.speculation.accepted));
        let columns = [
            ("device", self.device.name.as_str(), self.device.name != options.device),
            ("framework", framework, options.framework.is_none()),
            ("version", &version, options.version.as_ref() != Some(&version)),
            ("weight_dtype", dense, options.weight_dtype.is_none()),
            ("expert_dtype", experts, options.expert_dtype.is_none() && experts != dense),
            ("kv_cache_dtype", plan.cache_dtype.unwrap_or_default(), options.kv_cache_dtype.is_none()),
            ("accepted_tokens", &accepted, options.accepted_tokens.is_none() && options.speculative_tokens > 0),
        ];
        let left_out = columns.into_iter().filter(|(_, value, is_left_out)| *is_left_out && !value.is_empty());
        self.filled_in = left_out.map(|(column, value, _)| (column, value.to_owned())).collect();
    }

    /// The version that the most of its framework's kernels have.
    fn main_version(&self) -> String {
        let mut versions = Vec::new();
        for choice in self.plan.kernels.iter().filter_map(|kernel| kernel.choice.as_ref()) {
            if let (Some(version), Fit::Exact) = (&choice.version, choice.fit) {
                tally(&mut versions, version, 1.0);
            }
        }
        versions.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(version, _)| version.clone()).unwrap_or_default()
    }
}
