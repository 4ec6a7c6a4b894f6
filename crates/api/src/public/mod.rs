//! The models of NVIDIA's public sweeps. Each is trained when a query first needs it, and kept in a cache.
//!
//! `index` says which models there are, `tables` reads their tables, `wheel` fetches those, and `cache` trains
//! them into the user's `folder`.

mod cache;
mod event;
mod folder;
pub mod index;
mod progress;
mod tables;
mod wheel;

pub use cache::{PublicOptions, open};
pub use event::{CREDIT, Event, PublicError, SOURCE_VARIABLE};
pub use folder::{CacheEntry, Contents, cache_entries, cache_folder};
