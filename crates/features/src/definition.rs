//! How an op file describes a kind of kernel.

use crate::columns::{Category, Size, SizeKind, Zero};
use crate::device::Peak;
use crate::expr::Expr;
use crate::graph::{Graph, column_index};
use crate::observed::Observed;
use crate::workload::{Alias, Rule, Term, Unit, Workload};

/// Gives the key of a row's cell by its column's name, or `None` if the row has no such cell.
pub type Cells<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A kind of kernel that has work terms of its own.
#[derive(Debug)]
pub struct Op {
    pub name: &'static str,
    /// What a row times, and what it leaves out.
    pub summary: &'static str,
    /// The values of `op_name` under which its rows appear.
    pub op_names: &'static [&'static str],
    /// Tells its rows from those of other ops with the same `op_name`.
    pub recognises: fn(Cells) -> bool,
    pub(crate) define: fn(&Observed) -> Definition,
}

/// One work term, before it is bound to a table.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    name: String,
    unit: Unit,
    count: Expr,
    peak: Expr,
    essential: bool,
    prior_cost: f64,
}

/// An op's columns and work terms. Each method adds something, and returns the definition.
#[derive(Clone, Debug, Default)]
pub(crate) struct Definition {
    categories: Vec<Category>,
    sizes: Vec<Size>,
    labels: Vec<&'static str>,
    optional: Vec<&'static str>,
    stages: Vec<Vec<Work>>,
    derived_features: Vec<Expr>,
    regime: Option<(Expr, Vec<&'static str>)>,
    aliases: Vec<(&'static str, &'static str, Expr)>,
    rules: Vec<(&'static str, &'static str)>,
    tile: f64,
    may_cost_nothing: bool,
}

impl Op {
    /// Binds the op to a table. Columns that it doesn't know stay as features.
    pub fn workload(&self, observed: &Observed) -> Workload {
        (self.define)(observed).bind(observed)
    }

    pub fn has_category(&self, column: &str) -> bool {
        (self.define)(&Observed::no_table()).categories.iter().any(|category| category.name == column)
    }

    /// The columns that it expects to change nothing.
    pub fn labels(&self) -> Vec<&'static str> {
        (self.define)(&Observed::no_table()).labels
    }
}

impl Work {
    fn new(name: &str, unit: Unit, count: Expr, prior_cost: f64) -> Self {
        Self {
            name: name.to_owned(),
            unit,
            count,
            peak: Peak::Bfloat16.into(),
            essential: unit != Unit::Steps,
            prior_cost,
        }
    }

    /// Arithmetic. Good kernels reach about 70% of the peak.
    pub(crate) fn flops(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::Flops, count, 1.4)
    }

    /// Memory traffic. Good kernels reach about 80% of the peak.
    pub(crate) fn bytes(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::Bytes, count, 1.25)
    }

    /// Traffic between the GPUs of a node.
    pub(crate) fn link_bytes(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::LinkBytes, count, 1.25)
    }

    /// Traffic that leaves the node.
    pub(crate) fn network_bytes(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::NetworkBytes, count, 1.25)
    }

    /// Work that waits on latency, not on a peak rate. The fit starts from `prior_ms` for each step.
    pub(crate) fn steps(name: &str, count: Expr, prior_ms: f64) -> Self {
        Self::new(name, Unit::Steps, count, prior_ms)
    }

    /// Says which [`Peak`] these FLOPs run at, if not bfloat16's.
    pub(crate) fn at_peak(self, peak: impl Into<Expr>) -> Self {
        Self { peak: peak.into(), ..self }
    }

    /// Says that kernels typically take this many times longer over it than good ones do over plain work.
    pub(crate) fn slowed(self, factor: f64) -> Self {
        Self { prior_cost: self.prior_cost * factor, ..self }
    }

    /// Marks work that a kernel may do less of, such as padding or reads that a cache can serve. It is
    /// then no part of the roofline, and its prior cost is multiplied by `factor`.
    pub(crate) fn avoidable(self, factor: f64) -> Self {
        Self { essential: false, ..self.slowed(factor) }
    }
}

impl Definition {
    /// Sizes that every table has. The last size that an op declares is its size axis: the one along
    /// which people sweep and extrapolate.
    pub(crate) fn sizes<const N: usize>(mut self, kind: SizeKind, names: [&str; N]) -> Self {
        self.sizes.extend(names.map(|name| Size::new(name, kind)));
        self
    }

    pub(crate) fn size(mut self, size: Size) -> Self {
        self.sizes.push(size);
        self
    }

    /// A size that may be 0, or that a table may lack if it has a `default`.
    pub(crate) fn size_with(self, kind: SizeKind, name: &str, zero: Zero, default: Option<f64>) -> Self {
        self.size(Size { default, zero, ..Size::new(name, kind) })
    }

    /// A size that may be 0 or a fraction, as a variance may.
    pub(crate) fn amount(self, name: &str) -> Self {
        self.size(Size { zero: Zero::Nothing, whole: false, ..Size::new(name, SizeKind::Length) })
    }

    /// A text column. A table may lack it if it has a `default`.
    pub(crate) fn category(mut self, name: &str, default: Option<&str>) -> Self {
        self.categories.push(Category { name: name.to_owned(), default: default.map(str::to_owned) });
        self
    }

    /// Columns that change nothing. Where a table's rows show otherwise, they are features.
    pub(crate) fn labels<const N: usize>(mut self, names: [&'static str; N]) -> Self {
        self.labels.extend(names);
        self
    }

    /// Columns that are features where a table has them, and labels where it doesn't.
    pub(crate) fn optional<const N: usize>(mut self, names: [&'static str; N]) -> Self {
        self.optional.extend(names);
        self
    }

    /// Work that overlaps, and that runs after the earlier stages.
    pub(crate) fn stage(mut self, work: impl IntoIterator<Item = Work>) -> Self {
        self.stages.push(work.into_iter().collect());
        self
    }

    /// Positive quantities that help the residual models, such as the tokens in a batch.
    pub(crate) fn derived_features(mut self, features: impl IntoIterator<Item = Expr>) -> Self {
        self.derived_features.extend(features);
        self
    }

    /// Ranges of shapes that run different algorithms, and so get weights of their own.
    pub(crate) fn regimes<const N: usize>(mut self, index: Expr, names: [&'static str; N]) -> Self {
        self.regime = Some((index, names.to_vec()));
        self
    }

    /// Lets a query give `column` as `name`. In `value`, `column` stands for what was given.
    pub(crate) fn alias(mut self, name: &'static str, column: &'static str, value: Expr) -> Self {
        self.aliases.push((name, column, value));
        self
    }

    /// Says that a real step can lie at each multiple of this width along the size axis.
    pub(crate) fn tiled(self, tile: f64) -> Self {
        Self { tile, ..self }
    }

    /// Says that a latency of zero is no failed measurement.
    pub(crate) fn may_cost_nothing(self) -> Self {
        Self { may_cost_nothing: true, ..self }
    }

    /// Refuses a configuration in which one size is above another.
    pub(crate) fn at_most(mut self, smaller: &'static str, larger: &'static str) -> Self {
        self.rules.push((smaller, larger));
        self
    }

    /// Adds the table's further columns: sizes before the declared ones, and categories after them.
    pub(crate) fn bind(mut self, observed: &Observed) -> Workload {
        self.labels.extend(&self.optional);
        self.labels.retain(|name| !observed.has(name));
        let mut sizes = Vec::new();
        for name in observed.sizes.keys().filter(|name| !self.declares(name)) {
            sizes.push(observed.size(name, SizeKind::Shape));
        }
        sizes.extend(self.sizes.iter().cloned());
        let mut categories = self.categories.clone();
        for name in observed.categories.keys().filter(|name| !self.declares(name)) {
            categories.push(Category { name: name.clone(), default: None });
        }
        let labels = self.labels.iter().map(|&label| label.to_owned()).collect();
        self.compile(sizes, categories, labels)
    }

    fn declares(&self, column: &str) -> bool {
        self.sizes.iter().any(|size| size.name == column)
            || self.categories.iter().any(|category| category.name == column)
    }

    /// Turns the expressions into one graph over these columns.
    pub(crate) fn compile(self, sizes: Vec<Size>, categories: Vec<Category>, labels: Vec<String>) -> Workload {
        let size_names: Vec<&str> = sizes.iter().map(|size| size.name.as_str()).collect();
        let category_names: Vec<&str> = categories.iter().map(|category| category.name.as_str()).collect();
        let index_of = |name: &str| column_index(&size_names, name);
        let mut graph = Graph::default();
        let mut add = |expr: &Expr| graph.add(expr, &size_names, &category_names);

        let mut terms = Vec::new();
        for (stage, stage_work) in (0u8..).zip(self.stages) {
            for Work { name, unit, count, peak, essential, prior_cost } in stage_work {
                terms.push(Term { name, unit, stage, count: add(&count), peak: add(&peak), essential, prior_cost });
            }
        }
        let derived_features = self.derived_features.iter().map(&mut add).collect();
        let (regime, regime_names) = self.regime.unwrap_or((0.0.into(), vec!["all shapes"]));
        let regime = add(&regime);
        let mut aliases = Vec::new();
        for (name, column, value) in self.aliases {
            aliases.push(Alias { name: name.to_owned(), size: index_of(column), value: add(&value) });
        }
        let mut rules = Vec::new();
        for (smaller, larger) in self.rules {
            rules.push(Rule { smaller: index_of(smaller), larger: index_of(larger) });
        }
        Workload {
            categories,
            sizes,
            labels,
            graph,
            terms,
            derived_features,
            regime,
            regimes: regime_names.into_iter().map(str::to_owned).collect(),
            aliases,
            rules,
            tile: self.tile,
            generic: false,
            may_cost_nothing: self.may_cost_nothing,
        }
    }
}
