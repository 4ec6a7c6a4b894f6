//! Trains one multilayer perceptron with burn: AdamW, under Huber's loss.
//!
//! Its first weights and its batches come from our own seeded generator, since burn's is global and
//! would make the result depend on the other threads.

use crate::error::TrainError;
use crate::random::Rng;
use crate::trainer::Trainer;
use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::optim::{AdamWConfig, GradientsParams};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor, TensorData};
use kernelcast_features::FailedCheck;
use kernelcast_model::residual::Network;
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2, Axis};
use rand::Rng as _;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

/// Adam's first estimates of the gradients' size are rough.
const WARM_UP_STEPS: f64 = 30.0;
/// A short memory, for a short training.
const BETA_2: f32 = 0.99;
/// Keeps Adam's division finite in single precision.
const EPSILON: f32 = 1e-7;
/// The output layer starts small, so that training starts from the formula.
const OUTPUT_GAIN: f64 = 0.1;

pub(crate) struct Mlp<'a> {
    pub trainer: &'a Trainer,
    pub width: usize,
    pub steps: usize,
    pub batch_size: usize,
    pub rng: Rng,
    /// How many of the features are scaled ones. The rest are one-hot.
    pub scaled_features: usize,
    /// What each feature is multiplied by, once it is centred.
    pub feature_scales: &'a [f32],
}

#[derive(Module, Debug)]
struct Layers {
    first: Linear,
    second: Linear,
    output: Linear,
}

impl Fit<Array2<f32>, Array1<f32>, TrainError> for Mlp<'_> {
    type Object = Network;

    fn fit(&self, dataset: &DatasetBase<Array2<f32>, Array1<f32>>) -> Result<Network, TrainError> {
        let params = &self.trainer.params().mlp;
        let (rows, features) = dataset.records.dim();
        let centres = dataset.records.mean_axis(Axis(0)).ok_or(linfa::Error::NotEnoughSamples)?;
        let records = (&dataset.records - &centres) * ndarray::aview1(self.feature_scales);
        let records: Vec<f32> = records.into_iter().collect();
        // Targets are scaled to a mean size of a half.
        let target_scale =
            (2.0 * dataset.targets.iter().map(|target| target.abs()).sum::<f32>() / rows as f32).max(1e-6);
        let delta = params.huber_delta / 2.0;

        let (device, mut rng) = (Device::flex().autodiff(), self.rng.clone());
        let mut layers = Layers {
            first: random_layer(features, self.width, 1.0, &mut rng, &device),
            second: random_layer(self.width, self.width, 1.0, &mut rng, &device),
            output: random_layer(self.width, 1, OUTPUT_GAIN, &mut rng, &device),
        };
        let config = AdamWConfig::new().with_beta_2(BETA_2).with_epsilon(EPSILON);
        let mut optimiser = config.with_weight_decay(params.weight_decay).init();

        let batch_size = self.batch_size.min(rows);
        let mut order: Vec<usize> = (0..rows).collect();
        for step in 0..self.steps {
            self.trainer.check_running()?;
            let step_in_epoch = step % (rows / batch_size);
            if step_in_epoch == 0 {
                order.shuffle(&mut rng);
            }
            let batch = &order[step_in_epoch * batch_size..][..batch_size];
            let mut x = Vec::with_capacity(batch_size * features);
            for &row in batch {
                x.extend_from_slice(&records[row * features..][..features]);
            }
            let x = matrix(x, features, &device);
            let y = matrix(batch.iter().map(|&row| dataset.targets[row] / target_scale).collect(), 1, &device);
            let predicted = layers.output.forward(relu(layers.second.forward(relu(layers.first.forward(x)))));
            // This product has the gradient of Huber's loss, in fewer operations.
            let loss_slope = (predicted.clone().detach() - y).clamp(-delta, delta) / (delta * batch_size as f32);
            let gradients = GradientsParams::from_grads((predicted * loss_slope).sum().backward(), &layers);
            let schedule = ((step + 1) as f64 / WARM_UP_STEPS).min(1.0) * (1.0 - step as f64 / self.steps as f64);
            layers = optimiser.step(params.learning_rate * schedule, layers, gradients);
        }
        let network = self.export(&layers, &centres, target_scale);
        Ok(network.ok_or(FailedCheck { condition: "a network's weights are single-precision numbers" })?)
    }
}

fn matrix(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let shape = [values.len() / width, width];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// LeCun's normal initialisation, times `gain`.
fn random_layer(fan_in: usize, fan_out: usize, gain: f64, rng: &mut Rng, device: &Device) -> Linear {
    let std = gain / (fan_in as f64).sqrt();
    let weights = (0..fan_in * fan_out).map(|_| (std * rng.sample::<f64, _>(StandardNormal)) as f32).collect();
    Linear {
        weight: Param::from_tensor(matrix(weights, fan_out, device)),
        bias: Some(Param::from_tensor(Tensor::zeros([fan_out], device))),
    }
}

impl Mlp<'_> {
    /// Folds the scaling of the records and the targets into the weights.
    fn export(&self, layers: &Layers, centres: &Array1<f32>, target_scale: f32) -> Option<Network> {
        let weights = |layer: &Linear| layer.weight.val().into_data().try_to_vec::<f32>().ok();
        let bias = |layer: &Linear| layer.bias.as_ref()?.val().into_data().try_to_vec::<f32>().ok();
        let (mut first, mut first_bias) = (weights(&layers.first)?, bias(&layers.first)?);
        for ((row, scale), centre) in first.chunks_mut(self.width).zip(self.feature_scales).zip(centres) {
            for (weight, bias) in row.iter_mut().zip(&mut first_bias) {
                *weight *= scale;
                *bias -= *weight * centre;
            }
        }
        Some(Network {
            one_hot_weights: first.split_off(self.scaled_features * self.width).into(),
            scaled_weights: first.into(),
            first_bias: first_bias.into(),
            hidden_weights: weights(&layers.second)?.into(),
            second_bias: bias(&layers.second)?.into(),
            output_weights: Vec::from_iter(weights(&layers.output)?.iter().map(|weight| weight * target_scale)).into(),
            output_bias: bias(&layers.output)?.first()? * target_scale,
        })
    }
}
