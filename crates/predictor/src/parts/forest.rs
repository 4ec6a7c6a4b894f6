//! Boosted oblivious trees. Every node at one depth asks the same question, so a vector of bytes
//! walks 32 trees at once, and whole-number leaves make the sum the same on every path.

use super::TREE_COLUMNS;
use super::vector::Vectors;
use serde::{Deserialize, Serialize};

pub const DEPTH: usize = 6;
pub const LEAVES: usize = 1 << DEPTH;
pub const GROVE: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    pub groves: Vec<Grove>,
    /// By tree, then leaf. The first question gives the highest bit of a leaf's index.
    pub leaves: Vec<i16>,
    pub log_per_unit: f32,
}

/// The questions of 32 trees, by depth: is this column's bin above this threshold?
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grove {
    pub columns: [[u8; GROVE]; DEPTH],
    pub thresholds: [[i8; GROVE]; DEPTH],
}

impl Forest {
    #[inline(always)]
    pub fn log_correction(&self, bins: &[i8; TREE_COLUMNS], vectors: Vectors) -> f32 {
        let trees = self.leaves.as_chunks::<LEAVES>().0.as_chunks::<GROVE>().0;
        let mut sum = 0i32;
        for (grove, leaves) in self.groves.iter().zip(trees) {
            let reached = match vectors {
                Vectors::Portable => grove.descend(bins),
                #[cfg(target_arch = "x86_64")]
                Vectors::Avx2(simd) => grove.descend_avx2(bins, simd),
            };
            // Kept in memory: reading bytes back is faster than the extracts the compiler would choose.
            for (leaves, &leaf) in leaves.iter().zip(std::hint::black_box(&reached)) {
                sum = sum.wrapping_add(leaves[usize::from(leaf) % LEAVES].into());
            }
        }
        sum as f32 * self.log_per_unit
    }

    pub(crate) fn is_sound(&self) -> bool {
        let mut columns = self.groves.iter().flat_map(|grove| grove.columns.as_flattened());
        self.leaves.len() == self.groves.len() * GROVE * LEAVES
            && self.log_per_unit.is_finite()
            && columns.all(|&column| usize::from(column) < TREE_COLUMNS)
    }
}

impl Grove {
    #[inline(always)]
    fn descend(&self, bins: &[i8; TREE_COLUMNS]) -> [u8; GROVE] {
        let mut reached = [0u8; GROVE];
        for (columns, thresholds) in self.columns.iter().zip(&self.thresholds) {
            for tree in 0..GROVE {
                reached[tree] = reached[tree] * 2 + u8::from(bins[usize::from(columns[tree])] > thresholds[tree]);
            }
        }
        reached
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn descend_avx2(&self, bins: &[i8; TREE_COLUMNS], simd: pulp::x86::V3) -> [u8; GROVE] {
        use pulp::cast;
        let avx2 = simd.avx2;
        // A shuffle picks among 16 bytes; bits 4 and 5 of the column pick among three shuffles.
        let [first, second, third]: [[i8; 16]; 3] = cast(*bins);
        let (first, second, third) = (cast([first, first]), cast([second, second]), cast([third, third]));
        let mut reached = cast([0u8; GROVE]);
        for (&columns, &thresholds) in self.columns.iter().zip(&self.thresholds) {
            let columns = cast(columns);
            let (a, b) = (avx2._mm256_shuffle_epi8(first, columns), avx2._mm256_shuffle_epi8(second, columns));
            let low = avx2._mm256_blendv_epi8(a, b, avx2._mm256_slli_epi16::<3>(columns));
            let c = avx2._mm256_shuffle_epi8(third, columns);
            let picked = avx2._mm256_blendv_epi8(low, c, avx2._mm256_slli_epi16::<2>(columns));
            let above = avx2._mm256_cmpgt_epi8(picked, cast(thresholds));
            reached = avx2._mm256_sub_epi8(avx2._mm256_add_epi8(reached, reached), above);
        }
        cast(reached)
    }
}

#[test]
fn every_path_reaches_the_leaves_of_a_plain_walk() {
    let mut random = kernelcast_features::Random::new(3);
    let mut forest = Forest { groves: vec![Grove::default(); 2], leaves: Vec::new(), log_per_unit: 1.0 };
    forest.leaves = (0..2 * GROVE * LEAVES).map(|_| random.bits() as i16).collect();
    for grove in &mut forest.groves {
        grove.columns.as_flattened_mut().fill_with(|| random.below(TREE_COLUMNS) as u8);
        grove.thresholds.as_flattened_mut().fill_with(|| random.bits() as i8);
    }
    for _ in 0..500 {
        let bins = std::array::from_fn(|_| random.bits() as i8);
        let walk = |tree: usize| {
            let (grove, slot) = (&forest.groves[tree / GROVE], tree % GROVE);
            let right = (0..DEPTH).filter(|&d| bins[grove.columns[d][slot] as usize] > grove.thresholds[d][slot]);
            i32::from(forest.leaves[tree * LEAVES + right.map(|d| LEAVES >> (d + 1)).sum::<usize>()])
        };
        let expected = (0..2 * GROVE).map(walk).sum::<i32>() as f32;
        for vectors in [Vectors::Portable, Vectors::best()] {
            assert_eq!(vectors.run(|vectors| forest.log_correction(&bins, vectors)), expected);
        }
    }
}
