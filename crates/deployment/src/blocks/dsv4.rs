//! DeepSeek-V4's attention, over a short window and one cache entry for every few earlier tokens.
//!
//! With 4 tokens to an entry (CSA), an indexer picks the entries. With 128 (HCA), a query sees them all.

use super::dsa::INDEXER_KEY_BYTES;
use super::module::Module;
use crate::builder::{Builder, Linear, Shard};
use crate::config::fields::Fields;
use crate::config::quant::Role;
use crate::config::scheme::FP8;
use crate::error::Result;
use crate::kernel::Wanted;
use crate::plan::LaunchTime;
use crate::sizing::Reach;
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 1.3, piecewise_ms: 0.7 };
const HEAD_DIM: u64 = 512;
const OUTPUT_RANK: u64 = 1024;
const WINDOW: u64 = 128;
const INDEXER_HEADS: u64 = 64;
const INDEXER_DIM: u64 = 128;
/// An fp8 entry with its scales, and a rotary part that stays in 16 bits.
const FP8_ENTRY_BYTES: f64 = 584.0;

#[derive(Clone, Copy, Debug)]
pub struct CompressedAttention {
    heads: u64,
    query_rank: u64,
    output_groups: u64,
    /// The word for these dimensions in the sweeps' `model`.
    swept_as: &'static [&'static str],
    /// The tokens of one entry, or 0 for a layer that has only the window.
    ratio: u64,
}

impl CompressedAttention {
    /// It is swept only as a whole module, with the dimensions of Flash or of Pro.
    pub fn read(fields: &Fields, layer: u64) -> Result<Self> {
        let (swept_as, [hidden, query_rank, kept_entries]) = match fields.size("hidden_size")? {
            7168 => (&["-pro"], [7168, 1536, 1024]),
            _ => (&["flash"], [4096, 1024, 512]),
        };
        fields.require(&[("hidden_size", hidden), ("q_lora_rank", query_rank), ("index_topk", kept_entries)])?;
        fields.require(&[("head_dim", HEAD_DIM), ("o_lora_rank", OUTPUT_RANK), ("sliding_window", WINDOW)])?;
        fields.require(&[("index_n_heads", INDEXER_HEADS), ("index_head_dim", INDEXER_DIM)])?;
        let ratio = fields.of_layer("compress_ratios", layer)?.and_then(|ratio| ratio.as_u64());
        let ratio = ratio.filter(|ratio| [0, 4, 128].contains(ratio));
        Ok(Self {
            heads: fields.size("num_attention_heads")?,
            query_rank,
            output_groups: fields.size("o_groups")?,
            swept_as,
            ratio: ratio.ok_or_else(|| fields.bad("compress_ratios", "0, 4 or 128 for each layer"))?,
        })
    }

    fn hold_compressor(&self, builder: &mut Builder, entry_bytes: f64) -> Result<()> {
        // CSA's entries overlap, so it compresses each token twice.
        let passes = if self.ratio == 4 { 2 } else { 1 };
        let mut width = passes * HEAD_DIM;
        builder.hold_cache(entry_bytes / self.ratio as f64, f64::INFINITY);
        if self.ratio == 4 {
            width += passes * INDEXER_DIM;
            let queries = [("indexer.wq_b", INDEXER_HEADS * INDEXER_DIM)];
            builder.hold(self.query_rank, &queries, Shard::Replicated, Role::Dense)?;
            builder.hold_cache(INDEXER_KEY_BYTES / self.ratio as f64, f64::INFINITY);
        }
        let outputs = [("compressor.wkv", width), ("compressor.wgate", width)];
        builder.hold(builder.hidden, &outputs, Shard::Replicated, Role::Sensitive)?;
        // The tokens of an unfinished entry wait in float32, with their gates.
        builder.footprint.state_bytes += (8 * passes * self.ratio * width) as f64;
        Ok(())
    }
}

impl Block for CompressedAttention {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (hidden, parallel) = (builder.hidden, builder.target.parallel);
        let heads = parallel.split(self.heads, "attention heads")?;
        let ranks = parallel.attention_tp * parallel.split_or_copy(self.output_groups, "output groups")? * OUTPUT_RANK;
        let mut hold = |inputs, outputs: &[(&str, u64)], shard| builder.hold(inputs, outputs, shard, Role::Dense);
        let matrices = [
            hold(hidden, &[("wq_a", self.query_rank), ("wkv", HEAD_DIM)], Shard::Replicated)?,
            hold(self.query_rank, &[("wq_b", self.heads * HEAD_DIM)], Shard::Column)?,
            hold(self.heads * HEAD_DIM, &[("wo_a", OUTPUT_RANK)], Shard::Row)?,
            hold(ranks, &[("wo_b", hidden)], Shard::Row)?,
        ];
        let cache = builder.cache_scheme(FP8);
        let entry_bytes = if cache.bytes == 1.0 { FP8_ENTRY_BYTES } else { HEAD_DIM as f64 * cache.bytes };
        builder.hold_cache(entry_bytes, WINDOW as f64);
        if self.ratio > 0 {
            self.hold_compressor(builder, entry_bytes)?;
        }

        builder.launch(LAUNCH_TIME);
        builder.norm();
        // The few layers that have only the window have no sweep, and HCA adds little to it.
        let ops = match self.ratio {
            4 => ["dsv4_csa_context_module", "dsv4_csa_generation_module"],
            _ => ["dsv4_hca_context_module", "dsv4_hca_generation_module"],
        };
        let (dimensions, weight_dtype) = (("model", Wanted::Mentions(self.swept_as)), Linear::main_dtype(&matrices));
        Module { ops, dimensions, heads, weight_dtype, cache_dtype: cache.dtype, reach: Reach::SPARSE }.run(builder);
        Ok(())
    }
}
