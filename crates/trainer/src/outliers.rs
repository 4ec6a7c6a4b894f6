//! Finds the rows that must not bend the fit: a Hampel filter over each row's nearest neighbours.
//!
//! An outlier is far from the formula where the rows most like it are not.

use crate::gp::{ArdKernel, KdTree};
use crate::params::{OutlierParams, TrainParams};
use kernelcast_sweep::stats::median;
use ndarray::Array2;

pub(crate) struct Screened {
    pub is_outlier: Vec<bool>,
    /// Finds a point's nearest neighbours among the other rows.
    pub inlier_tree: KdTree,
}

/// The formula's residuals, winsorised, for a fit that comes before the outliers are known.
pub(crate) fn clipped(params: &TrainParams, residuals: &[f32]) -> Vec<f32> {
    let median_size = median(residuals.iter().map(|residual| residual.abs().into()));
    let clip = (params.outliers.clip_factor * median_size).max(params.outliers.min_clip) as f32;
    residuals.iter().map(|residual| residual.clamp(-clip, clip)).collect()
}

/// `kernel` says which rows are alike, and `residuals` are the formula's.
pub(crate) fn screen(params: &TrainParams, kernel: ArdKernel, features: &Array2<f32>, residuals: &[f32]) -> Screened {
    let rows = residuals.len();
    let all = KdTree::new(kernel, features, (0..rows as u32).collect(), params.gp.max_leaves);
    let is_outlier: Vec<bool> =
        (0..rows).map(|row| stands_out(&params.outliers, &all, features, residuals, row)).collect();
    let inliers: Vec<u32> = (0..rows as u32).filter(|&row| !is_outlier[row as usize]).collect();
    // If most rows stand out, it is the formula that is wrong.
    if inliers.len() == rows || inliers.len() * 2 < rows {
        return Screened { is_outlier: vec![false; rows], inlier_tree: all };
    }
    Screened { is_outlier, inlier_tree: KdTree::new(all.kernel, features, inliers, params.gp.max_leaves) }
}

fn stands_out(params: &OutlierParams, tree: &KdTree, features: &Array2<f32>, residuals: &[f32], row: usize) -> bool {
    let own = f64::from(residuals[row]);
    if own.abs() <= params.min_residual {
        return false;
    }
    let neighbours = tree.nearest(&features.row(row).to_vec(), Some(row));
    let others = neighbours.rows().take(params.neighbours).map(|other| f64::from(residuals[other]));
    let centre = median(others.clone());
    let deviation = median(others.map(|other| (other - centre).abs()));
    (own - centre).abs() > params.min_residual.max(params.min_deviations * deviation)
}
