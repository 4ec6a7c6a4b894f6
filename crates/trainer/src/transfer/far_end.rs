//! Lets donors that measured further shape a full sweep's curves past their ends.
//!
//! In each doubling, a curve's growth is a mean of its own and the donors', weighted by inverse variance. A donor's
//! variance is its squared error in the growth over the top of the sweep's curves: of this curve, and of all of its
//! variant's. The model's own variance is a setting.

use super::donor::Donor;
use crate::params::{FarEndParams, TrainParams};
use kernelcast_features::device::DataSheet;
use kernelcast_model::grid::{DOUBLINGS, Growth};
use kernelcast_model::{KernelModel, Specialised, Support};
use kernelcast_sweep::stats::mean;

/// The last knot of a curve.
struct CurveEnd {
    curve: usize,
    sizes: Vec<f64>,
}

/// The model, and the donors, for one variant.
struct Variant<'a> {
    params: &'a FarEndParams,
    model: &'a KernelModel,
    index: usize,
    specialised: Specialised,
    donors: &'a [Donor<'a>],
}

/// Returns each donor's mean weight in the doublings that any donor measured. All are 0 if there are none.
pub(super) fn shape(
    params: &TrainParams,
    model: &mut KernelModel,
    sheet: Option<&DataSheet>,
    donors: &[&KernelModel],
) -> Vec<f64> {
    let variants: Vec<_> = (0..model.domain.variants.len()).map(|variant| model.variant(variant)).collect();
    let donors: Vec<Donor> =
        donors.iter().map(|donor| Donor::new(&params.transfer, donor, model.workload(), &variants, sheet)).collect();
    let (mut shaped, mut weights) = (Vec::new(), Vec::new());
    for (index, categories) in variants.into_iter().enumerate() {
        if model.domain.support[index] != Support::Own {
            continue;
        }
        let variant = Variant {
            params: &params.far_end,
            model,
            index,
            specialised: model.specialise(categories),
            donors: &donors,
        };
        let ends = variant.curve_ends();
        let errors: Vec<Vec<f64>> = ends.iter().map(|end| variant.squared_errors(end)).collect();
        let typical: Vec<f64> =
            (0..donors.len()).map(|donor| mean(errors.iter().map(|own| own[donor].sqrt())).powi(2)).collect();
        for (end, errors) in ends.iter().zip(errors) {
            let variances: Vec<f64> = errors.iter().zip(&typical).map(|(own, typical)| own + typical).collect();
            shaped.push((end.curve, variant.growth(end, &variances, &mut weights)));
        }
    }
    for (curve, growth) in shaped {
        model.grid.curves[curve].growth = growth;
    }
    (0..donors.len()).map(|donor| mean(weights.iter().map(|own| own[donor])).max(0.0)).collect()
}

impl Variant<'_> {
    fn curve_ends(&self) -> Vec<CurveEnd> {
        let (grid, workload) = (&self.model.grid, self.model.workload());
        let (first_knots, mut ends) = (&grid.axes[workload.size_axis()].starts, Vec::new());
        grid.for_each_knot(&workload.sizes, self.index, &mut |sizes, knot| {
            if let Ok(next_curve) = first_knots.binary_search(&(knot as u32 + 1)) {
                ends.push(CurveEnd { curve: next_curve - 1, sizes: sizes.to_vec() });
            }
        });
        ends
    }

    /// The sizes that lie this many doublings past a curve's end.
    fn past(&self, end: &CurveEnd, doublings: f64) -> Vec<f64> {
        let (axis, mut sizes) = (self.model.workload().size_axis(), end.sizes.clone());
        let size = &self.model.workload().sizes[axis];
        let value = size.value(size.magnitude(sizes[axis]) * doublings.exp2());
        sizes[axis] = if size.whole { value.ceil().max(0.0) } else { value.max(0.0) };
        sizes
    }

    /// Each donor's mean squared error in the growth from the last few doublings of a curve to its end.
    fn squared_errors(&self, end: &CurveEnd) -> Vec<f64> {
        let points: Vec<Vec<f64>> =
            (0..=self.params.compared_doublings).map(|back| self.past(end, -(back as f64))).collect();
        let own: Vec<f64> =
            points.iter().map(|sizes| self.model.predict(&self.specialised, sizes).latency_ms.ln()).collect();
        let squared_error = |donor: &Donor| {
            let miss = |point: usize| own[point] - f64::from(donor.predict(self.index, &points[point]).log_ms);
            let at_end = miss(0);
            mean((1..points.len()).map(|point| (miss(point) - at_end).powi(2)))
        };
        self.donors.iter().map(squared_error).collect()
    }

    /// A curve's new growth. It adds the donors' weights in each doubling that one of them measured to `all_weights`.
    fn growth(&self, end: &CurveEnd, variances: &[f64], all_weights: &mut Vec<Vec<f64>>) -> [Growth; DOUBLINGS] {
        let (params, mut steps) = (self.params, self.model.grid.curves[end.curve].growth);
        // A donor may fall where the answer cannot. What is left over then comes off later doublings.
        let mut owed = 0.0;
        for (doubling, step) in steps.iter_mut().enumerate() {
            let ends = [doubling, doubling + 1].map(|doublings| self.past(end, doublings as f64));
            let [from, to] = ends.each_ref().map(|sizes| self.model.mean.log_formula(&self.specialised.mean, sizes));
            let own_growth = to - from + step.correction();

            let (mut weights, mut departures) = (Vec::new(), Vec::new());
            for (donor, variance) in self.donors.iter().zip(variances) {
                let [from, to] = ends.each_ref().map(|sizes| donor.predict(self.index, sizes));
                let has_measured = to.distance < params.max_donor_distance;
                weights.push(f64::from(has_measured) / (variance + params.noise.powi(2)));
                departures.push(f64::from(to.log_ms - from.log_ms - own_growth));
            }
            if weights.iter().all(|&weight| weight == 0.0) {
                continue;
            }
            let total = params.own_std.powi(-2) + weights.iter().sum::<f64>();
            let (mut shift, mut disagreement) = (0.0, 0.0);
            for (weight, departure) in weights.iter_mut().zip(departures) {
                *weight /= total;
                shift += *weight * departure;
                disagreement += *weight * departure * departure;
            }
            let wanted = own_growth + shift as f32 + owed;
            let variance = step.variance + (params.disagreement.powi(2) * disagreement) as f32;
            *step = Growth { variance, ..Growth::toward(to - from, wanted) };
            owed = wanted - (to - from + step.correction());
            all_weights.push(weights);
        }
        steps
    }
}
