//! The one network that a query runs, in the place of the trees and the networks that training has.
//!
//! By knowledge distillation, a student learns what several teachers predict together. Its examples also lie between
//! the rows, where a network that was fitted to the rows alone swings more than the teachers' mean does.

use crate::dataset::{Dataset, Points};
use crate::error::TrainError;
use crate::featuriser::{Featuriser, feature_matrix};
use crate::mlp::Mlp;
use crate::random::{Rng, Stream};
use crate::residual_models::sized_network;
use crate::trainer::Trainer;
use kernelcast_features::Workload;
use kernelcast_model::MeanFunction;
use kernelcast_model::residual::{Network, ResidualModels};
use linfa::DatasetBase;
use linfa::traits::Fit;
use rand::Rng as _;

/// A student has this many examples for each row, and at least `MIN_EXAMPLES`.
const EXAMPLES_PER_ROW: usize = 6;
const MIN_EXAMPLES: usize = 1000;
/// The share of an example's sizes that are moved, and how much of the way to the next tick they go at most.
const MOVED_SHARE: f64 = 0.5;
const MAX_MOVE: f64 = 0.6;
/// Its labels have no noise to overfit, so a student trains for this many times a teacher's steps.
const STEPS_OVER_TEACHER: usize = 2;

/// The residual models that a saved model has, in the place of those of `teachers`.
pub(crate) fn distil(
    trainer: &Trainer,
    teachers: &MeanFunction,
    data: &Dataset,
    feature_scales: &[f32],
) -> Result<ResidualModels, TrainError> {
    let (params, models) = (trainer.params(), &teachers.residual);
    let network = match &models.networks[..] {
        [] => return Ok(models.clone()),
        [lone] => scaled(lone, params.mlp.lone_network_share),
        _ => {
            let mut rng = params.rng(Stream::Student);
            let count = (EXAMPLES_PER_ROW * data.count()).max(MIN_EXAMPLES);
            let examples = between_rows(&data.points, &teachers.workload, count, &mut rng);
            let rows = Featuriser::new(teachers, &data.variants).rows(&examples);
            let labels = rows.iter().map(|row| row.residuals.blend(models.tree_weight)).collect();
            let teacher = sized_network(trainer, data.count(), models, feature_scales, rng);
            let student = Mlp { input_noise: 0.0, steps: STEPS_OVER_TEACHER * teacher.steps, ..teacher };
            student.fit(&DatasetBase::new(feature_matrix(&rows), labels))?
        }
    };
    Ok(ResidualModels { networks: vec![network], trees: Default::default(), tree_weight: 0.0, ..models.clone() })
}

/// A network that predicts this share of what `network` does.
fn scaled(network: &Network, share: f32) -> Network {
    let output_weights = Vec::from_iter(network.output_weights.values().map(|weight| share * weight)).into();
    Network { output_weights, output_bias: share * network.output_bias, ..network.clone() }
}

/// Random rows, each with some of its sizes moved part of the way to a neighbouring tick.
fn between_rows(rows: &Points, workload: &Workload, count: usize, rng: &mut Rng) -> Points {
    let ticks: Vec<Vec<f64>> = (0..workload.sizes.len()).map(|size| rows.ticks(workload, size)).collect();
    let mut points = Points::new(workload.sizes.len());
    for _ in 0..count {
        let row = rng.gen_range(0..rows.count());
        let mut sizes = rows.sizes(row).to_vec();
        for ((value, size), ticks) in sizes.iter_mut().zip(&workload.sizes).zip(&ticks) {
            let magnitude = size.magnitude(*value);
            let tick = ticks.partition_point(|&tick| tick < magnitude);
            let neighbour = ticks.get(if rng.r#gen() { tick + 1 } else { tick.wrapping_sub(1) });
            if let Some(neighbour) = neighbour.filter(|_| rng.gen_bool(MOVED_SHARE)) {
                let between = magnitude * (neighbour / magnitude).powf(rng.gen_range(0.0..MAX_MOVE));
                *value = size.value(if size.whole { between.round() } else { between });
            }
        }
        points.push(rows.variants[row], &sizes);
    }
    points
}
