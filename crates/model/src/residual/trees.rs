//! Gradient-boosted oblivious trees, as in CatBoost. All nodes at one depth of a tree have the same
//! split, so a vector of bytes walks 32 trees at once. Leaves are integers, so that their sum is the
//! same on every instruction set.

use crate::simd::kernels::{Kernels, LEAVES, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
use crate::simd::{Simd, with_kernels};
use kernelcast_features::{FailedCheck, ensure};

/// As many as training fits to a large table.
const BLOCKS_AT_ONCE: usize = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObliviousEnsemble {
    pub blocks: Vec<TreeBlock>,
    /// By tree, then leaf.
    pub leaves: Vec<i16>,
    /// The log residual that a leaf of 1 stands for.
    pub leaf_scale: f32,
}

/// Quantises a feature from 0 to 1 into one of 256 bins, counted from -128.
#[inline(always)]
pub fn bin(feature: f32) -> i8 {
    // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
    (feature * 255.0 + (12_582_912.0 - 128.0)).to_bits() as i8
}

impl ObliviousEnsemble {
    /// The log residual of a row with these bins.
    #[inline(always)]
    pub fn predict(&self, bins: &[i8; MAX_TREE_FEATURES], simd: Simd) -> f32 {
        let by_block = self.leaves.as_chunks::<LEAVES>().0.as_chunks::<TREES_PER_BLOCK>().0;
        let mut sum = 0i32;
        // Walking several blocks before any leaf is read keeps the reads from waiting for the walk.
        for (blocks, by_block) in self.blocks.chunks(BLOCKS_AT_ONCE).zip(by_block.chunks(BLOCKS_AT_ONCE)) {
            let mut reached = [[0; TREES_PER_BLOCK]; BLOCKS_AT_ONCE];
            for (reached, block) in reached.iter_mut().zip(blocks) {
                *reached = with_kernels!(simd, kernels => kernels.leaves(block, bins));
            }
            for (trees, reached) in by_block.iter().zip(&reached) {
                sum = sum.wrapping_add(with_kernels!(simd, kernels => kernels.add_leaves(trees, reached)));
            }
        }
        sum as f32 * self.leaf_scale
    }

    pub(crate) fn validate(&self) -> Result<(), FailedCheck> {
        ensure(self.leaves.len() == self.blocks.len() * TREES_PER_BLOCK * LEAVES, "each tree has 64 leaves")?;
        ensure(self.leaf_scale.is_finite(), "the leaves' scale is finite")?;
        let mut features = self.blocks.iter().flat_map(|block| block.features.as_flattened());
        ensure(features.all(|&feature| usize::from(feature) < MAX_TREE_FEATURES), "a tree splits on one of 48 features")
    }
}

#[test]
fn every_instruction_set_reaches_the_leaves_of_a_plain_walk() {
    use crate::simd::kernels::DEPTH;
    use rand::{Rng, RngCore, SeedableRng};
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let leaves = (0..2 * TREES_PER_BLOCK * LEAVES).map(|_| rng.next_u32() as i16).collect();
    let mut trees = ObliviousEnsemble { blocks: vec![TreeBlock::default(); 2], leaves, leaf_scale: 1.0 };
    for block in &mut trees.blocks {
        block.features.as_flattened_mut().fill_with(|| rng.gen_range(0..MAX_TREE_FEATURES as u8));
        block.thresholds.as_flattened_mut().fill_with(|| rng.next_u32() as i8);
    }
    for _ in 0..500 {
        let bins = std::array::from_fn(|_| rng.next_u32() as i8);
        let mut expected = 0;
        for tree in 0..2 * TREES_PER_BLOCK {
            let (block, slot) = (&trees.blocks[tree / TREES_PER_BLOCK], tree % TREES_PER_BLOCK);
            let right = (0..DEPTH).filter(|&d| bins[block.features[d][slot] as usize] > block.thresholds[d][slot]);
            expected += i32::from(trees.leaves[tree * LEAVES + right.map(|d| LEAVES >> (d + 1)).sum::<usize>()]);
        }
        for simd in Simd::available() {
            assert_eq!(simd.run(|simd| trees.predict(&bins, simd)), expected as f32);
        }
    }
}
