//! The kernels of a dense MLP, and of a mixture of experts.

use super::list::KernelList;
use crate::answer::KernelGroup;
use crate::architecture::Experts;
use crate::dtypes::BFLOAT16;
use crate::kernel::Kernel;
use crate::load::{Load, Rows};

/// Real routers are uneven. This is the mildest skew that every sweep of experts has.
const ROUTING: &str = "power_law_1.01";

pub(super) fn add_dense(list: &mut KernelList, layers: u64, inner: u64) {
    let (hidden, inner) = (list.layout.model.hidden, inner.div_ceil(list.layout.tp));
    for shape in [[hidden, 2 * inner], [inner, hidden]] {
        list.kernels.push(Kernel::gemm(KernelGroup::Mlp, layers, Rows::Tokens, shape, &list.layout.dtypes.dense));
    }
    // The activation reads the gate and the up-projection.
    list.small.add(layers, 3 * inner);
}

pub(super) fn add_experts(list: &mut KernelList, layers: u64, own: Experts) {
    let (layout, hidden) = (list.layout, list.layout.model.hidden);
    list.kernels.push(Kernel::gemm(KernelGroup::Experts, layers, Rows::Tokens, [hidden, own.count], BFLOAT16));
    if own.shared_inner > 0 {
        add_dense(list, layers, own.shared_inner);
        list.small.add(layers, 3 * hidden);
    }

    // DeepEP serves only layouts with several copies of attention, and has a kernel for each phase.
    let op = |deep_ep| if layout.replicas() > 1 { list.chooser.best_op(&[deep_ep, "moe"]) } else { "moe" };
    let ops = match [op("deepep_moe_decode"), op("deepep_moe_prefill")] {
        ["moe", "moe"] => vec![("moe", Rows::Tokens)],
        [decode, prefill] => vec![(decode, Rows::TokensOfDecodeStep), (prefill, Rows::TokensOfPrefillStep)],
    };
    for (op, rows) in ops {
        let load = Load::Rows { column: "num_tokens", rows, factor: layout.replicas() as f64 };
        let kernel = Kernel::new(KernelGroup::Experts, layers, op, load).sizes([
            ("hidden_size", hidden),
            ("inter_size", own.inner),
            ("topk", own.top_k),
            ("num_experts", own.count),
            ("moe_tp_size", layout.gpus() / layout.ep),
            ("moe_ep_size", layout.ep),
        ]);
        list.kernels.push(kernel.category("moe_dtype", &layout.dtypes.experts).category("distribution", ROUTING));
    }
}
