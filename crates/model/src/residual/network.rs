//! A multilayer perceptron with two hidden ReLU layers and one output.

use super::features::MAX_SCALED_FEATURES;
use crate::simd::Simd;
use crate::simd::kernels::{CHUNK, Chunk, Kernels};
use kernelcast_features::{FailedCheck, ensure};

/// The two widths of a hidden layer that have kernels.
pub const NARROW: usize = 32;
pub const WIDE: usize = 64;

/// Matrices are row-major, with one row for each value that enters the layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network {
    pub scaled_weights: Vec<f32>,
    pub one_hot_weights: Vec<f32>,
    pub first_bias: Vec<f32>,
    pub hidden_weights: Vec<f32>,
    pub second_bias: Vec<f32>,
    pub output_weights: Vec<f32>,
    pub output_bias: f32,
}

/// A network for one choice of categories: the one-hot features are folded into its first bias.
#[derive(Clone, Debug)]
pub(crate) struct CompiledNetwork {
    /// The first bias and matrix, the second bias and matrix, and the output's weights.
    chunks: Vec<Chunk>,
    scaled_features: usize,
    is_narrow: bool,
    output_bias: f32,
}

impl Network {
    pub(crate) fn compile(&self, one_hot: &[f32]) -> CompiledNetwork {
        let width = self.first_bias.len();
        let mut bias = self.first_bias.clone();
        for (weights, value) in self.one_hot_weights.chunks(width).zip(one_hot) {
            for (bias, weight) in bias.iter_mut().zip(weights) {
                *bias += value * weight;
            }
        }
        let parts = [&bias, &self.scaled_weights, &self.second_bias, &self.hidden_weights, &self.output_weights];
        CompiledNetwork {
            chunks: parts.into_iter().flat_map(|part| part.as_chunks().0).map(|&chunk| Chunk(chunk)).collect(),
            scaled_features: self.scaled_weights.len() / width,
            is_narrow: width == NARROW,
            output_bias: self.output_bias,
        }
    }

    pub(crate) fn validate(&self, scaled_features: usize, one_hot_features: usize) -> Result<(), FailedCheck> {
        let width = self.output_weights.len();
        ensure(matches!(width, NARROW | WIDE), "a network is 32 or 64 wide")?;
        let parts = [
            (&self.scaled_weights, scaled_features),
            (&self.one_hot_weights, one_hot_features),
            (&self.first_bias, 1),
            (&self.hidden_weights, width),
            (&self.second_bias, 1),
            (&self.output_weights, 1),
        ];
        for (values, rows) in parts {
            ensure(values.len() == rows * width, "a network's layers fit together")?;
            ensure(values.iter().all(|value| value.is_finite()), "a network's weights are finite")?;
        }
        ensure(self.output_bias.is_finite(), "a network's output bias is finite")
    }
}

impl CompiledNetwork {
    /// Adds `weight` times the network's output for each row of features to that row's sum.
    #[inline(always)]
    pub fn add_to(&self, sums: &mut [f32], weight: f32, rows: &[[f32; MAX_SCALED_FEATURES]], simd: Simd) {
        if !self.is_narrow {
            self.forward::<{ WIDE / CHUNK }, 1>(sums, weight, rows, simd);
        } else if rows.len().is_multiple_of(2) {
            // Two narrow rows at once share each load of a weight, and fill the registers.
            self.forward::<{ NARROW / CHUNK }, 2>(sums, weight, rows, simd);
        } else {
            self.forward::<{ NARROW / CHUNK }, 1>(sums, weight, rows, simd);
        }
    }

    /// For a network that is `C` chunks wide, `R` rows at a time.
    #[inline(always)]
    fn forward<const C: usize, const R: usize>(
        &self,
        sums: &mut [f32],
        weight: f32,
        rows: &[[f32; MAX_SCALED_FEATURES]],
        simd: Simd,
    ) {
        let (first, rest) = self.chunks.as_chunks::<C>().0.split_at(1 + self.scaled_features);
        let (second, output) = rest.split_at(1 + C * CHUNK);
        for (rows, sums) in rows.as_chunks::<R>().0.iter().zip(sums.as_chunks_mut::<R>().0) {
            let hidden = simd.dense::<C, R>(std::array::from_fn(|row| rows[row].as_slice()), first);
            let hidden = simd.dense::<C, R>(std::array::from_fn(|row| hidden[row].as_flattened()), second);
            for (values, sum) in hidden.iter().zip(sums) {
                *sum += weight * (self.output_bias + simd.dot(values, &output[0]));
            }
        }
    }
}

#[test]
fn every_instruction_set_agrees_with_a_plain_forward_pass() {
    use rand::{Rng, SeedableRng};
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(4);
    for width in [NARROW, WIDE] {
        let mut draw = |count: usize| (0..count).map(|_| rng.gen_range(-0.35..0.35)).collect::<Vec<f32>>();
        let network = Network {
            scaled_weights: draw(5 * width),
            one_hot_weights: draw(2 * width),
            first_bias: draw(width),
            hidden_weights: draw(width * width),
            second_bias: draw(width),
            output_weights: draw(width),
            output_bias: 0.5,
        };
        let layer = |values: &[f32], matrix: &[f32], bias: &[f32]| -> Vec<f32> {
            let unit = |unit: usize| (0..values.len()).map(|i| values[i] * matrix[i * width + unit]).sum::<f32>();
            (0..width).map(|index| (bias[index] + unit(index)).max(0.0)).collect()
        };
        let (scaled, one_hot) = (draw(5), vec![1.0, 0.25]);
        let first_matrix = [network.scaled_weights.as_slice(), &network.one_hot_weights].concat();
        let first = layer(&[scaled.as_slice(), &one_hot].concat(), &first_matrix, &network.first_bias);
        let second = layer(&first, &network.hidden_weights, &network.second_bias);
        let expected = 0.5 + second.iter().zip(&network.output_weights).map(|(a, b)| a * b).sum::<f32>();

        let rows = [std::array::from_fn(|index| scaled.get(index).copied().unwrap_or(9.0)); 2];
        for (simd, count) in Simd::available().flat_map(|simd| [(simd, 1), (simd, 2)]) {
            let mut sums = vec![0.0; count];
            simd.run(|simd| network.compile(&one_hot).add_to(&mut sums, 1.0, &rows[..count], simd));
            // The sums run in another order, and FMA rounds once where the plain pass rounds twice.
            assert!(sums.iter().all(|got| (got - expected).abs() < 1e-5), "{sums:?} {expected}");
        }
    }
}
