//! What a variance says of the lengths of a step's requests.

/// The coefficient of variation of the lengths in a batch of real traffic.
pub const TYPICAL_UNEVENNESS: f64 = 1.0;

/// What `var_prefill_length` is taken to be the variance of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PromptVariance {
    /// Of the whole prompts, of which a step may compute only a chunk. Engines log this.
    #[default]
    WholePrompts,
    /// Of each prompt's tokens so far, with its new and its cached ones in one proportion.
    TokensSoFar,
}

/// The variances that a step by sums leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UnstatedVariances {
    pub of_prefills: bool,
    pub of_decodes: bool,
}

/// Counts of requests, each with their length over the mean: one that is long, and others that are alike.
pub(super) fn one_long_request(count: f64, total: f64, variance: f64) -> impl Iterator<Item = (f64, f64)> {
    let groups = if count <= 1.0 || variance == 0.0 || total == 0.0 {
        [(count, 1.0), (0.0, 0.0)]
    } else {
        let shortfall = ((variance / (count - 1.0)).sqrt() * count / total).min(1.0);
        [(1.0, 1.0 + (count - 1.0) * shortfall), (count - 1.0, 1.0 - shortfall)]
    };
    groups.into_iter().filter(|&(count, _)| count > 0.0)
}

/// The same for two groups, of which one is as long as the longest request of real traffic with this variance.
pub(super) fn long_and_short_requests(count: f64, total: f64, variance: f64) -> impl Iterator<Item = (f64, f64)> {
    // Counts that are multiples of this add up without rounding.
    const COUNT_STEP: f64 = 1.0 / 1024.0;
    let groups = if count <= 1.0 || variance == 0.0 || total == 0.0 {
        [(count, 1.0), (0.0, 0.0)]
    } else {
        let unevenness = (variance.sqrt() * count / total).min((count - 1.0).sqrt());
        // About as in a log-normal distribution, the longest is this many standard deviations above the mean.
        let deviations = (0.5 + 0.75 * count.ln()).max(unevenness);
        let long = ((count / (1.0 + deviations * deviations) / COUNT_STEP).floor() * COUNT_STEP).max(1.0);
        let deviations = ((count - long) / long).sqrt();
        [(long, 1.0 + deviations * unevenness), (count - long, (1.0 - unevenness / deviations).max(0.0))]
    };
    groups.into_iter().filter(|&(count, _)| count > 0.0)
}

/// The largest variance of lengths with this sum, which they have when one request has them all.
pub(super) fn max_variance(count: f64, total: f64) -> f64 {
    (total / count.max(1.0)).powi(2) * (count - 1.0).max(0.0)
}
