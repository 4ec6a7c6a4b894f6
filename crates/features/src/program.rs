//! A graph compiled for one choice of categories, so that a query computes only what its sizes change.

use crate::expr::Operator;
use crate::graph::{Graph, MAX_NODES, Node, NodeId};
use crate::lookup_table::LookupTable;

/// The value of every node, for `N` queries side by side.
pub struct Registers<const N: usize>([[f64; N]; MAX_NODES]);

impl<const N: usize> Default for Registers<N> {
    #[inline(always)]
    fn default() -> Self {
        Self([[0.0; N]; MAX_NODES])
    }
}

impl<const N: usize> Registers<N> {
    #[inline(always)]
    pub fn get(&self, node: NodeId) -> [f64; N] {
        self.0[usize::from(node as u8)]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    constants: Vec<(u8, f64)>,
    sizes: Vec<(u8, usize)>,
    steps: Vec<Step>,
    look_ups: Vec<(LookupTable, Vec<NodeId>)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Apply { operator: Operator, a: u8, b: u8, to: u8 },
    LookUp { index: u8, to: u8 },
}

impl Program {
    /// Compiles what `outputs` need of a valid graph. `keys` has the key of each category's value.
    pub fn compile(graph: &Graph, keys: &[impl AsRef<str>], outputs: &[NodeId]) -> Self {
        Self::compile_for_sizes(graph, keys, &[], outputs)
    }

    /// The same, for queries in which some sizes always have these values.
    pub fn compile_for_sizes(
        graph: &Graph,
        keys: &[impl AsRef<str>],
        fixed: &[Option<f64>],
        outputs: &[NodeId],
    ) -> Self {
        let mut known: Vec<Option<f64>> = Vec::with_capacity(graph.nodes.len());
        // For each node, the first one that is certain to have the same value.
        let mut source: Vec<NodeId> = Vec::with_capacity(graph.nodes.len());
        for (index, node) in graph.nodes.iter().enumerate() {
            known.push(constant_value(node, keys, fixed, &known));
            source
                .push(unchanged_operand(node, &known).map_or(index as NodeId, |operand| source[usize::from(operand)]));
        }
        let mut needed = vec![false; graph.nodes.len()];
        for &output in outputs {
            needed[usize::from(output)] = true;
        }
        let mut program = Self::default();
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let to = index as u8;
            match (needed[index], known[index], node) {
                (false, ..) => continue,
                (_, Some(value), _) => {
                    program.constants.push((to, value));
                    continue;
                }
                (_, _, Node::Size(size)) => program.sizes.push((to, usize::from(*size))),
                (_, _, &Node::Apply(operator, a, b)) => {
                    let [a, b] = [a, b].map(|operand| source[usize::from(operand)]);
                    program.steps.push(Step::Apply { operator, a: a as u8, b: b as u8, to });
                    (needed[usize::from(a)], needed[usize::from(b)]) = (true, true);
                    continue;
                }
                (_, _, Node::LookUp(table, operands)) => {
                    program.steps.push(Step::LookUp { index: program.look_ups.len() as u8, to });
                    program.look_ups.push((table.clone(), operands.clone()));
                }
                _ => {}
            }
            for operand in node.operands() {
                needed[usize::from(operand)] = true;
            }
        }
        program.steps.reverse();
        program
    }

    /// An output's value, if no query changes it.
    pub fn constant(&self, output: NodeId) -> Option<f64> {
        self.constants.iter().find(|(node, _)| NodeId::from(*node) == output).map(|&(_, value)| value)
    }

    /// Fills the registers of the outputs. `sizes` has one entry for each size column.
    #[inline(always)]
    pub fn run<const N: usize>(&self, sizes: &[[f64; N]], registers: &mut Registers<N>) {
        let values = &mut registers.0;
        for &(to, value) in &self.constants {
            values[usize::from(to)] = [value; N];
        }
        for &(to, size) in &self.sizes {
            values[usize::from(to)] = sizes[size];
        }
        for &step in &self.steps {
            match step {
                Step::Apply { operator, a, b, to } => {
                    let (a, b) = (&values[usize::from(a)], &values[usize::from(b)]);
                    // Each arm names its operator, so that its loop is compiled for that one alone.
                    values[usize::from(to)] = match operator {
                        Operator::Add => lane_by_lane(Operator::Add, a, b),
                        Operator::Sub => lane_by_lane(Operator::Sub, a, b),
                        Operator::Mul => lane_by_lane(Operator::Mul, a, b),
                        Operator::Div => lane_by_lane(Operator::Div, a, b),
                        Operator::Min => lane_by_lane(Operator::Min, a, b),
                        Operator::Max => lane_by_lane(Operator::Max, a, b),
                        Operator::Above => lane_by_lane(Operator::Above, a, b),
                        Operator::DivCeil => lane_by_lane(Operator::DivCeil, a, b),
                        Operator::Pow => lane_by_lane(Operator::Pow, a, b),
                    };
                }
                Step::LookUp { index, to } => {
                    let (table, operands) = &self.look_ups[usize::from(index)];
                    values[usize::from(to)] = std::array::from_fn(|lane| {
                        table.at(operands.iter().map(|&operand| values[usize::from(operand)][lane]))
                    });
                }
            }
        }
    }

    /// Runs one query.
    pub fn run_one(&self, sizes: &[f64]) -> impl Fn(NodeId) -> f64 + use<> {
        let mut registers = Registers::<1>::default();
        self.run(sizes.as_chunks().0, &mut registers);
        move |node| registers.get(node)[0]
    }
}

#[inline(always)]
fn lane_by_lane<const N: usize>(operator: Operator, a: &[f64; N], b: &[f64; N]) -> [f64; N] {
    let mut result = [0.0; N];
    for lane in 0..N {
        result[lane] = operator.apply(a[lane], b[lane]);
    }
    result
}

/// The operand of a node that only multiplies by 1 or adds 0, as what is left of a choice does.
fn unchanged_operand(node: &Node, known: &[Option<f64>]) -> Option<NodeId> {
    let &Node::Apply(operator, a, b) = node else { return None };
    match (operator, known[usize::from(a)], known[usize::from(b)]) {
        (Operator::Mul, _, Some(1.0)) | (Operator::Add | Operator::Sub, _, Some(0.0)) => Some(a),
        (Operator::Mul, Some(1.0), _) | (Operator::Add, Some(0.0), _) => Some(b),
        _ => None,
    }
}

/// Constant folding: a node's value, if the categories and the fixed sizes decide it.
fn constant_value(node: &Node, keys: &[impl AsRef<str>], fixed: &[Option<f64>], known: &[Option<f64>]) -> Option<f64> {
    let key = |category: &u16| keys.get(usize::from(*category)).map_or("", AsRef::as_ref);
    match node {
        Node::Constant(value) => Some(*value),
        Node::ByCategory { category, cases, otherwise } => {
            Some(cases.iter().find(|(test, _)| test.matches(key(category))).map_or(*otherwise, |case| case.1))
        }
        Node::NumberAfter { category, prefix } => {
            let rest = key(category).strip_prefix(prefix.as_str()).unwrap_or_default();
            let numbers = rest.split('_').filter_map(|part| part.parse::<f64>().ok());
            Some(numbers.into_iter().find(|number| number.is_finite()).unwrap_or(0.0))
        }
        Node::Apply(operator, a, b) => match (operator, known[usize::from(*a)], known[usize::from(*b)]) {
            (_, Some(a), Some(b)) => Some(operator.apply(a, b)),
            // Drops the side of a choice that these categories never take.
            (Operator::Mul, Some(0.0), _) | (Operator::Mul, _, Some(0.0)) => Some(0.0),
            _ => None,
        },
        Node::Size(size) => fixed.get(usize::from(*size)).copied().flatten(),
        Node::LookUp(..) => None,
    }
}
