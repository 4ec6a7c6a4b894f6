//! Arithmetic over named columns, as an op file writes it.

use crate::fast_math::{max, min};
use crate::lookup_table::LookupTable;
use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct Expr(pub(crate) Arc<Form>);

#[derive(Debug)]
pub(crate) enum Form {
    Constant(f64),
    Size(String),
    ByCategory { column: String, cases: Vec<(TextMatch, f64)>, otherwise: f64 },
    NumberAfter { column: String, prefix: String },
    Apply(Operator, Expr, Expr),
    LookUp(LookupTable, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    /// 1 if the first is greater, else 0.
    Above,
    DivCeil,
    Pow,
}

/// A test of a category's value.
#[derive(Clone, Debug, PartialEq)]
pub enum TextMatch {
    Is(String),
    Contains(String),
}

impl Operator {
    #[inline(always)]
    pub(crate) fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => min(a, b),
            Self::Max => max(a, b),
            Self::Above => f64::from(u8::from(a > b)),
            Self::DivCeil => (a / b).ceil(),
            Self::Pow => a.powf(b),
        }
    }
}

impl TextMatch {
    pub(crate) fn matches(&self, key: &str) -> bool {
        match self {
            Self::Is(name) => key == name,
            Self::Contains(word) => key.contains(word),
        }
    }
}

/// The value of a size column.
pub(crate) fn size(column: &str) -> Expr {
    Form::Size(column.to_owned()).into()
}

/// A number that depends on a category's value.
pub(crate) fn by_category<'a>(column: &str, cases: impl IntoIterator<Item = (&'a str, f64)>, otherwise: f64) -> Expr {
    let cases = cases.into_iter().map(|(key, value)| (TextMatch::Is(key.to_owned()), value)).collect();
    Form::ByCategory { column: column.to_owned(), cases, otherwise }.into()
}

/// A number that depends on whether a category's value contains a lower-case word.
pub(crate) fn if_mentions(column: &str, word: &str, then: f64, otherwise: f64) -> Expr {
    let cases = vec![(TextMatch::Contains(word.to_owned()), then)];
    Form::ByCategory { column: column.to_owned(), cases, otherwise }.into()
}

/// The number in a value such as `power_law_1.2`, or 0 if it doesn't start with `prefix`.
pub(crate) fn number_after(column: &str, prefix: &str) -> Expr {
    Form::NumberAfter { column: column.to_owned(), prefix: prefix.to_owned() }.into()
}

impl Expr {
    fn apply(&self, operator: Operator, other: impl Into<Expr>) -> Expr {
        Form::Apply(operator, self.clone(), other.into()).into()
    }

    pub(crate) fn min(&self, other: impl Into<Expr>) -> Expr {
        self.apply(Operator::Min, other)
    }

    pub(crate) fn max(&self, other: impl Into<Expr>) -> Expr {
        self.apply(Operator::Max, other)
    }

    pub(crate) fn pow(&self, exponent: impl Into<Expr>) -> Expr {
        self.apply(Operator::Pow, exponent)
    }

    /// 1 where this is greater than `other`, else 0.
    pub(crate) fn above(&self, other: impl Into<Expr>) -> Expr {
        self.apply(Operator::Above, other)
    }

    /// 1 where this whole number is `other`, else 0.
    pub(crate) fn equals(&self, other: f64) -> Expr {
        self.above(other - 1.0) - self.above(other)
    }

    /// How many tiles of this width cover it.
    pub(crate) fn tiles(&self, width: impl Into<Expr>) -> Expr {
        self.apply(Operator::DivCeil, width)
    }

    /// Rounded up to whole tiles.
    pub(crate) fn padded(&self, width: f64) -> Expr {
        self.tiles(width) * width
    }

    /// `then` where this is 1, `otherwise` where it is 0.
    pub(crate) fn choose(&self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
        self * then + (1.0 - self) * otherwise
    }
}

impl From<Form> for Expr {
    fn from(form: Form) -> Self {
        Self(Arc::new(form))
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Form::Constant(value).into()
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> $name<T> for &Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.apply(Operator::$name, other)
            }
        }
        impl<T: Into<Expr>> $name<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.apply(Operator::$name, other)
            }
        }
        impl $name<&Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: &Expr) -> Expr {
                Expr::from(self).apply(Operator::$name, other)
            }
        }
        impl $name<Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                Expr::from(self).apply(Operator::$name, other)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);
