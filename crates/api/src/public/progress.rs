//! How long the models that are left will take to train.

use super::event::Event;
use kernelcast_model::Listed;
use std::time::Duration;

/// On a 3 GHz core, a model takes this long for each row, and a fixed time for its networks and its folds.
const SECONDS_PER_ROW: f64 = 2.5e-5;
const FIXED_SECONDS: f64 = 0.7;
/// With fewer rows, the fixed part is smaller too.
const ROWS_FOR_FIXED_PART: f64 = 20_000.0;

pub(super) struct Progress {
    left: usize,
    /// The models that train at once.
    workers: usize,
    /// The seconds that the models which are left are expected to take.
    expected_left: f64,
    /// The same for those that are done, and the seconds that they really took.
    expected_done: f64,
    taken: f64,
}

fn expected_seconds(model: &Listed) -> f64 {
    let rows = model.metadata.rows as f64;
    SECONDS_PER_ROW * rows + FIXED_SECONDS * (rows / ROWS_FOR_FIXED_PART).min(1.0).sqrt()
}

impl Progress {
    pub fn new(models: &[&Listed], workers: usize) -> Self {
        let expected_left = models.iter().map(|model| expected_seconds(model)).sum();
        Self { left: models.len(), workers, expected_left, expected_done: 0.0, taken: 0.0 }
    }

    pub fn finish<'a>(&mut self, model: &Listed, id: &'a str, taken: Duration) -> Event<'a> {
        self.left -= 1;
        self.expected_left -= expected_seconds(model);
        self.expected_done += expected_seconds(model);
        self.taken += taken.as_secs_f64();
        Event::Trained { id, left: self.left, seconds_left: self.seconds_left() }
    }

    /// It goes by this machine's speed so far. One second at the expected speed is counted in, for a start.
    pub fn seconds_left(&self) -> u64 {
        let slowness = (self.taken + 1.0) / (self.expected_done + 1.0);
        (slowness * self.expected_left / self.workers.min(self.left).max(1) as f64).ceil().max(1.0) as u64
    }
}
