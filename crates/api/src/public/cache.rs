//! Trains a public model when it is first needed, and keeps it in the user's cache folder.
//!
//! Every file there is written whole or not at all, and is checked when it is read. So a damaged one is made again,
//! and two processes at worst do the same work.

use super::event::{Event, PublicError, SOURCE_VARIABLE};
use super::tables::{self, Tables};
use super::{index, wheel};
use crate::error::Error;
use kernelcast_features::Key;
use kernelcast_model::{Catalog, Listed, Supplier, format};
use kernelcast_predictor::Models;
use kernelcast_sweep::Output;
use kernelcast_trainer::Trainer;
use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    let home = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let root = home.or_else(dirs::cache_dir).ok_or(PublicError::NoCacheFolder)?.join("kernelcast");
    let mut source = std::env::var_os(SOURCE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(path) = &mut source {
        *path =
            path.canonicalize().map_err(PublicError::in_file(format!("{SOURCE_VARIABLE} is {}", path.display())))?;
        *path =
            Some(path.join(wheel::NAME)).filter(|wheel| wheel.is_file()).unwrap_or_else(|| tables::data_folder(path));
    }
    let folder = source.clone().filter(|path| path.is_dir());
    let in_folder = folder.as_deref().map(tables::list).transpose()?;

    // A folder's models are made again if any of its tables changes.
    let modified =
        |(name, _): &(String, u64)| folder.as_ref()?.join(&name["data/".len()..]).metadata().ok()?.modified().ok();
    let times: Vec<_> = in_folder.iter().flatten().map(modified).collect();
    let recipe = (env!("CARGO_PKG_VERSION"), wheel::VERSION, Trainer::default().recipe(), &in_folder, times);
    let cache = Cache { options, models: root.join(format!("models-{:016x}", hash(recipe))), root, source };

    let list = match folder.zip(in_folder) {
        Some((folder, tables)) => cache.list_folder(folder, tables)?,
        None => index::of_wheel(),
    };
    Ok(Catalog::from_list(index::with_distinct_keys(list), Arc::new(cache))?.into())
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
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

    fn tables(&self) -> Result<Tables, PublicError> {
        match &self.source {
            Some(folder) if folder.is_dir() => Ok(Tables::Folder(folder.clone())),
            Some(file) => wheel::check(file).map(|()| Tables::Wheel(file.clone())),
            None => wheel::cached(&self.root, self.options.python.as_deref(), self.options.tell).map(Tables::Wheel),
        }
    }

    fn train(&self, listed: &Listed) -> Result<Vec<u8>, Error> {
        let (key, tables) = (&listed.metadata.key, self.tables()?);
        (self.options.tell)(Event::Training { id: &key.id(), rows: listed.metadata.rows });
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
    fn supply(&self, listed: &Listed) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
        let key = &listed.metadata.key;
        let file = self.models.join(format!("{}.{}", key.id(), format::EXTENSION));
        let is_whole = |bytes: &Vec<u8>| format::decode(bytes).is_ok_and(|model| model.metadata().key == *key);
        if let Some(bytes) = fs::read(&file).ok().filter(is_whole) {
            return Ok(bytes);
        }
        let bytes = self.train(listed)?;
        self.keep(&file, &bytes);
        Ok(bytes)
    }
}
