//! What a sweep shows of a shape besides its latency: which kernels ran, and whether it cost nothing.

use crate::decision_tree::{self, Example};
use crate::error::TrainError;
use crate::params::TrainParams;
use kernelcast_features::KERNEL;
use kernelcast_features::size_bits;
use kernelcast_model::KernelModel;
use kernelcast_model::decision_tree::DecisionTree;
use kernelcast_sweep::Sweep;
use std::collections::{BTreeMap, BTreeSet};

/// A thin sweep's tree must hold up in this many folds of cross-validation.
const FOLDS: usize = 5;
/// The accuracy of the tree in those folds must be halfway between guessing among two kernels and knowing.
const MIN_ACCURACY: f64 = 0.75;

type Codes = Vec<Option<u16>>;

/// The labels that each configuration has had: by its codes, and the bits of its sizes.
#[derive(Default)]
struct Labelled<'a>(BTreeMap<(&'a Codes, Vec<u64>), BTreeSet<u16>>);

/// A tree that gives the kernels that the sweep ran for a configuration. It is empty if the other
/// categories decide that, or if the sweep shows no choice.
pub(crate) fn fit_kernel_tree(
    params: &TrainParams,
    sweep: &Sweep,
    model: &KernelModel,
) -> Result<DecisionTree, TrainError> {
    let Some(category) = sweep.workload.category_index(KERNEL) else { return Ok(DecisionTree::default()) };
    // Each variant's kernel, and its other codes.
    let mut codes = codes_by_variant(sweep, model);
    let kernels: Codes = codes.iter_mut().map(|codes| codes[category].take()).collect();
    let has_rival: Vec<bool> =
        codes.iter().map(|code| codes.iter().filter(|other| *other == code).count() > 1).collect();

    let mut labelled = Labelled::default();
    for (index, row) in sweep.rows.iter().enumerate() {
        let variant = row.variant as usize;
        if let Some(kernel) = kernels[variant].filter(|_| has_rival[variant] && row.latency_ms > 0.0) {
            labelled.add(&codes[variant], sweep.sizes(index), kernel);
        }
    }
    let examples = labelled.examples();

    // Where a sweep runs several kernels on most shapes, a shape with fewer is a hole, not a choice.
    let with_several = examples.iter().filter(|example| example.labels.len() > 1).count();
    if with_several * 2 > examples.len() {
        return Ok(DecisionTree::default());
    }
    // A thin sample seldom has two kernels on one shape, even where both run everywhere.
    if !model.grid.gridded && (with_several > 0 || !holds_in_cross_validation(params, &examples)?) {
        return Ok(DecisionTree::default());
    }
    decision_tree::fit(params, examples.iter().collect())
}

/// A tree that gives label 1 where the latencies were exactly zero. It is empty if the op's zeros are
/// failed measurements.
pub(crate) fn fit_no_cost_tree(
    params: &TrainParams,
    sweep: &Sweep,
    model: &KernelModel,
) -> Result<DecisionTree, TrainError> {
    if !sweep.workload.may_cost_nothing || sweep.rows.iter().all(|row| row.latency_ms > 0.0) {
        return Ok(DecisionTree::default());
    }
    let (codes, mut labelled) = (codes_by_variant(sweep, model), Labelled::default());
    for (index, row) in sweep.rows.iter().enumerate() {
        labelled.add(&codes[row.variant as usize], sweep.sizes(index), u16::from(row.latency_ms == 0.0));
    }
    decision_tree::fit(params, labelled.examples().iter().collect())
}

fn holds_in_cross_validation(params: &TrainParams, examples: &[Example]) -> Result<bool, TrainError> {
    let (folds, mut right) = (FOLDS, 0);
    for fold in 0..folds {
        let kept = (0..examples.len()).filter(|index| index % folds != fold).map(|index| &examples[index]);
        let tree = decision_tree::fit(params, kept.collect())?;
        for example in examples.iter().skip(fold).step_by(folds) {
            right += usize::from(tree.labels(&example.codes, &example.sizes) == example.labels);
        }
    }
    Ok(right as f64 >= MIN_ACCURACY * examples.len() as f64)
}

fn codes_by_variant(sweep: &Sweep, model: &KernelModel) -> Vec<Codes> {
    (0..sweep.variants.len()).map(|variant| model.encode(sweep.keys_of(variant)).codes).collect()
}

impl<'a> Labelled<'a> {
    fn add(&mut self, codes: &'a Codes, sizes: &[f64], label: u16) {
        self.0.entry((codes, size_bits(sizes))).or_default().insert(label);
    }

    fn examples(self) -> Vec<Example> {
        let mut examples = Vec::new();
        for ((codes, bits), labels) in self.0 {
            let sizes = bits.into_iter().map(f64::from_bits).collect();
            examples.push(Example { codes: codes.clone(), sizes, labels: labels.into_iter().collect() });
        }
        examples
    }
}
