//! The baseline: linear interpolation in the training rows, one size after the other. Past the last
//! row it continues the line through the last two, and before the first it stays flat.

use kernelcast_model::Model;
use std::cmp::Ordering;

pub(super) struct Interpolation {
    /// For each variant, its rows, sorted by their sizes.
    variants: Vec<Vec<Row>>,
}

struct Row {
    sizes: Vec<f64>,
    latency_ms: f64,
}

impl Interpolation {
    pub fn new(model: &Model) -> Self {
        let mut variants = Vec::new();
        // A log of steps is no table to interpolate in.
        for variant in 0..model.as_kernel().map_or(0, |model| model.domain.variants.len()) {
            let mut rows = Vec::new();
            model.for_each_measured(variant, |sizes, latency_ms| rows.push(Row { sizes: sizes.to_vec(), latency_ms }));
            rows.sort_by(|a, b| a.sizes.partial_cmp(&b.sizes).unwrap_or(Ordering::Equal));
            variants.push(rows);
        }
        Self { variants }
    }

    pub fn latency_ms(&self, variant: usize, sizes: &[f64]) -> Option<f64> {
        self.variants.get(variant).filter(|rows| !rows.is_empty()).map(|rows| interpolate(rows, sizes, 0))
    }
}

/// Interpolates along `size` and all later ones, in rows that agree in all earlier ones.
fn interpolate(rows: &[Row], sizes: &[f64], size: usize) -> f64 {
    let Some(&wanted) = sizes.get(size) else { return rows[0].latency_ms };
    let rows_below = |tick: f64| rows.partition_point(|row| row.sizes[size] < tick);
    let latency_at = |tick: f64| {
        let end = rows.partition_point(|row| row.sizes[size] <= tick);
        interpolate(&rows[rows_below(tick)..end], sizes, size + 1)
    };
    let high = rows[rows_below(wanted).min(rows.len() - 1)].sizes[size];
    if high == wanted || rows_below(high) == 0 {
        return latency_at(high);
    }
    let low = rows[rows_below(high) - 1].sizes[size];
    let (at_low, at_high) = (latency_at(low), latency_at(high));
    let linear = at_low + (at_high - at_low) * (wanted - low) / (high - low);
    if wanted > high { linear.max(at_high) } else { linear }
}

#[test]
fn is_exact_on_a_bilinear_table() {
    let row = |a: f64, b: f64| Row { sizes: vec![a, b], latency_ms: a * b + 3.0 };
    let grid = [1.0, 2.0, 8.0].into_iter().flat_map(|a| [10.0, 20.0, 40.0].map(|b| row(a, b)));
    let table = Interpolation { variants: vec![grid.collect()] };
    for (sizes, expected) in [([2.0, 20.0], 43.0), ([5.0, 15.0], 78.0), ([16.0, 80.0], 1283.0), ([1.0, 5.0], 13.0)] {
        assert_eq!(table.latency_ms(0, &sizes), Some(expected));
    }
}
