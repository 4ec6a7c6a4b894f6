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
        Command::Predict(arguments) => {
            (of_queries(&arguments.queries, &arguments.device_file, None)?, vec![&arguments.output])
        }
        Command::Step(Step { steps, common }) => {
            (of_queries(steps, &common.device_file, Some(&common.deployment))?, common.outputs())
        }
        Command::Serving(Serving { loads, measured, common, .. }) => {
            let files = [common.device_file.clone(), run_files(measured)?].concat();
            (of_queries(loads, &files, Some(&common.deployment))?, common.outputs())
        }
        Command::Plan(arguments) => (
            of_queries(&arguments.candidates, &arguments.layout.device_files, Some(&arguments.deployment))?,
            vec![&arguments.output],
        ),
        Command::Evaluate(arguments) => {
            let configs = Vec::from_iter(arguments.deployment.config.clone());
            (
                Inputs { configs, ..of_tables(&arguments.tables, &arguments.layout) },
                vec![&arguments.report, &arguments.held_out],
            )
        }
        Command::Audit(arguments) => (of_tables(&arguments.tables, &arguments.layout), vec![&arguments.output]),
        Command::Compare(arguments) => (
            of_tables(&[arguments.first.clone(), arguments.second.clone()], &arguments.layout),
            vec![&arguments.output, &arguments.report],
        ),
        // These write into a folder, and check each file that they replace.
        Command::Train(_) | Command::Export(_) => return Ok(()),
        Command::List(_) | Command::Cache(_) | Command::Completions { .. } => return Ok(()),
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
    Ok(Inputs { files, configs: Vec::from_iter(deployment.and_then(|options| options.config.clone())) })
}
