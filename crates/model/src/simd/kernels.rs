//! The operations that each instruction set implements, and the layout of their data.

/// The depth of every oblivious tree.
pub const DEPTH: usize = 6;
pub const LEAVES: usize = 1 << DEPTH;
/// One 32-byte vector walks this many trees at once.
pub const TREES_PER_BLOCK: usize = 32;
/// A byte numbers the leaves of this many trees together, so that it needs no mask to be a safe index.
const TREES_PER_GROUP: usize = 256 / LEAVES;
/// A walk starts from its tree's place in the group, and shifts one bit in for each split.
pub const ROOTS: [[u8; TREES_PER_GROUP]; TREES_PER_BLOCK / TREES_PER_GROUP] = [[0, 1, 2, 3]; _];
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

/// A part of a layer's values or of a row of its weights, aligned to a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub struct Chunk(pub [f32; CHUNK]);

pub trait Kernels: Copy {
    /// A chunk in registers.
    type Vector: Copy;
    /// How many chunks of sums the registers hold, with room for their operands.
    const CHUNKS_IN_REGISTERS: usize = 2;

    /// The leaf that each tree of a block reaches, numbered within its group. See [`ROOTS`].
    fn leaves(self, block: &TreeBlock, bins: &[i8; MAX_TREE_FEATURES]) -> [u8; TREES_PER_BLOCK];

    /// The sum of each tree's value at the leaf that it `reached`.
    #[inline(always)]
    fn add_leaves(self, trees: &[[i16; LEAVES]; TREES_PER_BLOCK], reached: &[u8; TREES_PER_BLOCK]) -> i32 {
        let mut sum = 0;
        let groups = trees.as_flattened().as_chunks::<{ TREES_PER_GROUP * LEAVES }>().0;
        for (leaves, reached) in groups.iter().zip(reached.as_chunks::<TREES_PER_GROUP>().0) {
            for &leaf in reached {
                sum += i32::from(leaves[usize::from(leaf)]);
            }
        }
        sum
    }

    fn load(self, chunk: &Chunk) -> Self::Vector;

    fn splat(self, value: f32) -> Self::Vector;

    /// `a * b + c`
    fn multiply_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    fn relu(self, values: Self::Vector) -> Chunk;

    fn sum(self, values: Self::Vector) -> f32;

    /// A bit for each value above 0.
    #[inline(always)]
    fn positive(self, chunk: &Chunk) -> u16 {
        let mut bits = 0;
        for (index, &value) in chunk.0.iter().enumerate() {
            bits |= u16::from(value > 0.0) << index;
        }
        bits
    }
}
