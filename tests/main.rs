//! Tests of the whole product: the command as users run it, and the library as programs call it.

mod audit;
mod bad_input;
mod behaviour;
mod benchmark_files;
mod builtin;
mod compare;
mod evaluate;
mod export;
mod extrapolation;
mod formats;
mod fuzz;
mod layout;
mod library;
mod new_gpu;
mod own_ops;
mod predict;
mod public;
mod release_0_1;
mod roles;
mod settings;
mod spellings;
mod step_logs;
mod steps;
mod train;
mod unlike_rows;
mod util;
