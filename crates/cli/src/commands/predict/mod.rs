//! `kernelcast predict`

mod explain;
mod run;

pub use run::run;
