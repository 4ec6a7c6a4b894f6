//! The parts that layers are made of. Each adds its own kernels, weights and caches to a plan.

mod dsa;
mod dsv4;
mod gdn;
mod gqa;
mod kda;
mod mamba2;
mod mhc;
mod mla;
mod mlp;
mod module;
mod moe;
mod msa;
mod recurrence;

pub use dsa::Dsa;
pub use dsv4::CompressedAttention;
pub use gdn::Gdn;
pub use gqa::{Gqa, QkNorm};
pub use kda::Kda;
pub use mamba2::Mamba2;
pub use mhc::Mhc;
pub use mla::Mla;
pub use mlp::Mlp;
pub use moe::Moe;
pub use msa::Msa;
