//! Latent attention, with shared and routed experts: DeepSeek-V3, and V3.2 with its sparse attention.

use crate::architecture::{Architecture, Attention, Experts, FeedForward, LATENT, Latent, MLA_HEAD, ROTARY};
use crate::error::DeploymentError;
use crate::fields::Fields;

pub const NAMES: &[&str] = &["DeepseekV3ForCausalLM", SPARSE];
const SPARSE: &str = "DeepseekV32ForCausalLM";

/// No sweep has a column for these, so no other value can be predicted.
const FIXED: [(&str, u64); 4] =
    [("kv_lora_rank", LATENT), ("qk_rope_head_dim", ROTARY), ("qk_nope_head_dim", MLA_HEAD), ("v_head_dim", MLA_HEAD)];
/// Sparse attention is swept only as a whole module, which fixes these too.
const FIXED_IF_SPARSE: [(&str, u64); 5] = [
    ("hidden_size", 7168),
    ("q_lora_rank", 1536),
    ("index_n_heads", 64),
    ("index_head_dim", 128),
    ("index_topk", 2048),
];

pub fn read(name: &str, fields: &Fields) -> Result<Architecture, DeploymentError> {
    let is_sparse = name == SPARSE;
    for (field, value) in FIXED.into_iter().chain(FIXED_IF_SPARSE.into_iter().filter(|_| is_sparse)) {
        if fields.size(field)? != value {
            return Err(fields.bad(field, format!("{value}, as in every sweep of this attention")));
        }
    }
    let attention = Latent {
        heads: fields.size("num_attention_heads")?,
        query_rank: fields.size("q_lora_rank")?,
        indexer_heads: if is_sparse { Some(fields.size("index_n_heads")?) } else { None },
    };
    let inner = fields.size("moe_intermediate_size")?;
    let experts = Experts {
        count: fields.size("n_routed_experts")?,
        top_k: fields.size("num_experts_per_tok")?,
        inner,
        shared_inner: inner * fields.optional("n_shared_experts")?.unwrap_or(0),
    };
    let (layers, stride) = (fields.layers()?, fields.size_or("moe_layer_freq", 1)?);
    let first = fields.optional("first_k_dense_replace")?.unwrap_or(0);
    let sparse = (first..layers).filter(|layer| layer.is_multiple_of(stride)).count() as u64;
    Ok(Architecture {
        hidden: fields.size("hidden_size")?,
        vocabulary: fields.size("vocab_size")?,
        tied: fields.flag("tie_word_embeddings", false)?,
        attention: vec![(layers, Attention::Latent(attention))],
        feed_forward: vec![
            (layers - sparse, FeedForward::Dense { inner: fields.size("intermediate_size")? }),
            (sparse, FeedForward::Experts(experts)),
        ],
    })
}
