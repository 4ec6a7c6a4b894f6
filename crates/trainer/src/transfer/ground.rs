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
    let offered = || donors.iter().flat_map(|&donor| (0..donor.domain.variants.len()).map(move |v| (donor, v)));
    for (donor, variant) in offered() {
        spellings.extend(new_variant(sweep, &spellings, donor, variant, !new_variants_only));
    }
    // Each variant takes the grids of the donors' variants that are most like it, even for a new dtype.
    let least_gap = |own: &Vec<String>| offered().map(|(donor, variant)| gap(sweep, own, donor, variant)).min();
    let least_gaps: Vec<Option<Gap>> = spellings.iter().map(least_gap).collect();
    let first = if new_variants_only { sweep.variants.len() } else { 0 };
    for (donor, variant) in offered() {
        let takers: Vec<usize> = (first..spellings.len())
            .filter(|&own| Some(gap(sweep, &spellings[own], donor, variant)) == least_gaps[own])
            .collect();
        let places: Vec<Option<usize>> =
            workload.sizes.iter().map(|size| donor.trend.workload.size_index(&size.name)).collect();
        donor.surface.for_each_measured(&donor.trend.workload, variant, &mut |theirs, _| {
            let size = |(own, place): (usize, &Option<usize>)| {
                place.map_or_else(|| sweep.sizes(0)[own], |place| theirs[place])
            };
            let sizes: Vec<f64> = places.iter().enumerate().map(size).collect();
            if workload.sizes.iter().zip(&sizes).all(|(size, &value)| size.accepts(value)) {
                for &taker in &takers {
                    curves.entry((taker, bits(&sizes[..axis]))).or_default().insert(sizes[axis].to_bits());
                }
            }
        });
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

/// How a variant differs from a donor's. The kernel only breaks ties, since a device has its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    categories: usize,
    kernel: bool,
}

fn gap(sweep: &Sweep, spelling: &[String], donor: &Model, variant: usize) -> Gap {
    let mut gap = Gap::default();
    for (category, own) in sweep.workload.categories.iter().zip(spelling) {
        let differs = level(donor, variant, category).is_some_and(|level| level.key != level_key(&category.name, own));
        match category.name == KERNEL {
            true => gap.kernel = differs,
            false => gap.categories += usize::from(differs),
        }
    }
    gap
}

/// A donor's variant in the sweep's categories, unless one of the `known` covers it. A `thin` sweep
/// may simply have missed a variant of one of its own kernels, so there another kernel doesn't cover it.
fn new_variant(sweep: &Sweep, known: &[Vec<String>], donor: &Model, variant: usize, thin: bool) -> Option<Vec<String>> {
    let categories = &sweep.workload.categories;
    let runs_that_kernel = sweep.workload.category_index(KERNEL).is_some_and(|kernel| {
        level(donor, variant, &categories[kernel])
            .is_some_and(|theirs| sweep.levels[kernel].iter().any(|own| own.key == theirs.key))
    });
    let any_kernel_covers = !(sweep.rows.is_empty() || thin && runs_that_kernel);
    let covers =
        |own: &Vec<String>| gap(sweep, own, donor, variant) <= Gap { categories: 0, kernel: any_kernel_covers };
    let spelling = |(category, own): (&Category, &Vec<Level>)| {
        // A device with one kernel for everything so far probably has no other.
        let sole_kernel = own.first().filter(|_| category.name == KERNEL && own.len() == 1);
        let level = sole_kernel.or(level(donor, variant, category)).or(own.first());
        level.map(|level| level.spelling.clone()).unwrap_or_default()
    };
    (!known.iter().any(covers)).then(|| categories.iter().zip(&sweep.levels).map(spelling).collect())
}

fn level<'a>(donor: &'a Model, variant: usize, category: &Category) -> Option<&'a Level> {
    let category = donor.trend.workload.category_index(&category.name)?;
    Some(&donor.card.categories[category].levels[usize::from(donor.domain.variants[variant][category])])
}
