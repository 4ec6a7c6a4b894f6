//! Format 1, which release 0.1.0 wrote: postcard, with fields by position. It is only read.

mod constants;
mod convert;
mod types;

use super::container::{SECTIONS, Section};
use super::fault::FileFault;
use crate::kernel_model::KernelModel;
use crate::metadata::Metadata;
use serde::de::DeserializeOwned;

pub fn decode([metadata, domain, mean, grid, calibration]: [Section; SECTIONS]) -> Result<KernelModel, FileFault> {
    let metadata = decode_metadata(metadata)?;
    Ok(KernelModel {
        domain: convert::domain(parse(domain)?),
        mean: convert::mean_function(parse(mean)?),
        grid: convert::grid(parse(grid)?),
        calibration: convert::calibration(parse(calibration)?, &metadata),
        metadata,
    })
}

pub fn decode_metadata(section: Section) -> Result<Metadata, FileFault> {
    parse(section).map(convert::metadata)
}

fn parse<T: DeserializeOwned>(section: Section) -> Result<T, FileFault> {
    match postcard::take_from_bytes(section.payload) {
        Ok((value, [])) => Ok(value),
        _ => Err(FileFault::Damaged { part: section.tag }),
    }
}
