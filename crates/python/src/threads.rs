//! The threads that parallel calls run on.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Mutex, PoisonError};

/// A fit keeps a few large arrays on its stack.
const STACK_BYTES: usize = 16 << 20;

/// The pool, and the process that started it.
static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

/// This process's pool. A forked child has none of its parent's threads, so it starts its own, and rayon's global
/// pool is never used. The caller holds the GIL, so that no other thread can fork while the lock is held.
pub fn pool(_py: Python<'_>) -> PyResult<&'static ThreadPool> {
    let mut current = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = current.filter(|(process, _)| *process == std::process::id()) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))?;
    // To drop a parent's pool would be to wake threads that aren't there.
    Ok(current.insert((std::process::id(), Box::leak(Box::new(pool)))).1)
}
