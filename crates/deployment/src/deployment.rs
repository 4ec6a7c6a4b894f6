//! Adds up a step's kernels.

use crate::answer::{GroupTime, KernelGroup, StepAnswer};
use crate::choice::{Chooser, Fit};
use crate::config::Config;
use crate::error::DeploymentError;
use crate::estimator::{Estimate, Estimator};
use crate::kernel::{Kernel, SmallKernels};
use crate::layers;
use crate::layout::Layout;
use crate::load::Rows;
use crate::options::Options;
use crate::sheet_formula::SheetFormula;
use kernelcast_features::device::DataSheet;
use kernelcast_features::step::Step;
use kernelcast_predictor::{Answer, Basis, Models};

/// A small kernel in a CUDA graph takes this long, plus its bytes at this share of the memory's bandwidth.
const SMALL_KERNEL_MS: f64 = 0.0025;
const SMALL_KERNEL_EFFICIENCY: f64 = 0.8;
/// Their 90% half-width, in log latency. Engines fuse them in different ways.
const SMALL_KERNEL_WIDTH: f64 = 0.4;
/// Kernels share a GPU, a framework and a day of measuring, so their errors go together this much.
const CORRELATION: f64 = 0.5;
/// The 90% half-widths for what no kernel's sweep shows. Below: fusion and overlap. Above: gaps between kernels,
/// cold caches and the lower clocks of a GPU under constant load.
const LEFT_OUT_WIDTHS: [f64; 2] = [0.08, 0.14];
/// What the host may need to launch one layer without a CUDA graph, if it is dense and if it has experts.
const EAGER_MS_PER_LAYER: [f64; 2] = [0.3, 1.0];
/// A kernel whose interval stays under this share of the step does not decide the step's basis, distance or notes.
const MIN_SHARE_TO_MATTER: f64 = 0.05;

/// A model on some GPUs, ready to predict steps. Threads can share it.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub(crate) layout: Layout,
    pub(crate) device: String,
    pub(crate) sheet: DataSheet,
    pub(crate) kernels: Vec<(Kernel, Estimator)>,
    pub(crate) small: SmallKernels,
    pub(crate) filled_in: Vec<(&'static str, String)>,
    weight_bytes: f64,
    level_factor: f64,
}

/// Sums over a step's kernels.
#[derive(Default)]
struct Totals {
    ms: f64,
    /// Of each kernel's time times its log half-width, below and above; and of the squares of those.
    errors: [f64; 2],
    squared_errors: [f64; 2],
}

impl Deployment {
    /// Finds and loads a model for each kernel. One that has none falls back on another framework's model, another
    /// device's, or the data sheet, and the answers say so.
    pub fn new(models: &Models, config: &Config, options: &Options) -> Result<Self, DeploymentError> {
        if !(0.01..=0.999).contains(&options.level) {
            let (value, expected) = (options.level.to_string(), "a share from 0.01 to 0.999".to_owned());
            return Err(DeploymentError::BadOption { option: "level", value, expected });
        }
        let layout = Layout::new(config, options)?;
        let mut choosers = Chooser::each_framework(models.catalog(), options)?;
        choosers.sort_by_cached_key(|chooser| stand_ins(&layout, chooser));
        let chooser = &choosers[0];

        let (listed, small) = layers::kernels(&layout, chooser);
        let mut kernels = Vec::new();
        for kernel in listed {
            let estimator = Estimator::new(models, chooser, &kernel)?;
            kernels.push((kernel, estimator));
        }
        Ok(Self {
            filled_in: filled_in(&layout, chooser, options),
            weight_bytes: layout.weight_bytes(),
            // As in Laplace's distribution, a half-width grows with the log of the tail's probability.
            level_factor: (1.0 - options.level).ln() / 0.1f64.ln(),
            device: chooser.device.clone(),
            sheet: chooser.sheet,
            layout,
            kernels,
            small,
        })
    }

    /// The same deployment, with each kernel's model [tabulated](kernelcast_predictor::Prepared::tabulated).
    pub fn tabulated(&self) -> Result<Self, DeploymentError> {
        let mut tabulated = self.clone();
        tabulated.kernels.iter_mut().try_for_each(|(_, estimator)| estimator.tabulate())?;
        Ok(tabulated)
    }

    /// Predicts a step from each request's new tokens and its cached ones. A request with one new token is a decode.
    pub fn answer(&self, extend_lengths: &[u64], past_kv_lengths: &[u64]) -> Result<StepAnswer, DeploymentError> {
        self.answer_step(&Step::of_lengths(extend_lengths, past_kv_lengths)?)
    }

    /// That type is `kernelcast-features`', and may change in any release.
    pub fn answer_step(&self, step: &Step) -> Result<StepAnswer, DeploymentError> {
        let sums = step.sums();
        let (mut totals, mut estimates) = (Totals::default(), Vec::with_capacity(self.kernels.len()));
        for (index, (kernel, estimator)) in self.kernels.iter().enumerate() {
            kernel.load.queries(step, &sums, |sizes, weight| {
                let mut estimate = estimator.estimate(sizes)?;
                estimate.ms *= weight * kernel.calls as f64;
                totals.add(estimate.ms, estimate.widths);
                estimates.push((index, estimate));
                Ok::<(), DeploymentError>(())
            })?;
        }
        let small_ms = self.small_ms(Rows::Tokens.count(&sums), Rows::Requests.count(&sums));
        totals.add(small_ms, [SMALL_KERNEL_WIDTH; 2]);

        let [below, above] = totals.half_widths().map(|width| (self.level_factor * width).exp());
        // Every engine runs a step of decodes as a CUDA graph.
        let host_ms = if sums.prefills > 0.0 { self.eager_host_ms() } else { 0.0 };
        let memory_bytes = self.weight_bytes + self.layout.cache_bytes(step);
        let mut answer = StepAnswer {
            latency_ms: totals.ms,
            low_ms: totals.ms / below,
            high_ms: (totals.ms * above).max(host_ms),
            basis: Basis::Interpolated,
            distance: 1.0,
            tokens_per_s: 1e3 * sums.tokens() * self.layout.replicas() as f64 / totals.ms,
            memory_bytes,
            groups: std::array::from_fn(|group| GroupTime::empty(KernelGroup::ALL[group])),
            furthest: None,
            noted: Vec::new(),
            host_ms: (host_ms > totals.ms * above).then_some(host_ms),
            is_too_large: self.sheet.memory_bytes.is_some_and(|capacity| memory_bytes > capacity),
        };
        add_to_group(&mut answer, KernelGroup::SmallKernels, small_ms, None, 1.0);
        for (index, estimate) in estimates {
            self.record(&mut answer, index, &estimate);
        }
        Ok(answer)
    }

    /// The FLOPs that each GPU's matrix products and attention need for a step, without any padding.
    pub fn flops(&self, extend_lengths: &[u64], past_kv_lengths: &[u64]) -> Result<f64, DeploymentError> {
        let step = Step::of_lengths(extend_lengths, past_kv_lengths)?;
        let (sums, mut flops) = (step.sums(), 0.0);
        for (kernel, _) in &self.kernels {
            let formula = SheetFormula::new(kernel, self.sheet)?;
            kernel.load.queries(&step, &sums, |sizes, weight| {
                flops += weight * kernel.calls as f64 * formula.flops(sizes);
                Ok::<(), DeploymentError>(())
            })?;
        }
        Ok(flops)
    }

    /// How many GPUs run the model.
    pub fn gpus(&self) -> u64 {
        self.layout.gpus()
    }

    pub(crate) fn small_ms(&self, tokens: f64, requests: f64) -> f64 {
        let bytes = self.small.bytes_per_token * tokens + self.small.bytes_per_request * requests;
        self.small.launches as f64 * SMALL_KERNEL_MS
            + 1e3 * bytes / (SMALL_KERNEL_EFFICIENCY * self.sheet.memory_bytes_per_s)
    }

    pub(crate) fn eager_host_ms(&self) -> f64 {
        let model = &self.layout.model;
        model.layers() as f64 * EAGER_MS_PER_LAYER[usize::from(model.experts().is_some())]
    }

    fn record(&self, answer: &mut StepAnswer, index: usize, estimate: &Estimate) {
        let ((kernel, estimator), own) = (&self.kernels[index], &estimate.answer);
        add_to_group(answer, kernel.group, estimate.ms, estimate.basis, own.distance);
        let matters = estimate.ms * estimate.widths[1].exp() >= MIN_SHARE_TO_MATTER * answer.latency_ms;
        if matters {
            answer.basis = worse(answer.basis, estimate.basis.unwrap_or(Basis::Transferred));
            if own.distance > answer.distance {
                (answer.distance, answer.furthest) = (own.distance, Some((index, *own)));
            }
        }
        if matters && own.has_note() {
            answer.noted.push((index, *own));
        } else if !estimator.is_own() {
            answer.noted.push((index, Answer::default()));
        }
    }
}

impl Totals {
    fn add(&mut self, ms: f64, widths: [f64; 2]) {
        self.ms += ms;
        for (side, width) in widths.into_iter().enumerate() {
            self.errors[side] += ms * width;
            self.squared_errors[side] += (ms * width).powi(2);
        }
    }

    /// The delta method, with one correlation between every two kernels.
    fn half_widths(&self) -> [f64; 2] {
        [0, 1].map(|side| {
            let variance = CORRELATION * self.errors[side].powi(2) + (1.0 - CORRELATION) * self.squared_errors[side];
            (variance / self.ms.powi(2) + LEFT_OUT_WIDTHS[side].powi(2)).sqrt()
        })
    }
}

fn add_to_group(answer: &mut StepAnswer, group: KernelGroup, ms: f64, basis: Option<Basis>, distance: f64) {
    let own = &mut answer.groups[group as usize];
    own.latency_ms += ms;
    own.share = own.latency_ms / answer.latency_ms;
    own.basis = own.basis.zip(basis).map(|(a, b)| worse(a, b));
    own.distance = own.distance.max(distance);
}

/// Bases are declared from the best supported to the worst.
fn worse(a: Basis, b: Basis) -> Basis {
    if b as u8 > a as u8 { b } else { a }
}

/// How many kernels lack a model of this framework with their dtypes.
fn stand_ins(layout: &Layout, chooser: &Chooser) -> usize {
    let lacks_own = |kernel: &&Kernel| {
        let model = chooser.model_for(kernel).ok().flatten();
        model.is_none_or(|(_, model)| chooser.fit(model) != Fit::Own)
    };
    layers::kernels(layout, chooser).0.iter().filter(lacks_own).count()
}

fn filled_in(layout: &Layout, chooser: &Chooser, options: &Options) -> Vec<(&'static str, String)> {
    let dtypes = &layout.dtypes;
    let has_own_expert_dtype = layout.model.experts().is_some() && dtypes.experts != dtypes.dense;
    let columns = [
        ("device", &chooser.device, chooser.device != options.device),
        ("framework", &chooser.framework, options.framework.is_none()),
        ("weight_dtype", &dtypes.dense, options.weight_dtype.is_none()),
        ("expert_dtype", &dtypes.experts, options.expert_dtype.is_none() && has_own_expert_dtype),
        ("kv_cache_dtype", &dtypes.cache, options.kv_cache_dtype.is_none()),
    ];
    let left_out = columns.into_iter().filter(|(_, value, is_left_out)| *is_left_out && !value.is_empty());
    left_out.map(|(column, value, _)| (column, value.clone())).collect()
}
