//! The kernels of grouped-query attention.

use super::list::KernelList;
use crate::answer::KernelGroup::{DecodeAttention, PrefillAttention, Projections};
use crate::architecture::{Attention, Grouped};
use crate::kernel::Kernel;
use crate::load::{Load, Rows};

pub(super) fn add(list: &mut KernelList, layers: u64, own: Grouped) {
    let (layout, hidden) = (list.layout, list.layout.model.hidden);
    let (heads, kv_heads) = (own.heads / layout.tp, own.kv_heads_on(layout.tp));
    let (queries, keys) = (heads * own.head_dim, kv_heads * own.head_dim);
    for shape in [[hidden, queries + 2 * keys], [queries, hidden]] {
        list.kernels.push(Kernel::gemm(Projections, layers, Rows::Tokens, shape, &layout.dtypes.attention));
    }

    let attend = |group, op, load| {
        Kernel::new(group, layers, op, load).category("kv_cache_dtype", &layout.dtypes.cache).sizes([
            ("num_heads", heads),
            ("num_key_value_heads", kv_heads),
            ("head_dim", own.head_dim),
            ("window_size", own.window.unwrap_or(0)),
        ])
    };
    let window = Attention::Grouped(own).window();
    let waves_per_request = kv_heads as f64 / list.chooser.sheet.multiprocessors;
    let decodes = Load::Decodes { column: "step", offset: 0.0, window, waves_per_request };
    list.kernels.push(
        attend(
            PrefillAttention,
            "attention_prefill",
            Load::Prompts { window, heads_per_key: heads as f64 / kv_heads as f64 },
        )
        .sizes([("step", 0)]),
    );
    list.kernels.push(attend(DecodeAttention, "attention_decode", decodes).sizes([("isl", 1)]));

    // The rotary embedding, the write to the cache, and the norms of queries and keys.
    list.small.add(layers, 2 * (queries + keys));
    list.small.add(layers, 4 * keys);
    if own.qk_norm {
        list.small.add(layers, 2 * queries);
        list.small.add(layers, 2 * keys);
    }
}
