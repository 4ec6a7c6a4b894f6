//! What every stage of training is given.

use crate::error::TrainError;
use crate::params::{TrainParams, TrainValidParams};
use std::sync::atomic::{AtomicBool, Ordering};

/// Fewer leave nothing to cross-validate on.
pub const MIN_CONFIGURATIONS: usize = 8;

/// Checked settings, and a way to end the work early. The default has the default settings.
///
/// Its methods run on all the threads of rayon's pool.
#[derive(Debug, Default)]
pub struct Trainer {
    params: TrainValidParams,
    stopped: AtomicBool,
}

impl Trainer {
    pub fn new(params: TrainValidParams) -> Self {
        Self { params, stopped: AtomicBool::new(false) }
    }

    pub fn params(&self) -> &TrainParams {
        &self.params
    }

    /// Makes the fits that are running, and all later ones, end with [`TrainError::Stopped`].
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    pub(crate) fn check_running(&self) -> Result<(), TrainError> {
        if self.is_stopped() { Err(TrainError::Stopped) } else { Ok(()) }
    }

    pub(crate) fn check_enough(&self, configurations: usize) -> Result<(), TrainError> {
        let needed = MIN_CONFIGURATIONS;
        if configurations < needed { Err(TrainError::TooFew { found: configurations, needed }) } else { Ok(()) }
    }
}
