//! Reads AISimulate's tables, from its wheel or from a folder. A table is named by its path from `data` on.

use super::event::PublicError;
use crate::error::Error;
use kernelcast_features::device;
use kernelcast_sweep::{Collection, Place, Reader, Sweep, Table, TableLayout, table_files};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The folder of the package that holds `data`.
const SYSTEMS: &str = "aisimulate_core/systems";

pub enum Tables {
    Wheel(PathBuf),
    /// The folder `data` itself.
    Folder(PathBuf),
}

/// `data`, if this folder is the unpacked wheel or any on the way down from there.
pub fn data_folder(folder: &Path) -> PathBuf {
    let inner = [Path::new(SYSTEMS).join("data"), "systems/data".into(), "data".into()];
    inner.into_iter().map(|inner| folder.join(inner)).find(|path| path.is_dir()).unwrap_or(folder.to_owned())
}

/// The name and the length of each table in the folder `data`.
pub fn list(data: &Path) -> Result<Vec<(String, u64)>, Error> {
    let mut tables = Vec::new();
    for file in table_files(&[data.to_owned()])? {
        let parts: Vec<_> =
            file.strip_prefix(data).unwrap_or(&file).iter().map(|part| part.to_string_lossy()).collect();
        if parts.len() == 5 && Place::of(&file).is_some() {
            let length = file.metadata().map_err(PublicError::in_file(&file))?.len();
            tables.push((format!("data/{}", parts.join("/")), length));
        }
    }
    Ok(tables)
}

impl Tables {
    /// A table's sweeps. They have the framework and the version that it is filed under, as in AISimulate.
    pub fn sweeps(&self, name: &str) -> Result<Vec<Sweep>, Error> {
        let mut table = Table::read(Reader::from_bytes(name, self.contents(name)?)?)?;
        if let Some(place) = Place::of(Path::new(name)) {
            table.overwrite("framework", place.backend);
            table.overwrite("version", place.version);
        }
        let mut sweeps = Collection::of_table(&table, &TableLayout::default())?.sweeps;
        for sweep in &mut sweeps {
            // Drivers have several names for one GPU.
            if let Some(known) = device::find(&sweep.key.device) {
                sweep.key.device = known.names[0].to_owned();
            }
        }
        Ok(sweeps)
    }

    pub fn contents(&self, name: &str) -> Result<Vec<u8>, PublicError> {
        match self {
            Self::Folder(data) => {
                let path = data.join(name.trim_start_matches("data/"));
                fs::read(&path).map_err(PublicError::in_file(path))
            }
            Self::Wheel(path) => unpack(path, &format!("{SYSTEMS}/{name}")).map_err(PublicError::in_file(path)),
        }
    }
}

fn unpack(archive: &Path, name: &str) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    zip::ZipArchive::new(io::BufReader::new(File::open(archive)?))?.by_name(name)?.read_to_end(&mut contents)?;
    Ok(contents)
}
