//! What it costs that the decodes of a batch differ in length.

use crate::batch::{Batch, padded};
use kernelcast_features::fast_math::{max, min};

/// Uneven decodes cost as if each were longer by this share of their standard deviation, at most.
const IMBALANCE: f64 = 0.5;
/// A thread block that runs alone reads a token in this share of the time that it needs beside a full wave of others.
const LONE_BLOCK_TIME: f64 = 0.38;
/// From this many waves on, a long request may have to wait for its turn.
const WAVES_WITHOUT_WAIT: f64 = 0.7;

/// How a decode kernel fills the GPU. A wave is one thread block on each multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    pub waves_per_request: f64,
    /// Whether it cuts every cache into as many parts as fill one wave, whatever its length, as Blackwell's kernels do.
    pub splits_all_alike: bool,
}

/// The cached length of an even batch that takes as long as these decodes.
///
/// The longest request finishes last. That matters most at one wave of blocks: with fewer the kernel splits long
/// caches, and with more the short ones fill the gaps.
pub fn even_length(batch: &Batch, window: f64, occupancy: Occupancy) -> f64 {
    let (decodes, count) = (&batch.step.decodes, batch.counts.decodes);
    if decodes.iter().all(|alike| alike.cached >= window) {
        return batch.counts.decode_cached / count;
    }
    let (mut sum, mut sum_of_squares, mut longest) = (0.0, 0.0, 0.0f64);
    for alike in decodes {
        let seen = min(alike.cached, window);
        sum += alike.count * seen;
        sum_of_squares += alike.count * seen * seen;
        longest = max(seen, longest);
    }
    let (mean, waves) = (sum / count, occupancy.waves_per_request * count);
    let deviation = (sum_of_squares / count - mean * mean).max(0.0).sqrt();
    let balanced = mean + IMBALANCE * waves.min(1.0 / waves) * deviation;
    // Beside a prefill, the GPU has other work while the longest request ends.
    if !occupancy.splits_all_alike || batch.counts.prefills > 0.0 {
        return balanced;
    }
    // A CUDA graph fixes the splits for its padded size.
    let splits = (1.0 / (occupancy.waves_per_request * padded(count))).floor().max(1.0);
    let of_longest = (LONE_BLOCK_TIME / (splits * waves)).min(1.0) * longest;
    balanced.max(of_longest + (1.0 - WAVES_WITHOUT_WAIT / waves).max(0.0) * mean)
}

#[test]
fn an_even_batch_keeps_its_length_and_the_longest_request_decides_once_nothing_is_split() {
    let graphs = crate::engines::Graphs { max_tokens: 512.0, has_pieces: true, pads: true };
    let length = |cached: &[u64], splits_all_alike| {
        let step = kernelcast_features::step::Step::of_lengths(&vec![1; cached.len()], cached).unwrap();
        let occupancy = Occupancy { waves_per_request: 4.0 / 148.0, splits_all_alike };
        even_length(&Batch::new(&step, 0.0, &graphs), f64::INFINITY, occupancy)
    };
    for count in 1..300 {
        assert_eq!(length(&vec![4096; count], true).round(), 4096.0);
    }
    // With 4 blocks for each request on 148 multiprocessors, 16 requests are split in two, and 17 are not.
    let with_one_long = |count: usize, splits| length(&[vec![1000; count - 1], vec![20_000]].concat(), splits);
    assert!(with_one_long(17, true) > 1.8 * with_one_long(16, true));
    assert!(with_one_long(17, false) < 1.1 * with_one_long(16, false));
}
