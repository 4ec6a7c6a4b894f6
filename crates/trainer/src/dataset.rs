//! A sweep as the fits take it: one row for each configuration, with the median of its repeats.

use kernelcast_features::{Workload, distinct};
use kernelcast_model::{CategoryValues, EncodedCategories, SizeRange};
use kernelcast_sweep::{Configuration, Sweep};
use std::ops::Range;

/// With fewer rows for each curve, the rows are scattered.
pub(crate) const MIN_ROWS_PER_CURVE: f64 = 2.5;
/// A fit for growth pairs each row with one on its curve that is at least this many times smaller: about one doubling.
pub(crate) const MIN_LAG: f64 = 1.9;

/// A list of configurations, each a variant and its sizes.
#[derive(Clone, Debug)]
pub struct Points {
    pub variants: Vec<u32>,
    sizes: Vec<f64>,
    width: usize,
}

/// Its rows are in the order of [`Sweep::configurations`].
#[derive(Clone, Debug)]
pub struct Dataset {
    pub points: Points,
    pub latency_ms: Vec<f64>,
    pub categories: Vec<CategoryValues>,
    pub variants: Vec<EncodedCategories>,
}

impl Points {
    /// For configurations of `width` sizes.
    pub(crate) fn new(width: usize) -> Self {
        Self { variants: Vec::new(), sizes: Vec::new(), width }
    }

    pub fn count(&self) -> usize {
        self.variants.len()
    }

    pub(crate) fn push(&mut self, variant: u32, sizes: &[f64]) {
        self.variants.push(variant);
        self.sizes.extend(sizes);
    }

    pub fn variant(&self, index: usize) -> usize {
        self.variants[index] as usize
    }

    pub fn sizes(&self, index: usize) -> &[f64] {
        &self.sizes[index * self.width..(index + 1) * self.width]
    }

    /// A point's magnitude along the size axis.
    pub(crate) fn along_axis(&self, workload: &Workload, index: usize) -> f64 {
        workload.sizes[self.width - 1].magnitude(self.sizes(index)[self.width - 1])
    }

    /// The distinct values of one size, ascending.
    pub(crate) fn distinct_values(&self, size: usize) -> Vec<f64> {
        distinct((0..self.count()).map(|point| self.sizes(point)[size]))
    }

    /// The distinct magnitudes of one size, ascending.
    pub(crate) fn ticks(&self, workload: &Workload, size: usize) -> Vec<f64> {
        let mut values: Vec<f64> = (0..self.count()).map(|index| self.sizes(index)[size]).collect();
        values.dedup();
        distinct(values.into_iter().map(|value| workload.sizes[size].magnitude(value)))
    }

    pub(crate) fn ranges(&self, workload: &Workload) -> Vec<SizeRange> {
        let mut ranges = Vec::new();
        for (index, size) in workload.sizes.iter().enumerate() {
            let values = (0..self.count()).map(|point| self.sizes(point)[index]);
            let by_magnitude = |a: &f64, b: &f64| size.magnitude(*a).total_cmp(&size.magnitude(*b));
            let (low, high) = (values.clone().min_by(by_magnitude), values.max_by(by_magnitude));
            ranges.push(SizeRange { column: size.name.clone(), low: low.unwrap_or(1.0), high: high.unwrap_or(1.0) });
        }
        ranges
    }

    /// Of sorted points: the runs that differ only in the size axis.
    pub fn curves(&self) -> Vec<Range<usize>> {
        let curve_of = |index: usize| (self.variants[index], &self.sizes(index)[..self.width - 1]);
        let mut curves: Vec<Range<usize>> = Vec::new();
        for index in 0..self.count() {
            match curves.last_mut() {
                Some(curve) if curve_of(curve.start) == curve_of(index) => curve.end = index + 1,
                _ => curves.push(index..index + 1),
            }
        }
        curves
    }
}

impl Dataset {
    pub fn new(sweep: &Sweep, configurations: &[Configuration]) -> Self {
        let mut points = Points::new(sweep.workload.sizes.len());
        for configuration in configurations {
            let row = configuration.rows[0];
            points.push(sweep.rows[row].variant, sweep.sizes(row));
        }
        let mut categories = Vec::new();
        for (index, category) in sweep.workload.categories.iter().enumerate() {
            let (values, spellings) = (sweep.category_values[index].clone(), sweep.spellings[index].clone());
            categories.push(CategoryValues { column: category.name.clone(), values, spellings });
        }
        let encode = |variant| EncodedCategories::of_variant(variant, &categories, &sweep.variants);
        let variants = (0..sweep.variants.len()).map(encode).collect();
        let latency_ms = configurations.iter().map(|configuration| configuration.latency_ms).collect();
        Self { points, latency_ms, categories, variants }
    }

    pub fn of_sweep(sweep: &Sweep) -> Self {
        Self::new(sweep, &sweep.configurations())
    }

    pub(crate) fn count(&self) -> usize {
        self.latency_ms.len()
    }

    pub(crate) fn log_ms(&self, index: usize) -> f64 {
        self.latency_ms[index].ln()
    }
}
