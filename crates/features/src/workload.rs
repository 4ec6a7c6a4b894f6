//! An op bound to the columns of one table: all that a model needs to count a query's work.

use crate::columns::{Category, MAX_SIZE, Size, Zero};
use crate::device::{DataSheet, Peak};
use crate::graph::{Graph, NodeId};
use crate::names::value_key;
use crate::program::Program;
use crate::validation::{FailedCheck, ensure};
use std::collections::BTreeMap;

// A query keeps its values in arrays of these lengths, so that it never allocates.
pub const MAX_SIZES: usize = 24;
pub const MAX_CATEGORIES: usize = 32;
pub const MAX_TERMS: usize = 12;
pub const MAX_DERIVED_FEATURES: usize = 16;
pub const MAX_REGIMES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub categories: Vec<Category>,
    /// The last is the size axis, along which curves run.
    pub sizes: Vec<Size>,
    /// Columns that a query may carry and that change nothing.
    pub labels: Vec<String>,
    pub graph: Graph,
    /// Sorted by stage.
    pub terms: Vec<Term>,
    /// Further positive quantities that the residual models see, such as the tokens in a batch.
    pub derived_features: Vec<NodeId>,
    /// Gives an index into `regimes`.
    pub regime: NodeId,
    pub regimes: Vec<String>,
    pub aliases: Vec<Alias>,
    pub rules: Vec<Rule>,
    /// The width of the tiles along the size axis, if the kernel changes at their edges. Otherwise 0.
    pub tile: f64,
    /// Whether the trainer has to find the terms.
    pub generic: bool,
    /// Whether a latency of zero says that there was no work. Otherwise it is a failed measurement.
    pub may_cost_nothing: bool,
}

/// One count of work, such as the FLOPs of a matrix product.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub name: String,
    pub unit: Unit,
    /// Stages run in turn, so their times add. Terms of one stage overlap.
    pub stage: u8,
    pub count: NodeId,
    /// For FLOPs: the code of the [`Peak`] that they run at.
    pub peak: NodeId,
    /// Whether the kernel cannot avoid this work, so that the data sheet bounds its time.
    pub essential: bool,
    /// The cost expected before any fit: a multiple of the time at peak rate, or milliseconds for each step.
    pub prior_cost: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Flops,
    Bytes,
    LinkBytes,
    NetworkBytes,
    Steps,
}

/// Another way to give a size. Where `value` reads that size, it finds the alias's number.
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: String,
    pub size: u16,
    pub value: NodeId,
}

/// A shape that cannot exist: one size above another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub smaller: u16,
    pub larger: u16,
}

impl Term {
    /// Milliseconds for one unit of this work at the sheet's peak. Steps have no peak.
    fn ms_at_peak(&self, sheet: &DataSheet, peak: Peak) -> Option<f64> {
        match self.unit {
            Unit::Flops => Some(1e3 / sheet.flops_per_s(peak)),
            Unit::Bytes => Some(1e3 / sheet.memory_bytes_per_s),
            Unit::LinkBytes => Some(1e3 / sheet.link_bytes_per_s),
            Unit::NetworkBytes => Some(1e3 / sheet.network_bytes_per_s),
            Unit::Steps => None,
        }
    }
}

impl Workload {
    pub fn size_index(&self, name: &str) -> Option<usize> {
        self.sizes.iter().position(|size| size.name == name)
    }

    pub fn category_index(&self, name: &str) -> Option<usize> {
        self.categories.iter().position(|category| category.name == name)
    }

    pub fn alias(&self, name: &str) -> Option<&Alias> {
        self.aliases.iter().find(|alias| alias.name == name)
    }

    /// The index of the size that a column gives, by its own name or an alias.
    pub fn size_given_by(&self, column: &str) -> Option<usize> {
        self.size_index(column).or_else(|| self.alias(column).map(|alias| alias.size.into()))
    }

    /// The index of the size along which curves run.
    pub fn size_axis(&self) -> usize {
        self.sizes.len() - 1
    }

    /// The magnitude of each of these sizes.
    pub fn magnitudes(&self, sizes: &[f64]) -> Vec<f64> {
        self.sizes.iter().zip(sizes).map(|(size, &value)| size.magnitude(value)).collect()
    }

    /// The first rule that these sizes break.
    #[inline(always)]
    pub fn broken_rule(&self, sizes: &[f64]) -> Option<Rule> {
        self.rules.iter().copied().find(|rule| sizes[usize::from(rule.smaller)] > sizes[usize::from(rule.larger)])
    }

    /// Whether some work term depends on this size.
    pub fn has_term_in(&self, size: usize) -> bool {
        self.graph.reads_size(self.terms.iter().map(|term| term.count), size)
    }

    /// The program for the terms, the derived features and the regime, given each category's key.
    pub fn program(&self, keys: &[impl AsRef<str>]) -> Program {
        self.program_for_sizes(keys, &[])
    }

    /// The same, for queries in which some sizes always have these values.
    pub fn program_for_sizes(&self, keys: &[impl AsRef<str>], fixed: &[Option<f64>]) -> Program {
        let mut outputs: Vec<NodeId> = self.terms.iter().map(|term| term.count).collect();
        outputs.extend(&self.derived_features);
        outputs.push(self.regime);
        Program::compile_for_sizes(&self.graph, keys, fixed, &outputs)
    }

    /// For each term, milliseconds for one unit of its work at the sheet's peak, if it has one.
    fn ms_at_peak(&self, sheet: &DataSheet, keys: &[impl AsRef<str>]) -> Vec<Option<f64>> {
        let codes: Vec<NodeId> = self.terms.iter().map(|term| term.peak).collect();
        let value = Program::compile(&self.graph, keys, &codes).run_one(&vec![1.0; self.sizes.len()]);
        self.terms.iter().map(|term| term.ms_at_peak(sheet, Peak::of_code(value(term.peak)))).collect()
    }

    /// For each term, the milliseconds that one unit is expected to take before any fit.
    pub fn prior_ms_per_unit(&self, sheet: &DataSheet, keys: &[impl AsRef<str>]) -> Vec<f64> {
        let peaks = self.ms_at_peak(sheet, keys);
        self.terms.iter().zip(peaks).map(|(term, ms)| term.prior_cost * ms.unwrap_or(1.0)).collect()
    }

    /// For each essential term, the milliseconds for one unit at the sheet's peak, and 0 for the others.
    /// The largest product of one of these and its term's count is the roofline.
    pub fn roofline_weights(&self, sheet: Option<&DataSheet>, keys: &[impl AsRef<str>]) -> Vec<f64> {
        let Some(sheet) = sheet else { return vec![0.0; self.terms.len()] };
        let peaks = self.ms_at_peak(sheet, keys);
        self.terms.iter().zip(peaks).map(|(term, ms)| ms.filter(|_| term.essential).unwrap_or(0.0)).collect()
    }

    /// Each term's count for a configuration given as text. `None` if a size is missing.
    pub fn count(&self, configuration: &[(&str, &str)]) -> Option<BTreeMap<String, f64>> {
        let given = |name: &str| configuration.iter().find(|(column, _)| *column == name).map(|pair| pair.1);
        let mut keys = Vec::new();
        for category in &self.categories {
            let value = given(&category.name).or(category.default.as_deref());
            keys.push(value_key(&category.name, value.unwrap_or_default()));
        }
        let mut sizes = Vec::new();
        for size in &self.sizes {
            sizes.push(given(&size.name).map_or(size.default, |text| text.parse().ok())?);
        }
        let value = self.program(&keys).run_one(&sizes);
        Some(self.terms.iter().map(|term| (term.name.clone(), value(term.count))).collect())
    }

    /// Checks that every index is in range, and every list within its limit.
    pub fn validate(&self) -> Result<(), FailedCheck> {
        ensure((1..=MAX_SIZES).contains(&self.sizes.len()), "there are 1 to 24 sizes")?;
        ensure(self.categories.len() <= MAX_CATEGORIES, "there are at most 32 categories")?;
        ensure(self.terms.len() <= MAX_TERMS, "there are at most 12 work terms")?;
        ensure(self.derived_features.len() <= MAX_DERIVED_FEATURES, "there are at most 16 derived features")?;
        ensure((1..=MAX_REGIMES).contains(&self.regimes.len()), "there are 1 to 4 regimes")?;
        ensure(self.terms.is_sorted_by_key(|term| term.stage), "terms are in the order of their stages")?;
        ensure((0.0..=MAX_SIZE).contains(&self.tile), "the tile's width is a size")?;
        self.graph.validate(self.sizes.len(), self.categories.len())?;

        let is_node = |node: NodeId| usize::from(node) < self.graph.nodes.len();
        let is_size = |size: u16| usize::from(size) < self.sizes.len();
        for size in &self.sizes {
            if let Zero::Unlimited { magnitude } = size.zero {
                ensure((1.0..=MAX_SIZE).contains(&magnitude), "the magnitude of no limit is a size")?;
            }
        }
        for term in &self.terms {
            ensure(term.prior_cost > 0.0 && term.prior_cost.is_finite(), "a term's prior cost is positive")?;
            ensure(is_node(term.count) && is_node(term.peak), "a term reads nodes of the graph")?;
        }
        for alias in &self.aliases {
            ensure(is_size(alias.size) && is_node(alias.value), "an alias gives one of the sizes")?;
        }
        for rule in &self.rules {
            ensure(is_size(rule.smaller) && is_size(rule.larger), "a rule compares two of the sizes")?;
        }
        ensure(self.derived_features.iter().copied().all(is_node), "a derived feature is a node of the graph")?;
        ensure(is_node(self.regime), "the regime is a node of the graph")
    }
}
