//! Finds a query among the surface's curves, and interpolates what they hold.

use super::{DOUBLINGS, Evidence, Growth, Surface, Tier, bridge};
use kernelcast_features::math::{exp, greatest, least, ln_wide};

/// Enough for a query that is off the grid in four sizes besides the size axis. Past that, further
/// sizes take the nearer side.
const MOST_BRANCHES: usize = 16;
/// A measurement's own noise reaches this share of the way to the next knot.
const OWN_REACH: f32 = 0.3;
/// And this far in log size where there is no next knot.
const OWN_REACH_OUTSIDE: f32 = 0.2;

/// The part of a knot's shared correction that holds on the other side of a tile's edge.
const ACROSS_A_STEP: f32 = 0.7;

/// Where a query lies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// To add to the trend at the anchor.
    pub log_correction: f32,
    pub spread: f32,
    pub slack: f32,
    /// How far it is from measured values along the size axis, and across the others (see `bridge`).
    pub between: f32,
    pub across: f32,
    /// Its log distance outside the measured curves, and along which size.
    pub outside: f32,
    pub outside_size: u16,
    /// Its log distance past the last knots of its curves, where the anchor then lies.
    pub past_end: f32,
    pub growth: [Growth; DOUBLINGS],
    /// What its knot holds, if it lies on one.
    pub evidence: Evidence,
}

/// A node near the query, and how much it counts.
#[derive(Clone, Copy, Default)]
struct Branch {
    node: u32,
    /// Linear interpolation: these sum to 1.
    weight: f32,
    /// The same, faded with distance: for a knot's shared and its own correction.
    shared: f32,
    own: f32,
}

/// The branches that lead to a query. Kept by the caller so that a batch clears it only once.
#[derive(Default)]
pub struct Branches([Branch; MOST_BRANCHES]);

/// A position on one tier's lines.
#[derive(Clone, Copy)]
struct Spot {
    /// The last line that is not above it.
    line: u32,
    on_line: bool,
    log: f32,
}

enum Found {
    At(u32),
    /// After this node and before the next, at these log distances.
    Between(u32, f32, f32),
    Outside(u32, f32),
}

impl Tier {
    #[inline(always)]
    fn spot(&self, magnitude: f64) -> Spot {
        // Counting is a few vector instructions, where a search waits for each of its steps.
        const FEW_LINES: usize = 96;
        let passed = match self.lines.len() {
            ..=FEW_LINES => self.lines.iter().map(|&line| usize::from(line <= magnitude)).sum(),
            _ => self.lines.partition_point(|&line| line <= magnitude),
        };
        let line = passed.saturating_sub(1);
        let on_line = self.lines[line] >= magnitude;
        Spot { line: line as u32, on_line, log: if on_line { self.logs[line] } else { ln_wide(magnitude) } }
    }

    #[inline(always)]
    fn find(&self, parent: u32, spot: Spot) -> Found {
        let range = self.children(parent as usize);
        let (start, lines) = (range.start as u32, &self.nodes[range]);
        // Most parents have every line from their first on, which needs no search.
        let guess = spot.line.wrapping_sub(lines[0]) as usize;
        let passed = if lines.get(guess) == Some(&spot.line) {
            guess + 1
        } else {
            lines.partition_point(|&line| line <= spot.line)
        };
        let distance = |line: u32| (self.logs[line as usize] - spot.log).abs().max(1e-7);
        let Some(below) = passed.checked_sub(1) else { return Found::Outside(start, distance(lines[0])) };
        let node = start + below as u32;
        match lines.get(passed) {
            _ if spot.on_line && lines[below] == spot.line => Found::At(node),
            Some(&above) => Found::Between(node, distance(lines[below]), distance(above)),
            None => Found::Outside(node, distance(lines[below])),
        }
    }
}

impl Branch {
    /// The branch to a node that is `near` away, when the one on the other side is `far` away.
    #[inline(always)]
    fn towards(self, node: u32, near: f32, far: f32, fading: f32) -> Self {
        let weight = far / (near + far);
        // The first terms of kriging's weights under an exponential kernel.
        let shared = weight / (1.0 + fading * fading * near * (near + 2.0 * far) * (1.0 / 6.0));
        let own = greatest(1.0 - (1.0 - weight) * (1.0 / OWN_REACH), 0.0);
        Self { node, weight: self.weight * weight, shared: self.shared * shared, own: self.own * own }
    }

    #[inline(always)]
    fn out_to(self, node: u32, distance: f32, fading: f32) -> Self {
        let faded = fading * distance;
        let own = greatest(1.0 - distance * (1.0 / OWN_REACH_OUTSIDE), 0.0);
        Self {
            node,
            weight: self.weight,
            shared: self.shared / (1.0 + faded + 0.5 * faded * faded),
            own: self.own * own,
        }
    }
}

impl Place {
    #[inline(always)]
    pub fn reach_outside(&mut self, log_distance: f32, size: usize) {
        if log_distance > self.outside {
            (self.outside, self.outside_size) = (log_distance, size as u16);
        }
    }
}

impl Surface {
    /// Places a query of a variant, and moves its `magnitudes` to its anchor: the nearest point
    /// that the surface covers. `tile` is the workload's.
    #[inline(always)]
    pub fn place(&self, variant: usize, tile: f64, magnitudes: &mut [f64], branches: &mut Branches) -> Place {
        let mut place = Place::default();
        let Some((axis, outer)) = self.tiers.split_last() else { return place };
        branches.0[0] = Branch { node: variant as u32, weight: 1.0, shared: 1.0, own: 1.0 };
        let (mut count, mut exact) = (1, true);
        for (size, (tier, magnitude)) in outer.iter().zip(magnitudes.iter_mut()).enumerate() {
            let asked = *magnitude;
            *magnitude = least(greatest(asked, tier.lines[0]), tier.lines[tier.lines.len() - 1]);
            exact &= asked == *magnitude;
            // With one line, each parent has one child, of its own index.
            if tier.lines.len() > 1 {
                exact &= self.descend(size, tier.spot(*magnitude), branches, &mut count, &mut place);
            }
        }
        let curves = &branches.0[..count];

        let magnitude = &mut magnitudes[outer.len()];
        exact &= *magnitude >= axis.lines[0];
        *magnitude = greatest(*magnitude, axis.lines[0]);
        let mut spot = axis.spot(*magnitude);
        let log_end = self.survey(curves, spot.log, &mut place);
        let end_line = |branch: &Branch| axis.nodes[axis.starts[branch.node as usize + 1] as usize - 1];
        let ends_on_a_line = count == 1 || curves.iter().all(|branch| end_line(branch) == end_line(&curves[0]));
        let end = if ends_on_a_line { axis.lines[end_line(&curves[0]) as usize] } else { f64::from(exp(log_end)) };
        if *magnitude > end {
            place.past_end = greatest(spot.log - log_end, 1e-7);
            (*magnitude, spot, exact) = (end, axis.spot(end), false);
            self.mix_growth(curves, &mut place);
        }
        let own_tile = if tile > 0.0 { (*magnitude / tile).ceil() * tile } else { f64::INFINITY };
        let own_tile = (if tile > 0.0 { own_tile - tile } else { 0.0 }, own_tile);
        for &curve in curves {
            self.read_curve(axis, curve, spot, own_tile, exact, &mut place);
        }
        place
    }

    /// Steps every branch down one tier. Returns whether each found a node at exactly this spot.
    #[inline(always)]
    fn descend(&self, size: usize, spot: Spot, branches: &mut Branches, count: &mut usize, place: &mut Place) -> bool {
        let tier = &self.tiers[size];
        let (mut exact, mut outside) = (true, 0.0);
        for index in 0..*count {
            let branch = branches.0[index];
            branches.0[index] = match tier.find(branch.node, spot) {
                Found::At(node) => Branch { node, ..branch },
                Found::Outside(node, distance) => {
                    exact = false;
                    outside += branch.weight * distance;
                    branch.out_to(node, distance, tier.fading)
                }
                Found::Between(node, below, above) => {
                    exact = false;
                    place.across += branch.weight * bridge(below, above);
                    let low = branch.towards(node, below, above, tier.fading);
                    let high = branch.towards(node + 1, above, below, tier.fading);
                    if *count < MOST_BRANCHES {
                        branches.0[*count] = high;
                        *count += 1;
                        low
                    } else {
                        Branch { weight: branch.weight, ..if below < above { low } else { high } }
                    }
                }
            };
        }
        place.across += outside;
        if self.gridded {
            place.reach_outside(outside, size);
        }
        exact
    }

    /// Notes how far outside its curves' measured part the query is, and returns where their knots end.
    #[inline(always)]
    fn survey(&self, curves: &[Branch], log: f32, place: &mut Place) -> f32 {
        let size_axis = self.tiers.len() - 1;
        let axis = &self.tiers[size_axis];
        let (mut before, mut after, mut log_end, mut filled_outside) = (0.0, 0.0, 0.0, (0.0, 0));
        for branch in curves {
            let curve = &self.curves[branch.node as usize];
            before += branch.weight * (curve.log_first - log);
            after += branch.weight * (log - curve.log_last);
            log_end +=
                branch.weight * axis.logs[axis.nodes[axis.starts[branch.node as usize + 1] as usize - 1] as usize];
            place.across += branch.weight * curve.across;
            if curve.outside > 0.0 {
                filled_outside = (filled_outside.0 + branch.weight * curve.outside, curve.outside_size);
            }
        }
        place.reach_outside(filled_outside.0, filled_outside.1.into());
        place.reach_outside(greatest(before, after), size_axis);
        log_end
    }

    #[inline(always)]
    fn mix_growth(&self, curves: &[Branch], place: &mut Place) {
        for branch in curves {
            for (mixed, growth) in place.growth.iter_mut().zip(&self.curves[branch.node as usize].growth) {
                mixed.formula += branch.weight * growth.formula;
                mixed.damping += branch.shared * growth.damping;
                mixed.extra += branch.shared * growth.extra;
            }
        }
    }

    #[inline(always)]
    fn read_curve(&self, axis: &Tier, curve: Branch, spot: Spot, tile: (f64, f64), exact: bool, place: &mut Place) {
        match axis.find(curve.node, spot) {
            Found::At(node) => {
                self.read_knot(axis, Branch { node, ..curve }, 0.0, place);
                if exact {
                    place.evidence = self.knots[node as usize].evidence;
                }
            }
            Found::Outside(node, distance) => {
                self.read_knot(axis, curve.out_to(node, distance, axis.fading), distance, place)
            }
            Found::Between(node, below, above) => {
                let between = bridge(below, above);
                for (node, near, far) in [(node, below, above), (node + 1, above, below)] {
                    let mut branch = curve.towards(node, near, far, axis.fading);
                    // Across a tile's edge another kernel runs, which doesn't share this row's quirks.
                    let line = axis.lines[axis.nodes[node as usize] as usize];
                    if line <= tile.0 || line > tile.1 {
                        (branch.own, branch.shared) = (0.0, branch.shared * ACROSS_A_STEP);
                    }
                    self.read_knot(axis, branch, between, place);
                }
            }
        }
    }

    #[inline(always)]
    fn read_knot(&self, axis: &Tier, branch: Branch, between: f32, place: &mut Place) {
        let knot = &self.knots[branch.node as usize];
        place.log_correction += branch.shared * knot.shared + branch.own * knot.own;
        place.spread += branch.weight * knot.spread;
        place.slack += branch.weight * knot.slack;
        place.between += branch.weight * (between + self.between[axis.nodes[branch.node as usize] as usize]);
    }
}

impl Place {
    /// The growth in log latency from the anchor to the query, given the formula's. It never falls
    /// as the formula's rises, and tends to the formula's slope.
    #[inline(always)]
    pub fn grown(&self, formula_growth: f32) -> f32 {
        let (mut growth, mut formula_left) = (formula_growth, greatest(formula_growth, 0.0));
        let mut doublings_left = self.past_end * std::f32::consts::LOG2_E;
        for step in &self.growth {
            let (formula, doubling) = (least(formula_left, step.formula), least(doublings_left, 1.0));
            growth += step.extra * doubling - step.damping * formula;
            formula_left -= formula;
            doublings_left -= doubling;
        }
        growth
    }
}
