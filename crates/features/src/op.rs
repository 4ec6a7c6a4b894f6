//! How an op file describes a kind of kernel.

use crate::device::DataSheet;
use crate::expr::Expr;
use crate::graph::Graph;
use crate::workload::{Alias, Category, Rule, Size, Term, Unit, Workload, Zero};
use std::collections::BTreeMap;

/// Reads a row's cell by column name, as a level key. `None` if the row has no such cell.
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

/// What a table holds, latencies aside.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The distinct values of each numeric column, ascending.
    pub sizes: BTreeMap<String, Vec<f64>>,
    /// The distinct level keys of each other column.
    pub categories: BTreeMap<String, Vec<String>>,
    pub sheet: Option<DataSheet>,
}

/// One count of work, before it is bound to a table.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    name: String,
    unit: Unit,
    count: Expr,
    rate: Expr,
    essential: bool,
    typical: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Definition {
    categories: Vec<Category>,
    sizes: Vec<Size>,
    labels: Vec<&'static str>,
    optional: Vec<&'static str>,
    stages: Vec<Vec<Work>>,
    hints: Vec<Expr>,
    regime: Option<(Expr, Vec<&'static str>)>,
    aliases: Vec<(&'static str, &'static str, Expr)>,
    rules: Vec<(&'static str, &'static str)>,
    tile: f64,
}

impl Op {
    /// Binds the op to a table. Columns that it doesn't know stay as features.
    pub fn workload(&self, observed: &Observed) -> Workload {
        (self.define)(observed).bind(observed)
    }
}

impl Observed {
    pub(crate) fn multiprocessors(&self) -> f64 {
        self.sheet.unwrap_or(DataSheet::TYPICAL).multiprocessors
    }

    pub(crate) fn values(&self, column: &str) -> &[f64] {
        self.sizes.get(column).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn size(&self, name: &str) -> Size {
        let whole = self.values(name).iter().all(|value| value.fract() == 0.0);
        let zero = if self.values(name).contains(&0.0) { Zero::Nothing } else { Zero::Impossible };
        Size { name: name.to_owned(), default: None, zero, whole }
    }

    fn has(&self, column: &str) -> bool {
        self.sizes.contains_key(column) || self.categories.contains_key(column)
    }
}

impl Work {
    fn new(name: &str, unit: Unit, count: Expr, typical: f64) -> Self {
        Self { name: name.to_owned(), unit, count, rate: 1.0.into(), essential: unit != Unit::Steps, typical }
    }

    /// Good kernels reach about 70% of peak arithmetic.
    pub(crate) fn flops(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::Flops, count, 1.4)
    }

    /// Good kernels reach about 80% of peak bandwidth.
    pub(crate) fn bytes(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::Bytes, count, 1.25)
    }

    pub(crate) fn link_bytes(name: &str, count: Expr) -> Self {
        Self::new(name, Unit::LinkBytes, count, 1.25)
    }

    /// Work that waits on latency, not on a peak rate.
    pub(crate) fn steps(name: &str, count: Expr, typical_ms: f64) -> Self {
        Self::new(name, Unit::Steps, count, typical_ms)
    }

    pub(crate) fn at_rate(self, rate: impl Into<Expr>) -> Self {
        Self { rate: rate.into(), ..self }
    }

    /// Marks work that a kernel may do less of: padding, or reads that a cache can serve.
    pub(crate) fn avoidable(self, typical_share: f64) -> Self {
        Self { essential: false, typical: self.typical * typical_share, ..self }
    }
}

impl Definition {
    /// Sizes that every table has, outermost first. The last one declared is the size axis.
    pub(crate) fn sizes<const N: usize>(mut self, names: [&str; N]) -> Self {
        let size = |name: &str| Size { name: name.to_owned(), default: None, zero: Zero::Impossible, whole: true };
        self.sizes.extend(names.map(size));
        self
    }

    pub(crate) fn size(mut self, size: Size) -> Self {
        self.sizes.push(size);
        self
    }

    pub(crate) fn size_with(self, name: &str, zero: Zero, default: Option<f64>) -> Self {
        self.size(Size { name: name.to_owned(), default, zero, whole: true })
    }

    pub(crate) fn category(mut self, name: &str, default: Option<&str>) -> Self {
        self.categories.push(Category { name: name.to_owned(), default: default.map(str::to_owned) });
        self
    }

    /// Columns that change nothing.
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

    pub(crate) fn hints(mut self, hints: impl IntoIterator<Item = Expr>) -> Self {
        self.hints.extend(hints);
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

    pub(crate) fn at_most(mut self, smaller: &'static str, larger: &'static str) -> Self {
        self.rules.push((smaller, larger));
        self
    }

    pub(crate) fn bind(mut self, observed: &Observed) -> Workload {
        self.labels.extend(self.optional.iter().filter(|name| !observed.has(name)));
        let unknown = |name: &&String| {
            !self.labels.contains(&name.as_str())
                && self.sizes.iter().all(|size| size.name != **name)
                && self.categories.iter().all(|category| category.name != **name)
        };
        let more_sizes = observed.sizes.keys().filter(unknown).map(|name| observed.size(name));
        let sizes: Vec<Size> = more_sizes.chain(self.sizes.iter().cloned()).collect();
        let more_categories = observed.categories.keys().filter(unknown);
        let more_categories = more_categories.map(|name| Category { name: name.clone(), default: None });
        let categories: Vec<Category> = self.categories.iter().cloned().chain(more_categories).collect();
        let labels = self.labels.iter().map(|&label| label.to_owned()).collect();
        self.compile(sizes, categories, labels)
    }

    pub(crate) fn compile(self, sizes: Vec<Size>, categories: Vec<Category>, labels: Vec<String>) -> Workload {
        let size_names: Vec<&str> = sizes.iter().map(|size| size.name.as_str()).collect();
        let category_names: Vec<&str> = categories.iter().map(|category| category.name.as_str()).collect();
        let place = |name: &str| size_names.iter().position(|size| *size == name).map_or(u16::MAX, |i| i as u16);
        let mut graph = Graph::default();
        let mut add = |expr: &Expr| graph.add(expr, &size_names, &category_names);

        let staged = (0u8..).zip(self.stages).flat_map(|(stage, work)| work.into_iter().map(move |work| (stage, work)));
        let terms = staged.map(|(stage, Work { name, unit, count, rate, essential, typical })| Term {
            name,
            unit,
            stage,
            count: add(&count),
            rate: add(&rate),
            essential,
            typical,
        });
        let terms = terms.collect();
        let hints = self.hints.iter().map(&mut add).collect();
        let (regime, regimes) = self.regime.unwrap_or((0.0.into(), vec!["all shapes"]));
        let regime = add(&regime);
        let aliases = (self.aliases.iter())
            .map(|(name, column, value)| Alias { name: (*name).to_owned(), size: place(column), value: add(value) })
            .collect();
        let rules = self.rules.iter().map(|(smaller, larger)| Rule { smaller: place(smaller), larger: place(larger) });
        let rules = rules.collect();
        let regimes = regimes.into_iter().map(str::to_owned).collect();
        Workload {
            categories,
            sizes,
            labels,
            graph,
            terms,
            hints,
            regime,
            regimes,
            aliases,
            rules,
            tile: self.tile,
            generic: false,
        }
    }
}
