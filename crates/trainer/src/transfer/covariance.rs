//! The ways in which a new device may differ from its donors, as a weighted sum of covariances.

use super::prior::Belief;
use kernelcast_features::math::exp;

/// Linear in the donors' departures from their mean, in their quirks, and in the terms' shares.
pub(super) const LINEAR_PARTS: usize = 3;
pub(super) const PARTS: usize = LINEAR_PARTS + 5;

/// The variance of each linear part, then of each of `local_parts`.
#[derive(Clone, Copy)]
pub(super) struct Covariance(pub [f64; PARTS]);

impl Covariance {
    pub fn between(&self, a: &Belief, b: &Belief) -> f64 {
        self.0.iter().zip(parts(a, b)).map(|(weight, part)| weight * part).sum()
    }

    /// Without the linear parts.
    pub fn locally_between(&self, a: &Belief, b: &Belief) -> f64 {
        self.0[LINEAR_PARTS..].iter().zip(local_parts(a, b)).map(|(weight, part)| weight * part).sum()
    }
}

pub(super) fn parts(a: &Belief, b: &Belief) -> [f64; PARTS] {
    let (local, linear) = (local_parts(a, b), |part: usize| sum_over(&a.slopes[part], &b.slopes[part], |a, b| a * b));
    std::array::from_fn(|part| part.checked_sub(LINEAR_PARTS).map_or_else(|| linear(part).into(), |part| local[part]))
}

fn local_parts(a: &Belief, b: &Belief) -> [f64; PARTS - LINEAR_PARTS] {
    /// Makes the smooth part fade over about the distance between a hundred rows.
    const SMOOTH_RATE: f32 = 12.0;
    let fading = |distance: f32| exp(-distance.min(30.0));
    let rough = fading(sum_over(&a.place, &b.place, |a, b| (a - b).abs()));
    let smooth = fading(SMOOTH_RATE * sum_over(&a.place, &b.place, |a, b| (a - b) * (a - b)));
    // The new device may be sensitive to a column that no donor is.
    let unforeseen = fading(sum_over(&a.even_place, &b.even_place, |a, b| (a - b).abs()));
    let within_variant = if a.variant == b.variant { rough } else { 0.0 };
    // The donors' quirks may carry over in one region and not in another.
    let carried_over = rough * a.quirk * b.quirk;
    [rough, smooth, unforeseen, within_variant, carried_over].map(f64::from)
}

/// Eight running sums, so that it vectorises.
#[inline(always)]
fn sum_over(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + term(a[lane], b[lane]));
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b))).sum()
}
