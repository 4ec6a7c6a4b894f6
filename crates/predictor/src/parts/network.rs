//! A network with two hidden ReLU layers.

use super::vector::Vectors;
use super::{MOST_INPUTS, all_finite};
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

/// A network for one setting: the flags are in its first bias, and its rows start on cache lines.
#[derive(Clone, Debug)]
pub struct ReadyNetwork {
    /// The first bias and matrix, the second bias and matrix, and the output's weights.
    lines: Vec<Line>,
    inputs: usize,
    is_narrow: bool,
    output_bias: f32,
}

const LINE: usize = 16;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Line([f32; LINE]);

impl Network {
    pub fn ready(&self, flags: &[f32]) -> ReadyNetwork {
        let mut bias = self.first_bias.clone();
        for (row, flag) in self.from_flags.chunks(bias.len()).zip(flags) {
            bias.iter_mut().zip(row).for_each(|(bias, weight)| *bias += flag * weight);
        }
        let parts = [&bias, &self.from_inputs, &self.second_bias, &self.hidden, &self.output];
        ReadyNetwork {
            lines: parts.into_iter().flat_map(|part| part.as_chunks().0).map(|&line| Line(line)).collect(),
            inputs: self.from_inputs.len() / bias.len(),
            is_narrow: bias.len() == NARROW,
            output_bias: self.output_bias,
        }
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

impl ReadyNetwork {
    /// Adds `weight` times the network's output for each row of inputs to its sum.
    #[inline(always)]
    pub fn add_to(&self, sums: &mut [f32], weight: f32, rows: &[[f32; MOST_INPUTS]], vectors: Vectors) {
        match (self.is_narrow, vectors) {
            (true, Vectors::Portable) => self.add_rows::<2, 1>(sums, weight, rows, Plain),
            (false, Vectors::Portable) => self.add_rows::<4, 1>(sums, weight, rows, Plain),
            // Two narrow rows at once share each load of a weight, and fill the registers.
            #[cfg(target_arch = "x86_64")]
            (true, Vectors::Avx2(simd)) if rows.len().is_multiple_of(2) => {
                self.add_rows::<2, 2>(sums, weight, rows, simd)
            }
            #[cfg(target_arch = "x86_64")]
            (true, Vectors::Avx2(simd)) => self.add_rows::<2, 1>(sums, weight, rows, simd),
            #[cfg(target_arch = "x86_64")]
            (false, Vectors::Avx2(simd)) => self.add_rows::<4, 1>(sums, weight, rows, simd),
        }
    }

    /// For a network that is `L` lines wide, `R` rows at a time.
    #[inline(always)]
    fn add_rows<const L: usize, const R: usize>(
        &self,
        sums: &mut [f32],
        weight: f32,
        rows: &[[f32; MOST_INPUTS]],
        path: impl Path,
    ) {
        let (first, rest) = self.lines.as_chunks::<L>().0.split_at(1 + self.inputs);
        let (second, output) = rest.split_at(1 + L * LINE);
        for (rows, sums) in rows.as_chunks::<R>().0.iter().zip(sums.as_chunks_mut::<R>().0) {
            let hidden = path.layer::<L, R>(std::array::from_fn(|row| rows[row].as_slice()), first);
            let hidden = path.layer::<L, R>(std::array::from_fn(|row| hidden[row].as_flattened()), second);
            for (values, sum) in hidden.iter().zip(sums) {
                *sum += weight * (self.output_bias + path.dot(values, &output[0]));
            }
        }
    }
}

/// The arithmetic of a forward pass, in one instruction set.
trait Path: Copy {
    /// `weights` starts with the bias.
    fn layer<const L: usize, const R: usize>(self, inputs: [&[f32]; R], weights: &[[Line; L]])
    -> [[[f32; LINE]; L]; R];

    fn dot<const L: usize>(self, values: &[[f32; LINE]; L], weights: &[Line; L]) -> f32;
}

#[derive(Clone, Copy)]
struct Plain;

impl Path for Plain {
    #[inline(always)]
    fn layer<const L: usize, const R: usize>(
        self,
        inputs: [&[f32]; R],
        weights: &[[Line; L]],
    ) -> [[[f32; LINE]; L]; R] {
        let mut sums = [weights[0].map(|line| line.0); R];
        // A line at a time, since SSE2 has too few registers for more.
        for (sums, inputs) in sums.iter_mut().zip(inputs) {
            for (line, sums) in sums.iter_mut().enumerate() {
                let mut own = *sums;
                for (input, weights) in inputs.iter().zip(&weights[1..]) {
                    own.iter_mut().zip(weights[line].0).for_each(|(sum, weight)| *sum += input * weight);
                }
                *sums = own.map(|sum| greatest(sum, 0.0));
            }
        }
        sums
    }

    #[inline(always)]
    fn dot<const L: usize>(self, values: &[[f32; LINE]; L], weights: &[Line; L]) -> f32 {
        let mut lanes = [0f32; LINE];
        for (values, weights) in values.iter().zip(weights) {
            (0..LINE).for_each(|lane| lanes[lane] += values[lane] * weights.0[lane]);
        }
        lanes.iter().sum()
    }
}

#[cfg(target_arch = "x86_64")]
impl Path for pulp::x86::V3 {
    #[inline(always)]
    fn layer<const L: usize, const R: usize>(
        self,
        inputs: [&[f32]; R],
        weights: &[[Line; L]],
    ) -> [[[f32; LINE]; L]; R] {
        use pulp::{cast, f32x8};
        let mut sums = [[[self.splat_f32x8(0.0); 2]; L]; R];
        for sums in &mut sums {
            for (sum, bias) in sums.iter_mut().zip(&weights[0]) {
                *sum = cast(bias.0);
            }
        }
        let weights = &weights[1..];
        let inputs: [&[f32]; R] = std::array::from_fn(|row| &inputs[row][..weights.len()]);
        for (index, lines) in weights.iter().enumerate() {
            for (sums, inputs) in sums.iter_mut().zip(inputs) {
                let input = self.splat_f32x8(inputs[index]);
                for (sum, line) in sums.iter_mut().zip(lines) {
                    let [low, high]: [f32x8; 2] = cast(line.0);
                    *sum = [self.mul_add_f32x8(input, low, sum[0]), self.mul_add_f32x8(input, high, sum[1])];
                }
            }
        }
        let (mut outputs, zero) = ([[[0.0; LINE]; L]; R], self.splat_f32x8(0.0));
        for (output, sum) in outputs.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *output = cast([self.max_f32x8(sum[0], zero), self.max_f32x8(sum[1], zero)]);
        }
        outputs
    }

    #[inline(always)]
    fn dot<const L: usize>(self, values: &[[f32; LINE]; L], weights: &[Line; L]) -> f32 {
        use pulp::{Simd, cast, f32x8};
        let mut sums = [self.splat_f32x8(0.0); 2];
        for (&values, weights) in values.iter().zip(weights) {
            let (values, weights): ([f32x8; 2], [f32x8; 2]) = (cast(values), cast(weights.0));
            sums = [
                self.mul_add_f32x8(values[0], weights[0], sums[0]),
                self.mul_add_f32x8(values[1], weights[1], sums[1]),
            ];
        }
        self.reduce_sum_f32s(self.add_f32x8(sums[0], sums[1]))
    }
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
        let rows = [std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(9.0)); 2];
        for (vectors, count) in [(Vectors::Portable, 2), (Vectors::best(), 1), (Vectors::best(), 2)] {
            let mut sums = vec![0.0; count];
            vectors.run(|vectors| network.ready(&flags).add_to(&mut sums, 1.0, &rows[..count], vectors));
            assert!(sums.iter().all(|got| (got - expected).abs() < 1e-5), "{sums:?} {expected}");
        }
    }
}
