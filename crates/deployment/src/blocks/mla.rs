//! Multi-head latent attention (MLA), which caches one latent for all heads.
//!
//! Frameworks' sweeps cut it in different places, so each op is completed by the projections that it leaves out.

use super::module::Module;
use crate::builder::{Builder, Linear, Shard};
use crate::config::fields::Fields;
use crate::config::quant::Role;
use crate::config::scheme::BFLOAT16;
use crate::error::Result;
use crate::group::KernelGroup::{DecodeAttention, PrefillAttention, Projections};
use crate::kernel::{Kernel, Wanted};
use crate::plan::{LaunchTime, Node};
use crate::sizing::{Reach, RowKind, Sizing};
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 0.9, piecewise_ms: 0.25 };
/// The elements that a token adds to the cache: its latent, and its rotary key. Every sweep has these.
pub const LATENT: u64 = 512;
pub const ROTARY: u64 = 64;
/// The hidden size and the query's rank in the sweeps of whole modules.
const SWEPT_MODULE: (u64, u64) = (7168, 1536);

#[derive(Clone, Copy, Debug)]
pub struct Mla {
    pub heads: u64,
    pub query_rank: u64,
    /// Of one head's key without its rotary part, and of its value.
    pub key_dim: u64,
    pub value_dim: u64,
    /// Whether a second projection of the input gates the output.
    pub has_output_gate: bool,
}

pub struct Matrices {
    /// From the input to the latents of the query and of the cache.
    pub down: Linear,
    pub query: Linear,
    /// A prefill runs it on the latents of all its tokens. A decode absorbs it into the query and the output.
    pub keys_and_values: Linear,
    pub output: Linear,
}

impl Mla {
    pub fn read(fields: &Fields) -> Result<Self> {
        Self::read_with_heads_of(fields, 128, 128)
    }

    pub(super) fn read_with_heads_of(fields: &Fields, key_dim: u64, value_dim: u64) -> Result<Self> {
        fields.require(&[("kv_lora_rank", LATENT), ("qk_rope_head_dim", ROTARY)])?;
        fields.require(&[("qk_nope_head_dim", key_dim), ("v_head_dim", value_dim)])?;
        let (heads, query_rank) = (fields.size("num_attention_heads")?, fields.size("q_lora_rank")?);
        Ok(Self { heads, query_rank, key_dim, value_dim, has_output_gate: false })
    }

    pub(super) fn hold_matrices(&self, builder: &mut Builder) -> Result<Matrices> {
        let (Self { heads, query_rank, key_dim, value_dim, .. }, hidden) = (*self, builder.hidden);
        let mut hold = |inputs, outputs: &[(&str, u64)], shard| builder.hold(inputs, outputs, shard, Role::Dense);
        Ok(Matrices {
            down: hold(
                hidden,
                &[("q_a_proj", query_rank), ("kv_a_proj_with_mqa", LATENT + ROTARY)],
                Shard::Replicated,
            )?,
            query: hold(query_rank, &[("q_b_proj", heads * (key_dim + ROTARY))], Shard::Column)?,
            keys_and_values: hold(LATENT, &[("kv_b_proj", heads * (key_dim + value_dim))], Shard::Column)?,
            output: hold(heads * value_dim, &[("o_proj", hidden)], Shard::Row)?,
        })
    }

    /// The kernel, and then the projections and norms that come before and after a bare one.
    fn with_projections(&self, kernel: Kernel, matrices: &Matrices, heads: u64, rows: RowKind) -> Vec<Node> {
        let mut nodes = followed_by(kernel, &[&matrices.down, &matrices.query, &matrices.output], rows);
        // The norms of the two latents, and the rotation with the write to the cache.
        let passes = [self.query_rank, LATENT, ROTARY * heads + LATENT + ROTARY];
        nodes.extend(passes.map(|elements| Node::pass(rows, 2 * elements)));
        nodes
    }

    fn bare_prefills(&self, matrices: &Matrices, module: &Module) -> [Vec<Node>; 2] {
        let attend = |op, sizing| {
            let kernel = Kernel::new(PrefillAttention, op, sizing).dtype("kv_cache_dtype", module.cache_dtype);
            kernel.sizes([("num_heads", module.heads)])
        };
        let prompts = Sizing::Prompts(Reach { window: f64::INFINITY, heads_per_key: 1.0 });
        let kernels =
            [attend("mla_prefill", prompts).sizes([("step", 0)]), attend("vllm_mla_prefill", Sizing::PromptModules)];
        let [mut bare, of_vllm] =
            kernels.map(|kernel| self.with_projections(kernel, matrices, module.heads, RowKind::PrefillTokens));
        bare.extend(matrices.keys_and_values.gemms(Projections, RowKind::PrefillContext).into_iter().map(Node::from));
        [bare, of_vllm]
    }

    fn bare_decode(&self, matrices: &Matrices, module: &Module, decodes: Sizing) -> Vec<Node> {
        let kernel = Kernel::new(DecodeAttention, "mla_decode", decodes).dtype("kv_cache_dtype", module.cache_dtype);
        let kernel = kernel.sizes([("num_heads", module.heads), ("isl", 1)]);
        let mut nodes = self.with_projections(kernel, matrices, module.heads, RowKind::Decodes);
        for op in ["mla_gen_pre", "mla_gen_post"] {
            let absorption = Kernel::new(Projections, op, Sizing::rows("num_tokens", RowKind::Decodes));
            nodes.push(absorption.dtype("bmm_dtype", BFLOAT16).sizes([("num_heads", module.heads)]).into());
        }
        nodes
    }
}

/// SGLang's sweeps of the module for wide expert parallelism. They have fp8 weights and a 16-bit cache, whatever their
/// columns say.
fn wide_ep_modules(matrices: &Matrices, heads: u64, mut decodes: Sizing) -> [Vec<Node>; 2] {
    if let Sizing::Decodes { column, .. } = &mut decodes {
        *column = "isl";
    }
    let prefill = Kernel::new(PrefillAttention, "wideep_mla_prefill", Sizing::PromptModules);
    let decode = Kernel::new(DecodeAttention, "wideep_mla_decode", decodes).sizes([("step", 0)]);
    [(prefill, RowKind::PrefillTokens), (decode, RowKind::Decodes)]
        .map(|(kernel, rows)| followed_by(kernel.sizes([("num_heads", heads)]), &[&matrices.down], rows))
}

fn followed_by(kernel: Kernel, linears: &[&Linear], rows: RowKind) -> Vec<Node> {
    let gemms = linears.iter().flat_map(|linear| linear.gemms(Projections, rows));
    [kernel].into_iter().chain(gemms).map(Node::from).collect()
}

impl Matrices {
    pub fn main_dtype(&self) -> &'static str {
        Linear::main_dtype([&self.down, &self.query, &self.keys_and_values, &self.output])
    }
}

impl Block for Mla {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let heads = builder.target.parallel.split(self.heads, "attention heads")?;
        let (matrices, cache) = (self.hold_matrices(builder)?, builder.cache_scheme(BFLOAT16));
        builder.hold_cache((LATENT + ROTARY) as f64 * cache.bytes, f64::INFINITY);
        builder.launch(LAUNCH_TIME);
        builder.norm();

        let module = Module {
            ops: ["mla_module_prefill", "mla_module_decode"],
            dimensions: ("architecture", Wanted::Is("DeepseekV3ForCausalLM")),
            heads,
            weight_dtype: matrices.main_dtype(),
            cache_dtype: cache.dtype,
            reach: Reach { window: f64::INFINITY, heads_per_key: heads as f64 },
        };
        let [prefill, decode] = module.kernels(builder);
        let mut prefills = Vec::from(self.bare_prefills(&matrices, &module));
        let mut decodes = vec![self.bare_decode(&matrices, &module, decode.sizing)];
        if (builder.hidden, self.query_rank) == SWEPT_MODULE {
            if module.weight_dtype.starts_with("fp8") && cache.dtype == BFLOAT16 {
                let [wide_prefill, wide_decode] = wide_ep_modules(&matrices, heads, decode.sizing);
                // SGLang's sweeps of the bare prefill have the absorbed form, which it doesn't run for long prompts.
                prefills.insert(0, wide_prefill);
                decodes.push(wide_decode);
            }
            prefills.insert(0, vec![prefill.into()]);
            decodes.insert(0, vec![decode.into()]);
        }
        builder.run(Node::FirstOf(prefills));
        builder.run(Node::FirstOf(decodes));

        if self.has_output_gate {
            builder.linear(Projections, builder.hidden, &[("g_proj", self.heads * self.value_dim)], Shard::Column)?;
            builder.pass(3 * heads * self.value_dim);
        }
        builder.all_reduce(builder.hidden);
        Ok(())
    }
}
