//! All that is learned for one device, op, framework and version.

use super::{Calibration, Card, Chooser, Setting, Surface, Trend};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub card: Card,
    pub domain: Domain,
    pub trend: Trend,
    pub surface: Surface,
    pub calibration: Calibration,
}

/// Which combinations of categories the model knows, and what it knows of each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    /// Each variant's level in each category.
    pub variants: Vec<Vec<u16>>,
    /// For each variant, a bit for each regime that its rows reached.
    pub regimes: Vec<u8>,
    /// For each variant, whose rows its answers rest on.
    pub support: Vec<Support>,
    /// Gives the levels of `kernel_source` that the sweep ran.
    pub kernels: Chooser,
    /// Gives label 1 where the sweep's latencies were exactly zero.
    pub no_cost: Chooser,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Support {
    Own,
    OwnAndDonors,
    Donors,
}

impl Model {
    pub fn setting(&self, keys: Vec<String>) -> Setting {
        Setting::new(keys, &self.card.categories, &self.domain.variants)
    }

    pub fn variant_setting(&self, variant: usize) -> Setting {
        Setting::of_variant(variant, &self.card.categories, &self.domain.variants)
    }

    /// The variants that agree with the most of these levels.
    pub fn closest_variants(&self, levels: &[Option<u16>]) -> Vec<usize> {
        let agreement =
            |variant: &Vec<u16>| variant.iter().zip(levels).filter(|(own, asked)| Some(**own) == **asked).count();
        let best = self.domain.variants.iter().map(agreement).max();
        (0..self.domain.variants.len()).filter(|&index| Some(agreement(&self.domain.variants[index])) == best).collect()
    }

    /// The name of the first part with a length, index or number out of range. Inference relies on
    /// there being none.
    pub fn unsound_part(&self) -> Option<&'static str> {
        let (workload, domain, card) = (&self.trend.workload, &self.domain, &self.card);
        let (sizes, categories) = (workload.sizes.len(), workload.categories.len());
        let card_is_sound =
            card.categories.iter().map(|seen| &seen.column).eq(workload.categories.iter().map(|c| &c.name))
                && card.sizes.iter().map(|seen| &seen.column).eq(workload.sizes.iter().map(|size| &size.name))
                && card
                    .sizes
                    .iter()
                    .zip(&workload.sizes)
                    .all(|(seen, size)| size.accepts(seen.low) && size.accepts(seen.high));
        let variant_is_sound = |levels: &Vec<u16>| {
            levels.len() == categories
                && levels.iter().zip(&card.categories).all(|(&level, seen)| usize::from(level) < seen.levels.len())
        };
        let domain_is_sound = !domain.variants.is_empty()
            && domain.variants.iter().all(variant_is_sound)
            && [domain.regimes.len(), domain.support.len()] == [domain.variants.len(); 2]
            && domain.kernels.is_sound(sizes, categories)
            && domain.no_cost.is_sound(sizes, categories);
        let parts = [
            ("card", card_is_sound),
            ("domain", domain_is_sound),
            ("trend", self.trend.is_sound()),
            ("surface", self.surface.is_sound(sizes, domain.variants.len())),
            ("calibration", self.calibration.is_sound()),
        ];
        parts.into_iter().find(|(_, sound)| !sound).map(|(name, _)| name)
    }
}
