//! Puts a deployment and its answers into words.

use crate::answer::StepAnswer;
use crate::deployment::Deployment;
use crate::estimator::Estimator;
use std::collections::{BTreeMap, BTreeSet};

/// The ops or groups that share each code and text.
type Subjects<'a> = BTreeMap<(&'a str, String), BTreeSet<&'a str>>;

fn sentences(subjects: Subjects) -> Vec<String> {
    let sentence =
        |((code, words), names)| format!("{code}: for {}, {words}", Vec::<&str>::from_iter(names).join(" and "));
    subjects.into_iter().map(sentence).collect()
}

fn stand_in_code(estimator: &Estimator) -> Option<&'static str> {
    match estimator {
        _ if estimator.is_own() => None,
        Estimator::Model { .. } => Some("other_framework"),
        Estimator::Donor { .. } => Some("donor"),
        Estimator::DataSheet(_) => Some("data_sheet"),
    }
}

impl Deployment {
    /// An answer's warnings: each a stable code, a colon and plain words, joined by semicolons.
    /// Empty if it has none.
    pub fn note(&self, answer: &StepAnswer) -> String {
        let mut notes = Vec::new();
        if answer.is_too_large {
            let [needed, capacity] =
                [answer.memory_bytes, self.sheet.memory_bytes.unwrap_or(0.0)].map(|bytes| bytes / 1e9);
            notes.push(format!(
                "out_of_memory: weights and cache take {needed:.0} GB on each GPU, which has {capacity:.0}"
            ));
        }
        let mut subjects = Subjects::new();
        for (kernel, estimator, own) in
            answer.noted.iter().filter_map(|(index, own)| self.kernels.get(*index).map(|(a, b)| (a, b, own)))
        {
            if let Some(stand_in) = self.stand_in(estimator) {
                subjects.entry(stand_in).or_default().insert(kernel.op);
            }
            for (note, prepared) in own.notes().filter_map(|note| Some((note, estimator.prepared()?))) {
                let words = prepared.describe(note, own)[note.code().len() + 2..].to_owned();
                subjects.entry((note.code(), words)).or_default().insert(kernel.group.as_str());
            }
        }
        notes.extend(sentences(subjects));
        if let Some(ms) = answer.host_ms {
            notes.push(format!(
                "host_bound: without a CUDA graph the host may need {ms:.0} ms, which is the interval's upper end"
            ));
        }
        notes.join("; ")
    }

    /// The codes of an answer's notes, without making their words. One may come several times.
    pub fn note_codes(&self, answer: &StepAnswer) -> impl Iterator<Item = &'static str> {
        let of_kernels = answer.noted.iter().flat_map(|(index, own)| {
            let stand_in = self.kernels.get(*index).and_then(|(_, estimator)| stand_in_code(estimator));
            own.notes().map(|note| note.code()).chain(stand_in)
        });
        of_kernels.chain(answer.is_too_large.then_some("out_of_memory")).chain(answer.host_ms.map(|_| "host_bound"))
    }

    /// A note for the kernels that have no model of this device and framework.
    pub fn stand_ins(&self) -> Vec<String> {
        let mut subjects = Subjects::new();
        for (kernel, estimator) in &self.kernels {
            if let Some(stand_in) = self.stand_in(estimator) {
                subjects.entry(stand_in).or_default().insert(kernel.op);
            }
        }
        sentences(subjects)
    }

    fn stand_in(&self, estimator: &Estimator) -> Option<(&'static str, String)> {
        let (code, device) = (stand_in_code(estimator)?, &self.device);
        let words = match estimator {
            Estimator::Model { prepared, .. } => format!("{} stands in", prepared.model_id()),
            Estimator::Donor { prepared, .. } => {
                format!("{device} has no model, so {} is scaled by the data sheets", prepared.model_id())
            }
            Estimator::DataSheet(_) => "there is no model, so the data sheet alone answers".to_owned(),
        };
        Some((code, words))
    }

    /// The group and the size along which an answer lies furthest outside the data, such as `decode_attention.step`.
    pub fn axis(&self, answer: &StepAnswer) -> Option<String> {
        let (index, own) = answer.furthest.as_ref()?;
        let (kernel, estimator) = self.kernels.get(*index)?;
        Some(format!("{}.{}", kernel.group.as_str(), estimator.prepared()?.axis(own)?))
    }

    /// The kernel models that it uses, in order.
    pub fn model_ids(&self) -> impl Iterator<Item = &str> {
        let ids = self.kernels.iter().filter_map(|(_, estimator)| Some(estimator.prepared()?.model_id()));
        ids.collect::<BTreeSet<_>>().into_iter()
    }

    /// The options that were left out, with the values that it uses.
    pub fn filled_in(&self) -> impl Iterator<Item = (&str, &str)> {
        self.filled_in.iter().map(|(column, value)| (*column, value.as_str()))
    }
}
