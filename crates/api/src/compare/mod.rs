//! Compares two sets of sweeps: what got slower, and by how much. A ratio is the second's latency over the first's.
//!
//! `matching` finds the sweeps that belong together, `pairs` their configurations, and `subgroups` the conditions under
//! which pairs are slow. Where two sweeps share hardly a shape, `stand_ins` predicts the missing half of each pair.

mod comparison;
mod findings;
mod gate;
mod job;
mod json;
mod matching;
mod pairs;
mod slice;
mod stand_ins;
mod subgroups;

pub use comparison::{CompareOptions, Comparison, Summary, in_words};
pub use findings::{Finding, Kind};
pub use gate::Group;
pub use job::{Compared, compare};
pub use matching::Side;
pub use pairs::{Pair, Pairs};
