//! Nemotron-Super-49B: a Llama in which a search gave each layer its own sizes, and took attention from many.

use crate::blocks::{Gqa, Mlp};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["DeciLMForCausalLM", "nemotron-nas"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let (hidden, full) = (fields.size("hidden_size")?, Gqa::read(fields)?);
    ModelSpec::read(fields, |index| {
        let block = fields.of_layer("block_configs", index)?;
        let block = block.ok_or_else(|| fields.bad("block_configs", "an entry for each layer"))?;
        let [attention, ffn] =
            ["attention", "ffn"].map(|name| fields.part(&format!("block_configs.{index}.{name}"), &block[name]));
        for part in [&attention, &ffn] {
            if part.flag_or("replace_with_linear", false)? {
                return Err(part.bad("replace_with_linear", "false, as such blocks are not modelled"));
            }
        }
        let mut layer = Layer::default();
        if !attention.flag_or("no_op", false)? {
            let kv_heads = full.heads.div_ceil(attention.size("n_heads_in_group")?);
            let window = Some(attention.count_or("window_length", 0)?).filter(|&tokens| tokens > 0);
            layer = layer.then("self_attn", Gqa { kv_heads, window, ..full });
        }
        if !ffn.flag_or("no_op", false)? {
            let multiple = ffn.json["ffn_mult"].as_f64().filter(|multiple| (0.01..=1000.0).contains(multiple));
            let multiple = multiple.ok_or_else(|| ffn.bad("ffn_mult", "a number from 0.01 to 1000"))?;
            let inner = (2.0 * multiple * hidden as f64 / 3.0) as u64;
            layer = layer.then("mlp", Mlp::gated(inner.max(1).next_multiple_of(256)));
        }
        Ok(layer)
    })
}
