//! A set of models. Opening one reads only their cards; a model loads when a query first needs it.

use crate::error::{FileFault, LoadError, PrepareError};
use crate::parts::{Card, Model, file};
use crate::prepared::Prepared;
use crate::select::{Given, select};
use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// Trained models, from a folder or from memory. Threads can share them.
#[derive(Debug)]
pub struct Models {
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    id: String,
    card: Card,
    path: PathBuf,
    bytes: Option<Cow<'static, [u8]>>,
    model: OnceLock<Arc<Model>>,
}

fn at(path: &Path) -> impl Fn(FileFault) -> LoadError {
    move |fault| LoadError::File { path: path.to_owned(), fault }
}

impl Models {
    /// Opens a folder that `kernelcast train` wrote, or one model file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        let files = if path.is_file() {
            vec![path.to_owned()]
        } else {
            model_files(path).map_err(FileFault::Unreadable).map_err(at(path))?
        };
        if files.is_empty() {
            return Err(LoadError::NoModels { folder: path.to_owned() });
        }
        let entries = files.into_iter().map(|path| Ok(Entry::new(Self::read_card(&path)?, path, None)));
        Self::sorted(entries.collect::<Result<_, LoadError>>()?)
    }

    /// Takes the contents of model files, such as `include_bytes!` gives.
    pub fn from_bytes<B: Into<Cow<'static, [u8]>>>(files: impl IntoIterator<Item = B>) -> Result<Self, LoadError> {
        let entries = files.into_iter().enumerate().map(|(index, bytes)| {
            let (bytes, path) = (bytes.into(), PathBuf::from(format!("model {}", index + 1)));
            let card = file::read_card(&*bytes, bytes.len() as u64).map_err(at(&path))?;
            Ok(Entry::new(card, path, Some(bytes)))
        });
        Self::sorted(entries.collect::<Result<_, LoadError>>()?)
    }

    /// The models' ids, in order. A query can name one as `model_id`.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.id.as_str())
    }

    /// Resolves all of a query but some sizes.
    ///
    /// `fixed` holds columns and their values, as on the command line: the device, the op,
    /// categories, and sizes that won't change. `sizes` names the columns whose values each call
    /// passes, in that order. A column in neither is filled in if the models leave only one choice.
    pub fn prepare(&self, fixed: &[(&str, &str)], sizes: &[&str]) -> Result<Prepared, PrepareError> {
        let given = Given::new(fixed, sizes)?;
        let cards: Vec<&Card> = self.cards().collect();
        Prepared::new(self.model(select(&cards, &given)?)?, &given)
    }

    /// The index of the model that a query with these columns leads to.
    #[doc(hidden)]
    pub fn find(&self, columns: &[(&str, &str)]) -> Result<usize, PrepareError> {
        select(&self.cards().collect::<Vec<_>>(), &Given::new(columns, &[])?)
    }

    #[doc(hidden)]
    pub fn cards(&self) -> impl Iterator<Item = &Card> {
        self.entries.iter().map(|entry| &entry.card)
    }

    #[doc(hidden)]
    pub fn model(&self, index: usize) -> Result<Arc<Model>, LoadError> {
        let entry = &self.entries[index];
        if let Some(model) = entry.model.get() {
            return Ok(model.clone());
        }
        let model = file::decode(&self.bytes(index)?).map_err(at(&entry.path))?;
        Ok(entry.model.get_or_init(|| Arc::new(model)).clone())
    }

    /// The contents of a model's file.
    #[doc(hidden)]
    pub fn bytes(&self, index: usize) -> Result<Cow<'_, [u8]>, LoadError> {
        let entry = &self.entries[index];
        match &entry.bytes {
            Some(bytes) => Ok(Cow::Borrowed(bytes)),
            None => fs::read(&entry.path).map(Cow::Owned).map_err(FileFault::Unreadable).map_err(at(&entry.path)),
        }
    }

    /// Checks a model's whole file without keeping it in memory.
    #[doc(hidden)]
    pub fn check(&self, index: usize) -> Result<(), LoadError> {
        file::decode(&self.bytes(index)?).map(drop).map_err(at(&self.entries[index].path))
    }

    #[doc(hidden)]
    pub fn read_card(path: &Path) -> Result<Card, LoadError> {
        let opened = fs::File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        opened
            .map_err(FileFault::Unreadable)
            .and_then(|(length, opened)| file::read_card(opened, length))
            .map_err(at(path))
    }

    fn sorted(mut entries: Vec<Entry>) -> Result<Self, LoadError> {
        entries.sort_by(|a, b| (&a.id, &a.path).cmp(&(&b.id, &b.path)));
        if let Some([first, second]) = entries.array_windows().find(|[a, b]| a.id == b.id) {
            return Err(LoadError::Duplicate {
                id: first.id.clone(),
                first: first.path.clone(),
                second: second.path.clone(),
            });
        }
        Ok(Self { entries })
    }
}

impl Entry {
    fn new(card: Card, path: PathBuf, bytes: Option<Cow<'static, [u8]>>) -> Self {
        Self { id: card.key.id(), card, path, bytes, model: OnceLock::new() }
    }
}

fn model_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // Hidden files are unfinished writes, or the resource forks that macOS adds to copies.
    let visible = |path: &PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
    Ok(paths
        .into_iter()
        .filter(|path| visible(path) && path.extension().is_some_and(|end| end == file::EXTENSION))
        .collect())
}
