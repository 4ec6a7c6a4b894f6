//! Builds a table by adaptive refinement.
//!
//! It answers at its ticks and halfway between them, and checks each halfway answer against the ticks around it. Where
//! that is off, the halfway point becomes a tick, for as long as the budget lasts. What stays off is left to the exact
//! path. The table keeps the halfway answers too, so it is twice as fine as the one that was checked.
//! Last, it must pass the [probes](super::probes), and leaves more to the exact path until it does.

use super::lookup::{Axis, MAX_AXES, Node, Part, Table};
use super::probes;
use super::ticks::{Span, parts};
use super::values::Values;
use crate::answer::Answer;
use crate::error::QueryError;
use kernelcast_features::distinct;

/// The most exact answers for one, two and three sizes. Each takes up to a microsecond.
const BUDGETS: [usize; MAX_AXES] = [14_000, 14_000, 300_000];
const TICKS_PER_DOUBLING: f64 = 2.0;
const MAX_ROUNDS: usize = 4;
/// An interval is split if its halfway answers are this far off on average.
const WANTED_DEVIATION: f32 = 0.003;
/// Around a halfway answer that is further off than this, the exact path answers.
const MAX_DEVIATION: f32 = 0.015;
/// The ends of the interval, and the distance, may be this many times further off than the latency.
const SLACK_OF_OTHERS: f32 = 3.0;

type Exact<'a> = &'a dyn Fn(&[f64], &mut [Result<Answer, QueryError>]);

/// One size's ticks, and those with the halfway points.
#[derive(Clone)]
struct Ticks {
    coarse: Vec<f64>,
    fine: Vec<f64>,
    is_halfway: Vec<bool>,
    values: Values,
}

struct Grid {
    axes: Vec<Ticks>,
    nodes: Vec<Node>,
}

/// One answer of each kind and regime.
#[derive(Default)]
struct Kinds(Vec<Answer>);

/// `exact` answers a batch of queries.
pub(crate) fn build(spans: &[Span], exact: Exact) -> Table {
    let (parts, mut kinds) = (parts(spans), Kinds::default());
    // With less than half of it, a part would hardly reach the data.
    let budget = BUDGETS[spans.len() - 1] / parts.len().min(2);
    let parts = parts.iter().map(|spans| build_part(spans, budget, exact, &mut kinds)).collect();
    Table { parts, kinds: kinds.0 }
}

fn build_part(spans: &[Span], budget: usize, exact: Exact, kinds: &mut Kinds) -> Part {
    let mut axes: Vec<Ticks> =
        spans.iter().map(|span| Ticks::new(span.ticks(TICKS_PER_DOUBLING), span.values)).collect();
    // No known step may be left out, so it is the range that gives way.
    while node_count(&axes) > budget
        && let Some(longest) = axes.iter_mut().max_by_key(|axis| axis.fine.len())
    {
        *longest = Ticks::new(longest.coarse[..longest.coarse.len() * 15 / 16].to_vec(), longest.values);
    }
    // A curve that bends both ways can be right halfway by chance, so a small table starts twice as fine.
    if node_count(&axes) << spans.len() <= budget / 2 {
        axes = axes.into_iter().map(|axis| Ticks::new(axis.fine, axis.values)).collect();
    }
    let mut grid = Grid::new(axes, None, exact, kinds);
    for _ in 0..MAX_ROUNDS {
        let Some(finer) = grid.refined(budget) else { break };
        grid = Grid::new(finer, Some(&grid), exact, kinds);
    }
    let mut rough = Vec::new();
    grid.each_check(|node, _, _, deviation| rough.extend((deviation > MAX_DEVIATION).then_some(node)));
    rough.into_iter().for_each(|node| grid.nodes[node].kind = Node::NO_KIND);
    let strides = grid.strides();
    let axes = grid.axes.into_iter().zip(strides).map(|(ticks, stride)| Axis::new(ticks.fine, ticks.values, stride));
    let mut part = Part { axes: axes.collect(), nodes: grid.nodes };

    let sizes = probes::sizes(&part);
    probes::enforce(&mut part, &sizes, &kinds.nodes(&sizes, spans.len(), exact));
    part
}

fn node_count(axes: &[Ticks]) -> usize {
    axes.iter().map(|axis| axis.fine.len()).product()
}

impl Ticks {
    fn new(coarse: Vec<f64>, values: Values) -> Self {
        let (mut fine, mut is_halfway) = (vec![coarse[0]], vec![false]);
        for ends in coarse.windows(2) {
            let middle = values.floor(ends[0].midpoint(ends[1]));
            if middle > ends[0] {
                fine.push(middle);
                is_halfway.push(true);
            }
            fine.push(ends[1]);
            is_halfway.push(false);
        }
        Self { coarse, fine, is_halfway, values }
    }
}

impl Kinds {
    /// The exact answers to queries of `width` sizes each.
    fn nodes(&mut self, sizes: &[f64], width: usize, exact: Exact) -> Vec<Node> {
        let mut answers = vec![Ok(Answer::default()); sizes.len() / width];
        exact(sizes, &mut answers);
        answers.iter().map(|answer| self.node(answer)).collect()
    }

    fn node(&mut self, answer: &Result<Answer, QueryError>) -> Node {
        let Ok(answer) = answer else { return Node { numbers: [1.0; 4], kind: Node::NO_KIND } };
        let is_alike = |other: &Answer| other.regime == answer.regime && other.kind() == answer.kind();
        let kind = self.0.iter().position(is_alike).unwrap_or(self.0.len());
        if kind == self.0.len() {
            self.0.push(*answer);
        }
        let kind = u16::try_from(kind).unwrap_or(Node::NO_KIND);
        Node {
            numbers: [answer.latency_ms, answer.low_ms, answer.high_ms, answer.distance].map(|number| number as f32),
            kind,
        }
    }
}

impl Grid {
    /// It takes over the answers that `earlier` has.
    fn new(axes: Vec<Ticks>, earlier: Option<&Self>, exact: Exact, kinds: &mut Kinds) -> Self {
        let mut grid = Self { nodes: vec![Node { numbers: [1.0; 4], kind: Node::NO_KIND }; node_count(&axes)], axes };
        // For each tick, its offset among the earlier nodes.
        let mut offsets: Vec<Vec<Option<usize>>> = Vec::new();
        for (index, axis) in grid.axes.iter().enumerate() {
            let find = |tick: &f64| {
                earlier.and_then(|table| {
                    Some(
                        table.axes[index].fine.binary_search_by(|other| other.total_cmp(tick)).ok()?
                            * table.strides()[index],
                    )
                })
            };
            offsets.push(axis.fine.iter().map(find).collect());
        }
        let (mut missing, mut sizes) = (Vec::new(), Vec::new());
        for (node, ticks) in grid.positions().enumerate() {
            let known: Option<usize> = offsets.iter().zip(ticks).map(|(by_tick, tick)| by_tick[tick]).sum();
            if let Some((earlier, index)) = earlier.zip(known) {
                grid.nodes[node] = earlier.nodes[index];
            } else {
                missing.push(node);
                sizes.extend(grid.axes.iter().zip(ticks).map(|(axis, tick)| axis.fine[tick]));
            }
        }
        for (index, node) in missing.into_iter().zip(kinds.nodes(&sizes, grid.axes.len(), exact)) {
            grid.nodes[index] = node;
        }
        grid
    }

    fn strides(&self) -> [usize; MAX_AXES] {
        std::array::from_fn(|axis| node_count(self.axes.get(axis + 1..).unwrap_or_default()))
    }

    /// Each node's tick on each axis.
    fn positions(&self) -> impl Iterator<Item = [usize; MAX_AXES]> + use<> {
        let [x, y, z]: [usize; MAX_AXES] =
            std::array::from_fn(|axis| self.axes.get(axis).map_or(1, |axis| axis.fine.len()));
        (0..x).flat_map(move |a| (0..y).flat_map(move |b| (0..z).map(move |c| [a, b, c])))
    }

    /// How far a node is from the line between its two neighbours on an axis. Infinite if they differ in kind.
    fn deviation(&self, node: usize, stride: usize, ticks: &[f64]) -> f32 {
        let (middle, below, above) = (&self.nodes[node], &self.nodes[node - stride], &self.nodes[node + stride]);
        if below.kind != middle.kind || above.kind != middle.kind {
            return f32::INFINITY;
        }
        let share = ((ticks[1] - ticks[0]) / (ticks[2] - ticks[0])) as f32;
        let off = |index: usize| {
            ((below.numbers[index] * (1.0 - share) + above.numbers[index] * share) / middle.numbers[index] - 1.0).abs()
        };
        off(0).max(off(1).max(off(2)).max(off(3)) / SLACK_OF_OTHERS)
    }

    /// Calls `visit` with each node that lies halfway on an axis, that axis and tick, and its deviation there.
    fn each_check(&self, mut visit: impl FnMut(usize, usize, usize, f32)) {
        let strides = self.strides();
        for (node, ticks) in self.positions().enumerate() {
            for (axis, (table_axis, tick)) in
                self.axes.iter().zip(ticks).enumerate().filter(|(_, (axis, tick))| axis.is_halfway[*tick])
            {
                visit(node, axis, tick, self.deviation(node, strides[axis], &table_axis.fine[tick - 1..]));
            }
        }
    }

    /// Splits the intervals that are furthest off first. `None` if none needs it, or there is no room.
    fn refined(&self, budget: usize) -> Option<Vec<Ticks>> {
        let mut sums: Vec<Vec<f32>> = self.axes.iter().map(|axis| vec![0.0; axis.fine.len()]).collect();
        self.each_check(|_, axis, tick, deviation| sums[axis][tick] += deviation.min(MAX_DEVIATION));
        let mut wanted = Vec::new();
        for (axis, sums) in sums.iter().enumerate() {
            let means = sums.iter().map(|sum| sum * sums.len() as f32 / self.nodes.len() as f32);
            wanted.extend(
                means.enumerate().filter(|(_, mean)| *mean > WANTED_DEVIATION).map(|(tick, mean)| (mean, axis, tick)),
            );
        }
        wanted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut axes, mut lengths) = (self.axes.clone(), Vec::from_iter(self.axes.iter().map(|axis| axis.fine.len())));
        for (_, axis, tick) in wanted {
            // A split adds two halfway points.
            lengths[axis] += 2;
            if lengths.iter().product::<usize>() > budget {
                break;
            }
            axes[axis].coarse.push(self.axes[axis].fine[tick]);
        }
        let axes: Vec<Ticks> = axes.into_iter().map(|axis| Ticks::new(distinct(axis.coarse), axis.values)).collect();
        (node_count(&axes) > self.nodes.len()).then_some(axes)
    }
}
