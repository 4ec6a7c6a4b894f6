//! Makes the interval hold the repeats of a configuration.

use super::conformal::conformal_quantile;
use kernelcast_features::size_bits;
use kernelcast_model::KernelModel;
use kernelcast_sweep::stats::median;
use kernelcast_sweep::{Configuration, Sweep};
use std::collections::HashMap;

/// With this many repeated configurations, they set a measured row's interval.
const MIN_REPEATS: usize = 20;
/// Repeats that differ by more than this share are more than noise apart, and widen the interval around them.
const MAX_REPEAT_NOISE: f64 = 0.1;
/// That interval reaches this many times as far as they do, so that the next repeat is inside it too.
const REPEAT_MARGIN: f64 = 1.1;

pub(crate) fn widen_for_repeats(model: &mut KernelModel, sweep: &Sweep, configurations: &[Configuration]) {
    if let Some(factor) = measured_factor(model, sweep, configurations) {
        model.calibration.measured_factor = factor;
    }
    let variant_of = |configuration: &Configuration| sweep.rows[configuration.rows[0]].variant as usize;
    for of_variant in configurations.chunk_by(|a, b| variant_of(a) == variant_of(b)) {
        let spreads: HashMap<Vec<u64>, f64> = of_variant
            .iter()
            .map(|configuration| (size_bits(sweep.sizes(configuration.rows[0])), spread(sweep, configuration)))
            .collect();
        let Some(variant) = model.encode(sweep.keys_of(variant_of(&of_variant[0]))).variant else { continue };
        // A knot that nobody measured would have repeats like those of its variant.
        let (typical, mut at_knots) = (median(spreads.values().copied()), Vec::new());
        model.grid.for_each_knot(&sweep.workload.sizes, variant, &mut |sizes, knot| {
            at_knots.push((knot, spreads.get(&size_bits(sizes)).copied().unwrap_or(typical)));
        });
        for (knot, spread) in at_knots {
            model.grid.knots[knot].repeat_spread = spread as f32;
        }
    }
}

/// The multiple of the local error scale within which 90% of repeats agree, if there are enough to tell.
fn measured_factor(model: &KernelModel, sweep: &Sweep, configurations: &[Configuration]) -> Option<f32> {
    let specialised: Vec<_> =
        (0..sweep.variants.len()).map(|variant| model.specialise(model.encode(sweep.keys_of(variant)))).collect();
    let mut scores = Vec::new();
    for configuration in configurations {
        let Some(range) = sweep.repeat_range(configuration).filter(|&range| range > 0.0) else { continue };
        let row = configuration.rows[0];
        let prediction = model.predict(&specialised[sweep.rows[row].variant as usize], sweep.sizes(row));
        scores.push(range.ln_1p() / f64::from(prediction.uncertainty.error_scale));
    }
    (scores.len() >= MIN_REPEATS).then(|| conformal_quantile(&scores) as f32)
}

/// The log half-width that holds 90% of a configuration's repeats. It is 0 if they differ by no more than noise.
fn spread(sweep: &Sweep, configuration: &Configuration) -> f64 {
    if sweep.repeat_range(configuration).is_none_or(|range| range <= MAX_REPEAT_NOISE) {
        return 0.0;
    }
    let distance = |&row: &usize| (sweep.rows[row].latency_ms / configuration.latency_ms).ln().abs();
    REPEAT_MARGIN * conformal_quantile(&configuration.rows.iter().map(distance).collect::<Vec<_>>())
}
