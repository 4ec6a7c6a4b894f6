//! Parallelism, speculation, and what engines do at their defaults.

use crate::configs::*;
use crate::{assert_near, decode, deploy, group_ms, try_deploy, with};
use kernelcast_deployment::KernelGroup::{Collectives, DecodeAttention, Draft, Host, PrefillAttention};
use kernelcast_deployment::Options;
use rand::{Rng, SeedableRng};
use serde_json::json;

fn on(device: &str, framework: &str, tp: u32) -> impl FnOnce(&mut Options) {
    move |options| (options.device, options.framework, options.tp) = (device.into(), Some(framework.into()), tp)
}

#[test]
fn what_the_engine_would_not_hold_answers_with_a_note() {
    let r1 = with(
        deepseek_v3(),
        json!({ "quantization_config": { "quant_method": "fp8", "weight_block_size": [128, 128] } }),
    );
    for (config, device, framework, tp, requests, fits) in [
        (&r1, "H100", "vllm", 8, 1, false),
        (&r1, "H200", "vllm", 8, 32, true),
        (&llama_70b(), "H100", "vllm", 2, 4, true),
        (&llama_70b(), "H100", "vllm", 2, 16, false),
        (&llama_70b(), "H100", "sglang", 2, 4, false),
        (&llama_70b(), "H100", "trtllm", 2, 12, true),
    ] {
        let deployment = deploy(config, on(device, framework, tp));
        let note = deployment.note(&decode(&deployment, requests, 4095));
        assert_eq!(!note.contains("out_of_memory"), fits, "{device} {framework} {requests}: {note}");
    }
}

#[test]
fn only_a_split_that_cannot_be_made_is_refused() {
    let blocks = json!({ "quantization_config": { "quant_method": "fp8", "weight_block_size": [128, 128] } });
    let split = |config, [tp, ep, pp]: [u32; 3]| {
        try_deploy(config, |options| (options.tp, options.ep, options.pp) = (tp, ep, pp))
    };
    let (fp8, dense) = (with(qwen3_235b(), blocks), llama_70b());
    for (config, layout, words) in
        [(&fp8, [8, 1, 1], "multiples of 128"), (&fp8, [4, 6, 1], "divide"), (&dense, [1, 1, 81], "80 layers")]
    {
        assert!(split(config, layout).unwrap_err().to_string().contains(words), "{layout:?}");
    }
    for (config, layout) in [(&fp8, [8, 8, 1]), (&fp8, [8, 2, 1]), (&fp8, [4, 1, 3]), (&dense, [64, 1, 80])] {
        assert_eq!(split(config, layout).unwrap().gpus(), u64::from(layout[0] * layout[2]));
    }
}

#[test]
fn a_step_outside_a_graph_takes_at_least_the_hosts_time() {
    let small = config("Qwen3ForCausalLM", [1024, 64, 16, 8, 1024, 32000], json!({}));
    let [vllm, trtllm] = ["vllm", "trtllm"].map(|framework| deploy(&small, on("B200", framework, 1)));
    let [in_pieces, eager] = [512, 513].map(|tokens| vllm.answer(&[tokens], &[0]).unwrap());
    assert!((24.0..26.0).contains(&eager.latency_ms) && in_pieces.latency_ms < 10.0, "{eager:?}");
    assert_eq!(group_ms(&decode(&trtllm, 128, 9), Host), 0.0);
    assert!(group_ms(&decode(&trtllm, 129, 9), Host) > 25.0);
    let tuned =
        deploy(&small, |options| (options.framework, options.cuda_graph_tokens) = (Some("trtllm".into()), Some(256)));
    assert_eq!(group_ms(&decode(&tuned, 129, 9), Host), 0.0);
}

#[test]
fn a_pipeline_halves_the_memory_and_not_the_latency() {
    let [one, two] =
        [1, 2].map(|pp| decode(&deploy(&llama_70b(), |options| (options.tp, options.pp) = (2, pp)), 8, 4000));
    assert_near(two.memory_bytes, one.memory_bytes / 2.0, 1e-9, "memory");
    assert!(two.latency_ms > one.latency_ms && two.latency_ms < 1.01 * one.latency_ms);
    assert_near(two.tokens_per_s, 2.0 * one.tokens_per_s, 0.01, "both stages work");
}

/// Each of 94 layers gathers the tokens of 8 copies and scatters them again, and a GPU sends 7 eighths of each.
#[test]
fn copies_of_attention_exchange_all_their_tokens() {
    let answer = deploy(&qwen3_235b(), |options| options.ep = 8).answer(&[8192], &[0]).unwrap();
    let link_ms = 94.0 * 2.0 * 7.0 * 8192.0 * 4096.0 * 2.0 / 450e6;
    assert!((1.0..1.5).contains(&(group_ms(&answer, Collectives) / link_ms)), "{answer:?}");
}

#[test]
fn a_verification_reads_its_cache_once_and_is_no_prefill() {
    let [plain, drafting] =
        [0, 3].map(|tokens| deploy(&llama_70b(), |options| (options.tp, options.speculative_tokens) = (4, tokens)));
    let (one, verified) = (decode(&plain, 16, 30_000), decode(&drafting, 16, 30_000));
    assert_eq!(drafting.answer(&[4; 16], &[30_000; 16]).unwrap(), verified);
    assert_eq!([PrefillAttention, Host].map(|group| group_ms(&verified, group)), [0.0; 2]);
    assert_near(group_ms(&verified, DecodeAttention), group_ms(&one, DecodeAttention), 0.1, "attention");
    assert!((0.02..0.15).contains(&(group_ms(&verified, Draft) / one.latency_ms)), "{verified:?}");
    assert_near(verified.tokens_per_s * verified.latency_ms / 16e3, 1.0 + 0.7 + 0.49 + 0.343, 1e-9, "tokens");
    assert!(try_deploy(&llama_70b(), |options| options.accepted_tokens = Some(1.0)).is_err());
}

#[test]
fn a_draft_attends_to_the_context_and_flops_leave_a_graphs_padding_out() {
    let drafting = deploy(&nemotron_3_super(), |options| options.speculative_tokens = 3);
    let [short, long] = [100, 200_000].map(|cached| group_ms(&decode(&drafting, 64, cached), Draft));
    assert!(long > 1.5 * short, "{short} {long}");
    let llama = deploy(&llama_70b(), on("H200", "vllm", 1));
    let [eight, nine] = [8, 9].map(|count| llama.flops(&vec![1; count], &vec![100; count]).unwrap());
    assert_near(nine / eight, 9.0 / 8.0, 1e-6, "flops");
}

#[test]
fn sglangs_graphs_go_by_all_the_gpus_of_a_stage() {
    let copies = deploy(&qwen3_235b(), |options| (options.framework, options.ep) = (Some("sglang".into()), 4));
    assert_eq!(group_ms(&decode(&copies, 300, 100), Host), 0.0);
}

#[test]
fn the_order_of_a_steps_requests_changes_nothing() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for config in [deepseek_v4_flash(), nemotron_3_super(), gemma4_26b(), kimi_k3()] {
        let deployment = deploy(&config, |options| options.speculative_tokens = random.gen_range(0..3));
        for _ in 0..50 {
            let mut lengths =
                |most: f64| Vec::from_iter((0..6).map(|_| most.powf(random.r#gen::<f64>().powi(2)) as u64));
            let (mut new, mut cached) = (lengths(4000.0), lengths(1e6));
            let forwards = deployment.answer(&new, &cached).unwrap();
            new.reverse();
            cached.reverse();
            assert_near(deployment.answer(&new, &cached).unwrap().latency_ms, forwards.latency_ms, 1e-6, "order");
        }
    }
}
