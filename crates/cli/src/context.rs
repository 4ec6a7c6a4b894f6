//! What every command is given besides its arguments.

use crate::terminal::{tell, tell_of_public, warn};
use kernelcast_api::store::{self, BUILTIN, Builtin};
use kernelcast_api::{Error, Trainer, Warning, public};
use kernelcast_predictor::Models;
use std::path::{Path, PathBuf};

pub struct Context {
    pub trainer: Trainer,
    builtin: Builtin,
}

impl Context {
    pub fn new(builtin: Builtin) -> Self {
        Self { trainer: Trainer::default(), builtin }
    }

    pub fn models(&self, path: &Path) -> Result<Models, Error> {
        let models = store::open(path, self.builtin, public::Options { python: None, tell: tell_of_public })?;
        Warning::of_unreadable(&models).for_each(warn);
        Ok(models)
    }

    pub fn optional_models(&self, path: &Option<PathBuf>) -> Result<Option<Models>, Error> {
        path.as_deref().map(|path| self.models(path)).transpose()
    }

    pub fn models_or_builtin(&self, path: Option<&Path>) -> Result<Models, Error> {
        if path.is_none() {
            tell("using the embedded models; --models names a folder of others, or public");
        }
        self.models(path.unwrap_or(Path::new(BUILTIN)))
    }
}
