//! The grid's index: a prefix tree with one layer for each size, stored as compressed sparse rows.
//!
//! Its roots are the variants. Below each, it branches by the first size's value, then by the
//! second's, and so on. A sweep is seldom a full grid, so each node lists only the values that it has.

use kernelcast_features::fast_math::ln_f64;
use kernelcast_features::{FailedCheck, ensure};
use std::ops::Range;

/// One size's layer of the index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    /// The magnitudes that this size takes, ascending.
    pub ticks: Vec<f64>,
    /// The logarithms of `ticks`.
    pub log_ticks: Vec<f32>,
    /// The nodes below parent `p` are `starts[p]..starts[p + 1]`.
    pub starts: Vec<u32>,
    /// Each node's tick, ascending below each parent.
    pub nodes: Vec<u32>,
    /// How fast the correlation of residuals falls along this size, for each unit of log distance.
    pub inverse_length_scale: f32,
    /// For each [`bucket`] from that of the first tick on, the last tick that is not above any of its magnitudes.
    first_ticks: Vec<u32>,
}

/// A magnitude's position among an axis's ticks.
#[derive(Clone, Copy)]
pub(super) struct AxisPosition {
    /// The last tick that is not above it.
    tick: u32,
    on_tick: bool,
    pub log: f32,
}

/// A position among one parent's nodes. Distances are in log magnitude.
pub(super) enum Bracket {
    At {
        node: u32,
    },
    /// After `node` and before the next one.
    Between {
        node: u32,
        below: f32,
        above: f32,
    },
    /// Before the first node or after the last.
    Outside {
        node: u32,
        distance: f32,
    },
}

/// A positive number's exponent, and the first bits of its mantissa. Few ticks share those.
#[inline(always)]
fn bucket(magnitude: f64) -> usize {
    const MANTISSA_BITS: u32 = 4;
    (magnitude.to_bits() >> (52 - MANTISSA_BITS)) as usize
}

impl Axis {
    pub fn new(ticks: Vec<f64>, starts: Vec<u32>, nodes: Vec<u32>, inverse_length_scale: f32) -> Self {
        let [first, last] = [ticks.first(), ticks.last()].map(|tick| tick.map_or(0, |&tick| bucket(tick)));
        // A tick on a bucket's lower edge is not above any of its magnitudes.
        let first_tick =
            |wanted| ticks.partition_point(|&tick| bucket(tick.next_down()) < wanted).saturating_sub(1) as u32;
        let (log_ticks, first_ticks) =
            (ticks.iter().map(|&tick| ln_f64(tick)).collect(), (first..=last).map(first_tick).collect());
        Self { ticks, log_ticks, starts, nodes, inverse_length_scale, first_ticks }
    }

    #[inline(always)]
    pub fn children(&self, parent: usize) -> Range<usize> {
        self.starts[parent] as usize..self.starts[parent + 1] as usize
    }

    #[inline(always)]
    pub fn tick_of(&self, node: usize) -> usize {
        self.nodes[node] as usize
    }

    /// The tick of a parent's last child.
    #[inline(always)]
    pub fn last_tick_below(&self, parent: usize) -> usize {
        self.tick_of(self.starts[parent + 1] as usize - 1)
    }

    #[inline(always)]
    pub(super) fn position(&self, magnitude: f64) -> AxisPosition {
        let bucket = bucket(magnitude).saturating_sub(bucket(self.ticks[0])).min(self.first_ticks.len() - 1);
        let mut tick = self.first_ticks[bucket] as usize;
        while self.ticks.get(tick + 1).is_some_and(|&next| next <= magnitude) {
            tick += 1;
        }
        let on_tick = self.ticks[tick] >= magnitude;
        let log = if on_tick { self.log_ticks[tick] } else { ln_f64(magnitude) };
        AxisPosition { tick: tick as u32, on_tick, log }
    }

    #[inline(always)]
    pub(super) fn bracket(&self, parent: u32, position: AxisPosition) -> Bracket {
        let children = self.children(parent as usize);
        let (first, ticks) = (children.start as u32, &self.nodes[children]);
        // Most parents have every tick from their first on, which needs no search.
        let guess = position.tick.wrapping_sub(ticks[0]) as usize;
        let passed = if ticks.get(guess) == Some(&position.tick) {
            guess + 1
        } else {
            ticks.partition_point(|&tick| tick <= position.tick)
        };
        let distance_to = |tick: u32| (self.log_ticks[tick as usize] - position.log).abs().max(1e-7);
        let Some(lower) = passed.checked_sub(1) else {
            return Bracket::Outside { node: first, distance: distance_to(ticks[0]) };
        };
        let node = first + lower as u32;
        if position.on_tick && ticks[lower] == position.tick {
            return Bracket::At { node };
        }
        match ticks.get(passed) {
            Some(&upper) => Bracket::Between { node, below: distance_to(ticks[lower]), above: distance_to(upper) },
            None => Bracket::Outside { node, distance: distance_to(ticks[lower]) },
        }
    }

    pub(super) fn validate(&self, parents: usize) -> Result<(), FailedCheck> {
        ensure(self.starts.len() == parents + 1, "a grid axis has a start for each parent")?;
        let spans_nodes = self.starts[0] == 0 && self.starts[parents] as usize == self.nodes.len();
        ensure(spans_nodes && self.starts.is_sorted_by(|a, b| a < b), "each parent in the grid has children")?;
        for parent in 0..parents {
            ensure(self.nodes[self.children(parent)].is_sorted_by(|a, b| a < b), "a parent's children ascend")?;
        }
        ensure(self.nodes.iter().all(|&tick| (tick as usize) < self.ticks.len()), "each grid node is on a tick")?;
        ensure(self.ticks.is_sorted_by(|a, b| a < b), "an axis's ticks ascend")?;
        ensure(self.ticks.iter().all(|tick| (1e-30..1e30).contains(tick)), "an axis's ticks are positive")?;
        ensure((0.0..1e6).contains(&self.inverse_length_scale), "an inverse length scale is from 0 to a million")
    }
}
