//! Summary statistics of measurements. Each is NaN if there are no values.

/// The `share` quantile, with linear interpolation as in NumPy.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let rank = share.clamp(0.0, 1.0) * last as f64;
    let (low, high) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    low + (high - low) * rank.fract()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (mut sum, mut count) = (0.0, 0.0);
    for value in values {
        sum += value;
        count += 1.0;
    }
    sum / count
}

/// Of the population.
pub fn standard_deviation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let centre = mean(values.clone());
    mean(values.map(|value| (value - centre).powi(2))).sqrt()
}

/// The mean of an estimate and its prior, each weighted by the samples that it rests on.
pub fn shrunk(estimate: f64, samples: f64, prior: f64, prior_samples: f64) -> f64 {
    (samples * estimate + prior_samples * prior) / (samples + prior_samples)
}

/// The short decimal that a number is, but for the rounding of its last bits: 0.0532 for 0.053200000000000004.
pub fn without_float_noise(value: f64) -> f64 {
    const DIGITS: f64 = 12.0;
    let decimals = DIGITS - 1.0 - value.abs().log10().floor();
    // Only these powers of ten are exact.
    if !(0.0..=22.0).contains(&decimals) {
        return value;
    }
    let scale = 10f64.powi(decimals as i32);
    let short = (value * scale).round() / scale;
    if (short - value).abs() <= 4.0 * f64::EPSILON * value.abs() { short } else { value }
}

#[test]
fn only_the_noise_of_arithmetic_is_removed() {
    for microseconds in 1..20_000 {
        let text = without_float_noise(f64::from(microseconds) * 0.1 / 1e3).to_string();
        assert!(text.len() <= 6, "{text}");
    }
    assert_eq!(without_float_noise(0.05320000052452087), 0.05320000052452087);
    assert_eq!(without_float_noise(0.0), 0.0);
}

#[test]
fn agree_with_values_worked_out_on_paper() {
    assert_eq!(median([4.0, 1.0, 2.0, 10.0]), 3.0);
    assert_eq!(quantile([0.0, 10.0], 0.9), 9.0);
    assert_eq!(standard_deviation([2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0].into_iter()), 2.0);
}
