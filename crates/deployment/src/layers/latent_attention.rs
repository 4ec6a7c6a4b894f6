//! The kernels of latent attention. Frameworks' sweeps cut it in different places, so each op is completed by the
//! projections that it leaves out.

use super::list::KernelList;
use crate::answer::KernelGroup::{self, DecodeAttention, PrefillAttention, Projections};
use crate::architecture::{LATENT, Latent, MLA_HEAD, ROTARY};
use crate::dtypes::{BFLOAT16, bytes};
use crate::kernel::Kernel;
use crate::load::{Load, Rows};
use Projection::{Down, KeysAndValues, Output, Query};

/// The hidden size and query rank that the sweeps of whole modules have.
const SWEPT_MODULE: (u64, u64) = (7168, 1536);

#[derive(Clone, Copy)]
enum Projection {
    Down,
    Query,
    /// In a prefill, from the latents of all its tokens. A decode absorbs it into the query and the output.
    KeysAndValues,
    Output,
}

pub(super) fn add(list: &mut KernelList, layers: u64, own: Latent) {
    let [prefill, decode] = choose_ops(list, own);
    let waves_per_request = (own.heads / list.layout.tp).div_ceil(64) as f64 / list.chooser.sheet.multiprocessors;
    let decodes = |column, offset| Load::Decodes { column, offset, window: f64::INFINITY, waves_per_request };
    let prefill_load = if prefill == "mla_prefill" {
        Load::Prompts { window: f64::INFINITY, heads_per_key: 1.0 }
    } else {
        Load::PromptModules
    };
    let decode_load = match decode {
        "wideep_mla_decode" => decodes("isl", 0.0),
        "mla_module_decode" => decodes("step", 1.0),
        _ => decodes("step", 0.0),
    };
    let attention = [(PrefillAttention, prefill, prefill_load), (DecodeAttention, decode, decode_load)];
    for (group, op, load) in attention {
        list.kernels.push(attend(list, group, layers, op, load, own));
    }

    let [in_prefill, in_decode] = [prefill, decode].map(|op| left_out(op, &list.chooser.framework_of(op)));
    for projection in [Down, Query, KeysAndValues, Output] {
        let lacks = |left_out: &[Projection]| left_out.iter().any(|&own| own as u8 == projection as u8);
        add_projection(list, layers, own, projection, [lacks(in_prefill), lacks(in_decode)]);
    }
    if !in_decode.is_empty() {
        // The norms of the two latents.
        list.small.add(layers, 2 * own.query_rank);
        list.small.add(layers, 2 * LATENT);
    }
    if decode == "mla_decode" {
        // The rotary embedding, and the write to the cache.
        list.small.add(layers, 2 * ROTARY * (own.heads / list.layout.tp + 1));
        list.small.add(layers, 2 * (LATENT + ROTARY));
    }
}

/// The ops for prefill and for decode.
fn choose_ops(list: &KernelList, own: Latent) -> [&'static str; 2] {
    if own.indexer_heads.is_some() {
        return ["dsa_prefill", "dsa_decode"];
    }
    let (mut prefill, mut decode) = (Vec::new(), Vec::new());
    if (list.layout.model.hidden, own.query_rank) == SWEPT_MODULE {
        prefill.push("mla_module_prefill");
        decode.push("mla_module_decode");
    }
    // SGLang's sweeps of the bare prefill kernel have the absorbed form, which it doesn't run for long prompts.
    let dtypes = &list.layout.dtypes;
    let fits_wide_ep = !prefill.is_empty() && bytes(&dtypes.attention) == 1.0 && dtypes.cache == BFLOAT16;
    prefill.extend(fits_wide_ep.then_some("wideep_mla_prefill").into_iter().chain(["mla_prefill", "vllm_mla_prefill"]));
    decode.extend(["mla_decode"].into_iter().chain(fits_wide_ep.then_some("wideep_mla_decode")));
    [list.chooser.best_op(&prefill), list.chooser.best_op(&decode)]
}

fn left_out(op: &str, framework: &str) -> &'static [Projection] {
    match op {
        "mla_prefill" | "mla_decode" => &[Down, Query, KeysAndValues, Output],
        "vllm_mla_prefill" => &[Down, Query, Output],
        "wideep_mla_prefill" | "wideep_mla_decode" => &[Down],
        // The data sheet's formula for sparse attention counts what SGLang's sweeps do.
        "dsa_prefill" | "dsa_decode" if matches!(framework, "sglang" | "") => &[Down],
        _ => &[],
    }
}

fn attend(list: &KernelList, group: KernelGroup, layers: u64, op: &'static str, load: Load, own: Latent) -> Kernel {
    let mut kernel = Kernel::new(group, layers, op, load).sizes([("num_heads", own.heads / list.layout.tp)]);
    kernel = match load {
        Load::Decodes { column: "step", .. } => kernel.sizes([("isl", 1)]),
        Load::PromptModules => kernel,
        _ => kernel.sizes([("step", 0)]),
    };
    if op.starts_with("wideep") {
        // Their dtype columns are fixed labels.
        return kernel;
    }
    kernel = kernel.category("kv_cache_dtype", &list.layout.dtypes.cache);
    if op.starts_with("dsa") || op.starts_with("mla_module") {
        let architecture = if own.indexer_heads.is_some() { "DeepseekV32ForCausalLM" } else { "DeepseekV3ForCausalLM" };
        kernel = kernel.category("architecture", architecture).category("gemm_type", &list.layout.dtypes.attention);
    }
    kernel
}

fn add_projection(list: &mut KernelList, layers: u64, own: Latent, projection: Projection, lacks: [bool; 2]) {
    let (hidden, heads, dtype) = (list.layout.model.hidden, own.heads / list.layout.tp, &list.layout.dtypes.attention);
    let shape = match projection {
        Down => [hidden, own.query_rank + LATENT + ROTARY],
        Query => [own.query_rank, heads * (MLA_HEAD + ROTARY)],
        KeysAndValues => [LATENT, heads * 2 * MLA_HEAD],
        Output => [heads * MLA_HEAD, hidden],
    };
    let rows = match (projection, lacks) {
        (KeysAndValues, [in_prefill, _]) => in_prefill.then_some(Rows::PrefillContext),
        (_, [true, true]) => Some(Rows::Tokens),
        (_, [true, false]) => Some(Rows::PrefillTokens),
        (_, [false, in_decode]) => in_decode.then_some(Rows::Decodes),
    };
    list.kernels.extend(rows.map(|rows| Kernel::gemm(Projections, layers, rows, shape, dtype)));
    if let (KeysAndValues, [_, true]) = (projection, lacks) {
        for op in ["mla_gen_pre", "mla_gen_post"] {
            let load = Load::Rows { column: "num_tokens", rows: Rows::Decodes, factor: 1.0 };
            let kernel = Kernel::new(Projections, layers, op, load).category("bmm_dtype", BFLOAT16);
            list.kernels.push(kernel.sizes([("num_heads", heads)]));
        }
    }
}
