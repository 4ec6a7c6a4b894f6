//! Rows that are far from what the rest of their table predicts.

use crate::error::TrainError;
use crate::fit::{Effort, Learnt};
use crate::points::Shapes;
use crate::train::{FEWEST_CONFIGURATIONS, timed_rows};
use kernelcast_features::math::mean;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::audit::{Check, Finding};
use std::sync::atomic::AtomicBool;

/// A lone row must be off by this much in log latency, and by this many times the local spread.
const LEAST_LONE_ERROR: f32 = 0.22;
const TIMES_THE_SPREAD: f32 = 6.0;
/// How far a spike must stand out from its neighbours: about a third.
const LEAST_SPIKE: f32 = 0.28;

pub fn outliers(sweep: &Sweep, stop: &AtomicBool) -> Result<Vec<Finding>, TrainError> {
    let configurations = sweep.configurations();
    if configurations.len() < FEWEST_CONFIGURATIONS {
        return Err(TrainError::TooFew { found: configurations.len() });
    }
    let learnt = Learnt::new(&timed_rows(sweep), Effort::Quick, stop)?;
    let (teacher, views) = learnt.teacher();
    let log_ms = |point: usize| learnt.points.log_ms(point) as f32;
    let residuals: Vec<f32> = views.iter().enumerate().map(|(point, view)| log_ms(point) - view.log_formula).collect();
    let spikes = spikes(&learnt.points.shapes, sweep.workload.sizes.len(), &residuals);

    let expected = |point: usize| {
        let bar = LEAST_LONE_ERROR.max(TIMES_THE_SPREAD * teacher.at_rows[point].spread);
        let lone = learnt.suspect[point] || (log_ms(point) - teacher.left_out[point]).abs() > bar;
        spikes[point].map(|around| views[point].log_formula + around).or(lone.then_some(teacher.left_out[point]))
    };
    let found = configurations
        .iter()
        .enumerate()
        .filter_map(|(point, configuration)| Some((configuration, f64::from(expected(point)?).exp())));
    Ok(found
        .flat_map(|(configuration, expected_ms)| {
            configuration.rows.iter().map(move |&row| Finding { check: Check::Outlier, row, expected_ms })
        })
        .collect())
}

/// Bad rows come in groups that vouch for each other, such as one shape at every head count. But
/// they stand out from the formula, and from their neighbours along at least two other sizes, which
/// a real change of algorithm doesn't. For each such row, gives those neighbours' residual.
fn spikes(shapes: &Shapes, sizes: usize, residuals: &[f32]) -> Vec<Option<f32>> {
    let mut around: Vec<Vec<f64>> = vec![Vec::new(); shapes.len()];
    for size in 0..sizes {
        let others = |point: usize| {
            shapes.sizes(point).iter().enumerate().filter(|(other, _)| *other != size).map(|(_, value)| value.to_bits())
        };
        let order = |a: &usize, b: &usize| {
            shapes.variants[*a].cmp(&shapes.variants[*b]).then_with(|| others(*a).cmp(others(*b)))
        };
        let mut points: Vec<usize> = (0..shapes.len()).collect();
        points.sort_by(order);
        for line in points.chunk_by(|a, b| order(a, b).is_eq()).filter(|line| line.len() > 1) {
            for (place, &point) in line.iter().enumerate().filter(|(_, point)| residuals[**point].abs() > LEAST_SPIKE) {
                let beside = [place.wrapping_sub(1), place + 1]
                    .into_iter()
                    .filter_map(|place| line.get(place))
                    .map(|&other| residuals[other]);
                if beside.clone().all(|other| (residuals[point] - other) * residuals[point].signum() > LEAST_SPIKE) {
                    around[point].push(mean(beside.map(f64::from)));
                }
            }
        }
    }
    around.into_iter().map(|along| (along.len() >= 2).then(|| mean(along) as f32)).collect()
}
