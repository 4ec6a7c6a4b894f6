//! A step as the engine runs it: with its drafted tokens, and in a CUDA graph or not.

use crate::engines::Graphs;
use kernelcast_features::step::{Requests, RowKind, Step, Sums};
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
    pub sums: Sums,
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
        let sums = step.sums();
        let tokens = sums.prefill_tokens + decode_width * sums.decodes;
        // Engines without pieces capture a graph for each count of requests.
        let launch = match (graphs.has_pieces, sums.prefills > 0.0) {
            (true, true) if tokens <= graphs.max_tokens => Launch::Piecewise,
            (true, false) if tokens <= graphs.max_tokens => Launch::Graph,
            (false, false) if sums.decodes <= graphs.max_tokens => Launch::Graph,
            _ => Launch::Eager,
        };
        let tokens = if graphs.pads && launch != Launch::Eager { padded(tokens) } else { tokens };
        Self { step, sums, decode_width, tokens, launch }
    }

    pub fn requests(&self) -> impl Iterator<Item = &Requests> + Clone {
        self.step.prefills.iter().chain(&self.step.decodes)
    }

    pub fn count(&self, rows: RowKind) -> f64 {
        let Sums { prefills, prefill_tokens, prefill_cached, decodes, .. } = self.sums;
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
