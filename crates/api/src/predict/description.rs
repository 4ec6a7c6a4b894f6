//! The columns of an answer that hold text.

use super::route::{Reply, Route};
use kernelcast_deployment::{Deployment, StepAnswer};
use kernelcast_predictor::{Answer, AnswerKind, Prepared};
use std::collections::HashMap;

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

/// Describes rows, each kind of them once.
#[derive(Default)]
pub struct Descriptions {
    pub all: Vec<Description>,
    codes: HashMap<TextKey, u32>,
    /// Most rows are of the kind of the row before.
    last: Option<(TextKey, u32)>,
}

/// Rows with the same key have the same description.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TextKey {
    route: usize,
    reply: Result<AnswerKind, String>,
}

impl Descriptions {
    /// The index of a row's description in `all`.
    pub fn code(&mut self, route: &Route, reply: &Reply) -> u32 {
        let kind = reply.as_ref().map(Answer::kind).map_err(|refusal| refusal.to_string());
        let key = TextKey { route: route.id, reply: kind };
        if let Some((_, code)) = self.last.as_ref().filter(|(last, _)| *last == key) {
            return *code;
        }
        let code = *self.codes.entry(key.clone()).or_insert_with(|| {
            self.all.push(Description::of_reply(route, reply));
            self.all.len() as u32 - 1
        });
        self.last = Some((key, code));
        code
    }

    pub fn of(&mut self, route: &Route, reply: &Reply) -> &Description {
        let code = self.code(route, reply);
        &self.all[code as usize]
    }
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

    pub fn of_reply(route: &Route, reply: &Reply) -> Self {
        let mut description = Self::default();
        if let Ok(prepared) = &route.prepared {
            description.model_id.push_str(prepared.model_id());
            if let Ok(answer) = reply {
                description.add(prepared, answer, route.filled_in(answer));
            }
        }
        if let Err(refusal) = reply {
            description.note = refusal.to_string();
        }
        description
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
