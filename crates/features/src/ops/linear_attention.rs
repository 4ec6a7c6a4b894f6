//! Layers with a recurrent state: gated DeltaNet (GDN), Kimi delta attention (KDA) and Mamba-2. A row
//! times one kernel: the short convolution, the chunked scan over a prompt, or the step-by-step recurrence.

use crate::columns::KERNEL;
use crate::columns::SizeKind::{Batch, Heads, Length, Shape};
use crate::columns::Zero;
use crate::definition::{Definition, Op, Work};
use crate::expr::{Expr, by_category, if_mentions, size};
use crate::observed::Observed;

pub const OPS: &[Op] = &[
    Op {
        name: "gdn",
        summary: "One kernel of a gated DeltaNet layer, named by kernel_source. A layer is a convolution and a \
                  recurrence. No projections.",
        op_names: &["gdn"],
        recognises: |_| true,
        define: |observed| define(delta_rule(observed, false)),
    },
    Op {
        name: "kda",
        summary: "One kernel of a Kimi delta attention layer, named by kernel_source. A layer is a convolution and a \
                  recurrence, unless a fused kernel has both. No projections.",
        op_names: &["kda"],
        recognises: |_| true,
        define: |observed| define(delta_rule(observed, true)),
    },
    Op {
        name: "mamba2",
        summary: "One kernel of a Mamba-2 layer, named by kernel_source. The public tables have only the convolution. \
                  No projections.",
        op_names: &["mamba2"],
        recognises: |_| true,
        define: |_| define(mamba()),
    },
];

struct Layer {
    columns: Definition,
    /// Those of the convolution.
    channels: Expr,
    /// What a recurrence reads and writes for each token.
    elements: Expr,
    /// Of one sequence.
    state_bytes: Expr,
    chunk: Expr,
}

fn delta_rule(observed: &Observed, has_channel_gate: bool) -> Layer {
    let (keys, values) = (size("num_k_heads") * size("head_k_dim"), size("num_v_heads") * size("head_v_dim"));
    let inputs = 2.0 * &keys + &values;
    // TRT-LLM's GDN convolves only the keys, and keeps its state in two bytes.
    let is_narrow = observed.is_trtllm() && !has_channel_gate;
    Layer {
        columns: Definition::default()
            .sizes(Shape, ["head_k_dim", "head_v_dim"])
            .sizes(Heads, ["num_k_heads", "num_v_heads"]),
        channels: if is_narrow { keys } else { inputs.clone() },
        elements: inputs + if has_channel_gate { 2.0 } else { 1.0 } * &values,
        state_bytes: if is_narrow { 2.0 } else { 4.0 } * values * size("head_k_dim"),
        chunk: 64.0.into(),
    }
}

fn mamba() -> Layer {
    let inner = size("nheads") * size("head_dim");
    let channels = &inner + 2.0 * size("n_groups") * size("d_state");
    Layer {
        columns: Definition::default()
            .size_with(Shape, "chunk_size", Zero::Impossible, Some(256.0))
            .sizes(Shape, ["head_dim", "d_state", "n_groups"])
            .sizes(Heads, ["nheads"]),
        elements: &channels + &inner + size("nheads"),
        state_bytes: 2.0 * inner * size("d_state"),
        channels,
        chunk: size("chunk_size"),
    }
}

fn define(Layer { columns, channels, elements, state_bytes, chunk }: Layer) -> Definition {
    let runs = |word: &str| if_mentions(KERNEL, word, 1.0, 0.0);
    let (convolves, scans) = (runs("conv1d"), runs("chunk").max(runs("flashkda")));
    let in_phase = |phase: &str| by_category("phase", [(phase, 1.0)], 0.0);
    let (batch, new) = (size("batch_size"), in_phase("generation").choose(1.0, size("seq_len")));
    let tokens = &batch * &new;
    // Verifying a draft saves a state for each of its tokens.
    let states = in_phase("verify").choose(&batch + &tokens, 2.0 * &batch);
    let windows = 4.0 * &batch * &channels * (size("d_conv") - 1.0);
    let chunks = &new / chunk;

    columns
        .category(KERNEL, None)
        .category("phase", Some("context"))
        .labels(["num_tokens", "d_model"])
        .optional(["model_name"])
        .size_with(Shape, "d_conv", Zero::Impossible, Some(4.0))
        .sizes(Batch, ["batch_size"])
        .sizes(Length, ["seq_len"])
        .stage([
            Work::bytes("convolution", &convolves * 4.0 * &tokens * &channels).slowed(1.3),
            Work::bytes("recurrence", (1.0 - &convolves) * 2.0 * &tokens * elements).slowed(1.5),
            Work::steps("serial chunks", &scans * &chunks, 1.5e-3),
            Work::steps("serial tokens", &convolves * &new, 1e-6),
        ])
        .stage([Work::bytes("states", (1.0 - &convolves) * states * &state_bytes).avoidable(1.0)])
        .stage([Work::bytes("chunk states", &scans * &batch * chunks.max(1.0) * state_bytes).avoidable(2.0)])
        .stage([Work::bytes("convolution windows", convolves * windows).avoidable(2.0)])
        .derived_features([&tokens * &channels, batch * channels, tokens])
}

#[test]
fn each_kernel_has_its_own_terms() {
    use super::worked_example::assert_counts;
    // 2 x 200 key and 400 value channels, and a state of 4 x 400 x 100 bytes.
    let layer = "num_k_heads=2 head_k_dim=100 num_v_heads=4 head_v_dim=100 batch_size=3 seq_len=128";
    let row = |kernel: &str, phase: &str| format!("{layer} kernel_source={kernel} phase={phase}");
    let expected = [("convolution", 4.0 * 384.0 * 800.0), ("recurrence", 0.0), ("states", 0.0)];
    assert_counts(OPS, "gdn", &row("causal_conv1d_fn", "context"), &expected);
    let expected = [("recurrence", 2.0 * 384.0 * 1200.0), ("serial chunks", 2.0), ("chunk states", 960_000.0)];
    assert_counts(OPS, "gdn", &row("chunk_gated_delta_rule", "context"), &expected);
    let expected = [("recurrence", 2.0 * 3.0 * 1600.0), ("states", 960_000.0), ("chunk states", 0.0)];
    assert_counts(OPS, "kda", &row("fused_recurrent_kda", "generation"), &expected);
    assert_counts(OPS, "kda", &row("fused_recurrent_kda", "verify"), &[("states", 387.0 * 160_000.0)]);
    let row = "kernel_source=causal_conv1d_fn nheads=4 head_dim=64 n_groups=2 d_state=16 batch_size=1 seq_len=10";
    assert_counts(OPS, "mamba2", row, &[("convolution", 4.0 * 10.0 * 320.0)]);
}
