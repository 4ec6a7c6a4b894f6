//! Another device's model, asked about this device's configurations.
//!
//! ```text
//! prediction = the donor's formula at the new device's peak rates + the donor's residual
//! ```

use crate::dataset::Dataset;
use kernelcast_features::device::{DataSheet, Peak};
use kernelcast_features::ops::generic;
use kernelcast_features::{ColumnMap, KERNEL, Unit, Workload};
use kernelcast_model::{CompiledMean, EncodedCategories, KernelModel, Specialised};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;
use rayon::prelude::*;

/// A narrow dtype's peak that rises faster than bfloat16's is seldom reached. Half of that gain, in logs, is
/// not counted on, and the interval spans from none of it to all.
const UNREACHED_PEAK_SHARE: f64 = 0.5;

pub(crate) struct Donor<'a> {
    model: &'a KernelModel,
    columns: ColumnMap,
    /// For each of the sweep's variants.
    variants: Vec<Kernels>,
}

/// The donor's kernels that could run one of the sweep's variants.
struct Kernels {
    specialised: Vec<Specialised>,
    /// For each, its mean function at the new device's peak rates.
    rescaled: Vec<CompiledMean>,
    /// The same if narrow dtypes reached those rates in full.
    at_full_peaks: Vec<CompiledMean>,
}

/// What a donor expects of the new device.
#[derive(Clone, Copy, Default)]
pub(crate) struct DonorPrediction {
    pub log_ms: f32,
    /// The part of that which its formula doesn't explain.
    pub residual: f32,
    /// How much lower `log_ms` would be if narrow dtypes reached their new peaks in full.
    pub unreached_gain: f32,
    /// How many times outside the donor's rows it lies.
    pub distance: f64,
}

/// Whether a workload has every size that the model's rows vary in.
pub(crate) fn can_answer(model: &KernelModel, workload: &Workload) -> bool {
    let columns = ColumnMap::new(model.workload(), workload);
    model.metadata.sizes.iter().zip(columns.sizes).all(|(range, index)| !range.varies() || index.is_some())
}

/// A sweep's sizes in a model's columns. One that is missing, or invalid there, is at its lowest measured value.
pub(crate) fn sizes_for(model: &KernelModel, columns: &ColumnMap, sizes: &[f64]) -> Vec<f64> {
    let mut mapped = Vec::new();
    for (index, value) in columns.map_sizes(sizes).enumerate() {
        let valid = value.filter(|&value| model.workload().sizes[index].accepts(value));
        mapped.push(valid.unwrap_or(model.metadata.sizes[index].low));
    }
    mapped
}

impl<'a> Donor<'a> {
    /// `variants` are those of the new device's sweep, and `sheet` is that device's.
    pub fn new(
        model: &'a KernelModel,
        workload: &Workload,
        variants: &[EncodedCategories],
        sheet: Option<&DataSheet>,
    ) -> Self {
        let mut donor = Self { model, columns: ColumnMap::new(model.workload(), workload), variants: Vec::new() };
        let sheets = model.device_sheet().zip(sheet.copied());
        let reachable = sheets.map(|(old, new)| (old, reachable(&old, new)));
        for variant in variants {
            let keys = donor.closest_categories(&variant.keys);
            let specialised: Vec<_> = keys.into_iter().map(|keys| model.specialise(model.encode(keys))).collect();
            let [rescaled, at_full_peaks] = [reachable, sheets]
                .map(|sheets| specialised.iter().map(|kernel| rescaled(model, kernel, sheets)).collect());
            donor.variants.push(Kernels { specialised, rescaled, at_full_peaks });
        }
        donor
    }

    /// That of the fastest kernel that the donor's sweep ran for such sizes.
    pub fn predict(&self, variant: usize, sizes: &[f64]) -> DonorPrediction {
        let (model, kernels) = (self.model, &self.variants[variant]);
        let sizes = sizes_for(model, &self.columns, sizes);
        let predict = |index: usize| {
            let kernel = &kernels.specialised[index];
            let prediction = model.predict(kernel, &sizes);
            let residual = prediction.latency_ms.ln() as f32 - model.mean.log_formula(&kernel.mean, &sizes);
            let log_formula = model.mean.log_formula(&kernels.rescaled[index], &sizes);
            let unreached_gain = log_formula - model.mean.log_formula(&kernels.at_full_peaks[index], &sizes);
            DonorPrediction { log_ms: log_formula + residual, residual, unreached_gain, distance: prediction.distance }
        };
        let predictions = model.kernels_for(&kernels.specialised, &sizes).map(predict);
        predictions.min_by(|a, b| a.log_ms.total_cmp(&b.log_ms)).unwrap_or_default()
    }

    /// The donor's keys for one of the sweep's variants: with the same kernel if it ran that one, and else
    /// with each kernel that it ran for such categories.
    fn closest_categories(&self, sweep_keys: &[String]) -> Vec<Vec<String>> {
        let (model, kernel) = (self.model, self.model.workload().category_index(KERNEL));
        let mut wanted: Vec<Option<&String>> = self.columns.map_categories(sweep_keys).collect();
        let wanted_kernel = kernel.and_then(|kernel| wanted[kernel].take());
        let codes: Vec<Option<u16>> =
            model.metadata.categories.iter().zip(&wanted).map(|(seen, key)| seen.code((*key)?)).collect();

        let mut choices = Vec::new();
        for variant in model.domain.closest_variants(&codes) {
            let donor_keys = model.variant(variant).keys;
            choices.push(
                donor_keys.iter().zip(&wanted).map(|(key, wanted)| wanted.unwrap_or(key).clone()).collect::<Vec<_>>(),
            );
        }
        let has_kernel = |keys: &Vec<String>| kernel.is_some_and(|kernel| Some(&keys[kernel]) == wanted_kernel);
        if choices.iter().any(has_kernel) {
            choices.retain(has_kernel);
        }
        choices.sort();
        choices.dedup();
        choices
    }
}

/// The `new` sheet, less a share of what each narrow dtype gains over the `old` one beyond bfloat16's gain.
fn reachable(old: &DataSheet, mut new: DataSheet) -> DataSheet {
    let common_gain = new.flops_per_s(Peak::Bfloat16) / old.flops_per_s(Peak::Bfloat16);
    for (peak, old_peak) in new.peak_flops_per_s.iter_mut().zip(old.peak_flops_per_s) {
        *peak /= (*peak / old_peak / common_gain).max(1.0).powf(UNREACHED_PEAK_SHARE);
    }
    new
}

/// A kernel's mean function with each term scaled by the two data sheets, if both are known.
fn rescaled(model: &KernelModel, kernel: &Specialised, sheets: Option<(DataSheet, DataSheet)>) -> CompiledMean {
    let mut rescaled = kernel.mean.clone();
    let Some((donor_sheet, sheet)) = &sheets else { return rescaled };
    let workload = model.workload();
    let slowdowns = if workload.generic {
        generic_slowdowns(workload, donor_sheet, sheet)
    } else {
        let [new, old] = [sheet, donor_sheet].map(|sheet| workload.prior_ms_per_unit(sheet, &kernel.categories.keys));
        new.iter().zip(old).map(|(new, old)| new / old).collect()
    };
    for by_term in &mut rescaled.formula.ms_per_unit {
        for (ms, slowdown) in by_term.iter_mut().zip(&slowdowns) {
            *ms *= slowdown;
        }
    }
    rescaled
}

/// A generic term has no unit. One that may count either of two gets the mean of both.
fn generic_slowdowns(workload: &Workload, old: &DataSheet, new: &DataSheet) -> Vec<f64> {
    let log_slowdown = |unit: &Unit| match unit {
        Unit::Flops => (old.flops_per_s(Peak::Bfloat16) / new.flops_per_s(Peak::Bfloat16)).ln(),
        _ => (old.memory_bytes_per_s / new.memory_bytes_per_s).ln(),
    };
    generic::likely_units(workload).into_iter().map(|units| mean(units.iter().map(log_slowdown)).exp()).collect()
}

/// For each row of `data`, each donor's prediction.
pub(crate) fn predict_all(sweep: &Sweep, data: &Dataset, donors: &[&KernelModel]) -> Vec<Vec<DonorPrediction>> {
    let donors: Vec<Donor> =
        donors.iter().map(|model| Donor::new(model, &sweep.workload, &data.variants, sweep.sheet.as_ref())).collect();
    let ask = |row: usize| {
        donors.iter().map(|donor| donor.predict(data.points.variant(row), data.points.sizes(row))).collect()
    };
    (0..data.count()).into_par_iter().with_min_len(512).map(ask).collect()
}
