//! Puts an answer's notes into words.

use crate::answer::Answer;
use crate::note::{Note, WordedNote};
use crate::prepared::{ModelQuery, Prepared};
use kernelcast_features::names::listed;
use kernelcast_model::{KernelModel, Specialised};

impl Prepared {
    /// An answer's warnings: each a stable code, a colon and plain words, joined by semicolons.
    /// Empty if it has none.
    pub fn note(&self, answer: &Answer) -> String {
        WordedNote::join(&self.worded_notes(answer))
    }

    pub fn worded_notes(&self, answer: &Answer) -> Vec<WordedNote> {
        answer.notes().map(|note| self.describe(note, answer)).collect()
    }

    /// Puts one of an answer's notes into words.
    pub fn describe(&self, note: Note, answer: &Answer) -> WordedNote {
        let words = match note {
            Note::NoCost => "the rows measured around this one are exactly zero, so this probably costs nothing",
            Note::UnseenCategory => &format!("{}, so the shared weights answer", self.unseen_values(answer)),
            Note::UnseenRegime => &format!("the training rows cover only {}", self.measured_regimes(answer)),
            Note::DonorCategory => "only the donors measured these categories",
            Note::SuspectRow => "measured, but far from what the other rows predict",
            Note::SingleValue => "a size that was measured at one value only is scaled by the formula alone",
            Note::UnscaledSize => "a size is outside its measured range, and no work term says how it scales",
            Note::UntestedDistance => &self.untested_distance(self.axis(answer).unwrap_or_default()),
        };
        WordedNote::new(note.code(), words)
    }

    fn untested_distance(&self, axis: &str) -> String {
        let tested = match &self.kind {
            ModelQuery::Kernel(query) if query.model.calibration.multiplies_distances => {
                return tested_distances(&query.model, axis);
            }
            ModelQuery::Kernel(query) => query.model.calibration.tested_distances[0],
            ModelQuery::Step(query) => query.compiled.model.tested_distance,
        };
        format!("{axis} is over {tested} times past the data, further than the interval was calibrated")
    }

    fn unseen_values(&self, answer: &Answer) -> String {
        match &self.kind {
            ModelQuery::Kernel(query) => unseen_values(&query.model, query.kernel_of(answer)),
            ModelQuery::Step(_) => String::new(),
        }
    }

    fn measured_regimes(&self, answer: &Answer) -> String {
        let measured = match &self.kind {
            ModelQuery::Kernel(query) => query.model.domain.regimes[query.kernel_of(answer).variant],
            ModelQuery::Step(query) => query.compiled.model.measured_regimes,
        };
        let regimes =
            self.model.workload().regimes.iter().enumerate().filter(|(regime, _)| measured >> regime & 1 == 1);
        regimes.map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(" and ")
    }
}

fn tested_distances(model: &KernelModel, axis: &str) -> String {
    let mut tested = Vec::new();
    for (range, distance) in model.metadata.sizes.iter().zip(&model.calibration.tested_distances).rev() {
        if *distance > 1.0 {
            tested.push(format!("{distance} times in {}", range.column));
        }
    }
    if tested.is_empty() {
        return "the interval was not calibrated outside the data".to_owned();
    }
    format!(
        "it lies outside the data, furthest in {axis}, and the interval was calibrated only up to {}",
        tested.join(" and ")
    )
}

fn unseen_values(model: &KernelModel, specialised: &Specialised) -> String {
    let asked = &specialised.categories;
    let mut unseen = Vec::new();
    for (category, seen) in model.metadata.categories.iter().enumerate() {
        if asked.codes[category].is_none() {
            // Semicolons separate notes.
            unseen.push(format!("{}={}", seen.column, asked.keys[category].replace(';', ",")));
        }
    }
    if unseen.is_empty() {
        return "no row has these categories together".to_owned();
    }
    format!("no row has {}", listed(unseen))
}
