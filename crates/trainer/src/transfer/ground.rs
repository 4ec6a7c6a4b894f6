//! The configurations that a transferred model should cover: all that the donors measured.

use kernelcast_features::text::level_key;
use kernelcast_features::{Category, KERNEL, Level, Random};
use kernelcast_predictor::parts::Model;
use kernelcast_sweep::{Row, Sweep};
use std::collections::{BTreeMap, BTreeSet};

/// Past this, whole curves are left out at random; the learners fill in for them.
const MOST_STAND_IN_ROWS: usize = 150_000;
/// The `line` of a row that nobody measured.
pub(super) const STAND_IN: u64 = 0;

/// The sweep's own rows, and a stand-in row of 1 ms for each other configuration of the donors.
/// With `new_variants_only`, there are none for categories that the sweep has.
pub(super) fn with_stand_ins(sweep: &Sweep, donors: &[&Model], new_variants_only: bool) -> Sweep {
    let (workload, axis) = (&sweep.workload, sweep.workload.size_axis());
    let mut spellings = sweep.spellings();
    let bits = |sizes: &[f64]| sizes.iter().map(|size| size.to_bits()).collect::<Vec<u64>>();
    let mut curves: BTreeMap<(usize, Vec<u64>), BTreeSet<u64>> = BTreeMap::new();
    let fewest_mismatches: Vec<Option<usize>> = (spellings.iter())
        .map(|own| {
            let variants = donors.iter().flat_map(|donor| (0..donor.domain.variants.len()).map(move |v| (donor, v)));
            variants.map(|(donor, variant)| mismatches(sweep, own, donor, variant)).min()
        })
        .collect();
    for donor in donors {
        let places: Vec<Option<usize>> =
            workload.sizes.iter().map(|size| donor.trend.workload.size_index(&size.name)).collect();
        for variant in 0..donor.domain.variants.len() {
            if spellings.iter().all(|own| mismatches(sweep, own, donor, variant) > 0) {
                spellings.push(adopted(sweep, donor, variant));
            }
            // A variant that no donor ran, such as a new dtype, takes the grids of the most alike.
            let speaks_for = |&own: &usize| {
                mismatches(sweep, &spellings[own], donor, variant)
                    == fewest_mismatches.get(own).copied().flatten().unwrap_or(0)
            };
            let first = if new_variants_only { sweep.variants.len() } else { 0 };
            let variants: Vec<usize> = (first..spellings.len()).filter(speaks_for).collect();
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

/// In how many categories a variant differs from a donor's. A measured device has its own kernels,
/// so those don't count.
fn mismatches(sweep: &Sweep, spelling: &[String], donor: &Model, variant: usize) -> usize {
    let differs = |(category, own): &(&Category, &String)| {
        (category.name != KERNEL || sweep.rows.is_empty())
            && level(donor, variant, category).is_some_and(|level| level.key != level_key(&category.name, own))
    };
    sweep.workload.categories.iter().zip(spelling).filter(differs).count()
}

/// A donor's variant, spelled in the sweep's categories.
fn adopted(sweep: &Sweep, donor: &Model, variant: usize) -> Vec<String> {
    let spelling = |(category, own): (&Category, &Vec<Level>)| {
        // A device with one kernel for everything so far probably has no other.
        let sole_kernel = own.first().filter(|_| category.name == KERNEL && own.len() == 1);
        let level = sole_kernel.or(level(donor, variant, category)).or(own.first());
        level.map(|level| level.spelling.clone()).unwrap_or_default()
    };
    sweep.workload.categories.iter().zip(&sweep.levels).map(spelling).collect()
}

fn level<'a>(donor: &'a Model, variant: usize, category: &Category) -> Option<&'a Level> {
    let category = donor.trend.workload.category_index(&category.name)?;
    Some(&donor.card.categories[category].levels[usize::from(donor.domain.variants[variant][category])])
}
