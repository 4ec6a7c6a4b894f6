//! The Gaussian process on the mean function's residuals.

mod kd_tree;
mod kernel;
mod kriging;
mod local;

pub(crate) use kd_tree::KdTree;
pub(crate) use kernel::ArdKernel;
pub(crate) use local::{Estimate, LocalGp};
