//! Format 2: MessagePack, with fields by name. A reader skips the fields that it doesn't know.

mod grid;
mod mean_function;
mod steps;
mod types;

use super::container::{SECTIONS, Section};
use super::fault::FileFault;
use super::wire::Wire;
use crate::kernel_model::KernelModel;
use crate::listing::Listed;
use crate::metadata::Metadata;
use crate::model::Model;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The fields that were added after the format's first release, and that change answers.
const KNOWN_ADDITIONS: [&str; 3] = [IMPLIED_SIZES, STEP_LOG, STEP_CORRECTION];
/// The section `CALI` lists sizes that need no term.
const IMPLIED_SIZES: &str = "implied_sizes";
/// The section `GRID` holds a step model's log.
const STEP_LOG: &str = "step_log";
/// That log has a correction of the formula, and says how variances are read.
const STEP_CORRECTION: &str = "step_correction";

/// The first section.
#[derive(Serialize, Deserialize)]
struct Front {
    /// The added fields that this model's answers depend on. A reader must not skip those.
    requires: Vec<String>,
    metadata: types::Metadata,
}

pub fn encode(model: &Model) -> [Vec<u8>; SECTIONS] {
    let (requires, [domain, rows, calibration]) = match model {
        Model::Kernel(model) => {
            let domain = payload(&types::Domain::encode(&model.domain));
            let calibration = payload(&types::Calibration::encode(&model.calibration));
            let requires = Vec::from_iter(model.calibration.implied_sizes.first().map(|_| IMPLIED_SIZES.to_owned()));
            (requires, [domain, payload(&grid::ResidualGrid::encode(&model.grid)), calibration])
        }
        Model::Step(model) => {
            let (domain, log, calibration) = steps::encode(model);
            let requires = vec![STEP_LOG.to_owned(), STEP_CORRECTION.to_owned()];
            (requires, [payload(&domain), payload(&log), payload(&calibration)])
        }
    };
    let front = payload(&Front { requires, metadata: Wire::encode(model.metadata()) });
    [front, domain, payload(&mean_function::MeanFunction::encode(model.mean())), rows, calibration]
}

pub fn decode([metadata, domain, mean, rows, calibration]: [Section; SECTIONS]) -> Result<Model, FileFault> {
    let Front { requires, metadata } = front(metadata)?;
    let (metadata, mean) = (metadata.decode(), parse::<mean_function::MeanFunction>(mean)?.decode());
    if requires.iter().any(|field| field == STEP_LOG) {
        return Ok(steps::decode(metadata, mean, (parse(domain)?, parse(rows)?, parse(calibration)?)).into());
    }
    let (domain, grid) = (parse::<types::Domain>(domain)?.decode(), parse::<grid::ResidualGrid>(rows)?.decode());
    Ok(KernelModel { metadata, domain, mean, grid, calibration: parse::<types::Calibration>(calibration)?.decode() }
        .into())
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
