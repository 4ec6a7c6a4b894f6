//! What a block calls to add its kernels, weights and caches to a plan.

use crate::collectives;
use crate::config::precision::Precision;
use crate::config::quant::Role;
use crate::config::scheme::{BFLOAT16, Scheme};
use crate::engines::Engine;
use crate::error::{DeploymentError, Result};
use crate::group::KernelGroup;
use crate::kernel::Kernel;
use crate::memory::Footprint;
use crate::parallel::Parallel;
use crate::plan::{LaunchTime, Node, Plan, tally};
use crate::sizing::{Reach, RowKind, Sizing};
use crate::uneven::Occupancy;
use kernelcast_features::device::DataSheet;

/// Engines and some checkpoints fuse these matrices, and a quantiser's list may have either name.
const FUSED: [(&str, &[&str]); 4] = [
    ("qkv_proj", &["q_proj", "k_proj", "v_proj"]),
    ("gate_up_proj", &["gate_proj", "up_proj"]),
    ("in_proj_qkvz", &["in_proj_qkv", "in_proj_z"]),
    ("in_proj_ba", &["in_proj_b", "in_proj_a"]),
];

/// Where and how a model runs.
pub struct Target<'a> {
    pub parallel: Parallel,
    pub engine: Engine,
    pub sheet: DataSheet,
    pub precision: &'a Precision<'a>,
    pub speculative_tokens: f64,
}

pub struct Builder<'a> {
    pub target: &'a Target<'a>,
    pub hidden: u64,
    pub plan: Plan,
    /// Of the pipeline stage that is being built.
    pub footprint: Footprint,
    /// Of the block that is being built, with a last dot.
    pub path: String,
    /// Whether that block drafts tokens, and so runs once for each of them.
    pub is_draft: bool,
}

/// How tensor parallelism splits a matrix.
#[derive(Clone, Copy, PartialEq)]
pub enum Shard {
    /// By its outputs.
    Column,
    /// By its outputs, in whole heads, which have scales of their own.
    Heads,
    /// By its inputs, so that the GPUs' results must be summed.
    Row,
    Replicated,
}

/// Matrices with one input. Engines fuse those of one dtype into one GEMM.
#[derive(Default)]
pub struct Linear {
    inputs: u64,
    /// Each dtype, with its outputs.
    parts: Vec<(&'static str, f64)>,
}

impl Linear {
    pub fn gemms(&self, group: KernelGroup, rows: RowKind) -> Vec<Kernel> {
        let gemm = |&(dtype, outputs): &(_, f64)| Kernel::gemm(group, rows, [self.inputs, outputs as u64], dtype);
        self.parts.iter().map(gemm).collect()
    }

    /// The dtype that most weights of some matrices have. A sweep of a whole module has only one.
    pub fn main_dtype<'a>(linears: impl IntoIterator<Item = &'a Self>) -> &'static str {
        let mut weights = Vec::new();
        for linear in linears {
            for &(dtype, outputs) in &linear.parts {
                tally(&mut weights, dtype, outputs * linear.inputs as f64);
            }
        }
        weights.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(BFLOAT16, |(dtype, _)| dtype)
    }
}

impl Builder<'_> {
    pub fn run(&mut self, node: impl Into<Node>) {
        let mut node = node.into();
        if self.is_draft {
            node.move_to(KernelGroup::Draft);
        }
        tally(&mut self.plan.nodes, node, if self.is_draft { self.target.speculative_tokens } else { 1.0 });
    }

    /// Runs a small kernel that reads and writes this many 16-bit elements for each token.
    pub fn pass(&mut self, elements: u64) {
        self.run(Node::pass(RowKind::Tokens, elements));
    }

    /// Runs the norm before a block, which also adds the last block's output to the residual stream.
    pub fn norm(&mut self) {
        self.pass(4 * self.hidden);
    }

    /// Adds the host's time for launching a block.
    pub fn launch(&mut self, time: LaunchTime) {
        if !self.is_draft {
            self.plan.launch_time.eager_ms += time.eager_ms;
            self.plan.launch_time.piecewise_ms += time.piecewise_ms;
        }
    }

    /// Sums this many elements of each token over the GPUs that share the heads.
    pub fn all_reduce(&mut self, elements: u64) {
        let Target { parallel, sheet, .. } = self.target;
        if parallel.attention_tp > 1 {
            self.run(collectives::all_reduce(elements, parallel.attention_tp, sheet.gpus_per_node));
        }
    }

    /// Holds matrices that share an input, runs them on every token, and sums the results of a [`Shard::Row`].
    /// Each has its name in checkpoints and its outputs. All sizes are the whole model's.
    pub fn linear(&mut self, group: KernelGroup, inputs: u64, outputs: &[(&str, u64)], shard: Shard) -> Result<()> {
        let linear = self.hold(inputs, outputs, shard, Role::Dense)?;
        self.run_on_tokens(group, &linear);
        if shard == Shard::Row {
            self.all_reduce(outputs.iter().map(|(_, count)| count).sum());
        }
        Ok(())
    }

    pub fn run_on_tokens(&mut self, group: KernelGroup, linear: &Linear) {
        linear.gemms(group, RowKind::Tokens).into_iter().for_each(|gemm| self.run(gemm));
    }

    /// Holds such matrices, and runs nothing.
    pub fn hold(&mut self, inputs: u64, outputs: &[(&str, u64)], shard: Shard, role: Role) -> Result<Linear> {
        let (tp, mut linear) = (self.target.parallel.attention_tp, Linear::default());
        for &(name, outputs) in outputs {
            let scheme = self.scheme(&[name], role);
            let (inputs, outputs) = match shard {
                Shard::Column => (inputs, self.share(outputs, tp, name, scheme)?),
                Shard::Heads => (inputs, outputs / tp),
                Shard::Row => (self.share(inputs, tp, name, scheme)?, outputs),
                Shard::Replicated => (inputs, outputs),
            };
            self.hold_weights(inputs as f64 * outputs as f64, scheme, role);
            linear.inputs = inputs;
            tally(&mut linear.parts, scheme.dtype, outputs as f64);
        }
        Ok(linear)
    }

    pub fn hold_weights(&mut self, weights: f64, scheme: Scheme, role: Role) {
        self.plan.parameters += weights;
        let (bytes, dtypes) = match role {
            Role::RoutedExpert => (&mut self.footprint.expert_bytes, &mut self.plan.expert_dtypes),
            Role::Dense | Role::Sensitive => (&mut self.footprint.dense_bytes, &mut self.plan.dense_dtypes),
        };
        *bytes += weights * scheme.bytes;
        if role != Role::Sensitive {
            *dtypes.entry(scheme.dtype).or_default() += weights;
        }
    }

    /// Of a matrix in this block, by any of its names.
    pub fn scheme(&self, names: &[&str], role: Role) -> Scheme {
        let mut paths = Vec::new();
        for name in names {
            let (module, matrix) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
            let fused = FUSED.iter().find(|(_, parts)| parts.contains(&matrix));
            paths.push(format!("{}{name}", self.path));
            paths.extend(fused.map(|(fused, _)| format!("{}{module}{fused}", self.path)));
        }
        if self.is_draft {
            // A checkpoint numbers its draft layer after the others, or has it in a module of its own.
            let in_own_module = |path: &String| Some(format!("mtp.layers.0.{}", path.splitn(3, '.').nth(2)?));
            paths.extend(Vec::from_iter(paths.iter().filter_map(in_own_module)));
        }
        self.target.precision.scheme(&paths, role, &self.target.engine)
    }

    /// One GPU's share of a matrix's side.
    pub fn share(&self, side: u64, gpus: u64, name: &str, scheme: Scheme) -> Result<u64> {
        if gpus == 1 || side.is_multiple_of(gpus * scheme.block) {
            return Ok(side / gpus);
        }
        let need = match scheme.block {
            1 => "equal shares".to_owned(),
            block => format!("shares that are multiples of {block}, its block of fp8 weights"),
        };
        let path = &self.path;
        Err(DeploymentError::BadLayout(format!(
            "{gpus} GPUs cannot split the {side} columns of {path}{name} into {need}"
        )))
    }

    /// The cache's dtype, which is `default` unless the checkpoint or an option says.
    pub fn cache_scheme(&mut self, default: &str) -> Scheme {
        let scheme = self.target.precision.cache.or(Scheme::named(default)).unwrap_or(Scheme::UNQUANTISED);
        self.plan.cache_dtype = Some(scheme.dtype);
        scheme
    }

    /// Keeps this many bytes for each of a request's last `window` tokens.
    pub fn hold_cache(&mut self, token_bytes: f64, window: f64) {
        tally(&mut self.footprint.caches, window, token_bytes);
    }

    /// The sizing of a decode kernel that gives each request this many thread blocks.
    pub fn decodes(&self, reach: Reach, blocks_per_request: u64) -> Sizing {
        let sheet = &self.target.sheet;
        let occupancy = Occupancy {
            waves_per_request: blocks_per_request as f64 / sheet.multiprocessors,
            splits_all_alike: sheet.has_fp4_units(),
        };
        Sizing::Decodes { column: "step", reach, occupancy }
    }
}
