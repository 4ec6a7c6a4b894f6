//! The models of NVIDIA's public sweeps. Each is trained when a query first needs it, and kept in a cache.
//!
//! `index` says which models there are, `tables` reads their tables, `wheel` fetches those, and `cache` trains.

mod cache;
mod event;
pub mod index;
mod tables;
mod wheel;

pub use cache::{PublicOptions, open};
pub use event::{CREDIT, Event, PublicError, SOURCE_VARIABLE};
