//! Tabulates a deployment's kernels, as the prior of a model of measured steps.

use crate::answer::KernelGroup;
use crate::deployment::Deployment;
use crate::error::DeploymentError;
use crate::estimator::Estimator;
use crate::kernel::Kernel;
use crate::load::{Load, Rows, whole};
use kernelcast_features::LookupTable;
use kernelcast_features::step::columns::{MAX_REQUESTS, MAX_TOKENS};
use kernelcast_features::step::{
    Arguments, CACHED_OFFSET, DEFAULT_CAPTURE_TOKENS, GRAPH_STRIDE, KernelTable, KernelTimes, Step, Sums,
};
use kernelcast_predictor::QueryError;

/// Past the sizes that engines run, times follow power laws, which a table in logs has exactly from few ticks.
const FAR_TICK_RATIO: f64 = 8.0;
const MAX_USUAL_REQUESTS: f64 = 1024.0;
const MAX_USUAL_TOKENS: f64 = 32768.0;
const MAX_USUAL_CACHED: f64 = 262_144.0;
const UNEVENNESS_TICKS: [f64; 6] = [1.0, 1.25, 1.5, 2.0, 4.0, 16.0];

impl Deployment {
    /// That type is `kernelcast-features`', and may change in any release.
    pub fn kernel_times(&self) -> Result<KernelTimes, DeploymentError> {
        let mut kinds: Vec<(KernelGroup, Arguments)> = Vec::new();
        for (kernel, _) in &self.kernels {
            if !kinds.contains(&kind_of(kernel)) {
                kinds.push(kind_of(kernel));
            }
        }
        kinds.sort_by_key(|(group, _)| *group as usize);

        let mut tables = Vec::new();
        for (group, arguments) in kinds {
            let kernels: Vec<_> =
                self.kernels.iter().filter(|(kernel, _)| kind_of(kernel) == (group, arguments)).collect();
            let ms = tabulate(arguments, |at| {
                kernels.iter().map(|(kernel, own)| time_of(kernel, own, arguments, at)).sum()
            })?;
            let has_stand_in = kernels.iter().any(|(_, estimator)| !estimator.is_own());
            tables.push(KernelTable { group: group.as_str(), arguments, ms, has_stand_in });
        }
        // What small kernels spend on each request is learned, with the engine's own cost for one.
        let arguments = Arguments::Rows(Rows::Tokens);
        let ms = tabulate(arguments, |at| Ok(self.small_ms(at[0], 0.0)))?;
        tables.push(KernelTable { group: KernelGroup::SmallKernels.as_str(), arguments, ms, has_stand_in: true });

        let (layout, models) = (&self.layout, Vec::from_iter(self.model_ids()).join(", "));
        let description = format!(
            "{} layers with tp={} and ep={}, from {}",
            layout.model.layers(),
            layout.tp,
            layout.ep,
            if models.is_empty() { "the data sheet" } else { &models }
        );
        Ok(KernelTimes { description, tables, eager_host_ms: self.eager_host_ms() })
    }
}

fn kind_of(kernel: &Kernel) -> (KernelGroup, Arguments) {
    let arguments = match kernel.load {
        Load::Rows { rows, .. } => Arguments::Rows(rows),
        Load::Decodes { .. } => Arguments::Decodes,
        Load::Prompts { .. } | Load::PromptModules => Arguments::Prefills,
    };
    (kernel.group, arguments)
}

fn time_of(kernel: &Kernel, estimator: &Estimator, arguments: Arguments, at: &[f64]) -> Result<f64, QueryError> {
    let (count, none) = (at[0], Sums::default());
    let sums = match (kernel.load, arguments) {
        (Load::Rows { factor, .. }, _) => {
            return Ok(kernel.calls as f64 * estimator.estimate(&[whole(factor * count)])?.ms);
        }
        (_, Arguments::Decodes) => {
            let mean = at[1] - 1.0;
            Sums {
                decodes: count,
                decode_cached: count * mean,
                decode_variance: (mean * (at[2] - 1.0)).powi(2),
                ..none
            }
        }
        _ => Sums {
            prefills: count,
            prefill_tokens: count * at[1],
            prefill_cached: count * (at[2] - CACHED_OFFSET),
            ..none
        },
    };
    let mut ms = 0.0;
    kernel.load.queries(&Step::with_sums(&sums), &sums, |sizes, weight| {
        ms += weight * kernel.calls as f64 * estimator.estimate(sizes)?.ms;
        Ok::<(), QueryError>(())
    })?;
    Ok(ms)
}

fn tabulate(arguments: Arguments, ms: impl Fn(&[f64]) -> Result<f64, QueryError>) -> Result<LookupTable, QueryError> {
    let axes = axes_of(arguments);
    let mut log_values = Vec::new();
    for cell in 0..axes.iter().map(Vec::len).product() {
        let (mut at, mut rest) = (vec![0.0; axes.len()], cell);
        for (value, axis) in at.iter_mut().zip(&axes).rev() {
            *value = axis[rest % axis.len()];
            rest /= axis.len();
        }
        log_values.push(ms(&at)?.ln() as f32);
    }
    let log_axes = axes.iter().map(|axis| axis.iter().map(|tick| tick.ln() as f32).collect()).collect();
    Ok(LookupTable { log_axes, log_values })
}

fn axes_of(arguments: Arguments) -> Vec<Vec<f64>> {
    match arguments {
        Arguments::Rows(_) => {
            let graphs =
                (1..(DEFAULT_CAPTURE_TOKENS / GRAPH_STRIDE) as u32).map(|index| GRAPH_STRIDE * f64::from(index));
            let eager = ticks(DEFAULT_CAPTURE_TOKENS, 4.0, MAX_USUAL_TOKENS, MAX_TOKENS);
            vec![[1.0, 2.0, 4.0].into_iter().chain(graphs).chain(eager).collect()]
        }
        Arguments::Decodes => vec![
            ticks(1.0, 2.0, MAX_USUAL_REQUESTS, MAX_REQUESTS),
            ticks(32.0, 2.0, MAX_USUAL_CACHED, MAX_TOKENS),
            UNEVENNESS_TICKS.to_vec(),
        ],
        Arguments::Prefills => vec![
            ticks(1.0, 1.0, 16.0, MAX_REQUESTS),
            ticks(2.0, 1.0, MAX_USUAL_TOKENS, MAX_TOKENS),
            ticks(CACHED_OFFSET, 1.0, MAX_USUAL_CACHED, MAX_TOKENS),
        ],
    }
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
