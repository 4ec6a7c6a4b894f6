//! What every command is given besides its arguments.

use crate::terminal::{tell, tell_of_public, warn};
use kernelcast_api::store::{self, BUILTIN, Builtin};
use kernelcast_api::{Error, Trainer, Warning, public};
use kernelcast_predictor::Models;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Context {
    pub trainer: Trainer,
    /// As it could be typed again.
    pub command: String,
    builtin: Builtin,
}

impl Context {
    /// `arguments` start with the program's name.
    pub fn new(builtin: Builtin, arguments: &[OsString]) -> Self {
        let words = arguments.iter().skip(1).map(|word| for_a_shell(&word.to_string_lossy()));
        let command = ["kernelcast".to_owned()].into_iter().chain(words).collect::<Vec<_>>().join(" ");
        Self { trainer: Trainer::default(), command, builtin }
    }

    pub fn models(&self, path: &Path) -> Result<Models, Error> {
        let models = store::open(path, self.builtin, public::PublicOptions { python: None, tell: tell_of_public })?;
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

fn for_a_shell(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=,./:+".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
