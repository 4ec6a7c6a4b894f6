//! Fits the cost formula by Levenberg-Marquardt, under a robust loss on log latency.
//!
//! The parameters come in groups: one shared by all, and offsets for each level, each regime and
//! each variant in each regime. Priors hold the shared group near the data sheet and the offsets near 0.

use crate::linalg::{Cholesky, add_scaled};
use crate::points::Points;
use kernelcast_features::device::DataSheet;
use kernelcast_features::math::quantile;
use kernelcast_features::{MOST_TERMS, Random, Workload};
use kernelcast_predictor::parts::{Formula, SHARED_PARAMETERS, SHARPEST, sharpness, typical_ms};
use ndarray::Array2;
use std::collections::BTreeMap;

const MOST_SAMPLES: usize = 3000;
/// The solve is cubic in the parameters. The learners pick up what the rarest groups would have.
const MOST_GROUPS: usize = 48;
const MOST_STEPS: usize = 40;
/// Log errors past this count in proportion, not squared.
const KNEE: f64 = 0.05;
/// The formula's errors are systematic, so many rows say little more than this many do.
const INDEPENDENT_ROWS: f64 = 200.0;

type Parameters = [f64; MOST_TERMS + SHARED_PARAMETERS];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Shared,
    Regime(usize),
    Level(usize, u16),
    Cell(usize, usize),
}

struct Sample {
    /// The log of each term's typical time.
    log_terms: [f64; MOST_TERMS],
    log_ms: f64,
}

/// The rows of one variant in one regime, which all have the same parameters.
struct Cell {
    groups: Vec<usize>,
    samples: Vec<Sample>,
}

struct Problem {
    stages: Vec<usize>,
    width: usize,
    cells: Vec<Cell>,
    prior_mean: Vec<f64>,
    prior_precision: Vec<f64>,
    data_precision: f64,
}

pub(crate) fn fit(workload: &Workload, sheet: Option<&DataSheet>, points: &Points) -> Formula {
    let by_cell = samples_by_cell(workload, sheet.unwrap_or(&DataSheet::TYPICAL), points);
    let (groups, cells) = choose_groups(workload, points, by_cell);
    let (terms, width) = (workload.terms.len(), workload.terms.len() + SHARED_PARAMETERS);

    let log_ms = || cells.iter().flat_map(|cell| &cell.samples).map(|sample| sample.log_ms);
    let log_floor = quantile(log_ms(), 0.03);
    let mut prior_mean = vec![0.0; groups.len() * width];
    prior_mean[terms..width].copy_from_slice(&[
        log_floor - 1.0,
        log_floor - 1.0,
        if workload.generic { -1.5 } else { 0.0 },
        -1.0,
    ]);
    // Without physics or a data sheet to go by, the rows have to say more.
    let shared_spread = if sheet.is_some() && !workload.generic { 0.6 } else { 1.6 };
    let offset_spread: f64 = if workload.generic { 1.2 } else { 0.4 };
    let spread = |index: usize| match (groups[index / width], (index % width).checked_sub(terms)) {
        (Group::Shared, _) => shared_spread,
        // A regime changes the kernels, hardly the cost of launching them. Left free, its fixed costs
        // would take up a few bad rows at its small end.
        (Group::Regime(_) | Group::Cell(..), Some(fixed @ 0..2)) if workload.regimes.len() > 1 => [0.15, 0.06][fixed],
        _ => offset_spread,
    };
    let problem = Problem {
        stages: workload.terms.chunk_by(|a, b| a.stage == b.stage).map(<[_]>::len).collect(),
        width,
        prior_precision: (0..prior_mean.len()).map(|index| spread(index).powi(-2)).collect(),
        prior_mean,
        data_precision: KNEE.powi(-2) * (INDEPENDENT_ROWS / log_ms().count() as f64).min(1.0),
        cells,
    };
    assemble(workload, points, &groups, &problem.minimise())
}

fn samples_by_cell(workload: &Workload, sheet: &DataSheet, points: &Points) -> BTreeMap<(usize, usize), Vec<Sample>> {
    let compile = |setting: &kernelcast_predictor::parts::Setting| {
        (workload.program(&setting.keys), typical_ms(workload, sheet, &setting.keys))
    };
    let compiled: Vec<_> = points.settings.iter().map(compile).collect();
    let mut by_cell: BTreeMap<_, Vec<Sample>> = BTreeMap::new();
    for point in Random::new(1).sample(points.len(), MOST_SAMPLES) {
        let variant = points.shapes.variants[point] as usize;
        let (program, typical) = &compiled[variant];
        let value = program.run_one(points.shapes.sizes(point));
        let mut log_terms = [0.0; MOST_TERMS];
        for ((log, term), typical) in log_terms.iter_mut().zip(&workload.terms).zip(typical) {
            *log = (value(term.count) * typical).max(1e-30).ln();
        }
        let regime = (value(workload.regime) as usize).min(workload.regimes.len() - 1);
        by_cell.entry((variant, regime)).or_default().push(Sample { log_terms, log_ms: points.log_ms(point) });
    }
    by_cell
}

fn choose_groups(
    workload: &Workload,
    points: &Points,
    by_cell: BTreeMap<(usize, usize), Vec<Sample>>,
) -> (Vec<Group>, Vec<Cell>) {
    let groups_of = |&(variant, regime): &(usize, usize)| {
        let levels = points.settings[variant]
            .levels
            .iter()
            .enumerate()
            .filter(|(category, _)| points.categories[*category].levels.len() > 1);
        let mut groups: Vec<Group> =
            levels.filter_map(|(category, level)| Some(Group::Level(category, (*level)?))).collect();
        groups.extend((workload.regimes.len() > 1).then_some(Group::Regime(regime)));
        groups.extend((groups.len() > 1).then_some(Group::Cell(variant, regime)));
        groups.push(Group::Shared);
        groups
    };
    let mut sizes: BTreeMap<Group, usize> = BTreeMap::new();
    for (cell, samples) in &by_cell {
        groups_of(cell).into_iter().for_each(|group| *sizes.entry(group).or_default() += samples.len());
    }
    let mut groups: Vec<Group> = sizes.keys().copied().collect();
    groups.sort_by_key(|group| (matches!(group, Group::Cell(..)), std::cmp::Reverse(sizes[group])));
    groups.truncate(MOST_GROUPS);
    let places = |cell: &(usize, usize)| {
        groups_of(cell).iter().filter_map(|group| groups.iter().position(|kept| kept == group)).collect()
    };
    let cells = by_cell.into_iter().map(|(cell, samples)| Cell { groups: places(&cell), samples }).collect();
    (groups, cells)
}

fn assemble(workload: &Workload, points: &Points, groups: &[Group], parameters: &[f64]) -> Formula {
    let regimes = vec![Vec::new(); workload.regimes.len()];
    let mut formula = Formula {
        shared: Vec::new(),
        by_level: points.categories.iter().map(|seen| vec![Vec::new(); seen.levels.len()]).collect(),
        by_cell: vec![regimes.clone(); points.settings.len()],
        by_regime: regimes,
    };
    for (group, values) in groups.iter().zip(parameters.chunks(parameters.len() / groups.len())) {
        *match *group {
            Group::Shared => &mut formula.shared,
            Group::Regime(regime) => &mut formula.by_regime[regime],
            Group::Level(category, level) => &mut formula.by_level[category][usize::from(level)],
            Group::Cell(variant, regime) => &mut formula.by_cell[variant][regime],
        } = values.iter().map(|&value| value as f32).collect();
    }
    formula
}

impl Problem {
    fn minimise(&self) -> Vec<f64> {
        let mut parameters = self.prior_mean.clone();
        let (mut loss, mut damping) = (self.loss(&parameters), 1e-2);
        for _ in 0..MOST_STEPS {
            let (curvature, slope) = self.normal_equations(&parameters);
            let better = (0..8).find_map(|_| {
                let mut damped = curvature.clone();
                damped.diag_mut().mapv_inplace(|value| value * (1.0 + damping));
                damping *= 5.0;
                let mut moved = parameters.clone();
                add_scaled(&mut moved, 1.0, &Cholesky::new(damped)?.solve(slope.clone()));
                Some((self.loss(&moved), moved)).filter(|(moved_loss, _)| *moved_loss < loss)
            });
            let Some((new_loss, moved)) = better else { break };
            let gain = 1.0 - new_loss / loss;
            (parameters, loss, damping) = (moved, new_loss, damping / 20.0);
            if gain < 3e-4 {
                break;
            }
        }
        parameters
    }

    fn of_cell(&self, cell: &Cell, parameters: &[f64]) -> Parameters {
        let mut sum = Parameters::default();
        cell.groups.iter().for_each(|group| add_scaled(&mut sum, 1.0, &parameters[group * self.width..][..self.width]));
        sum
    }

    fn loss(&self, parameters: &[f64]) -> f64 {
        let prior = parameters.iter().zip(&self.prior_mean).zip(&self.prior_precision);
        let mut loss: f64 = prior.map(|((value, mean), precision)| 0.5 * precision * (value - mean).powi(2)).sum();
        for cell in &self.cells {
            let own = self.of_cell(cell, parameters);
            for sample in &cell.samples {
                let error = sample.log_ms - predict(&self.stages, &own, &sample.log_terms).0;
                loss += self.data_precision * KNEE * (KNEE.hypot(error) - KNEE);
            }
        }
        loss
    }

    /// The Gauss-Newton curvature, and the downhill slope.
    fn normal_equations(&self, parameters: &[f64]) -> (Array2<f64>, Vec<f64>) {
        let width = self.width;
        let mut curvature = Array2::from_diag(&ndarray::arr1(&self.prior_precision));
        let prior = parameters.iter().zip(&self.prior_mean).zip(&self.prior_precision);
        let mut slope: Vec<f64> = prior.map(|((value, mean), precision)| precision * (mean - value)).collect();
        for cell in &self.cells {
            let own = self.of_cell(cell, parameters);
            let (mut block, mut pull) = (vec![Parameters::default(); width], Parameters::default());
            for sample in &cell.samples {
                let (log_ms, gradient) = predict(&self.stages, &own, &sample.log_terms);
                let error = sample.log_ms - log_ms;
                let weight = self.data_precision * KNEE / KNEE.hypot(error);
                add_scaled(&mut pull, weight * error, &gradient);
                block.iter_mut().zip(gradient).for_each(|(row, own)| add_scaled(row, weight * own, &gradient));
            }
            for &a in &cell.groups {
                add_scaled(&mut slope[a * width..][..width], 1.0, &pull);
                for (&b, (i, row)) in cell.groups.iter().flat_map(|b| block.iter().enumerate().map(move |row| (b, row)))
                {
                    (0..width).for_each(|j| curvature[[a * width + i, b * width + j]] += row[j]);
                }
            }
        }
        (curvature, slope)
    }
}

/// The predictor's formula in double precision, with its gradient in the parameters.
fn predict(stages: &[usize], parameters: &Parameters, log_terms: &[f64; MOST_TERMS]) -> (f64, Parameters) {
    let terms: usize = stages.iter().sum();
    let [log_floor, log_overhead, overlap, hiding] = std::array::from_fn(|index| parameters[terms + index]);
    let (overlap, hiding) = (sharpness(overlap), sharpness(hiding));
    let logs: [f64; MOST_TERMS] = std::array::from_fn(|term| log_terms[term] + parameters[term]);

    // First the gradient of the GPU's time, which is then scaled to that of the log latency.
    let mut gradient = Parameters::default();
    let (mut total, mut first) = (log_floor.exp(), 0);
    gradient[terms] = total;
    for &count in stages {
        let stage = first..first + count;
        first += count;
        if count == 1 {
            gradient[stage.start] = logs[stage.start].exp();
            total += gradient[stage.start];
            continue;
        }
        let top = logs[stage.clone()].iter().copied().fold(f64::MIN, f64::max);
        stage.clone().for_each(|term| gradient[term] = (overlap * (logs[term] - top)).exp());
        let sum: f64 = gradient[stage.clone()].iter().sum();
        let log_time = top + sum.ln() / overlap;
        let time = log_time.exp();
        for term in stage {
            gradient[term] *= time / sum;
            gradient[terms + 2] += gradient[term] * (logs[term] - log_time) / overlap;
        }
        total += time;
    }
    let lead = total.ln() - log_overhead;
    let lesser = (-hiding * lead.abs()).exp();
    let log_ms = log_overhead + lead.max(0.0) + lesser.ln_1p() / hiding;
    let on_gpu = if lead > 0.0 { 1.0 } else { lesser } / (1.0 + lesser);
    gradient.iter_mut().for_each(|value| *value *= on_gpu / total);
    let per_parameter = |sharpness: f64| if sharpness < SHARPEST { sharpness - 1.0 } else { 0.0 };
    gradient[terms + 1] = 1.0 - on_gpu;
    gradient[terms + 2] *= per_parameter(overlap);
    gradient[terms + 3] = (on_gpu * lead + log_overhead - log_ms) / hiding * per_parameter(hiding);
    (log_ms, gradient)
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernelcast_features::{Observed, Registers, ops};
    use kernelcast_predictor::parts::Setting;

    #[test]
    fn agrees_with_the_predictor_and_with_finite_differences() {
        let workload = ops::named("gemm").unwrap().workload(&Observed::default());
        let setting = Setting { keys: vec!["fp8".into()], levels: vec![None], variant: None };
        let (stages, terms) = ([5, 1, 1], workload.terms.len());
        let mut random = Random::new(2);
        for _ in 0..200 {
            let mut parameters: Parameters = std::array::from_fn(|_| f64::from((0.6 * random.normal()) as f32));
            parameters[terms] -= 5.0;
            parameters[terms + 1] -= 5.0;
            let sizes = [(); 3].map(|()| (11.0 * random.unit()).exp().ceil());
            let mut registers = Registers::<1>::default();
            workload.program(&setting.keys).run(sizes.as_chunks().0, &mut registers);
            let typical = typical_ms(&workload, &DataSheet::TYPICAL, &setting.keys);
            let log_terms = std::array::from_fn(|t| {
                workload.terms.get(t).map_or(0.0, |term| (registers.get(term.count)[0] * typical[t]).ln())
            });

            let (log_ms, gradient) = predict(&stages, &parameters, &log_terms);
            let formula =
                Formula { shared: parameters[..terms + 4].iter().map(|&p| p as f32).collect(), ..Formula::default() };
            let cost = formula.weights(&workload, &DataSheet::TYPICAL, &setting).cost(&workload, &registers);
            assert!((f64::from(cost.log_ms[0]) - log_ms).abs() < 1e-5);
            assert!((0..terms).all(|term| (f64::from(cost.shares[term][0]) - gradient[term]).abs() < 1e-4));
            for index in 0..terms + 4 {
                let mut moved = parameters;
                moved[index] += 1e-3;
                assert!(
                    ((predict(&stages, &moved, &log_terms).0 - log_ms) / 1e-3 - gradient[index]).abs() < 3e-3,
                    "{index}"
                );
            }
        }
    }
}
