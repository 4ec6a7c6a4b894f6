//! Puts a deployment and its answers into words.

use crate::answer::StepAnswer;
use crate::deployment::Deployment;
use crate::kernel::Kernel;
use crate::resolve::estimator::Estimator;
use kernelcast_predictor::{Answer, WordedNote};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) const OUT_OF_MEMORY: &str = "out_of_memory";
pub(crate) const TEXT_ONLY: &str = "text_only";

/// The ops or groups that share each code and text.
#[derive(Default)]
struct Subjects(BTreeMap<(&'static str, String), BTreeSet<&'static str>>);

impl Subjects {
    fn add_stand_ins(&mut self, kernel: &Kernel, estimator: &Estimator) {
        for stand_in in &estimator.stand_ins {
            self.0.entry((stand_in.code, stand_in.words.clone())).or_default().insert(kernel.op);
        }
    }

    fn notes(self) -> Vec<WordedNote> {
        let mut notes = Vec::new();
        for ((code, words), names) in self.0 {
            notes.push(WordedNote::new(code, format!("for {}, {words}", Vec::from_iter(names).join(" and "))));
        }
        notes
    }
}

impl Deployment {
    /// An answer's warnings: each a stable code, a colon and plain words, joined by semicolons.
    /// Empty if it has none.
    pub fn note(&self, answer: &StepAnswer) -> String {
        WordedNote::join(&self.worded_notes(answer))
    }

    pub fn worded_notes(&self, answer: &StepAnswer) -> Vec<WordedNote> {
        let mut notes = Vec::new();
        if answer.is_out_of_memory() {
            let bytes = [Some(answer.memory_bytes), answer.memory.limit, self.device.sheet.memory_bytes];
            let [needed, limit, capacity] = bytes.map(|bytes| bytes.unwrap_or_default() / 1e9);
            let words = format!(
                "weights and cache take {needed:.1} GB on each GPU, and the engine gives them {limit:.1} of its {capacity:.1}"
            );
            notes.push(WordedNote::new(OUT_OF_MEMORY, words));
        }
        notes.extend(self.kernel_notes([answer]));
        notes
    }

    /// What is to be said of the kernels and the LLM in some answers.
    pub(crate) fn kernel_notes<'a>(&self, answers: impl IntoIterator<Item = &'a StepAnswer>) -> Vec<WordedNote> {
        let mut subjects = Subjects::default();
        for (kernel, estimator, of_kernel) in answers.into_iter().flat_map(|answer| self.noted(answer)) {
            subjects.add_stand_ins(kernel, estimator);
            for (note, prepared) in of_kernel.notes().filter_map(|note| Some((note, estimator.prepared.as_ref()?))) {
                let words = prepared.describe(note, &of_kernel).words;
                subjects.0.entry((note.code(), words)).or_default().insert(kernel.group.as_str());
            }
        }
        let mut notes = subjects.notes();
        if self.is_multimodal {
            notes.push(WordedNote::new(TEXT_ONLY, "the time and memory of the checkpoint's vision tower are left out"));
        }
        notes
    }

    /// A note for the kernels that have no sweep of their own. Of public models, it knows those that a step has used.
    pub fn stand_ins(&self) -> Vec<String> {
        let mut subjects = Subjects::default();
        for (kernel, estimator) in (0..self.plan.kernels.len()).filter_map(|index| self.loaded(index)) {
            subjects.add_stand_ins(kernel, estimator);
        }
        subjects.notes().iter().map(WordedNote::to_string).collect()
    }

    /// The group and the size along which an answer lies furthest outside the data, such as `decode_attention.step`.
    pub fn axis(&self, answer: &StepAnswer) -> Option<String> {
        let (index, of_kernel) = answer.furthest.as_ref()?;
        let (kernel, estimator) = self.loaded(*index)?;
        Some(format!("{}.{}", kernel.group.as_str(), estimator.prepared.as_ref()?.axis(of_kernel)?))
    }

    /// The kernel models that its steps use, in order.
    pub fn model_ids(&self) -> impl Iterator<Item = &str> {
        let ids = self.plan.kernels.iter().flat_map(|kernel| kernel.choices()).map(|choice| choice.id.as_str());
        ids.collect::<BTreeSet<_>>().into_iter()
    }

    /// The options that were left out, with the values that it uses.
    pub fn filled_in(&self) -> impl Iterator<Item = (&str, &str)> {
        self.filled_in.iter().map(|(column, value)| (*column, value.as_str()))
    }

    fn loaded(&self, index: usize) -> Option<(&Kernel, &Estimator)> {
        let resolved = self.plan.kernels.get(index)?;
        Some((&resolved.kernel, resolved.estimator.get()?))
    }

    fn noted(&self, answer: &StepAnswer) -> impl Iterator<Item = (&Kernel, &Estimator, Answer)> {
        answer.noted.iter().filter_map(|&(index, of_kernel)| {
            self.loaded(index).map(|(kernel, estimator)| (kernel, estimator, of_kernel))
        })
    }
}
