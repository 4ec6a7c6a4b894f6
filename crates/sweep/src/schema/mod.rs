//! Which column of a table is what, and which rows belong to one model.

pub mod bind;
pub mod columns;
pub mod group;
pub mod layout;
pub mod observe;
