//! A network's weights, laid out for vector loads.

use crate::simd::kernels::{CHUNK, Chunk};

/// Numbers that start at a cache line. Every prepared query reads the model's one copy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    /// The last is padded with zeros.
    chunks: Vec<Chunk>,
    count: usize,
}

impl Weights {
    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.chunks.iter().flat_map(|chunk| chunk.0).take(self.count)
    }

    /// As a row-major matrix that is `C` chunks wide.
    #[inline(always)]
    pub(super) fn rows<const C: usize>(&self) -> &[[Chunk; C]] {
        self.chunks.as_chunks().0
    }
}

impl From<Vec<f32>> for Weights {
    fn from(values: Vec<f32>) -> Self {
        let mut chunks = vec![Chunk::default(); values.len().div_ceil(CHUNK)];
        for (chunk, values) in chunks.iter_mut().zip(values.chunks(CHUNK)) {
            chunk.0[..values.len()].copy_from_slice(values);
        }
        Self { chunks, count: values.len() }
    }
}
