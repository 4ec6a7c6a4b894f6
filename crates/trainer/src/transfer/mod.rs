//! A model for a new device, from other devices' models and few or no rows of its own.

pub(crate) mod covariance;
mod distil;
pub(crate) mod donor;
mod few_shot;
mod posterior;
pub(crate) mod prior;
mod support_set;
mod target_only;
mod variance_components;
mod zero_shot;

pub(crate) use few_shot::fit_with_donors;
