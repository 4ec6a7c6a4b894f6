//! Runs a job on many sweeps at once.

use kernelcast_sweep::Sweep;
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Gives the results in the sweeps' order. The largest sweeps start first, and only as many at once as
/// there are threads, which bounds the memory.
pub(crate) fn each_sweep<'a, T: Send>(sweeps: &'a [Sweep], job: impl Fn(&'a Sweep) -> T + Sync) -> Vec<T> {
    let mut queue: Vec<usize> = (0..sweeps.len()).collect();
    queue.sort_by_key(|&index| std::cmp::Reverse(sweeps[index].rows.len()));
    let taken = AtomicUsize::new(0);
    let worker = |_| {
        let mut done = Vec::new();
        while let Some(&index) = queue.get(taken.fetch_add(1, Ordering::Relaxed)) {
            done.push((index, job(&sweeps[index])));
        }
        done
    };
    let workers = (0..rayon::current_num_threads()).into_par_iter().with_max_len(1);
    let mut done: Vec<(usize, T)> = workers.flat_map_iter(worker).collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
