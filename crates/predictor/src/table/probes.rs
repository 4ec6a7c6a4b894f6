//! The last check of a table: queries that have nothing to do with its ticks, and so find steps that it doesn't know.

use super::lookup::{MAX_AXES, Node, Part};
use std::collections::BTreeMap;

const PROBES: usize = 1000;
/// Roberts's low-discrepancy sequence, which spreads the probes evenly over one to three sizes.
const INCREMENTS: [f64; MAX_AXES] = [0.819_172_513_396, 0.671_043_606_704, 0.549_700_477_902];
/// These leave a margin to what `tabulated` promises, as the probes are only a sample.
const MAX_MEAN_DEVIATION: f32 = 0.0015;
const FAR_OFF: f32 = 0.01;
const MAX_SHARE_FAR_OFF: f32 = 0.005;

/// Log-uniform sizes within a part, one query after the other.
pub(super) fn sizes(part: &Part) -> Vec<f64> {
    let mut sizes = Vec::new();
    for probe in 1..=PROBES {
        for (axis, increment) in part.axes.iter().zip(INCREMENTS) {
            sizes.push(axis.log_uniform((probe as f64 * increment).fract()));
        }
    }
    sizes
}

/// Until a part is near enough to the `exact` answers for those sizes, leaves the worst doubling of a size to the exact
/// path. Leaving only the probes' own cells would pass the check and mend nothing.
pub(super) fn enforce(part: &mut Part, sizes: &[f64], exact: &[Node]) {
    let queries = || sizes.chunks(sizes.len() / PROBES);
    loop {
        // The deviations, summed by axis and doubling.
        let mut by_doubling: BTreeMap<(usize, i32), f32> = BTreeMap::new();
        let (mut sum, mut far_off, mut count) = (0.0, 0.0, 0.0);
        for (query, exact) in queries().zip(exact) {
            let Some(deviation) = deviation(part, query, exact) else { continue };
            sum += deviation;
            far_off += f32::from(u8::from(deviation > FAR_OFF));
            count += 1.0;
            for (axis, &size) in query.iter().enumerate() {
                // Squares, so that a few large deviations count for more than many small ones.
                *by_doubling.entry((axis, doubling(size))).or_default() += deviation * deviation;
            }
        }
        let is_passed = sum <= MAX_MEAN_DEVIATION * count && far_off <= MAX_SHARE_FAR_OFF * count;
        match by_doubling.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some(((axis, worst), squares)) if !is_passed && squares > 0.0 => {
                part.leave_out(axis, |below, above| (doubling(below)..=doubling(above)).contains(&worst))
            }
            _ => return,
        }
    }
}

fn doubling(size: f64) -> i32 {
    size.log2().floor() as i32
}

/// `None` for a probe on a tick, which shows nothing.
fn deviation(part: &Part, query: &[f64], exact: &Node) -> Option<f32> {
    match part.node(query).filter(|node| node.kind != Node::NO_KIND) {
        None => Some(0.0),
        Some(node) if node.kind != exact.kind => Some(2.0 * FAR_OFF),
        Some(node) if node.numbers == exact.numbers => None,
        Some(node) => Some((node.numbers[0] / exact.numbers[0] - 1.0).abs()),
    }
}
