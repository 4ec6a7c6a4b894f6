//! Configurations as the fits take them.

use kernelcast_features::Workload;
use kernelcast_features::math::distinct;
use kernelcast_predictor::parts::{SeenLevels, SeenRange, Setting};
use kernelcast_sweep::{Configuration, Sweep};

/// A list of configurations.
#[derive(Clone, Debug)]
pub(crate) struct Shapes {
    pub variants: Vec<u32>,
    sizes: Vec<f64>,
    width: usize,
}

/// The combined rows of a sweep, in the order of `Sweep::configurations`.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    pub shapes: Shapes,
    pub latency_ms: Vec<f64>,
    pub categories: Vec<SeenLevels>,
    /// One for each variant.
    pub settings: Vec<Setting>,
}

impl Shapes {
    pub fn new(width: usize) -> Self {
        Self { variants: Vec::new(), sizes: Vec::new(), width }
    }

    pub fn len(&self) -> usize {
        self.variants.len()
    }

    pub fn push(&mut self, variant: u32, sizes: &[f64]) {
        self.variants.push(variant);
        self.sizes.extend(sizes);
    }

    pub fn sizes(&self, index: usize) -> &[f64] {
        &self.sizes[index * self.width..(index + 1) * self.width]
    }

    /// The distinct magnitudes of one size, ascending.
    pub fn lines(&self, workload: &Workload, size: usize) -> Vec<f64> {
        let mut values: Vec<f64> = (0..self.len()).map(|index| self.sizes(index)[size]).collect();
        values.dedup();
        distinct(values.into_iter().map(|value| workload.sizes[size].magnitude(value)))
    }

    pub fn ranges(&self, workload: &Workload) -> Vec<SeenRange> {
        let range = |(index, size): (usize, &kernelcast_features::Size)| {
            let values = || (0..self.len()).map(|shape| self.sizes(shape)[index]);
            let order = |a: &f64, b: &f64| size.magnitude(*a).total_cmp(&size.magnitude(*b));
            SeenRange {
                column: size.name.clone(),
                low: values().min_by(order).unwrap_or(1.0),
                high: values().max_by(order).unwrap_or(1.0),
            }
        };
        workload.sizes.iter().enumerate().map(range).collect()
    }

    /// Of sorted shapes: the runs that differ only in the size axis.
    pub fn curves(&self) -> Vec<std::ops::Range<usize>> {
        let same_curve = |a: usize, b: usize| {
            self.variants[a] == self.variants[b] && self.sizes(a)[..self.width - 1] == self.sizes(b)[..self.width - 1]
        };
        let starts: Vec<usize> =
            (0..self.len()).filter(|&index| index == 0 || !same_curve(index - 1, index)).chain([self.len()]).collect();
        starts.array_windows().map(|&[start, end]| start..end).collect()
    }
}

impl Points {
    pub fn new(sweep: &Sweep, configurations: &[Configuration]) -> Self {
        let mut shapes = Shapes::new(sweep.workload.sizes.len());
        configurations.iter().map(|c| c.rows[0]).for_each(|row| shapes.push(sweep.rows[row].variant, sweep.sizes(row)));
        let seen = sweep.workload.categories.iter().zip(&sweep.levels);
        let categories: Vec<_> = seen
            .map(|(category, levels)| SeenLevels { column: category.name.clone(), levels: levels.clone() })
            .collect();
        Self {
            shapes,
            latency_ms: configurations.iter().map(|configuration| configuration.latency_ms).collect(),
            settings: (0..sweep.variants.len())
                .map(|variant| Setting::of_variant(variant, &categories, &sweep.variants))
                .collect(),
            categories,
        }
    }

    pub fn len(&self) -> usize {
        self.latency_ms.len()
    }

    pub fn log_ms(&self, index: usize) -> f64 {
        self.latency_ms[index].ln()
    }
}
