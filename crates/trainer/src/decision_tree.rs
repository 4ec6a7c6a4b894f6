//! Grows a classification tree (CART, by Gini impurity) over configurations.
//!
//! linfa-trees misses splits below the root when values repeat, and breaks ties at random. So it
//! finds only one split at a time, between the commonest label and the rest, and we recurse.

use crate::error::TrainError;
use crate::params::TrainParams;
use crate::random::{Stream, sample};
use kernelcast_model::decision_tree::{Condition, DecisionTree, TreeNode};
use linfa::Dataset;
use linfa::traits::Fit;
use ndarray::{Array1, Array2};
use std::collections::{BTreeMap, BTreeSet};

/// Bounds a query's time.
const MAX_DEPTH: usize = 24;
/// linfa-trees counts in `f32`, and sorts every column for each split.
const MAX_ROWS_PER_SPLIT: usize = 4000;

pub(crate) struct Example {
    pub codes: Vec<Option<u16>>,
    pub sizes: Vec<f64>,
    /// Its class is this whole set.
    pub labels: Vec<u16>,
}

pub(crate) fn fit(params: &TrainParams, examples: Vec<&Example>) -> Result<DecisionTree, TrainError> {
    let mut tree = DecisionTree::default();
    if !examples.is_empty() {
        grow(params, examples, 0, &mut tree.nodes)?;
    }
    Ok(tree)
}

fn grow(
    params: &TrainParams,
    examples: Vec<&Example>,
    depth: usize,
    nodes: &mut Vec<TreeNode>,
) -> Result<(), TrainError> {
    let mut counts: BTreeMap<&[u16], usize> = BTreeMap::new();
    for example in &examples {
        *counts.entry(&example.labels).or_default() += 1;
    }
    let commonest = counts.iter().max_by_key(|(_, count)| **count).map_or(&[][..], |(labels, _)| labels);
    let may_split = counts.len() > 1 && depth < MAX_DEPTH;
    let split = if may_split { best_split(params, &examples, commonest)? } else { None };
    let Some(split) = split else {
        nodes.push(TreeNode::Leaf(commonest.to_vec()));
        return Ok(());
    };
    let (holding, others) = examples.into_iter().partition(|example| split.holds(&example.codes, &example.sizes));
    let index = nodes.len();
    nodes.push(TreeNode::Branching { split, otherwise: 0 });
    grow(params, holding, depth + 1, nodes)?;
    nodes[index] = TreeNode::Branching { split, otherwise: nodes.len() as u32 };
    grow(params, others, depth + 1, nodes)
}

/// The split that best separates the commonest class from the rest, if any does.
fn best_split(params: &TrainParams, all: &[&Example], commonest: &[u16]) -> Result<Option<Condition>, TrainError> {
    // Sampling each side on its own keeps a rare class in sight.
    let (common, rare): (Vec<&Example>, Vec<&Example>) = all.iter().partition(|example| example.labels == commonest);
    let (mut examples, mut rng) = (Vec::new(), params.rng(Stream::DecisionTreeRows));
    for side in [common, rare] {
        let chosen = sample(&mut rng, side.len(), MAX_ROWS_PER_SPLIT / 2);
        examples.extend(chosen.into_iter().map(|index| side[index]));
    }

    // The features are the sizes, then one for each value of each category.
    let mut values = BTreeSet::new();
    for example in &examples {
        values.extend((0u16..).zip(&example.codes).filter_map(|(category, code)| Some((category, (*code)?))));
    }
    let one_hot: Vec<Condition> =
        values.into_iter().map(|(category, code)| Condition::CategoryIs { category, code }).collect();
    let sizes = examples[0].sizes.len();
    let records = Array2::from_shape_fn((examples.len(), sizes + one_hot.len()), |(row, feature)| {
        let example = examples[row];
        if feature < sizes {
            example.sizes[feature]
        } else {
            one_hot[feature - sizes].holds(&example.codes, &[]).into()
        }
    });
    let targets: Array1<bool> = examples.iter().map(|example| example.labels == commonest).collect();
    let settings =
        linfa_trees::DecisionTree::params().max_depth(Some(1)).min_weight_split(1.0).min_impurity_decrease(1e-9);
    let (feature, threshold, gain) = settings.fit(&Dataset::new(records, targets))?.root_node().split();

    let split = if feature < sizes {
        // A kernel's limit is usually a measured round number, and includes it.
        let below =
            all.iter().map(|example| example.sizes[feature]).filter(|&size| size < threshold).fold(0.0, f64::max);
        Condition::SizeBelow { size: feature as u16, threshold: below.next_up() }
    } else {
        one_hot[feature - sizes]
    };
    let holding = all.iter().filter(|example| split.holds(&example.codes, &example.sizes)).count();
    Ok((gain > 0.0 && 0 < holding && holding < all.len()).then_some(split))
}

#[test]
fn learns_a_rule_on_a_grid_exactly_and_always_alike() {
    let grid = (1..=30).flat_map(|batch| (1..=28).map(move |length| [f64::from(batch), f64::from(length)]));
    let label = |sizes: &[f64]| if sizes[0] < 5.0 && sizes[1] < 7.0 { 0 } else { 1 + u16::from(sizes[1] > 20.0) };
    let examples: Vec<Example> =
        grid.map(|sizes| Example { codes: vec![], sizes: sizes.to_vec(), labels: vec![label(&sizes)] }).collect();
    let fit = || fit(&TrainParams::default(), examples.iter().collect()).unwrap();
    let tree = fit();
    assert!(examples.iter().all(|example| tree.labels(&[], &example.sizes) == example.labels));
    assert!((0..10).all(|_| fit() == tree));
}
