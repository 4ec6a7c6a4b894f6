//! Lets donors that measured further shape a full sweep's curves past their ends.
//!
//! In each doubling, a curve's growth is a mean of its own and the donors', weighted by inverse variance. A donor's
//! variance is its squared error in the growth over the top of the sweep's curves: of this curve, and of all of its
//! variant's. The model's own variance is a setting.

use super::donor::Donor;
use kernelcast_features::device::DataSheet;
use kernelcast_model::grid::{DOUBLINGS, Growth};
use kernelcast_model::{KernelModel, Specialised, Support};
use kernelcast_sweep::stats::mean;

/// A donor is judged on this many doublings at the top of each curve.
const COMPARED_DOUBLINGS: usize = 3;
/// A donor has a say in a doubling that ends less than this many times outside its own rows.
const MAX_DONOR_DISTANCE: f64 = 1.9;
/// No donor is taken to be more exact than this.
const NOISE: f64 = 0.01;
/// The model's own error in a doubling's growth.
const MODEL_GROWTH_STD: f64 = 0.1;
/// The half-width gains this share of the donors' departure from the model's own growth.
const DISAGREEMENT_SHARE: f64 = 0.5;

/// The last knot of a curve.
struct CurveEnd {
    curve: usize,
    sizes: Vec<f64>,
}

/// The model, and the donors, for one variant.
struct Variant<'a> {
    model: &'a KernelModel,
    index: usize,
    specialised: Specialised,
    donors: &'a [Donor<'a>],
}

/// Returns each donor's mean weight in the doublings that any donor measured. All are 0 if there are none.
pub(super) fn shape(model: &mut KernelModel, sheet: Option<&DataSheet>, donors: &[&KernelModel]) -> Vec<f64> {
    let variants: Vec<_> = (0..model.domain.variants.len()).map(|variant| model.variant(variant)).collect();
    let donors: Vec<Donor> = donors.iter().map(|donor| Donor::new(donor, model.workload(), &variants, sheet)).collect();
    let (mut shaped, mut weights) = (Vec::new(), Vec::new());
    for (index, categories) in variants.into_iter().enumerate() {
        if model.domain.support[index] != Support::Own {
            continue;
        }
        let variant = Variant { model, index, specialised: model.specialise(categories), donors: &donors };
        let ends = variant.curve_ends();
        let errors: Vec<Vec<f64>> = ends.iter().map(|end| variant.squared_errors(end)).collect();
        let typical: Vec<f64> =
            (0..donors.len()).map(|donor| mean(errors.iter().map(|error| error[donor].sqrt())).powi(2)).collect();
        for (end, errors) in ends.iter().zip(errors) {
            let variances: Vec<f64> = errors.iter().zip(&typical).map(|(error, typical)| error + typical).collect();
            shaped.push((end.curve, variant.growth(end, &variances, &mut weights)));
        }
    }
    for (curve, growth) in shaped {
        model.grid.curves[curve].growth = growth;
    }
    (0..donors.len()).map(|donor| mean(weights.iter().map(|weight| weight[donor])).max(0.0)).collect()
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
        let points: Vec<Vec<f64>> = (0..=COMPARED_DOUBLINGS).map(|back| self.past(end, -(back as f64))).collect();
        let model_log_ms: Vec<f64> =
            points.iter().map(|sizes| self.model.predict(&self.specialised, sizes).latency_ms.ln()).collect();
        let squared_error = |donor: &Donor| {
            let miss = |point: usize| model_log_ms[point] - f64::from(donor.predict(self.index, &points[point]).log_ms);
            let at_end = miss(0);
            mean((1..points.len()).map(|point| (miss(point) - at_end).powi(2)))
        };
        self.donors.iter().map(squared_error).collect()
    }

    /// A curve's new growth. It adds the donors' weights in each doubling that one of them measured to `all_weights`.
    fn growth(&self, end: &CurveEnd, variances: &[f64], all_weights: &mut Vec<Vec<f64>>) -> [Growth; DOUBLINGS] {
        let mut steps = self.model.grid.curves[end.curve].growth;
        // A donor may fall where the answer cannot. What is left over then comes off later doublings.
        let mut owed = 0.0;
        for (doubling, step) in steps.iter_mut().enumerate() {
            let ends = [doubling, doubling + 1].map(|doublings| self.past(end, doublings as f64));
            let [from, to] = ends.each_ref().map(|sizes| self.model.mean.log_formula(&self.specialised.mean, sizes));
            let model_growth = to - from + step.correction();

            let (mut weights, mut departures) = (Vec::new(), Vec::new());
            for (donor, variance) in self.donors.iter().zip(variances) {
                let [from, to] = ends.each_ref().map(|sizes| donor.predict(self.index, sizes));
                let has_measured = to.distance < MAX_DONOR_DISTANCE;
                weights.push(f64::from(has_measured) / (variance + NOISE.powi(2)));
                departures.push(f64::from(to.log_ms - from.log_ms - model_growth));
            }
            if weights.iter().all(|&weight| weight == 0.0) {
                continue;
            }
            let total = MODEL_GROWTH_STD.powi(-2) + weights.iter().sum::<f64>();
            let (mut shift, mut disagreement) = (0.0, 0.0);
            for (weight, departure) in weights.iter_mut().zip(departures) {
                *weight /= total;
                shift += *weight * departure;
                disagreement += *weight * departure * departure;
            }
            let wanted = model_growth + shift as f32 + owed;
            let variance = step.variance + (DISAGREEMENT_SHARE.powi(2) * disagreement) as f32;
            *step = Growth { variance, ..Growth::toward(to - from, wanted) };
            owed = wanted - (to - from + step.correction());
            all_weights.push(weights);
        }
        steps
    }
}
