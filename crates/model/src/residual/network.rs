//! A multilayer perceptron with two hidden ReLU layers and one output.

use super::weights::Weights;
use crate::simd::kernels::{CHUNK, Chunk, Kernels};
use crate::simd::{Simd, with_kernels};
use kernelcast_features::{FailedCheck, ensure};

/// The two widths of a hidden layer that have kernels.
pub const NARROW: usize = 32;
pub const WIDE: usize = 64;

/// Matrices are row-major, with one row for each value that enters the layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network {
    pub scaled_weights: Weights,
    pub one_hot_weights: Weights,
    pub first_bias: Weights,
    pub hidden_weights: Weights,
    pub second_bias: Weights,
    pub output_weights: Weights,
    pub output_bias: f32,
}

impl Network {
    /// The first bias, with the one-hot features folded in.
    ///
    /// Fixed sizes stay inputs. Folding them saves no measurable time, and changes the order of the sums, so
    /// that an answer's last bits depend on which sizes its query fixed.
    pub(crate) fn folded_bias(&self, one_hot: &[f32]) -> Weights {
        let mut bias: Vec<f32> = self.first_bias.values().collect();
        let weights: Vec<f32> = self.one_hot_weights.values().collect();
        for (row, value) in weights.chunks(bias.len()).zip(one_hot) {
            for (bias, weight) in bias.iter_mut().zip(row) {
                *bias += value * weight;
            }
        }
        bias.into()
    }

    /// The output for the query in one lane of the scaled features.
    #[inline(always)]
    pub(crate) fn predict<const N: usize>(
        &self,
        folded_bias: &Weights,
        inputs: &[[f32; N]],
        lane: usize,
        simd: Simd,
    ) -> f32 {
        if self.is_narrow() {
            with_kernels!(simd, kernels => self.forward::<{ NARROW / CHUNK }, N, _>(folded_bias, inputs, lane, kernels))
        } else {
            with_kernels!(simd, kernels => self.forward::<{ WIDE / CHUNK }, N, _>(folded_bias, inputs, lane, kernels))
        }
    }

    /// Whether a layer is too short to fill a wide row.
    #[inline(always)]
    fn is_narrow(&self) -> bool {
        self.output_weights.rows::<{ WIDE / CHUNK }>().is_empty()
    }

    /// For a network that is `C` chunks wide.
    #[inline(always)]
    fn forward<const C: usize, const N: usize, K: Kernels>(
        &self,
        folded_bias: &Weights,
        inputs: &[[f32; N]],
        lane: usize,
        simd: K,
    ) -> f32 {
        let first: [Chunk; C] =
            dense(inputs, |input| input[lane], self.scaled_weights.rows(), &folded_bias.rows()[0], simd);

        let (weights, bias) = (&self.hidden_weights.rows()[..C * CHUNK], &self.second_bias.rows()[0]);
        let mut units = [[0.0; CHUNK]; C];
        for chunk in 0..C {
            units[chunk] = first[chunk].0;
        }
        // Skipping the units at 0 saves reading most weights, but ends in a branch that is guessed badly.
        let second: [Chunk; C] = if C * CHUNK > NARROW {
            let mut layer = LayerSums::new(bias, simd);
            for unit in active_units(&first, simd) {
                layer.add(units.as_flattened()[unit % (C * CHUNK)], &weights[unit % (C * CHUNK)]);
            }
            layer.relu()
        } else {
            dense(units.as_flattened(), |unit| *unit, weights, bias, simd)
        };
        let mut sums = simd.splat(0.0);
        for (values, weights) in second.iter().zip(&self.output_weights.rows::<C>()[0]) {
            sums = simd.multiply_add(simd.load(values), simd.load(weights), sums);
        }
        self.output_bias + simd.sum(sums)
    }

    pub(crate) fn validate(&self, scaled_features: usize, one_hot_features: usize) -> Result<(), FailedCheck> {
        let width = self.output_weights.values().count();
        ensure(matches!(width, NARROW | WIDE), "a network is 32 or 64 wide")?;
        let parts = [
            (&self.scaled_weights, scaled_features),
            (&self.one_hot_weights, one_hot_features),
            (&self.first_bias, 1),
            (&self.hidden_weights, width),
            (&self.second_bias, 1),
            (&self.output_weights, 1),
        ];
        for (weights, rows) in parts {
            ensure(weights.values().count() == rows * width, "a network's layers fit together")?;
            ensure(weights.values().all(f32::is_finite), "a network's weights are finite")?;
        }
        ensure(self.output_bias.is_finite(), "a network's output bias is finite")
    }
}

/// The indices of the units above 0.
#[inline(always)]
fn active_units<K: Kernels>(layer: &[Chunk], simd: K) -> impl Iterator<Item = usize> {
    let mut active = 0u64;
    for (index, chunk) in layer.iter().enumerate() {
        active |= u64::from(simd.positive(chunk)) << (index * CHUNK);
    }
    std::iter::from_fn(move || {
        let unit = (active != 0).then_some(active.trailing_zeros() as usize % WIDE)?;
        active &= active - 1;
        Some(unit)
    })
}

/// A dense ReLU layer.
#[inline(always)]
fn dense<const C: usize, K: Kernels, T>(
    inputs: &[T],
    value: impl Fn(&T) -> f32,
    weights: &[[Chunk; C]],
    bias: &[Chunk; C],
    simd: K,
) -> [Chunk; C] {
    let mut layer = LayerSums::new(bias, simd);
    let ((pairs, last), (row_pairs, last_row)) = (inputs.as_chunks(), weights.as_chunks());
    for ([a, b], [row_a, row_b]) in pairs.iter().zip(row_pairs) {
        layer.add(value(a), row_a);
        layer.add(value(b), row_b);
    }
    if let ([input], [row]) = (last, last_row) {
        layer.add(value(input), row);
    }
    layer.relu()
}

/// A layer's sums so far. Where the registers hold two sets, they take turns, so that neither waits for its last
/// multiply-add.
struct LayerSums<const C: usize, K: Kernels> {
    next: [K::Vector; C],
    other: [K::Vector; C],
    simd: K,
}

impl<const C: usize, K: Kernels> LayerSums<C, K> {
    #[inline(always)]
    fn new(bias: &[Chunk; C], simd: K) -> Self {
        let mut sums = Self { next: [simd.splat(0.0); C], other: [simd.splat(0.0); C], simd };
        for (sum, bias) in sums.next.iter_mut().zip(bias) {
            *sum = simd.load(bias);
        }
        sums
    }

    #[inline(always)]
    fn add(&mut self, input: f32, weights: &[Chunk; C]) {
        let simd = self.simd;
        for (sum, weights) in self.next.iter_mut().zip(weights) {
            *sum = simd.multiply_add(simd.splat(input), simd.load(weights), *sum);
        }
        if 2 * C <= K::CHUNKS_IN_REGISTERS {
            (self.next, self.other) = (self.other, self.next);
        }
    }

    #[inline(always)]
    fn relu(self) -> [Chunk; C] {
        let (simd, mut outputs) = (self.simd, [Chunk::default(); C]);
        for (chunk, output) in outputs.iter_mut().enumerate() {
            *output = simd.relu(simd.multiply_add(self.other[chunk], simd.splat(1.0), self.next[chunk]));
        }
        outputs
    }
}

#[test]
fn every_instruction_set_agrees_with_a_plain_forward_pass() {
    use rand::{Rng, SeedableRng};
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(4);
    for width in [NARROW, WIDE].repeat(10) {
        let mut draw = |count: usize| (0..count).map(|_| rng.gen_range(-0.35..0.35)).collect::<Vec<f32>>();
        let network = Network {
            scaled_weights: draw(5 * width).into(),
            one_hot_weights: draw(2 * width).into(),
            first_bias: draw(width).into(),
            hidden_weights: draw(width * width).into(),
            second_bias: draw(width).into(),
            output_weights: draw(width).into(),
            output_bias: 0.5,
        };
        let layer = |values: &[f32], matrix: Vec<f32>, bias: &Weights| -> Vec<f32> {
            let unit = |unit: usize| (0..values.len()).map(|i| values[i] * matrix[i * width + unit]).sum::<f32>();
            bias.values().enumerate().map(|(index, bias)| (bias + unit(index)).max(0.0)).collect()
        };
        let (scaled, one_hot) = (draw(5), vec![1.0, 0.25]);
        let first_matrix = network.scaled_weights.values().chain(network.one_hot_weights.values()).collect();
        let first = layer(&[scaled.as_slice(), &one_hot].concat(), first_matrix, &network.first_bias);
        let second = layer(&first, network.hidden_weights.values().collect(), &network.second_bias);
        let expected = 0.5 + second.iter().zip(network.output_weights.values()).map(|(a, b)| a * b).sum::<f32>();

        for simd in Simd::available() {
            let bias = network.folded_bias(&one_hot);
            let got = simd.run(|simd| network.predict::<1>(&bias, scaled.as_chunks().0, 0, simd));
            // The sums run in another order, and FMA rounds once where the plain pass rounds twice.
            assert!((got - expected).abs() < 1e-5, "{got} {expected}");
        }
    }
}
