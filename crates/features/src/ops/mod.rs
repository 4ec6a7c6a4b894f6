//! The registry of ops. A new op is one file in this folder and one line below.

mod common;
pub mod generic;
mod routing;
pub mod user_formula;
#[cfg(test)]
mod worked_example;

use crate::definition::{Cells, Op};

macro_rules! registry {
    ($($visibility:vis $file:ident),* $(,)?) => {
        $($visibility mod $file;)*
        const FILES: &[&[Op]] = &[$($file::OPS),*];
    };
}

registry![
    all_to_all,
    attention_decode,
    attention_prefill,
    collective,
    deepep_moe,
    dsa_decode,
    dsa_prefill,
    dsv4_attention,
    encoder_attention,
    pub engine_step,
    gemm,
    linear_attention,
    mhc,
    mla_bmm,
    mla_decode,
    mla_module_decode,
    mla_module_prefill,
    mla_prefill,
    moe,
    msa,
    scale_matrix,
    sparse_kernels,
    top_k,
    wide_moe,
];

pub fn all() -> impl Iterator<Item = &'static Op> {
    FILES.iter().copied().flatten()
}

pub fn named(name: &str) -> Option<&'static Op> {
    all().find(|op| op.name == name)
}

/// The op of a row with this `op_name` and these cells.
pub fn recognise(op_name: &str, cells: Cells) -> Option<&'static Op> {
    all().find(|op| op.op_names.contains(&op_name) && (op.recognises)(cells))
}

/// The columns besides `op_name` that `recognise` may read.
pub const DISTINGUISHING_COLUMNS: [&str; 3] = ["mla_dtype", "nccl_dtype", "allreduce_dtype"];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observed::Observed;

    #[test]
    fn every_op_is_valid_and_has_its_own_name() {
        for op in all() {
            assert_eq!(op.workload(&Observed::default()).validate(), Ok(()), "{}", op.name);
            assert_eq!(all().filter(|other| other.name == op.name).count(), 1, "{}", op.name);
            (op.recognises)(&|column| {
                assert!(DISTINGUISHING_COLUMNS.contains(&column), "{column}");
                None
            });
        }
    }

    #[test]
    fn a_shared_op_name_is_told_apart_by_contents() {
        let op = |op_name, column: &str, value: &str| {
            recognise(op_name, &|c| (c == column).then(|| value.to_owned())).map(|op| op.name)
        };
        assert_eq!(op("mla_generation", "mla_dtype", "fp8_block"), Some("wideep_mla_decode"));
        assert_eq!(op("mla_generation", "mla_dtype", "bfloat16"), Some("mla_decode"));
        assert_eq!(op("all_reduce", "nccl_dtype", "int8"), Some("nccl"));
        assert_eq!(op("all_reduce", "allreduce_dtype", "bfloat16"), Some("custom_all_reduce"));
        assert_eq!(op("all_reduce", "size", "8"), None);
    }
}
