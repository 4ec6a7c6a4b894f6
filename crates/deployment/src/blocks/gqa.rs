//! Grouped-query attention (GQA), in which several query heads share one head of keys and values.

use crate::builder::{Builder, Shard};
use crate::config::fields::Fields;
use crate::config::scheme::BFLOAT16;
use crate::error::Result;
use crate::group::KernelGroup::{DecodeAttention, PrefillAttention, Projections};
use crate::kernel::{Kernel, Wanted};
use crate::plan::LaunchTime;
use crate::sizing::{Reach, Sizing};
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 0.25, piecewise_ms: 0.12 };

#[derive(Clone, Copy, Debug)]
pub struct Gqa {
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    pub value_dim: u64,
    /// The most tokens that a query sees.
    pub window: Option<u64>,
    pub qk_norm: QkNorm,
    /// Whether a second projection of the input gates the output.
    pub has_output_gate: bool,
    /// Whether one projection gives both keys and values. The cache still has both.
    pub shares_kv_projection: bool,
}

/// The norm of queries and keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QkNorm {
    None,
    EachHead,
    /// Over all heads together, so that GPUs must exchange their variances.
    AllHeads,
}

impl Gqa {
    /// Full attention, from the usual fields. Without `head_dim`, the heads share the hidden size.
    pub fn read(fields: &Fields) -> Result<Self> {
        Self::read_with_default_head_dim(fields, fields.size("hidden_size")? / fields.size("num_attention_heads")?)
    }

    /// The same for an architecture that has a default `head_dim` of its own.
    pub fn read_with_default_head_dim(fields: &Fields, head_dim: u64) -> Result<Self> {
        let (heads, head_dim) = (fields.size("num_attention_heads")?, fields.size_or("head_dim", head_dim)?);
        let kv_heads = fields.size_or("num_key_value_heads", heads)?;
        if !heads.is_multiple_of(kv_heads) {
            return Err(fields.bad("num_key_value_heads", "a divisor of num_attention_heads"));
        }
        Ok(Self {
            heads,
            kv_heads,
            head_dim,
            value_dim: head_dim,
            window: None,
            qk_norm: QkNorm::None,
            has_output_gate: false,
            shares_kv_projection: false,
        })
    }

    /// Gives a layer the `sliding_window` if `layer_types` says so, or without that list if `slides` does.
    pub fn in_layer(self, fields: &Fields, layer: u64, slides: bool) -> Result<Self> {
        let slides = fields.layer_is("layer_types", layer, ["sliding_attention", "full_attention"])?.unwrap_or(slides);
        Ok(Self { window: if slides { Some(fields.size("sliding_window")?) } else { None }, ..self })
    }
}

impl Block for Gqa {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (hidden, parallel) = (builder.hidden, builder.target.parallel);
        let heads = parallel.split(self.heads, "attention heads")?;
        let kv_heads = parallel.split_or_copy(self.kv_heads, "key-value heads")?;
        let [queries, keys, values] = [heads * self.head_dim, kv_heads * self.head_dim, kv_heads * self.value_dim];

        builder.launch(LAUNCH_TIME);
        builder.norm();
        let tp = parallel.attention_tp;
        let mut outputs = vec![("q_proj", tp * queries), ("k_proj", tp * keys)];
        outputs.extend((!self.shares_kv_projection).then_some(("v_proj", tp * values)));
        outputs.extend(self.has_output_gate.then_some(("q_proj", self.heads * self.value_dim)));
        builder.linear(Projections, hidden, &outputs, Shard::Heads)?;
        if self.qk_norm != QkNorm::None {
            builder.pass(2 * (queries + keys));
        }
        if self.qk_norm == QkNorm::AllHeads {
            // Two variances in float32, which a kernel of their own finds.
            builder.pass(queries + keys);
            builder.all_reduce(4);
        }
        if !builder.target.engine.fuses_rotation {
            // The rotary embedding, and the write to the cache.
            builder.pass(2 * (queries + keys));
            builder.pass(2 * (keys + values));
        }

        let cache = builder.cache_scheme(BFLOAT16);
        let window = self.window.map_or(f64::INFINITY, |tokens| tokens as f64);
        builder.hold_cache((keys + values) as f64 * cache.bytes, window);
        let attend = |group, op, sizing| {
            Kernel::new(group, op, sizing).dtype("kv_cache_dtype", cache.dtype).sizes([
                ("num_heads", heads),
                ("num_key_value_heads", kv_heads),
                ("head_dim", self.head_dim),
                ("window_size", self.window.unwrap_or(0)),
            ])
        };
        let reach = Reach { window, heads_per_key: heads as f64 / kv_heads as f64 };
        let prefill = attend(PrefillAttention, "attention_prefill", Sizing::Prompts(reach)).sizes([("step", 0)]);
        // Where they can, engines compute on an fp8 cache in fp8.
        builder.run(prefill.category("attn_dtype", Wanted::Prefers(cache.dtype)));
        builder.run(attend(DecodeAttention, "attention_decode", builder.decodes(reach, kv_heads)).sizes([("isl", 1)]));

        if self.has_output_gate {
            builder.pass(3 * heads * self.value_dim);
        }
        builder.linear(Projections, self.heads * self.value_dim, &[("o_proj", hidden)], Shard::Row)
    }
}
