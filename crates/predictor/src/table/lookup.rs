//! Multilinear interpolation between exact answers. It is in plain sizes and milliseconds, so it takes no logarithm.

use super::values::Values;
use crate::answer::Answer;

pub(crate) const MAX_AXES: usize = 3;
/// A size's bucket is its exponent and this many bits of its mantissa. Few ticks share a bucket.
const BUCKET_BITS: u32 = 6;

#[derive(Debug)]
pub(crate) struct Table {
    /// No two hold the same [`Values`].
    pub(super) parts: Vec<Part>,
    /// One answer of each kind.
    pub(super) kinds: Vec<Answer>,
}

#[derive(Debug)]
pub(super) struct Part {
    pub axes: Vec<Axis>,
    /// Row-major.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    /// The latency, the interval's ends and the distance.
    pub numbers: [f32; 4],
    /// An index into the kinds, or else [`Node::NO_KIND`].
    pub kind: u16,
}

#[derive(Debug)]
pub(super) struct Axis {
    ticks: Vec<f64>,
    /// The first and last of those, which would take two more cache lines to read.
    low: f64,
    high: f64,
    values: Values,
    stride: usize,
    /// For each bucket from that of the first tick on, the last tick that is not above any of its sizes.
    first_ticks: Vec<u32>,
}

impl Node {
    /// Of an error, and of a node around which the table is too far off.
    pub const NO_KIND: u16 = u16::MAX;
}

/// Adding 1 gives a size of 0 a bucket next to the others.
#[inline(always)]
fn bucket(size: f64) -> usize {
    ((size + 1.0).to_bits() >> (52 - BUCKET_BITS)) as usize
}

impl Axis {
    pub fn new(ticks: Vec<f64>, values: Values, stride: usize) -> Self {
        let (low, high) = (ticks[0], ticks[ticks.len() - 1]);
        let first_tick = |wanted: usize| ticks.partition_point(|&tick| bucket(tick) < wanted).saturating_sub(1) as u32;
        Self { first_ticks: (bucket(low)..=bucket(high)).map(first_tick).collect(), ticks, low, high, values, stride }
    }

    /// The value that lies this share of the way from its first tick above 0 to its last, on a log scale.
    pub fn log_uniform(&self, share: f64) -> f64 {
        let least = self.ticks.iter().copied().find(|&tick| tick > 0.0);
        least.map_or(0.0, |least| self.values.floor(least * (self.high / least).powf(share)))
    }

    /// The tick at or below a size, and the share of the way to the next.
    #[inline(always)]
    fn locate(&self, size: f64) -> Option<(usize, f32)> {
        let ticks = &self.ticks[..];
        if !(self.values.contains(size) && (self.low..=self.high).contains(&size)) {
            return None;
        }
        let mut tick = self.first_ticks[bucket(size) - bucket(self.low)] as usize;
        while ticks.get(tick + 1).is_some_and(|&next| next <= size) {
            tick += 1;
        }
        let width = ticks.get(tick + 1).map_or(1.0, |next| next - ticks[tick]);
        Some((tick, (size - ticks[tick]) as f32 / width as f32))
    }
}

impl Table {
    /// `None` outside its range, and where the nodes around the query are not all of one kind.
    #[inline]
    pub fn answer(&self, sizes: &[f64]) -> Option<Answer> {
        let node = self.parts.iter().find_map(|part| part.node(sizes))?;
        let ([latency_ms, low_ms, high_ms, distance], mut answer) =
            (node.numbers.map(f64::from), *self.kinds.get(usize::from(node.kind))?);
        (answer.latency_ms, answer.low_ms, answer.high_ms) = (latency_ms, low_ms, high_ms);
        // Three decimals, as an exact answer has.
        answer.distance = if distance < 1.0005 { 1.0 } else { ((distance * 1e3 + 0.5) as i64) as f64 / 1e3 };
        Some(answer)
    }
}

impl Part {
    /// Leaves some sizes of one axis to the exact path. `is_left` gets each tick, and the one after it.
    pub fn leave_out(&mut self, axis: usize, is_left: impl Fn(f64, f64) -> bool) {
        let Axis { ticks, stride, high, .. } = &self.axes[axis];
        let left = Vec::from_iter((0..ticks.len()).map(|at| is_left(ticks[at], *ticks.get(at + 1).unwrap_or(high))));
        for (nodes, _) in self.nodes.chunks_mut(*stride).zip(left.iter().cycle()).filter(|(_, is_left)| **is_left) {
            nodes.iter_mut().for_each(|node| node.kind = Node::NO_KIND);
        }
    }

    #[inline(always)]
    pub fn node(&self, sizes: &[f64]) -> Option<Node> {
        match (sizes, &self.axes[..]) {
            (&[a], [x]) => self.interpolate([(x, a)]),
            (&[a, b], [x, y]) => self.interpolate([(x, a), (y, b)]),
            (&[a, b, c], [x, y, z]) => self.interpolate([(x, a), (y, b), (z, c)]),
            _ => None,
        }
    }

    #[inline(always)]
    fn interpolate<const N: usize>(&self, sizes: [(&Axis, f64); N]) -> Option<Node> {
        let (mut first, mut steps, mut shares) = (0, [0; N], [0.0; N]);
        for (index, (axis, size)) in sizes.into_iter().enumerate() {
            let (tick, share) = axis.locate(size)?;
            first += tick * axis.stride;
            // On a tick, the next one has no say, and may be of another kind.
            (steps[index], shares[index]) = (if size > axis.ticks[tick] { axis.stride } else { 0 }, share);
        }
        let (mut sum, mut is_mixed) = (Node { numbers: [0.0; 4], ..self.nodes[first] }, false);
        for corner in 0..1 << N {
            let (mut node, mut weight) = (first, 1.0);
            for axis in 0..N {
                let is_upper = corner >> axis & 1 == 1;
                node += if is_upper { steps[axis] } else { 0 };
                weight *= if is_upper { shares[axis] } else { 1.0 - shares[axis] };
            }
            let node = &self.nodes[node];
            is_mixed |= node.kind != sum.kind;
            for (total, number) in sum.numbers.iter_mut().zip(node.numbers) {
                *total += weight * number;
            }
        }
        (!is_mixed).then_some(sum)
    }
}
