//! A set of model files. Opening one reads only their metadata; a model loads when it is first needed.

use crate::format::{self, FileFault};
use crate::listing::Listed;
use crate::load_error::LoadError;
use crate::metadata::Metadata;
use crate::model::Model;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

/// Makes all the models of a list.
pub trait Supplier: Debug + Send + Sync {
    /// The contents of these models' files, in their order. Those that are asked for together are made side by side.
    fn supply(&self, models: &[&Listed]) -> Result<Vec<Vec<u8>>, LoadError>;
}

/// Sorted by id. A model is named by its index in that order.
#[derive(Debug)]
pub struct Catalog {
    entries: Vec<Entry>,
    unreadable: Vec<Unreadable>,
}

// A panic leaves nothing in it half changed, and programs rely on these.
impl UnwindSafe for Catalog {}
impl RefUnwindSafe for Catalog {}

/// A file that is no model, in a folder that has others.
#[derive(Debug)]
pub struct Unreadable {
    pub error: Arc<LoadError>,
    /// The file's name, without its ending.
    pub id: String,
    /// What that name says of the model that it held, if it is a model's id.
    pub metadata: Option<Metadata>,
}

#[derive(Debug)]
struct Entry {
    id: String,
    metadata: Metadata,
    /// For messages, if it is in no file.
    path: PathBuf,
    source: Source,
    model: OnceLock<Model>,
}

#[derive(Debug)]
enum Source {
    File,
    Bytes(Cow<'static, [u8]>),
    Listed(Box<Listed>, Arc<dyn Supplier>),
}

fn in_file(path: &Path, fault: FileFault) -> LoadError {
    LoadError::File { path: path.to_owned(), fault }
}

/// Reads only the start of a model file.
pub fn read_metadata(path: &Path) -> Result<Metadata, LoadError> {
    let unreadable = |error| in_file(path, FileFault::Unreadable(error));
    let file = fs::File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    format::decode_metadata(file, length).map_err(|fault| in_file(path, fault))
}

impl Catalog {
    /// Opens a folder of model files, or one file. It fails if none of them can be read.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        let files = model_files(path).map_err(|error| in_file(path, FileFault::Unreadable(error)))?;
        let (mut entries, mut failures) = (Vec::new(), Vec::new());
        for file in files {
            match read_metadata(&file) {
                Ok(metadata) => entries.push(Entry::new(metadata, file, Source::File)),
                Err(error) => {
                    failures.push((file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), error))
                }
            }
        }
        if entries.is_empty() {
            let first = failures.into_iter().next().map(|(_, error)| error);
            return Err(first.unwrap_or(LoadError::NoModels { folder: path.to_owned() }));
        }
        let unreadable =
            |(id, error): (String, _)| Unreadable { error: Arc::new(error), metadata: Metadata::of_id(&id), id };
        Ok(Self { unreadable: failures.into_iter().map(unreadable).collect(), ..Self::sorted(entries)? })
    }

    /// Takes the contents of model files.
    pub fn from_bytes(files: impl IntoIterator<Item = Cow<'static, [u8]>>) -> Result<Self, LoadError> {
        let mut entries = Vec::new();
        for (index, bytes) in files.into_iter().enumerate() {
            let path = PathBuf::from(format!("model {}", index + 1));
            let metadata =
                format::decode_metadata(&*bytes, bytes.len() as u64).map_err(|fault| in_file(&path, fault))?;
            entries.push(Entry::new(metadata, path, Source::Bytes(bytes)));
        }
        Self::sorted(entries)
    }

    pub fn from_list(list: Vec<Listed>, supplier: Arc<dyn Supplier>) -> Result<Self, LoadError> {
        let entry = |listed: Listed| {
            let (metadata, path) = (listed.metadata.clone(), PathBuf::from(&listed.table));
            Entry::new(metadata, path, Source::Listed(listed.into(), supplier.clone()))
        };
        Self::sorted(list.into_iter().map(entry).collect())
    }

    fn sorted(mut entries: Vec<Entry>) -> Result<Self, LoadError> {
        entries.sort_by(|a, b| (&a.id, &a.path).cmp(&(&b.id, &b.path)));
        if let Some([a, b]) = entries.array_windows().find(|[a, b]| a.id == b.id) {
            return Err(LoadError::Duplicate { id: a.id.clone(), first: a.path.clone(), second: b.path.clone() });
        }
        Ok(Self { entries, unreadable: Vec::new() })
    }

    pub fn unreadable(&self) -> &[Unreadable] {
        &self.unreadable
    }

    /// Of a model that is made when it is first needed.
    pub fn listed(&self, index: usize) -> Option<&Listed> {
        match &self.entries.get(index)?.source {
            Source::Listed(listed, _) => Some(listed),
            _ => None,
        }
    }

    /// Whether its models are such. To load them all would take hours.
    pub fn is_made_on_demand(&self) -> bool {
        self.listed(0).is_some()
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|entry| entry.id.as_str())
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.id.as_str().cmp(id)).ok()
    }

    pub fn metadata(&self) -> impl ExactSizeIterator<Item = &Metadata> {
        self.entries.iter().map(|entry| &entry.metadata)
    }

    /// Loads a model the first time, and keeps it.
    pub fn model(&self, index: usize) -> Result<Model, LoadError> {
        let loaded = &self.entries[index].model;
        if let Some(model) = loaded.get() {
            return Ok(model.clone());
        }
        let model = self.decode(index)?;
        Ok(loaded.get_or_init(|| model).clone())
    }

    /// Loads those of some models that are made on demand, so that they are made side by side.
    pub fn make_all(&self, indices: impl IntoIterator<Item = usize>) -> Result<(), LoadError> {
        let (mut entries, mut list, mut supplier) = (Vec::new(), Vec::new(), None);
        for index in BTreeSet::from_iter(indices) {
            let entry = &self.entries[index];
            if let (Source::Listed(listed, of_entry), None) = (&entry.source, entry.model.get()) {
                entries.push(entry);
                list.push(&**listed);
                supplier = Some(of_entry);
            }
        }
        let Some(supplier) = supplier else { return Ok(()) };
        for (entry, bytes) in entries.into_iter().zip(supplier.supply(&list)?) {
            let model = format::decode(&bytes).map_err(|fault| in_file(&entry.path, fault))?;
            entry.model.get_or_init(|| model);
        }
        Ok(())
    }

    /// Reads and checks a model's whole file, without keeping the model.
    pub fn decode(&self, index: usize) -> Result<Model, LoadError> {
        format::decode(&self.bytes(index)?).map_err(|fault| in_file(&self.entries[index].path, fault))
    }

    /// The contents of a model's file.
    pub fn bytes(&self, index: usize) -> Result<Cow<'_, [u8]>, LoadError> {
        let Entry { source, path, .. } = &self.entries[index];
        match source {
            Source::Bytes(bytes) => Ok(Cow::Borrowed(bytes)),
            Source::File => fs::read(path).map(Cow::Owned).map_err(|error| in_file(path, FileFault::Unreadable(error))),
            Source::Listed(listed, supplier) => Ok(supplier.supply(&[listed])?.pop().unwrap_or_default().into()),
        }
    }
}

impl Entry {
    fn new(metadata: Metadata, path: PathBuf, source: Source) -> Self {
        Self { id: metadata.key.id(), metadata, path, source, model: OnceLock::new() }
    }
}

fn model_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        // Hidden files are unfinished writes, or the resource forks that macOS adds to copies.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && entry.path().extension().is_some_and(|ending| ending == format::EXTENSION) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
