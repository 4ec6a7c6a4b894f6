//! A network with two hidden ReLU layers.

use super::all_finite;
use super::vector::Vectors;
use kernelcast_features::math::greatest;
use serde::{Deserialize, Serialize};

pub const NARROW: usize = 32;
pub const WIDE: usize = 64;

/// Matrices are row-major, with one row for each of a layer's inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub from_inputs: Vec<f32>,
    pub from_flags: Vec<f32>,
    pub first_bias: Vec<f32>,
    pub hidden: Vec<f32>,
    pub second_bias: Vec<f32>,
    pub output: Vec<f32>,
    pub output_bias: f32,
}

impl Network {
    /// The first layer's bias with the flags' part added, which no size changes.
    pub fn bias_for(&self, flags: &[f32]) -> Vec<f32> {
        let mut bias = self.first_bias.clone();
        for (row, flag) in self.from_flags.chunks(bias.len()).zip(flags) {
            bias.iter_mut().zip(row).for_each(|(bias, weight)| *bias += flag * weight);
        }
        bias
    }

    #[inline(always)]
    pub fn log_correction(&self, inputs: &[f32], bias: &[f32], vectors: Vectors) -> f32 {
        match (self.output.len(), vectors) {
            (NARROW, Vectors::Portable) => self.forward::<NARROW, false>(inputs, bias),
            (_, Vectors::Portable) => self.forward::<WIDE, false>(inputs, bias),
            #[cfg(target_arch = "x86_64")]
            (NARROW, Vectors::Avx2(_)) => self.forward::<NARROW, true>(inputs, bias),
            #[cfg(target_arch = "x86_64")]
            (_, Vectors::Avx2(_)) => self.forward::<WIDE, true>(inputs, bias),
        }
    }

    #[inline(always)]
    fn forward<const W: usize, const FUSED: bool>(&self, inputs: &[f32], bias: &[f32]) -> f32 {
        let first = layer::<W, FUSED>(inputs, &self.from_inputs, bias);
        let second = layer::<W, FUSED>(&first, &self.hidden, &self.second_bias);
        let mut sums = [0f32; 8];
        for (values, weights) in second.as_chunks::<8>().0.iter().zip(self.output[..W].as_chunks::<8>().0) {
            for lane in 0..8 {
                sums[lane] += values[lane] * weights[lane];
            }
        }
        self.output_bias + ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
    }

    pub(crate) fn is_sound(&self, inputs: usize, flags: usize) -> bool {
        let width = self.output.len();
        let parts = [
            (&self.from_inputs, inputs),
            (&self.from_flags, flags),
            (&self.first_bias, 1),
            (&self.hidden, width),
            (&self.second_bias, 1),
            (&self.output, 1),
        ];
        matches!(width, NARROW | WIDE)
            && self.output_bias.is_finite()
            && parts.into_iter().all(|(values, rows)| values.len() == rows * width && all_finite(values))
    }
}

#[inline(always)]
fn layer<const W: usize, const FUSED: bool>(inputs: &[f32], weights: &[f32], bias: &[f32]) -> [f32; W] {
    let mut sums = [0f32; W];
    sums.copy_from_slice(&bias[..W]);
    for (&input, row) in inputs.iter().zip(weights.as_chunks::<W>().0) {
        for unit in 0..W {
            sums[unit] = if FUSED { input.mul_add(row[unit], sums[unit]) } else { input * row[unit] + sums[unit] };
        }
    }
    for sum in &mut sums {
        *sum = greatest(*sum, 0.0);
    }
    sums
}

#[test]
fn every_path_agrees_with_a_plain_forward_pass() {
    let mut random = kernelcast_features::Random::new(4);
    for width in [NARROW, WIDE] {
        let mut draw = |count: usize| (0..count).map(|_| 0.2 * random.normal() as f32).collect::<Vec<f32>>();
        let network = Network {
            from_inputs: draw(5 * width),
            from_flags: draw(2 * width),
            first_bias: draw(width),
            hidden: draw(width * width),
            second_bias: draw(width),
            output: draw(width),
            output_bias: 0.5,
        };
        let (inputs, flags) = (draw(5), [1.0, 0.25]);
        let column =
            |x: &[f32], matrix: &[f32], unit: usize| (0..x.len()).map(|i| x[i] * matrix[i * width + unit]).sum::<f32>();
        let first: Vec<f32> = (0..width)
            .map(|u| {
                (network.first_bias[u]
                    + column(&inputs, &network.from_inputs, u)
                    + column(&flags, &network.from_flags, u))
                .max(0.0)
            })
            .collect();
        let second = (0..width).map(|u| (network.second_bias[u] + column(&first, &network.hidden, u)).max(0.0));
        let expected = 0.5 + second.zip(&network.output).map(|(value, weight)| value * weight).sum::<f32>();
        for vectors in [Vectors::Portable, Vectors::best()] {
            let got = vectors.run(|vectors| network.log_correction(&inputs, &network.bias_for(&flags), vectors));
            assert!((got - expected).abs() < 1e-5, "{got} {expected}");
        }
    }
}
