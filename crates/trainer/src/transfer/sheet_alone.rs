//! A model for a device with no measurements: the donors' answers, scaled by the data sheets.

use super::donor::{self, Donor, Opinion, unlikeness};
use super::student::{mark_stand_ins, student};
use super::{ground, prior};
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
const REACH: f64 = 0.2;
/// The share of the donors' quirks that a device of another generation doesn't have.
const QUIRKS_LOST: f64 = 0.7;
/// The log half-width at 90% for a twin of a donor, and what each unit of unlikeness and of the donors'
/// disagreement adds. They were fitted by leaving each of eight GPUs out of twelve public tables.
const WIDTH_FOR_A_TWIN: f64 = 0.12;
const WIDTH_PER_UNLIKENESS: f64 = 0.62;
const WIDTH_PER_DISAGREEMENT: f64 = 1.3;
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
    let (panel, widening) = (Panel::new(&donors, &sheet), left_out_widening(&donors));
    let opinions = prior::opinions(&ground, &Points::new(&ground, &configurations), &donors);
    let mut half_widths = Vec::new();
    for (configuration, opinions) in configurations.iter().zip(opinions) {
        let (log_ms, half_width) = panel.verdict(&opinions);
        ground.rows[configuration.rows[0]].latency_ms = log_ms.exp().clamp(1e-15, 1e15);
        half_widths.push(widening * half_width);
    }

    let mut model = student(&ground, mean(half_widths.iter().copied()), stop)?;
    model.domain.support = vec![Support::OwnAndDonors; ground.variants.len()];
    mark_stand_ins(&mut model, &vec![false; configurations.len()], &half_widths);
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
        donors: donors.iter().zip(panel.weights).map(|(donor, weight)| (donor.card.key.id(), weight as f32)).collect(),
        ..model.card
    };
    model.unsound_part().map_or(Ok(model), |part| Err(TrainError::Diverged { part }))
}

/// How much each donor counts for one device.
struct Panel {
    weights: Vec<f64>,
    /// The closest donor's unlikeness.
    nearest: f64,
}

impl Panel {
    fn new(donors: &[&Model], sheet: &DataSheet) -> Self {
        let apart = || donors.iter().map(|donor| unlikeness(&donor.trend.sheet, sheet));
        let nearest = apart().fold(f64::INFINITY, f64::min);
        let closeness = || apart().map(|own| ((nearest - own) / REACH).exp());
        Self { weights: closeness().map(|own| own / closeness().sum::<f64>()).collect(), nearest }
    }

    /// The log latency, and its log half-width at 90%.
    fn verdict(&self, opinions: &[Opinion]) -> (f64, f64) {
        let weighted = |value: &dyn Fn(&Opinion) -> f64| -> f64 {
            opinions.iter().zip(&self.weights).map(|(opinion, weight)| weight * value(opinion)).sum()
        };
        let centre = weighted(&|opinion| opinion.log_ms.into());
        let disagreement = weighted(&|opinion| (f64::from(opinion.log_ms) - centre).powi(2)).sqrt();
        let lost = QUIRKS_LOST * self.nearest.min(1.0) * weighted(&|opinion| opinion.quirk.into());
        let usual = WIDTH_FOR_A_TWIN + WIDTH_PER_UNLIKENESS * self.nearest.min(2.0);
        (centre - lost, usual.hypot(WIDTH_PER_DISAGREEMENT * disagreement))
    }
}

/// How many times the usual width these donors need, when each is predicted from the other devices.
/// It never narrows: donors that are alike say nothing of a new generation.
fn left_out_widening(donors: &[&Model]) -> f64 {
    let needed = donors.iter().filter_map(|left_out| {
        let is_other = |other: &&Model| {
            other.card.key.device != left_out.card.key.device && donor::fits(other, &left_out.trend.workload)
        };
        let others: Vec<&Model> = donors.iter().copied().filter(is_other).collect();
        (!others.is_empty()).then(|| needed_widening(left_out, &others))
    });
    // The usual width counts as two more devices.
    mean(needed.chain([1.0, 1.0])).max(1.0)
}

fn needed_widening(left_out: &Model, others: &[&Model]) -> f64 {
    let (workload, sheet) = (&left_out.trend.workload, &left_out.trend.sheet);
    let variants: Vec<Vec<String>> =
        (0..left_out.domain.variants.len()).map(|variant| left_out.variant_setting(variant).keys).collect();
    let mut rows = Vec::new();
    for variant in 0..variants.len() {
        left_out.surface.for_each_measured(workload, variant, &mut |sizes, latency_ms| {
            rows.push((variant as u32, sizes.to_vec(), latency_ms))
        });
    }
    let panel = Panel::new(others, sheet);
    let asked: Vec<Donor> = others.iter().map(|other| Donor::new(other, workload, &variants, Some(sheet))).collect();
    let score = |row: usize| {
        let (variant, sizes, latency_ms) = &rows[row];
        let opinions: Vec<Opinion> = asked.iter().map(|donor| donor.opinion(*variant, sizes)).collect();
        let (log_ms, half_width) = panel.verdict(&opinions);
        (log_ms - latency_ms.ln()).abs() / half_width
    };
    quantile(Random::new(15).sample(rows.len(), ROWS_PER_LEFT_OUT_DONOR).into_iter().map(score), 0.9)
}
