//! Takes off a file's wrappings: gzip, and the text's encoding.

use crate::error::Problem;
use crate::limits;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) type Stream = Box<dyn Read + Send>;

pub(super) enum Contents {
    /// UTF-8, or a single-byte encoding.
    Text(Stream),
    ParquetFile(File),
    ParquetBytes(Vec<u8>),
}

const PARQUET: &[u8] = b"PAR1";
const OTHER_KINDS: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook (save the sheet as CSV)"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook (save the sheet as CSV)"),
    (b"\x28\xb5\x2f\xfd", "a zstd archive (unpack it first)"),
    (b"\xfd7zXZ", "an xz archive (unpack it first)"),
    (b"BZh9", "a bzip2 archive (unpack it first)"),
    (b"\x1f\x8b", "gzip inside gzip"),
    (b"KCMODEL", "a model file"),
    (b"{\"", "JSON"),
];

pub(super) fn is_parquet_file(file: &mut File) -> bool {
    let mut start = [0; 4];
    let seekable = file.metadata().is_ok_and(|metadata| metadata.is_file());
    seekable && (file.read_exact(&mut start).is_ok() & file.rewind().is_ok()) && start == PARQUET
}

pub(super) fn unwrap(stream: Stream) -> Result<Contents, Problem> {
    let (mut start, mut stream) = peek(stream, 512)?;
    if start.starts_with(b"\x1f\x8b") {
        let packed = Arc::new(AtomicU64::new(0));
        let decoder = MultiGzDecoder::new(Counted { stream, count: packed.clone() });
        (start, stream) = peek(Box::new(Unpacked { decoder, packed, unpacked: 0 }), 512)?;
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
    // UTF-16 with no byte-order mark shows as a zero beside each Latin letter.
    let zeros = |parity: usize| start.iter().skip(parity).step_by(2).filter(|&&byte| byte == 0).count();
    let encoding = match (zeros(0) * 4 > start.len(), zeros(1) * 4 > start.len()) {
        (false, true) => Some(encoding_rs::UTF_16LE),
        (true, false) => Some(encoding_rs::UTF_16BE),
        _ if start.contains(&0) && encoding_rs::Encoding::for_bom(&start).is_none() => {
            return Err(Problem::NotATable("binary data"));
        }
        _ => None,
    };
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(stream);
    Ok(Contents::Text(Box::new(decoded)))
}

/// The first bytes of a stream, and the stream with them put back.
pub(super) fn peek(mut stream: Stream, most: u64) -> Result<(Vec<u8>, Stream), Problem> {
    let mut start = Vec::new();
    stream.by_ref().take(most).read_to_end(&mut start).map_err(Problem::from_io)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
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
