//! Seeded random numbers. Each use has a stream of its own, so that no result depends on the order
//! in which threads run.

use rand::SeedableRng;
use rand::seq::{SliceRandom, index};
pub use rand_chacha::ChaCha8Rng as Rng;

/// Add a new use at the end, so that the others keep their numbers.
#[derive(Clone, Copy)]
pub enum Stream {
    FormulaRows,
    TermSearchRows,
    Boosting,
    Network,
    KernelNeighbourhoods,
    LengthScaleProbes,
    ScatterSplit,
    CalibrationRows,
    DecisionTreeRows,
    SupportSet = 10,
    Observations,
    ZeroShotRows,
    Plan,
    Evaluation,
    CalibrationCurves,
    Student,
}

pub fn seeded(seed: u64, stream: Stream) -> Rng {
    let mut rng = Rng::seed_from_u64(seed);
    rng.set_stream(stream as u64);
    rng
}

/// Up to `max_count` distinct indices below `length`, ascending.
pub fn sample(rng: &mut Rng, length: usize, max_count: usize) -> Vec<usize> {
    if length <= max_count {
        return (0..length).collect();
    }
    let mut indices = index::sample(rng, length, max_count).into_vec();
    indices.sort_unstable();
    indices
}

/// The indices below `length`, in a random order.
pub fn permutation(rng: &mut Rng, length: usize) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..length).collect();
    indices.shuffle(rng);
    indices
}
