//! Trains one network with burn. Its weights and batches come from our own seeded generator, since
//! burn's is global and would make the result depend on the other threads.

use crate::error::TrainError;
use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::optim::{AdamWConfig, GradientsParams};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor, TensorData};
use kernelcast_features::Random;
use kernelcast_predictor::parts::Network;
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2, Axis};
use std::sync::atomic::{AtomicBool, Ordering};

const PEAK_RATE: f64 = 0.016;
const WARM_UP_STEPS: f64 = 30.0;
/// Huber's knee, as a share of the targets' scale.
const KNEE: f32 = 0.15;

pub(crate) struct NetworkTraining<'a> {
    pub width: usize,
    pub steps: usize,
    pub batch: usize,
    pub seed: u64,
    /// How many of the columns are inputs. The rest are flags.
    pub inputs: usize,
    pub scales: &'a [f32],
    pub stop: &'a AtomicBool,
}

#[derive(Module, Debug)]
struct Layers {
    first: Linear,
    second: Linear,
    output: Linear,
}

impl Fit<Array2<f32>, Array1<f32>, TrainError> for NetworkTraining<'_> {
    type Object = Network;

    fn fit(&self, dataset: &DatasetBase<Array2<f32>, Array1<f32>>) -> Result<Network, TrainError> {
        let (rows, columns) = dataset.records.dim();
        let centres = dataset.records.mean_axis(Axis(0)).ok_or(linfa::Error::NotEnoughSamples)?;
        let records = (&dataset.records - &centres) * ndarray::aview1(self.scales);
        let target_scale =
            (2.0 * dataset.targets.iter().map(|target| target.abs()).sum::<f32>() / rows as f32).max(1e-6);

        let device = Device::flex().autodiff();
        let tensor = |values: Vec<f32>, width: usize| {
            Tensor::<2>::from_data(TensorData::new(values.clone(), [values.len() / width, width]), &device)
        };
        let mut random = Random::new(self.seed);
        let mut linear = |inputs: usize, outputs: usize, gain: f64| Linear {
            weight: Param::from_tensor(tensor(
                (0..inputs * outputs).map(|_| (random.normal() * gain / (inputs as f64).sqrt()) as f32).collect(),
                outputs,
            )),
            bias: Some(Param::from_tensor(Tensor::zeros([outputs], &device))),
        };
        let mut layers = Layers {
            first: linear(columns, self.width, 1.0),
            second: linear(self.width, self.width, 1.0),
            output: linear(self.width, 1, 0.1),
        };
        let mut optimizer = AdamWConfig::new().with_beta_2(0.99).with_epsilon(1e-7).with_weight_decay(0.02).init();

        let batch = self.batch.min(rows);
        let mut order: Vec<usize> = (0..rows).collect();
        for step in 0..self.steps {
            if self.stop.load(Ordering::Relaxed) {
                return Err(TrainError::Stopped);
            }
            let place = step % (rows / batch);
            if place == 0 {
                random.shuffle(&mut order);
            }
            let chosen = &order[place * batch..][..batch];
            let x = tensor(chosen.iter().flat_map(|&row| records.row(row)).copied().collect(), columns);
            let y = tensor(chosen.iter().map(|&row| dataset.targets[row] / target_scale).collect(), 1);
            let predicted = layers.output.forward(relu(layers.second.forward(relu(layers.first.forward(x)))));
            // This product has the gradient of Huber's loss, in fewer operations.
            let pull = (predicted.clone().detach() - y).clamp(-KNEE, KNEE) / (KNEE * batch as f32);
            let gradients = GradientsParams::from_grads((predicted * pull).sum().backward(), &layers);
            let schedule = ((step + 1) as f64 / WARM_UP_STEPS).min(1.0) * (1.0 - step as f64 / self.steps as f64);
            layers = optimizer.step(PEAK_RATE * schedule, layers, gradients);
        }
        self.export(&layers, &centres, target_scale).ok_or(TrainError::Diverged { part: "network" })
    }
}

impl NetworkTraining<'_> {
    /// Folds the scaling of the records and the targets into the weights.
    fn export(&self, layers: &Layers, centres: &Array1<f32>, target_scale: f32) -> Option<Network> {
        let weights = |layer: &Linear| layer.weight.val().into_data().try_to_vec::<f32>().ok();
        let bias = |layer: &Linear| layer.bias.as_ref()?.val().into_data().try_to_vec::<f32>().ok();
        let (mut first, mut first_bias) = (weights(&layers.first)?, bias(&layers.first)?);
        for ((row, scale), centre) in first.chunks_mut(self.width).zip(self.scales).zip(centres) {
            for (weight, bias) in row.iter_mut().zip(&mut first_bias) {
                *weight *= scale;
                *bias -= *weight * centre;
            }
        }
        Some(Network {
            from_flags: first.split_off(self.inputs * self.width),
            from_inputs: first,
            first_bias,
            hidden: weights(&layers.second)?,
            second_bias: bias(&layers.second)?,
            output: weights(&layers.output)?.iter().map(|weight| weight * target_scale).collect(),
            output_bias: bias(&layers.output)?.first()? * target_scale,
        })
    }
}
