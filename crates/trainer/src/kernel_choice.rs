//! Decision trees for what a sweep shows of a shape: which kernels ran, and whether it cost nothing.
//!
//! linfa-trees misses splits below the root when values repeat, and breaks ties at random. So it
//! finds only one split at a time, between the commonest label and the rest, and we recurse.

use crate::error::TrainError;
use kernelcast_features::KERNEL;
use kernelcast_predictor::parts::{Choice, Chooser, Model};
use kernelcast_sweep::Sweep;
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_trees::DecisionTree;
use ndarray::{Array1, Array2};
use std::collections::{BTreeMap, BTreeSet};

const DEEPEST: usize = 24;
/// linfa-trees counts in `f32`, and sorts every column for each split.
const MOST_ROWS_PER_SPLIT: usize = 4000;

struct Example {
    levels: Vec<Option<u16>>,
    sizes: Vec<f64>,
    labels: Vec<u16>,
}

/// Tells the kernels that the sweep ran for a configuration. Empty if the other categories tell.
pub(crate) fn kernels(sweep: &Sweep, model: &Model) -> Result<Chooser, TrainError> {
    let Some(kernel) = sweep.workload.category_index(KERNEL) else { return Ok(Chooser::default()) };
    let (mut others, mut own) = (levels_by_variant(sweep, model), Vec::new());
    others.iter_mut().for_each(|levels| own.push(levels[kernel].take()));
    let contested: Vec<bool> =
        others.iter().map(|levels| others.iter().filter(|other| *other == levels).count() > 1).collect();
    let rows = sweep.rows.iter().enumerate().filter(|(_, row)| contested[row.variant as usize] && row.latency_ms > 0.0);
    let examples = examples(
        sweep,
        rows.filter_map(|(index, row)| Some((index, &others[row.variant as usize], own[row.variant as usize]?))),
    );

    // Where a sweep runs several kernels on most shapes, a shape with fewer is a hole, not a choice.
    let compared = examples.iter().filter(|example| example.labels.len() > 1).count();
    // A thin sample seldom has two kernels on one shape, even where both run everywhere.
    if compared * 2 > examples.len() || (!model.surface.gridded && (compared > 0 || !shapes_tell(&examples)?)) {
        return Ok(Chooser::default());
    }
    grow(&examples)
}

/// Whether a tree gets most labels right on examples that it was not grown from.
fn shapes_tell(examples: &[Example]) -> Result<bool, TrainError> {
    const FOLDS: usize = 5;
    /// Halfway between guessing among two kernels and knowing.
    const LEAST_RIGHT: f64 = 0.75;
    let mut right = 0;
    for fold in 0..FOLDS {
        let kept = examples.iter().enumerate().filter(|(index, _)| index % FOLDS != fold).map(|(_, example)| example);
        let (chooser, asked) = (grow(kept)?, examples.iter().skip(fold).step_by(FOLDS));
        right += asked.filter(|example| chooser.labels(&example.levels, &example.sizes) == example.labels).count();
    }
    Ok(right as f64 >= LEAST_RIGHT * examples.len() as f64)
}

/// Gives label 1 where the latencies were exactly zero. An op with terms of its own always costs
/// something, so its zeros are failed measurements.
pub(crate) fn no_cost(sweep: &Sweep, model: &Model) -> Result<Chooser, TrainError> {
    if !sweep.workload.generic || sweep.rows.iter().all(|row| row.latency_ms > 0.0) {
        return Ok(Chooser::default());
    }
    let levels = levels_by_variant(sweep, model);
    let rows = sweep.rows.iter().enumerate();
    grow(&examples(
        sweep,
        rows.map(|(index, row)| (index, &levels[row.variant as usize], u16::from(row.latency_ms == 0.0))),
    ))
}

fn levels_by_variant(sweep: &Sweep, model: &Model) -> Vec<Vec<Option<u16>>> {
    (0..sweep.variants.len()).map(|variant| model.setting(sweep.keys_of(variant)).levels).collect()
}

fn examples<'a>(sweep: &Sweep, rows: impl Iterator<Item = (usize, &'a Vec<Option<u16>>, u16)>) -> Vec<Example> {
    let mut labels: BTreeMap<_, BTreeSet<u16>> = BTreeMap::new();
    for (row, levels, label) in rows {
        labels.entry((levels, sweep.sizes(row).iter().map(|size| size.to_bits()).collect())).or_default().insert(label);
    }
    let example = |((levels, sizes), labels): ((&Vec<_>, Vec<u64>), BTreeSet<u16>)| Example {
        levels: levels.clone(),
        sizes: sizes.into_iter().map(f64::from_bits).collect(),
        labels: labels.into_iter().collect(),
    };
    labels.into_iter().map(example).collect()
}

fn grow<'a>(examples: impl IntoIterator<Item = &'a Example>) -> Result<Chooser, TrainError> {
    let (mut chooser, examples) = (Chooser::default(), Vec::from_iter(examples));
    if !examples.is_empty() {
        branch(examples, 0, &mut chooser.nodes)?;
    }
    Ok(chooser)
}

fn branch(examples: Vec<&Example>, depth: usize, nodes: &mut Vec<Choice>) -> Result<(), TrainError> {
    let mut counts: BTreeMap<&Vec<u16>, usize> = BTreeMap::new();
    examples.iter().for_each(|example| *counts.entry(&example.labels).or_default() += 1);
    let commonest =
        counts.iter().max_by_key(|(_, count)| **count).map(|(labels, _)| (*labels).clone()).unwrap_or_default();
    let question = if counts.len() > 1 && depth < DEEPEST { best_question(&examples, &commonest)? } else { None };
    let Some(mut question) = question else {
        nodes.push(Choice::Labels(commonest));
        return Ok(());
    };
    let (passing, failing) = examples.into_iter().partition(|example| passes(&question, example));
    let at = nodes.len();
    nodes.push(question.clone());
    branch(passing, depth + 1, nodes)?;
    if let Choice::SizeBelow { otherwise, .. } | Choice::LevelIs { otherwise, .. } = &mut question {
        *otherwise = nodes.len() as u32;
    }
    nodes[at] = question;
    branch(failing, depth + 1, nodes)
}

fn passes(question: &Choice, example: &Example) -> bool {
    match *question {
        Choice::SizeBelow { size, threshold, .. } => example.sizes[usize::from(size)] < threshold,
        Choice::LevelIs { category, level, .. } => example.levels[usize::from(category)] == Some(level),
        Choice::Labels(_) => true,
    }
}

/// A question that splits the examples in two, if any does.
fn best_question(all: &[&Example], commonest: &[u16]) -> Result<Option<Choice>, TrainError> {
    // Thinning each side on its own keeps a rare label in sight.
    let side = |common: bool| {
        let side: Vec<&Example> =
            all.iter().copied().filter(|example| (example.labels == commonest) == common).collect();
        kernelcast_features::Random::new(10)
            .sample(side.len(), MOST_ROWS_PER_SPLIT / 2)
            .into_iter()
            .map(move |index| side[index])
    };
    let examples: Vec<&Example> = side(true).chain(side(false)).collect();
    let sizes = examples[0].sizes.len();
    let levels = examples
        .iter()
        .flat_map(|example| (0u16..).zip(&example.levels).filter_map(|(category, level)| Some((category, (*level)?))));
    let levels: Vec<(u16, u16)> = levels.collect::<BTreeSet<_>>().into_iter().collect();
    let records = Array2::from_shape_fn((examples.len(), sizes + levels.len()), |(row, column)| {
        match column.checked_sub(sizes) {
            None => examples[row].sizes[column],
            Some(flag) => {
                f64::from(u8::from(examples[row].levels[usize::from(levels[flag].0)] == Some(levels[flag].1)))
            }
        }
    });
    let targets: Array1<bool> = examples.iter().map(|example| example.labels == commonest).collect();
    let stump = DecisionTree::params()
        .max_depth(Some(1))
        .min_weight_split(1.0)
        .min_impurity_decrease(1e-9)
        .fit(&Dataset::new(records, targets))?;
    let (column, threshold, gain) = stump.root_node().split();
    let question = match column.checked_sub(sizes) {
        Some(flag) => Choice::LevelIs { category: levels[flag].0, level: levels[flag].1, otherwise: 0 },
        None => {
            // A kernel's limit is usually a measured round number, and includes it.
            let below =
                all.iter().map(|example| example.sizes[column]).filter(|&size| size < threshold).fold(0.0, f64::max);
            Choice::SizeBelow { size: column as u16, threshold: below.next_up(), otherwise: 0 }
        }
    };
    let passing = all.iter().filter(|example| passes(&question, example)).count();
    Ok((gain > 0.0 && 0 < passing && passing < all.len()).then_some(question))
}

#[test]
fn learns_a_rule_on_a_grid_exactly_and_always_alike() {
    let grid = (1..=30).flat_map(|batch| (1..=28).map(move |length| [f64::from(batch), f64::from(length)]));
    let label = |sizes: &[f64]| if sizes[0] < 5.0 && sizes[1] < 7.0 { 0 } else { 1 + u16::from(sizes[1] > 20.0) };
    let examples: Vec<Example> =
        grid.map(|sizes| Example { levels: vec![], sizes: sizes.to_vec(), labels: vec![label(&sizes)] }).collect();
    let chooser = grow(&examples).unwrap();
    assert!(examples.iter().all(|example| chooser.labels(&[], &example.sizes) == example.labels));
    assert!((0..10).all(|_| grow(&examples).unwrap() == chooser));
}
