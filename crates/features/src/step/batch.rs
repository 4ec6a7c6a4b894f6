//! The requests of a step, one by one and as sums.

use super::variances::{PromptVariance, UnstatedVariances, long_and_short_requests, max_variance, one_long_request};
use crate::fast_math::round;

/// Requests of the same lengths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Requests {
    pub count: f64,
    /// The tokens of each that this step computes.
    pub new: f64,
    /// Those that are in its cache already.
    pub cached: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub prefills: Vec<Requests>,
    pub decodes: Vec<Requests>,
    /// If it was given by sums, the variances that were left out. Those requests are then taken to be alike.
    pub unstated: UnstatedVariances,
}

/// A step's requests and tokens, in each phase.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub prefills: f64,
    pub prefill_tokens: f64,
    pub prefill_cached: f64,
    pub decodes: f64,
    pub decode_cached: f64,
}

/// What an engine's log keeps of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub prefills: f64,
    pub prefill_tokens: f64,
    pub prefill_cached: f64,
    /// Of the whole prompts' lengths.
    pub prefill_variance: f64,
    /// The query-key pairs of the prefills. No log has these, but a list of requests gives them exactly.
    pub prefill_pairs: f64,
    pub decodes: f64,
    pub decode_cached: f64,
    /// Of the cached lengths.
    pub decode_variance: f64,
}

impl Requests {
    /// The query-key pairs of causal attention, when each query sees at most `window` keys.
    #[inline]
    pub fn pairs(&self, window: f64) -> f64 {
        // The first `growing` queries each see one key more than the last.
        let growing = (window - self.cached).clamp(0.0, self.new);
        let limited = if growing < self.new { (self.new - growing) * window } else { 0.0 };
        self.count * (growing * (self.cached + (growing + 1.0) / 2.0) + limited)
    }
}

impl Step {
    /// A request with one new token is a decode.
    #[inline]
    pub fn push(&mut self, requests: Requests) {
        if requests.new == 1.0 { self.decodes.push(requests) } else { self.prefills.push(requests) }
    }

    /// A step that has these sums and variances.
    pub fn with_sums(sums: &Sums) -> Self {
        let mut step = Self { prefills: sums.typical_prefills(PromptVariance::default()).collect(), ..Self::default() };
        for (count, scale) in long_and_short_requests(sums.decodes, sums.decode_cached, sums.decode_variance) {
            step.decodes.push(Requests { count, new: 1.0, cached: scale * sums.decode_cached / sums.decodes });
        }
        step
    }

    #[inline]
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for prefill in &self.prefills {
            counts.prefills += prefill.count;
            counts.prefill_tokens += prefill.count * prefill.new;
            counts.prefill_cached += prefill.count * prefill.cached;
        }
        for decode in &self.decodes {
            counts.decodes += decode.count;
            counts.decode_cached += decode.count * decode.cached;
        }
        counts
    }

    pub fn sums(&self) -> Sums {
        let counts = self.counts();
        let mean_prompt = (counts.prefill_tokens + counts.prefill_cached) / counts.prefills;
        let mean_cached = counts.decode_cached / counts.decodes;
        let Counts { prefills, prefill_tokens, prefill_cached, decodes, decode_cached } = counts.rounded();
        Sums {
            prefills,
            prefill_tokens,
            prefill_cached,
            prefill_variance: variance(&self.prefills, prefills, |alike| alike.new + alike.cached - mean_prompt),
            prefill_pairs: self.prefills.iter().fold(0.0, |pairs, alike| pairs + alike.pairs(f64::INFINITY)).round(),
            decodes,
            decode_cached,
            decode_variance: variance(&self.decodes, decodes, |alike| alike.cached - mean_cached),
        }
    }
}

impl Counts {
    #[inline]
    pub fn requests(&self) -> f64 {
        self.prefills + self.decodes
    }

    /// The requests of a step that was given by sums have fractions of tokens.
    #[inline]
    pub fn rounded(mut self) -> Self {
        for tokens in [&mut self.prefill_tokens, &mut self.prefill_cached, &mut self.decode_cached] {
            *tokens = round(*tokens);
        }
        self
    }
}

/// Of `count` requests, given how far each one's length is from the mean.
fn variance(requests: &[Requests], count: f64, deviation: impl Fn(&Requests) -> f64) -> f64 {
    let squares = requests.iter().fold(0.0, |sum, alike| sum + alike.count * deviation(alike).powi(2));
    // Equal lengths must give exactly 0, whatever the rounding.
    if squares > 0.0 { (squares / count * 1e3).round() / 1e3 } else { 0.0 }
}

impl Sums {
    pub fn tokens(&self) -> f64 {
        self.prefill_tokens + self.decodes
    }

    /// Takes the query-key pairs from typical prefills with these sums.
    pub fn with_estimated_pairs(self, reading: PromptVariance) -> Self {
        let pairs = self.typical_prefills(reading).fold(0.0, |pairs, alike| pairs + alike.pairs(f64::INFINITY));
        Self { prefill_pairs: pairs.round(), ..self }
    }

    /// The same sums, with this coefficient of variation wherever none was stated. `None` if that changes nothing.
    pub fn made_uneven(&self, unstated: UnstatedVariances, unevenness: f64) -> Option<Self> {
        let variance = |count: f64, total: f64| (total / count).powi(2) * unevenness.powi(2).min(0.99 * (count - 1.0));
        let mut uneven = *self;
        if unstated.of_prefills && self.prefills > 1.0 && unevenness > 0.0 {
            uneven.prefill_variance = variance(self.prefills, self.prefill_tokens + self.prefill_cached);
            uneven = uneven.with_estimated_pairs(PromptVariance::default());
        }
        if unstated.of_decodes && self.decodes > 1.0 {
            uneven.decode_variance = variance(self.decodes, self.decode_cached);
        }
        (uneven != *self).then_some(uneven)
    }

    fn typical_prefills(&self, reading: PromptVariance) -> impl Iterator<Item = Requests> {
        let so_far = self.prefill_tokens + self.prefill_cached;
        let is_of_whole_prompts = reading == PromptVariance::WholePrompts;
        // Too large a variance is that of a prompt which later steps go on with, and says nothing of this step.
        let is_telling = !is_of_whole_prompts || self.prefill_variance <= max_variance(self.prefills, so_far);
        let variance = if is_telling { self.prefill_variance } else { 0.0 };
        one_long_request(self.prefills, so_far, variance).map(move |(count, scale)| {
            // A prompt that is continued has the cached tokens, and often the fewest new ones.
            let cached_scale = if is_of_whole_prompts { 1.0 } else { scale };
            let new = scale * self.prefill_tokens / self.prefills;
            Requests { count, new, cached: cached_scale * self.prefill_cached / self.prefills }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng};

    #[test]
    fn counts_pairs_as_a_loop_does() {
        for (new, cached, window) in [(5, 0, 1000), (5, 3, 1000), (5, 3, 6), (5, 9, 6), (1, 0, 1)] {
            let pairs: u32 = (1..=new).map(|query| (cached + query).min(window)).sum();
            let requests = Requests { count: 2.0, new: new.into(), cached: cached.into() };
            assert_eq!(requests.pairs(window.into()), 2.0 * f64::from(pairs));
        }
    }

    #[test]
    fn a_step_made_from_sums_has_those_sums() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..500 {
            let mut step = Step::default();
            for _ in 0..rng.gen_range(1..9) {
                let new = if rng.gen_bool(0.5) { 1 } else { rng.gen_range(2..5000) };
                step.push(Requests { count: 1.0, new: new.into(), cached: rng.gen_range(0..9000).into() });
            }
            let (sums, again) = (step.sums(), Step::with_sums(&step.sums()).sums());
            assert!((again.decode_variance - sums.decode_variance).abs() < 0.01, "{step:?}");
            let counts = |sums: Sums| {
                [sums.prefills, sums.prefill_tokens, sums.prefill_cached, sums.decodes, sums.decode_cached]
            };
            assert_eq!(counts(again), counts(sums));
        }
    }

    #[test]
    fn a_variance_is_that_of_whole_prompts() {
        let pairs = |prefills, prefill_cached, prefill_variance| {
            let sums = Sums { prefills, prefill_tokens: 8192.0, prefill_cached, prefill_variance, ..Sums::default() };
            sums.with_estimated_pairs(PromptVariance::WholePrompts).prefill_pairs
        };
        // Prompts of 2,048 and 6,144 tokens.
        assert_eq!(pairs(2.0, 0.0, 2048.0 * 2048.0), (2048.0 * 2049.0 + 6144.0 * 6145.0) / 2.0);
        // Seven prompts of 1,024 tokens, and the first 1,024 of one of 32,768.
        assert_eq!(pairs(8.0, 0.0, 110_215_168.0), 8.0 * 1024.0 * 1025.0 / 2.0);
    }
}
