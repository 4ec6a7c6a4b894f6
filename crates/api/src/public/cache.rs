//! Trains a public model when it is first needed, and keeps it in the user's cache folder.
//!
//! Every file there is written whole or not at all, and is checked when it is read. So a damaged one is made again,
//! and two processes at worst do the same work.

use super::event::{Event, PublicError, SOURCE_VARIABLE};
use super::progress::Progress;
use super::tables::{self, Tables};
use super::{folder, index, wheel};
use crate::error::Error;
use crate::schedule::largest_first;
use kernelcast_features::Key;
use kernelcast_model::{Catalog, Listed, LoadError, Supplier, format};
use kernelcast_predictor::Models;
use kernelcast_sweep::Output;
use kernelcast_trainer::Trainer;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// One model's training leaves cores idle, but each further one at a time takes its own memory.
const MODELS_AT_ONCE: usize = 2;

#[derive(Clone, Debug)]
pub struct PublicOptions {
    /// A Python whose pip is tried before those on the search path.
    pub python: Option<PathBuf>,
    pub tell: fn(Event),
}

#[derive(Debug)]
struct Cache {
    options: PublicOptions,
    /// Holds the wheel, and a folder of models for each recipe of training.
    root: PathBuf,
    models: PathBuf,
    /// The user's own wheel, or folder of tables.
    source: Option<PathBuf>,
}

/// Lists the models. It trains none, and fetches nothing.
pub fn open(options: PublicOptions) -> Result<Models, Error> {
    let root = folder::cache_folder()?;
    let mut source = std::env::var_os(SOURCE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(path) = &mut source {
        *path =
            path.canonicalize().map_err(PublicError::in_file(format!("{SOURCE_VARIABLE} is {}", path.display())))?;
        *path =
            Some(path.join(wheel::NAME)).filter(|wheel| wheel.is_file()).unwrap_or_else(|| tables::data_folder(path));
    }
    let data = source.clone().filter(|path| path.is_dir());
    let in_folder = data.as_deref().map(tables::list).transpose()?;

    // A folder's models are made again if any of its tables changes.
    let modified =
        |(name, _): &(String, u64)| data.as_ref()?.join(&name["data/".len()..]).metadata().ok()?.modified().ok();
    let times: Vec<_> = in_folder.iter().flatten().map(modified).collect();
    let models = root.join(folder::models_name((wheel::VERSION, &in_folder, times)));
    let cache = Cache { options, models, root, source };

    let list = match data.zip(in_folder) {
        Some((folder, tables)) => cache.list_folder(folder, tables)?,
        None => index::of_wheel(),
    };
    Ok(Catalog::from_list(index::with_distinct_keys(list), Arc::new(cache))?.into())
}

impl Cache {
    /// Reads only the tables that the pinned wheel doesn't have.
    fn list_folder(&self, folder: PathBuf, tables: Vec<(String, u64)>) -> Result<Vec<Listed>, Error> {
        let file = self.models.join("index");
        if let Some(list) = fs::read(&file).ok().and_then(|bytes| index::decode(&bytes)) {
            return Ok(list);
        }
        let (mut list, present) = (index::of_wheel(), HashSet::<_>::from_iter(&tables));
        list.retain(|listed| present.contains(&(listed.table.clone(), listed.table_bytes)));
        let known: HashSet<&String> = list.iter().map(|listed| &listed.table).collect();
        let others: Vec<(String, u64)> = tables.iter().filter(|(name, _)| !known.contains(name)).cloned().collect();
        (self.options.tell)(Event::Indexing { tables: others.len() });
        list.extend(index::of_tables(&Tables::Folder(folder.clone()), &others)?);
        if list.is_empty() {
            return Err(PublicError::NoTables(folder).into());
        }
        self.keep(&file, &index::encode(&list));
        Ok(list)
    }

    /// Where these models' tables are. It fetches the wheel if need be.
    fn tables(&self, models: &[&Listed]) -> Result<Tables, PublicError> {
        // The wheel's hash was checked when it was fetched. Since then, its own checksums show any damage.
        let is_whole = |wheel: &Path| {
            let tables = Tables::Wheel(wheel.to_owned());
            models.iter().all(|model| tables.contents(&model.table).is_ok())
        };
        let PublicOptions { python, tell } = &self.options;
        match &self.source {
            Some(folder) if folder.is_dir() => Ok(Tables::Folder(folder.clone())),
            Some(file) => wheel::check(file).map(|()| Tables::Wheel(file.clone())),
            None => wheel::cached(&self.root, is_whole, python.as_deref(), *tell).map(Tables::Wheel),
        }
    }

    fn file_of(&self, model: &Listed) -> PathBuf {
        self.models.join(format!("{}.{}", model.metadata.key.id(), format::EXTENSION))
    }

    /// `None` if it is missing or damaged.
    fn read(&self, model: &Listed) -> Option<Vec<u8>> {
        let is_whole =
            |bytes: &Vec<u8>| format::decode(bytes).is_ok_and(|read| read.metadata().key == model.metadata.key);
        fs::read(self.file_of(model)).ok().filter(is_whole)
    }

    /// Trains a few at a time, and keeps them.
    fn train_all(&self, models: &[&Listed]) -> Result<Vec<Vec<u8>>, LoadError> {
        let not_made =
            |model: &Listed, error: Error| LoadError::NotMade { id: model.metadata.key.id(), cause: error.into() };
        let tables = self.tables(models).map_err(|error| not_made(models[0], error.into()))?;
        self.remove_outdated();
        let workers = MODELS_AT_ONCE.min(rayon::current_num_threads());
        let progress = Progress::new(models, workers);
        let rows = models.iter().map(|model| model.metadata.rows).sum();
        (self.options.tell)(Event::Training { models: models.len(), rows, seconds: progress.seconds_left() });

        let (progress, has_failed) = (Mutex::new(progress), AtomicBool::new(false));
        let train = |&model: &&Listed| {
            let start = Instant::now();
            let bytes = Self::train(&tables, model).map_err(|error| {
                has_failed.store(true, Ordering::Relaxed);
                not_made(model, error)
            })?;
            self.keep(&self.file_of(model), &bytes);
            if let Ok(mut progress) = progress.lock() {
                (self.options.tell)(progress.finish(model, &model.metadata.key.id(), start.elapsed()));
            }
            Ok(bytes)
        };
        // After a failure the others are left out, and its error is the result.
        let unless_failed = |model| (!has_failed.load(Ordering::Relaxed)).then(|| train(model));
        largest_first(models, |model| model.metadata.rows, workers, unless_failed).into_iter().flatten().collect()
    }

    /// What cannot be removed does no harm.
    fn remove_outdated(&self) {
        for entry in folder::cache_entries(&self.root).into_iter().flatten().filter(|entry| entry.is_outdated()) {
            if entry.remove().is_ok() {
                (self.options.tell)(Event::Removed(&entry.path));
            }
        }
    }

    fn train(tables: &Tables, listed: &Listed) -> Result<Vec<u8>, Error> {
        let key = &listed.metadata.key;
        let is_it = |other: &Key| (&other.device, &other.op) == (&key.device, &key.op);
        let sweep = tables.sweeps(&listed.table)?.into_iter().filter(|sweep| is_it(&sweep.key));
        let sweep = sweep.max_by_key(|sweep| sweep.rows.len());
        let mut sweep = sweep.ok_or_else(|| PublicError::TableChanged(listed.table.clone()))?;
        sweep.key = key.clone();
        let model = Trainer::default().train(&sweep, &[]).map_err(|error| Error::training(&listed.table, error))?;
        Ok(format::encode(&model))
    }

    /// A full disk costs only time.
    fn keep(&self, file: &Path, contents: &[u8]) {
        let made = fs::create_dir_all(&self.models).map_err(|error| Error::writing(&self.models, error));
        if let Err(error) = made.and_then(|()| Ok(Output::save(Some(file), contents)?)) {
            (self.options.tell)(Event::NotCached(&error));
        }
    }
}

impl Supplier for Cache {
    fn supply(&self, models: &[&Listed]) -> Result<Vec<Vec<u8>>, LoadError> {
        let cached: Vec<Option<Vec<u8>>> = models.iter().map(|model| self.read(model)).collect();
        let missing: Vec<&Listed> =
            models.iter().zip(&cached).filter(|(_, file)| file.is_none()).map(|(model, _)| *model).collect();
        let mut trained = if missing.is_empty() { Vec::new() } else { self.train_all(&missing)? }.into_iter();
        Ok(cached.into_iter().filter_map(|file| file.or_else(|| trained.next())).collect())
    }
}
