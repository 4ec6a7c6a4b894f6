//! Finds the tables that a user's paths name.

use super::read::Reader;
use crate::error::{Problem, TableError};
use crate::hint::names_a_time;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// The files that these paths name, each once. A folder stands for the tables anywhere below it.
pub fn table_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, TableError> {
    files_below(paths, may_hold_tables)
}

/// The same, where a folder stands for the files with one of these endings.
pub fn files_with_endings(paths: &[PathBuf], endings: &[&str]) -> Result<Vec<PathBuf>, TableError> {
    files_below(paths, |entry| {
        let has_ending = entry.path().extension().is_some_and(|found| endings.iter().any(|ending| found == *ending));
        !entry.file_name().as_encoded_bytes().starts_with(b".") && (has_ending || entry.file_type().is_dir())
    })
}

fn files_below(paths: &[PathBuf], is_wanted: impl Fn(&DirEntry) -> bool) -> Result<Vec<PathBuf>, TableError> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            files.push(path.clone());
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || is_wanted(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => files.push(entry.into_path()),
                Err(error) => pass_over_bad_link(error, path)?,
            }
        }
        if files.is_empty() {
            return Err(Problem::NoTables.in_file(&path.display().to_string()));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// A link in a folder that dangles, or that leads back up, holds no table. Any other error is returned.
fn pass_over_bad_link(error: walkdir::Error, root: &Path) -> Result<(), TableError> {
    let path = error.path().unwrap_or(root).to_owned();
    let is_dangling = error.depth() > 0 && !path.exists();
    match error.into_io_error() {
        Some(cause) if !is_dangling => Err(Problem::Unreadable(cause).in_file(&path.display().to_string())),
        _ => Ok(()),
    }
}

fn may_hold_tables(entry: &DirEntry) -> bool {
    const OTHER_ENDINGS: [&str; 17] = [
        "yaml", "yml", "json", "toml", "md", "rst", "kcm", "py", "pyc", "sh", "ipynb", "html", "png", "svg", "pdf",
        "lock", "typed",
    ];
    const OTHER_STARTS: [&str; 7] = [".", "~$", "license", "licence", "notice", "readme", "__pycache__"];
    let name = entry.file_name().to_string_lossy().to_lowercase();
    if OTHER_STARTS.iter().any(|start| name.starts_with(start)) {
        return false;
    }
    let has_other_ending = name.rsplit_once('.').is_some_and(|(_, ending)| OTHER_ENDINGS.contains(&ending));
    if entry.file_type().is_file() && (name.ends_with(".log") || name.ends_with(".jsonl")) {
        // Most such files are something else.
        let has_times = |reader: Reader| !reader.is_text() && reader.headers.iter().any(|header| names_a_time(header));
        return Reader::open(entry.path()).is_ok_and(has_times);
    }
    entry.file_type().is_dir() || (entry.file_type().is_file() && !has_other_ending)
}
