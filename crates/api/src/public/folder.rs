//! The user's cache folder: where it is, what it holds, and what can go.

use super::event::PublicError;
use kernelcast_features::version::release_order;
use kernelcast_model::format::EXTENSION;
use kernelcast_trainer::Trainer;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};

const MODELS: &str = "models-";
pub(super) const DOWNLOADS: &str = "downloads";
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A file or a folder that kernelcast keeps there.
#[derive(Debug)]
pub struct CacheEntry {
    pub path: PathBuf,
    pub contents: Contents,
    pub bytes: u64,
}

#[derive(Debug, PartialEq)]
pub enum Contents {
    Wheel,
    /// What a download that was cut off left behind.
    PartialDownload,
    /// `release` is empty for a release that did not name its folders.
    Models {
        release: String,
        count: usize,
    },
}

pub fn cache_folder() -> Result<PathBuf, PublicError> {
    let home = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Ok(home.or_else(dirs::cache_dir).ok_or(PublicError::NoCacheFolder)?.join("kernelcast"))
}

/// The name of the folder for this build's models of some tables.
pub(super) fn models_name(tables: impl Hash) -> String {
    format!("{}{:016x}", of_this_build(), hash(tables))
}

/// How the names of this build's folders start.
fn of_this_build() -> String {
    format!("{MODELS}{RELEASE}-{:016x}-", hash(Trainer::default().recipe()))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// In the order of their names. Files that kernelcast did not make are not among them.
pub fn cache_entries(folder: &Path) -> Result<Vec<CacheEntry>, PublicError> {
    let mut entries = Vec::new();
    for path in paths_in(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let contents = if let Some(release) = release_in(&name).filter(|_| path.is_dir()) {
            let is_model = |file: &&PathBuf| file.extension().is_some_and(|ending| ending == EXTENSION);
            Contents::Models { release: release.to_owned(), count: paths_in(&path)?.iter().filter(is_model).count() }
        } else if name.starts_with("aisimulate-") && name.ends_with(".whl") {
            Contents::Wheel
        } else if name == DOWNLOADS && !paths_in(&path)?.is_empty() {
            Contents::PartialDownload
        } else {
            continue;
        };
        entries.push(CacheEntry { bytes: bytes_in(&path), contents, path });
    }
    Ok(entries)
}

/// The release that a folder of models is named for. `None` for a name that no release gives.
fn release_in(name: &str) -> Option<&str> {
    let is_hash = |part: &str| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    match name.strip_prefix(MODELS)?.rsplitn(3, '-').collect::<Vec<_>>()[..] {
        [hash] if is_hash(hash) => Some(""),
        [tables, recipe, release] if is_hash(tables) && is_hash(recipe) => Some(release),
        _ => None,
    }
}

/// Links are not followed.
fn bytes_in(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => paths_in(path).into_iter().flatten().map(|inner| bytes_in(&inner)).sum(),
        file => file.map_or(0, |metadata| metadata.len()),
    }
}

/// A folder that is not there has none.
fn paths_in(folder: &Path) -> Result<Vec<PathBuf>, PublicError> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(PublicError::in_file(folder))?;
    paths.sort();
    Ok(paths)
}

impl CacheEntry {
    pub fn remove(&self) -> Result<(), PublicError> {
        let removed = if self.contents == Contents::Wheel { fs::remove_file } else { fs::remove_dir_all };
        removed(&self.path).map_err(PublicError::in_file(&self.path))
    }

    /// Whether it has the models of an earlier release, or of another build of this one. A later release may be in use.
    pub fn is_outdated(&self) -> bool {
        let Contents::Models { release, .. } = &self.contents else { return false };
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        release_order(release) <= release_order(RELEASE) && !name.starts_with(&of_this_build())
    }
}
