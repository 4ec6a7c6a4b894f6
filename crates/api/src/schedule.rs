//! Runs a job on many sweeps or models at once.

use kernelcast_sweep::Sweep;
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Gives the results in the sweeps' order. The largest sweeps start first, and only as many at once as
/// there are threads, which bounds the memory.
pub(crate) fn each_sweep<'a, T: Send>(sweeps: &'a [Sweep], job: impl Fn(&'a Sweep) -> T + Sync) -> Vec<T> {
    largest_first(sweeps, |sweep| sweep.rows.len() as u64, rayon::current_num_threads(), job)
}

/// The same for any items, of which no more than `workers` are worked on at once.
pub(crate) fn largest_first<'a, I: Sync, T: Send>(
    items: &'a [I],
    size: impl Fn(&I) -> u64,
    workers: usize,
    job: impl Fn(&'a I) -> T + Sync,
) -> Vec<T> {
    let mut queue: Vec<usize> = (0..items.len()).collect();
    queue.sort_by_key(|&index| std::cmp::Reverse(size(&items[index])));
    let taken = AtomicUsize::new(0);
    let worker = |_| {
        let mut done = Vec::new();
        while let Some(&index) = queue.get(taken.fetch_add(1, Ordering::Relaxed)) {
            done.push((index, job(&items[index])));
        }
        done
    };
    let workers = (0..workers).into_par_iter().with_max_len(1);
    let mut done: Vec<(usize, T)> = workers.flat_map_iter(worker).collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
