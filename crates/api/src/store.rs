//! Where models are kept: in folders, embedded in the program, and in the cache of the public ones.

use crate::error::{Error, Replacement, Usage};
use crate::measured::Measured;
use crate::public;
use kernelcast_features::Key;
use kernelcast_features::names::fold;
use kernelcast_model::format::{self, container};
use kernelcast_model::{Metadata, Model};
use kernelcast_predictor::{LoadError, Models, PrepareError, Prepared};
use kernelcast_sweep::{Output, Sweep};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

/// Gives the embedded models. They are in the root package, which passes this in.
pub type Builtin = fn() -> Result<Models, LoadError>;

/// The name that stands for the embedded models wherever a folder can.
pub const BUILTIN: &str = "builtin";

/// The same for the public models, unless a folder has this name.
pub const PUBLIC: &str = "public";

pub fn open(path: &Path, builtin: Builtin, options: public::PublicOptions) -> Result<Models, Error> {
    if path == Path::new(PUBLIC) && !path.is_dir() {
        return public::open(options);
    }
    Ok(if path == Path::new(BUILTIN) { builtin()? } else { Models::open(path)? })
}

/// The model for a sweep: that of its key, or else the only one that its device and op can mean.
pub(crate) fn model_for(models: &Models, key: &Key) -> Result<Model, Error> {
    let index = match models.catalog().index_of(&key.id()) {
        Some(index) => index,
        None => {
            let parts = ["device", "op", "framework", "version"].map(|column| (column, key.part(column)));
            let settings = key.deployment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            models.select(&Vec::from_iter(parts.into_iter().chain(settings)))?
        }
    };
    Ok(models.catalog().model(index)?)
}

/// Prepares the model of this key.
pub(crate) fn prepare(
    models: &Models,
    key: &Key,
    categories: &[(&str, &str)],
    sizes: &[&str],
) -> Result<Prepared, PrepareError> {
    let id = key.id();
    let names = [("model_id", id.as_str())].into_iter().chain(Key::PARTS.map(|column| (column, key.part(column))));
    // A table can have a category that is named as one of these.
    let free = names.filter(|(column, _)| categories.iter().all(|(category, _)| category != column));
    models.prepare(&categories.iter().copied().chain(free).collect::<Vec<_>>(), sizes)
}

/// Loads new models from their bytes, so that they answer just as their files will.
pub(crate) fn in_memory(models: &[Model]) -> Result<Models, LoadError> {
    Models::from_bytes(models.iter().map(format::encode))
}

/// Adds models to a folder. Unless `replace` is set, it first checks every replacement.
pub fn save_all(models: &Models, folder: &Path, replace: bool) -> Result<(), Error> {
    if models.catalog().is_made_on_demand() {
        return Err(Usage::AllOfPublic("the cache keeps those that were used").into());
    }
    let (folder, catalog) = (ModelFolder::open(folder, replace, || {})?, models.catalog());
    for index in 0..catalog.ids().len() {
        folder.check_replacement(Successor::Model(&catalog.model(index)?))?;
    }
    for (index, metadata) in catalog.metadata().enumerate() {
        folder.write(&metadata.key, &catalog.bytes(index)?)?;
    }
    Ok(())
}

/// What is about to take the place of a model.
#[derive(Clone, Copy)]
pub(crate) enum Successor<'a> {
    Sweep(&'a Sweep),
    Model(&'a Model),
}

/// A folder that models are added to, by one process at a time.
pub struct ModelFolder {
    path: PathBuf,
    /// Allows even the replacements that look like mistakes.
    replace: bool,
    /// The system lets go of it when the process ends, however it ends.
    _lock: Option<File>,
}

impl ModelFolder {
    /// Creates the folder if need be. If another run is writing to it, calls `on_wait` and waits.
    pub fn open(path: &Path, replace: bool, on_wait: impl FnOnce()) -> Result<Self, Error> {
        if path == Path::new(BUILTIN) {
            return Err(Usage::BuiltinAsFolder.into());
        }
        fs::create_dir_all(path).map_err(|error| Error::writing(path, error))?;
        // Not every system can lock a folder. Each file is still written whole or not at all.
        let lock = lock(path, on_wait);
        if lock.is_some() {
            remove_unfinished_files(path)?;
        }
        Ok(Self { path: path.to_owned(), replace, _lock: lock })
    }

    fn file(&self, key: &Key) -> PathBuf {
        self.path.join(format!("{}.{}", key.id(), format::EXTENSION))
    }

    /// The metadata of the model that is there for this key, if its checksums hold.
    pub(crate) fn present(&self, key: &Key) -> Option<Metadata> {
        let bytes = fs::read(self.file(key)).ok()?;
        container::sections(&bytes).ok()?;
        format::decode_metadata(bytes.as_slice(), bytes.len() as u64).ok()
    }

    /// Refuses to replace the model there if that looks like a mistake. A damaged file has nothing to lose.
    pub(crate) fn check_replacement(&self, successor: Successor) -> Result<(), Error> {
        let key = match successor {
            Successor::Sweep(sweep) => &sweep.key,
            Successor::Model(model) => &model.metadata().key,
        };
        let file = self.file(key);
        let Some(bytes) = fs::read(&file).ok().filter(|_| !self.replace) else { return Ok(()) };
        let reason = match format::decode(&bytes) {
            Ok(old)
                if old.metadata().key.device != key.device && fold(&old.metadata().key.device) == fold(&key.device) =>
            {
                Some(Replacement::DeviceSpelling { old: old.metadata().key.device.clone(), new: key.device.clone() })
            }
            Ok(old) => loss(&old, successor),
            Err(fault) => fault.needs_upgrade().then_some(Replacement::LaterRelease(fault)),
        };
        reason.map_or(Ok(()), |reason| Err(Error::FileKept { file, reason }))
    }

    pub(crate) fn save(&self, model: &Model) -> Result<(), Error> {
        self.write(&model.metadata().key, &format::encode(model))
    }

    fn write(&self, key: &Key, bytes: &[u8]) -> Result<(), Error> {
        Ok(Output::save(Some(&self.file(key)), bytes)?)
    }
}

fn loss(old: &Model, successor: Successor) -> Option<Replacement> {
    let earlier = Measured::of_model(old);
    match successor {
        Successor::Sweep(sweep) => earlier.loss_to(&[Measured::of_sweep(sweep)]).map(Replacement::OfModel),
        // A step model keeps only a few of its steps, and a longer log keeps other ones.
        Successor::Model(new) if old.as_step().is_some() && old.metadata().rows > 0 => {
            let is_continued =
                new.metadata().rows >= old.metadata().rows && earlier.shares_any_with(&Measured::of_model(new));
            (!is_continued).then_some(Replacement::OtherLog)
        }
        Successor::Model(new) => earlier.loss_to(&[Measured::of_model(new)]).map(Replacement::OfModel),
    }
}

fn lock(path: &Path, on_wait: impl FnOnce()) -> Option<File> {
    let folder = File::open(path).ok()?;
    match folder.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            on_wait();
            folder.lock().ok()?;
        }
        Err(TryLockError::Error(_)) => return None,
    }
    Some(folder)
}

/// Removes what a run that was killed left behind.
fn remove_unfinished_files(folder: &Path) -> Result<(), Error> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(Output::UNFINISHED) {
            fs::remove_file(entry.path()).map_err(|error| Error::writing(&entry.path(), error))?;
        }
    }
    Ok(())
}
