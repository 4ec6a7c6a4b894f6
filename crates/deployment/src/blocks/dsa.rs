//! DeepSeek's sparse attention (DSA): MLA over the 2,048 tokens that a small indexer picks for each query.

use super::mla::{LATENT, Mla, ROTARY};
use super::module::Module;
use crate::builder::{Builder, Shard};
use crate::config::fields::Fields;
use crate::config::quant::Role;
use crate::config::scheme::{BFLOAT16, FP8};
use crate::error::Result;
use crate::group::KernelGroup::Projections;
use crate::kernel::Wanted;
use crate::plan::LaunchTime;
use crate::sizing::Reach;
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 1.3, piecewise_ms: 0.5 };
const INDEXER_DIM: u64 = 128;
/// An fp8 key of the indexer, and its scale.
pub const INDEXER_KEY_BYTES: f64 = 132.0;
/// An fp8 latent with four scales, and a rotary key that stays in 16 bits.
const FP8_TOKEN_BYTES: f64 = 656.0;

#[derive(Clone, Copy, Debug)]
pub struct Dsa {
    mla: Mla,
    indexer_heads: u64,
    /// The word for these dimensions in the sweeps' `architecture`.
    swept_as: &'static [&'static str],
    /// Without one, a layer takes the tokens that an earlier layer picked.
    pub has_indexer: bool,
}

impl Dsa {
    /// It is swept only as a whole module, with the dimensions of DeepSeek-V3.2 or of GLM-5.
    pub fn read(fields: &Fields) -> Result<Self> {
        let (swept_as, [hidden, query_rank, key_dim, value_dim, indexer_heads]) = match fields.size("hidden_size")? {
            6144 => (&["glm"], [6144, 2048, 192, 256, 32]),
            _ => (&["deepseek"], [7168, 1536, 128, 128, 64]),
        };
        fields.require(&[("hidden_size", hidden), ("q_lora_rank", query_rank), ("index_n_heads", indexer_heads)])?;
        fields.require(&[("index_head_dim", INDEXER_DIM), ("index_topk", 2048)])?;
        let mla = Mla::read_with_heads_of(fields, key_dim, value_dim)?;
        Ok(Self { mla, indexer_heads, swept_as, has_indexer: true })
    }
}

impl Block for Dsa {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let engine = builder.target.engine;
        let heads = builder.target.parallel.split(self.mla.heads, "attention heads")?;
        let matrices = self.mla.hold_matrices(builder)?;
        let cache = builder.cache_scheme(if engine.has_fp8_sparse_cache { FP8 } else { BFLOAT16 });
        let token_bytes = if cache.bytes == 1.0 { FP8_TOKEN_BYTES } else { (LATENT + ROTARY) as f64 * cache.bytes };
        builder.hold_cache(token_bytes, f64::INFINITY);
        let mut ops = ["dsa_prefill_skip_indexer", "dsa_decode_skip_indexer"];
        if self.has_indexer {
            ops = ["dsa_prefill", "dsa_decode"];
            let queries = [("indexer.wq_b", self.indexer_heads * INDEXER_DIM)];
            builder.hold(self.mla.query_rank, &queries, Shard::Replicated, Role::Dense)?;
            let keys = [("indexer.wk", INDEXER_DIM), ("indexer.weights_proj", self.indexer_heads)];
            builder.hold(builder.hidden, &keys, Shard::Replicated, Role::Dense)?;
            builder.hold_cache(INDEXER_KEY_BYTES, f64::INFINITY);
        }

        builder.launch(LAUNCH_TIME);
        builder.norm();
        if engine.sparse_sweep_lacks_down_projection {
            builder.run_on_tokens(Projections, &matrices.down);
        }
        let (dimensions, weight_dtype) = (("architecture", Wanted::Mentions(self.swept_as)), matrices.main_dtype());
        Module { ops, dimensions, heads, weight_dtype, cache_dtype: cache.dtype, reach: Reach::SPARSE }.run(builder);
        Ok(())
    }
}
