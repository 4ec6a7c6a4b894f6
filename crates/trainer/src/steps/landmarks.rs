//! Chooses the steps that a model keeps, by farthest-point sampling.

use super::log::Observation;
use crate::steps::log::CELL_WIDTH;
use kernelcast_model::step::{Landmark, squared_distance};
use kernelcast_sweep::Sweep;

/// Bounds a query's time, and the file.
const MAX_LANDMARKS: usize = 256;

/// `features` is how many of a position's numbers are used.
pub(super) fn choose(sweep: &Sweep, steps: &[Observation], features: usize) -> Vec<Landmark> {
    let near_enough = (CELL_WIDTH as f32 / 2.0).powi(2);
    let (mut distances, mut chosen) = (vec![f32::MAX; steps.len()], Vec::new());
    let mut next = (!steps.is_empty()).then_some(0);
    while let Some(index) = next.filter(|_| chosen.len() < MAX_LANDMARKS) {
        chosen.push(index);
        for (distance, step) in distances.iter_mut().zip(steps) {
            *distance = distance.min(squared_distance(&step.position, &steps[index].position));
        }
        // With the first and the last, `evaluate` can tell which stretch of a log a model was trained on.
        next = if chosen.len() == 1 && steps.len() > 1 {
            Some(steps.len() - 1)
        } else {
            (0..steps.len())
                .filter(|&step| distances[step] > near_enough)
                .max_by(|&a, &b| distances[a].total_cmp(&distances[b]))
        };
    }
    chosen.sort_unstable();
    let landmark = |step: &Observation| Landmark {
        sizes: sweep.sizes(step.row).to_vec(),
        latency_ms: sweep.rows[step.row].latency_ms,
        position: step.position[..features].to_vec(),
        regime: step.regime as u8,
        weight: 0.0,
    };
    chosen.into_iter().map(|index| landmark(&steps[index])).collect()
}
