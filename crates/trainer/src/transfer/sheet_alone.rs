//! A model for a device with no measurements: the donors' answers, scaled by the data sheets.

use super::donor::{self, Donor, unlikeness};
use super::{ground, mark_stand_ins, prior, student};
use crate::error::TrainError;
use crate::points::Points;
use crate::train::fingerprint;
use kernelcast_features::device::DataSheet;
use kernelcast_features::math::{mean, quantile};
use kernelcast_features::{Key, Random};
use kernelcast_predictor::parts::{Card, Model, Support};
use kernelcast_sweep::Sweep;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A donor this much more unlike the device than the closest one has 1/e of its weight.
const REACH: f64 = 0.3;
/// The log half-width at 90% for a twin of a donor, and what each unit of unlikeness adds. They
/// are judgements, which `left_out_factor` corrects where there are donors enough.
const WIDTH_FOR_A_TWIN: f64 = 0.3;
const WIDTH_PER_UNLIKENESS: f64 = 0.5;
const ROWS_PER_LEFT_OUT_DONOR: usize = 500;

/// `donors` are models of one op.
pub fn from_sheet_alone(
    device: &str,
    sheet: DataSheet,
    donors: &[Arc<Model>],
    stop: &AtomicBool,
) -> Result<Model, TrainError> {
    let mut donors: Vec<&Model> =
        donors.iter().map(Arc::as_ref).filter(|donor| donor.trend.sheet_is_known && donor.card.rows > 0).collect();
    donors.sort_by(|a, b| {
        unlikeness(&a.trend.sheet, &sheet)
            .total_cmp(&unlikeness(&b.trend.sheet, &sheet))
            .then(b.card.rows.cmp(&a.card.rows))
    });
    let closest = *donors.first().ok_or(TrainError::NoDonorSheet)?;
    donors.retain(|donor| donor::fits(donor, &closest.trend.workload));

    let key = Key { device: device.to_owned(), source: String::new(), ..closest.card.key.clone() };
    let mut ground = ground::with_stand_ins(
        &Sweep::with_columns(key, closest.trend.workload.clone(), Some(sheet)),
        &[closest],
        false,
    );
    let configurations = ground.configurations();
    let weights = weights(&donors, &sheet);
    let opinions = prior::opinions(&ground, &Points::new(&ground, &configurations), &donors);
    for (configuration, opinions) in configurations.iter().zip(opinions) {
        let log_ms: f64 =
            opinions.iter().zip(&weights).map(|(opinion, weight)| f64::from(opinion.log_ms) * weight).sum();
        ground.rows[configuration.rows[0]].latency_ms = log_ms.exp().clamp(1e-15, 1e15);
    }

    let half_width = usual_half_width(&donors, &sheet) * left_out_factor(&donors);
    let mut model = student(&ground, half_width, stop)?;
    model.domain.support = vec![Support::OwnAndDonors; ground.variants.len()];
    mark_stand_ins(&mut model, &vec![false; configurations.len()], &vec![half_width; configurations.len()]);
    (model.domain.kernels, model.domain.no_cost) = match model.card.categories == closest.card.categories {
        true => (closest.domain.kernels.clone(), closest.domain.no_cost.clone()),
        false => Default::default(),
    };
    model.card = Card {
        key: ground.key.clone(),
        summary: closest.card.summary.clone(),
        op_names: closest.card.op_names.clone(),
        aliases: closest.card.aliases.clone(),
        fingerprint: fingerprint(&ground, &[]),
        donors: donors.iter().zip(weights).map(|(donor, weight)| (donor.card.key.id(), weight as f32)).collect(),
        ..model.card
    };
    model.unsound_part().map_or(Ok(model), |part| Err(TrainError::Diverged { part }))
}

fn weights(donors: &[&Model], sheet: &DataSheet) -> Vec<f64> {
    let closeness: Vec<f64> =
        donors.iter().map(|donor| (-unlikeness(&donor.trend.sheet, sheet) / REACH).exp()).collect();
    closeness.iter().map(|own| own / closeness.iter().sum::<f64>()).collect()
}

fn usual_half_width(donors: &[&Model], sheet: &DataSheet) -> f64 {
    let closest = donors.iter().map(|donor| unlikeness(&donor.trend.sheet, sheet)).fold(f64::INFINITY, f64::min);
    WIDTH_FOR_A_TWIN + WIDTH_PER_UNLIKENESS * closest.min(2.0)
}

/// How many times the usual width these donors need, when each is predicted from the other devices.
fn left_out_factor(donors: &[&Model]) -> f64 {
    let needed = donors.iter().filter_map(|left_out| {
        let (workload, sheet) = (&left_out.trend.workload, &left_out.trend.sheet);
        let others = donors
            .iter()
            .copied()
            .filter(|other| other.card.key.device != left_out.card.key.device && donor::fits(other, workload));
        let others: Vec<&Model> = others.collect();
        let variants: Vec<Vec<String>> =
            (0..left_out.domain.variants.len()).map(|variant| left_out.variant_setting(variant).keys).collect();
        let mut rows = Vec::new();
        for variant in 0..variants.len() {
            left_out.surface.for_each_measured(workload, variant, &mut |sizes, latency_ms| {
                rows.push((variant as u32, sizes.to_vec(), latency_ms))
            });
        }
        let asked: Vec<(Donor, f64)> = others
            .iter()
            .map(|other| Donor::new(other, workload, &variants, Some(sheet)))
            .zip(weights(&others, sheet))
            .collect();
        let errors = Random::new(15).sample(rows.len(), ROWS_PER_LEFT_OUT_DONOR).into_iter().map(|row| {
            let (variant, sizes, latency_ms) = &rows[row];
            (asked.iter().map(|(donor, weight)| f64::from(donor.opinion(*variant, sizes).log_ms) * weight).sum::<f64>()
                - latency_ms.ln())
            .abs()
        });
        (!others.is_empty()).then(|| quantile(errors, 0.9) / usual_half_width(&others, sheet))
    });
    // The usual width counts as two more devices.
    mean(needed.chain([1.0, 1.0]))
}
