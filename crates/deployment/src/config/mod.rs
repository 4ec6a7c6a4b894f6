//! The parts of a checkpoint's config: its fields, and its quantisation.

pub mod fields;
mod patterns;
pub mod precision;
pub mod quant;
pub mod scheme;
