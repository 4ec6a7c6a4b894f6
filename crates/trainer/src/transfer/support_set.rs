//! The support set: the configurations that a transferred model should cover, which is all that the
//! donors measured. Those that the new device lacks later get pseudo-labels.

use crate::params::TrainParams;
use crate::random::Stream;
use kernelcast_features::{Category, CategoryValue, ColumnMap, KERNEL, size_bits};
use kernelcast_model::KernelModel;
use kernelcast_sweep::{Row, Sweep};
use rand::Rng;
use std::collections::{BTreeMap, BTreeSet};

/// The `line` of a row that nobody measured. A file's lines count from 1.
const UNMEASURED_LINE: u64 = 0;
/// Past this many pseudo-labels, whole curves are left out at random.
const MAX_PSEUDO_LABELS: usize = 150_000;

/// For each variant and the bits of its other sizes, the bits of its values along the size axis.
type Curves = BTreeMap<(usize, Vec<u64>), BTreeSet<u64>>;

/// One variant of one donor.
#[derive(Clone, Copy)]
struct DonorVariant<'a> {
    model: &'a KernelModel,
    variant: usize,
}

/// How a variant differs from a donor's. The kernel only breaks ties, since a device has its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Mismatch {
    categories: usize,
    kernel: bool,
}

pub(super) fn is_measured(row: &Row) -> bool {
    row.line != UNMEASURED_LINE
}

/// A latency from its logarithm, within the range that a table's latencies have.
pub(super) fn pseudo_label(log_ms: f64) -> f64 {
    log_ms.exp().clamp(1e-15, 1e15)
}

/// The sweep's own rows, and an unmeasured row of 1 ms for each other configuration of the donors.
/// With `new_variants_only`, there are none for categories that the sweep has.
pub(super) fn build(params: &TrainParams, sweep: &Sweep, donors: &[&KernelModel], new_variants_only: bool) -> Sweep {
    let mut offered = Vec::new();
    for &model in donors {
        offered.extend((0..model.domain.variants.len()).map(|variant| DonorVariant { model, variant }));
    }
    let mut variants = sweep.spelled_variants();
    for theirs in &offered {
        if !theirs.is_covered(sweep, &variants, !new_variants_only) {
            variants.push(theirs.spelled_for(sweep));
        }
    }

    // Each variant takes the grids of the donors' variants that are most like it, even for a new dtype.
    let mut curves = Curves::new();
    let first = if new_variants_only { sweep.variants.len() } else { 0 };
    for (variant, spellings) in variants.iter().enumerate().skip(first) {
        let mismatches: Vec<Mismatch> = offered.iter().map(|theirs| theirs.mismatch(sweep, spellings)).collect();
        let closest = mismatches.iter().min();
        for (theirs, _) in offered.iter().zip(&mismatches).filter(|(_, mismatch)| Some(*mismatch) == closest) {
            theirs.add_configurations(sweep, variant, &mut curves);
        }
    }
    let axis = sweep.workload.size_axis();
    for (index, row) in sweep.rows.iter().enumerate() {
        let sizes = sweep.sizes(index);
        curves.entry((row.variant as usize, size_bits(&sizes[..axis]))).or_default().remove(&sizes[axis].to_bits());
    }

    let kept_share = MAX_PSEUDO_LABELS as f64 / curves.values().map(BTreeSet::len).sum::<usize>() as f64;
    let (mut support, mut rng) = (sweep.clone(), params.rng(Stream::SupportSet));
    for ((variant, shape), along) in curves.into_iter().filter(|_| rng.gen_range(0.0..1.0) < kept_share) {
        for last in along {
            let sizes: Vec<f64> = shape.iter().copied().chain([last]).map(f64::from_bits).collect();
            support.push(Row { variant: variant as u32, file: 0, line: UNMEASURED_LINE, latency_ms: 1.0 }, &sizes);
        }
    }
    support.index_variants(&variants);
    support
}

impl<'a> DonorVariant<'a> {
    /// Its value in one of the sweep's categories, if the donor has that category.
    fn value(&self, category: &Category) -> Option<&'a CategoryValue> {
        let category = self.model.workload().category_index(&category.name)?;
        let code = self.model.domain.variants[self.variant][category];
        Some(&self.model.metadata.categories[category].values[usize::from(code)])
    }

    fn mismatch(&self, sweep: &Sweep, spellings: &[String]) -> Mismatch {
        let mut mismatch = Mismatch::default();
        for ((category, rules), spelling) in sweep.workload.categories.iter().zip(&sweep.spellings).zip(spellings) {
            let differs = self.value(category).is_some_and(|value| rules.key(&value.spelling) != rules.key(spelling));
            if category.name == KERNEL {
                mismatch.kernel = differs;
            } else {
                mismatch.categories += usize::from(differs);
            }
        }
        mismatch
    }

    /// Whether one of the `known` variants stands for it. One with another kernel does, but a `thin` sweep
    /// may simply have missed this variant of a kernel that it runs.
    fn is_covered(&self, sweep: &Sweep, known: &[Vec<String>], thin: bool) -> bool {
        let runs_this_kernel = sweep.workload.category_index(KERNEL).is_some_and(|kernel| {
            let theirs = self.value(&sweep.workload.categories[kernel]);
            theirs.is_some_and(|theirs| sweep.category_values[kernel].iter().any(|value| value.key == theirs.key))
        });
        let needs_same_kernel = sweep.rows.is_empty() || (thin && runs_this_kernel);
        known
            .iter()
            .any(|spellings| self.mismatch(sweep, spellings) <= Mismatch { categories: 0, kernel: !needs_same_kernel })
    }

    /// Its values in the sweep's categories.
    fn spelled_for(&self, sweep: &Sweep) -> Vec<String> {
        let mut spellings = Vec::new();
        for (category, values) in sweep.workload.categories.iter().zip(&sweep.category_values) {
            // A device with one kernel for everything so far probably has no other.
            let sole_kernel = values.first().filter(|_| category.name == KERNEL && values.len() == 1);
            let value = sole_kernel.or(self.value(category)).or(values.first());
            spellings.push(value.map(|value| value.spelling.clone()).unwrap_or_default());
        }
        spellings
    }

    /// Adds its measured configurations to the curves of one of the sweep's variants.
    fn add_configurations(&self, sweep: &Sweep, sweep_variant: usize, curves: &mut Curves) {
        let (workload, axis) = (&sweep.workload, sweep.workload.size_axis());
        let columns = ColumnMap::new(workload, self.model.workload());
        self.model.for_each_measured(self.variant, |theirs, _| {
            let mapped = columns.map_sizes(theirs).enumerate();
            let sizes: Vec<f64> = mapped.map(|(size, value)| value.unwrap_or_else(|| sweep.sizes(0)[size])).collect();
            if workload.sizes.iter().zip(&sizes).all(|(size, &value)| size.accepts(value)) {
                curves.entry((sweep_variant, size_bits(&sizes[..axis]))).or_default().insert(sizes[axis].to_bits());
            }
        });
    }
}
