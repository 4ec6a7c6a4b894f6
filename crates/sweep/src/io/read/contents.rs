//! Tells a file's format from its first bytes, and unpacks it if it is gzipped.

use super::encoding::to_utf8;
use super::stream::{Stream, peek};
use crate::error::Problem;
use crate::limits;
use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) enum Contents {
    /// In UTF-8.
    Text(Stream),
    ParquetFile(File),
    ParquetBytes(Vec<u8>),
}

const SNIFFED_BYTES: u64 = 512;
const PARQUET: &[u8] = b"PAR1";
const OTHER_KINDS: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook (save the sheet as CSV)"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook (save the sheet as CSV)"),
    (b"\x28\xb5\x2f\xfd", "a zstd archive (unpack it first)"),
    (b"\xfd7zXZ", "an xz archive (unpack it first)"),
    (b"BZh9", "a bzip2 archive (unpack it first)"),
    (b"\x1f\x8b", "gzip inside gzip"),
    (b"KCMODEL", "a model file"),
];

pub(super) fn is_parquet_file(file: &mut File) -> bool {
    let mut start = [0; 4];
    let seekable = file.metadata().is_ok_and(|metadata| metadata.is_file());
    seekable && (file.read_exact(&mut start).is_ok() & file.rewind().is_ok()) && start == PARQUET
}

pub(super) fn sniff(stream: Stream) -> Result<Contents, Problem> {
    let (mut start, mut stream) = peek(stream, SNIFFED_BYTES).map_err(Problem::from_io)?;
    if start.starts_with(b"\x1f\x8b") {
        let packed = Arc::new(AtomicU64::new(0));
        let decoder = MultiGzDecoder::new(Counted { stream, count: packed.clone() });
        (start, stream) =
            peek(Box::new(Unpacked { decoder, packed, unpacked: 0 }), SNIFFED_BYTES).map_err(Problem::from_io)?;
    }
    if start.starts_with(PARQUET) {
        let mut bytes = Vec::new();
        stream.take(limits::TABLE_BYTES).read_to_end(&mut bytes).map_err(Problem::from_io)?;
        return Ok(Contents::ParquetBytes(bytes));
    }
    if start.starts_with(b"version https://git-lfs") {
        return Err(Problem::LfsPointer);
    }
    if let Some((_, kind)) = OTHER_KINDS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Problem::NotATable(kind));
    }
    Ok(Contents::Text(to_utf8(stream)?))
}

struct Counted {
    stream: Stream,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.count.fetch_add(read as u64, Relaxed);
        Ok(read)
    }
}

/// Refuses a gzip bomb.
struct Unpacked {
    decoder: MultiGzDecoder<Counted>,
    packed: Arc<AtomicU64>,
    unpacked: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error: io::Error| io::Error::new(error.kind(), format!("the gzip data is cut off or damaged ({error})"));
        let read = self.decoder.read(buffer).map_err(damaged)?;
        self.unpacked += read as u64;
        if self.unpacked > limits::GZIP_GRACE_BYTES.max(limits::GZIP_RATIO * self.packed.load(Relaxed)) {
            return Err(io::Error::other(Problem::GzipBomb));
        }
        Ok(read)
    }
}
