//! The framing that all formats share: a header, then five sections, each with a checksum.

use super::fault::FileFault;
use std::io::Read;

const MAGIC: &[u8; 8] = b"KCMODEL\n";
/// The magic number, the format version and the file's length.
const HEADER_BYTES: usize = 20;
/// A tag, the payload's length and its checksum.
const SECTION_HEADER_BYTES: usize = 12;
pub const SECTIONS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    V1 = 1,
    V2 = 2,
}

/// A section whose checksum is right.
#[derive(Clone, Copy, Default)]
pub struct Section<'a> {
    pub tag: &'static str,
    pub payload: &'a [u8],
}

impl Version {
    pub const ALL: [Self; 2] = [Self::V1, Self::V2];

    fn tags(self) -> [&'static str; SECTIONS] {
        match self {
            Self::V1 => ["CARD", "DOMN", "TRND", "SURF", "CALI"],
            Self::V2 => ["META", "DOMN", "MEAN", "GRID", "CALI"],
        }
    }
}

/// Frames the sections' payloads as a file.
pub fn assemble(version: Version, payloads: &[Vec<u8>; SECTIONS]) -> Vec<u8> {
    let length = HEADER_BYTES + payloads.iter().map(|payload| SECTION_HEADER_BYTES + payload.len()).sum::<usize>();
    let mut bytes = Vec::with_capacity(length);
    bytes.extend(MAGIC);
    bytes.extend((version as u32).to_le_bytes());
    bytes.extend((length as u64).to_le_bytes());
    for (tag, payload) in version.tags().iter().zip(payloads) {
        bytes.extend(tag.as_bytes());
        bytes.extend((payload.len() as u32).to_le_bytes());
        bytes.extend(crc32fast::hash(payload).to_le_bytes());
        bytes.extend(payload);
    }
    bytes
}

/// Splits a whole file.
pub fn sections(bytes: &[u8]) -> Result<(Version, [Section<'_>; SECTIONS]), FileFault> {
    let version = check_header(bytes, bytes.len() as u64)?;
    let (mut rest, mut sections) = (&bytes[HEADER_BYTES..], [Section::default(); SECTIONS]);
    for (section, tag) in sections.iter_mut().zip(version.tags()) {
        *section = take_section(&mut rest, tag)?;
    }
    if !rest.is_empty() {
        return Err(FileFault::Damaged { part: "end" });
    }
    Ok((version, sections))
}

/// Reads a file of `length` bytes into `buffer`, up to the end of its first section.
pub(super) fn first_section(
    mut file: impl Read,
    length: u64,
    buffer: &mut Vec<u8>,
) -> Result<(Version, Section<'_>), FileFault> {
    let headers = (HEADER_BYTES + SECTION_HEADER_BYTES) as u64;
    file.by_ref().take(headers).read_to_end(buffer).map_err(FileFault::Unreadable)?;
    let version = check_header(buffer, length)?;
    let payload_bytes = u32_at(buffer, HEADER_BYTES + 4).unwrap_or(0);
    file.take(payload_bytes.into()).read_to_end(buffer).map_err(FileFault::Unreadable)?;
    Ok((version, take_section(&mut &buffer[HEADER_BYTES..], version.tags()[0])?))
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// `start` is the start of a file of `found` bytes.
fn check_header(start: &[u8], found: u64) -> Result<Version, FileFault> {
    if start.starts_with(b"version https://git-lfs") {
        return Err(FileFault::LfsPointer);
    }
    if !MAGIC.starts_with(&start[..start.len().min(MAGIC.len())]) {
        return Err(FileFault::NotAModel);
    }
    let (Some(number), Some(low), Some(high)) = (u32_at(start, 8), u32_at(start, 12), u32_at(start, 16)) else {
        return Err(FileFault::WrongLength { expected: HEADER_BYTES as u64, found });
    };
    let Some(version) = Version::ALL.into_iter().find(|&version| version as u32 == number) else {
        return Err(FileFault::UnknownFormat { version: number });
    };
    let expected = u64::from(high) << 32 | u64::from(low);
    if expected != found {
        return Err(FileFault::WrongLength { expected, found });
    }
    Ok(version)
}

/// Takes the next section off the front of `rest`.
fn take_section<'a>(rest: &mut &'a [u8], tag: &'static str) -> Result<Section<'a>, FileFault> {
    let damaged = || FileFault::Checksum { section: tag };
    let (length, checksum) = u32_at(rest, 4).zip(u32_at(rest, 8)).ok_or_else(damaged)?;
    let (payload, after) = rest[SECTION_HEADER_BYTES..].split_at_checked(length as usize).ok_or_else(damaged)?;
    if !rest.starts_with(tag.as_bytes()) || crc32fast::hash(payload) != checksum {
        return Err(damaged());
    }
    *rest = after;
    Ok(Section { tag, payload })
}
