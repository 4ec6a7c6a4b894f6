//! The operations that each instruction set implements, and the layout of their data.

/// The depth of every oblivious tree.
pub const DEPTH: usize = 6;
/// One 32-byte vector walks this many trees at once.
pub const TREES_PER_BLOCK: usize = 32;
/// The trees see this many features at most: three 16-byte shuffles' worth.
pub const MAX_TREE_FEATURES: usize = 48;
/// The floats in one cache line.
pub const CHUNK: usize = 16;

/// The splits of 32 oblivious trees, by depth and then by tree. A row goes right if its bin in the
/// feature is above the threshold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TreeBlock {
    pub features: [[u8; TREES_PER_BLOCK]; DEPTH],
    pub thresholds: [[i8; TREES_PER_BLOCK]; DEPTH],
}

/// A part of a row of weights, aligned to a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Chunk(pub [f32; CHUNK]);

pub trait Kernels: Copy {
    /// The leaf that each tree of a block reaches. The first split gives the highest bit.
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK];

    /// A dense ReLU layer that is `C` chunks wide, for `R` rows at once. `weights` starts with the bias.
    fn dense<const C: usize, const R: usize>(self, rows: [&[f32]; R], weights: &[[Chunk; C]])
    -> [[[f32; CHUNK]; C]; R];

    fn dot<const C: usize>(self, values: &[[f32; CHUNK]; C], weights: &[Chunk; C]) -> f32;
}
