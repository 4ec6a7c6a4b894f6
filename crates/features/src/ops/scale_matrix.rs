//! Quantisation of a matrix with a scale that is known already.

use crate::columns::SizeKind::{Batch, Shape};
use crate::definition::{Definition, Op, Work};
use crate::dtype::bytes_per_element;
use crate::expr::size;

pub const OPS: &[Op] = &[Op {
    name: "scale_matrix",
    summary: "Turns an m x k bfloat16 matrix into quant_dtype. Leaves out finding the scale.",
    op_names: &["scale_matrix"],
    recognises: |_| true,
    define: |_| {
        let elements = size("m") * size("k");
        Definition::default()
            .category("quant_dtype", Some("fp8"))
            .sizes(Shape, ["k"])
            .sizes(Batch, ["m"])
            .stage([
                Work::bytes("read and write", (2.0 + bytes_per_element("quant_dtype")) * &elements),
                // Some kernels give each row to one block.
                Work::steps("one row", size("k"), 1e-7),
                Work::steps("rows", size("m"), 5e-7),
            ])
            .derived_features([elements])
    },
}];

#[test]
fn reads_two_bytes_and_writes_one() {
    super::worked_example::assert_counts(OPS, "scale_matrix", "m=10 k=100", &[("read and write", 3000.0)]);
}
