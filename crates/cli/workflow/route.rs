//! One prepared query, and the replies that it gives to a table's rows.

use kernelcast_predictor::{Answer, Prepared, QueryError};

/// How the rows of one kind are answered.
pub struct Route {
    /// Or why they cannot be.
    pub prepared: Result<Prepared, String>,
    /// The columns that hold its free sizes.
    pub sizes: Vec<usize>,
    /// Values that take the place of the rows' own.
    pub(super) replacing: Vec<(String, String)>,
    pub(super) max_distance: f64,
}

/// An answer, or why there is none.
pub type Reply = Result<Answer, String>;

impl Route {
    pub(super) fn answer(
        &self,
        rows: &[usize],
        replies: &mut [Reply],
        size: impl Fn(usize, usize) -> Result<f64, String>,
    ) {
        let prepared = match &self.prepared {
            Ok(prepared) => prepared,
            Err(why) => return rows.iter().for_each(|&row| replies[row] = Err(why.clone())),
        };
        let mut sizes = Vec::with_capacity(rows.len() * self.sizes.len());
        for &row in rows {
            sizes.extend(
                self.sizes
                    .iter()
                    .map(|&column| size(row, column).map_err(|why| replies[row] = Err(why)).unwrap_or(f64::NAN)),
            );
        }
        let mut answers: Vec<Result<Answer, QueryError>> = vec![Ok(Answer::default()); rows.len()];
        let batch = prepared.answer_batch(&sizes, &mut answers);
        for (&row, answer) in rows.iter().zip(answers) {
            if replies[row].is_ok() {
                replies[row] = batch
                    .clone()
                    .and(answer)
                    .map_err(|error| error.to_string())
                    .and_then(|answer| self.within_reach(prepared, answer));
            }
        }
    }

    fn within_reach(&self, prepared: &Prepared, answer: Answer) -> Reply {
        if answer.distance <= self.max_distance {
            return Ok(answer);
        }
        let axis = prepared.axis(&answer).unwrap_or_default();
        Err(format!(
            "too_far: {axis} is {} times past the data, and the limit is {}",
            answer.distance, self.max_distance
        ))
    }

    /// Adds a reply's basis, model id, note, axis and filled-in columns to these cells.
    pub fn describe(&self, reply: &Reply, [basis, model_id, note, axis, filled_in]: [&mut String; 5]) {
        model_id.extend(self.prepared.iter().map(Prepared::model_id));
        let (Ok(prepared), Ok(answer)) = (&self.prepared, reply) else {
            return note.extend(reply.as_ref().err().map(String::as_str));
        };
        basis.push_str(answer.basis.as_str());
        axis.extend(prepared.axis(answer));
        spell_filled_in(prepared, answer, filled_in);
        for (column, value) in &self.replacing {
            if prepared.filled_in(answer).all(|(filled, _)| filled != column) {
                filled_in.extend([if filled_in.is_empty() { "" } else { "; " }, column, "=", value]);
            }
        }
        if answer.has_note() {
            *note = prepared.note(answer);
        }
    }
}

/// Adds the columns that a query left out, as `column=value; column=value`.
pub fn spell_filled_in(prepared: &Prepared, answer: &Answer, text: &mut String) {
    for (index, (column, value)) in prepared.filled_in(answer).enumerate() {
        text.extend([if index == 0 { "" } else { "; " }, column, "=", value]);
    }
}
