//! A query whose sizes are named at each call, and can be lists of lengths.

use super::keywords::{SizeValue, step_of};
use crate::refusal::Refusal;
use kernelcast_features::SizeKind;
use kernelcast_features::names::column_name;
use kernelcast_features::step::columns::SIZES;
use kernelcast_model::Model;
use kernelcast_predictor::{Answer, Models, PrepareError, Prepared};
use std::sync::Arc;

/// The fixed columns of a query, known to select one model.
pub struct PartialQuery {
    pub models: Arc<Models>,
    pub fixed: Vec<(String, String)>,
    pub level: f64,
    pub is_tabulated: bool,
    model: Model,
}

/// A batch whose sequences differ in length. Each sequence costs its share of a batch in which all have its length.
pub struct MixedBatch {
    /// The sizes to prepare for.
    pub names: Vec<String>,
    /// One query for each sequence, one after the other.
    queries: Vec<f64>,
    sequences: usize,
}

impl PartialQuery {
    pub fn new(models: Arc<Models>, fixed: Vec<(String, String)>, level: f64) -> Result<Self, PrepareError> {
        let model = models.catalog().model(models.select(&borrowed(&fixed))?)?;
        let query = Self { models, fixed, level, is_tabulated: false, model };
        // A wrong category should fail here, not at the first call.
        let sizes = query.model.workload().sizes.iter().enumerate();
        let open = sizes.filter(|(index, _)| query.fixed_value(*index).is_none());
        query.prepare(&open.map(|(_, size)| size.name.clone()).collect::<Vec<_>>())?;
        Ok(query)
    }

    pub fn is_of_steps(&self) -> bool {
        self.model.as_step().is_some()
    }

    pub fn prepare(&self, sizes: &[String]) -> Result<Prepared, PrepareError> {
        let sizes: Vec<&str> = sizes.iter().map(String::as_str).collect();
        let prepared = self.models.prepare(&borrowed(&self.fixed), &sizes)?.with_level(self.level)?;
        // A step by request has more sums than a table has axes.
        if self.is_tabulated && sizes != SIZES { prepared.tabulated() } else { Ok(prepared) }
    }

    /// Takes sizes of which some are lists. The batch size may be left out.
    pub fn mixed_batch(&self, mut sizes: Vec<(String, SizeValue)>) -> Result<MixedBatch, Refusal> {
        if self.is_of_steps() {
            let queries = step_of(&sizes)?.sums().sizes().into();
            return Ok(MixedBatch { names: SIZES.map(str::to_owned).into(), queries, sequences: 1 });
        }
        let workload = self.model.workload();
        let (mut sequences, mut batch_size) = (None, 0);
        for (name, value) in &sizes {
            if let SizeValue::PerSequence(lengths) = value {
                batch_size = self.batch_size_for(name).ok_or_else(|| Refusal::NotALength(name.clone()))?;
                if sequences.replace(lengths.len()).is_some_and(|other| other != lengths.len()) {
                    return Err(Refusal::UnequalLists);
                }
            }
        }
        let sequences = sequences.ok_or(Refusal::EmptyList)?;

        let column = workload.sizes[batch_size].name.clone();
        let given = match sizes.iter().find(|(name, _)| self.size_of(name) == Some(batch_size)) {
            Some((_, value)) => Some(value.of_sequence(0)),
            None => self.fixed_value(batch_size).map(|text| text.parse().unwrap_or(f64::NAN)),
        };
        match given {
            None => sizes.push((column, SizeValue::One(sequences as f64))),
            Some(given) if given == sequences as f64 => {}
            Some(_) => return Err(Refusal::WrongBatchSize { column, sequences }),
        }
        let mut queries = Vec::with_capacity(sequences * sizes.len());
        for sequence in 0..sequences {
            queries.extend(sizes.iter().map(|(_, value)| value.of_sequence(sequence)));
        }
        Ok(MixedBatch { names: sizes.into_iter().map(|(name, _)| name).collect(), queries, sequences })
    }

    /// The size that counts the sequences, if this column can differ between them. Someone who wants
    /// an answer for each of several head counts must not get their mean.
    fn batch_size_for(&self, column: &str) -> Option<usize> {
        let sizes = &self.model.workload().sizes;
        let kind = sizes[self.size_of(column)?].kind;
        // The generic op cannot tell which of a user's columns are lengths.
        let can_differ = kind == SizeKind::Length || (self.model.workload().generic && kind != SizeKind::Batch);
        sizes.iter().position(|size| size.kind == SizeKind::Batch).filter(|_| can_differ)
    }

    fn size_of(&self, column: &str) -> Option<usize> {
        self.model.workload().size_given_by(&column_name(column))
    }

    fn fixed_value(&self, size: usize) -> Option<&str> {
        self.fixed.iter().find(|(column, _)| self.size_of(column) == Some(size)).map(|(_, value)| value.as_str())
    }
}

impl SizeValue {
    fn of_sequence(&self, sequence: usize) -> f64 {
        match self {
            Self::One(value) => *value,
            Self::PerSequence(lengths) => lengths[sequence],
        }
    }
}

impl MixedBatch {
    /// `prepared` takes this batch's `names`.
    pub fn answer(&self, prepared: &Prepared) -> Result<Answer, Refusal> {
        let mut answers = vec![Ok(Answer::default()); self.sequences];
        prepared.answer_batch(&self.queries, &mut answers)?;
        Answer::mean(&answers.into_iter().collect::<Result<Vec<_>, _>>()?).ok_or(Refusal::EmptyList)
    }
}

pub(super) fn borrowed(pairs: &[(String, String)]) -> Vec<(&str, &str)> {
    pairs.iter().map(|(column, value)| (column.as_str(), value.as_str())).collect()
}
