//! One forward pass of an engine. Its terms are a deployment's kernel groups, or else plain counts of work.

use crate::columns::{SizeKind, Zero};
use crate::definition::{Definition, Op, Work};
use crate::expr::{Expr, Form, size};
use crate::observed::Observed;
use crate::step::columns::{
    DECODE_CACHED, DECODES, PREFILL_CACHED, PREFILL_PAIRS, PREFILL_TOKENS, PREFILLS, SIZES, is_variance,
};
use crate::step::{Arguments, CACHED_OFFSET, GRAPH_STRIDE, GraphLimits, KernelTable, KernelTimes, RowKind};
use crate::workload::Workload;

pub const NAME: &str = "engine_step";

pub const OPS: &[Op] = &[Op {
    name: NAME,
    summary: "One forward pass of an engine over a batch of prefills and decodes, with the host's time.",
    op_names: &[NAME],
    recognises: |_| true,
    define: |_| define(GraphLimits::default(), None).0,
}];

/// The indices of its regimes.
pub const DECODE: usize = 0;
pub const EAGER_PREFILL: usize = 2;
pub const EAGER_DECODE: usize = 3;
pub const REGIMES: usize = 4;

/// Beside a prefill, the longest decode overlaps other work, and uneven lengths cost only this share.
const UNEVEN_SHARE_BESIDE_PREFILLS: f64 = 0.15;
/// The same without a config, where the kernel may be one that runs prefills and decodes together.
const GUESSED_UNEVEN_SHARE_BESIDE_PREFILLS: f64 = 0.4;
/// Uneven lengths add at least this share of the attention for each unit of unevenness, so that a log can teach more.
const MIN_UNEVEN_SHARE: f64 = 0.05;

/// How well a term's prior cost is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    /// Typical of a model of some billions of parameters, and no more.
    Guess,
    Kernel,
    /// A kernel that the device has no model of.
    StandIn,
    /// What the longest decode adds. A variance gives only a guess at that length, which no log can make exact.
    Unevenness,
    /// Work that the kernels' sweeps don't show.
    Correction,
    /// The same for every step. The log gives its scale.
    Fixed,
}

/// A count of which a log's steps cover a range.
pub struct Range {
    pub size: &'static str,
    /// The count of requests that it is divided by, for a mean length.
    pub per: Option<&'static str>,
    /// Added before a ratio is taken, so that a few cached tokens are not many times more than none.
    pub offset: f64,
    /// Whether a step with less than the log's least is outside it too.
    pub has_lower_end: bool,
}

/// For steps with only decodes, and for the others.
pub const RANGES: [&[Range]; 2] = [
    &[
        Range { size: DECODES, per: None, offset: 0.0, has_lower_end: true },
        Range { size: DECODE_CACHED, per: None, offset: 1024.0, has_lower_end: false },
        Range { size: DECODE_CACHED, per: Some(DECODES), offset: 256.0, has_lower_end: false },
    ],
    &[
        Range { size: PREFILLS, per: None, offset: 0.0, has_lower_end: false },
        Range { size: PREFILL_CACHED, per: None, offset: 1024.0, has_lower_end: false },
        Range { size: DECODES, per: None, offset: 8.0, has_lower_end: false },
        Range { size: DECODE_CACHED, per: None, offset: 16384.0, has_lower_end: false },
        Range { size: DECODE_CACHED, per: Some(DECODES), offset: 4096.0, has_lower_end: false },
        Range { size: PREFILL_CACHED, per: Some(PREFILLS), offset: 1024.0, has_lower_end: false },
        Range { size: PREFILL_TOKENS, per: Some(PREFILLS), offset: 16.0, has_lower_end: false },
        Range { size: PREFILL_TOKENS, per: None, offset: 16.0, has_lower_end: true },
    ],
];

/// Each term comes with its certainty.
pub fn workload(graph_limits: GraphLimits, kernels: Option<&KernelTimes>) -> (Workload, Vec<Certainty>) {
    let (definition, certainties) = define(graph_limits, kernels);
    (definition.bind(&Observed::default()), certainties)
}

struct Batch {
    prefills: Expr,
    prefill_tokens: Expr,
    prefill_cached: Expr,
    pairs: Expr,
    decodes: Expr,
    decode_cached: Expr,
    /// Of the decodes' cached lengths: their mean, standard deviation and coefficient of variation.
    mean: Expr,
    deviation: Expr,
    unevenness: Expr,
    /// With the padding of a CUDA graph.
    tokens: Expr,
}

fn define(graph_limits: GraphLimits, kernels: Option<&KernelTimes>) -> (Definition, Vec<Certainty>) {
    let [_, decode_variance, pairs, prefills, prefill_cached, decodes, decode_cached, prefill_tokens] = SIZES.map(size);
    let tokens = &prefill_tokens + &decodes;
    let has_prefill = prefills.above(0.0);
    let is_eager =
        has_prefill.choose(tokens.above(graph_limits.with_prefills), tokens.above(graph_limits.decodes_alone));
    let regime = has_prefill.choose(1.0 + &is_eager, EAGER_DECODE as f64 * &is_eager);
    let small_graph = 1.0 + tokens.above(1.0) + 2.0 * tokens.above(2.0) + 4.0 * tokens.above(4.0);
    let graph = tokens.above(GRAPH_STRIDE).choose(tokens.padded(GRAPH_STRIDE), small_graph);
    let tokens = is_eager.choose(&tokens, graph);
    let (mean, deviation) = (&decode_cached / decodes.max(1.0), decode_variance.pow(0.5));
    let unevenness = &deviation / mean.max(1.0);

    // Steps are alike if the logs of these are near. Regimes and unevenness count for more. The tokens come first.
    let likeness = [
        tokens.clone(),
        1.0 + &decodes,
        64.0 + &mean,
        256.0 + &prefill_cached,
        (1.0 + &unevenness) * (1.0 + &unevenness),
        1.0 + &prefills,
        Expr::from(20.0).pow(&regime),
    ];
    let batch = Batch {
        prefills,
        prefill_tokens,
        prefill_cached,
        pairs,
        decodes,
        decode_cached,
        mean,
        deviation,
        unevenness,
        tokens,
    };

    let mut definition = Definition::default()
        .regimes(
            regime,
            ["decodes alone", "prefills in a CUDA graph", "prefills in eager mode", "decodes in eager mode"],
        )
        .derived_features(likeness);
    for name in SIZES {
        definition = if is_variance(name) || name == PREFILL_PAIRS {
            definition.amount(name)
        } else {
            definition.size_with(SizeKind::Length, name, Zero::Nothing, None)
        };
    }
    let mut terms = kernels.map_or_else(|| plain_terms(&batch), |kernels| kernel_terms(&batch, kernels));
    terms.push((Work::steps("fixed GPU time", 1.0.into(), 1.0), Certainty::Fixed));
    let mut certainties = Vec::new();
    for (work, certainty) in terms {
        definition = definition.stage([work]);
        certainties.push(certainty);
    }
    (definition, certainties)
}

fn plain_terms(batch: &Batch) -> Vec<(Work, Certainty)> {
    let Batch { tokens, decodes, decode_cached, deviation, .. } = batch;
    let longest = decode_cached.min(&batch.mean + deviation * (decodes - 1.0).max(0.0).pow(0.5).min(3.0));
    let exposed_share = 1.0 - (1.0 - GUESSED_UNEVEN_SHARE_BESIDE_PREFILLS) * batch.prefills.above(0.0);
    let terms = [
        Work::steps("tokens", tokens.clone(), 0.02),
        Work::steps("query-key pairs", batch.pairs.clone(), 1e-6),
        Work::steps("cached tokens of prefills", batch.prefill_cached.clone(), 2e-5),
        Work::steps("cached tokens of decodes", decode_cached.clone(), 2e-5),
        Work::steps("spread of their lengths", &exposed_share * decodes * deviation, 1e-5),
        Work::steps("longest of them", exposed_share * longest, 2e-5),
        // More tokens reach more experts, until they reach all.
        Work::steps("active experts, of few", tokens / (tokens + 16.0), 2.0),
        Work::steps("active experts, of many", tokens / (tokens + 256.0), 2.0),
        Work::steps("requests", &batch.prefills + decodes, 0.01),
    ];
    terms.map(|work| (work, Certainty::Guess)).into()
}

fn kernel_terms(batch: &Batch, kernels: &KernelTimes) -> Vec<(Work, Certainty)> {
    let sum_at = |unevenness: &Expr, is_wanted: &dyn Fn(&KernelTable) -> bool| {
        let wanted = kernels.tables.iter().filter(|table| is_wanted(table));
        wanted.map(|table| time_of(batch, unevenness, table)).reduce(|sum, time| sum + time).unwrap_or(0.0.into())
    };
    let sum = |is_wanted: &dyn Fn(&KernelTable) -> bool| sum_at(&0.0.into(), is_wanted);
    let mut terms = Vec::new();
    for tables in kernels.tables.chunk_by(|a, b| a.group == b.group) {
        let certainty =
            if tables.iter().any(|table| table.has_stand_in) { Certainty::StandIn } else { Certainty::Kernel };
        let group = tables[0].group;
        terms.push((Work::steps(group, sum(&|table| table.group == group), 1.0), certainty));
    }
    let [decode_ms, prefill_ms] =
        [Arguments::Decodes, Arguments::Prefills].map(|arguments| sum(&|table| table.arguments == arguments));
    let cached_share = &batch.prefill_cached / (&batch.prefill_cached + 0.5 * &batch.prefill_tokens).max(1.0);
    let uneven_ms = sum_at(&batch.unevenness, &|table| table.arguments == Arguments::Decodes);
    let exposed_share = 1.0 - (1.0 - UNEVEN_SHARE_BESIDE_PREFILLS) * batch.prefills.above(0.0);
    let added_ms = exposed_share * (uneven_ms - &decode_ms).max(0.0) + MIN_UNEVEN_SHARE * decode_ms * &batch.unevenness;
    terms.push((Work::steps("uneven decodes", added_ms, 1.0), Certainty::Unevenness));
    let corrections = [
        Work::steps("cached prefixes", prefill_ms * cached_share, 0.2),
        Work::steps("requests", &batch.prefills + &batch.decodes, 0.003),
    ];
    terms.extend(corrections.map(|work| (work, Certainty::Correction)));
    terms
}

fn time_of(batch: &Batch, unevenness: &Expr, table: &KernelTable) -> Expr {
    let Batch { prefills, prefill_tokens, prefill_cached, decodes, tokens, .. } = batch;
    let arguments = match table.arguments {
        Arguments::RowKind(RowKind::Tokens) => vec![tokens.clone()],
        Arguments::RowKind(RowKind::TokensOfDecodeStep) => vec![tokens * (1.0 - prefills.above(0.0))],
        Arguments::RowKind(RowKind::TokensOfPrefillStep) => vec![tokens * prefills.above(0.0)],
        Arguments::RowKind(RowKind::Decodes) => vec![decodes.clone()],
        Arguments::RowKind(RowKind::PrefillTokens) => vec![prefill_tokens.clone()],
        Arguments::RowKind(RowKind::PrefillContext) => vec![prefill_tokens + prefill_cached],
        Arguments::RowKind(RowKind::Requests) => vec![prefills + decodes],
        Arguments::Decodes => vec![decodes.clone(), 1.0 + &batch.mean, 1.0 + unevenness],
        Arguments::Prefills => {
            // This many equal prompts have the step's tokens and its query-key pairs.
            let half = 0.5 * prefill_tokens;
            let prompts = prefill_tokens * (prefill_cached + &half) / (&batch.pairs - &half).max(0.5);
            let each = |sum: &Expr| sum / prompts.max(1.0);
            vec![prompts.clone(), each(prefill_tokens), CACHED_OFFSET + each(prefill_cached)]
        }
    };
    arguments[0].above(0.0) * Expr::from(Form::LookUp(table.ms.clone(), arguments))
}

#[test]
fn counts_a_worked_example() {
    use super::worked_example::assert_counts;
    let step = "num_prefill_requests=1 sum_prefill_tokens=10 sum_prefill_kv_tokens=100 sum_prefill_pairs=1055 \
                var_prefill_length=0 num_decode_requests=2 sum_decode_kv_tokens=600 var_decode_kv_tokens=10000";
    let expected = [("tokens", 16.0), ("query-key pairs", 1055.0), ("longest of them", 0.4 * 400.0), ("requests", 3.0)];
    assert_counts(OPS, NAME, step, &expected);
}
