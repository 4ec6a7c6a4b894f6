//! Chooses the model for each kernel. It reads only metadata, so that nothing is trained for a choice.

use super::device::{Device, is_same};
use crate::engines::ENGINES;
use crate::error::{DeploymentError, Result};
use crate::kernel::{Kernel, Wanted};
use crate::options::Options;
use kernelcast_features::names::fold;
use kernelcast_features::version::{release_distance, release_order};
use kernelcast_model::{Catalog, LoadError, Metadata};
use kernelcast_predictor::PrepareError;
use std::collections::{BTreeMap, BTreeSet};

/// A sweep with under this share of the largest one's configurations covers only a few models' shapes.
const MIN_SHARE_OF_LARGEST: f64 = 1.0 / 3.0;
/// Its sweeps are a library's, whichever framework they name.
const LIBRARY_OP: &str = "nccl";

/// How well a model suits, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    OtherDevice,
    OtherFramework,
    Exact,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// In the catalog.
    pub index: usize,
    pub id: String,
    pub device: String,
    pub fit: Fit,
    /// Whether its rows have the kernel's dtypes, and sizes on both sides of the kernel's.
    pub has_dtypes_and_sizes: bool,
    /// `None` for a library's sweep.
    pub version: Option<String>,
}

struct Candidate<'a> {
    index: usize,
    model: &'a Metadata,
    framework: String,
    /// `None` for a model of the device itself.
    device_distance: Option<f64>,
}

/// The models that may serve one device, by op.
pub struct Candidates<'a> {
    catalog: &'a Catalog,
    device: &'a Device,
    by_op: BTreeMap<&'a str, Vec<Candidate<'a>>>,
}

/// Chooses among them for one framework.
pub struct Chooser<'a> {
    candidates: &'a Candidates<'a>,
    /// Folded, and empty if no model has the device.
    pub framework: String,
    version: Option<String>,
}

impl<'a> Candidates<'a> {
    /// Another device's model needs a data sheet to be scaled by.
    pub fn new(catalog: &'a Catalog, device: &'a Device) -> Self {
        let (mut by_op, mut distances) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for (index, model) in catalog.metadata().enumerate() {
            let name = model.key.device.as_str();
            let distance = || if is_same(name, &device.name) { Some(None) } else { device.distance_to(name).map(Some) };
            if let Some(device_distance) = *distances.entry(name).or_insert_with(distance) {
                let candidate = Candidate { index, model, framework: fold(&model.key.framework), device_distance };
                by_op.entry(model.key.op.as_str()).or_default().push(candidate);
            }
        }
        Self { catalog, device, by_op }
    }

    /// One for each framework that the options allow, with the usual engines first.
    pub fn choosers(&'a self, options: &Options) -> Result<Vec<Chooser<'a>>> {
        let mut frameworks: Vec<String> =
            BTreeSet::from_iter(self.of_device().map(|model| &model.framework)).into_iter().cloned().collect();
        frameworks
            .sort_by_key(|framework| ENGINES.iter().position(|(name, _)| name == framework).unwrap_or(usize::MAX));
        if let Some(given) = &options.framework {
            frameworks = vec![self.known_framework(given)?];
        }
        if let Some(given) = &options.version {
            let distance = |model: &Candidate| release_distance(&model.model.key.version, given);
            let allowed = self.of_device().filter(|model| frameworks.contains(&model.framework));
            let nearest = allowed.min_by(|a, b| distance(a).total_cmp(&distance(b)));
            if nearest.is_some_and(|model| distance(model).is_infinite()) {
                return Err(DeploymentError::bad_option("version", given, "a release such as 0.24.0, or a sweep's"));
            }
            frameworks.retain(|framework| nearest.is_none_or(|model| model.framework == *framework));
        }
        if frameworks.is_empty() {
            frameworks.push(String::new());
        }
        let chooser = |framework: String| {
            let version = options.version.clone().or_else(|| self.fullest_version(&framework));
            Chooser { candidates: self, framework, version }
        };
        Ok(frameworks.into_iter().map(chooser).collect())
    }

    fn of_device(&self) -> impl Iterator<Item = &Candidate<'a>> {
        let is_engine_kernel = |model: &&Candidate| model.device_distance.is_none() && model.model.key.op != LIBRARY_OP;
        self.by_op.values().flatten().filter(is_engine_kernel)
    }

    fn known_framework(&self, given: &str) -> Result<String> {
        let mut known: BTreeSet<String> = self.catalog.metadata().map(|model| fold(&model.key.framework)).collect();
        known.extend(ENGINES.map(|(name, _)| name.to_owned()));
        let name = match fold(given).as_str() {
            "trt-llm" | "tensorrt-llm" | "tensorrt_llm" if !known.contains(&fold(given)) => "trtllm".to_owned(),
            name => name.to_owned(),
        };
        if known.contains(&name) || self.by_op.is_empty() {
            return Ok(name);
        }
        let (column, value, known) = ("framework".to_owned(), given.to_owned(), known.into_iter().collect());
        Err(PrepareError::Unknown { column, value, among: String::new(), known }.into())
    }

    /// The version with sweeps of the most ops, and the newest of such.
    fn fullest_version(&self, framework: &str) -> Option<String> {
        let mut ops = BTreeMap::<&str, usize>::new();
        for candidate in self.of_device().filter(|model| model.framework == framework) {
            *ops.entry(&candidate.model.key.version).or_default() += 1;
        }
        ops.into_iter()
            .max_by_key(|(version, ops)| (*ops, release_order(version)))
            .map(|(version, _)| version.to_owned())
    }
}

impl Chooser<'_> {
    /// `None` if only the data sheet can time the kernel.
    pub fn choose(&self, kernel: &Kernel) -> Result<Option<Choice>> {
        self.refuse_damaged(kernel.op)?;
        let mut models: Vec<&Candidate> = self.candidates.by_op.get(kernel.op).into_iter().flatten().collect();
        let has_all = |candidate: &Candidate, is_needed: fn(&Wanted) -> bool| {
            let mut needed = kernel.categories.iter().filter(|(_, wanted)| is_needed(wanted));
            needed.all(|category| has(candidate.model, category))
        };
        let covered = |candidate: &Candidate| kernel.sizes.iter().filter(|size| covers(candidate.model, size)).count();
        let distance = |candidate: &Candidate| match &self.version {
            Some(version) if candidate.model.key.op != LIBRARY_OP => {
                release_distance(&candidate.model.key.version, version)
            }
            _ => f64::INFINITY,
        };

        models.retain(|candidate| has_all(candidate, |wanted| matches!(wanted, Wanted::Mentions(_))));
        keep_best(&mut models, |candidate| candidate.device_distance.is_none());
        for category in kernel.categories.iter().filter(|(_, wanted)| !matches!(wanted, Wanted::Prefers(_))) {
            keep_best(&mut models, |candidate| has(candidate.model, category));
        }
        keep_best(&mut models, |candidate| -candidate.device_distance.unwrap_or(0.0));
        keep_best(&mut models, |candidate| self.suits_framework(&candidate.framework, kernel.op));
        let largest = models.iter().map(|candidate| candidate.model.configurations).max().unwrap_or(0);
        keep_best(&mut models, |candidate| {
            let is_full = candidate.model.configurations as f64 >= MIN_SHARE_OF_LARGEST * largest as f64;
            is_full || (distance(candidate) == 0.0 && covered(candidate) == kernel.sizes.len())
        });
        keep_best(&mut models, |candidate| -distance(candidate));
        keep_best(&mut models, |candidate| covered(candidate));
        keep_best(&mut models, |candidate| release_order(&candidate.model.key.version));

        Ok(models.first().map(|best| Choice {
            index: best.index,
            id: best.model.key.id(),
            device: best.model.key.device.clone(),
            fit: match (best.device_distance, self.suits_framework(&best.framework, kernel.op)) {
                (Some(_), _) => Fit::OtherDevice,
                (None, false) => Fit::OtherFramework,
                (None, true) => Fit::Exact,
            },
            has_dtypes_and_sizes: has_all(best, |wanted| matches!(wanted, Wanted::Dtype(_)))
                && covered(best) == kernel.sizes.len(),
            version: (kernel.op != LIBRARY_OP).then(|| best.model.key.version.clone()),
        }))
    }

    fn suits_framework(&self, framework: &str, op: &str) -> bool {
        op == LIBRARY_OP || framework == self.framework
    }

    /// No other model may answer in the place of one that is damaged.
    fn refuse_damaged(&self, op: &str) -> Result<()> {
        for file in self.candidates.catalog.unreadable() {
            let Some(key) = file.metadata.as_ref().map(|model| &model.key) else { continue };
            if key.op == op
                && is_same(&key.device, &self.candidates.device.name)
                && self.suits_framework(&fold(&key.framework), op)
            {
                return Err(PrepareError::from(LoadError::Skipped(file.error.clone())).into());
            }
        }
        Ok(())
    }
}

/// Keeps the items with the highest score.
pub fn keep_best<T, S: PartialOrd>(items: &mut Vec<T>, score: impl Fn(&T) -> S) {
    let best = items.iter().map(&score).reduce(|best, next| if next > best { next } else { best });
    items.retain(|item| Some(score(item)) == best);
}

fn has(model: &Metadata, (column, wanted): &(&str, Wanted)) -> bool {
    model.category(column).is_some_and(|seen| seen.values.iter().any(|value| wanted.accepts(&value.key)))
}

fn covers(model: &Metadata, (column, value): &(&str, u64)) -> bool {
    let range = model.sizes.iter().find(|range| range.column == *column);
    // Full attention has a window of 0, which a range has as its top end.
    range.is_some_and(|range| (range.low.min(range.high)..=range.high.max(range.low)).contains(&(*value as f64)))
}
