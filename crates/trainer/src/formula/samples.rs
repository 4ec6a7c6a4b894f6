//! The rows that the formula is fitted to.

use super::least_squares::{Point, Sample};
use crate::dataset::{Dataset, MIN_LAG};
use crate::params::{FormulaParams, TrainParams};
use crate::random::{Stream, sample};
use kernelcast_features::device::DataSheet;
use kernelcast_features::{MAX_TERMS, Workload};
use std::collections::BTreeMap;

/// One variant in one regime. Its rows all have the same parameters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stratum {
    pub variant: usize,
    pub regime: usize,
}

pub(super) struct Strata(pub BTreeMap<Stratum, Vec<Sample>>);

impl Strata {
    pub fn sample(all: &TrainParams, workload: &Workload, sheet: &DataSheet, data: &Dataset) -> Self {
        let (params, points) = (&all.formula, &data.points);
        let programs: Vec<_> = data.variants.iter().map(|variant| workload.program(&variant.keys)).collect();
        let prior_ms: Vec<_> =
            data.variants.iter().map(|variant| workload.prior_ms_per_unit(sheet, &variant.keys)).collect();
        let point = |row: usize| {
            let variant = points.variant(row);
            let value = programs[variant].run_one(points.sizes(row));
            let mut log_terms = [0.0; MAX_TERMS];
            for (index, term) in workload.terms.iter().enumerate() {
                log_terms[index] = (value(term.count) * prior_ms[variant][index]).max(1e-30).ln();
            }
            let regime = (value(workload.regime) as usize).min(workload.regimes.len() - 1);
            (Stratum { variant, regime }, Point { log_terms, log_ms: data.log_ms(row) })
        };

        let (curves, along) = (points.curves(), |row: usize| points.along_axis(workload, row));
        let mut strata: BTreeMap<Stratum, Vec<Sample>> = BTreeMap::new();
        for row in sample(&mut all.rng(Stream::FormulaRows), data.count(), params.max_rows) {
            let curve = &curves[curves.partition_point(|curve| curve.end <= row)];
            let (stratum, row_point) = point(row);
            let earlier = (curve.start..row).rev().find(|&other| along(other) * MIN_LAG <= along(row)).map(point);
            let earlier = earlier.filter(|(other, _)| *other == stratum).map(|(_, earlier)| earlier);
            strata.entry(stratum).or_default().push(Sample { point: row_point, earlier });
        }
        Self(strata)
    }

    /// How much each row counts beside the priors.
    pub fn row_weight(&self, params: &FormulaParams) -> f64 {
        (params.effective_rows / self.0.values().flatten().count() as f64).min(1.0)
    }
}
