//! The work terms that the generic op can have: products of sizes, each of which may saturate or be a sum.

use crate::columns::{Size, Zero};
use crate::expr::{Expr, size};

/// Stands for no limit. No size of a kernel is larger.
const UNLIMITED: f64 = 1e12;

/// One factor of a product. Sizes are indices into a workload's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Factor {
    pub size: usize,
    /// A second size that is added to it, as cached tokens are to new ones.
    pub plus: Option<usize>,
    pub shape: FactorShape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FactorShape {
    Plain,
    /// It stops growing at a constant, as the tokens that a top-k keeps do.
    AtMost(u64),
    /// It stops growing at another size, such as a window. If that size is 0, there is no limit.
    AtMostSize(usize),
    /// It starts to count only past a constant, as a batch that doesn't yet fill the GPU does.
    AtLeast(u64),
    /// It divides. A size of 0 then counts as 1.
    Inverse,
}

/// Its factors are sorted. With none, it is the constant 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Product(Vec<Factor>);

impl Factor {
    pub fn new(size: usize, shape: FactorShape) -> Self {
        Self { size, plus: None, shape }
    }

    pub fn reads(&self, size: usize) -> bool {
        self.size == size || self.plus == Some(size)
    }

    pub fn value(&self, sizes: &[f64]) -> f64 {
        let base = sizes[self.size] + self.plus.map_or(0.0, |other| sizes[other]);
        match self.shape {
            FactorShape::Plain => base,
            FactorShape::AtMost(limit) => base.min(limit as f64),
            FactorShape::AtMostSize(limit) if sizes[limit] == 0.0 => base,
            FactorShape::AtMostSize(limit) => base.min(sizes[limit]),
            FactorShape::AtLeast(least) => base.max(least as f64),
            FactorShape::Inverse if base == 0.0 => 1.0,
            FactorShape::Inverse => 1.0 / base,
        }
    }

    fn expression(&self, columns: &[Size]) -> Expr {
        let column = |index: usize| size(&columns[index].name);
        let base = self.plus.into_iter().fold(column(self.size), |sum, other| sum + column(other));
        let is_zero = |value: &Expr| 1.0 - value.above(0.0);
        match self.shape {
            FactorShape::Plain => base,
            FactorShape::AtMost(limit) => base.min(limit as f64),
            FactorShape::AtMostSize(limit) => base.min(column(limit) + is_zero(&column(limit)) * UNLIMITED),
            FactorShape::AtLeast(least) => base.max(least as f64),
            FactorShape::Inverse => 1.0 / &(&base + is_zero(&base)),
        }
    }

    /// In the syntax of a user's formula. An inverse is given without its slash.
    fn text(&self, columns: &[Size]) -> String {
        let name = |index: usize| columns[index].name.as_str();
        let may_be_zero = |index: usize| columns[index].zero != Zero::Impossible;
        let base = self.plus.map_or(name(self.size).to_owned(), |other| format!("{}+{}", name(self.size), name(other)));
        match self.shape {
            FactorShape::Plain if self.plus.is_some() => format!("({base})"),
            FactorShape::AtMost(limit) => format!("min({base},{limit})"),
            FactorShape::AtMostSize(limit) if may_be_zero(limit) => {
                format!("min({base},max({0},{UNLIMITED:e}*(1-ceil({0}))))", name(limit))
            }
            FactorShape::AtMostSize(limit) => format!("min({base},{})", name(limit)),
            FactorShape::AtLeast(least) => format!("max({base},{least})"),
            FactorShape::Inverse if may_be_zero(self.size) => format!("max({base},1-ceil({base}))"),
            FactorShape::Plain | FactorShape::Inverse => base,
        }
    }
}

impl Product {
    pub fn factors(&self) -> &[Factor] {
        &self.0
    }

    /// A size and its inverse cancel.
    pub fn times(&self, factor: Factor) -> Self {
        let cancels = |other: &Factor| {
            let shapes = [factor.shape.min(other.shape), factor.shape.max(other.shape)];
            (other.size, other.plus) == (factor.size, factor.plus)
                && shapes == [FactorShape::Plain, FactorShape::Inverse]
        };
        if let Some(index) = self.0.iter().position(cancels) {
            return self.without(index);
        }
        let mut factors = self.0.clone();
        factors.insert(factors.partition_point(|other| *other < factor), factor);
        Self(factors)
    }

    pub fn without(&self, index: usize) -> Self {
        let mut factors = self.0.clone();
        factors.remove(index);
        Self(factors)
    }

    pub fn value(&self, sizes: &[f64]) -> f64 {
        self.0.iter().map(|factor| factor.value(sizes)).product()
    }

    pub(crate) fn expression(&self, columns: &[Size]) -> Expr {
        self.0.iter().map(|factor| factor.expression(columns)).reduce(|a, b| a * b).unwrap_or(1.0.into())
    }

    /// In the syntax of a user's formula.
    pub fn text(&self, columns: &[Size]) -> String {
        let (divisors, multipliers): (Vec<&Factor>, Vec<&Factor>) =
            self.0.iter().partition(|factor| factor.shape == FactorShape::Inverse);
        let multipliers: Vec<String> = multipliers.iter().map(|factor| factor.text(columns)).collect();
        let mut text = if multipliers.is_empty() { "1".to_owned() } else { multipliers.join("*") };
        for divisor in divisors {
            text += &format!("/{}", divisor.text(columns));
        }
        text
    }
}
