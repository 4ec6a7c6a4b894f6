//! Attention in which every token sees every other, as in a vision encoder.

use crate::columns::SizeKind::{Batch, Heads, Length, Shape};
use crate::definition::{Definition, Op, Work};
use crate::dtype::peak_of;
use crate::expr::size;
use crate::observed::Observed;

pub const OPS: &[Op] = &[Op {
    name: "encoder_attention",
    summary: "The bare attention kernel of an encoder: not causal, and with no cache. No projections.",
    op_names: &["encoder_attention"],
    recognises: |_| true,
    define,
}];

fn define(_: &Observed) -> Definition {
    let [batch, heads, length, width] = ["batch_size", "num_heads", "isl", "head_dim"].map(size);
    let peak = peak_of("attn_dtype");
    // A block takes 128 queries of one head.
    let blocks = &batch * &heads * (&length / 128.0).max(1.0);
    let block_flops = 4.0 * 128.0 * (&length + 64.0) * width.padded(32.0);

    Definition::default()
        .category("attn_dtype", Some("bfloat16"))
        .sizes(Shape, ["head_dim"])
        .sizes(Heads, ["num_heads"])
        .sizes(Batch, ["batch_size"])
        .sizes(Length, ["isl"])
        .stage([
            Work::flops("attention", 4.0 * &batch * &heads * &length * &length * &width).at_peak(&peak),
            Work::flops("padded attention", &blocks * block_flops).at_peak(peak).avoidable(1.2),
            Work::steps("longest block", &length * &width, 1e-7),
        ])
        .stage([Work::bytes("activations", 8.0 * &batch * &heads * &length * width)])
        .stage([Work::steps("blocks", blocks.clone(), 1e-5)])
        .derived_features([batch * heads, blocks])
}

#[test]
fn every_token_sees_every_other() {
    use super::worked_example::assert_counts;
    let expected = [("attention", 4.0 * 6.0 * 100.0 * 72.0), ("activations", 8.0 * 60.0 * 72.0)];
    assert_counts(OPS, "encoder_attention", "batch_size=2 num_heads=3 isl=10 head_dim=72", &expected);
}
