//! Trains a model for each sweep, into memory or into a folder.

use crate::advice::Advice;
use crate::donors::{self, can_be_donor, donors_for, has_op};
use crate::error::{Error, Usage};
use crate::schedule::each_sweep;
use crate::store::{ModelFolder, Successor};
use crate::warning::Warning;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::names::fold;
use kernelcast_model::{Metadata, format};
use kernelcast_predictor::Models;
use kernelcast_sweep::{Collection, Report, Sweep, TableLayout};
use kernelcast_trainer::{TrainError, Trainer};

pub struct InMemory {
    pub models: Models,
    pub report: Report,
    pub warnings: Vec<Warning>,
}

impl InMemory {
    /// The report and the warnings, as messages for a person.
    pub fn messages(&self) -> Vec<String> {
        self.report.messages().into_iter().chain(self.warnings.iter().map(Warning::to_string)).collect()
    }
}

/// Fails only if no sweep gives a model, or if the trainer is stopped.
pub fn in_memory(trainer: &Trainer, collection: Collection, donors: Option<&Models>) -> Result<InMemory, Error> {
    let train = |sweep: &Sweep| {
        let model = trainer.train(sweep, &donors_for(donors, &sweep.key)?);
        Ok(format::encode(&model.map_err(|error| Error::training(sweep.name(), error))?))
    };
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for outcome in each_sweep(&collection.sweeps, train) {
        match outcome {
            Ok(bytes) => files.push(bytes),
            Err(error) => failures.push(error),
        }
    }
    if (files.is_empty() || trainer.is_stopped()) && !failures.is_empty() {
        return Err(failures.swap_remove(0));
    }
    let warnings = failures.into_iter().map(Warning::Skipped).collect();
    Ok(InMemory { models: Models::from_bytes(files)?, report: collection.report, warnings })
}

/// What became of one sweep.
pub enum Outcome {
    Trained {
        metadata: Box<Metadata>,
        advice: Advice,
        /// How many donors it could have leaned on.
        donors_offered: usize,
        replaced: bool,
    },
    /// The folder has a model from the same rows, donors and settings.
    Unchanged,
    Skipped(Error),
}

#[derive(Default)]
pub struct Counts {
    pub trained: usize,
    pub unchanged: usize,
    pub skipped: usize,
}

/// Saves each model as soon as it is done, and then calls `on_done`.
pub fn into_folder(
    trainer: &Trainer,
    sweeps: &[Sweep],
    donors: Option<&Models>,
    folder: &ModelFolder,
    on_done: impl Fn(&Sweep, &Outcome) + Sync,
) -> Result<Counts, Error> {
    let train = |sweep: &Sweep| {
        if trainer.is_stopped() {
            return Outcome::Skipped(Error::training(&sweep.key, TrainError::Stopped));
        }
        let outcome = update(trainer, sweep, donors, folder).unwrap_or_else(Outcome::Skipped);
        match &outcome {
            // A full disk would fail every later model too.
            Outcome::Skipped(error) if error.io_kind().is_some() => trainer.stop(),
            Outcome::Skipped(_) if trainer.is_stopped() => {}
            _ => on_done(sweep, &outcome),
        }
        outcome
    };
    let mut counts = Counts::default();
    for outcome in each_sweep(sweeps, train) {
        match outcome {
            Outcome::Trained { .. } => counts.trained += 1,
            Outcome::Unchanged => counts.unchanged += 1,
            Outcome::Skipped(error) if error.io_kind().is_some() => return Err(error),
            Outcome::Skipped(_) => counts.skipped += 1,
        }
    }
    if counts.trained + counts.unchanged == 0 { Err(Error::NoModelTrained) } else { Ok(counts) }
}

fn update(trainer: &Trainer, sweep: &Sweep, donors: Option<&Models>, folder: &ModelFolder) -> Result<Outcome, Error> {
    let donors = donors_for(donors, &sweep.key)?;
    let present = folder.present(&sweep.key);
    if present.as_ref().is_some_and(|present| present.fingerprint == trainer.fingerprint(sweep, &donors)) {
        return Ok(Outcome::Unchanged);
    }
    folder.check_replacement(Successor::Sweep(sweep))?;
    let model = trainer.train(sweep, &donors).map_err(|error| Error::training(sweep.name(), error))?;
    folder.save(&model)?;
    Ok(Outcome::Trained {
        advice: model.as_kernel().map(|kernel| Advice::of(kernel)).unwrap_or_default(),
        metadata: Box::new(model.metadata().clone()),
        donors_offered: donors.len(),
        replaced: present.is_some(),
    })
}

/// The models to make for devices that nobody has measured.
pub struct ZeroShot<'a> {
    donors: &'a Models,
    devices: Vec<(String, DataSheet)>,
    op: Option<String>,
    framework: Option<String>,
}

impl<'a> ZeroShot<'a> {
    /// For the layout's device, or else each of its data sheets; and for its op, or else every op.
    pub fn new(layout: &TableLayout, donors: &'a Models) -> Result<Self, Error> {
        let devices = match &layout.device {
            Some(name) => {
                let full_name = device::find(name).map_or(name.as_str(), |known| known.names[0]);
                Vec::from_iter(layout.sheet(name).map(|sheet| (full_name.to_owned(), sheet)))
            }
            None => layout.sheets.clone(),
        };
        if devices.is_empty() {
            return Err(Usage::NoDataSheet.into());
        }
        let op = layout.op.as_deref().map(fold);
        if !donors.catalog().metadata().any(|donor| has_op(donor, op.as_deref()) && can_be_donor(donor)) {
            return Err(Error::NoDonor);
        }
        let framework = layout.set.iter().find(|(column, _)| column == "framework").map(|(_, value)| value.clone());
        Ok(Self { donors, devices, op, framework })
    }

    pub fn save(&self, trainer: &Trainer, folder: &ModelFolder, on_done: impl Fn(&Metadata)) -> Result<(), Error> {
        for device in &self.devices {
            for model in donors::zero_shot(trainer, self.donors, device, self.op.as_deref(), self.framework.as_deref())?
            {
                folder.check_replacement(Successor::Model(&model))?;
                folder.save(&model)?;
                on_done(model.metadata());
            }
        }
        Ok(())
    }
}
