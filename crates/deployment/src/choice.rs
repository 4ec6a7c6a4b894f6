//! Finds the device, the framework, and the model for each kernel. It reads only metadata, and loads nothing.

use crate::error::DeploymentError;
use crate::kernel::Kernel;
use crate::options::Options;
use kernelcast_features::device::{self, DataSheet, Peak};
use kernelcast_features::names::fold;
use kernelcast_features::version::release_order;
use kernelcast_model::{Catalog, LoadError, Metadata};
use kernelcast_predictor::PrepareError;
use std::collections::BTreeSet;

/// A sweep with under this share of the largest one's configurations covers only a few models' shapes.
const MIN_SHARE_OF_LARGEST: f64 = 1.0 / 3.0;
/// Its sweeps are a library's, whichever framework they name.
const LIBRARY_OP: &str = "nccl";

#[derive(Clone)]
pub(crate) struct Chooser<'a> {
    catalog: &'a Catalog,
    pub device: String,
    pub sheet: DataSheet,
    /// Folded, and empty if no model has the device.
    pub framework: String,
    version: Option<String>,
}

/// How well a model suits, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    OtherDevice,
    OtherFramework,
    Own,
}

impl<'a> Chooser<'a> {
    /// One for each framework that the options allow.
    pub fn each_framework(catalog: &'a Catalog, options: &Options) -> Result<Vec<Self>, DeploymentError> {
        let device = find_device(catalog, options)?;
        let mut own = (0..catalog.ids().len()).zip(catalog.metadata()).filter(|(_, model)| is_device(model, &device));
        let of_model = || own.find_map(|(index, _)| catalog.model(index).ok()?.device_sheet());
        let Some(sheet) = options.sheet.or(device::find(&device).map(|known| known.sheet)).or_else(of_model) else {
            let known = device::KNOWN.iter().map(|known| known.system).collect();
            return Err(DeploymentError::UnknownDevice { device, known });
        };
        let mut frameworks = BTreeSet::new();
        for model in catalog.metadata().filter(|model| is_device(model, &device) && model.key.op != LIBRARY_OP) {
            frameworks.insert(fold(&model.key.framework));
        }
        if let Some(given) = &options.framework {
            require(catalog.metadata(), "framework", given)?;
            frameworks = [fold(given)].into();
        }
        if let Some(given) = &options.version {
            let own = || {
                catalog
                    .metadata()
                    .filter(|model| is_device(model, &device) && frameworks.contains(&fold(&model.key.framework)))
            };
            require(own(), "version", given)?;
            frameworks = own()
                .filter(|model| fold(&model.key.version) == fold(given))
                .map(|model| fold(&model.key.framework))
                .collect();
        }
        if frameworks.is_empty() {
            frameworks.insert(String::new());
        }
        let version = options.version.as_deref().map(fold);
        let chooser = |framework| Self { catalog, device: device.clone(), sheet, framework, version: version.clone() };
        Ok(frameworks.into_iter().map(chooser).collect())
    }

    pub fn fit(&self, model: &Metadata) -> Fit {
        if !is_device(model, &self.device) {
            Fit::OtherDevice
        } else if model.key.op == LIBRARY_OP || fold(&model.key.framework) == self.framework {
            Fit::Own
        } else {
            Fit::OtherFramework
        }
    }

    /// Of ops that can do one job: the first of those with the best model.
    pub fn best_op(&self, ops: &[&'static str]) -> &'static str {
        let fit = |op: &str| self.candidates(op).into_iter().map(|(_, model)| self.fit(model)).max();
        ops.iter().rev().copied().max_by_key(|op| fit(op)).unwrap_or_default()
    }

    /// Of the model that an op gets if it has every dtype. Empty if it gets none.
    pub fn framework_of(&self, op: &'static str) -> String {
        self.among(self.candidates(op), &[], &[]).map(|(_, model)| fold(&model.key.framework)).unwrap_or_default()
    }

    /// A kernel's model, and its index in the catalog.
    pub fn model_for(&self, kernel: &Kernel) -> Result<Option<(usize, &'a Metadata)>, PrepareError> {
        // No other model may answer in the place of one that is damaged.
        for file in self.catalog.unreadable() {
            if file.metadata.as_ref().is_some_and(|own| own.key.op == kernel.op && self.fit(own) == Fit::Own) {
                return Err(LoadError::Skipped(file.error.clone()).into());
            }
        }
        Ok(self.among(self.candidates(kernel.op), &kernel.categories, &kernel.sizes))
    }

    /// A donor needs a data sheet to be scaled by.
    fn candidates(&self, op: &str) -> Vec<(usize, &'a Metadata)> {
        let can_serve = |model: &Metadata| is_device(model, &self.device) || device::find(&model.key.device).is_some();
        self.catalog.metadata().enumerate().filter(|(_, model)| model.key.op == op && can_serve(model)).collect()
    }

    fn among(
        &self,
        mut models: Vec<(usize, &'a Metadata)>,
        categories: &[(&str, String)],
        sizes: &[(&str, u64)],
    ) -> Option<(usize, &'a Metadata)> {
        let has = |model: &Metadata, (column, value): &(&str, String)| {
            model.category(column).is_some_and(|seen| seen.has(value))
        };
        keep_best(&mut models, |model| is_device(model, &self.device));
        keep_best(&mut models, |model| categories.iter().filter(|wanted| has(model, wanted)).count());
        keep_best(&mut models, |model| -self.distance_of_device(model));
        keep_best(&mut models, |model| fold(&model.key.framework) == self.framework || model.key.op == LIBRARY_OP);
        keep_best(&mut models, |model| Some(fold(&model.key.version)) == self.version);
        let largest = models.iter().map(|(_, model)| model.configurations).max()?;
        keep_best(&mut models, |model| model.configurations as f64 >= MIN_SHARE_OF_LARGEST * largest as f64);
        keep_best(&mut models, |model| sizes.iter().filter(|wanted| covers(model, wanted)).count());
        keep_best(&mut models, |model| release_order(&model.key.version));
        models.first().copied()
    }

    /// How unlike a model's GPU is: the log ratios of bandwidth and of peak FLOPs.
    fn distance_of_device(&self, model: &Metadata) -> f64 {
        let Some(other) = device::find(&model.key.device).filter(|_| !is_device(model, &self.device)) else {
            return 0.0;
        };
        let rates = |sheet: &DataSheet| [sheet.memory_bytes_per_s, sheet.flops_per_s(Peak::Bfloat16)];
        rates(&self.sheet).into_iter().zip(rates(&other.sheet)).map(|(a, b)| (a / b).ln().abs()).sum()
    }
}

fn keep_best<T: PartialOrd>(models: &mut Vec<(usize, &Metadata)>, score: impl Fn(&Metadata) -> T) {
    let best = models.iter().map(|(_, model)| score(model)).reduce(|a, b| if b > a { b } else { a });
    models.retain(|(_, model)| Some(score(model)) == best);
}

fn covers(model: &Metadata, (column, value): &(&str, u64)) -> bool {
    let range = model.sizes.iter().find(|range| range.column == *column);
    // No window is 0, and lies at the top of its range.
    range.is_some_and(|range| (range.low.min(range.high)..=range.high.max(range.low)).contains(&(*value as f64)))
}

fn is_device(model: &Metadata, name: &str) -> bool {
    fold(&model.key.device) == fold(name)
        || device::find(name).is_some_and(|known| device::find(&model.key.device) == Some(known))
}

/// The full name of the device: a known one's, or else that of the only one that the words can mean.
fn find_device(catalog: &Catalog, options: &Options) -> Result<String, PrepareError> {
    let typed = &options.device;
    let full = |name: &str| device::find(name).map_or(name, |known| known.names[0]).to_owned();
    if device::find(typed).is_some()
        || options.sheet.is_some()
        || catalog.metadata().any(|model| is_device(model, typed))
    {
        return Ok(full(typed));
    }
    let matching =
        |names: &mut dyn Iterator<Item = &str>| names.filter(|name| device::can_mean(typed, name)).map(full).collect();
    let mut choices: BTreeSet<String> = matching(&mut catalog.metadata().map(|model| model.key.device.as_str()));
    if choices.is_empty() {
        choices = matching(&mut device::KNOWN.iter().map(|known| known.names[0]));
    }
    if choices.len() > 1 {
        return Err(PrepareError::Ambiguous { column: "device".to_owned(), choices: choices.into_iter().collect() });
    }
    Ok(choices.pop_first().unwrap_or_else(|| typed.clone()))
}

/// Refuses a part of a key that none of these models has, if there are any.
fn require<'a>(models: impl Iterator<Item = &'a Metadata>, column: &str, value: &str) -> Result<(), PrepareError> {
    let known: BTreeSet<String> = models.map(|model| fold(model.key.part(column))).collect();
    if known.is_empty() || known.contains(&fold(value)) {
        return Ok(());
    }
    let (column, value, known) = (column.to_owned(), value.to_owned(), known.into_iter().collect());
    Err(PrepareError::Unknown { column, value, among: String::new(), known })
}
