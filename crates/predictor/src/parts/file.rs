//! The model file. Its layout is in docs/model-format.md.

use super::{Card, Model, Tier};
use crate::error::FileFault;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::Read;

pub const EXTENSION: &str = "kcm";
pub const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"KCMODEL\n";
/// The magic number, the format version and the file's length.
const HEADER: usize = 20;
/// A tag, the payload's length and its checksum.
const SECTION_HEADER: usize = 12;
const TAGS: [&str; 5] = ["CARD", "DOMN", "TRND", "SURF", "CALI"];

pub fn encode(model: &Model) -> Vec<u8> {
    fn payload(part: &impl Serialize) -> Vec<u8> {
        // Postcard fails only on sequences of unknown length, and a model has none.
        postcard::to_allocvec(part).unwrap_or_default()
    }
    assemble(&[
        payload(&model.card),
        payload(&model.domain),
        payload(&model.trend),
        payload(&model.surface),
        payload(&model.calibration),
    ])
}

/// Frames the sections' payloads as a file.
pub fn assemble(payloads: &[Vec<u8>]) -> Vec<u8> {
    let length = HEADER + payloads.iter().map(|payload| SECTION_HEADER + payload.len()).sum::<usize>();
    let mut bytes = [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes(), &(length as u64).to_le_bytes()].concat();
    for (tag, payload) in TAGS.iter().zip(payloads) {
        bytes.extend(tag.as_bytes());
        bytes.extend((payload.len() as u32).to_le_bytes());
        bytes.extend(crc32fast::hash(payload).to_le_bytes());
        bytes.extend(payload);
    }
    bytes
}

/// The payload of each section, checked against its checksum.
pub fn sections(bytes: &[u8]) -> Result<Vec<&[u8]>, FileFault> {
    let mut rest = after_header(bytes, bytes.len() as u64)?;
    let payloads = TAGS.iter().map(|tag| next_section(&mut rest, tag)).collect::<Result<Vec<_>, _>>()?;
    if rest.is_empty() { Ok(payloads) } else { Err(FileFault::Damaged { part: "end" }) }
}

/// Reads a whole model, and checks every length and index in it.
pub fn decode(bytes: &[u8]) -> Result<Model, FileFault> {
    let payloads = sections(bytes)?;
    let mut model = Model {
        card: parse(payloads[0], TAGS[0])?,
        domain: parse(payloads[1], TAGS[1])?,
        trend: parse(payloads[2], TAGS[2])?,
        surface: parse(payloads[3], TAGS[3])?,
        calibration: parse(payloads[4], TAGS[4])?,
    };
    if let Some(part) = model.unsound_part() {
        return Err(FileFault::Damaged { part });
    }
    model.surface.tiers.iter_mut().for_each(Tier::derive_logs);
    Ok(model)
}

/// Reads only the card from the start of a file of `length` bytes.
pub fn read_card(mut file: impl Read, length: u64) -> Result<Card, FileFault> {
    let mut start = Vec::new();
    file.by_ref().take((HEADER + SECTION_HEADER) as u64).read_to_end(&mut start).map_err(FileFault::Unreadable)?;
    let card_length = word(after_header(&start, length)?, 4).unwrap_or(0);
    file.take(card_length.into()).read_to_end(&mut start).map_err(FileFault::Unreadable)?;
    parse(next_section(&mut &start[HEADER..], TAGS[0])?, TAGS[0])
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn after_header(bytes: &[u8], found: u64) -> Result<&[u8], FileFault> {
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(if bytes.starts_with(b"version https://git-lfs") {
            FileFault::LfsPointer
        } else {
            FileFault::NotAModel
        });
    }
    let (Some(version), Some(low), Some(high)) = (word(bytes, 8), word(bytes, 12), word(bytes, 16)) else {
        return Err(FileFault::WrongLength { expected: HEADER as u64, found });
    };
    let expected = u64::from(high) << 32 | u64::from(low);
    match version {
        FORMAT_VERSION if expected == found => Ok(&bytes[HEADER..]),
        FORMAT_VERSION => Err(FileFault::WrongLength { expected, found }),
        _ => Err(FileFault::UnknownFormat { version }),
    }
}

fn next_section<'a>(rest: &mut &'a [u8], tag: &'static str) -> Result<&'a [u8], FileFault> {
    let section = rest.strip_prefix(tag.as_bytes()).and_then(|section| {
        let (length, checksum) = (word(section, 0)?, word(section, 4)?);
        section[8..].split_at_checked(length as usize).filter(|(payload, _)| crc32fast::hash(payload) == checksum)
    });
    let (payload, after) = section.ok_or(FileFault::Checksum { section: tag })?;
    *rest = after;
    Ok(payload)
}

fn parse<T: DeserializeOwned>(payload: &[u8], tag: &'static str) -> Result<T, FileFault> {
    match postcard::take_from_bytes(payload) {
        Ok((part, [])) => Ok(part),
        _ => Err(FileFault::Damaged { part: tag }),
    }
}
