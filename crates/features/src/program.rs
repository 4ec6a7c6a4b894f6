//! A graph compiled for one choice of categories, so that a query computes only what its sizes change.

use crate::expr::Operator;
use crate::graph::{Graph, MAX_NODES, Node, NodeId};
use crate::lookup_table::LookupTable;
use tinyvec::TinyVec;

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

/// Its lists need the heap only for the largest ops.
#[derive(Clone, Debug, Default)]
pub struct Program {
    constants: TinyVec<[(u8, f64); 24]>,
    sizes: TinyVec<[(u8, u16); 4]>,
    steps: TinyVec<[Step; 24]>,
    /// Those of all the steps, in order. One list takes fewer cache lines than one for each.
    operands: TinyVec<[Operands; 32]>,
    look_ups: Vec<(LookupTable, Vec<NodeId>)>,
}

#[derive(Clone, Debug)]
enum Step {
    /// One operator, several times over.
    Apply {
        operator: Operator,
        uses: u8,
    },
    LookUp {
        index: u8,
        to: u8,
    },
}

/// Fills the unused slots of a program's list.
impl Default for Step {
    fn default() -> Self {
        Self::Apply { operator: Operator::Add, uses: 0 }
    }
}

/// The registers of one use of an operator. Four bytes make a loop over them cheaper to set up than three.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(4))]
struct Operands {
    a: u8,
    b: u8,
    to: u8,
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
        let (mut program, mut computed) = (Self::default(), Vec::new());
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let to = index as u8;
            let node = match (needed[index], known[index], node) {
                (false, ..) => continue,
                (_, Some(value), _) => {
                    program.constants.push((to, value));
                    continue;
                }
                (_, _, Node::Size(size)) => {
                    program.sizes.push((to, *size));
                    continue;
                }
                (_, _, &Node::Apply(operator, a, b)) => {
                    Node::Apply(operator, source[usize::from(a)], source[usize::from(b)])
                }
                (_, _, other) => other.clone(),
            };
            for operand in node.operands() {
                needed[usize::from(operand)] = true;
            }
            computed.push((to, node));
        }
        computed.reverse();
        sort_by_depth(&mut computed);
        for (to, node) in computed {
            program.push(to, node);
        }
        program
    }

    /// Adds the step that computes a node. Neighbours that have the same operator share one step.
    fn push(&mut self, to: u8, node: Node) {
        match node {
            Node::Apply(operator, a, b) => {
                self.operands.push(Operands { a: a as u8, b: b as u8, to });
                match self.steps.last_mut() {
                    Some(Step::Apply { operator: last, uses }) if *last == operator => *uses += 1,
                    _ => self.steps.push(Step::Apply { operator, uses: 1 }),
                }
            }
            Node::LookUp(table, operands) => {
                self.steps.push(Step::LookUp { index: self.look_ups.len() as u8, to });
                self.look_ups.push((table, operands));
            }
            _ => {}
        }
    }

    /// An output's value, if no query changes it.
    pub fn constant(&self, output: NodeId) -> Option<f64> {
        self.constants.iter().find(|(node, _)| NodeId::from(*node) == output).map(|&(_, value)| value)
    }

    /// Fills the registers of the outputs. `sizes` has one entry for each size column.
    #[inline(always)]
    pub fn run<const N: usize>(&self, sizes: &[[f64; N]], registers: &mut Registers<N>) {
        let values = &mut registers.0;
        for &(to, value) in &self.constants[..] {
            values[usize::from(to)] = [value; N];
        }
        for &(to, size) in &self.sizes {
            values[usize::from(to)] = sizes[usize::from(size)];
        }
        let mut left = &self.operands[..];
        for step in &self.steps {
            match *step {
                Step::Apply { operator, uses } => {
                    let operands;
                    (operands, left) = left.split_at(uses.into());
                    // Each arm names its operator, so that its loop is compiled for that one alone.
                    match operator {
                        Operator::Add => apply(Operator::Add, operands, values),
                        Operator::Sub => apply(Operator::Sub, operands, values),
                        Operator::Mul => apply(Operator::Mul, operands, values),
                        Operator::Div => apply(Operator::Div, operands, values),
                        Operator::Min => apply(Operator::Min, operands, values),
                        Operator::Max => apply(Operator::Max, operands, values),
                        Operator::Above => apply(Operator::Above, operands, values),
                        Operator::DivCeil => apply(Operator::DivCeil, operands, values),
                        Operator::Pow => apply(Operator::Pow, operands, values),
                    }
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
fn apply<const N: usize>(operator: Operator, registers: &[Operands], values: &mut [[f64; N]; MAX_NODES]) {
    for &Operands { a, b, to } in registers {
        let (a, b, mut result) = (&values[usize::from(a)], &values[usize::from(b)], [0.0; N]);
        for lane in 0..N {
            result[lane] = operator.apply(a[lane], b[lane]);
        }
        values[usize::from(to)] = result;
    }
}

/// Orders nodes by their depth, so that neighbours don't wait for each other, and then by their operator. Each comes
/// with its register, and after the nodes that it reads.
fn sort_by_depth(nodes: &mut [(u8, Node)]) {
    let mut depths = [0; MAX_NODES];
    for (to, node) in nodes.iter() {
        let deepest = node.operands().iter().map(|&operand| depths[usize::from(operand)]).max();
        depths[usize::from(*to)] = 1 + deepest.unwrap_or(0);
    }
    nodes.sort_by_key(|(to, node)| {
        let operator = if let Node::Apply(operator, ..) = node { Some(*operator as u8) } else { None };
        (depths[usize::from(*to)], operator)
    });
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

#[test]
fn a_program_gives_what_its_graph_gives_node_by_node() {
    use Operator::*;
    use rand::{Rng, SeedableRng, seq::SliceRandom};
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(5);
    for _ in 0..200 {
        let sizes = [rng.gen_range(1.0..9.0), rng.gen_range(1.0..9.0)];
        let mut nodes = vec![Node::Size(0), Node::Size(1), Node::Constant(1.0), Node::Constant(3.0)];
        let mut values = vec![sizes[0], sizes[1], 1.0, 3.0];
        while nodes.len() < 60 {
            let operator = *[Add, Sub, Mul, Div, Min, Max, Above, DivCeil, Pow].choose(&mut rng).unwrap();
            let (a, b) = (rng.gen_range(0..nodes.len()), rng.gen_range(0..nodes.len()));
            let value = operator.apply(values[a], values[b]);
            if value.is_finite() {
                nodes.push(Node::Apply(operator, a as NodeId, b as NodeId));
                values.push(value);
            }
        }
        let outputs: Vec<NodeId> = (0..60).filter(|_| rng.gen_bool(0.2)).collect();
        let fixed = [rng.gen_bool(0.5).then_some(sizes[0])];
        let value = Program::compile_for_sizes(&Graph { nodes }, &[""; 0], &fixed, &outputs).run_one(&sizes);
        for output in outputs {
            assert_eq!(value(output), values[usize::from(output)]);
        }
    }
}
