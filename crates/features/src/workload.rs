//! An op bound to the columns of one table: all that a model file needs to count a query's work.
//!
//! These types are part of the model format (docs/model-format.md).

use crate::device::DataSheet;
use crate::graph::{Graph, NodeId};
use crate::program::Program;
use crate::text::level_key;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const MOST_SIZES: usize = 24;
pub const MOST_CATEGORIES: usize = 32;
pub const MOST_TERMS: usize = 12;
pub const MOST_HINTS: usize = 16;
pub const MOST_REGIMES: usize = 4;
/// Whole numbers are exact in an `f64` up to here.
pub const LARGEST_SIZE: f64 = 9_007_199_254_740_992.0;
/// The category that names the code that ran.
pub const KERNEL: &str = "kernel_source";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub categories: Vec<Category>,
    /// The last is the size axis, along which curves run.
    pub sizes: Vec<Size>,
    /// Columns that a query may carry and that change nothing.
    pub labels: Vec<String>,
    pub graph: Graph,
    pub terms: Vec<Term>,
    /// Further positive quantities that the learners see, such as tokens in a batch.
    pub hints: Vec<NodeId>,
    /// Gives an index into `regimes`.
    pub regime: NodeId,
    pub regimes: Vec<String>,
    pub aliases: Vec<Alias>,
    pub rules: Vec<Rule>,
    /// The width of the tiles along the size axis, if the kernel changes at their edges. Otherwise 0.
    pub tile: f64,
    /// Whether the trainer has to find the terms.
    pub generic: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Category {
    pub name: String,
    /// What a table without the column means.
    pub default: Option<String>,
}

/// One value of a category.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Level {
    pub key: String,
    pub spelling: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub name: String,
    /// What a table without the column means.
    pub default: Option<f64>,
    pub zero: Zero,
    pub whole: bool,
}

/// What a size of 0 means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Zero {
    Impossible,
    Nothing,
    /// No limit, as for a sliding window.
    Unlimited,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub name: String,
    pub unit: Unit,
    /// Stages run in turn, so their times add. Terms of one stage overlap.
    pub stage: u8,
    pub count: NodeId,
    /// For FLOPs: how many times faster than bfloat16 the dtype computes.
    pub rate: NodeId,
    /// Whether the kernel cannot avoid this work, so that the data sheet bounds its time.
    pub essential: bool,
    /// The expected cost: a multiple of the time at peak rate, or milliseconds for each step.
    pub typical: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Flops,
    Bytes,
    LinkBytes,
    Steps,
}

/// Another way to give a size. `value` reads the alias from that size's own place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    pub name: String,
    pub size: u16,
    pub value: NodeId,
}

/// A shape that cannot exist: one size above another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub smaller: u16,
    pub larger: u16,
}

impl Size {
    /// Stands for "no limit" on a log scale: past any window that is swept.
    const UNLIMITED: f64 = 1_048_576.0;

    /// A positive number that grows with the work, on whose logarithm distances are measured.
    #[inline(always)]
    pub fn magnitude(&self, value: f64) -> f64 {
        match self.zero {
            Zero::Nothing => value + 1.0,
            Zero::Unlimited if value == 0.0 => Self::UNLIMITED,
            _ => value,
        }
    }

    /// The value that has this magnitude.
    #[inline(always)]
    pub fn value(&self, magnitude: f64) -> f64 {
        match self.zero {
            Zero::Nothing => magnitude - 1.0,
            Zero::Unlimited if magnitude == Self::UNLIMITED => 0.0,
            _ => magnitude,
        }
    }

    #[inline(always)]
    pub fn accepts(&self, value: f64) -> bool {
        ((1e-12..=LARGEST_SIZE).contains(&value) || (value == 0.0 && self.zero != Zero::Impossible))
            && (!self.whole || value == (value as i64) as f64)
    }

    /// What `accepts` wants, for a message.
    pub fn expectation(&self) -> &'static str {
        match (self.whole, self.zero) {
            (true, Zero::Impossible) => "a whole number from 1 to 2^53",
            (true, _) => "a whole number from 0 to 2^53",
            (false, Zero::Impossible) => "a number above 0, up to 2^53",
            (false, _) => "a number from 0 to 2^53",
        }
    }
}

impl Term {
    /// Milliseconds for one unit of this work at the sheet's peak. Steps have none.
    pub fn ms_at_peak(&self, sheet: &DataSheet, rate: f64) -> Option<f64> {
        match self.unit {
            Unit::Flops => Some(1e3 / sheet.peak_flops_per_s(rate)),
            Unit::Bytes => Some(1e3 / sheet.memory_bytes_per_s),
            Unit::LinkBytes => Some(1e3 / sheet.link_bytes_per_s),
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

    /// The index of the size along which curves run.
    pub fn size_axis(&self) -> usize {
        self.sizes.len() - 1
    }

    /// The first rule that these sizes break.
    #[inline(always)]
    pub fn broken_rule(&self, sizes: &[f64]) -> Option<Rule> {
        self.rules.iter().copied().find(|rule| sizes[usize::from(rule.smaller)] > sizes[usize::from(rule.larger)])
    }

    /// Says why these sizes are impossible.
    pub fn describe(&self, rule: Rule, sizes: &[f64]) -> String {
        let [smaller, larger] = [rule.smaller, rule.larger].map(usize::from);
        let name = |size: usize| &self.sizes[size].name;
        format!("{} is {}, above {}, which is {}", name(smaller), sizes[smaller], name(larger), sizes[larger])
    }

    /// The program for the terms, the hints and the regime, given each category's level key.
    pub fn program(&self, levels: &[impl AsRef<str>]) -> Program {
        let counts = self.terms.iter().map(|term| term.count);
        let outputs: Vec<NodeId> = counts.chain(self.hints.iter().copied()).chain([self.regime]).collect();
        Program::compile(&self.graph, levels, &outputs)
    }

    /// For each term, milliseconds for one unit of its work at the sheet's peak, or 0 if it has none.
    pub fn ms_at_peak(&self, sheet: &DataSheet, levels: &[impl AsRef<str>]) -> Vec<f64> {
        let rates: Vec<NodeId> = self.terms.iter().map(|term| term.rate).collect();
        let value = Program::compile(&self.graph, levels, &rates).run_one(&vec![1.0; self.sizes.len()]);
        self.terms.iter().map(|term| term.ms_at_peak(sheet, value(term.rate)).unwrap_or(0.0)).collect()
    }

    /// As `ms_at_peak`, for the essential terms alone. The largest product of one of these and its
    /// term's count is the roofline.
    pub fn roofline_weights(&self, sheet: Option<&DataSheet>, levels: &[impl AsRef<str>]) -> Vec<f64> {
        let Some(sheet) = sheet else { return vec![0.0; self.terms.len()] };
        let peaks = self.ms_at_peak(sheet, levels).into_iter().zip(&self.terms);
        peaks.map(|(ms, term)| if term.essential { ms } else { 0.0 }).collect()
    }

    /// Each term's count for a configuration given as text. `None` if a size is missing.
    pub fn count(&self, configuration: &[(&str, &str)]) -> Option<BTreeMap<String, f64>> {
        let given = |name: &str| configuration.iter().find(|(column, _)| *column == name).map(|pair| pair.1);
        let levels: Vec<String> = (self.categories.iter())
            .map(|c| level_key(&c.name, given(&c.name).or(c.default.as_deref()).unwrap_or_default()))
            .collect();
        let sizes = self.sizes.iter().map(|size| given(&size.name).map_or(size.default, |text| text.parse().ok()));
        let value = self.program(&levels).run_one(&sizes.collect::<Option<Vec<f64>>>()?);
        Some(self.terms.iter().map(|term| (term.name.clone(), value(term.count))).collect())
    }

    /// Whether every index is in range and every list within its limit.
    pub fn is_sound(&self) -> bool {
        let terms = self.terms.iter().flat_map(|term| [term.count, term.rate]);
        let aliases = self.aliases.iter().map(|alias| alias.value);
        let mut nodes = terms.chain(aliases).chain(self.hints.iter().copied()).chain([self.regime]);
        let rules = self.rules.iter().flat_map(|rule| [rule.smaller, rule.larger]);
        let mut sizes = rules.chain(self.aliases.iter().map(|alias| alias.size));
        (1..=MOST_SIZES).contains(&self.sizes.len())
            && self.categories.len() <= MOST_CATEGORIES
            && self.terms.len() <= MOST_TERMS
            && self.hints.len() <= MOST_HINTS
            && (1..=MOST_REGIMES).contains(&self.regimes.len())
            && self.terms.iter().all(|term| term.typical > 0.0 && term.typical.is_finite())
            && self.terms.is_sorted_by_key(|term| term.stage)
            && self.graph.is_sound(self.sizes.len(), self.categories.len())
            && nodes.all(|node| usize::from(node) < self.graph.nodes.len())
            && sizes.all(|size| usize::from(size) < self.sizes.len())
    }
}
