//! `kernelcast predict`

mod explain;
mod run;
mod screen;
mod sink;

pub use run::run;
