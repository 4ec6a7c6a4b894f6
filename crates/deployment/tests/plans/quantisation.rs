//! Each module weighs what its checkpoint's scheme says, with the scales.

use crate::configs::*;
use crate::{assert_near, decode, deploy, try_deploy, with};
use serde_json::{Value, json};

/// Llama-3.1-70B's weights: the embedding and the head, attention, and the MLPs.
const LLAMA: [f64; 3] = [2.0 * 128_256.0 * 8192.0, 80.0 * 8192.0 * 18_432.0, 80.0 * 3.0 * 8192.0 * 28_672.0];
const INT4: f64 = 0.5 + 2.0 / 128.0;

fn weight_bytes(config: &Value) -> [f64; 2] {
    let memory = decode(&deploy(config, |_| {}), 1, 0).memory;
    [memory.dense_weights, memory.expert_weights]
}

fn int4(targets: &[&str], ignore: &[&str]) -> Value {
    let group = json!({ "targets": targets, "weights": { "type": "int", "num_bits": 4, "group_size": 128 } });
    json!({ "quant_method": "compressed-tensors", "config_groups": { "group_0": group }, "ignore": ignore })
}

#[test]
fn every_scheme_reaches_the_modules_that_it_names() {
    let attention: Vec<String> = (0..80).map(|layer| format!("model.layers.{layer}.self_attn")).collect();
    let mixed = (0..80).map(|layer| (format!("model.layers.{layer}.mlp"), json!({ "quant_algo": "NVFP4" })));
    let mixed = json!({ "quant_algo": "MIXED_PRECISION", "quantized_layers": Value::Object(mixed.collect()) });
    let mut two_groups = int4(&["Linear"], &[]);
    two_groups["config_groups"]["group_1"] = json!({
        "targets": ["re:.*self_attn.*"], "weights": { "type": "float", "num_bits": 8 }, "input_activations": { "num_bits": 8 },
    });
    let blocks = 1.0 + 4.0 / 16_384.0;
    for (stated, attention_bytes, mlp_bytes) in [
        (int4(&["Linear"], &["lm_head"]), INT4, INT4),
        (int4(&["Linear"], &["re:.*mlp.*"]), INT4, 2.0),
        (int4(&["re:.*mlp.*"], &[]), 2.0, INT4),
        (int4(&["Linear"], &["model.layers.0.self_attn"]), (79.0 * INT4 + 2.0) / 80.0, INT4),
        (two_groups, 1.0, INT4),
        (int4(&["Linear"], &["gate_up_proj"]), INT4, (4.0 + INT4) / 3.0),
        (json!({ "quant_method": "compressed-tensors", "kv_cache_scheme": { "num_bits": 8 } }), 2.0, 2.0),
        (json!({ "quant_method": "fp8", "ignored_layers": attention }), 2.0, 1.0),
        (
            json!({ "quant_method": "fp8", "weight_block_size": [128, 128], "modules_to_not_convert": ["gate"] }),
            blocks,
            blocks,
        ),
        (json!({ "quant_algo": "NVFP4", "exclude_modules": ["*.self_attn*"] }), 2.0, 0.5625),
        (json!({ "quant_algo": null, "kv_cache_quant_algo": "FP8" }), 2.0, 2.0),
        (with(mixed.clone(), json!({ "quant_method": "fp8" })), 1.0, 0.5625),
        (mixed, 2.0, 0.5625),
        (
            json!({ "quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": true }),
            0.5 + 2.5 / 128.0,
            0.5 + 2.5 / 128.0,
        ),
        (json!({ "quant_method": "gptq", "bits": 8, "group_size": -1, "dynamic": { "-:.*attn.*": {} } }), 2.0, 1.0),
    ] {
        let expected = 2.0 * LLAMA[0] + attention_bytes * LLAMA[1] + mlp_bytes * LLAMA[2];
        for key in ["quantization_config", "compression_config"] {
            assert_near(
                weight_bytes(&with(llama_70b(), json!({ key: stated })))[0],
                expected,
                1e-9,
                &stated.to_string(),
            );
        }
    }
}

#[test]
fn each_matrix_of_the_experts_the_head_and_the_draft_have_their_own_scheme() {
    let fp8_but = |name: &str| json!({ "quantization_config": { "quant_method": "fp8", "ignored_layers": [name] } });
    let experts = weight_bytes(&qwen3_235b())[1] / 2.0;
    for (name, bytes) in [("re:.*down_proj", 4.0 / 3.0), (r"re:.*experts\.(gate_up|down)_proj", 2.0)] {
        assert_near(weight_bytes(&with(qwen3_235b(), fp8_but(name)))[1], bytes * experts, 1e-9, name);
    }
    for (name, draft_bytes) in [("model.layers.94*", 2.0), ("mtp*", 2.0), ("lm_head", 1.0)] {
        let drafting = deploy(&with(qwen3_235b(), fp8_but(name)), |options| options.speculative_tokens = 1);
        assert_near(decode(&drafting, 1, 0).memory.expert_weights, experts * (1.0 + draft_bytes / 94.0), 1e-9, name);
    }
    let with_head =
        json!({ "quantization_config": { "quant_method": "gptq", "bits": 8, "group_size": -1, "lm_head": true } });
    assert_near(weight_bytes(&with(llama_70b(), with_head))[0], 1.5 * LLAMA[0] + LLAMA[1] + LLAMA[2], 1e-9, "head");
}

#[test]
fn mxfp4_is_for_the_experts_alone_and_runs_as_the_engine_chooses() {
    let config = with(gpt_oss_120b(), json!({ "quantization_config": { "quant_method": "mxfp4" } }));
    assert_eq!(
        weight_bytes(&config),
        [weight_bytes(&gpt_oss_120b())[0], 36.0 * 128.0 * 3.0 * 2880.0 * 2880.0 * 17.0 / 32.0]
    );
    for (device, framework, dtype) in
        [("B200", "trtllm", "w4a8_mxfp4_mxfp8"), ("H200", "trtllm", "w4a16_mxfp4"), ("B200", "vllm", "w4a16_mxfp4")]
    {
        let deployment =
            deploy(&config, |options| (options.device, options.framework) = (device.into(), Some(framework.into())));
        assert!(deployment.filled_in().any(|pair| pair == ("expert_dtype", dtype)), "{device} {framework}");
    }
}

#[test]
fn the_cache_has_the_checkpoints_dtype_or_else_the_engines() {
    let cache = |algorithm: &str| {
        let config = with(
            llama_70b(),
            json!({ "quantization_config": { "quant_algo": "FP8", "kv_cache_quant_algo": algorithm } }),
        );
        decode(&deploy(&config, |_| {}), 1, 0).memory.cache
    };
    assert_eq!([cache("FP8"), cache("none")], [163_840.0, 327_680.0]);
    for (device, token_bytes) in [("B200", 656.0), ("H200", 1152.0)] {
        let deployment =
            deploy(&glm_5(), |options| (options.device, options.framework) = (device.into(), Some("sglang".into())));
        assert_eq!(decode(&deployment, 1, 0).memory.cache, 78.0 * (token_bytes + 132.0));
    }
}

#[test]
fn a_scheme_that_cannot_be_read_is_an_error_until_an_option_replaces_it() {
    for (stated, words) in [
        (json!({ "quant_method": "bitsandbytes" }), "bitsandbytes"),
        (json!({ "quant_method": "gptq", "bits": 3 }), "gptq"),
        (json!({ "quant_algo": "W3A3" }), "W3A3"),
        (int4(&["re:("], &[]), "the pattern `re:(`"),
    ] {
        let config = with(llama_70b(), json!({ "quantization_config": stated }));
        let error = try_deploy(&config, |_| {}).unwrap_err().to_string();
        assert!(error.contains(words) && error.contains("weight_dtype"), "{error}");
        let replaced = deploy(&config, |options| options.weight_dtype = Some("fp8".into()));
        assert_eq!(decode(&replaced, 1, 0).memory.dense_weights, 2.0 * LLAMA[0] + LLAMA[1] + LLAMA[2]);
    }
}
