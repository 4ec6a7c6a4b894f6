//! A folder that models are added to.

use crate::error::Error;
use kernelcast_features::Key;
use kernelcast_features::text::fold;
use kernelcast_predictor::Models;
use kernelcast_predictor::parts::{Card, file};
use kernelcast_sweep::Output;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

pub struct ModelFolder {
    path: PathBuf,
    /// The system lets go of it when the process ends, however it ends.
    _lock: Option<File>,
}

impl ModelFolder {
    /// Creates the folder if need be. If another run is writing to it, calls `waiting` and waits.
    pub fn open(path: &Path, waiting: impl FnOnce()) -> Result<Self, Error> {
        if path == Path::new("builtin") {
            return Err(Error::usage("`builtin` names the embedded models; write ./builtin for a folder of that name"));
        }
        fs::create_dir_all(path).map_err(|error| Error::writing(path, error))?;
        // Not every system can lock a folder. Each file is still written whole or not at all.
        let lock = File::open(path).ok().filter(|folder| match folder.try_lock() {
            Err(TryLockError::WouldBlock) => {
                waiting();
                folder.lock().is_ok()
            }
            locked => locked.is_ok(),
        });
        let leftovers = fs::read_dir(path).into_iter().flatten().flatten().filter(|_| lock.is_some());
        for leftover in leftovers.filter(|entry| entry.file_name().to_string_lossy().starts_with(Output::UNFINISHED)) {
            fs::remove_file(leftover.path()).map_err(|error| Error::writing(&leftover.path(), error))?;
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    fn file(&self, key: &Key) -> PathBuf {
        self.path.join(format!("{}.{}", key.id(), file::EXTENSION))
    }

    /// The card of the model that is there for this key, if that is whole.
    pub fn present(&self, key: &Key) -> Option<Card> {
        let bytes = fs::read(self.file(key)).ok()?;
        file::sections(&bytes).ok()?;
        file::read_card(bytes.as_slice(), bytes.len() as u64).ok()
    }

    /// Refuses a replacement that looks like a mistake.
    pub fn check_replacement(&self, key: &Key, rows: u64) -> Result<(), Error> {
        let file = self.file(key);
        let why = match Models::read_card(&file) {
            Ok(old) if rows * 2 < old.rows => {
                format!("the one there has {} rows and this would have {rows}, so train on all together", old.rows)
            }
            Ok(old) if old.key.device != key.device && fold(&old.key.device) == fold(&key.device) => {
                format!("the device there, `{}`, differs from `{}` only in letter case", old.key.device, key.device)
            }
            Err(
                error @ kernelcast_predictor::LoadError::File {
                    fault: kernelcast_predictor::FileFault::UnknownFormat { .. },
                    ..
                },
            ) => error.to_string(),
            _ => return Ok(()),
        };
        Err(Error::refused(format!("{}: {why}; it is kept, unless --replace is given", file.display())))
    }

    pub fn save(&self, key: &Key, bytes: &[u8]) -> Result<(), Error> {
        Ok(Output::save(Some(&self.file(key)), bytes)?)
    }
}

pub fn save_all(models: &Models, folder: &Path, replace: bool) -> Result<(), Error> {
    let folder = ModelFolder::open(folder, || {})?;
    models.cards().filter(|_| !replace).try_for_each(|card| folder.check_replacement(&card.key, card.rows))?;
    models.cards().enumerate().try_for_each(|(index, card)| folder.save(&card.key, &models.bytes(index)?))
}
