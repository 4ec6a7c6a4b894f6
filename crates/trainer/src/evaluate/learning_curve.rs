//! Error against the number of rows measured: alone and with donors, planned and at random.

use super::score::{Scorer, mean_and_coverage};
use super::{rows_where, trained};
use crate::error::TrainError;
use crate::splits;
use crate::train::timed_rows;
use crate::transfer::plan;
use kernelcast_features::Random;
use kernelcast_predictor::parts::Model;
use kernelcast_sweep::Sweep;
use rayon::prelude::*;
use serde::Serialize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

const BUDGETS: [usize; 5] = [12, 25, 50, 100, 200];
const TEST_SHARE: f64 = 0.3;

/// Mean errors in percent, on configurations that could not be chosen.
#[derive(Debug, Serialize)]
pub struct LearningPoint {
    pub rows: usize,
    pub alone_random: f64,
    pub alone_planned: f64,
    pub donors_random: f64,
    pub donors_planned: f64,
    /// Of the last of those.
    pub coverage: f64,
}

pub fn learning_curve(
    sweep: &Sweep,
    donors: &[Arc<Model>],
    stop: &AtomicBool,
) -> Result<Vec<LearningPoint>, TrainError> {
    let sweep = &timed_rows(sweep);
    let configurations = sweep.configurations();
    let held = splits::scatter(configurations.len(), TEST_SHARE, 0);
    let test = rows_where(&configurations, &held, true);
    let pool = sweep.subset(
        configurations.iter().zip(&held).filter(|(_, held)| !**held).map(|(configuration, _)| configuration.rows[0]),
    );

    // A plan is made before anything is measured.
    let mut candidates = pool.clone();
    candidates.rows.iter_mut().for_each(|row| row.latency_ms = 1.0);
    let [planned_alone, planned] =
        [&[], donors].map(|donors| plan(&candidates, BUDGETS[BUDGETS.len() - 1], donors, None).rows);
    let mut random: Vec<usize> = (0..pool.rows.len()).collect();
    Random::new(19).shuffle(&mut random);

    let point = |&rows: &usize| {
        let score = |order: &[usize], donors: &[Arc<Model>]| -> Result<(f64, f64), TrainError> {
            let models = trained(&pool.subset(order[..rows].iter().copied()), donors, stop)?;
            Ok(mean_and_coverage(&Scorer::new(&models, 0, sweep)?.score(&test).iter().collect::<Vec<_>>()))
        };
        let (donors_planned, coverage) = score(&planned, donors)?;
        let (alone_random, alone_planned, donors_random) =
            (score(&random, &[])?.0, score(&planned_alone, &[])?.0, score(&random, donors)?.0);
        Ok(LearningPoint { rows, alone_random, alone_planned, donors_random, donors_planned, coverage })
    };
    BUDGETS.par_iter().filter(|&&rows| rows <= pool.rows.len()).map(point).collect()
}
