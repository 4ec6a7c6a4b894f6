//! The batched products that take MLA's queries into the latent space, and its results out of it.

use super::common::TILE_ROWS;
use crate::columns::SizeKind::{Batch, Heads};
use crate::definition::{Definition, Op, Work};
use crate::device::Peak;
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::size;

pub const OPS: &[Op] = &[
    Op {
        name: "mla_gen_pre",
        summary: "For each head, num_tokens rows times a 128 x 512 matrix. fp8 includes quantising the input.",
        op_names: &["mla_gen_pre"],
        recognises: |_| true,
        define: |_| define(128.0),
    },
    Op {
        name: "mla_gen_post",
        summary: "For each head, num_tokens rows times a 512 x 128 matrix. fp8 includes quantising the input.",
        op_names: &["mla_gen_post"],
        recognises: |_| true,
        define: |_| define(512.0),
    },
];

fn define(input_width: f64) -> Definition {
    const WEIGHTS: f64 = 128.0 * 512.0;
    let [tokens, heads] = ["num_tokens", "num_heads"].map(size);
    let (rows, bytes, peak) = (&tokens * &heads, bytes_per_element("bmm_dtype"), peak_of("bmm_dtype"));
    let is_quantised = peak.above(Peak::Bfloat16);
    Definition::default()
        .category("bmm_dtype", Some("bfloat16"))
        .sizes(Heads, ["num_heads"])
        .sizes(Batch, ["num_tokens"])
        .stage([
            Work::flops("products", 2.0 * WEIGHTS * &rows).at_peak(&peak),
            Work::flops("padded products", 2.0 * WEIGHTS * &heads * tokens.max(TILE_ROWS)).at_peak(peak).avoidable(0.7),
            Work::bytes("weights and activations", WEIGHTS * bytes * heads + 2.0 * (128.0 + 512.0) * &rows),
        ])
        .stage([Work::bytes("quantisation", is_quantised * 3.0 * input_width * &rows).avoidable(4.0)])
        .derived_features([rows])
}

#[test]
fn only_fp8_quantises_its_input() {
    use super::worked_example::assert_counts;
    let expected =
        [("products", 131_072.0 * 20.0), ("weights and activations", 262_144.0 + 25_600.0), ("quantisation", 0.0)];
    assert_counts(OPS, "mla_gen_pre", "num_heads=2 num_tokens=10", &expected);
    assert_counts(OPS, "mla_gen_post", "bmm_dtype=fp8 num_heads=2 num_tokens=10", &[("quantisation", 30_720.0)]);
}
