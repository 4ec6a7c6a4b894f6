//! The files that a command line names, so that no output replaces an input.

use crate::arguments::{Command, Serving, Step};
use kernelcast_api::Error;
use kernelcast_api::inputs::Inputs;
use kernelcast_api::options::{DeploymentOptions, TableOptions};
use kernelcast_api::queries::Queries;
use kernelcast_api::serving::run_files;
use std::path::{Path, PathBuf};

pub fn protect_inputs(command: &Command) -> Result<(), Error> {
    let (inputs, outputs) = match command {
        Command::Predict(own) => (of_queries(&own.queries, &own.device_file, None)?, vec![&own.output]),
        Command::Step(Step { steps, common }) => {
            (of_queries(steps, &common.device_file, Some(&common.deployment))?, common.outputs())
        }
        Command::Serving(Serving { loads, measured, common, .. }) => {
            let files = [common.device_file.clone(), run_files(measured)?].concat();
            (of_queries(loads, &files, Some(&common.deployment))?, common.outputs())
        }
        Command::Plan(own) => {
            (of_queries(&own.candidates, &own.layout.device_files, Some(&own.deployment))?, vec![&own.output])
        }
        Command::Evaluate(own) => {
            let configs = Vec::from_iter(own.deployment.config.clone());
            (Inputs { configs, ..of_tables(&own.tables, &own.layout) }, vec![&own.report, &own.held_out])
        }
        Command::Audit(own) => (of_tables(&own.tables, &own.layout), vec![&own.output]),
        Command::Compare(own) => {
            (of_tables(&[own.first.clone(), own.second.clone()], &own.layout), vec![&own.output, &own.report])
        }
        // These write into a folder, and check each file that they replace.
        Command::Train(_) | Command::Export(_) => return Ok(()),
        Command::List(_) | Command::Completions { .. } => return Ok(()),
    };
    inputs.protect(&outputs.into_iter().filter_map(Option::as_deref).collect::<Vec<&Path>>())
}

fn of_tables(tables: &[PathBuf], layout: &TableOptions) -> Inputs {
    Inputs { files: [tables, &layout.device_files].concat(), configs: Vec::new() }
}

fn of_queries(
    arguments: &[String],
    device_files: &[PathBuf],
    deployment: Option<&DeploymentOptions>,
) -> Result<Inputs, Error> {
    let files = Queries::parse(arguments)?.file.into_iter().chain(device_files.iter().cloned()).collect();
    Ok(Inputs { files, configs: Vec::from_iter(deployment.and_then(|own| own.config.clone())) })
}
