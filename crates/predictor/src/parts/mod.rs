//! The parts of a model. They are public for the trainer alone, and may change in any release.
//!
//! Their serialised fields are the model format: see docs/model-format.md before changing one.

mod card;
mod chooser;
pub mod file;
mod forest;
mod formula;
mod inputs;
mod interval;
mod model;
mod network;
mod path;
mod place;
mod surface;
mod trend;
pub mod vector;

pub use card::*;
pub use chooser::*;
pub use forest::*;
pub use formula::*;
pub use inputs::*;
pub use interval::*;
pub use model::*;
pub use network::*;
pub use path::*;
pub use place::*;
pub use surface::*;
pub use trend::*;

fn all_finite<'a>(values: impl IntoIterator<Item = &'a f32>) -> bool {
    values.into_iter().all(|value| value.is_finite())
}
