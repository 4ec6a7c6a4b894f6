//! Numbers as JSON shows them.

use kernelcast_sweep::stats::without_float_noise;
use serde_json::Value;

/// Rewrites each number that has digits only from its binary form: 0.1 in single precision, or 53.2 / 1000.
pub fn with_short_numbers(mut value: Value) -> Value {
    shorten(&mut value);
    value
}

fn shorten(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {
            let Some(number) = value.as_f64().filter(|number| number.fract() != 0.0) else { return };
            let is_single = f64::from(number as f32) == number;
            let single = is_single.then(|| (number as f32).to_string().parse().ok()).flatten();
            *value = single.unwrap_or(without_float_noise(number)).into();
        }
    }
}
