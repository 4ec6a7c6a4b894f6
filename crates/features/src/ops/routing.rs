//! How many rows, and how many active experts, the busiest rank of a mixture of experts gets.
//!
//! No column holds these. For a power law they come from a seeded simulation of the way that the
//! sweeps draw their loads, tabulated here so that a query only looks them up.

use crate::expr::{Expr, Form, number_after, size};
use crate::fast_math::ln_f64;
use crate::lookup_table::LookupTable;
use crate::observed::{Observed, distinct};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const PREFIX: &str = "power_law_";
/// Expert loads to draw for each mean load, over all of a table's layers. It bounds the time taken.
const LOADS_TO_DRAW: usize = 600_000;
const MIN_DRAWS: usize = 12;
const MAX_DRAWS: usize = 200;
const MAX_TICKS: usize = 10;
const MAX_SIMULATED_EXPERTS: f64 = 4096.0;

/// Where a sweep puts the rows that rounding left over.
#[derive(Clone, Copy)]
pub(crate) enum Leftover {
    /// On the most loaded experts, which at tiny loads are all on the first rank.
    ToHeaviest,
    /// On the ranks in turn. No expert then gets more than one row of each token.
    Spread,
}

pub(crate) struct Load {
    pub rows: Expr,
    pub active_experts: Expr,
}

pub(crate) fn busiest_rank(observed: &Observed, leftover: Leftover) -> Load {
    let [tokens, topk, experts, ranks] = ["num_tokens", "topk", "num_experts", "moe_ep_size"].map(size);
    let local_experts = &experts / &ranks;
    let fair_rows = &tokens * &topk / &ranks;
    let even_rows = fair_rows.max(1.0);
    let even_active = local_experts.min(&even_rows);

    let exponent = number_after("distribution", PREFIX);
    let arguments = vec![exponent.clone(), experts.clone(), topk.clone(), &tokens * &topk / &experts, ranks];
    let [excess, active_share] =
        tabulate(observed, leftover).map(|table| Expr::from(Form::LookUp(table, arguments.clone())));
    let skewed = exponent.above(0.0);
    let rows = skewed.choose((fair_rows * excess).max(1.0), even_rows);
    let active_experts = skewed.choose((local_experts * active_share).min(&rows).max(1.0), even_active);
    Load { rows, active_experts }
}

/// Two tables: the rank's rows over its fair share, and the share of its experts that are active.
fn tabulate(observed: &Observed, leftover: Leftover) -> [LookupTable; 2] {
    if observed.columns_only {
        return [0, 1].map(|_| LookupTable { log_axes: vec![vec![0.0]; 5], log_values: vec![0.0] });
    }
    let distributions = observed.categories.get("distribution").into_iter().flatten();
    let exponents =
        distributions.filter_map(|name| name.strip_prefix(PREFIX)?.split('_').find_map(|part| part.parse().ok()));
    let exponents = ticks(exponents.filter(|a| (0.01..10.0).contains(a)), [1.01, 1.2]);
    let counts = |column: &str, fallback: f64| {
        let values = observed.values(column).iter().copied().filter(|&value| value >= 1.0);
        ticks(values.map(|value| value.round().min(MAX_SIMULATED_EXPERTS)), [fallback])
    };
    let (experts, topks) = (counts("num_experts", 256.0), counts("topk", 8.0));
    let mean_loads: Vec<f64> = (-10..=14).map(|power| 2f64.powi(power)).collect();
    let ranks: Vec<f64> = (0..=8).map(|power| 2f64.powi(power)).collect();

    let loads_per_layer = LOADS_TO_DRAW / (exponents.len() * experts.len() * topks.len());
    let mut cells: Vec<[f64; 2]> = Vec::new();
    for &exponent in &exponents {
        for &experts in &experts {
            for &topk in &topks {
                let draws = (loads_per_layer / experts as usize).clamp(MIN_DRAWS, MAX_DRAWS);
                let layer = Layer { exponent, experts: experts as usize, topk, leftover, draws };
                cells.extend(layer.simulate(&mean_loads, &ranks));
            }
        }
    }
    let log_axes = [exponents, experts, topks, mean_loads, ranks].map(|axis| axis.into_iter().map(ln_f64).collect());
    [0, 1].map(|output| LookupTable {
        log_axes: log_axes.to_vec(),
        log_values: cells.iter().map(|cell| ln_f64(cell[output])).collect(),
    })
}

/// Ticks at the table's values, thinned if there are many.
fn ticks<const N: usize>(values: impl Iterator<Item = f64>, fallback: [f64; N]) -> Vec<f64> {
    let mut values = distinct(values);
    values.dedup_by(|next, kept| *next < *kept * 1.001);
    match values.len() {
        0 => fallback.to_vec(),
        count => distinct((0..MAX_TICKS).map(|tick| values[tick * (count - 1) / (MAX_TICKS - 1)])),
    }
}

struct Layer {
    exponent: f64,
    experts: usize,
    topk: f64,
    leftover: Leftover,
    draws: usize,
}

impl Layer {
    /// One cell for each mean load and rank count, the ranks varying fastest.
    fn simulate(&self, mean_loads: &[f64], ranks: &[f64]) -> Vec<[f64; 2]> {
        let draws = self.draws;
        let mut cells: Vec<[f64; 2]> = Vec::new();
        for &mean_load in mean_loads {
            let fair_total = mean_load * self.experts as f64;
            let total = fair_total.round().max(1.0);
            // The same draws at every load, so that the curves come out smooth.
            let mut rng = ChaCha8Rng::seed_from_u64(0);
            let mut sums = vec![[0.0; 2]; ranks.len()];
            for _ in 0..draws {
                let loads = self.draw(total, &mut rng);
                for (sum, &ranks) in sums.iter_mut().zip(ranks) {
                    let local = (self.experts / ranks as usize).max(1);
                    let load =
                        |rank: &[f64]| (rank.iter().sum::<f64>(), rank.iter().filter(|&&rows| rows > 0.0).count());
                    let busiest = loads.chunks(local).map(load).fold((0.0, 0), |a, b| if b.0 > a.0 { b } else { a });
                    sum[0] += busiest.0 / (mean_load * local as f64 * draws as f64);
                    sum[1] += busiest.1 as f64 / (local * draws) as f64;
                }
            }
            cells.extend(sums);
        }
        self.keep_rising(&mut cells, mean_loads, ranks.len());
        cells
    }

    /// Once every expert can have a row, more tokens never mean less work; only the draws' noise would.
    fn keep_rising(&self, cells: &mut [[f64; 2]], mean_loads: &[f64], ranks: usize) {
        for cell in (ranks..cells.len()).filter(|cell| mean_loads[cell / ranks] > 1.0) {
            let before = cells[cell - ranks];
            cells[cell] = [cells[cell][0].max(before[0] / 2.0), cells[cell][1].max(before[1])];
        }
    }

    /// Rows for each expert, summing to `total`.
    fn draw(&self, total: f64, rng: &mut ChaCha8Rng) -> Vec<f64> {
        let tokens = (total / self.topk).max(1.0);
        let (low, high): (f64, f64) =
            if total > self.experts as f64 { (1.0, (0.8 * tokens).max(1.0)) } else { (0.01, 2.0) };
        let power = if self.exponent == 1.0 { 1e-6 } else { 1.0 - self.exponent };
        let (from, to) = (low.powf(power), high.powf(power));
        let weights: Vec<f64> =
            (0..self.experts).map(|_| (from + (to - from) * rng.gen_range(0.0..1.0)).powf(1.0 / power)).collect();
        let scale = total / weights.iter().sum::<f64>();
        let max_load = match self.leftover {
            Leftover::ToHeaviest => f64::INFINITY,
            Leftover::Spread => tokens.ceil(),
        };
        let mut loads: Vec<f64> = weights.iter().map(|weight| (weight * scale).round().min(max_load)).collect();

        let missing = total - loads.iter().sum::<f64>();
        let mut order: Vec<usize> = (0..self.experts).collect();
        match self.leftover {
            Leftover::Spread if missing > 0.0 => {
                order.sort_unstable_by_key(|&expert| (loads[expert] as u64, expert.reverse_bits()));
            }
            _ => order.sort_unstable_by_key(|&expert| (std::cmp::Reverse(loads[expert] as u64), expert)),
        }
        let (each, rest) = ((missing / self.experts as f64).trunc(), missing.abs() as usize % self.experts);
        for (turn, expert) in order.into_iter().enumerate() {
            let change = each + if turn < rest { missing.signum() } else { 0.0 };
            loads[expert] = (loads[expert] + change).max(0.0);
        }
        loads
    }
}
