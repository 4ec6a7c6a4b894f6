//! The one path of a query: place it, count the work, apply the formula, correct it, add the interval.

use super::formula::lanes;
use super::vector::Vectors;
use super::{Branches, Compiled, Doubt, Evidence, Model, Place, Setting, Support, TESTED_DISTANCE};
use crate::answer::{Answer, Basis, Notes};
use kernelcast_features::math::{exp, greatest, least, ln_wide};
use kernelcast_features::{KERNEL, MOST_SIZES, Registers};

/// Log half-widths at 90% for what no inner split can test. They are judgements, which the tests
/// check on real rows where they can (docs/method.md).
const UNSEEN_CATEGORY: f32 = 0.8;
const UNSEEN_COMBINATION: f32 = 0.35;
const UNSEEN_REGIME: f32 = 1.1;
/// The same for each unit of log distance outside the grid.
const PAST_THE_END: f32 = 0.02;
const OFF_THE_GRID: f32 = 0.08;
const SINGLE_VALUE: f32 = 0.3;
/// A size that is in no term may well scale the latency in proportion.
const NOT_IN_THE_FORMULA: f32 = 1.0;
/// Keeps both ends of an interval within an `f32`.
const WIDEST: f32 = 12.0;
const LOG_MS_RANGE: (f32, f32) = (-60.0, 74.0);

/// A model bound to one setting.
#[derive(Clone, Debug)]
pub struct Bound {
    pub setting: Setting,
    pub compiled: Compiled,
    /// The variant whose rows are used: its own, or else the closest.
    pub variant: usize,
    pub vectors: Vectors,
    pub level_factor: f32,
    /// Whether that variant's corrections apply.
    on_surface: bool,
    transferred: bool,
    notes: Notes,
    untested: f32,
    reached_regimes: u8,
    extents: Vec<Extent>,
}

/// The measured magnitudes of one size, and the cost of leaving the surface along it.
#[derive(Clone, Copy, Debug)]
struct Extent {
    low: f64,
    high: f64,
    untested_rate: f32,
    notes: Notes,
}

/// Working memory for `N` queries.
#[derive(Default)]
pub struct Scratch<const N: usize> {
    registers: Registers<N>,
    branches: Branches,
}

/// A query's place, with what follows from its distance to the anchor.
#[derive(Clone, Copy, Default)]
struct Located {
    place: Place,
    doubt: Doubt,
    notes: Notes,
    /// Whether the anchor differs from the query in anything but being at the end of its curve.
    clamped: bool,
}

impl Model {
    pub fn bind(&self, setting: Setting) -> Bound {
        let workload = &self.trend.workload;
        let closest = setting.variant.map_or_else(|| self.closest_variants(&setting.levels), |variant| vec![variant]);
        let (notes, untested) = match setting.variant {
            Some(variant) if self.domain.support[variant] == Support::Donors => (Notes::DONOR_CATEGORY, 0.0),
            Some(_) => (Notes::NONE, 0.0),
            None if setting.levels.contains(&None) => (Notes::UNSEEN_CATEGORY, UNSEEN_CATEGORY),
            None => (Notes::UNSEEN_CATEGORY, UNSEEN_COMBINATION),
        };
        let extents = self.card.sizes.iter().zip(&workload.sizes).enumerate().map(|(index, (seen, size))| {
            let counted = workload.graph.reads_size(workload.terms.iter().map(|term| term.count), index);
            let (untested_rate, notes) = match (counted, seen.low == seen.high) {
                (false, true) => (NOT_IN_THE_FORMULA, Notes::UNSCALED_SIZE),
                (true, true) => (SINGLE_VALUE, Notes::SINGLE_VALUE),
                (false, false) => (SINGLE_VALUE, Notes::UNSCALED_SIZE),
                (true, false) => (OFF_THE_GRID, Notes::NONE),
            };
            Extent { low: size.magnitude(seen.low), high: size.magnitude(seen.high), untested_rate, notes }
        });
        // Donors run other kernels than this device does, so their rows stand for any kernel.
        let (nearest, transferred) =
            (self.variant_setting(closest[0]), self.domain.support[closest[0]] != Support::Own);
        let mut columns = workload.categories.iter().zip(setting.levels.iter().zip(&nearest.levels));
        let on_surface = setting.variant.is_some()
            || (transferred && columns.all(|(column, (own, other))| own == other || column.name == KERNEL));
        Bound {
            compiled: self.trend.compile(if on_surface { &nearest } else { &setting }),
            on_surface,
            transferred,
            variant: closest[0],
            vectors: Vectors::best(),
            level_factor: 1.0,
            notes,
            untested,
            reached_regimes: closest.iter().fold(0, |reached, &variant| reached | self.domain.regimes[variant]),
            extents: extents.collect(),
            setting,
        }
    }

    /// Answers one query whose sizes are valid.
    pub fn answer(&self, bound: &Bound, sizes: &[f64]) -> (Answer, Doubt) {
        bound.vectors.run(
            #[inline(always)]
            |vectors| self.answer_lanes::<1>(bound, sizes.as_chunks().0, &mut Scratch::default(), vectors)[0],
        )
    }

    /// Answers `N` queries whose sizes are valid. `sizes` has one entry for each size column.
    #[inline(always)]
    pub fn answer_lanes<const N: usize>(
        &self,
        bound: &Bound,
        sizes: &[[f64; N]],
        scratch: &mut Scratch<N>,
        vectors: Vectors,
    ) -> [(Answer, Doubt); N] {
        let (trend, compiled, registers) = (&self.trend, &bound.compiled, &mut scratch.registers);
        let mut anchors = [[0.0; N]; MOST_SIZES];
        let anchors = &mut anchors[..sizes.len()];
        let located: [Located; N] = lanes!(i => self.locate(bound, sizes, i, anchors, &mut scratch.branches));

        let at_anchor = trend.cost(compiled, anchors, registers);
        let learned = trend.learned(compiled, anchors, registers, &at_anchor, vectors);
        let mut log_ms: [f32; N] =
            lanes!(i => at_anchor.log_ms[i] + trend.blend(learned[i]) + located[i].place.log_correction);

        // From the anchor outwards only the formula moves the answer: first to the query's own
        // curve, then along it. So more work never takes less time out there.
        let mut regime = at_anchor.regime;
        let mut formula = at_anchor.log_ms;
        if located.iter().any(|query| query.clamped) {
            let axis = sizes.len() - 1;
            let along: [f64; N] =
                lanes!(i => if located[i].place.past_end > 0.0 { anchors[axis][i] } else { sizes[axis][i] });
            anchors.copy_from_slice(sizes);
            anchors[axis] = along;
            let on_curve = trend.cost(compiled, anchors, registers);
            log_ms = lanes!(i => log_ms[i] + (on_curve.log_ms[i] - formula[i]));
            (formula, regime) = (on_curve.log_ms, on_curve.regime);
        }
        if located.iter().any(|query| query.place.past_end > 0.0) {
            let at_query = trend.cost(compiled, sizes, registers);
            log_ms = lanes!(i => log_ms[i] + located[i].place.grown(at_query.log_ms[i] - formula[i]));
            regime = at_query.regime;
        }

        let roofline_ms = trend.roofline_ms(compiled, registers);
        let floor: [f32; N] = lanes!(i => ln_wide(least(greatest(roofline_ms[i], 1e-30), 1e300)));
        log_ms = lanes!(i => greatest(log_ms[i], floor[i] + located[i].place.slack));
        log_ms = lanes!(i => least(greatest(log_ms[i], LOG_MS_RANGE.0), LOG_MS_RANGE.1));
        let doubts: [(Doubt, Notes); N] = lanes!(i => located[i].doubt_in(regime[i], bound));
        let half_width: [f32; N] =
            lanes!(i => least(self.calibration.half_width(&doubts[i].0) * bound.level_factor, WIDEST));
        let (ms, widening): ([f32; N], [f32; N]) = (lanes!(i => exp(log_ms[i])), lanes!(i => exp(half_width[i])));
        lanes!(i => (self.conclude(bound, &located[i].place, ms[i], widening[i], doubts[i].1), doubts[i].0))
    }

    /// Places the query in one lane, and writes its anchor into that lane of `anchors`.
    #[inline(always)]
    fn locate<const N: usize>(
        &self,
        bound: &Bound,
        sizes: &[[f64; N]],
        lane: usize,
        anchors: &mut [[f64; N]],
        branches: &mut Branches,
    ) -> Located {
        let columns = &self.trend.workload.sizes;
        let mut magnitudes = [0.0; MOST_SIZES];
        let magnitudes = &mut magnitudes[..sizes.len()];
        for ((magnitude, column), size) in magnitudes.iter_mut().zip(columns).zip(sizes) {
            *magnitude = column.magnitude(size[lane]);
        }
        let mut place = self.surface.place(bound.variant, self.trend.workload.tile, magnitudes, branches);
        if bound.setting.variant.is_none() {
            place.evidence = Evidence::Filled;
            place.log_correction *= f32::from(u8::from(bound.on_surface));
        }
        let Place { spread, between, across, past_end, .. } = place;
        let untested = bound.untested + PAST_THE_END * past_end;
        let doubt = Doubt { spread, between, across, past_end, off_grid: 0.0, untested };
        let mut located = Located { place, doubt, notes: bound.notes, clamped: false };

        for (index, (((&anchor, column), size), extent)) in
            magnitudes.iter().zip(columns).zip(sizes).zip(&bound.extents).enumerate()
        {
            let asked = column.magnitude(size[lane]);
            anchors[index][lane] = if asked == anchor { size[lane] } else { column.value(anchor) };
            if asked < extent.low || asked > extent.high {
                located
                    .place
                    .reach_outside(greatest(ln_wide(greatest(extent.low / asked, asked / extent.high)), 1e-7), index);
            }
            if asked == anchor {
                continue;
            }
            let distance = ln_wide(asked / anchor).abs();
            let along_curve = index + 1 == sizes.len() && past_end > 0.0;
            if !along_curve {
                located.clamped = true;
                located.doubt.off_grid += distance;
            }
            if !along_curve || extent.notes != Notes::NONE {
                located.doubt.untested += extent.untested_rate * distance;
                located.notes |= extent.notes;
            }
        }
        located
    }

    /// Decides the basis, and puts the answer together.
    #[inline(always)]
    fn conclude(&self, bound: &Bound, place: &Place, ms: f32, widening: f32, mut notes: Notes) -> Answer {
        let outside = place.outside > 0.0;
        // Three decimals hide the logarithms' rounding: 32 times out must not read as 32.00001.
        let distance =
            if outside { greatest((f64::from(exp(place.outside)) * 1e3).round_ties_even() / 1e3, 1.001) } else { 1.0 };
        if distance > f64::from(TESTED_DISTANCE) {
            notes |= Notes::UNTESTED_DISTANCE;
        }
        let own_noise = || exp(least(self.calibration.measured * place.spread * bound.level_factor, WIDEST));
        let (latency_ms, widening, basis) = match place.evidence {
            Evidence::Measured(measured) => (measured, own_noise(), Basis::Measured),
            Evidence::Suspect(measured) => {
                notes |= Notes::SUSPECT_ROW;
                // Wide enough to hold what the other rows predict.
                (measured, widening * greatest(ms / measured as f32, measured as f32 / ms).min(1e5), Basis::Measured)
            }
            Evidence::Filled if bound.transferred => (ms.into(), widening, Basis::Transferred),
            Evidence::Filled if outside || notes.has(Notes::UNSEEN_CATEGORY) || notes.has(Notes::UNSEEN_REGIME) => {
                (ms.into(), widening, Basis::Extrapolated)
            }
            Evidence::Filled => (ms.into(), widening, Basis::Interpolated),
        };
        let (low_ms, high_ms) = (latency_ms / f64::from(widening), latency_ms * f64::from(widening));
        Answer { latency_ms, low_ms, high_ms, basis, distance, axis: place.outside_size as u8, notes, option: 0 }
    }
}

impl Located {
    #[inline(always)]
    fn doubt_in(&self, regime: usize, bound: &Bound) -> (Doubt, Notes) {
        if bound.reached_regimes >> regime & 1 == 1 {
            return (self.doubt, self.notes);
        }
        let mut notes = self.notes;
        notes |= Notes::UNSEEN_REGIME;
        (Doubt { untested: self.doubt.untested + UNSEEN_REGIME, ..self.doubt }, notes)
    }
}
