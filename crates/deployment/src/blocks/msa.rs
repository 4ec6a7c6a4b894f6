//! MiniMax's sparse attention (MSA): GQA over the 16 blocks of 128 tokens that index heads pick for each query.

use super::module::Module;
use crate::builder::{Builder, Linear, Shard};
use crate::config::fields::Fields;
use crate::config::quant::Role;
use crate::config::scheme::BFLOAT16;
use crate::error::Result;
use crate::kernel::Wanted;
use crate::plan::LaunchTime;
use crate::sizing::Reach;
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 0.6, piecewise_ms: 0.4 };
const HEADS: u64 = 64;
/// There are as many index heads.
const KV_HEADS: u64 = 4;
const HEAD_DIM: u64 = 128;

#[derive(Clone, Copy, Debug)]
pub struct Msa;

impl Msa {
    /// It is swept only as a whole module, with the dimensions of MiniMax-M3.
    pub fn read(fields: &Fields) -> Result<Self> {
        fields.require(&[("hidden_size", 6144), ("num_attention_heads", HEADS)])?;
        fields.require(&[("num_key_value_heads", KV_HEADS), ("head_dim", HEAD_DIM)])?;
        let sparse = fields.nested("sparse_attention_config");
        sparse.require(&[("sparse_num_index_heads", KV_HEADS), ("sparse_index_dim", HEAD_DIM)])?;
        sparse.require(&[("sparse_topk_blocks", 16), ("sparse_block_size", 128)])?;
        Ok(Self)
    }
}

impl Block for Msa {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (hidden, parallel) = (builder.hidden, builder.target.parallel);
        let heads = parallel.split(HEADS, "attention heads")?;
        let keys = parallel.split_or_copy(KV_HEADS, "key-value heads")? * HEAD_DIM;
        let all_keys = parallel.attention_tp * keys;
        let outputs =
            [("q_proj", HEADS * HEAD_DIM), ("k_proj", all_keys), ("v_proj", all_keys), ("index_q_proj", all_keys)];
        let matrices = [
            builder.hold(hidden, &outputs, Shard::Heads, Role::Dense)?,
            builder.hold(hidden, &[("index_k_proj", HEAD_DIM)], Shard::Replicated, Role::Dense)?,
            builder.hold(HEADS * HEAD_DIM, &[("o_proj", hidden)], Shard::Row, Role::Dense)?,
        ];
        let cache = builder.cache_scheme(BFLOAT16);
        // The index's key stays in 16 bits.
        builder.hold_cache((2 * keys) as f64 * cache.bytes + (2 * HEAD_DIM) as f64, f64::INFINITY);

        builder.launch(LAUNCH_TIME);
        builder.norm();
        let ops = ["msa_context_module", "msa_generation_module"];
        let (dimensions, weight_dtype) = (("model", Wanted::Mentions(&["minimax"])), Linear::main_dtype(&matrices));
        Module { ops, dimensions, heads, weight_dtype, cache_dtype: cache.dtype, reach: Reach::SPARSE }.run(builder);
        Ok(())
    }
}
