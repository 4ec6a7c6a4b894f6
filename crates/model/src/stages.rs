//! The formula's GPU time: the floor, plus each stage's p-norm of its terms.
//!
//! A batch fills a vector with queries, and a single query fills one with its terms. Both give the same bits.

use crate::simd::lanes;
use kernelcast_features::MAX_TERMS;
use kernelcast_features::fast_math::{max, min};
use kernelcast_features::fused_math::{exp, ln, ln_f64};
use std::ops::Range;
use tinyvec::TinyVec;

/// Anything smaller is nothing beside the largest part, and would lead to slow subnormal numbers.
const NEGLIGIBLE_LOG: f32 = -20.0;
/// The terms, padded to whole vectors.
const SLOTS: usize = MAX_TERMS.next_power_of_two();

#[derive(Clone, Debug, Default)]
pub(crate) struct Stages {
    terms: TinyVec<[Range<usize>; 4]>,
    term_count: usize,
    /// 1 at each term, and 0 in the padding.
    is_term: [f32; SLOTS],
    shared: TinyVec<[SharedStage; 1]>,
}

/// A stage of several terms. Its masks take the place of branches.
#[derive(Clone, Debug, Default)]
struct SharedStage {
    terms: Range<usize>,
    /// 1 at its terms, and 0 at the others.
    members: [f32; SLOTS],
    /// 0 at its terms, and the lowest number at the others.
    exclusion: [f32; SLOTS],
}

/// Times are relative to the largest part, so that no size can overflow.
pub(crate) struct GpuTime<const N: usize> {
    pub log_largest: [f32; N],
    pub total: [f32; N],
    /// Each term's part of the total.
    pub parts: [[f32; N]; MAX_TERMS],
}

#[inline(always)]
fn log_time<const FUSED: bool>(ms: f64) -> f32 {
    ln_f64::<FUSED>(min(max(ms, 1e-30), 1e300))
}

/// `(t_i / top)^p`, where `top` is the longest term of the stage.
#[inline(always)]
fn power<const FUSED: bool>(log_time: f32, log_top: f32, p: f32) -> f32 {
    exp::<FUSED>(max(p * (log_time - log_top), NEGLIGIBLE_LOG))
}

/// A stage's time, from the sum of its terms' powers.
#[inline(always)]
fn p_norm<const FUSED: bool>(sum: f32, log_top: f32, p: f32) -> f32 {
    let log_sum = ln::<FUSED>(sum);
    // The reciprocal need not wait for the logarithm, but it rounds differently.
    let log_root = if FUSED { log_sum * (1.0 / p) } else { log_sum / p };
    exp::<FUSED>(max(log_top, NEGLIGIBLE_LOG) + log_root)
}

impl Stages {
    pub fn new(terms: Vec<Range<usize>>) -> Self {
        let mask = |terms: &Range<usize>, inside: f32, outside: f32| {
            std::array::from_fn(|term| if terms.contains(&term) { inside } else { outside })
        };
        let mut shared = TinyVec::new();
        for term in terms.iter().filter(|stage| stage.len() > 1) {
            shared.push(SharedStage {
                terms: term.clone(),
                members: mask(term, 1.0, 0.0),
                exclusion: mask(term, 0.0, f32::MIN),
            });
        }
        let term_count = terms.last().map_or(0, |stage| stage.end);
        Self { is_term: mask(&(0..term_count), 1.0, 0.0), term_count, terms: terms[..].into(), shared }
    }

    #[inline(always)]
    pub fn add_up<const N: usize, const FUSED: bool>(
        &self,
        times: &[[f64; N]; MAX_TERMS],
        log_floor: &[f32; N],
        p: &[f32; N],
    ) -> GpuTime<N> {
        if N > 1 {
            self.add_up_by_query::<N, FUSED>(times, log_floor, p)
        } else if self.term_count <= SLOTS / 2 {
            self.add_up_single::<N, FUSED, { SLOTS / 2 }>(times, log_floor[0], p[0])
        } else {
            self.add_up_single::<N, FUSED, SLOTS>(times, log_floor[0], p[0])
        }
    }

    /// For one query, whose terms fit into `S` slots.
    #[inline(always)]
    fn add_up_single<const N: usize, const FUSED: bool, const S: usize>(
        &self,
        times: &[[f64; N]; MAX_TERMS],
        log_floor: f32,
        p: f32,
    ) -> GpuTime<N> {
        let (mut by_slot, mut parts, used) = ([0.0; S], [[0.0; N]; MAX_TERMS], S.min(MAX_TERMS));
        by_slot[..used].copy_from_slice(&times.as_flattened()[..used]);
        let (log_largest, total, parts_by_slot) = self.add_up_by_term::<S, FUSED>(&by_slot, log_floor, p);
        parts.as_flattened_mut()[..used].copy_from_slice(&parts_by_slot[..used]);
        GpuTime { log_largest: [log_largest; N], total: [total; N], parts }
    }

    #[inline(always)]
    fn add_up_by_query<const N: usize, const FUSED: bool>(
        &self,
        times: &[[f64; N]; MAX_TERMS],
        log_floor: &[f32; N],
        p: &[f32; N],
    ) -> GpuTime<N> {
        let (mut log_times, mut log_largest) = ([[0f32; N]; MAX_TERMS], *log_floor);
        for (of_term, time) in log_times.iter_mut().zip(&times[..self.term_count]) {
            *of_term = lanes!(i => log_time::<FUSED>(time[i]));
            log_largest = lanes!(i => max(of_term[i], log_largest[i]));
        }
        let mut total: [f32; N] = lanes!(i => exp::<FUSED>(log_floor[i] - log_largest[i]));
        let mut parts = [[0f32; N]; MAX_TERMS];
        for stage in &self.terms {
            let (mut log_top, mut sum) = ([f32::MIN; N], [0f32; N]);
            for log_time in &log_times[stage.clone()] {
                log_top = lanes!(i => max(log_time[i], log_top[i]));
            }
            for term in stage.clone() {
                parts[term] = lanes!(i => power::<FUSED>(log_times[term][i], log_top[i], p[i]));
                sum = lanes!(i => sum[i] + parts[term][i]);
            }
            let time: [f32; N] = lanes!(i => p_norm::<FUSED>(sum[i], log_top[i] - log_largest[i], p[i]));
            for part in &mut parts[stage.clone()] {
                *part = lanes!(i => part[i] * (time[i] / sum[i]));
            }
            total = lanes!(i => total[i] + time[i]);
        }
        GpuTime { log_largest, total, parts }
    }

    /// Each lane is a term, and works out the whole of its stage. Returns the fields of a [`GpuTime`].
    #[inline(always)]
    fn add_up_by_term<const N: usize, const FUSED: bool>(
        &self,
        times: &[f64; N],
        log_floor: f32,
        p: f32,
    ) -> (f32, f32, [f32; N]) {
        let log_times: [f32; N] = lanes!(i => log_time::<FUSED>(times[i]));
        let (mut log_top, mut log_largest) = (log_times, log_floor);
        for stage in &self.shared {
            let top = stage.terms.clone().fold(f32::MIN, |top, term| max(log_times[term % N], top));
            log_top = lanes!(i => max(top + stage.exclusion[i], log_top[i]));
        }
        for &log_time in log_times.iter().take(self.term_count) {
            log_largest = max(log_time, log_largest);
        }
        let powers: [f32; N] = lanes!(i => power::<FUSED>(log_times[i], log_top[i], p));
        let mut sums = [0f32; N];
        for stage in &self.shared {
            let sum = stage.terms.clone().fold(0.0, |sum, term| sum + powers[term % N]);
            sums = lanes!(i => sums[i] + stage.members[i] * sum);
        }
        // A stage's longest term has a power of 1, so this changes only the terms that are alone in theirs.
        sums = lanes!(i => max(sums[i], 1.0));
        let stage_times: [f32; N] = lanes!(i => p_norm::<FUSED>(sums[i], log_top[i] - log_largest, p));
        let mut total = exp::<FUSED>(log_floor - log_largest);
        for stage in &self.terms {
            total += stage_times[stage.start];
        }
        (log_largest, total, lanes!(i => self.is_term[i] * powers[i] * (stage_times[i] / sums[i])))
    }
}
