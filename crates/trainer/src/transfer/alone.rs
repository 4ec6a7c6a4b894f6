//! The model that the new rows give with no donors. It takes as large a share of the answers as it
//! earns on rows that it was not fitted to, so that donors can only help.

use super::posterior::Posterior;
use crate::error::TrainError;
use crate::fit::{Effort, Learnt};
use crate::points::Points;
use kernelcast_features::math::mean;
use kernelcast_predictor::parts::{Bound, Model};
use kernelcast_sweep::{Configuration, Sweep};
use rayon::prelude::*;
use std::sync::atomic::AtomicBool;

const FOLDS: usize = 7;

pub(super) struct Alone {
    fitted: Option<Fitted>,
    pub share: f64,
    /// For each observation, the log error of the blend when it is left out.
    pub errors: Vec<f64>,
}

struct Fitted {
    model: Model,
    /// For each of the ground's variants that the rows have.
    bounds: Vec<Option<Bound>>,
}

impl Alone {
    /// `own` has the configuration of each of the posterior's observations.
    pub fn new(
        ground: &Sweep,
        own: &[&Configuration],
        posterior: &Posterior,
        stop: &AtomicBool,
    ) -> Result<Self, TrainError> {
        let without = |fold: usize| {
            let kept = own
                .iter()
                .enumerate()
                .filter(|(index, _)| index % FOLDS != fold)
                .flat_map(|(_, own)| own.rows.iter().copied());
            let model =
                Learnt::new(&ground.subset(kept), if fold == FOLDS { Effort::Full } else { Effort::Quick }, stop)?
                    .into_model();
            let settings = (0..ground.variants.len()).map(|variant| model.setting(ground.keys_of(variant)));
            Ok(Fitted { bounds: settings.map(|setting| setting.variant.map(|_| model.bind(setting))).collect(), model })
        };
        let mut fits = (0..=FOLDS).into_par_iter().map(without).collect::<Result<Vec<_>, TrainError>>()?;
        let pair = |(index, (own, (helped, _))): (usize, (&&Configuration, &(f64, f64)))| {
            let alone = fits[index % FOLDS].log_ms(ground.rows[own.rows[0]].variant, ground.sizes(own.rows[0]));
            (*helped, alone.map_or(*helped, |log_ms| own.latency_ms.ln() - log_ms))
        };
        let pairs: Vec<(f64, f64)> = own.iter().zip(&posterior.left_out).enumerate().map(pair).collect();
        let blended = |share: f64| pairs.iter().map(move |(helped, alone)| helped + share * (alone - helped));
        let error = |share: &f64| mean(blended(*share).map(f64::abs));
        let share =
            (0..=10).map(|tenths| f64::from(tenths) / 10.0).min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or(0.0);
        Ok(Self { errors: blended(share).collect(), share, fitted: fits.pop() })
    }

    pub fn without_a_say(posterior: &Posterior) -> Self {
        Self { fitted: None, share: 0.0, errors: posterior.left_out.iter().map(|(error, _)| *error).collect() }
    }

    /// Blends its answer for a point into the one that the donors lead to.
    pub fn blend(&self, points: &Points, point: usize, helped_log_ms: f64) -> f64 {
        let (variant, sizes) = (points.shapes.variants[point], points.shapes.sizes(point));
        let own = self.fitted.as_ref().and_then(|fitted| fitted.log_ms(variant, sizes));
        own.map_or(helped_log_ms, |own| helped_log_ms + self.share * (own - helped_log_ms))
    }
}

impl Fitted {
    fn log_ms(&self, variant: u32, sizes: &[f64]) -> Option<f64> {
        Some(self.model.answer(self.bounds[variant as usize].as_ref()?, sizes).0.latency_ms.ln())
    }
}
