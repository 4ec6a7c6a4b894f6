//! Tabulates a deployment's kernels, as the prior of a model of measured steps.

use crate::batch::{Batch, Launch};
use crate::deployment::Deployment;
use crate::engines::Graphs;
use crate::error::Result;
use crate::group::KernelGroup;
use crate::kernel::Kernel;
use crate::sizing::{RowKind, Sizing};
use kernelcast_features::step::columns::{MAX_REQUESTS, MAX_TOKENS};
use kernelcast_features::step::{
    Arguments, CACHED_OFFSET, DEFAULT_CAPTURE_TOKENS, GRAPH_STRIDE, GraphLimits, KernelTable, KernelTimes, Step, Sums,
};
use kernelcast_features::{LookupTable, distinct};

/// Past the sizes that engines run, times follow power laws, which a table in logs has exactly from few ticks.
const FAR_TICK_RATIO: f64 = 8.0;
const MAX_USUAL_REQUESTS: f64 = 1024.0;
const MAX_USUAL_TOKENS: f64 = 32768.0;
const MAX_USUAL_CACHED: f64 = 262_144.0;
const UNEVENNESS_TICKS: [f64; 8] = [1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 4.0, 16.0];
/// Up to this many decodes, a kernel's splits may change from one CUDA graph to the next.
const MAX_SPLIT_DECODES: u32 = 80;

impl Deployment {
    /// That type is `kernelcast-features`', and may change in any release.
    pub fn kernel_times(&self) -> Result<KernelTimes> {
        let kernels: Vec<_> = self.plan.kernels.iter().zip(self.estimators()?).collect();
        let mut kinds = vec![(KernelGroup::SmallKernels, Arguments::RowKind(RowKind::Tokens))];
        for (resolved, _) in &kernels {
            if !kinds.contains(&kind_of(&resolved.kernel)) {
                kinds.push(kind_of(&resolved.kernel));
            }
        }
        kinds.sort_by_key(|(group, _)| *group as usize);

        let mut tables = Vec::new();
        for (group, arguments) in kinds {
            let members = || kernels.iter().filter(|(resolved, _)| kind_of(&resolved.kernel) == (group, arguments));
            let is_small = group == KernelGroup::SmallKernels;
            let ms = tabulate(arguments, |batch| {
                let mut ms = if is_small { self.small_ms(batch.tokens) } else { 0.0 };
                for (resolved, _) in members() {
                    self.for_each_estimate(resolved, batch, |_, estimate| ms += estimate.ms)?;
                }
                Ok(ms)
            })?;
            let has_stand_in = is_small || members().any(|(_, estimator)| !estimator.stand_ins.is_empty());
            tables.push(KernelTable { group: group.as_str(), arguments, ms, has_stand_in });
        }

        let (layers, tp, ep) = (self.layers, self.parallel.attention_tp, self.parallel.moe_ep);
        let models = Vec::from_iter(self.model_ids()).join(", ");
        let source = if models.is_empty() { "the data sheet" } else { &models };
        let description = format!("{layers} layers with tp={tp} and ep={ep}, from {source}");
        let Graphs { max_tokens, has_pieces, .. } = self.engine.graphs;
        let graph_limits =
            GraphLimits { with_prefills: if has_pieces { max_tokens } else { 0.0 }, decodes_alone: max_tokens };
        Ok(KernelTimes { description, tables, eager_host_ms: self.launch_ms(Launch::Eager), graph_limits })
    }

    /// What small kernels spend on each request is left to be learned, with the engine's own cost for one.
    fn small_ms(&self, tokens: f64) -> f64 {
        let passes = self.plan.passes.iter().filter(|pass| matches!(pass.rows, RowKind::Tokens | RowKind::Decodes));
        passes.map(|pass| self.pass_ms(pass, tokens)).sum::<f64>() + self.engine.overheads.step_ms
    }
}

fn kind_of(kernel: &Kernel) -> (KernelGroup, Arguments) {
    let arguments = match kernel.sizing {
        Sizing::RowKind { rows, .. } => Arguments::RowKind(rows),
        Sizing::StateUpdates => Arguments::RowKind(RowKind::Decodes),
        Sizing::Decodes { .. } => Arguments::Decodes,
        Sizing::Prompts(_) | Sizing::PromptModules | Sizing::Scans => Arguments::Prefills,
    };
    (kernel.group, arguments)
}

/// A step in which a table's arguments have these values.
fn step_at(arguments: Arguments, at: &[f64]) -> Step {
    let (count, none) = (at[0], Sums::default());
    Step::with_sums(&match arguments {
        Arguments::RowKind(RowKind::TokensOfPrefillStep | RowKind::PrefillTokens | RowKind::PrefillContext) => {
            Sums { prefills: 1.0, prefill_tokens: count, ..none }
        }
        Arguments::RowKind(_) => Sums { decodes: count, ..none },
        Arguments::Decodes => {
            let mean = at[1] - 1.0;
            Sums {
                decodes: count,
                decode_cached: count * mean,
                decode_variance: (mean * (at[2] - 1.0)).powi(2),
                ..none
            }
        }
        Arguments::Prefills => Sums {
            prefills: count,
            prefill_tokens: count * at[1],
            prefill_cached: count * (at[2] - CACHED_OFFSET),
            ..none
        },
    })
}

fn tabulate(arguments: Arguments, ms: impl Fn(&Batch) -> Result<f64>) -> Result<LookupTable> {
    // A step model pads its tokens itself.
    let graphs = Graphs { max_tokens: 0.0, has_pieces: false, pads: false };
    let axes = axes_of(arguments);
    let mut log_values = Vec::new();
    for cell in 0..axes.iter().map(Vec::len).product() {
        let (mut at, mut rest) = (vec![0.0; axes.len()], cell);
        for (value, axis) in at.iter_mut().zip(&axes).rev() {
            *value = axis[rest % axis.len()];
            rest /= axis.len();
        }
        log_values.push(ms(&Batch::new(&step_at(arguments, &at), 0.0, &graphs))?.ln() as f32);
    }
    let log_axes = axes.iter().map(|axis| axis.iter().map(|tick| tick.ln() as f32).collect()).collect();
    Ok(LookupTable { log_axes, log_values })
}

fn axes_of(arguments: Arguments) -> Vec<Vec<f64>> {
    match arguments {
        Arguments::RowKind(_) => {
            let graphs =
                (1..(DEFAULT_CAPTURE_TOKENS / GRAPH_STRIDE) as u32).map(|index| GRAPH_STRIDE * f64::from(index));
            let eager = ticks(DEFAULT_CAPTURE_TOKENS, 4.0, MAX_USUAL_TOKENS, MAX_TOKENS);
            vec![[1.0, 2.0, 4.0].into_iter().chain(graphs).chain(eager).collect()]
        }
        Arguments::Decodes => {
            vec![ticks_of_decodes(), ticks(32.0, 2.0, MAX_USUAL_CACHED, MAX_TOKENS), UNEVENNESS_TICKS.to_vec()]
        }
        Arguments::Prefills => vec![
            ticks(1.0, 1.0, 16.0, MAX_REQUESTS),
            ticks(2.0, 1.0, MAX_USUAL_TOKENS, MAX_TOKENS),
            ticks(CACHED_OFFSET, 1.0, MAX_USUAL_CACHED, MAX_TOKENS),
        ],
    }
}

/// With one on each side of the smaller graphs' edges.
fn ticks_of_decodes() -> Vec<f64> {
    let edges = (8..=MAX_SPLIT_DECODES).step_by(8).flat_map(|size| [size, size + 1]);
    let small = [1, 2, 3, 4, 5, 6, 12].into_iter().chain(edges).map(f64::from);
    distinct(small.chain(ticks(128.0, 2.0, MAX_USUAL_REQUESTS, MAX_REQUESTS)))
}

/// Whole numbers, with `per_doubling` of them up to `usual`, and fewer from there to `last`.
fn ticks(first: f64, per_doubling: f64, usual: f64, last: f64) -> Vec<f64> {
    let (mut ticks, mut tick) = (Vec::new(), first);
    while tick < last {
        ticks.push(tick.round());
        tick *= if tick.round() < usual { (1.0 / per_doubling).exp2() } else { FAR_TICK_RATIO };
    }
    ticks.push(last);
    ticks.dedup();
    ticks
}
