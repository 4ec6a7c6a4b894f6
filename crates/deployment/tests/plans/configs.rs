//! The dimensions of one LLM of each architecture, with only the fields that are read.

use crate::with;
use serde_json::{Value, json};

/// Hidden size, layers, attention heads, key-value heads, inner size and vocabulary.
pub fn config(
    architecture: &str,
    [hidden, layers, heads, kv_heads, inner, vocabulary]: [u64; 6],
    more: Value,
) -> Value {
    let common = json!({
        "architectures": [architecture], "hidden_size": hidden, "num_hidden_layers": layers, "num_attention_heads": heads,
        "num_key_value_heads": kv_heads, "intermediate_size": inner, "vocab_size": vocabulary,
    });
    with(common, more)
}

/// The same LLM inside a multimodal checkpoint.
pub fn multimodal(mut llm: Value) -> Value {
    json!({ "architectures": llm["architectures"].take(), "text_config": llm, "vision_config": {} })
}

/// Each value as many times as is said.
pub fn runs<T: Into<Value> + Clone>(runs: &[(T, usize)]) -> Vec<Value> {
    runs.iter().flat_map(|(value, count)| vec![value.clone().into(); *count]).collect()
}

pub fn llama_70b() -> Value {
    config("LlamaForCausalLM", [8192, 80, 64, 8, 28672, 128_256], json!({}))
}

pub fn qwen3_235b() -> Value {
    let experts =
        json!({ "head_dim": 128, "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 1536 });
    config("Qwen3MoeForCausalLM", [4096, 94, 64, 4, 12288, 151_936], experts)
}

pub fn qwen35(sizes: [u64; 6], value_heads: u64) -> Value {
    let delta_net = json!({
        "linear_num_key_heads": 16, "linear_num_value_heads": value_heads, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
    });
    config("Qwen3_5ForConditionalGeneration", sizes, delta_net)
}

pub fn gpt_oss_120b() -> Value {
    let experts = json!({ "num_local_experts": 128, "num_experts_per_tok": 4, "sliding_window": 128 });
    config("GptOssForCausalLM", [2880, 36, 64, 8, 2880, 201_088], experts)
}

pub fn deepseek_v3() -> Value {
    let more = json!({
        "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
        "n_routed_experts": 256, "num_experts_per_tok": 8, "n_shared_experts": 1, "moe_intermediate_size": 2048,
        "first_k_dense_replace": 3,
    });
    config("DeepseekV3ForCausalLM", [7168, 61, 128, 128, 18432, 129_280], more)
}

pub fn deepseek_v32() -> Value {
    let indexer = json!({ "architectures": ["DeepseekV32ForCausalLM"], "index_n_heads": 64, "index_head_dim": 128, "index_topk": 2048 });
    with(deepseek_v3(), indexer)
}

pub fn glm_4_5() -> Value {
    let more = json!({
        "head_dim": 128, "use_qk_norm": true, "n_routed_experts": 160, "num_experts_per_tok": 8, "n_shared_experts": 1,
        "moe_intermediate_size": 1536, "first_k_dense_replace": 3,
    });
    config("Glm4MoeForCausalLM", [5120, 92, 96, 8, 12288, 151_552], more)
}

pub fn glm_5() -> Value {
    let sizes = json!({ "q_lora_rank": 2048, "qk_nope_head_dim": 192, "v_head_dim": 256, "index_n_heads": 32 });
    with(deepseek_v32(), config("GlmMoeDsaForCausalLM", [6144, 78, 64, 64, 12288, 154_880], sizes))
}

pub fn deepseek_v4_flash() -> Value {
    let more = json!({
        "head_dim": 512, "q_lora_rank": 1024, "o_lora_rank": 1024, "o_groups": 8, "sliding_window": 128, "hc_mult": 4,
        "index_n_heads": 64, "index_head_dim": 128, "index_topk": 512, "compress_ratios": runs(&[(0, 2), (4, 21), (128, 20)]),
        "n_routed_experts": 256, "num_experts_per_tok": 6, "n_shared_experts": 1, "moe_intermediate_size": 2048,
    });
    config("DeepseekV4ForCausalLM", [4096, 43, 64, 1, 1, 129_280], more)
}

pub fn kimi_k3() -> Value {
    let kda_layers: Vec<u64> = (1..93).filter(|layer| layer % 4 != 0).collect();
    let more = json!({
        "linear_attn_config": { "num_heads": 96, "head_dim": 128, "use_full_rank_gate": true, "kda_layers": kda_layers },
        "mla_use_output_gate": true, "num_experts": 896, "num_experts_per_token": 16, "num_shared_experts": 2,
        "moe_intermediate_size": 3072, "routed_expert_hidden_size": 3584, "first_k_dense_replace": 1,
    });
    with(deepseek_v3(), config("KimiK3ForConditionalGeneration", [7168, 93, 96, 96, 33792, 163_840], more))
}

pub fn minimax_m3() -> Value {
    let later_layers = runs(&[(0, 3), (1, 57)]);
    let sparse = json!({
        "sparse_num_index_heads": 4, "sparse_index_dim": 128, "sparse_topk_blocks": 16, "sparse_block_size": 128,
        "sparse_attention_freq": later_layers,
    });
    let more = json!({
        "head_dim": 128, "num_local_experts": 128, "num_experts_per_tok": 4, "shared_intermediate_size": 3072,
        "dense_intermediate_size": 12288, "moe_layer_freq": later_layers, "sparse_attention_config": sparse,
    });
    config("MiniMaxM3ForCausalLM", [6144, 60, 64, 4, 3072, 200_064], more)
}

pub fn mimo_v2_flash() -> Value {
    let more = json!({
        "head_dim": 192, "v_head_dim": 128, "swa_num_attention_heads": 64, "swa_num_key_value_heads": 8, "swa_head_dim": 192,
        "swa_v_head_dim": 128, "sliding_window": 128, "hybrid_layer_pattern": runs(&[(0, 9), (1, 39)]),
        "moe_layer_freq": runs(&[(0, 1), (1, 47)]), "n_routed_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 2048,
    });
    config("MiMoV2FlashForCausalLM", [4096, 48, 64, 4, 16384, 152_576], more)
}

pub fn gemma4_26b() -> Value {
    let more = json!({
        "sliding_window": 1024, "num_global_key_value_heads": 2, "attention_k_eq_v": true, "enable_moe_block": true,
        "num_experts": 128, "top_k_experts": 8, "moe_intermediate_size": 704,
    });
    config("Gemma4ForConditionalGeneration", [2816, 30, 16, 8, 2112, 262_144], more)
}

pub fn nemotron_3_super() -> Value {
    let more = json!({
        "hybrid_override_pattern": "MEMEMEMEM*E".repeat(8), "mamba_num_heads": 128, "mamba_head_dim": 64, "n_groups": 8,
        "ssm_state_size": 128, "mamba_ssm_cache_dtype": "float32", "n_routed_experts": 512, "num_experts_per_tok": 22,
        "moe_intermediate_size": 2688, "moe_latent_size": 1024, "moe_shared_expert_intermediate_size": 5376,
    });
    config("NemotronHForCausalLM", [4096, 88, 32, 2, 2688, 131_072], more)
}

pub fn nemotron_super_49b() -> Value {
    let block = |no_op: bool, multiple: f64| json!({ "attention": { "no_op": no_op, "n_heads_in_group": 8 }, "ffn": { "ffn_mult": multiple } });
    let mut blocks = runs(&[(block(false, 5.25), 48), (block(false, 2.625), 1)]);
    let without_attention = [(1.3125, 10), (1.0, 8), (0.5, 6), (2.625, 5), (3.28125, 1), (5.25, 1)];
    blocks.extend(runs(&without_attention.map(|(multiple, count)| (block(true, multiple), count))));
    config("DeciLMForCausalLM", [8192, 80, 64, 64, 1, 128_256], json!({ "block_configs": blocks }))
}
