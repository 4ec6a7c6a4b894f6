//! The progress of a long job.

use crate::terminal::tell;
use indicatif::{ProgressBar, ProgressStyle};
use kernelcast_sweep::Sweep;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A bar on a terminal, and a line for each finished step either way.
pub struct Progress {
    bar: ProgressBar,
    done: AtomicUsize,
    steps: usize,
}

impl Progress {
    /// Each sweep is a step, and advances the bar `passes` times by its rows.
    pub fn new(doing: &'static str, sweeps: &[Sweep], passes: usize) -> Self {
        let work = sweeps.iter().map(|sweep| (passes * sweep.rows.len()) as u64).sum();
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(work).with_style(style).with_message(doing);
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
        Self { bar, done: AtomicUsize::new(0), steps: sweeps.len() }
    }

    pub fn advance(&self, sweep: &Sweep) {
        self.bar.inc(sweep.rows.len() as u64);
    }

    pub fn finish_step(&self, message: impl Display) {
        self.bar.suspend(|| {
            tell(format_args!("[{}/{}] {message}", self.done.fetch_add(1, Ordering::Relaxed) + 1, self.steps))
        });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
