//! The `kernelcast` command. It reads arguments, calls `kernelcast-api` and prints.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.

mod arguments;
mod commands;
mod context;
mod exit;
mod files;
mod progress;
mod report;
mod roles;
mod screen;
mod sink;
mod terminal;
mod text;

pub use terminal::tell_of_public;

use arguments::{Command, CommandLine};
use clap::{CommandFactory, Parser};
use context::Context;
use exit::{Done, Failure};
use kernelcast_api::store::Builtin;
use kernelcast_sweep::Output;
use std::ffi::OsString;

/// A fit keeps a few large arrays on its stack.
const STACK_BYTES: usize = 16 << 20;

/// Runs the command, and returns its exit status. The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>, builtin: Builtin) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let line = match CommandLine::try_parse_from(&arguments) {
        Ok(line) => line,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { exit::USAGE } else { exit::DONE };
        }
    };
    hide_caught_panics();
    let threads = line.threads.map_or(0, Into::into);
    let outcome = match rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(|| dispatch(line.command, &Context::new(builtin, &arguments))),
        Err(error) => Err(Failure::Threads(error)),
    };
    exit::status(outcome)
}

fn dispatch(command: Command, context: &Context) -> Result<Done, Failure> {
    files::protect_inputs(&command)?;
    match command {
        Command::Train(arguments) => commands::train::run(&arguments, context),
        Command::Predict(arguments) => commands::predict::run(&arguments, context),
        Command::Step(arguments) => commands::step::run(&arguments, context),
        Command::Serving(arguments) => commands::serving::run(&arguments, context),
        Command::Evaluate(arguments) => commands::evaluate::run(&arguments, context),
        Command::List(arguments) => commands::list::run(&arguments, context),
        Command::Audit(arguments) => commands::audit::run(&arguments, context),
        Command::Compare(arguments) => commands::compare::run(&arguments, context),
        Command::Plan(arguments) => commands::plan::run(&arguments, context),
        Command::Export(arguments) => commands::export::run(&arguments, context),
        Command::Cache(arguments) => commands::cache::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "kernelcast", &mut script);
            Output::save(None, &script)?;
            Ok(Done::Wholly)
        }
    }
}

/// The reader turns the Parquet library's panics into errors, which say all there is to say.
fn hide_caught_panics() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !kernelcast_sweep::is_catching_panics() {
            default_hook(panic);
        }
    }));
}
