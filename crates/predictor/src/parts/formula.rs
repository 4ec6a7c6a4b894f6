//! The cost formula, which carries the trend.
//!
//! Each stage takes a smooth maximum of its weighted terms. The stages and a fixed floor add up to
//! the GPU's time, and a second smooth maximum combines that with the launch overhead.

use super::{Setting, all_finite};
use kernelcast_features::device::DataSheet;
use kernelcast_features::math::{exp, greatest, least, ln, ln_wide};
use kernelcast_features::{MOST_REGIMES, MOST_TERMS, Registers, Workload};
use serde::{Deserialize, Serialize};

/// After one log weight for each term come the log floor, the log overhead and two sharpnesses.
pub const SHARED_PARAMETERS: usize = 4;
pub const SHARPEST: f64 = 12.0;

/// A query's parameters are `shared` plus the offsets of its levels, its regime, and the two together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    pub shared: Vec<f32>,
    /// By category, then level.
    pub by_level: Vec<Vec<Vec<f32>>>,
    pub by_regime: Vec<Vec<f32>>,
    /// By variant, then regime.
    pub by_cell: Vec<Vec<Vec<f32>>>,
}

/// The power of a smooth maximum: 1 adds its operands, and a large one takes the greatest.
pub fn sharpness(parameter: f64) -> f64 {
    (1.0 + f64::from(exp(parameter as f32))).min(SHARPEST)
}

/// Milliseconds for one unit of each term when its parameter is 0.
pub fn typical_ms(workload: &Workload, sheet: &DataSheet, keys: &[String]) -> Vec<f64> {
    let peaks = workload.ms_at_peak(sheet, keys).into_iter().zip(&workload.terms);
    peaks.map(|(at_peak, term)| term.typical * if at_peak > 0.0 { at_peak } else { 1.0 }).collect()
}

impl Formula {
    pub fn parameters(&self, setting: &Setting, regime: usize) -> Vec<f32> {
        let levels = self.by_level.iter().zip(&setting.levels);
        let offsets = (levels.filter_map(|(offsets, level)| offsets.get(usize::from((*level)?))))
            .chain(self.by_regime.get(regime))
            .chain(setting.variant.and_then(|variant| self.by_cell.get(variant)?.get(regime)));
        let mut sum = self.shared.clone();
        offsets.for_each(|offset| sum.iter_mut().zip(offset).for_each(|(sum, offset)| *sum += offset));
        sum
    }

    pub fn weights(&self, workload: &Workload, sheet: &DataSheet, setting: &Setting) -> Weights {
        let typical = typical_ms(workload, sheet, &setting.keys);
        let mut weights = Weights { last_regime: workload.regimes.len() - 1, ..Weights::default() };
        for regime in 0..workload.regimes.len() {
            let parameters = self.parameters(setting, regime);
            let (terms, shared) = parameters.split_at(typical.len());
            for (term, (parameter, typical)) in terms.iter().zip(&typical).enumerate() {
                weights.ms_per_unit[term][regime] = typical * f64::from(exp(*parameter));
            }
            weights.log_floor[regime] = shared[0];
            weights.log_overhead[regime] = shared[1];
            weights.overlap[regime] = sharpness(shared[2].into()) as f32;
            weights.hiding[regime] = sharpness(shared[3].into()) as f32;
        }
        weights
    }

    pub(crate) fn is_sound(&self, workload: &Workload) -> bool {
        let offsets = self.by_level.iter().chain(&self.by_cell).flatten().chain(&self.by_regime);
        self.shared.len() == workload.terms.len() + SHARED_PARAMETERS
            && all_finite(offsets.flatten().chain(&self.shared))
    }
}

/// The formula for one setting, in each regime.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    pub ms_per_unit: [[f64; MOST_REGIMES]; MOST_TERMS],
    log_floor: [f32; MOST_REGIMES],
    log_overhead: [f32; MOST_REGIMES],
    /// Sharpness within a stage.
    overlap: [f32; MOST_REGIMES],
    /// Sharpness between the GPU's time and the launch overhead.
    hiding: [f32; MOST_REGIMES],
    last_regime: usize,
}

/// The formula's result for `N` queries.
pub struct Cost<const N: usize> {
    pub log_ms: [f32; N],
    /// Each term's part of the time. What they leave is fixed cost.
    pub shares: [[f32; N]; MOST_TERMS],
    pub regime: [usize; N],
}

/// Builds an array lane by lane, in a loop that is certain to be inlined and so vectorised.
macro_rules! lanes {
    ($lane:ident => $value:expr) => {{
        let mut values = [Default::default(); N];
        #[allow(clippy::needless_range_loop)]
        for $lane in 0..N {
            values[$lane] = $value;
        }
        values
    }};
}
pub(crate) use lanes;

impl Weights {
    #[inline(always)]
    fn pick<T: Copy + Default, const N: usize>(&self, values: &[T; MOST_REGIMES], regime: &[usize; N]) -> [T; N] {
        if self.last_regime == 0 { [values[0]; N] } else { lanes!(i => values[regime[i] % MOST_REGIMES]) }
    }

    #[inline(always)]
    pub fn cost<const N: usize>(&self, workload: &Workload, registers: &Registers<N>) -> Cost<N> {
        let index = registers.get(workload.regime);
        let regime =
            if self.last_regime == 0 { [0; N] } else { lanes!(i => (index[i] as usize).min(self.last_regime)) };
        let (log_floor, overlap) = (self.pick(&self.log_floor, &regime), self.pick(&self.overlap, &regime));

        let count = workload.terms.len();
        let mut times = [[0f64; N]; MOST_TERMS];
        for ((time, term), ms_per_unit) in times.iter_mut().zip(&workload.terms).zip(&self.ms_per_unit) {
            let (count, ms) = (registers.get(term.count), self.pick(ms_per_unit, &regime));
            *time = lanes!(i => count[i] * ms[i]);
        }
        let logs = each(
            &times,
            count,
            #[inline(always)]
            |ms| ln_wide(least(greatest(ms, 1e-30), 1e300)),
        );

        // Everything is relative to the largest part, so that no size can overflow.
        let mut largest = log_floor;
        for log in &logs[..count] {
            largest = lanes!(i => greatest(log[i], largest[i]));
        }
        let stages = || {
            workload
                .terms
                .chunk_by(|a, b| a.stage == b.stage)
                .scan(0, |first, stage| Some(std::mem::replace(first, *first + stage.len())..*first))
        };
        let (mut powers, mut tops) = ([[0f32; N]; MOST_TERMS], [[f32::MIN; N]; MOST_TERMS]);
        for stage in stages() {
            let top = &mut tops[stage.start];
            for log in &logs[stage.clone()] {
                *top = lanes!(i => greatest(log[i], top[i]));
            }
            for term in stage.clone() {
                powers[term] = if stage.len() == 1 {
                    lanes!(i => top[i] - largest[i])
                } else {
                    lanes!(i => overlap[i] * (logs[term][i] - top[i]))
                };
            }
        }
        let mut shares = each(
            &powers,
            count,
            #[inline(always)]
            |power| exp(greatest(power, NEGLIGIBLE)),
        );
        let mut total: [f32; N] = lanes!(i => exp(log_floor[i] - largest[i]));
        for stage in stages() {
            let top: [f32; N] = lanes!(i => tops[stage.start][i] - largest[i]);
            let time = stage_time(&mut shares[stage], &top, &overlap);
            total = lanes!(i => total[i] + time[i]);
        }

        let (log_overhead, hiding) = (self.pick(&self.log_overhead, &regime), self.pick(&self.hiding, &regime));
        let lead: [f32; N] = lanes!(i => largest[i] + ln(total[i]) - log_overhead[i]);
        let lesser: [f32; N] = lanes!(i => exp(-least(hiding[i] * lead[i].abs(), 40.0)));
        let log_ms = lanes!(i => log_overhead[i] + greatest(lead[i], 0.0) + ln(1.0 + lesser[i]) / hiding[i]);
        let scale: [f32; N] =
            lanes!(i => (if lead[i] > 0.0 { 1.0 } else { lesser[i] }) / ((1.0 + lesser[i]) * total[i]));
        for share in &mut shares[..count] {
            *share = lanes!(i => share[i] * scale[i]);
        }
        Cost { log_ms, shares, regime }
    }
}

/// Anything smaller is nothing beside the largest part, and would lead to slow subnormal numbers.
const NEGLIGIBLE: f32 = -20.0;

/// Applies a function to the first `count` terms. For a single query it takes all the slots, since
/// one vector of terms costs less than a few terms one by one.
#[inline(always)]
fn each<T: Copy, const N: usize>(
    terms: &[[T; N]; MOST_TERMS],
    count: usize,
    function: impl Fn(T) -> f32,
) -> [[f32; N]; MOST_TERMS] {
    let mut results = [[0f32; N]; MOST_TERMS];
    let count = if N == 1 { MOST_TERMS } else { count };
    for (result, &term) in results[..count].as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
        *result = function(term);
    }
    results
}

/// Returns a stage's time over the largest part, and turns its terms from their powers into their parts of that.
#[inline(always)]
fn stage_time<const N: usize>(terms: &mut [[f32; N]], log_top: &[f32; N], overlap: &[f32; N]) -> [f32; N] {
    if let [only] = terms {
        return *only;
    }
    let mut sum = [0f32; N];
    for term in terms.iter() {
        sum = lanes!(i => sum[i] + term[i]);
    }
    let time: [f32; N] = lanes!(i => exp(greatest(log_top[i], NEGLIGIBLE) + ln(sum[i]) / overlap[i]));
    let scale: [f32; N] = lanes!(i => time[i] / sum[i]);
    for term in terms {
        *term = lanes!(i => term[i] * scale[i]);
    }
    time
}
