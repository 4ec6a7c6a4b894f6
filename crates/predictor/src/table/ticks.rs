//! Where a table needs ticks before it has seen any answer: at the steps that are known, and often enough between.

use kernelcast_features::step::{DEFAULT_CAPTURE_TOKENS, GRAPH_STRIDE, columns};
use kernelcast_features::{Zero, distinct};
use kernelcast_model::Model;

/// The table reaches this many times past the data along the size axis, and along another size.
const REACH: [f64; 2] = [16.0, 4.0];
/// With more measured values than this, a size is scattered, and the table goes by its checks alone.
const MAX_MEASURED_TICKS: usize = 200;
/// A tile's edge moves a count by its width over the size. From this many tiles on, that is within the tolerance.
const MAX_TILES: f64 = 48.0;
/// Where it is not, the table ends after this many.
const MAX_LASTING_TILES: f64 = 8192.0;
/// A step model's table covers this many requests or new tokens, and this much of any other count.
const STEP_REACH: [f64; 2] = [32768.0, 1e8];

/// What is known of one free size.
pub(crate) struct Span {
    pub low: f64,
    pub high: f64,
    pub is_whole: bool,
    /// The answer may jump on either side of each of these, and just above each of the edges.
    points: Vec<f64>,
    edges: Vec<f64>,
}

/// `free` has each size's name, and for a kernel its index and the map from its values in the model to the query's.
pub(crate) fn spans<'a>(model: &Model, free: impl Iterator<Item = (&'a str, Option<(usize, [f64; 2])>)>) -> Vec<Span> {
    free.map(|(name, size)| size.map_or_else(|| Span::of_step(name), |(size, map)| Span::of_kernel(model, size, map)))
        .collect()
}

impl Span {
    fn of_kernel(model: &Model, index: usize, [scale, offset]: [f64; 2]) -> Self {
        let (workload, asked) = (model.workload(), |value: f64| scale * value + offset);
        let size = &workload.sizes[index];
        let measured = distinct(model.grid.axes[index].ticks.iter().map(|&magnitude| size.value(magnitude)));
        let is_axis = index == workload.size_axis();
        let mut high = REACH[usize::from(!is_axis)] * measured[measured.len() - 1].max(1.0);
        let low = if size.whole { f64::from(u8::from(size.zero == Zero::Impossible)) } else { measured[0] };

        let mut points = if measured.len() <= MAX_MEASURED_TICKS { measured } else { Vec::new() };
        let mut edges = Vec::new();
        for width in workload.tile_widths(index).into_iter().filter(|&width| width >= 2.0) {
            let multiples =
                |most: f64| (1..=(high / width).min(most) as u32).map(move |count| width * f64::from(count));
            // Where the kernel itself changes at each edge, that never fades, and a whole tile differs from the rest.
            if is_axis && workload.tile > 0.0 {
                points.extend(multiples(MAX_LASTING_TILES));
                high = high.min(width * MAX_LASTING_TILES);
            } else {
                edges.extend(multiples(MAX_TILES));
            }
        }
        let whole = |value: f64| if size.whole { asked(value).floor().max(0.0) } else { asked(value) };
        let [points, edges] = [points, edges].map(|values| values.into_iter().map(whole).collect());
        Self { low: whole(low), high: whole(high), is_whole: size.whole, points, edges }
    }

    fn of_step(name: &str) -> Self {
        let is_padded = columns::counts_tokens(name);
        let graphs = (1..=(DEFAULT_CAPTURE_TOKENS / GRAPH_STRIDE) as u32).map(|count| GRAPH_STRIDE * f64::from(count));
        let edges = if is_padded { [1.0, 2.0, 4.0].into_iter().chain(graphs).collect() } else { Vec::new() };
        Self { low: 0.0, high: STEP_REACH[usize::from(!is_padded)], is_whole: true, points: Vec::new(), edges }
    }

    /// With this many further ticks in each doubling.
    pub fn ticks(&self, per_doubling: f64) -> Vec<f64> {
        let mut ticks = vec![self.low, self.high];
        let mut tick = if self.is_whole { 1.0 } else { self.low.max(self.high * 1e-6) };
        while tick < self.high {
            ticks.push(if self.is_whole { tick.round() } else { tick });
            tick *= per_doubling.recip().exp2();
        }
        let step = if self.is_whole { 1.0 } else { 0.0 };
        ticks.extend(self.points.iter().flat_map(|point| [point - step, *point, point + step]));
        ticks.extend(self.edges.iter().flat_map(|edge| [*edge, edge + step]));
        distinct(ticks.into_iter().filter(|tick| (self.low..=self.high).contains(tick)))
    }
}
