//! Adds up a step's kernels, and the host's time to launch them.

use crate::answer::{StepAnswer, worse};
use crate::batch::{Batch, Launch};
use crate::deployment::Deployment;
use crate::engines::{Graphs, Overheads};
use crate::error::Result;
use crate::group::KernelGroup;
use crate::memory::MemoryUse;
use crate::plan::Pass;
use crate::resolve::ResolvedKernel;
use crate::resolve::estimator::{Estimate, Estimator};
use crate::resolve::part::Part;
use crate::resolve::sheet_formula::SheetFormula;
use kernelcast_features::step::{Step, TYPICAL_UNEVENNESS, UnstatedVariances};
use kernelcast_predictor::{Answer, Basis};

/// A small kernel moves its bytes at this share of the memory's bandwidth.
const SMALL_KERNEL_EFFICIENCY: f64 = 0.8;
/// The 90% half-widths, in log latency, of small kernels, which engines fuse in different ways, and of the host's time.
const SMALL_KERNEL_WIDTH: f64 = 0.4;
const HOST_WIDTH: f64 = 0.3;
/// Kernels share a GPU, a framework and a day of measuring, so their errors go together this much.
const CORRELATION: f64 = 0.5;
/// The 90% half-widths for what no kernel's sweep shows. Below: fusion and overlap. Above: gaps between kernels,
/// cold caches and the lower clocks of a GPU under constant load.
const LEFT_OUT_WIDTHS: [f64; 2] = [0.08, 0.14];
/// Engines use a second stream only for batches that leave the GPU room.
const MAX_OVERLAPPED_TOKENS: f64 = 256.0;
/// With this many tokens of prompts, a step is halfway between a decode and a long prefill.
const HALF_PREFILL_TOKENS: f64 = 256.0;
/// A kernel whose interval stays under this share of the step does not decide the step's basis, distance or notes.
pub(crate) const MIN_SHARE_TO_MATTER: f64 = 0.05;

/// Sums over a step's kernels.
#[derive(Default)]
struct Totals {
    ms: f64,
    /// Of each kernel's time times its log half-width, below and above; and of the squares of those.
    errors: [f64; 2],
    squared_errors: [f64; 2],
}

impl Deployment {
    /// Predicts a step from each request's new tokens and its cached ones. A request with one new token is a decode.
    pub fn answer(&self, extend_lengths: &[u64], past_kv_lengths: &[u64]) -> Result<StepAnswer> {
        self.answer_step(&Step::of_lengths(extend_lengths, past_kv_lengths)?)
    }

    /// That type is `kernelcast-features`', and may change in any release.
    pub fn answer_step(&self, step: &Step) -> Result<StepAnswer> {
        let batch = self.batch(step);
        self.load_for_batch(&batch)?;
        let draft = self.draft_of(&batch);

        let (mut totals, mut estimates) = (Totals::default(), Vec::with_capacity(self.plan.kernels.len()));
        for part in &self.plan.parts {
            totals.ms += self.add_up(part, &batch, draft.as_ref(), |index, _, estimate| {
                totals.add_error(estimate.ms, estimate.widths());
                estimates.push((index, *estimate));
            })?;
        }
        let (mut answer, mut small_ms) = (StepAnswer::empty(self.memory_use(&batch)), 0.0);
        for (group, ms) in self.small_kernels(&batch, draft.as_ref()) {
            answer.add(group, ms, None, 1.0);
            small_ms += ms;
        }
        totals.ms += small_ms;
        totals.add_error(small_ms, [SMALL_KERNEL_WIDTH; 2]);

        let half_widths = totals.half_widths();
        let [below, above] = half_widths.map(|width| (self.level_factor * width).exp());
        let (host_ms, host_factor) = (self.launch_ms(batch.launch), (self.level_factor * HOST_WIDTH).exp());
        answer.launch_ms = host_ms;
        answer.kernels_width = half_widths[1];
        answer.latency_ms = overlapped(totals.ms, host_ms);
        answer.low_ms = overlapped(totals.ms / below, host_ms / host_factor);
        answer.high_ms = overlapped(totals.ms * above, host_ms * host_factor);
        if step.unstated != UnstatedVariances::default()
            && let Some(uneven) = batch.step.sums().made_uneven(step.unstated, TYPICAL_UNEVENNESS)
        {
            answer.high_ms = answer.high_ms.max(self.answer_step(&Step::with_sums(&uneven))?.high_ms);
        }
        answer.add(KernelGroup::Host, answer.latency_ms - totals.ms, None, 1.0);
        for (index, estimate) in estimates {
            self.record(&mut answer, index, &estimate);
        }
        answer.groups.iter_mut().for_each(|group| group.share = group.latency_ms / answer.latency_ms);

        // Each stage of a pipeline works on another batch, as far as there is room for their caches.
        let batches = answer.memory.batches_that_fit().floor().clamp(1.0, self.parallel.pp as f64);
        let tokens = batch.counts.prefill_tokens + (1.0 + self.speculation.accepted) * batch.counts.decodes;
        answer.tokens_per_s = 1e3 * tokens * batches * self.parallel.attention_dp as f64 / answer.latency_ms;
        answer.is_text_only = self.is_multimodal;
        Ok(answer)
    }

    /// The FLOPs that a step's matrix products and attention need on one GPU of each stage, without any padding.
    pub fn flops(&self, extend_lengths: &[u64], past_kv_lengths: &[u64]) -> Result<f64> {
        let step = Step::of_lengths(extend_lengths, past_kv_lengths)?;
        let unpadded = Graphs { pads: false, ..self.engine.graphs };
        let (batch, mut flops) = (Batch::new(&step, self.speculation.drafted, &unpadded), 0.0);
        let draft = batch.of_draft(&unpadded);
        for ResolvedKernel { kernel, calls, .. } in &self.plan.kernels {
            let formula = SheetFormula::new(kernel, self.device.sheet)?;
            kernel.sizing.queries(
                if kernel.group == KernelGroup::Draft { &draft } else { &batch },
                |sizes, weight| {
                    flops += weight * calls * formula.flops(sizes);
                    Result::Ok(())
                },
            )?;
        }
        Ok(flops)
    }

    pub(crate) fn draft_of(&self, batch: &Batch) -> Option<Batch<'static>> {
        (self.speculation.drafted > 0.0).then(|| batch.of_draft(&self.engine.graphs))
    }

    /// A part's time in an engine. `take` gets each kernel's index and estimator, with each of its estimates.
    #[inline]
    pub(crate) fn add_up(
        &self,
        part: &Part,
        batch: &Batch,
        draft: Option<&Batch>,
        mut take: impl FnMut(usize, &Estimator, &Estimate),
    ) -> Result<f64> {
        let mut part_ms = 0.0;
        for &index in &part.kernels {
            let resolved = &self.plan.kernels[index];
            let factor = self.factor_in_service(resolved.kernel.group, batch);
            self.for_each_estimate(resolved, batch_of(resolved.kernel.group, batch, draft), |estimator, estimate| {
                estimate.ms *= factor;
                part_ms += estimate.ms;
                take(index, estimator, estimate);
            })?;
        }
        Ok(part_ms)
    }

    /// Each estimate is of all the kernel's calls. A batch of unlike prompts may need several.
    #[inline]
    pub(crate) fn for_each_estimate(
        &self,
        resolved: &ResolvedKernel,
        batch: &Batch,
        mut take: impl FnMut(&Estimator, &mut Estimate),
    ) -> Result<()> {
        let is_hidden = resolved.kernel.is_overlapped && batch.tokens <= MAX_OVERLAPPED_TOKENS;
        let calls = if is_hidden { self.engine.overheads.exposed_share * resolved.calls } else { resolved.calls };
        resolved.kernel.sizing.queries(batch, |sizes, weight| {
            let estimator = self.estimator(resolved)?;
            let mut estimate = estimator.estimate(sizes)?;
            estimate.ms = estimate.ms * weight * calls;
            take(estimator, &mut estimate);
            Ok(())
        })
    }

    /// The times of what no sweep has, each with its group.
    pub(crate) fn small_kernels(
        &self,
        batch: &Batch,
        draft: Option<&Batch>,
    ) -> impl Iterator<Item = (KernelGroup, f64)> {
        let Overheads { step_ms, request_ms, .. } = self.engine.overheads;
        let of_step = step_ms + request_ms * batch.counts.requests();
        let of_pass =
            move |pass: &Pass| (pass.group, self.pass_ms(pass, batch_of(pass.group, batch, draft).count(pass.rows)));
        std::iter::once((KernelGroup::SmallKernels, of_step)).chain(self.plan.passes.iter().map(of_pass))
    }

    /// A kernel's time in an engine, over that in its sweep.
    fn factor_in_service(&self, group: KernelGroup, batch: &Batch) -> f64 {
        if group != KernelGroup::Experts {
            return 1.0;
        }
        let of_decodes = self.engine.overheads.decode_experts_factor;
        of_decodes + prefill_share(batch.counts.prefill_tokens) * (1.0 - of_decodes)
    }

    pub(crate) fn pass_ms(&self, pass: &Pass, rows: f64) -> f64 {
        let bytes_per_ms = SMALL_KERNEL_EFFICIENCY * self.device.sheet.memory_bytes_per_s / 1e3;
        let launches = if rows > 0.0 { pass.launches } else { 0.0 };
        launches * self.engine.overheads.small_kernel_ms + rows * pass.bytes_per_row / bytes_per_ms
    }

    pub(crate) fn launch_ms(&self, launch: Launch) -> f64 {
        let of_vllm = match launch {
            Launch::Graph => 0.0,
            Launch::Piecewise => self.launch_time.piecewise_ms,
            Launch::Eager => self.launch_time.eager_ms,
        };
        self.engine.overheads.launch_factor * of_vllm
    }

    /// Of the fullest stage.
    pub(crate) fn memory_use(&self, batch: &Batch) -> MemoryUse {
        let (capacity, requests) = (self.device.sheet.memory_bytes, batch.counts.requests());
        let stages = self
            .stages
            .iter()
            .map(|stage| stage.after(requests, |window| batch.tokens_within(window), &self.engine.memory, capacity));
        stages.max_by(|a, b| a.total().total_cmp(&b.total())).unwrap_or_default()
    }

    fn record(&self, answer: &mut StepAnswer, index: usize, estimate: &Estimate) {
        let (resolved, of_kernel) = (&self.plan.kernels[index], &estimate.answer);
        answer.add(resolved.kernel.group, estimate.ms, estimate.basis, of_kernel.distance);
        let matters = estimate.high_ms() >= MIN_SHARE_TO_MATTER * answer.latency_ms;
        if matters {
            answer.basis = worse(answer.basis, estimate.basis.unwrap_or(Basis::Transferred));
            if of_kernel.distance > answer.distance {
                (answer.distance, answer.furthest) = (of_kernel.distance, Some((index, *of_kernel)));
            }
        }
        if matters && of_kernel.has_note() {
            answer.noted.push((index, *of_kernel));
        } else if resolved.estimator.get().is_some_and(|estimator| !estimator.stand_ins.is_empty()) {
            answer.noted.push((index, Answer::default()));
        }
    }
}

/// The draft layer runs on a batch of its own.
fn batch_of<'a>(group: KernelGroup, batch: &'a Batch, draft: Option<&'a Batch>) -> &'a Batch<'a> {
    draft.filter(|_| group == KernelGroup::Draft).unwrap_or(batch)
}

/// How much a step is like a long prefill, from 0 to 1.
pub fn prefill_share(prefill_tokens: f64) -> f64 {
    prefill_tokens / (prefill_tokens + HALF_PREFILL_TOKENS)
}

/// The host launches kernels while the GPU runs earlier ones, so the longer of the two nearly decides. This is their
/// 8-norm.
pub fn overlapped(gpu_ms: f64, host_ms: f64) -> f64 {
    gpu_ms * (1.0 + (host_ms / gpu_ms).powi(8)).sqrt().sqrt().sqrt()
}

impl Totals {
    fn add_error(&mut self, ms: f64, widths: [f64; 2]) {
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
