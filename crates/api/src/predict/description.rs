//! The columns of an answer that hold text.

use super::remarks::Remarks;
use super::route::{Reply, Route};
use crate::refusal::Refusal;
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
    pub filled_in: String,
    /// What `note` and `filled_in` were written from.
    pub remarks: Remarks,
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
        Self::of_kernel(prepared, answer, prepared.filled_in(answer))
    }

    pub fn of_step(deployment: &Deployment, answer: &StepAnswer) -> Self {
        Self {
            basis: answer.basis.as_str(),
            model_id: deployment.model_ids().collect::<Vec<_>>().join(" "),
            distance_axis: deployment.axis(answer).unwrap_or_default(),
            ..Self::of_remarks(Remarks::new(deployment.worded_notes(answer), deployment.filled_in()))
        }
    }

    pub fn of_refusal(refusal: &Refusal) -> Self {
        Self::of_remarks(Remarks::refused(refusal))
    }

    fn of_reply(route: &Route, reply: &Reply) -> Self {
        match (&route.prepared, reply) {
            (Ok(prepared), Ok(answer)) => Self::of_kernel(prepared, answer, route.filled_in(answer)),
            (Ok(prepared), Err(refusal)) => {
                Self { model_id: prepared.model_id().to_owned(), ..Self::of_refusal(refusal) }
            }
            (Err(_), Err(refusal)) => Self::of_refusal(refusal),
            (Err(refusal), Ok(_)) => Self::of_refusal(refusal),
        }
    }

    fn of_kernel<'a>(
        prepared: &Prepared,
        answer: &Answer,
        filled_in: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        Self {
            basis: answer.basis.as_str(),
            model_id: prepared.model_id().to_owned(),
            distance_axis: prepared.axis(answer).unwrap_or_default().to_owned(),
            ..Self::of_remarks(Remarks::new(prepared.worded_notes(answer), filled_in))
        }
    }

    fn of_remarks(remarks: Remarks) -> Self {
        Self { note: remarks.note_cell(), filled_in: remarks.filled_in_cell(), remarks, ..Self::default() }
    }
}
