//! Ways to hold out configurations, each asking one of a user's questions. None looks at a latency.

use crate::points::Shapes;
use kernelcast_features::{Random, Workload};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Scatter,
    Gap,
    Beyond,
    Shape,
    Sparse,
}

/// Sizes that a deployment changes from one request to the next, and that are no part of a shape.
const WORKLOAD_SIZES: [&str; 3] = ["batch_size", "step", "isl"];
/// Sizes that make a shape together, in the order of preference.
const SHAPES: [&[&str]; 5] = [
    &["num_heads"],
    &["n", "k"],
    &["hidden_size", "inter_size", "topk", "num_experts"],
    &["moe_ep_size"],
    &["num_gpus"],
];

impl std::str::FromStr for Split {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|split| split.name() == text).ok_or("expected scatter, gap, beyond, shape or sparse")
    }
}

impl Split {
    pub const ALL: [Self; 5] = [Self::Scatter, Self::Gap, Self::Beyond, Self::Shape, Self::Sparse];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scatter => "scatter",
            Self::Gap => "gap",
            Self::Beyond => "beyond",
            Self::Shape => "shape",
            Self::Sparse => "sparse",
        }
    }

    /// For each of the sorted configurations, whether it is held out.
    pub(crate) fn held_out(self, shapes: &Shapes, workload: &Workload) -> Vec<bool> {
        match self {
            Self::Scatter => scatter(shapes.len(), 0.2, 0),
            Self::Gap => gap(shapes),
            Self::Beyond => beyond(shapes, workload, 4.0),
            Self::Shape => shape(shapes, workload, 0),
            Self::Sparse => scatter(shapes.len(), 0.9, 0),
        }
    }
}

/// A random share. Folds of one share don't overlap until they have covered everything.
pub(crate) fn scatter(count: usize, share: f64, fold: usize) -> Vec<bool> {
    let mut order: Vec<usize> = (0..count).collect();
    Random::new(7).shuffle(&mut order);
    let (size, mut held) = ((share * count as f64).round() as usize, vec![false; count]);
    order.iter().cycle().skip(fold * size).take(size).for_each(|&index| held[index] = true);
    held
}

/// Every third value of each curve, but never its last.
fn gap(shapes: &Shapes) -> Vec<bool> {
    shapes
        .curves()
        .into_iter()
        .flat_map(|curve| (0..curve.len()).map(move |place| place % 3 == 2 && place + 1 < curve.len()))
        .collect()
}

/// Every `period`th line of the size axis, on all the curves that don't end there.
pub(crate) fn lines(shapes: &Shapes, workload: &Workload, period: usize) -> Vec<bool> {
    let axis = workload.size_axis();
    let lines = &shapes.lines(workload, axis);
    let held = shapes.curves().into_iter().flat_map(|curve| {
        curve.clone().map(move |index| {
            let line = lines.partition_point(|&line| line < workload.sizes[axis].magnitude(shapes.sizes(index)[axis]));
            line % period == period / 2 && index != curve.start && index + 1 != curve.end
        })
    });
    held.collect()
}

/// The top `factor` of each curve that has something left below it.
pub(crate) fn beyond(shapes: &Shapes, workload: &Workload, factor: f64) -> Vec<bool> {
    let axis = workload.size_axis();
    let along = |index: usize| workload.sizes[axis].magnitude(shapes.sizes(index)[axis]);
    let curves = shapes.curves();
    // Scattered rows have no curves to speak of, only their common end.
    let common_end = (curves.len() * 5 > shapes.len() * 2).then(|| (0..shapes.len()).map(along).fold(0.0, f64::max));
    let held = curves.into_iter().flat_map(|curve| {
        // The slack lets 4096 + 1 count as a quarter of 16384 + 1.
        let cut = common_end.unwrap_or(along(curve.end - 1)) / factor * 1.02;
        let keeps_a_start = common_end.is_some() || along(curve.start) <= cut;
        curve.map(move |index| keeps_a_start && along(index) > cut)
    });
    held.collect()
}

/// A third of the inner values of the shape, or of its combinations if it has several sizes.
pub(crate) fn shape(shapes: &Shapes, workload: &Workload, fold: usize) -> Vec<bool> {
    let axis = workload.size_axis();
    let key = |sizes: &[usize], index: usize| -> Vec<u64> {
        sizes.iter().map(|&size| workload.sizes[size].magnitude(shapes.sizes(index)[size]).to_bits()).collect()
    };
    let named = SHAPES.iter().filter_map(|names| {
        names.iter().map(|name| workload.size_index(name).filter(|&size| size != axis)).collect::<Option<Vec<_>>>()
    });
    let (steady, changing): (Vec<usize>, Vec<usize>) =
        (0..axis).partition(|&size| !WORKLOAD_SIZES.contains(&workload.sizes[size].name.as_str()));
    let choices = named.chain([steady]).chain(changing.into_iter().map(|size| vec![size]));
    let with_values =
        choices.map(|sizes| ((0..shapes.len()).map(|index| key(&sizes, index)).collect::<BTreeSet<_>>(), sizes));
    let Some((values, sizes)) = with_values.into_iter().find(|(values, _)| values.len() >= 3) else {
        return vec![false; shapes.len()];
    };

    let inner = values.len() - 2;
    let period = if inner > 12 { 5 } else { 3.min(inner.max(2)) };
    let held: BTreeSet<&Vec<u64>> =
        values.iter().skip(1).take(inner).skip(fold % period.min(inner)).step_by(period).collect();
    (0..shapes.len()).map(|index| held.contains(&key(&sizes, index))).collect()
}
