//! Finds each row's deployment, and answers a block of rows on all cores.

use super::deployments::Deployments;
use super::named_columns::{Given, NamedColumns};
use crate::error::Usage;
use crate::predict::QueryRows;
use crate::refusal::Refusal;
use kernelcast_deployment::{Deployment, StepAnswer};
use kernelcast_features::step::{Step, columns};
use rayon::prelude::*;
use std::sync::Arc;

pub type StepReply = Result<(Arc<Deployment>, StepAnswer), Refusal>;

pub struct Stepper {
    pub columns: NamedColumns,
    pub deployments: Deployments,
}

impl Stepper {
    pub fn new(given: Given, deployments: Deployments) -> Result<Self, Usage> {
        let all = given.columns;
        let is_counter = |column: &str| columns::is_a_counter(column, all.iter().map(String::as_str));
        Ok(Self {
            columns: NamedColumns::new(given, &Vec::from_iter(columns::all()), is_counter, &deployments)?,
            deployments,
        })
    }

    /// Answers the first `rows` rows. It fails only if a public model cannot be made.
    pub fn answer(&mut self, table: &impl QueryRows, rows: usize) -> Result<Vec<StepReply>, Refusal> {
        self.deployments.forget_if_full();
        let steps: Vec<_> = (0..rows).into_par_iter().map(|row| self.columns.row(table, row).step()).collect();
        let mut questions: Vec<Result<(Arc<Deployment>, Step), Refusal>> = Vec::new();
        for (row, step) in steps.into_iter().enumerate() {
            let deployment =
                table.fault(row).map_or_else(|| self.deployments.get(self.columns.settings(table, row)), Err);
            let question = deployment.and_then(|deployment| Ok((deployment, step?)));
            // Public models are trained here, so that no two threads train the same one.
            if let Ok((deployment, step)) = &question {
                deployment.load_for(step)?;
            }
            questions.push(question);
        }
        let answer = |question: Result<(Arc<Deployment>, Step), Refusal>| {
            let (deployment, step) = question?;
            let answer = deployment.answer_step(&step)?;
            Ok((deployment, answer))
        };
        Ok(questions.into_par_iter().map(answer).collect())
    }
}
