//! The configurations that a transferred model should cover: all that the donors measured.

use kernelcast_features::text::level_key;
use kernelcast_features::{KERNEL, Random};
use kernelcast_predictor::parts::Model;
use kernelcast_sweep::{Row, Sweep};
use std::collections::{BTreeMap, BTreeSet};

/// Past this, whole curves are left out at random; the learners fill in for them.
const MOST_STAND_IN_ROWS: usize = 40_000;
/// The `line` of a row that nobody measured.
pub(super) const STAND_IN: u64 = 0;

/// The sweep's own rows, and a stand-in row of 1 ms for each other configuration of the donors.
/// With `new_variants_only`, there are none for categories that the sweep has.
pub(super) fn with_stand_ins(sweep: &Sweep, donors: &[&Model], new_variants_only: bool) -> Sweep {
    let (workload, axis) = (&sweep.workload, sweep.workload.size_axis());
    let mut spellings = sweep.spellings();
    let bits = |sizes: &[f64]| sizes.iter().map(|size| size.to_bits()).collect::<Vec<u64>>();
    let mut curves: BTreeMap<(usize, Vec<u64>), BTreeSet<u64>> = BTreeMap::new();
    for donor in donors {
        let places: Vec<Option<usize>> =
            workload.sizes.iter().map(|size| donor.trend.workload.size_index(&size.name)).collect();
        for variant in 0..donor.domain.variants.len() {
            let mut variants = counterparts(sweep, donor, variant, &mut spellings);
            variants.retain(|&variant| !new_variants_only || variant >= sweep.variants.len());
            donor.surface.for_each_measured(&donor.trend.workload, variant, &mut |theirs, _| {
                let sizes: Vec<f64> = places
                    .iter()
                    .enumerate()
                    .map(|(size, place)| place.map_or_else(|| sweep.sizes(0)[size], |place| theirs[place]))
                    .collect();
                if workload.sizes.iter().zip(&sizes).all(|(size, &value)| size.accepts(value)) {
                    for &variant in &variants {
                        curves.entry((variant, bits(&sizes[..axis]))).or_default().insert(sizes[axis].to_bits());
                    }
                }
            });
        }
    }
    for (index, row) in sweep.rows.iter().enumerate() {
        let sizes = bits(sweep.sizes(index));
        curves.entry((row.variant as usize, sizes[..axis].to_vec())).or_default().remove(&sizes[axis]);
    }

    let kept_share = MOST_STAND_IN_ROWS as f64 / curves.values().map(BTreeSet::len).sum::<usize>() as f64;
    let (mut ground, mut random) = (sweep.clone(), Random::new(12));
    for ((variant, shape), along) in curves.into_iter().filter(|_| random.unit() < kept_share) {
        for last in along {
            let sizes: Vec<f64> = shape.iter().copied().chain([last]).map(f64::from_bits).collect();
            ground.push(Row { variant: variant as u32, file: 0, line: STAND_IN, latency_ms: 1.0 }, &sizes);
        }
    }
    ground.index_variants(&spellings);
    ground
}

/// The variants that a donor's variant speaks for: those that agree with it, whatever their
/// kernel. If there are none, it is added to `spellings` as a new one.
fn counterparts(sweep: &Sweep, donor: &Model, variant: usize, spellings: &mut Vec<Vec<String>>) -> Vec<usize> {
    let categories = &sweep.workload.categories;
    let theirs = |column: &str| {
        let category = donor.trend.workload.category_index(column)?;
        Some(&donor.card.categories[category].levels[usize::from(donor.domain.variants[variant][category])])
    };
    let agrees = |spelling: &Vec<String>| {
        let mut columns =
            categories.iter().zip(spelling).filter(|(category, _)| category.name != KERNEL || sweep.rows.is_empty());
        columns.all(|(category, own)| {
            theirs(&category.name).is_none_or(|level| level.key == level_key(&category.name, own))
        })
    };
    if !spellings.iter().any(agrees) {
        let own = |category: usize| sweep.levels[category].first();
        let level = |(index, category): (usize, &kernelcast_features::Category)| {
            // A device with one kernel for everything so far probably has no other.
            let sole_kernel = own(index).filter(|_| category.name == KERNEL && sweep.levels[index].len() == 1);
            sole_kernel
                .or(theirs(&category.name))
                .or(own(index))
                .map(|level| level.spelling.clone())
                .unwrap_or_default()
        };
        spellings.push(categories.iter().enumerate().map(level).collect());
    }
    (0..spellings.len()).filter(|&index| agrees(&spellings[index])).collect()
}
