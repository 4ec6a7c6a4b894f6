//! A file that goes to the disk while it is written, so that the last `fsync` has little to wait for.

use std::fs::File;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

/// Enough that small files start no thread.
const BYTES_PER_SYNC: usize = 8 << 20;

pub(super) struct SyncedFile {
    file: File,
    /// A device or a pipe cannot be synced.
    is_on_disk: bool,
    unsynced_bytes: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl SyncedFile {
    pub fn new(file: File, is_on_disk: bool) -> Self {
        Self { file, is_on_disk, unsynced_bytes: 0, syncing: None }
    }

    /// Returns once all of it is on the disk.
    pub fn finish(mut self) -> io::Result<()> {
        self.wait()?;
        if self.is_on_disk { self.file.sync_all() } else { Ok(()) }
    }

    /// The system reports a failed write only once, so no sync's result may be dropped.
    fn wait(&mut self) -> io::Result<()> {
        let Some(syncing) = self.syncing.take() else { return Ok(()) };
        syncing.join().unwrap_or_else(|_| Err(io::Error::other("the sync was cut off")))
    }
}

impl Write for SyncedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_idle = self.syncing.as_ref().is_none_or(JoinHandle::is_finished);
        if self.is_on_disk && self.unsynced_bytes >= BYTES_PER_SYNC && is_idle {
            self.wait()?;
            let file = self.file.try_clone()?;
            // Where no thread can be had, the last sync does it all.
            self.syncing = thread::Builder::new().spawn(move || file.sync_data()).ok();
            self.unsynced_bytes = 0;
        }
        let count = self.file.write(bytes)?;
        self.unsynced_bytes += count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
