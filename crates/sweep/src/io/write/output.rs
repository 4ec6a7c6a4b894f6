//! A file that appears whole or not at all.

use super::synced_file::SyncedFile;
use crate::error::{Problem, TableError};
use flate2::Compression;
use flate2::write::GzEncoder;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub struct Output {
    name: String,
    stream: BufWriter<Stream>,
    /// The hidden file being written, and the name that it takes when finished.
    pending: Option<(TempPath, PathBuf)>,
}

enum Stream {
    Stdout(io::Stdout),
    File(SyncedFile),
    Gzip(Box<GzEncoder<SyncedFile>>),
}

impl Output {
    /// Starts the names of unfinished files.
    pub const UNFINISHED: &str = ".kernelcast-partial-";

    /// Writes to a file, gzipped if its name ends in `.gz`, or to standard output for `None` and `-`.
    pub fn create(path: Option<&Path>) -> Result<Self, TableError> {
        let buffered = |stream| BufWriter::with_capacity(1 << 16, stream);
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self {
                name: "standard output".to_owned(),
                stream: buffered(Stream::Stdout(io::stdout())),
                pending: None,
            });
        };
        let name = path.display().to_string();
        let (file, pending) = open(path).map_err(|error| Problem::Unwritable(error).in_file(&name))?;
        let file = SyncedFile::new(file, pending.is_some());
        let gzip = path.extension().is_some_and(|ending| ending == "gz");
        let stream =
            if gzip { Stream::Gzip(Box::new(GzEncoder::new(file, Compression::fast()))) } else { Stream::File(file) };
        Ok(Self { name, stream: buffered(stream), pending })
    }

    /// Writes a whole file at once.
    pub fn save(path: Option<&Path>, contents: &[u8]) -> Result<(), TableError> {
        let mut output = Self::create(path)?;
        output.write_all(contents).map_err(|error| Problem::Unwritable(error).in_file(&output.name))?;
        output.finish()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives the file its name. Without this call, whatever was there before stays.
    pub fn finish(self) -> Result<(), TableError> {
        let finish = || -> io::Result<()> {
            let file = match self.stream.into_inner().map_err(io::IntoInnerError::into_error)? {
                Stream::Stdout(mut stdout) => return stdout.flush(),
                Stream::File(file) => file,
                Stream::Gzip(encoder) => encoder.finish()?,
            };
            file.finish()?;
            let Some((unfinished, path)) = self.pending else { return Ok(()) };
            unfinished.persist(path).map_err(|failure| failure.error)
        };
        finish().map_err(|error| Problem::Unwritable(error).in_file(&self.name))
    }
}

fn open(path: &Path) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let existing = path.metadata().ok();
    // A device or a pipe cannot be replaced, only written to.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) || path.starts_with("/dev/stdout") {
        return Ok((File::options().append(true).open(path)?, None));
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    let unfinished =
        tempfile::Builder::new().prefix(Output::UNFINISHED).make_in(folder, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        unfinished.as_file().set_permissions(metadata.permissions())?;
    }
    let (file, unfinished) = unfinished.into_parts();
    Ok((file, Some((unfinished, path))))
}

impl Stream {
    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Self::Stdout(stdout) => stdout,
            Self::File(file) => file,
            Self::Gzip(encoder) => encoder,
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
