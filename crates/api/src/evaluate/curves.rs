//! Every curve of a model and of a table, with the model's answers along it.

use super::scorer::{ScoredRow, Scorer};
use crate::error::Error;
use crate::store;
use kernelcast_features::{distinct, size_bits};
use kernelcast_model::KernelModel;
use kernelcast_predictor::{Answer, Basis, Models, Prepared};
use kernelcast_sweep::stats::median;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// A curve is drawn to this many times its last measured size, and to every target.
const OVERRUN: f64 = 4.0;
const MAX_POINTS_PER_CURVE: usize = 80;

/// Configurations with their latencies, in the model's own columns.
pub(super) struct Measured<'a> {
    pub models: &'a Models,
    pub model: &'a KernelModel,
    /// By the values of the categories, and then by the sizes before the size axis.
    pub curves: BTreeMap<(Vec<String>, Vec<u64>), Vec<Point>>,
}

/// A configuration that a target asks about, in the model's own columns.
#[derive(Debug, Default)]
pub(super) struct Asked {
    pub categories: Vec<String>,
    pub sizes: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub size: f64,
    pub ms: f64,
    /// What a model that was trained without the end of this curve gave.
    held_out_fit_ms: Option<f64>,
}

/// What the report draws.
#[derive(Debug, Default, Serialize)]
pub struct Curves {
    /// Each column in which curves differ, with its values.
    columns: Vec<(String, Vec<String>)>,
    curves: Vec<Curve>,
    /// The notes that points refer to. The first is empty.
    notes: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Curve {
    /// An index into each column's values.
    codes: Vec<usize>,
    points: Vec<Drawn>,
    /// The sizes at which a target asks about this curve.
    targets: Vec<f64>,
}

/// A size, the model's latency with its interval, its basis, its distance and its note's index; then the measured
/// latency and the held-out fit's, or 0.
type Drawn = (f64, f32, f32, f32, u8, f32, usize, f32, f32);

/// Four significant digits are what the terminal shows, and halve the page.
pub(super) fn short(value: f64) -> f32 {
    format!("{value:.3e}").parse().unwrap_or(0.0)
}

impl<'a> Measured<'a> {
    /// The rows of the scorer's table, and those that the model keeps. `beyond` are the scores of that split.
    pub fn new(models: &'a Models, model: &'a KernelModel, scorer: &Scorer, beyond: &[ScoredRow]) -> Self {
        let fits: HashMap<usize, f64> =
            beyond.iter().filter_map(|scored| Some((scored.row, scored.answer?.latency_ms))).collect();
        let mut builder = Self { models, model, curves: BTreeMap::new() };
        for configuration in scorer.sweep.configurations() {
            let row = configuration.rows[0];
            if let Some((categories, sizes)) = scorer.in_model_columns(row) {
                builder.add(categories, &sizes, configuration.latency_ms, fits.get(&row).copied());
            }
        }
        for (variant, codes) in model.domain.variants.iter().enumerate() {
            let seen = model.metadata.categories.iter().zip(codes);
            let categories: Vec<String> =
                seen.map(|(seen, &code)| seen.values[usize::from(code)].spelling.clone()).collect();
            model.for_each_measured(variant, |sizes, ms| builder.add(categories.clone(), sizes, ms, None));
        }
        for points in builder.curves.values_mut() {
            // The sort is stable, so the table's row stays.
            points.sort_by(|a, b| a.size.total_cmp(&b.size));
            points.dedup_by_key(|point| point.size);
        }
        builder
    }

    fn add(&mut self, categories: Vec<String>, sizes: &[f64], ms: f64, held_out_fit_ms: Option<f64>) {
        let Some((&size, others)) = sizes.split_last() else { return };
        self.curves.entry((categories, size_bits(others))).or_default().push(Point { size, ms, held_out_fit_ms });
    }

    /// `sizes` are the names that each call passes.
    pub fn prepare(&self, categories: &[String], sizes: &[&str]) -> Result<Prepared, Error> {
        let columns = self.model.metadata.categories.iter().map(|seen| seen.column.as_str());
        let fixed: Vec<(&str, &str)> = columns.zip(categories.iter().map(String::as_str)).collect();
        Ok(store::prepare(self.models, &self.model.metadata.key, &fixed, sizes)?)
    }

    /// A configuration that is `asked` about gets a curve, even if nobody measured that. Measured points are thinned to
    /// about `max_points` in all.
    pub fn drawn<'b>(&self, asked: impl Iterator<Item = &'b Asked>, max_points: usize) -> Result<Curves, Error> {
        let mut targets: BTreeMap<_, Vec<f64>> = self.curves.keys().map(|curve| (curve.clone(), Vec::new())).collect();
        for Asked { categories, sizes } in asked {
            let Some((&size, others)) = sizes.split_last() else { continue };
            targets.entry((categories.clone(), size_bits(others))).or_default().push(size);
        }
        let metadata = &self.model.metadata;
        let names: Vec<&str> = metadata.sizes.iter().map(|range| range.column.as_str()).collect();
        let (mut drawn, mut prepared) = (Curves { notes: vec![String::new()], ..Curves::default() }, HashMap::new());
        let per_curve = (max_points / targets.len().max(1)).clamp(2, MAX_POINTS_PER_CURVE);
        let mut labels = Vec::new();
        for (curve, targets) in &targets {
            let ((categories, others), points) = (curve, self.curves.get(curve).map_or(&[][..], Vec::as_slice));
            if !prepared.contains_key(categories) {
                prepared.insert(categories, self.prepare(categories, &names)?);
            }
            let (prepared, mut sizes) =
                (&prepared[categories], Vec::from_iter(others.iter().copied().map(f64::from_bits)));
            labels.push(categories.iter().cloned().chain(sizes.iter().map(f64::to_string)).collect::<Vec<_>>());
            sizes.push(0.0);
            let mut curve = Curve { codes: Vec::new(), points: Vec::new(), targets: targets.clone() };
            for size in sizes_to_draw(points, targets, metadata.sizes[others.len()].low, per_curve) {
                sizes[others.len()] = size;
                let Ok(answer) = prepared.answer(&sizes) else { continue };
                curve.points.push(drawn.point(prepared, &answer, size, points.iter().find(|point| point.size == size)));
            }
            drawn.curves.push(curve);
        }
        let columns = metadata.categories.iter().map(|seen| seen.column.as_str()).chain(names);
        for (index, column) in columns.enumerate().take(labels.first().map_or(0, Vec::len)) {
            drawn.add_column(column, &labels.iter().map(|label| &label[index]).collect::<Vec<_>>());
        }
        Ok(drawn)
    }
}

/// A curve with no measured points starts at `smallest`.
fn sizes_to_draw(points: &[Point], targets: &[f64], smallest: f64, most: usize) -> Vec<f64> {
    let [first, last] = [points.first(), points.last()].map(|end| end.map_or(smallest, |point| point.size));
    let mut sizes: Vec<f64> =
        points.iter().rev().step_by(points.len().div_ceil(most).max(1)).map(|point| point.size).collect();
    // A thin curve gets answers at the doublings between its rows too.
    let is_thin = points.len() < 2 || median(points.windows(2).map(|two| two[1].size / two[0].size.max(1.0))) > 2.5;
    let end = targets.iter().copied().fold(OVERRUN * last.max(1.0), f64::max);
    let mut size = if is_thin && most == MAX_POINTS_PER_CURVE { first } else { last }.max(1.0);
    while size < end {
        size = (2.0 * size).min(end);
        sizes.push(size);
    }
    distinct(sizes.into_iter().chain([first]).chain(targets.iter().copied()))
}

impl Curves {
    fn point(&mut self, prepared: &Prepared, answer: &Answer, size: f64, measured: Option<&Point>) -> Drawn {
        let note = prepared.note(answer);
        let index = self.notes.iter().position(|known| *known == note).unwrap_or(self.notes.len());
        if index == self.notes.len() {
            self.notes.push(note);
        }
        let [ms, low, high] = [answer.latency_ms, answer.low_ms, answer.high_ms].map(short);
        let bases = [Basis::Measured, Basis::Interpolated, Basis::Extrapolated];
        let basis = bases.iter().position(|bas| *bas == answer.basis).unwrap_or(bases.len()) as u8;
        let [measured, fit] = [measured.map(|point| point.ms), measured.and_then(|point| point.held_out_fit_ms)]
            .map(|ms| ms.map_or(0.0, short));
        (size, ms, low, high, basis, answer.distance as f32, index, measured, fit)
    }

    /// `cells` has a value for each curve.
    fn add_column(&mut self, name: &str, cells: &[&String]) {
        let number = |text: &str| text.parse::<f64>().unwrap_or(0.0);
        let order = |a: &&String, b: &&String| number(a).total_cmp(&number(b)).then(a.cmp(b));
        let mut values = cells.to_vec();
        values.sort_by(order);
        values.dedup();
        if values.len() > 1 {
            for (curve, cell) in self.curves.iter_mut().zip(cells) {
                curve.codes.push(values.partition_point(|value| order(value, cell).is_lt()));
            }
            self.columns.push((name.to_owned(), values.into_iter().cloned().collect()));
        }
    }
}
