//! The columns of an answer that hold text.

use super::route::{Reply, Route};
use kernelcast_deployment::{Deployment, StepAnswer};
use kernelcast_predictor::{Answer, Prepared};

/// A row with no answer has only its `note`, which says why, and perhaps its `model_id`.
#[derive(Clone, Default)]
pub struct Description {
    pub basis: &'static str,
    pub model_id: String,
    pub note: String,
    pub distance_axis: String,
    /// As `column=value; column=value`.
    pub filled_in: String,
}

impl Description {
    pub fn of_answer(prepared: &Prepared, answer: &Answer) -> Self {
        let mut description = Self { model_id: prepared.model_id().to_owned(), ..Self::default() };
        description.add(prepared, answer, prepared.filled_in(answer));
        description
    }

    pub fn of_step(deployment: &Deployment, answer: &StepAnswer) -> Self {
        let mut description = Self {
            basis: answer.basis.as_str(),
            model_id: deployment.model_ids().collect::<Vec<_>>().join(" "),
            note: deployment.note(answer),
            distance_axis: deployment.axis(answer).unwrap_or_default(),
            filled_in: String::new(),
        };
        description.fill_in(deployment.filled_in());
        description
    }

    /// Describes another row, in the same buffers.
    pub fn set(&mut self, route: &Route, reply: &Reply) {
        self.basis = "";
        for text in [&mut self.model_id, &mut self.note, &mut self.distance_axis, &mut self.filled_in] {
            text.clear();
        }
        if let Ok(prepared) = &route.prepared {
            self.model_id.push_str(prepared.model_id());
            if let Ok(answer) = reply {
                self.add(prepared, answer, route.filled_in(answer));
            }
        }
        if let Err(refusal) = reply {
            self.note = refusal.to_string();
        }
    }

    fn add<'a>(&mut self, prepared: &Prepared, answer: &Answer, filled_in: impl Iterator<Item = (&'a str, &'a str)>) {
        self.basis = answer.basis.as_str();
        self.distance_axis.extend(prepared.axis(answer));
        if answer.has_note() {
            self.note = prepared.note(answer);
        }
        self.fill_in(filled_in);
    }

    fn fill_in<'a>(&mut self, filled_in: impl Iterator<Item = (&'a str, &'a str)>) {
        for (index, (column, value)) in filled_in.enumerate() {
            self.filled_in.extend([if index == 0 { "" } else { "; " }, column, "=", value]);
        }
    }
}
