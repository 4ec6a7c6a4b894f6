//! Finds the ops whose columns a table has, perhaps under other names. It only suggests: a name is no proof of what a kernel does.

use crate::definition::Op;
use crate::dtype::{PLAIN_COLUMN, only_column};
use crate::observed::Observed;
use crate::ops::{self, engine_step};
use crate::workload::Workload;

/// What benchmarks call the ops' sizes.
const SYNONYMS: [(&str, &[&str]); 14] = [
    ("batch_size", &["batch", "bs", "bsz", "b"]),
    ("isl", &["seq_len", "seqlen", "seq_length", "q_len", "prompt_len", "input_len"]),
    ("step", &["kv_len", "kv_length", "context_len", "cache_len", "kv_cache_size", "past_len"]),
    ("num_heads", &["heads", "n_heads", "nheads", "n_head", "q_heads", "num_q_heads", "n_q_head"]),
    ("num_key_value_heads", &["kv_heads", "num_kv_heads", "n_kv_heads", "n_kv_head"]),
    ("head_dim", &["head_size", "headdim", "d_head"]),
    ("m", &["tokens", "num_tokens", "rows"]),
    ("n", &["out_features", "out_dim"]),
    ("k", &["in_features", "in_dim"]),
    ("num_tokens", &["tokens", "n_tokens"]),
    ("hidden_size", &["hidden", "hidden_dim"]),
    ("inter_size", &["intermediate_size", "moe_intermediate_size"]),
    ("num_experts", &["experts", "n_experts"]),
    ("topk", &["top_k", "experts_per_token"]),
];
/// Fewer columns in common would be chance.
const MIN_SHARED_SIZES: usize = 3;

/// An op that could read a table.
pub struct Lookalike {
    pub op: &'static Op,
    /// The table's name of a column, and the op's.
    pub renames: Vec<(String, String)>,
    /// The categories that the op needs and the table lacks.
    pub lacking: Vec<String>,
    shared_columns: usize,
}

/// Of the ops whose required sizes are all in the table, those that share the most columns with it.
pub fn lookalikes(table: &Workload) -> Vec<Lookalike> {
    let mut found: Vec<Lookalike> = ops::all().filter_map(|op| compare(op, table)).collect();
    let rank = |lookalike: &Lookalike| (lookalike.shared_columns, std::cmp::Reverse(lookalike.lacking.len()));
    let best = found.iter().map(rank).max();
    found.retain(|lookalike| Some(rank(lookalike)) == best);
    found
}

fn compare(op: &'static Op, table: &Workload) -> Option<Lookalike> {
    if op.name == engine_step::NAME {
        return None;
    }
    let declared = op.workload(&Observed::no_table());
    let mut lookalike = Lookalike { op, renames: Vec::new(), lacking: Vec::new(), shared_columns: 0 };
    for size in &declared.sizes {
        let synonyms = SYNONYMS.iter().filter(|(name, _)| *name == size.name).flat_map(|(_, synonyms)| *synonyms);
        let mut names = std::iter::once(size.name.as_str()).chain(synonyms.copied());
        match names.find(|name| table.size_index(name).is_some()) {
            Some(name) if name != size.name => lookalike.renames.push((name.to_owned(), size.name.clone())),
            Some(_) => {}
            None if size.default.is_some() => continue,
            None => return None,
        }
        lookalike.shared_columns += 1;
    }
    if lookalike.shared_columns < MIN_SHARED_SIZES {
        return None;
    }
    let only_dtype = only_column(declared.categories.iter().map(|category| category.name.as_str()));
    for category in &declared.categories {
        let has = |column: &str| table.category_index(column).is_some();
        if has(&category.name) || (has(PLAIN_COLUMN) && only_dtype == Some(&category.name)) {
            lookalike.shared_columns += 1;
        } else if category.default.is_none() {
            lookalike.lacking.push(category.name.clone());
        }
    }
    Some(lookalike)
}
