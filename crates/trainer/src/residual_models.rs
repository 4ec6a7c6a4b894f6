//! Sizes the residual models to a table, and fits them side by side.

use crate::error::TrainError;
use crate::gbdt::Gbdt;
use crate::mlp::Mlp;
use crate::random::{Rng, Stream, seeded};
use crate::trainer::Trainer;
use kernelcast_model::residual::{NARROW, ResidualModels, WIDE};
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

/// A fit to pseudo-labels trains its network for this share of the steps.
const DISTILLED_STEP_SHARE: f64 = 0.5;

/// How much a fit does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    Full,
    /// For pseudo-labels, which are smooth and have no suspect rows. It trains one network, briefly.
    Distilled,
    /// For a fold of cross-validation, which only has to show how large the errors are. It trains no network.
    Fold,
}

/// Fits the trees and the networks of `models`, whose features are chosen already. The targets are the
/// formula's log residuals.
pub(crate) fn fit(
    trainer: &Trainer,
    models: &mut ResidualModels,
    dataset: &DatasetBase<Array2<f32>, Array1<f32>>,
    feature_scales: &[f32],
    effort: Effort,
) -> Result<(), TrainError> {
    let (params, (rows, features)) = (trainer.params(), dataset.records.dim());
    if features == 0 {
        return Ok(());
    }
    let is_large = params.table.is_large(rows);

    let gbdt = Gbdt {
        params: &params.gbdt,
        blocks: if is_large { params.gbdt.large_blocks } else { params.gbdt.blocks },
        learning_rate: if is_large { params.gbdt.large_learning_rate } else { params.gbdt.learning_rate },
        rng: params.rng(Stream::Boosting),
    };

    let networks = match effort {
        Effort::Fold => 0,
        Effort::Full if !is_large => params.mlp.teachers,
        _ => 1,
    };
    if networks == 0 {
        models.tree_weight = 1.0;
    }
    let mlp = |index: usize| {
        // Seeds have 32 bits, so no two pairs of a seed and an index meet.
        let rng = seeded(params.table.seed | (index as u64) << 32, Stream::Network);
        let mut mlp = sized_network(trainer, rows, models, feature_scales, rng);
        if effort == Effort::Distilled && rows > params.table.small_rows {
            mlp.steps = (DISTILLED_STEP_SHARE * mlp.steps as f64) as usize;
        }
        mlp
    };

    let (trees, networks) = rayon::join(
        || gbdt.fit(dataset),
        || (0..networks).into_par_iter().map(|index| mlp(index).fit(dataset)).collect::<Result<_, _>>(),
    );
    models.trees = trees?;
    models.networks = networks?;
    Ok(())
}

/// How to train a network for a table of this many `rows`, on the features of `models`.
pub(crate) fn sized_network<'a>(
    trainer: &'a Trainer,
    rows: usize,
    models: &ResidualModels,
    feature_scales: &'a [f32],
    rng: Rng,
) -> Mlp<'a> {
    let (params, is_large) = (&trainer.params().mlp, trainer.params().table.is_large(rows));
    Mlp {
        trainer,
        width: if is_large { WIDE } else { NARROW },
        steps: (params.steps_per_root_row * (rows as f64).sqrt()).min(params.max_steps).max(params.min_steps) as usize,
        batch_size: if is_large { params.large_batch_size } else { params.batch_size },
        input_noise: params.input_noise,
        rng,
        scaled_features: models.scaled_features.len(),
        feature_scales,
    }
}
