//! Each architecture's weights are its makers' figure, and its cache and state a count on paper.

use crate::configs::*;
use crate::{assert_near, decode, deploy, try_deploy, with};
use kernelcast_deployment::Config;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

const TOKENS: u64 = 32_768;

/// A name, a config, billions of parameters, and the bytes of one request of `TOKENS`: its cache, and its state.
fn llms() -> Vec<(&'static str, Value, f64, u64, u64)> {
    // The keys and values of some layers, in 16 bits, and the state and convolution window of one delta net.
    let kv = |layers: u64, kv_heads: u64, head_dim: u64, tokens: u64| layers * kv_heads * head_dim * 4 * tokens;
    let delta_net =
        |key_heads: u64, value_heads: u64| value_heads * 128 * 128 * 4 + 3 * 2 * (2 * key_heads + value_heads) * 128;
    let qwen35_35b = with(
        qwen35([2048, 40, 16, 2, 1, 248_320], 32),
        json!({ "num_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512 }),
    );
    let kimi_k2 = config(
        "KimiK25ForConditionalGeneration",
        [7168, 61, 64, 64, 18432, 163_840],
        json!({ "n_routed_experts": 384, "first_k_dense_replace": 1 }),
    );
    let nemotron_h = json!({ "hybrid_override_pattern": "M-".repeat(54) + &"*".repeat(10), "mamba_num_heads": 256, "mamba_head_dim": 64, "n_groups": 8, "ssm_state_size": 256 });
    let step = json!({
        "sliding_window": 512, "first_k_dense_replace": 3, "num_experts": 288, "num_experts_per_tok": 8, "moe_intermediate_size": 1280, "share_expert_dim": 1280,
    });
    let maverick = json!({ "num_local_experts": 128, "num_experts_per_tok": 1, "interleave_moe_layer_step": 2, "intermediate_size_mlp": 16384 });
    let experts = |count: u64, top_k: u64| json!({ "num_local_experts": count, "num_experts_per_tok": top_k });
    vec![
        ("Llama 3.1 70B", llama_70b(), 70.6, kv(80, 8, 128, TOKENS), 0),
        (
            "Mistral 7B",
            config("MistralForCausalLM", [4096, 32, 32, 8, 14336, 32000], json!({ "sliding_window": 4096 })),
            7.24,
            kv(32, 8, 128, 4096),
            0,
        ),
        (
            "Mixtral 8x7B",
            config("MixtralForCausalLM", [4096, 32, 32, 8, 14336, 32000], experts(8, 2)),
            46.7,
            kv(32, 8, 128, TOKENS),
            0,
        ),
        (
            "Qwen2.5 14B",
            config("Qwen2ForCausalLM", [5120, 48, 40, 8, 13824, 152_064], json!({})),
            14.7,
            kv(48, 8, 128, TOKENS),
            0,
        ),
        (
            "MiMo 7B",
            config("MiMoForCausalLM", [4096, 36, 32, 8, 11008, 151_680], json!({})),
            7.8,
            kv(36, 8, 128, TOKENS),
            0,
        ),
        (
            "Qwen3 32B",
            config("Qwen3ForCausalLM", [5120, 64, 64, 8, 25600, 151_936], json!({})),
            32.8,
            kv(64, 8, 128, TOKENS),
            0,
        ),
        ("Qwen3 235B", qwen3_235b(), 235.0, kv(94, 4, 128, TOKENS), 0),
        (
            "Qwen3.5 27B",
            multimodal(qwen35([5120, 64, 24, 4, 17408, 248_320], 48)),
            27.0,
            kv(16, 4, 256, TOKENS),
            48 * delta_net(16, 48),
        ),
        ("Qwen3.5 35B", qwen35_35b, 35.0, kv(10, 2, 256, TOKENS), 30 * delta_net(16, 32)),
        ("GPT-OSS 120B", gpt_oss_120b(), 116.8, kv(18, 8, 64, TOKENS) + kv(18, 8, 64, 128), 0),
        ("DeepSeek-V3", deepseek_v3(), 671.0, 61 * 1152 * TOKENS, 0),
        ("Kimi K2.5", multimodal(with(deepseek_v3(), kimi_k2)), 1040.0, 61 * 1152 * TOKENS, 0),
        ("DeepSeek-V3.2", deepseek_v32(), 671.0, 61 * (1152 + 132) * TOKENS, 0),
        ("GLM-4.5", glm_4_5(), 355.0, kv(92, 8, 128, TOKENS), 0),
        ("GLM-5", glm_5(), 744.0, 78 * (1152 + 132) * TOKENS, 0),
        (
            "GLM-5.2",
            with(glm_5(), json!({ "indexer_types": runs(&[("full", 21), ("shared", 57)]) })),
            744.0,
            (78 * 1152 + 21 * 132) * TOKENS,
            0,
        ),
        (
            "DeepSeek-V4-Flash",
            deepseek_v4_flash(),
            284.0,
            43 * 128 * 584 + 21 * (584 + 132) * TOKENS / 4 + 20 * 584 * TOKENS / 128,
            21 * 8 * 1280 * 8 + 20 * 128 * 512 * 8,
        ),
        ("Kimi K3", multimodal(kimi_k3()), 2800.0, 24 * 1152 * TOKENS, 69 * delta_net(96, 96)),
        (
            "MiniMax-M2",
            config("MiniMaxM2ForCausalLM", [3072, 62, 48, 8, 1536, 200_064], experts(256, 8)),
            230.0,
            kv(62, 8, 128, TOKENS),
            0,
        ),
        ("MiniMax-M3", minimax_m3(), 428.0, kv(60, 4, 128, TOKENS) + 57 * 256 * TOKENS, 0),
        ("MiMo-V2-Flash", mimo_v2_flash(), 309.0, 2 * 320 * (9 * 4 * TOKENS + 39 * 8 * 128), 0),
        (
            "Llama 4 Maverick",
            multimodal(config("Llama4ForConditionalGeneration", [5120, 48, 40, 8, 8192, 202_048], maverick)),
            400.0,
            kv(12, 8, 128, TOKENS) + kv(36, 8, 128, 8192),
            0,
        ),
        ("Gemma 4 26B", multimodal(gemma4_26b()), 25.2, kv(5, 2, 512, TOKENS) + kv(25, 8, 256, 1024), 0),
        // Its makers' 29.6 billion include 1.8 of a vision tower.
        (
            "Muse Glimmer",
            config(
                "MuseGlimmerForConditionalGeneration",
                [6656, 52, 32, 2, 19968, 202_048],
                json!({ "sliding_window": 2048 }),
            ),
            27.8,
            kv(13, 2, 128, TOKENS) + kv(39, 2, 128, 2048),
            0,
        ),
        (
            "Step 3.7 Flash",
            config("Step3p7FlashForCausalLM", [4096, 45, 64, 8, 11264, 128_896], step),
            196.0,
            kv(12, 8, 128, TOKENS) + kv(33, 8, 128, 512),
            0,
        ),
        ("Nemotron-Super-49B", nemotron_super_49b(), 49.9, kv(49, 8, 128, TOKENS), 0),
        (
            "Nemotron-H 56B",
            config("NemotronHForCausalLM", [8192, 118, 64, 8, 32768, 131_072], nemotron_h),
            56.0,
            kv(10, 8, 128, TOKENS),
            54 * (16384 * 256 * 2 + 3 * 2 * (16384 + 4096)),
        ),
        (
            "Nemotron 3 Super",
            nemotron_3_super(),
            120.0,
            kv(8, 2, 128, TOKENS),
            40 * (8192 * 128 * 4 + 3 * 2 * (8192 + 2048)),
        ),
    ]
}

#[test]
fn parameters_caches_and_states_are_the_published_ones() {
    for (name, config, billions, cache_bytes, state_bytes) in llms() {
        assert_near(Config::parse(&config.to_string()).unwrap().parameters(), 1e9 * billions, 0.03, name);
        let memory = decode(&deploy(&config, |_| {}), 3, TOKENS - 1).memory;
        assert_near(memory.cache, 3.0 * cache_bytes as f64, 1e-9, name);
        assert_near(memory.state, 3.0 * state_bytes as f64, 1e-9, name);
    }
}

#[test]
fn each_answers_a_mixed_step_in_every_kind_of_layout() {
    for (name, config, ..) in llms() {
        let whole = deploy(&config, |_| {}).answer(&[2048, 1], &[0, 4000]).unwrap();
        let ep = if whole.memory.expert_weights > 0.0 { 4 } else { 1 };
        let split =
            deploy(&config, |options| (options.tp, options.ep, options.pp, options.speculative_tokens) = (2, ep, 2, 2));
        let answer = split.answer(&[2048, 1], &[0, 4000]).unwrap();
        assert_near(answer.breakdown().map(|group| group.latency_ms).sum(), answer.latency_ms, 1e-9, name);
        assert!(answer.low_ms < answer.latency_ms && answer.latency_ms < answer.high_ms, "{name}");
        let share = answer.memory_bytes * split.gpus() as f64 / whole.memory_bytes;
        assert!((1.0..2.0).contains(&share), "{name}: {share}");
    }
}

#[test]
fn the_llm_of_any_multimodal_checkpoint_is_found_by_its_type() {
    let inner = with(llama_70b(), json!({ "architectures": null, "model_type": "llama" }));
    let llava = deploy(&json!({ "architectures": ["LlavaForConditionalGeneration"], "text_config": inner }), |_| {});
    let (answer, plain) = (decode(&llava, 1, 9), deploy(&llama_70b(), |_| {}));
    assert_eq!(answer.latency_ms, decode(&plain, 1, 9).latency_ms);
    assert!(llava.note(&answer).contains("vision tower") && !plain.note(&decode(&plain, 1, 9)).contains("vision"));
}

#[test]
fn dimensions_that_no_sweep_has_are_refused_by_their_field() {
    for (config, words) in [
        (with(glm_5(), json!({ "index_topk": 1024 })), "index_topk is 1024, expected 2048"),
        (multimodal(with(deepseek_v3(), json!({ "kv_lora_rank": 256 }))), "text_config.kv_lora_rank is 256"),
        (with(deepseek_v4_flash(), json!({ "compress_ratios": [4, 2] })), "compress_ratios"),
        (with(nemotron_3_super(), json!({ "hybrid_override_pattern": "MXE" })), "hybrid_override_pattern"),
        (with(gpt_oss_120b(), json!({ "layer_types": ["linear_attention"] })), "layer_types"),
    ] {
        let error = try_deploy(&config, |_| {}).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn no_value_of_a_field_causes_a_panic_or_a_time_that_is_no_number() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for (name, config, ..) in llms() {
        let mut small = config
            .get("text_config")
            .map_or(config.clone(), |llm| with(llm.clone(), json!({ "architectures": config["architectures"] })));
        small["num_hidden_layers"] = 4.into();
        for field in small.as_object().unwrap().keys() {
            for value in [json!(0), json!(1), json!(1 << 24), json!("x"), json!([])] {
                let changed = with(small.clone(), json!({ field: value }));
                // Reading lowers the whole model. Timing its experts takes longer, so only a sample is timed.
                if Config::parse(&changed.to_string()).is_err() || random.gen_bool(0.95) {
                    continue;
                }
                let Ok(deployment) = try_deploy(&changed, |_| {}) else { continue };
                if let Ok(answer) = deployment.answer(&[9, 1], &[0, 9]) {
                    assert!(answer.high_ms.is_finite() && answer.low_ms > 0.0, "{name}: {field} = {value}");
                }
            }
        }
    }
}
