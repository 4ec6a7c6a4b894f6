//! A step as the engine runs it: with its drafted tokens, and in a CUDA graph or not.

use crate::engines::Graphs;
use kernelcast_features::fast_math::min;
use kernelcast_features::step::{Counts, Requests, RowKind, Step};
use std::borrow::Cow;

/// How a step's kernels are launched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launch {
    Graph,
    Piecewise,
    Eager,
}

pub struct Batch<'a> {
    pub step: Cow<'a, Step>,
    pub counts: Counts,
    /// The tokens that each decode computes: 1, and those that it verifies.
    pub decode_width: f64,
    /// With a graph's padding.
    pub tokens: f64,
    pub launch: Launch,
}

impl<'a> Batch<'a> {
    /// With speculation, a request that has a cache and no more new tokens than a verification is one.
    pub fn new(step: &'a Step, speculative_tokens: f64, graphs: &Graphs) -> Self {
        let decode_width = 1.0 + speculative_tokens;
        let verifies = |requests: &Requests| requests.new <= decode_width && requests.cached > 0.0;
        let mut step = Cow::Borrowed(step);
        if speculative_tokens > 0.0 {
            let Step { prefills, decodes, .. } = step.to_mut();
            decodes.extend(prefills.extract_if(.., |requests| verifies(requests)));
            decodes.iter_mut().for_each(|requests| requests.new = decode_width);
        }
        Self::of_width(step, decode_width, graphs)
    }

    /// One pass of the draft layer, which gives every request a token.
    pub fn of_draft(&self, graphs: &Graphs) -> Batch<'static> {
        let decode = |requests: &Requests| Requests { new: 1.0, cached: requests.cached + requests.new, ..*requests };
        let step = Step { decodes: self.requests().map(decode).collect(), ..Step::default() };
        Batch::of_width(Cow::Owned(step), 1.0, graphs)
    }

    fn of_width(step: Cow<'a, Step>, decode_width: f64, graphs: &Graphs) -> Self {
        let counts = step.counts().rounded();
        let tokens = counts.prefill_tokens + decode_width * counts.decodes;
        // Engines without pieces capture a graph for each count of requests.
        let launch = match (graphs.has_pieces, counts.prefills > 0.0) {
            (true, true) if tokens <= graphs.max_tokens => Launch::Piecewise,
            (true, false) if tokens <= graphs.max_tokens => Launch::Graph,
            (false, false) if counts.decodes <= graphs.max_tokens => Launch::Graph,
            _ => Launch::Eager,
        };
        let tokens = if graphs.pads && launch != Launch::Eager { padded(tokens) } else { tokens };
        Self { step, counts, decode_width, tokens, launch }
    }

    fn requests(&self) -> impl Iterator<Item = &Requests> {
        self.step.prefills.iter().chain(&self.step.decodes)
    }

    /// The tokens in the cache after the step, if each request keeps at most `window`.
    pub fn tokens_within(&self, window: f64) -> f64 {
        if window.is_finite() {
            return self.requests().map(|alike| alike.count * min(alike.new + alike.cached, window)).sum();
        }
        self.count(RowKind::PrefillContext) + self.count(RowKind::Decodes) + self.counts.decode_cached
    }

    pub fn count(&self, rows: RowKind) -> f64 {
        let Counts { prefills, prefill_tokens, prefill_cached, decodes, .. } = self.counts;
        match rows {
            RowKind::TokensOfDecodeStep if prefills > 0.0 => 0.0,
            RowKind::TokensOfPrefillStep if prefills == 0.0 => 0.0,
            RowKind::Tokens | RowKind::TokensOfDecodeStep | RowKind::TokensOfPrefillStep => self.tokens,
            RowKind::Decodes => self.decode_width * decodes,
            RowKind::PrefillTokens => prefill_tokens,
            RowKind::PrefillContext => prefill_tokens + prefill_cached,
            RowKind::Requests => prefills + self.decode_width * decodes,
        }
    }
}

/// Graphs are captured for 1, 2 and 4 tokens, then for multiples of 8, and from 256 on for those of 16.
pub fn padded(tokens: f64) -> f64 {
    match tokens {
        ..=8.0 => tokens.log2().ceil().exp2(),
        ..=256.0 => (tokens / 8.0).ceil() * 8.0,
        _ => (tokens / 16.0).ceil() * 16.0,
    }
}

#[test]
fn graphs_pad_to_their_sizes() {
    assert_eq!([1.0, 3.0, 8.0, 9.0, 33.0, 257.0].map(padded), [1.0, 4.0, 8.0, 16.0, 40.0, 272.0]);
}
