//! Model files. docs/model-format.md describes them.
//!
//! Each format has private wire types that never change once it is released. They convert into the
//! one runtime [`Model`], which is free to change.

mod common;
pub mod container;
mod fault;
mod packed;
mod v1;
mod v2;
mod wire;

pub use fault::FileFault;
pub use v2::{decode_list, encode_list};

use crate::metadata::Metadata;
use crate::model::Model;
use container::Version;
use std::io::Read;

pub const EXTENSION: &str = "kcm";

/// A model's file, in the newest format.
pub fn encode(model: &Model) -> Vec<u8> {
    container::assemble(Version::V2, &v2::encode(model))
}

/// Reads a whole file of any format, and checks every length and index in it.
pub fn decode(bytes: &[u8]) -> Result<Model, FileFault> {
    let model = match container::sections(bytes)? {
        (Version::V1, sections) => v1::decode(sections)?.into(),
        (Version::V2, sections) => v2::decode(sections)?,
    };
    model.validate().map_err(|check| FileFault::FailedCheck { condition: check.condition })?;
    Ok(model)
}

/// Reads only the metadata, from the start of a file of `length` bytes.
pub fn decode_metadata(file: impl Read, length: u64) -> Result<Metadata, FileFault> {
    let mut start = Vec::new();
    match container::first_section(file, length, &mut start)? {
        (Version::V1, section) => v1::decode_metadata(section),
        (Version::V2, section) => v2::decode_metadata(section),
    }
}
