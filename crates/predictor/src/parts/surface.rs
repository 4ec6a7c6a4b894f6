//! The measured rows, and what they say about their surroundings.
//!
//! They form a tree: a variant branches by each size in turn, down to curves along the size axis,
//! whose knots hold what the trend misses there. The trainer fills the grid's holes with knots too.

use super::all_finite;
use kernelcast_features::Workload;
use kernelcast_features::math::ln_wide;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A curve's growth is known for this many doublings past its end. The formula takes over from there.
pub const DOUBLINGS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Surface {
    /// One for each size, in the workload's order. The last one's nodes are the knots.
    pub tiers: Vec<Tier>,
    pub curves: Vec<Curve>,
    pub knots: Vec<Knot>,
    /// For each line of the size axis, how far it is from the measured ones (see `bridge`).
    pub between: Vec<f32>,
    /// Whether rows lie along curves. Scattered rows have only their bounding box to be outside of.
    pub gridded: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tier {
    /// The magnitudes that this size takes, ascending.
    pub lines: Vec<f64>,
    /// The nodes below parent `p` are `starts[p]..starts[p + 1]`. The first tier's parents are the variants.
    pub starts: Vec<u32>,
    /// Each node's line, ascending under each parent.
    pub nodes: Vec<u32>,
    /// How fast a correction fades along this size, for each unit of log distance.
    pub fading: f32,
    /// The logarithms of `lines`, worked out on loading.
    #[serde(skip)]
    pub logs: Vec<f32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// The log magnitudes between which this curve counts as measured.
    pub log_first: f32,
    pub log_last: f32,
    /// For a filled curve: its log distance outside the measured curves, and along which size.
    pub outside: f32,
    pub outside_size: u16,
    /// For a filled curve: how far its sizes are from measured values (see `bridge`).
    pub across: f32,
    pub growth: [Growth; DOUBLINGS],
}

/// One doubling past a curve's last knot, in log latency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// What the formula adds.
    pub formula: f32,
    /// The share of that which is not expected to happen, from 0 to 1.
    pub damping: f32,
    /// What is expected on top.
    pub extra: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knot {
    /// The log correction that its surroundings share.
    pub shared: f32,
    /// The rest of the way to the measurement, which is noise and fades quickly.
    pub own: f32,
    /// The typical log error around here.
    pub spread: f32,
    /// The log of how far below the roofline the measurements around here go; 0 if they don't.
    pub slack: f32,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Evidence {
    #[default]
    Filled,
    Measured(f64),
    /// Measured, but far from what the rest predict. It anchors nothing.
    Suspect(f64),
}

/// The variance of a random walk that is pinned at these distances on both sides.
#[inline(always)]
pub fn bridge(below: f32, above: f32) -> f32 {
    if below + above > 0.0 { below * above / (below + above) } else { 0.0 }
}

impl Evidence {
    pub fn latency_ms(self) -> Option<f64> {
        match self {
            Self::Filled => None,
            Self::Measured(ms) | Self::Suspect(ms) => Some(ms),
        }
    }
}

impl Tier {
    #[inline(always)]
    pub fn children(&self, parent: usize) -> Range<usize> {
        self.starts[parent] as usize..self.starts[parent + 1] as usize
    }

    pub fn derive_logs(&mut self) {
        self.logs = self.lines.iter().map(|&line| ln_wide(line)).collect();
    }

    fn is_sound(&self, parents: usize) -> bool {
        self.starts.len() == parents + 1
            && self.starts[0] == 0
            && self.starts[parents] as usize == self.nodes.len()
            && self.starts.is_sorted_by(|a, b| a < b)
            && (0..parents).all(|parent| self.nodes[self.children(parent)].is_sorted_by(|a, b| a < b))
            && self.nodes.iter().all(|&line| (line as usize) < self.lines.len())
            && self.lines.is_sorted_by(|a, b| a < b)
            && self.lines.iter().all(|line| (1e-30..1e30).contains(line))
            && (0.0..1e6).contains(&self.fading)
    }
}

impl Surface {
    /// Calls `visit` with the sizes and latency of each measured row of a variant.
    pub fn for_each_measured(&self, workload: &Workload, variant: usize, visit: &mut dyn FnMut(&[f64], f64)) {
        self.walk(workload, variant, &mut Vec::new(), visit);
    }

    fn walk(&self, workload: &Workload, parent: usize, sizes: &mut Vec<f64>, visit: &mut dyn FnMut(&[f64], f64)) {
        let Some(tier) = self.tiers.get(sizes.len()) else {
            return self.knots[parent].evidence.latency_ms().into_iter().for_each(|ms| visit(sizes, ms));
        };
        for node in tier.children(parent) {
            sizes.push(workload.sizes[sizes.len()].value(tier.lines[tier.nodes[node] as usize]));
            self.walk(workload, node, sizes, visit);
            sizes.pop();
        }
    }

    pub(crate) fn is_sound(&self, sizes: usize, variants: usize) -> bool {
        let parents = [variants].into_iter().chain(self.tiers.iter().map(|tier| tier.nodes.len()));
        let curve_is_sound = |curve: &Curve| {
            let growth = |g: &Growth| {
                (0.0..1e3).contains(&g.formula) && (0.0..=1.0).contains(&g.damping) && (0.0..1e3).contains(&g.extra)
            };
            all_finite(&[curve.log_first, curve.log_last, curve.outside, curve.across])
                && usize::from(curve.outside_size) < sizes
                && curve.growth.iter().all(growth)
        };
        let knot_is_sound = |knot: &Knot| {
            (knot.shared + knot.own + knot.spread + knot.slack).is_finite()
                && knot.evidence.latency_ms().is_none_or(|ms| (1e-30..1e30).contains(&ms))
        };
        self.tiers.len() == sizes
            && self.tiers.iter().zip(parents).all(|(tier, parents)| tier.is_sound(parents))
            && self.tiers.last().is_some_and(|axis| {
                (axis.starts.len() - 1, axis.nodes.len(), axis.lines.len())
                    == (self.curves.len(), self.knots.len(), self.between.len())
            })
            && all_finite(&self.between)
            && self.curves.iter().all(curve_is_sound)
            && self.knots.iter().all(knot_is_sound)
    }
}
