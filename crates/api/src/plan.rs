//! Chooses the configurations that are most worth measuring.

use crate::donors::donors_for;
use crate::error::Error;
use crate::store::model_for;
use crate::warning::Warning;
use kernelcast_features::Key;
use kernelcast_predictor::Models;
use kernelcast_sweep::Sweep;
use kernelcast_trainer::Trainer;

/// What a sweep's collector spends on a row: runs of the kernel, and seconds to set it up. The
/// public sweeps take about 30 GPU-hours for a million rows.
pub const RUNS_PER_ROW: f64 = 10.0;
pub const SET_UP_SECONDS: f64 = 0.1;

pub struct Planned {
    pub plans: Vec<SweepPlan>,
    pub warnings: Vec<Warning>,
}

pub struct SweepPlan {
    pub key: Key,
    /// The chosen candidates' lines in their table, the most useful first.
    pub lines: Vec<u64>,
    /// How many distinct candidates the models so far have not measured.
    pub unmeasured: usize,
    /// The GPU time to measure the chosen candidates, and all of them.
    pub chosen_seconds: f64,
    pub all_seconds: f64,
}

/// Shares the budget among the sweeps of candidates. `models` are those that were trained so far.
pub fn plan(
    trainer: &Trainer,
    candidates: &[Sweep],
    mut budget: usize,
    donors: Option<&Models>,
    models: Option<&Models>,
) -> Result<Planned, Error> {
    let (mut plans, mut warnings) = (Vec::new(), Vec::new());
    // The smallest go first, so that what they cannot use is left for the others.
    let mut sweeps: Vec<&Sweep> = candidates.iter().collect();
    sweeps.sort_by_key(|sweep| sweep.rows.len());
    for (index, sweep) in sweeps.iter().enumerate() {
        let present = models.map(|models| model_for(models, &sweep.key)).transpose()?;
        let own_donors = donors_for(donors, &sweep.key)?;
        if donors.is_some() && own_donors.is_empty() && !sweep.is_log() {
            warnings.push(Warning::PlanWithoutDonor(sweep.key.id()));
        }
        let plan = trainer.plan(sweep, budget / (sweeps.len() - index), &own_donors, present.as_ref());
        budget -= plan.rows.len();
        plans.push(SweepPlan {
            key: sweep.key.clone(),
            lines: plan.rows.iter().map(|&row| sweep.rows[row].line).collect(),
            unmeasured: plan.unmeasured,
            chosen_seconds: gpu_seconds(plan.rows.len(), plan.chosen_ms),
            all_seconds: gpu_seconds(plan.distinct, plan.all_ms),
        });
    }
    if budget > 0 {
        warnings.push(Warning::BudgetLeft(budget));
    }
    Ok(Planned { plans, warnings })
}

fn gpu_seconds(rows: usize, total_latency_ms: f64) -> f64 {
    rows as f64 * SET_UP_SECONDS + RUNS_PER_ROW * total_latency_ms / 1e3
}
