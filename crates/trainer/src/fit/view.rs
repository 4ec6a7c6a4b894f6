//! Configurations as the learners see them. All of it comes from the predictor's own code, so that
//! training and prediction cannot drift apart.

use crate::points::{Points, Shapes};
use kernelcast_features::Registers;
use kernelcast_features::math::mean;
use kernelcast_predictor::parts::vector::Vectors;
use kernelcast_predictor::parts::{Compiled, Flag, Input, Learned, MOST_INPUTS, Setting, Source, Trend};
use ndarray::Array2;
use rayon::prelude::*;

const MOST_FLAGS: usize = 64;
/// A share that varies less than this says nothing.
const LEAST_SHARE_SPREAD: f64 = 0.02;

/// A trend, compiled for each variant.
pub(crate) struct Viewer<'a> {
    pub trend: &'a Trend,
    compiled: Vec<Compiled>,
    flags: Vec<Vec<f32>>,
}

/// One configuration under a trend.
pub(crate) struct View {
    pub log_formula: f32,
    pub learned: Learned,
    pub regime: usize,
    pub roofline_ms: f64,
    /// The inputs, then the flags.
    pub columns: Vec<f32>,
}

impl<'a> Viewer<'a> {
    pub fn new(trend: &'a Trend, settings: &[Setting]) -> Self {
        let flags =
            settings.iter().map(|setting| trend.flags.iter().map(|flag| flag.value(setting)).collect()).collect();
        Self { trend, compiled: settings.iter().map(|setting| trend.compile(setting)).collect(), flags }
    }

    pub fn view(&self, variant: u32, sizes: &[f64]) -> View {
        let (trend, compiled, sizes) = (self.trend, &self.compiled[variant as usize], sizes.as_chunks().0);
        let mut registers = Registers::<1>::default();
        let cost = trend.cost(compiled, sizes, &mut registers);
        let inputs = trend
            .inputs
            .iter()
            .map(|input| input.scaled(input.source.read(&trend.workload, sizes, &registers, &cost)[0]));
        View {
            log_formula: cost.log_ms[0],
            learned: Vectors::best().run(
                #[inline(always)]
                |vectors| trend.learned(compiled, sizes, &registers, &cost, vectors)[0],
            ),
            regime: cost.regime[0],
            roofline_ms: trend.roofline_ms(compiled, &registers)[0],
            columns: inputs.chain(self.flags[variant as usize].iter().copied()).collect(),
        }
    }

    pub fn view_all(&self, shapes: &Shapes) -> Vec<View> {
        (0..shapes.len())
            .into_par_iter()
            .with_min_len(512)
            .map(|index| self.view(shapes.variants[index], shapes.sizes(index)))
            .collect()
    }
}

pub(crate) fn matrix(views: &[&View]) -> Array2<f32> {
    Array2::from_shape_fn((views.len(), views.first().map_or(0, |view| view.columns.len())), |(row, column)| {
        views[row].columns[column]
    })
}

/// Every source that varies over these shapes and is not a copy of another, with its range.
pub(crate) fn choose_inputs(trend: &Trend, settings: &[Setting], shapes: &Shapes) -> Vec<Input> {
    let workload = &trend.workload;
    let indices = |count: usize| 0..count as u16;
    let sources: Vec<Source> = (indices(workload.sizes.len()).rev().map(Source::LogSize))
        .chain([Source::LogFormula, Source::FixedShare])
        .chain(indices(workload.regimes.len()).skip(1).map(Source::InRegime))
        .chain(indices(workload.hints.len()).map(Source::LogHint))
        .chain(indices(workload.terms.len()).map(Source::Share))
        .collect();
    let compiled: Vec<Compiled> = settings.iter().map(|setting| trend.compile(setting)).collect();
    let mut values = vec![Vec::with_capacity(shapes.len()); sources.len()];
    let mut registers = Registers::<1>::default();
    for index in 0..shapes.len() {
        let sizes = shapes.sizes(index).as_chunks().0;
        let cost = trend.cost(&compiled[shapes.variants[index] as usize], sizes, &mut registers);
        values
            .iter_mut()
            .zip(&sources)
            .for_each(|(values, source)| values.push(source.read(workload, sizes, &registers, &cost)[0]));
    }

    let mut kept: Vec<(Input, &Vec<f32>)> = Vec::new();
    for (&source, values) in sources.iter().zip(&values) {
        let (low, high) =
            values.iter().fold((f32::MAX, f32::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        let input = Input { source, low, scale: 1.0 / (high - low) };
        let is_share = matches!(source, Source::Share(_) | Source::FixedShare);
        let varies = if is_share { deviation(values.iter().copied()) > LEAST_SHARE_SPREAD } else { high - low > 1e-4 };
        let copies = |(other, others): &(Input, &Vec<f32>)| {
            values.iter().zip(*others).all(|(&a, &b)| (input.scaled(a) - other.scaled(b)).abs() < 1e-3)
        };
        if varies && !kept.iter().any(copies) {
            kept.push((input, values));
        }
    }
    kept.into_iter().map(|(input, _)| input).take(MOST_INPUTS).collect()
}

/// A flag for each way that a level splits the variants, the most even splits first.
pub(crate) fn choose_flags(points: &Points) -> Vec<Flag> {
    let mut shares = vec![0.0; points.settings.len()];
    points.shapes.variants.iter().for_each(|&variant| shares[variant as usize] += 1.0 / points.len() as f64);
    let mut splits: Vec<Vec<bool>> = vec![vec![true; shares.len()]];
    let mut flags = Vec::new();
    for (category, seen) in points.categories.iter().enumerate() {
        for level in 0..seen.levels.len() as u16 {
            let split: Vec<bool> =
                points.settings.iter().map(|setting| setting.levels[category] == Some(level)).collect();
            if !splits.iter().any(|known| *known == split || known.iter().zip(&split).all(|(a, b)| a != b)) {
                let usual: f64 = shares.iter().zip(&split).filter(|(_, has)| **has).map(|(share, _)| share).sum();
                flags.push(Flag { category: category as u16, level, usual: usual.min(1.0) as f32 });
                splits.push(split);
            }
        }
    }
    flags.sort_by(|a, b| (a.usual - 0.5).abs().total_cmp(&(b.usual - 0.5).abs()));
    flags.truncate(MOST_FLAGS);
    flags
}

/// For each column, what to multiply it by so that all matter alike before anything is learned.
pub(crate) fn natural_scales(trend: &Trend, columns: &Array2<f32>) -> Vec<f32> {
    let scale = |column: usize| match trend.inputs.get(column) {
        Some(Input { source: Source::Share(_) | Source::FixedShare, scale, .. }) => 4.0 / scale,
        Some(Input { source: Source::InRegime(_), .. }) | None => 2.0,
        Some(_) => 1.0 / deviation(columns.column(column).iter().copied()).max(0.1) as f32,
    };
    (0..columns.ncols()).map(scale).collect()
}

fn deviation(values: impl Iterator<Item = f32> + Clone) -> f64 {
    let centre = mean(values.clone().map(f64::from));
    mean(values.map(|value| (f64::from(value) - centre).powi(2))).sqrt()
}
