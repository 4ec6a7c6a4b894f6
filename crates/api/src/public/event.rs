//! What a user is told of the public models.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use thiserror::Error;

/// Names a wheel or a folder to use, in place of a download.
pub const SOURCE_VARIABLE: &str = "KERNELCAST_PUBLIC";
pub const CREDIT: &str = "The public sweeps are NVIDIA's measurements, from its package AISimulate, under Apache-2.0.";

/// A step that takes long enough to tell of.
pub enum Event<'a> {
    Waiting,
    Fetching { wheel: &'a str, bytes: u64, folder: &'a Path },
    Indexing { tables: usize },
    Training { models: usize, rows: u64, seconds: u64 },
    Trained { id: &'a str, left: usize, seconds_left: u64 },
    Removed(&'a Path),
    NotCached(&'a dyn std::error::Error),
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => write!(f, "another kernelcast is fetching the public sweeps; waiting for it to finish"),
            Self::Fetching { wheel, bytes, folder } => {
                write!(f, "{CREDIT}\nfetching {wheel} ({} MB) with pip, into {}", bytes / 1_000_000, folder.display())
            }
            Self::Indexing { tables } => write!(f, "reading {tables} tables once, to list their models"),
            Self::Training { models, rows, seconds } => {
                let (models, them) = if *models == 1 {
                    ("a public model".to_owned(), "it")
                } else {
                    (format!("{models} public models"), "them")
                };
                write!(f, "training {models} on {rows} rows, in about {seconds} s; later runs find {them} in the cache")
            }
            Self::Trained { id, left: 0, .. } => write!(f, "trained {id}"),
            Self::Trained { id, left, seconds_left } => write!(f, "trained {id}; {left} left, about {seconds_left} s"),
            Self::Removed(folder) => write!(f, "removed the models of an earlier build, {}", folder.display()),
            Self::NotCached(error) => write!(f, "{error}; the next run will have to do this work again"),
        }
    }
}

#[derive(Debug, Error)]
pub enum PublicError {
    #[error("there is no cache folder for the public models; set XDG_CACHE_HOME")]
    NoCacheFolder,
    #[error(
        "the public sweeps are fetched with pip, and no Python here has it; install pip, or set {SOURCE_VARIABLE} to the wheel {0}"
    )]
    NoPip(&'static str),
    #[error(
        "pip could not fetch the public sweeps:\n{message}\nWith no network, set {SOURCE_VARIABLE} to the wheel {wheel}, or to its unpacked folder"
    )]
    Download { message: String, wheel: &'static str },
    #[error(
        "the package index no longer has aisimulate {0}, a nightly build. To use another, run \
         `pip install --pre --no-deps --target FOLDER aisimulate`, and set {SOURCE_VARIABLE} to that FOLDER"
    )]
    NotInIndex(&'static str),
    #[error("{}: its SHA-256 is {found}, so it is not the wheel {wheel}", path.display())]
    WrongHash { path: PathBuf, found: String, wheel: &'static str },
    #[error("{}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    #[error("{SOURCE_VARIABLE} is {}, which has no tables in AISimulate's layout, such as data/h200_sxm/gemm/sglang/0.5.14/gemm_perf.parquet", .0.display())]
    NoTables(PathBuf),
    #[error("its table {0} has changed since it was listed")]
    TableChanged(String),
}

impl PublicError {
    pub(super) fn in_file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |error| Self::File { path: path.into(), error }
    }
}

impl From<PublicError> for crate::error::Error {
    fn from(error: PublicError) -> Self {
        Self::Public(error.into())
    }
}
