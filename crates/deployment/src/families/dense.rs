//! Grouped-query attention and a dense MLP: Llama, Mistral and Qwen.

use crate::architecture::{Architecture, Attention, FeedForward, Grouped};
use crate::error::DeploymentError;
use crate::fields::Fields;

pub const NAMES: &[&str] = &["LlamaForCausalLM", "MistralForCausalLM", "Qwen2ForCausalLM", "Qwen3ForCausalLM"];

pub fn read(name: &str, fields: &Fields) -> Result<Architecture, DeploymentError> {
    let (hidden, heads, layers) = (fields.size("hidden_size")?, fields.size("num_attention_heads")?, fields.layers()?);
    let full = Grouped {
        heads,
        kv_heads: fields.size_or("num_key_value_heads", heads)?,
        head_dim: fields.size_or("head_dim", hidden / heads)?,
        window: None,
        qk_norm: name.starts_with("Qwen3"),
    };
    if !heads.is_multiple_of(full.kv_heads) {
        return Err(fields.bad("num_key_value_heads", "a divisor of num_attention_heads"));
    }
    let sliding = sliding_layers(name, fields, layers)?;
    let window = if sliding > 0 { Some(fields.size("sliding_window")?) } else { None };
    Ok(Architecture {
        hidden,
        vocabulary: fields.size("vocab_size")?,
        tied: fields.flag("tie_word_embeddings", false)?,
        attention: vec![
            (layers - sliding, Attention::Grouped(full)),
            (sliding, Attention::Grouped(Grouped { window, ..full })),
        ],
        feed_forward: vec![(layers, FeedForward::Dense { inner: fields.size("intermediate_size")? })],
    })
}

fn sliding_layers(name: &str, fields: &Fields, layers: u64) -> Result<u64, DeploymentError> {
    if let Some(types) = fields.json["layer_types"].as_array() {
        let count = |kind: &str| types.iter().filter(|own| *own == kind).count() as u64;
        if count("sliding_attention") + count("full_attention") != layers || types.len() as u64 != layers {
            return Err(fields.bad("layer_types", "sliding_attention or full_attention for each layer"));
        }
        return Ok(count("sliding_attention"));
    }
    if name.starts_with("Llama") || fields.optional("sliding_window")?.is_none() {
        return Ok(0);
    }
    if name.starts_with("Qwen") {
        let first = fields.optional("max_window_layers")?.unwrap_or(0);
        return Ok(if fields.flag("use_sliding_window", false)? { layers.saturating_sub(first) } else { 0 });
    }
    // In GPT-OSS every second layer slides.
    Ok(if name.starts_with("GptOss") { layers.div_ceil(2) } else { layers })
}
