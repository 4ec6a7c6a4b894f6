//! One file for each command. They read arguments, call the libraries and print.

mod audit;
mod compare;
mod evaluate;
mod export;
mod list;
mod plan;
mod predict;
mod queries;
mod train;

use crate::arguments::{Command, CommandLine};
use crate::error::Error;
use crate::terminal::{fail, print, tell};
use crate::workflow::open_models;
use clap::{CommandFactory, Parser};
use kernelcast_predictor::Models;
use kernelcast_sweep::table_files;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// How a command that didn't fail ended.
#[derive(Clone, Copy, PartialEq)]
enum Done {
    Wholly,
    /// Some rows or models were left out, each named.
    Partly,
}

/// Runs the command, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let line = match CommandLine::try_parse_from(arguments) {
        Ok(line) => line,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    hide_caught_panics();
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(line.threads.map_or(0, Into::into)).stack_size(16 << 20).build();
    match pool
        .map_err(|error| Error::refused(format!("cannot start threads: {error}")))
        .and_then(|pool| pool.install(|| dispatch(line.command)))
    {
        Ok(Done::Wholly) => 0,
        Ok(Done::Partly) => 3,
        // Whoever was reading has seen enough.
        Err(error) if error.io_kind() == Some(std::io::ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            fail(&error);
            if error.is_usage() { 2 } else { 1 }
        }
    }
}

fn dispatch(command: Command) -> Result<Done, Error> {
    match command {
        Command::Train(arguments) => train::run(&arguments),
        Command::Predict(arguments) => predict::run(&arguments),
        Command::Evaluate(arguments) => evaluate::run(&arguments),
        Command::List(arguments) => list::run(&arguments),
        Command::Audit(arguments) => audit::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "kernelcast", &mut script);
            Ok(kernelcast_sweep::Output::save(None, &script).map(|()| Done::Wholly)?)
        }
    }
}

/// The reader turns the Parquet library's panics into errors, which say all there is to say.
fn hide_caught_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !kernelcast_sweep::is_catching_panics() {
            usual(panic);
        }
    }));
}

impl Done {
    fn wholly_if(complete: bool) -> Self {
        if complete { Self::Wholly } else { Self::Partly }
    }
}

fn models_or_builtin(path: Option<&Path>) -> Result<Models, Error> {
    if path.is_none() {
        tell("using the embedded models; --models names a folder of others");
    }
    open_models(path.unwrap_or(Path::new("builtin")))
}

fn optional_models(path: Option<&PathBuf>) -> Result<Option<Models>, Error> {
    path.map(|path| open_models(path)).transpose()
}

/// Refuses an output that is one of the inputs, under any name.
fn protect_inputs(output: Option<&Path>, inputs: &[PathBuf]) -> Result<(), Error> {
    let Some((output, real)) = output.and_then(|output| Some((output, output.canonicalize().ok()?))) else {
        return Ok(());
    };
    let stdin = |input: PathBuf| if input == Path::new("-") { PathBuf::from("/dev/stdin") } else { input };
    let files = if inputs.is_empty() { Vec::new() } else { table_files(inputs)? };
    let is_input = files
        .into_iter()
        .map(stdin)
        .any(|input| input.is_file() && input.canonicalize().is_ok_and(|input| input == real));
    if is_input || real.extension().is_some_and(|ending| ending == kernelcast_predictor::parts::file::EXTENSION) {
        return Err(Error::refused(format!(
            "the output {} is an input, and would be overwritten; name another file",
            output.display()
        )));
    }
    Ok(())
}

fn print_or_json(json: Option<serde_json::Value>, text: impl FnOnce() -> String) -> Result<(), Error> {
    json.map_or_else(|| print(&text()), |json| crate::terminal::print_json(&json))
}
