//! The baseline: linear interpolation in the training rows, one size after the other. Past the last
//! row it continues the line through the last two, and before the first it stays flat.

use kernelcast_predictor::parts::Model;

type Row = (Vec<f64>, f64);

pub(super) struct LookUp {
    /// For each variant, its rows' sizes and latencies, sorted.
    variants: Vec<Vec<Row>>,
}

impl LookUp {
    pub fn of(model: &Model) -> Self {
        let rows = |variant: usize| {
            let mut rows: Vec<Row> = Vec::new();
            model
                .surface
                .for_each_measured(&model.trend.workload, variant, &mut |sizes, ms| rows.push((sizes.to_vec(), ms)));
            rows.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
            rows
        };
        Self { variants: (0..model.domain.variants.len()).map(rows).collect() }
    }

    pub fn latency_ms(&self, variant: usize, sizes: &[f64]) -> Option<f64> {
        self.variants.get(variant).filter(|rows| !rows.is_empty()).map(|rows| interpolate(rows, sizes, 0))
    }
}

fn interpolate(rows: &[Row], sizes: &[f64], size: usize) -> f64 {
    let Some(&wanted) = sizes.get(size) else { return rows[0].1 };
    let value = |row: &Row| row.0[size];
    let at = |line: f64| {
        interpolate(
            &rows[rows.partition_point(|row| value(row) < line)..rows.partition_point(|row| value(row) <= line)],
            sizes,
            size + 1,
        )
    };
    let high = value(&rows[rows.partition_point(|row| value(row) < wanted).min(rows.len() - 1)]);
    let below = rows.partition_point(|row| value(row) < high).checked_sub(1).filter(|_| high != wanted);
    let Some(low) = below.map(|row| value(&rows[row])) else { return at(high) };
    let (at_low, at_high) = (at(low), at(high));
    let on_the_line = at_low + (at_high - at_low) * (wanted - low) / (high - low);
    if wanted > high { on_the_line.max(at_high) } else { on_the_line }
}

#[test]
fn is_exact_on_a_bilinear_table() {
    let grid = [1.0, 2.0, 8.0].into_iter().flat_map(|a| [10.0, 20.0, 40.0].map(|b| (vec![a, b], a * b + 3.0)));
    let table = LookUp { variants: vec![grid.collect()] };
    for (sizes, expected) in [([2.0, 20.0], 43.0), ([5.0, 15.0], 78.0), ([16.0, 80.0], 1283.0), ([1.0, 5.0], 13.0)] {
        assert_eq!(table.latency_ms(0, &sizes), Some(expected));
    }
}
