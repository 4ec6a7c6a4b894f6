//! A step's latency alone, for a simulator's inner loop. It is that of the whole answer, to the last bit.

use crate::batch::Batch;
use crate::cost::{MIN_SHARE_TO_MATTER, overlapped};
use crate::deployment::Deployment;
use crate::error::Result;
use crate::note::{OUT_OF_MEMORY, TEXT_ONLY};
use crate::resolve::part::{Part, PartTime};
use kernelcast_features::step::{Requests, Step};
use std::borrow::Cow;

impl Deployment {
    /// The latency that [`answer_step`](Self::answer_step) gives, without the work of its interval and breakdown.
    /// `on_note` gets the code of each of that answer's notes, perhaps several times. This may change in any release.
    pub fn latency_ms(&self, step: &Step, mut on_note: impl FnMut(&'static str)) -> Result<f64> {
        let batch = self.batch(step);
        let draft = self.draft_of(&batch);
        let (mut kernels_ms, mut notes) = (0.0, Vec::new());
        for part in &self.plan.parts {
            let time = self.part_time(part, &batch, draft.as_ref())?;
            kernels_ms += time.ms;
            // The step is no shorter than its kernels so far, so most small kernels' notes end here.
            notes.extend(time.notes.iter().filter(|(_, high_ms)| *high_ms >= MIN_SHARE_TO_MATTER * kernels_ms));
        }
        let small_ms: f64 = self.small_kernels(&batch, draft.as_ref()).map(|(_, ms)| ms).sum();
        let latency_ms = overlapped(kernels_ms + small_ms, self.launch_ms(batch.launch));

        for (code, high_ms) in notes {
            if high_ms >= MIN_SHARE_TO_MATTER * latency_ms {
                on_note(code);
            }
        }
        if self.memory_use(&batch).is_over_limit() {
            on_note(OUT_OF_MEMORY);
        }
        if self.is_multimodal {
            on_note(TEXT_ONLY);
        }
        Ok(latency_ms)
    }

    /// Adds up the parts that a count of rows decides, for each number of tokens that the engine batches by default.
    pub(crate) fn tabulate_parts(&self) -> Result<()> {
        for tokens in 2..=self.engine.scheduler.max_batched_tokens as u32 {
            let step =
                Step { prefills: vec![Requests { count: 1.0, new: tokens.into(), cached: 0.0 }], ..Step::default() };
            let batch = self.batch(&step);
            for part in self.plan.parts.iter().filter(|part| part.rows.is_some()) {
                self.part_time(part, &batch, None)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn part_time<'a>(&self, part: &'a Part, batch: &Batch, draft: Option<&Batch>) -> Result<Cow<'a, PartTime>> {
        let compute = || {
            let mut notes = Vec::new();
            let ms = self.add_up(part, batch, draft, |_, estimator, estimate| {
                // A stand-in is noted however little its kernel takes.
                notes.extend(estimator.stand_ins.iter().map(|stand_in| (stand_in.code, f64::INFINITY)));
                if estimate.answer.has_note() {
                    notes.extend(estimate.answer.notes().map(|note| (note.code(), estimate.high_ms())));
                }
            })?;
            Ok(PartTime { ms, notes })
        };
        match part.rows {
            Some(rows) => part.times.get_or_compute(batch.count(rows), compute),
            None => compute().map(Cow::Owned),
        }
    }
}
