//! Quantisation of a matrix: with a scale that is known already, and what finding the scale adds.

use crate::columns::SizeKind::{Batch, Shape};
use crate::definition::{Definition, Op, Work};
use crate::dtype::bytes_per_element;
use crate::expr::size;

pub const OPS: &[Op] = &[
    Op {
        name: "scale_matrix",
        summary: "Turns an m x k bfloat16 matrix into quant_dtype. Leaves out finding the scale.",
        op_names: &["scale_matrix"],
        recognises: |_| true,
        define: |_| {
            define(Work::bytes("read and write", (2.0 + bytes_per_element("quant_dtype")) * size("m") * size("k")))
        },
    },
    Op {
        name: "compute_scale",
        summary: "What finding the scale adds to scale_matrix: a difference of two timings, cut off at 0.",
        op_names: &["compute_scale"],
        recognises: |_| true,
        // A difference has no lower bound.
        define: |_| define(Work::bytes("second read", 2.0 * size("m") * size("k")).avoidable(1.0)).may_cost_nothing(),
    },
];

fn define(traffic: Work) -> Definition {
    Definition::default()
        .category("quant_dtype", Some("fp8"))
        .sizes(Shape, ["k"])
        .sizes(Batch, ["m"])
        // Some kernels give each row to one block.
        .stage([traffic, Work::steps("one row", size("k"), 1e-7), Work::steps("rows", size("m"), 5e-7)])
        .derived_features([size("m") * size("k")])
}

#[test]
fn reads_two_bytes_and_writes_one() {
    use super::worked_example::assert_counts;
    assert_counts(OPS, "scale_matrix", "m=10 k=100", &[("read and write", 3000.0)]);
    assert_counts(OPS, "compute_scale", "m=10 k=100", &[("second read", 2000.0)]);
}
