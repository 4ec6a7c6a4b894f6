//! Another device's model, asked about this device's configurations.

use kernelcast_features::device::DataSheet;
use kernelcast_features::{KERNEL, Registers, Workload};
use kernelcast_predictor::parts::{Bound, Compiled, Model, typical_ms};

pub(super) struct Donor<'a> {
    model: &'a Model,
    to_own_sizes: SizeMap<'a>,
    /// For each of the sweep's variants, the kernels that could stand in for it.
    options: Vec<Vec<Stand>>,
}

struct Stand {
    bound: Bound,
    /// Its formula with the new device's peak rates.
    rescaled: Compiled,
}

/// What a donor expects of the new device.
#[derive(Clone, Copy, Default)]
pub(super) struct Opinion {
    /// Its own answer, scaled by the two data sheets.
    pub log_ms: f32,
    /// The part of that which its formula doesn't explain: the quirks of its kernels.
    pub quirk: f32,
}

/// Whether the sweep has every size that the donor's rows vary in.
pub(super) fn fits(model: &Model, workload: &Workload) -> bool {
    model.card.sizes.iter().all(|seen| seen.low == seen.high || workload.size_index(&seen.column).is_some())
}

/// Puts a sweep's sizes in a model's columns.
pub(super) struct SizeMap<'a> {
    model: &'a Model,
    /// For each of the model's sizes, the place of that column in the sweep.
    places: Vec<Option<usize>>,
}

impl<'a> SizeMap<'a> {
    pub fn new(model: &'a Model, workload: &Workload) -> Self {
        Self { model, places: model.card.sizes.iter().map(|seen| workload.size_index(&seen.column)).collect() }
    }

    pub fn apply(&self, sizes: &[f64]) -> Vec<f64> {
        let columns = self.places.iter().zip(&self.model.card.sizes).zip(&self.model.trend.workload.sizes);
        let own = columns.map(|((place, seen), size)| {
            place.map(|place| sizes[place]).filter(|&value| size.accepts(value)).unwrap_or(seen.low)
        });
        own.collect()
    }
}

impl<'a> Donor<'a> {
    /// `variants` has the level keys of each of the sweep's variants.
    pub fn new(model: &'a Model, workload: &Workload, variants: &[Vec<String>], sheet: Option<&DataSheet>) -> Self {
        let stand = |keys: Vec<String>| {
            let bound = model.bind(model.setting(keys));
            let mut rescaled = bound.compiled.clone();
            for (weights, ratio) in rescaled.weights.ms_per_unit.iter_mut().zip(slowdowns(model, &bound, sheet)) {
                weights.iter_mut().for_each(|weight| *weight *= ratio);
            }
            Stand { bound, rescaled }
        };
        let options =
            variants.iter().map(|keys| stand_ins(model, workload, keys).into_iter().map(stand).collect()).collect();
        Self { model, to_own_sizes: SizeMap::new(model, workload), options }
    }

    pub fn opinion(&self, variant: u32, sizes: &[f64]) -> Opinion {
        let (model, own) = (self.model, self.to_own_sizes.apply(sizes));
        let options = &self.options[variant as usize];
        let kernel = model.trend.workload.category_index(KERNEL);
        let ran = |stand: &&Stand| {
            let levels = &stand.bound.setting.levels;
            kernel
                .and_then(|kernel| levels[kernel])
                .is_some_and(|level| model.domain.kernels.labels(levels, &own).contains(&level))
        };
        let any_ran = options.iter().any(|stand| ran(&stand));
        let opinions = options.iter().filter(|stand| !any_ran || ran(stand)).map(|stand| {
            let formula =
                |compiled| model.trend.cost(compiled, own.as_chunks().0, &mut Registers::<1>::default()).log_ms[0];
            let quirk = model.answer(&stand.bound, &own).0.latency_ms.ln() as f32 - formula(&stand.bound.compiled);
            Opinion { log_ms: formula(&stand.rescaled) + quirk, quirk }
        });
        opinions.min_by(|a, b| a.log_ms.total_cmp(&b.log_ms)).unwrap_or_default()
    }
}

/// The donor's settings for one of the sweep's variants: with the same kernel if it ran that one,
/// and else with each kernel that it ran for such categories.
fn stand_ins(model: &Model, workload: &Workload, keys: &[String]) -> Vec<Vec<String>> {
    let seen = &model.card.categories;
    let wanted: Vec<Option<&String>> =
        seen.iter().map(|seen| workload.category_index(&seen.column).map(|category| &keys[category])).collect();
    let levels = seen.iter().zip(&wanted).map(|(seen, key)| seen.position(key.filter(|_| seen.column != KERNEL)?));
    let closest = model
        .closest_variants(&levels.collect::<Vec<_>>())
        .into_iter()
        .map(|variant| model.variant_setting(variant).keys);
    let settle = |own: Vec<String>| -> Vec<String> {
        own.into_iter()
            .zip(seen)
            .zip(&wanted)
            .map(|((own, seen), wanted)| wanted.filter(|_| seen.column != KERNEL).cloned().unwrap_or(own))
            .collect()
    };
    let mut settings: Vec<Vec<String>> = closest.map(settle).collect();
    let same_kernel = |keys: &Vec<String>| {
        model.trend.workload.category_index(KERNEL).is_some_and(|kernel| Some(&keys[kernel]) == wanted[kernel])
    };
    if settings.iter().any(same_kernel) {
        settings.retain(same_kernel);
    }
    settings.sort();
    settings.dedup();
    settings
}

/// For each term, how many times longer the new device should take, going by the data sheets.
fn slowdowns(model: &Model, bound: &Bound, sheet: Option<&DataSheet>) -> Vec<f64> {
    let (own, workload) = (&model.trend.sheet, &model.trend.workload);
    let Some(sheet) = sheet.filter(|_| model.trend.sheet_is_known) else { return Vec::new() };
    if !workload.generic {
        let [new, old] = [sheet, own].map(|sheet| typical_ms(workload, sheet, &bound.setting.keys));
        return new.iter().zip(old).map(|(new, old)| new / old).collect();
    }
    // A generic term has no unit. Below a cube it is taken for traffic, and the steepest above that for
    // arithmetic. Any between may be either, as padded tiles are, and get the mean of both.
    let [small, doubled] = [2.0, 4.0].map(|size| bound.compiled.program.run_one(&vec![size; workload.sizes.len()]));
    let powers: Vec<f64> =
        workload.terms.iter().map(|term| (doubled(term.count) / small(term.count)).log2().round()).collect();
    let traffic = own.memory_bytes_per_s / sheet.memory_bytes_per_s;
    let arithmetic = own.flops_per_s[0] / sheet.flops_per_s[0];
    let slowdown = |&power: &f64| match power {
        3.0.. if powers.iter().any(|&other| other > power) => (traffic * arithmetic).sqrt(),
        3.0.. => arithmetic,
        _ => traffic,
    };
    powers.iter().map(slowdown).collect()
}

/// How unlike two devices are: 0 for equal sheets, about 1 between generations.
pub(super) fn unlikeness(a: &DataSheet, b: &DataSheet) -> f64 {
    0.5 * (a.memory_bytes_per_s / b.memory_bytes_per_s).ln().abs() + (a.flops_per_s[0] / b.flops_per_s[0]).ln().abs()
}
