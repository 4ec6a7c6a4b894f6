//! Error against the number of rows measured: without donors and with them, planned and at random.

use super::score::{coverage, mean_error};
use super::scorer::Scorer;
use crate::error::Error;
use kernelcast_model::KernelModel;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Trainer;
use kernelcast_trainer::random::{Stream, permutation};
use kernelcast_trainer::splits::{Fold, scatter};
use rayon::prelude::*;
use serde::Serialize;
use std::sync::Arc;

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

pub(super) fn learning_curve(
    trainer: &Trainer,
    sweep: &Sweep,
    donors: &[Arc<KernelModel>],
) -> Result<Vec<LearningPoint>, Error> {
    let configurations = sweep.configurations();
    let is_test = scatter(trainer.params(), configurations.len(), TEST_SHARE, 0);
    let test_rows = Fold::new(&configurations, &is_test).held_out;
    let others = configurations.iter().zip(&is_test).filter(|(_, is_test)| !**is_test);
    let pool = sweep.subset(others.map(|(configuration, _)| configuration.rows[0]));

    // A plan is made before anything is measured.
    let mut candidates = pool.clone();
    for row in &mut candidates.rows {
        row.latency_ms = 1.0;
    }
    let plan = |donors| trainer.plan(&candidates, BUDGETS[BUDGETS.len() - 1], donors, None).rows;
    let (planned_without_donors, planned) = (plan(&[]), plan(donors));
    let random = permutation(&mut trainer.params().rng(Stream::Evaluation), pool.rows.len());

    let point = |&rows: &usize| {
        let test = |order: &[usize], donors: &[Arc<KernelModel>]| {
            let measured = pool.subset(order[..rows].iter().copied());
            Scorer::train(trainer, &measured, donors, sweep).map(|scorer| scorer.score(test_rows.iter().copied()))
        };
        let donors_planned = test(&planned, donors)?;
        Ok(LearningPoint {
            rows,
            alone_random: mean_error(&test(&random, &[])?),
            alone_planned: mean_error(&test(&planned_without_donors, &[])?),
            donors_random: mean_error(&test(&random, donors)?),
            donors_planned: mean_error(&donors_planned),
            coverage: coverage(&donors_planned),
        })
    };
    BUDGETS.par_iter().filter(|&&rows| rows <= pool.rows.len()).map(point).collect()
}
