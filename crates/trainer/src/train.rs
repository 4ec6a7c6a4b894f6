//! From a sweep to a finished model.

use crate::dataset::Dataset;
use crate::error::TrainError;
use crate::trainer::Trainer;
use crate::{calibration, kernel_choice, steps, transfer};
use kernelcast_features::step;
use kernelcast_model::step::StepModel;
use kernelcast_model::{KernelModel, Metadata, Model};
use kernelcast_sweep::{Configuration, Sweep};
use std::sync::Arc;

impl Trainer {
    /// Trains a model, leaning on any `donors`: the same op's models from other devices or versions.
    pub fn train(&self, sweep: &Sweep, donors: &[Arc<KernelModel>]) -> Result<Model, TrainError> {
        Ok(if sweep.is_log() { self.train_steps(sweep)?.into() } else { self.train_kernel(sweep, donors)?.into() })
    }

    /// The same, for a sweep that is no log of steps.
    pub fn train_kernel(&self, sweep: &Sweep, donors: &[Arc<KernelModel>]) -> Result<KernelModel, TrainError> {
        let params = self.params();

        // 1. Set the rows of zero latency aside, and combine repeats.
        let timed = sweep.timed_and_sorted();
        let configurations = timed.configurations();
        self.check_enough(configurations.len())?;

        // 2. Fit the model and calibrate its interval. Without donors, this only calls `calibration/mod.rs`,
        //    which runs the stages of `pipeline.rs` once on all rows, and once for each fold.
        let mut model = transfer::fit(self, &timed, &configurations, donors)?;
        calibration::widen_for_repeats(&mut model, &timed, &configurations);

        // 3. Learn which kernel the sweep ran where, and where its rows cost nothing.
        model.domain.kernels = kernel_choice::fit_kernel_tree(params, sweep, &model)?;
        model.domain.no_cost = kernel_choice::fit_no_cost_tree(params, sweep, &model)?;

        // 4. Describe it, and check it as a reader of its file will.
        model.metadata = described(sweep, &timed, &configurations, model.metadata);
        model.metadata.fingerprint = self.fingerprint(sweep, donors);
        model.validate()?;
        Ok(model)
    }

    fn train_steps(&self, log: &Sweep) -> Result<StepModel, TrainError> {
        let mut model = steps::train(self, log)?;
        let other_forms = step::columns::all().filter(|column| !step::columns::SIZES.contains(column));
        model.metadata = Metadata {
            aliases: other_forms.map(str::to_owned).collect(),
            // The same sums come back with other traffic around them, and are no repeats.
            noise: None,
            fingerprint: self.fingerprint(log, &[]),
            ..described(log, log, &log.configurations(), model.metadata)
        };
        model.validate()?;
        Ok(model)
    }

    /// What can be said of a sweep's model without training it: its metadata, and its variants.
    pub fn describe(&self, sweep: &Sweep) -> Result<(Metadata, Vec<Vec<u16>>), TrainError> {
        let timed = sweep.timed();
        let configurations = timed.configurations();
        self.check_enough(configurations.len())?;
        let Dataset { categories, points, .. } = Dataset::new(&timed, &configurations);
        let columns = Metadata { categories, sizes: points.ranges(&sweep.workload), ..Metadata::default() };
        Ok((described(sweep, &timed, &configurations, columns), timed.variants))
    }
}

/// `configurations` are those of `timed`: the sweep without its rows of zero latency.
fn described(sweep: &Sweep, timed: &Sweep, configurations: &[Configuration], fitted: Metadata) -> Metadata {
    Metadata {
        key: sweep.key.clone(),
        summary: sweep.summary.clone(),
        op_names: sweep.op_names.clone(),
        aliases: sweep.workload.aliases.iter().map(|alias| alias.name.clone()).collect(),
        roles: sweep.roles.clone(),
        rows: timed.rows.len() as u64,
        configurations: configurations.len() as u64,
        noise: timed.noise(configurations).map(|noise| noise as f32),
        ..fitted
    }
}
