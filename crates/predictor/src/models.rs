//! A set of models.

use crate::error::PrepareError;
use crate::prepared::Prepared;
use crate::query::Query;
use crate::select::select;
use kernelcast_model::{Catalog, LoadError};
use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

/// Trained models, from a folder or from memory. Threads can share them. A model loads when a query
/// first needs it, and clones share what is loaded.
#[derive(Clone, Debug)]
pub struct Models {
    catalog: Arc<Catalog>,
}

impl Models {
    /// Opens a folder that `kernelcast train` wrote, or one model file.
    ///
    /// A damaged file doesn't stop the others of its folder. It is among the [`unreadable`](Self::unreadable), and
    /// a query that its name matches is refused.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Ok(Catalog::open(path.as_ref())?.into())
    }

    /// Takes the contents of model files, such as `include_bytes!` gives.
    pub fn from_bytes<B: Into<Cow<'static, [u8]>>>(files: impl IntoIterator<Item = B>) -> Result<Self, LoadError> {
        Ok(Catalog::from_bytes(files.into_iter().map(Into::into))?.into())
    }

    /// The models' ids, in order. A query can name one as `model_id`.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.catalog.ids()
    }

    /// Why each file of the folder that is not among the [`ids`](Self::ids) could not be read.
    pub fn unreadable(&self) -> impl Iterator<Item = &LoadError> {
        self.catalog.unreadable().iter().map(|file| &*file.error)
    }

    /// The position among [`ids`](Self::ids) of the model that a query with these columns means.
    /// It loads nothing.
    pub fn select(&self, columns: &[(&str, &str)]) -> Result<usize, PrepareError> {
        select(&self.catalog, &Query::new(columns, &[])?)
    }

    /// Resolves all of a query but some sizes.
    ///
    /// `fixed` holds columns and their values, as on the command line: the device, the op,
    /// categories, and sizes that won't change. `sizes` names the columns whose values each call
    /// passes, in that order. A column in neither is filled in if the models leave only one choice.
    pub fn prepare(&self, fixed: &[(&str, &str)], sizes: &[&str]) -> Result<Prepared, PrepareError> {
        let query = Query::new(fixed, sizes)?;
        Prepared::new(self.catalog.model(select(&self.catalog, &query)?)?, &query)
    }

    /// The same for the model at this position among [`ids`](Self::ids), which saves the search for it.
    pub fn prepare_at(
        &self,
        position: usize,
        fixed: &[(&str, &str)],
        sizes: &[&str],
    ) -> Result<Prepared, PrepareError> {
        if position >= self.catalog.ids().len() {
            let expected = "the position of a model";
            return Err(PrepareError::BadValue {
                column: "position".to_owned(),
                value: position.to_string(),
                expected,
            });
        }
        Prepared::new(self.catalog.model(position)?, &Query::new(fixed, sizes)?)
    }

    /// The models' insides. That type is `kernelcast-model`'s, and may change in any release.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }
}

/// Like [`Models::catalog`], this may change in any release.
impl From<Catalog> for Models {
    fn from(catalog: Catalog) -> Self {
        Self { catalog: Arc::new(catalog) }
    }
}
