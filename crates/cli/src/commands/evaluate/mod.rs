//! `kernelcast evaluate`

mod run;
mod text;

pub use run::run;
