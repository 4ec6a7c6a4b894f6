//! The bare MLA decode kernel, which attends over the compressed cache.

use super::common::{ABSORBED_FLOPS, CACHED_ELEMENTS, TILE_ROWS, is_wide_ep, mla_columns};
use crate::definition::{Definition, Op, Work};
use crate::dtype::{bytes_per_element, peak_of};
use crate::expr::{Expr, size};
use crate::observed::Observed;

pub const OPS: &[Op] = &[Op {
    name: "mla_decode",
    summary: "The bare MLA attention kernel of one decode step. No projections.",
    op_names: &["mla_generation"],
    recognises: |cells| !is_wide_ep(cells),
    define: |observed| {
        let columns = mla_columns().decode_sizes().kv_len_is_isl_plus_step();
        let cache = Cache {
            length: size("isl") + size("step"),
            bytes: bytes_per_element("kv_cache_dtype"),
            peak: peak_of("kv_cache_dtype"),
            splitting: Splitting::OverIdleUnits,
        };
        attend(columns, &cache, observed)
    },
}];

pub(super) struct Cache {
    pub length: Expr,
    pub bytes: Expr,
    pub peak: Expr,
    pub splitting: Splitting,
}

/// What a long cache costs a small batch. Each op has the one that its sweeps extrapolate better with.
pub(super) enum Splitting {
    /// More parts to merge, until every multiprocessor has one.
    OverIdleUnits,
    /// Ever longer parts.
    Limited,
}

/// Adds the kernel's stages, which the whole modules run too.
pub(super) fn attend(definition: Definition, cache: &Cache, observed: &Observed) -> Definition {
    let [batch, heads] = ["batch_size", "num_heads"].map(size);
    let Cache { length, bytes, peak, splitting } = cache;
    // The heads of one sequence are the rows of a tile, and each tile of heads is a block.
    let tiles = (&heads / TILE_ROWS).max(1.0);
    let (blocks, cached_tokens) = (&batch * &tiles, &batch * length);
    // Idle multiprocessors share a long cache between them, and their results are then merged.
    let splits = (length / 128.0).min(observed.multiprocessors() / &blocks).max(1.0);
    // Until the cache is long enough to be shared, one block scans all of it.
    let lone_scan = length / (1.0 + length / 256.0);

    definition
        .stage([
            Work::bytes("kv cache", CACHED_ELEMENTS * bytes * &cached_tokens),
            Work::flops("attention", ABSORBED_FLOPS * &heads * &cached_tokens).at_peak(peak),
            Work::flops("padded attention", ABSORBED_FLOPS * TILE_ROWS * tiles * &cached_tokens)
                .at_peak(peak)
                .avoidable(0.7),
        ])
        .stage([Work::bytes("activations", ABSORBED_FLOPS * &heads * &batch).avoidable(1.0)])
        .stage([Work::steps("blocks", blocks, 2.5e-5)])
        .stage([Work::steps("lone scan", lone_scan, 1.5e-5)])
        .stage([match splitting {
            Splitting::OverIdleUnits => Work::steps("merge", splits.clone(), 3e-5),
            Splitting::Limited => Work::steps("longest split", length.clone(), 2e-7),
        }])
        // The smallest matrix instruction takes 16 rows, so fewer heads run as 16 do.
        .derived_features([cached_tokens, batch * heads.max(16.0), heads.max(16.0), splits])
}

#[test]
fn the_cache_holds_isl_plus_step_tokens() {
    use super::worked_example::assert_counts;
    let shape = "mla_dtype=bf16 kv_cache_dtype=fp8 num_heads=16 batch_size=2 step=99";
    assert_counts(OPS, "mla_decode", shape, &[("kv cache", 115_200.0), ("attention", 6_963_200.0)]);
}
