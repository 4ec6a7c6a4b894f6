//! The requests of a step, one by one and as sums.

/// Engines capture CUDA graphs for 1, 2, 4 and 8 tokens, and then for each multiple of this.
pub const GRAPH_STRIDE: f64 = 8.0;

/// The most tokens that engines run as a CUDA graph, unless they are set up otherwise.
pub const DEFAULT_CAPTURE_TOKENS: f64 = 512.0;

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
    pub fn pairs(&self, window: f64) -> f64 {
        // The first `growing` queries each see one key more than the last.
        let growing = (window - self.cached).clamp(0.0, self.new);
        let limited = if growing < self.new { (self.new - growing) * window } else { 0.0 };
        self.count * (growing * (self.cached + (growing + 1.0) / 2.0) + limited)
    }
}

impl Step {
    /// A request with one new token is a decode.
    pub fn push(&mut self, requests: Requests) {
        if requests.new == 1.0 { self.decodes.push(requests) } else { self.prefills.push(requests) }
    }

    /// A step with these sums and variances. Of each phase, one request is long and the others are alike.
    pub fn with_sums(sums: &Sums) -> Self {
        let mut step = Self { prefills: sums.typical_prefills().collect(), decodes: Vec::new() };
        for (count, scale) in spread(sums.decodes, sums.decode_cached, sums.decode_variance) {
            step.decodes.push(Requests { count, new: 1.0, cached: scale * sums.decode_cached / sums.decodes });
        }
        step
    }

    pub fn sums(&self) -> Sums {
        let mut sums = Sums::default();
        for own in &self.prefills {
            sums.prefills += own.count;
            sums.prefill_tokens += own.count * own.new;
            sums.prefill_cached += own.count * own.cached;
            sums.prefill_pairs += own.pairs(f64::INFINITY);
        }
        for own in &self.decodes {
            sums.decodes += own.count;
            sums.decode_cached += own.count * own.cached;
        }
        for own in &self.prefills {
            let mean = (sums.prefill_tokens + sums.prefill_cached) / sums.prefills;
            sums.prefill_variance += own.count * (own.new + own.cached - mean).powi(2) / sums.prefills;
        }
        for own in &self.decodes {
            let mean = sums.decode_cached / sums.decodes;
            sums.decode_variance += own.count * (own.cached - mean).powi(2) / sums.decodes;
        }
        for count in
            [&mut sums.prefill_tokens, &mut sums.prefill_cached, &mut sums.prefill_pairs, &mut sums.decode_cached]
        {
            *count = count.round();
        }
        for variance in [&mut sums.prefill_variance, &mut sums.decode_variance] {
            // Equal lengths must give exactly 0, whatever the rounding.
            *variance = (*variance * 1e3).round() / 1e3;
        }
        sums
    }
}

impl Sums {
    pub fn tokens(&self) -> f64 {
        self.prefill_tokens + self.decodes
    }

    /// Takes the query-key pairs from the prefills that [`Step::with_sums`] would make.
    pub fn with_estimated_pairs(self) -> Self {
        let pairs = self.typical_prefills().fold(0.0, |pairs, own| pairs + own.pairs(f64::INFINITY));
        Self { prefill_pairs: pairs.round(), ..self }
    }

    fn typical_prefills(&self) -> impl Iterator<Item = Requests> {
        let whole = self.prefill_tokens + self.prefill_cached;
        spread(self.prefills, whole, self.prefill_variance).map(|(count, scale)| {
            let [new, cached] = [self.prefill_tokens, self.prefill_cached].map(|sum| scale * sum / self.prefills);
            Requests { count, new, cached }
        })
    }
}

/// Counts of requests, each with their length over the mean.
fn spread(count: f64, total: f64, variance: f64) -> impl Iterator<Item = (f64, f64)> {
    let groups = if count <= 1.0 || variance == 0.0 || total == 0.0 {
        [(count, 1.0), (0.0, 0.0)]
    } else {
        let shortfall = ((variance / (count - 1.0)).sqrt() * count / total).min(1.0);
        [(1.0, 1.0 + (count - 1.0) * shortfall), (count - 1.0, 1.0 - shortfall)]
    };
    groups.into_iter().filter(|&(count, _)| count > 0.0)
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
            assert!((again.prefill_variance - sums.prefill_variance).abs() < 0.01, "{step:?}");
            assert!((again.decode_variance - sums.decode_variance).abs() < 0.01, "{step:?}");
            let counts =
                |own: Sums| [own.prefills, own.prefill_tokens, own.prefill_cached, own.decodes, own.decode_cached];
            assert_eq!(counts(again), counts(sums));
        }
    }
}
