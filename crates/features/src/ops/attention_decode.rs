//! Grouped-query attention for one new token of each sequence.

use super::common::within_window;
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::bytes_per_element;
use crate::expr::size;
use crate::observed::Observed;

pub const OPS: &[Op] = &[Op {
    name: "attention_decode",
    summary: "The attention kernel of one decode step (GQA, sliding window). No projections.",
    op_names: &["generation_attention"],
    recognises: |_| true,
    define,
}];

fn define(observed: &Observed) -> Definition {
    let [batch, heads, kv_heads, width] = ["batch_size", "num_heads", "num_key_value_heads", "head_dim"].map(size);
    let length = size("isl") + size("step");
    let seen = within_window(&length);
    let group = &heads / &kv_heads;
    // One block serves up to 16 query heads of a group, and scans that group's cache.
    let blocks = &batch * &kv_heads * (&group / 16.0).max(1.0);
    let occupancy = (&blocks / observed.multiprocessors()).max(1.0 / 16.0).min(1.0);

    Definition::grouped_query_columns()
        .decode_sizes()
        .kv_len_is_isl_plus_step()
        .stage([
            Work::bytes("kv cache", 2.0 * bytes_per_element("kv_cache_dtype") * &batch * &kv_heads * &width * &seen),
            Work::flops("attention", 4.0 * &batch * &heads * &width * &seen).at_peak(Peak::Fp8),
            Work::flops("padded attention", 64.0 * &blocks * &width * seen.max(128.0)).avoidable(3.0),
            Work::steps("serial scan", &seen * &width * occupancy, 3e-8),
        ])
        .stage([Work::bytes("activations", 4.0 * &batch * &heads * &width)])
        .stage([Work::steps("blocks", blocks.clone(), 5e-6)])
        .stage([Work::steps("lone scan", &seen / (1.0 + &seen / 512.0) * &width, 2e-8)])
        .stage([Work::steps("page table", &batch * length, 5e-10)])
        .derived_features([&batch * &seen, &batch * &heads, &blocks * &seen, seen, blocks, group])
}

#[test]
fn a_window_caps_the_cache_that_is_read() {
    use super::worked_example::assert_counts;
    let shape = "kv_cache_dtype=fp8 batch_size=4 num_heads=32 num_key_value_heads=8 head_dim=128 step=4095";
    assert_counts(OPS, "attention_decode", shape, &[("kv cache", 33_554_432.0), ("attention", 268_435_456.0)]);
    assert_counts(OPS, "attention_decode", &format!("{shape} window_size=128"), &[("kv cache", 1_048_576.0)]);
}
