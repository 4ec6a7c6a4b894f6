//! The files that a job reads, which none of its outputs may replace.

use crate::error::Error;
use kernelcast_model::format::EXTENSION;
use kernelcast_sweep::table_files;
use std::path::{Path, PathBuf};

/// A checkpoint has no file with one of these endings, so answers may be kept in its folder and written again.
const ENDINGS_OF_OUTPUTS: [&str; 6] = ["csv", "tsv", "jsonl", "parquet", "gz", "html"];

#[derive(Default)]
pub struct Inputs {
    /// Files, folders of tables, and `-` for standard input.
    pub files: Vec<PathBuf>,
    /// Each is a config's file or its folder.
    pub configs: Vec<PathBuf>,
}

impl Inputs {
    /// Refuses an output that is a model file, one of the inputs under any name, or another of the outputs.
    pub fn protect(&self, outputs: &[&Path]) -> Result<(), Error> {
        let mut earlier = Vec::new();
        for &output in outputs {
            // A device or a pipe is only written to.
            if output == Path::new("-") || (output.exists() && !output.is_file()) {
                continue;
            }
            if output.is_file() && self.has(output) {
                return Err(Error::OutputIsInput(output.to_owned()));
            }
            let real = real_path(output);
            if earlier.contains(&real) {
                return Err(Error::OutputTwice(output.to_owned()));
            }
            earlier.push(real);
        }
        Ok(())
    }

    fn has(&self, file: &Path) -> bool {
        let real = real_path(file);
        let is_it =
            |input: &Path| real_path(if input == Path::new("-") { Path::new("/dev/stdin") } else { input }) == real;
        // An input that cannot be listed fails when it is read.
        let has_it =
            |input: &PathBuf| table_files(std::slice::from_ref(input)).iter().flatten().any(|file| is_it(file));
        real.extension().is_some_and(|ending| ending == EXTENSION)
            || self.files.iter().any(has_it)
            || self.configs.iter().any(|config| is_it(config) || belongs_to(config, file))
    }
}

/// Whether a file is part of the checkpoint that a config describes.
fn belongs_to(config: &Path, file: &Path) -> bool {
    if file.extension().is_some_and(|ending| ENDINGS_OF_OUTPUTS.iter().any(|known| ending == *known)) {
        return false;
    }
    // The files in Hugging Face's cache are links, so the folder's entries are resolved one by one.
    let folder = if config.is_dir() { config.to_owned() } else { folder_of(config) };
    let is_whole_folder = config.is_dir() || config.ends_with("config.json");
    let is_part = |entry: &Path| is_whole_folder || entry.to_string_lossy().ends_with("config.json");
    let mut entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries.any(|entry| is_part(&entry) && real_path(&entry) == real_path(file))
}

fn folder_of(file: &Path) -> PathBuf {
    Path::new(".").join(file).parent().unwrap_or(file).to_owned()
}

/// With all links resolved, also for a file that is yet to be written.
fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}
