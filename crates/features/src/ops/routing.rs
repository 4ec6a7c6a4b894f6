//! How many rows, and how many active experts, the busiest rank of a mixture of experts gets.
//!
//! No column holds these. For a power law they come from a seeded simulation of the way that the
//! sweeps draw their loads, tabulated here so that a query only looks them up.

use crate::expr::{Expr, Form, number_after, size};
use crate::fast_math::{exp, ln, ln_f64};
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
/// Single precision cannot tell a smaller power from 0.
const MIN_POWER: f64 = 1e-3;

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
        // The same draws at every load, so that the curves come out smooth.
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let uniform: Vec<f32> = (0..self.draws * self.experts).map(|_| rng.gen_range(0.0..1.0f64) as f32).collect();
        let mut cells: Vec<[f64; 2]> = Vec::new();
        for &mean_load in mean_loads {
            let total = (mean_load * self.experts as f64).round().max(1.0);
            let mut sums = vec![[0.0; 2]; ranks.len()];
            for uniform in uniform.chunks(self.experts) {
                let running = running_totals(&self.loads(total, uniform));
                for (sum, &ranks) in sums.iter_mut().zip(ranks) {
                    let local = (self.experts / ranks as usize).max(1);
                    let busiest = busiest(&running, local);
                    sum[0] += busiest.rows as f64 / (mean_load * (local * self.draws) as f64);
                    sum[1] += busiest.active as f64 / (local * self.draws) as f64;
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

    /// Rows for each expert, summing to `total`. `uniform` has a random number from 0 to 1 for each.
    fn loads(&self, total: f64, uniform: &[f32]) -> Vec<i64> {
        let tokens = (total / self.topk).max(1.0);
        let (low, high): (f64, f64) =
            if total > self.experts as f64 { (1.0, (0.8 * tokens).max(1.0)) } else { (0.01, 2.0) };
        // The inverse of the power law's distribution function. Near an exponent of 1 the power would be 0, so a small one stands in.
        let power = if (self.exponent - 1.0).abs() < MIN_POWER { MIN_POWER } else { 1.0 - self.exponent };
        let (span, root) = ((high / low).powf(power) as f32, (1.0 / power) as f32);
        let weights: Vec<f32> = uniform.iter().map(|&share| exp(root * ln(1.0 - share + span * share))).collect();
        let scale = total / weights.iter().copied().map(f64::from).sum::<f64>();
        let max_load = match self.leftover {
            Leftover::ToHeaviest => i64::MAX,
            Leftover::Spread => tokens.ceil() as i64,
        };
        let rounded = |weight: &f32| ((f64::from(*weight) * scale + 0.5) as i64).min(max_load);
        let mut loads: Vec<i64> = weights.iter().map(rounded).collect();

        // Every expert gets its share of what is missing, and those whose turn comes first get the rest.
        let missing = total as i64 - loads.iter().sum::<i64>();
        let (each, rest) = (missing / self.experts as i64, missing.unsigned_abs() as usize % self.experts);
        let turn = |(expert, &load): (usize, &i64)| match self.leftover {
            Leftover::Spread if missing > 0 => load << 16 | i64::from((expert as u16).reverse_bits()),
            _ => -load << 16 | expert as i64,
        };
        let turns: Vec<i64> = loads.iter().enumerate().map(turn).collect();
        let first_without = *turns.clone().select_nth_unstable(rest).1;
        for (load, turn) in loads.iter_mut().zip(turns) {
            *load = (*load + each + i64::from(turn < first_without) * missing.signum()).max(0);
        }
        loads
    }
}

/// Some experts' rows, and how many of those experts have any.
#[derive(Clone, Copy, Default)]
struct Tally {
    rows: i64,
    active: i64,
}

/// The tally of the experts before each one, and then of all.
fn running_totals(loads: &[i64]) -> Vec<Tally> {
    let mut totals = vec![Tally::default(); loads.len() + 1];
    let mut total = Tally::default();
    for (slot, &rows) in totals[1..].iter_mut().zip(loads) {
        total = Tally { rows: total.rows + rows, active: total.active + i64::from(rows > 0) };
        *slot = total;
    }
    totals
}

/// The tally of the rank with the most rows, when each has this many `local` experts.
fn busiest(running_totals: &[Tally], local: usize) -> Tally {
    let (experts, mut busiest) = (running_totals.len() - 1, Tally::default());
    for first in (0..experts).step_by(local) {
        let (before, after) = (running_totals[first], running_totals[experts.min(first + local)]);
        if after.rows - before.rows > busiest.rows {
            busiest = Tally { rows: after.rows - before.rows, active: after.active - before.active };
        }
    }
    busiest
}
