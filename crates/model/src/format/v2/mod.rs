//! Format 2: MessagePack, with fields by name. A reader skips the fields that it doesn't know.

mod grid;
mod mean_function;
mod steps;
mod types;

use super::container::{SECTIONS, Section};
use super::fault::FileFault;
use super::wire::Wire;
use crate::listing::Listed;
use crate::metadata::Metadata;
use crate::model::Model;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The fields that were added after the format's first release, and that change answers.
const KNOWN_ADDITIONS: [&str; 1] = [STEP_LOG];
/// The section `GRID` holds a step model's log.
const STEP_LOG: &str = "step_log";

/// The first section.
#[derive(Serialize, Deserialize)]
struct Front {
    /// The added fields that this model's answers depend on. A reader must not skip those.
    requires: Vec<String>,
    metadata: types::Metadata,
}

pub fn encode(model: &Model) -> [Vec<u8>; SECTIONS] {
    let (requires, rows) = match &model.steps {
        Some(log) => (vec![STEP_LOG.to_owned()], payload(&steps::StepLog::encode(log))),
        None => (Vec::new(), payload(&grid::ResidualGrid::encode(&model.grid))),
    };
    [
        payload(&Front { requires, metadata: Wire::encode(&model.metadata) }),
        payload(&types::Domain::encode(&model.domain)),
        payload(&mean_function::MeanFunction::encode(&model.mean)),
        rows,
        payload(&types::Calibration::encode(&model.calibration)),
    ]
}

pub fn decode([metadata, domain, mean, grid, calibration]: [Section; SECTIONS]) -> Result<Model, FileFault> {
    let Front { requires, metadata } = front(metadata)?;
    let (grid, steps) = if requires.iter().any(|field| field == STEP_LOG) {
        (Default::default(), Some(parse::<steps::StepLog>(grid)?.decode()))
    } else {
        (parse::<grid::ResidualGrid>(grid)?.decode(), None)
    };
    Ok(Model {
        metadata: metadata.decode(),
        domain: parse::<types::Domain>(domain)?.decode(),
        mean: parse::<mean_function::MeanFunction>(mean)?.decode(),
        grid,
        steps,
        calibration: parse::<types::Calibration>(calibration)?.decode(),
    })
}

pub fn decode_metadata(section: Section) -> Result<Metadata, FileFault> {
    Ok(front(section)?.metadata.decode())
}

fn front(section: Section) -> Result<Front, FileFault> {
    let front: Front = parse(section)?;
    match front.requires.iter().find(|field| !KNOWN_ADDITIONS.contains(&field.as_str())) {
        Some(field) => Err(FileFault::UnknownField { field: field.clone() }),
        None => Ok(front),
    }
}

/// A list of models is no model file, and only the release that wrote it need read it.
pub fn encode_list(list: &[Listed]) -> Vec<u8> {
    rmp_serde::to_vec(&list.iter().map(types::Listed::encode).collect::<Vec<_>>()).unwrap_or_default()
}

pub fn decode_list(bytes: &[u8]) -> Option<Vec<Listed>> {
    rmp_serde::from_slice::<Vec<types::Listed>>(bytes).ok().map(Wire::decode)
}

fn payload(value: &impl Serialize) -> Vec<u8> {
    // Writing to memory cannot fail.
    rmp_serde::to_vec_named(value).unwrap_or_default()
}

fn parse<T: DeserializeOwned>(section: Section) -> Result<T, FileFault> {
    rmp_serde::from_slice(section.payload).map_err(|_| FileFault::Damaged { part: section.tag })
}
