//! Trains one multilayer perceptron with burn: Muon, under Huber's loss.
//!
//! Muon orthogonalises each layer's update. On these correlated features it needs a third of AdamW's steps. It also
//! learns faint differences between features, which extrapolate badly, so noise is added to the inputs.
//!
//! The first weights and the batches come from our own seeded generator, since burn's is global and
//! would make the result depend on the other threads.

use crate::error::TrainError;
use crate::random::Rng;
use crate::trainer::Trainer;
use burn::optim::decay::WeightDecayConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdjustLrFn, Muon, MuonConfig, MuonState, Optimizer};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Gradients, Tensor, TensorData};
use kernelcast_features::FailedCheck;
use kernelcast_model::residual::Network;
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2, Axis};
use rand::Rng as _;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

/// The first gradients say little.
const WARM_UP_STEPS: f64 = 10.0;
/// The output layer starts small, so that training starts from the formula.
const OUTPUT_GAIN: f64 = 0.1;
/// Drawing noise for each row would take longer than its step, so each takes a random stretch of this many numbers.
const NOISE_POOL: usize = 4096;

pub(crate) struct Mlp<'a> {
    pub trainer: &'a Trainer,
    pub width: usize,
    pub steps: usize,
    pub batch_size: usize,
    /// The deviation of the noise that is added to the scaled features.
    pub input_noise: f32,
    pub rng: Rng,
    /// How many of the features are scaled ones. The rest are one-hot.
    pub scaled_features: usize,
    /// What each feature is multiplied by, once it is centred.
    pub feature_scales: &'a [f32],
}

/// A dense layer with its optimiser. It has no bias: the first layer's is the weight of an input that is always 1, and
/// the later ones fit no better with one.
struct Layer {
    weights: Tensor<2>,
    optimiser: Muon,
    state: Option<MuonState<2>>,
    peak_learning_rate: f64,
}

impl Fit<Array2<f32>, Array1<f32>, TrainError> for Mlp<'_> {
    type Object = Network;

    fn fit(&self, dataset: &DatasetBase<Array2<f32>, Array1<f32>>) -> Result<Network, TrainError> {
        let params = &self.trainer.params().mlp;
        let (rows, features) = dataset.records.dim();
        let centres = dataset.records.mean_axis(Axis(0)).ok_or(linfa::Error::NotEnoughSamples)?;
        let mut inputs = Vec::with_capacity(rows * (features + 1));
        for record in dataset.records.rows() {
            let centred = record.iter().zip(&centres).map(|(value, centre)| value - centre);
            inputs.extend(centred.zip(self.feature_scales).map(|(value, scale)| value * scale));
            inputs.push(1.0);
        }
        // Targets are scaled to a mean size of a half.
        let target_scale =
            (2.0 * dataset.targets.iter().map(|target| target.abs()).sum::<f32>() / rows as f32).max(1e-6);
        let delta = params.huber_delta / 2.0;

        let (device, mut rng) = (Device::flex().autodiff(), self.rng.clone());
        let mut first = random_weights(features, self.width, 1.0, &mut rng);
        first.resize((features + 1) * self.width, 0.0);
        let hidden = random_weights(self.width, self.width, 1.0, &mut rng);
        let output = random_weights(self.width, 1, OUTPUT_GAIN, &mut rng);
        let mut layers = [
            self.layer(matrix(first, self.width, &device), params.first_learning_rate, params.iterations),
            self.layer(matrix(hidden, self.width, &device), params.hidden_learning_rate, params.iterations),
            // A single column is orthogonal already.
            self.layer(matrix(output, 1, &device), params.output_learning_rate, 0),
        ];

        let batch_size = self.batch_size.min(rows);
        let noise: Vec<f32> =
            (0..NOISE_POOL + features).map(|_| self.input_noise * rng.sample::<f32, _>(StandardNormal)).collect();
        let mut order: Vec<usize> = (0..rows).collect();
        for step in 0..self.steps {
            self.trainer.check_running()?;
            let step_in_epoch = step % (rows / batch_size);
            if step_in_epoch == 0 {
                order.shuffle(&mut rng);
            }
            let batch = &order[step_in_epoch * batch_size..][..batch_size];
            let mut x = Vec::with_capacity(batch_size * (features + 1));
            for &row in batch {
                x.extend_from_slice(&inputs[row * (features + 1)..][..features + 1]);
                let start = x.len() - features - 1;
                for (input, noise) in
                    x[start..][..self.scaled_features].iter_mut().zip(&noise[rng.gen_range(0..NOISE_POOL)..])
                {
                    *input += noise;
                }
            }
            let [first, hidden, output] = layers.each_ref().map(|layer| layer.weights.clone());
            let predicted = relu(relu(matrix(x, features + 1, &device).matmul(first)).matmul(hidden)).matmul(output);
            let y = matrix(batch.iter().map(|&row| dataset.targets[row] / target_scale).collect(), 1, &device);
            // This product has the gradient of Huber's loss, in fewer operations. Muon ignores its scale.
            let loss_slope = (predicted.clone().detach() - y).clamp(-delta, delta);
            let mut gradients = (predicted * loss_slope).sum().backward();
            let schedule = ((step + 1) as f64 / WARM_UP_STEPS).min(1.0) * (1.0 - step as f64 / self.steps as f64);
            layers = layers.map(|layer| layer.updated(&mut gradients, schedule));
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
fn random_weights(fan_in: usize, fan_out: usize, gain: f64, rng: &mut Rng) -> Vec<f32> {
    let std = gain / (fan_in as f64).sqrt();
    (0..fan_in * fan_out).map(|_| (std * rng.sample::<f64, _>(StandardNormal)) as f32).collect()
}

impl Layer {
    /// One step of the optimiser, at this share of the peak learning rate.
    fn updated(self, gradients: &mut Gradients, schedule: f64) -> Self {
        let Some(gradient) = self.weights.grad_remove(gradients) else { return self };
        let learning_rate = schedule * self.peak_learning_rate;
        let (weights, state) = self.optimiser.step(learning_rate, self.weights.inner(), gradient, self.state);
        Self { weights: Tensor::from_inner(weights).require_grad(), state, ..self }
    }
}

impl Mlp<'_> {
    /// `iterations` are those of Newton-Schulz, which orthogonalise an update.
    fn layer(&self, weights: Tensor<2>, peak_learning_rate: f64, iterations: usize) -> Layer {
        let params = &self.trainer.params().mlp;
        // burn multiplies the penalty by the learning rate, and all layers are to decay alike.
        let penalty = (params.weight_decay / peak_learning_rate) as f32;
        let optimiser = MuonConfig::new()
            .with_momentum(MomentumConfig { momentum: params.momentum, dampening: 0.0, nesterov: true })
            .with_weight_decay(Some(WeightDecayConfig { penalty }))
            .with_ns_steps(iterations)
            .with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW)
            .build();
        Layer { weights: weights.require_grad(), optimiser, state: None, peak_learning_rate }
    }

    /// Folds the scaling of the records and the targets into the weights.
    fn export(&self, layers: &[Layer; 3], centres: &Array1<f32>, target_scale: f32) -> Option<Network> {
        let [first, hidden, output] =
            layers.each_ref().map(|layer| layer.weights.clone().into_data().try_to_vec::<f32>().ok());
        let mut first = first?;
        let mut first_bias = first.split_off(centres.len() * self.width);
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
            hidden_weights: hidden?.into(),
            second_bias: vec![0.0; self.width].into(),
            output_weights: Vec::from_iter(output?.iter().map(|weight| weight * target_scale)).into(),
            output_bias: 0.0,
        })
    }
}
