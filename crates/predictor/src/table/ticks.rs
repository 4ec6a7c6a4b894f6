//! Where a table needs ticks before it has seen any answer: at the steps that are known, and often enough between.

use super::values::Values;
use kernelcast_features::step::{DEFAULT_CAPTURE_TOKENS, GRAPH_STRIDE, columns};
use kernelcast_features::{Tiling, Zero, distinct};
use kernelcast_model::KernelModel;
use kernelcast_model::residual::Feature;

/// The table reaches this many times past the data along the size axis, and along another size.
const REACH: [f64; 2] = [16.0, 4.0];
/// A tile's edge moves a count by its width over the size. From this many tiles on, that is within the tolerance.
const MAX_TILES: f64 = 48.0;
/// Where it is not, the table ends after this many.
const MAX_LASTING_TILES: f64 = 1024.0;
/// A step model's table covers this many requests or new tokens, and this much of any other count.
const STEP_REACH: [f64; 2] = [32768.0, 1e8];

/// What is known of one free size.
#[derive(Clone)]
pub(crate) struct Span {
    low: f64,
    high: f64,
    pub values: Values,
    /// The kernel may be faster at the multiples of this.
    alignment: Option<f64>,
    /// The answer may jump on either side of each of these, and just above each of the edges.
    points: Vec<f64>,
    edges: Vec<f64>,
}

impl Span {
    /// The scale and the offset turn the size's values in the model into the query's.
    pub fn of_kernel(model: &KernelModel, index: usize, [scale, offset]: [f64; 2]) -> Self {
        let workload = model.workload();
        let size = &workload.sizes[index];
        let measured = distinct(model.grid.axes[index].ticks.iter().map(|&magnitude| size.value(magnitude)));
        let is_axis = index == workload.size_axis();
        let mut high = REACH[usize::from(!is_axis)] * measured[measured.len() - 1].max(1.0);
        let low = if size.whole { f64::from(u8::from(size.zero == Zero::Impossible)) } else { measured[0] };

        let derived =
            model.mean.residual.scaled_features.iter().filter_map(|scaled_feature| match scaled_feature.feature {
                Feature::LogDerived(index) => Some(usize::from(index)),
                _ => None,
            });
        let (Tiling { widths, alignment }, mut edges) = (workload.tiling(index, derived), Vec::new());
        // Where the kernel itself changes at each edge, that never fades.
        let edges_last = is_axis && workload.tile > 0.0;
        if edges_last {
            // A row counts for more within its own tile.
            let ends = measured.iter().map(|point| (point / workload.tile).ceil() * workload.tile);
            edges.extend(ends.flat_map(|end| [end - workload.tile, end]));
        }
        for width in widths.into_iter().filter(|&width| width >= 2.0) {
            let tiles = (high / width).min(if edges_last { MAX_LASTING_TILES } else { MAX_TILES });
            edges.extend((1..=tiles as u32).map(|count| width * f64::from(count)));
            if edges_last {
                high = high.min(width * MAX_LASTING_TILES);
            }
        }
        let values = if size.whole { Values::Whole } else { Values::Real };
        let asked = |value: f64| values.floor(scale * value + offset).max(0.0);
        let [points, edges] = [measured, edges].map(|values| values.into_iter().map(asked).collect());
        let is_usable = move |width: &f64| {
            size.whole && [scale, offset] == [1.0, 0.0] && (2.0..high / 2.0).contains(width) && width.fract() == 0.0
        };
        if let Some(width) = alignment.filter(|width| !is_usable(width)) {
            // No table can set these multiples apart, so it ends before the first.
            high = high.min(width - 1.0).max(low);
        }
        let alignment = alignment.filter(is_usable);
        Self { low: asked(low), high: asked(high), values, alignment, points, edges }
    }

    pub fn of_step(name: &str) -> Self {
        let is_padded = columns::counts_tokens(name);
        let graphs = (1..=(DEFAULT_CAPTURE_TOKENS / GRAPH_STRIDE) as u32).map(|count| GRAPH_STRIDE * f64::from(count));
        let edges = if is_padded { [1.0, 2.0, 4.0].into_iter().chain(graphs).collect() } else { Vec::new() };
        let high = STEP_REACH[usize::from(!is_padded)];
        Self { low: 0.0, high, values: Values::Whole, alignment: None, points: Vec::new(), edges }
    }

    /// With this many further ticks in each doubling.
    pub fn ticks(&self, per_doubling: f64) -> Vec<f64> {
        let values = self.values;
        let mut ticks = vec![values.above(values.below(self.low)), values.floor(self.high)];
        let mut tick = if values == Values::Real { self.low.max(self.high * 1e-6) } else { 1.0 };
        while tick < self.high {
            ticks.push(if values == Values::Real { tick } else { values.floor(tick.round()) });
            tick *= per_doubling.recip().exp2();
        }
        for &point in &self.points {
            ticks.extend([values.below(point), values.floor(point), values.above(point)]);
        }
        ticks.extend(self.edges.iter().flat_map(|&edge| [values.floor(edge), values.above(edge)]));
        distinct(ticks.into_iter().filter(|tick| (self.low..=self.high).contains(tick)))
    }
}

/// The spans of each part of a table. Each size with an alignment doubles their number.
pub(super) fn parts(spans: &[Span]) -> Vec<Vec<Span>> {
    let mut parts = vec![spans.to_vec()];
    for (axis, width) in spans.iter().enumerate().filter_map(|(axis, span)| Some((axis, span.alignment?))) {
        let mut aligned = parts.clone();
        parts.iter_mut().for_each(|part| part[axis].values = Values::NoMultiplesOf(width));
        aligned.iter_mut().for_each(|part| part[axis].values = Values::MultiplesOf(width));
        parts.append(&mut aligned);
    }
    parts
}
