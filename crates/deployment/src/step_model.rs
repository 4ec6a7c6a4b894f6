//! Lets a model of measured steps time a served load. The kernels then only say how a step's time divides.

use crate::answer::StepAnswer;
use crate::deployment::Deployment;
use crate::error::Result;
use crate::group::KernelGroup;
use kernelcast_features::step::{Step, columns, settings};
use kernelcast_predictor::Models;
use kernelcast_predictor::WordedNote;

impl Deployment {
    /// The same deployment, which [serves](Self::serve) loads with the steps of the step model that has this id.
    /// That model must be of this LLM and layout. The config still gives the memory, and the engine its scheduling.
    pub fn with_step_model(mut self, models: &Models, model_id: &str) -> Result<Self> {
        self.step_model = Some(models.prepare(&[("model_id", model_id)], &columns::SIZES)?);
        self.filled_in.retain(|(column, _)| *column != "version");
        self.filled_in.push(("model_id", model_id.to_owned()));
        Ok(self)
    }

    /// A step of a served load.
    pub(crate) fn served_step(&self, step: &Step) -> Result<StepAnswer> {
        let mut answer = self.answer_step(step)?;
        let Some(model) = &self.step_model else { return Ok(answer) };
        let of_model = model.answer(&step.sums().sizes())?;
        // The model's time has the host's in it.
        let host_ms = std::mem::take(&mut answer.groups[KernelGroup::Host as usize].latency_ms);
        let scale = of_model.latency_ms / (answer.latency_ms - host_ms);
        answer.groups.iter_mut().for_each(|group| group.latency_ms *= scale);
        (answer.latency_ms, answer.launch_ms) = (of_model.latency_ms, 0.0);
        answer.kernels_width = (of_model.high_ms / of_model.latency_ms).ln();
        answer.of_step_model = Some(of_model);
        Ok(answer)
    }

    /// What is to be said of some steps of a served load.
    pub(crate) fn notes_of_served_steps(&self, answers: [&StepAnswer; 2]) -> Vec<WordedNote> {
        let Some(model) = &self.step_model else { return self.kernel_notes(answers) };
        let mut notes = Vec::new();
        for answer in answers.iter().filter_map(|answer| answer.of_step_model) {
            notes.extend(model.worded_notes(&answer));
        }
        if model.filled_in(&Default::default()).all(|(column, _)| column != settings::LLM) {
            notes
                .push(WordedNote::new("unnamed_llm", "the step model names no LLM, and is taken to be of this config"));
        }
        notes.sort();
        notes.dedup();
        notes
    }
}
