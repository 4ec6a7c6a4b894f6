//! The op of a table whose user has given its FLOPs and bytes.

use super::generic;
use crate::definition::{Definition, Work};
use crate::device::Peak;
use crate::dtype::{is_dtype_column, peak_of};
use crate::observed::Observed;
use crate::parse::{ExpressionError, ExpressionFault, Parsed, parse};
use crate::workload::{MAX_TERMS, Unit, Workload};
use thiserror::Error;

pub const SUMMARY: &str = "Whatever the table timed. Its work terms are the FLOPs and bytes that its user gave.";

#[derive(Clone, Debug)]
pub struct UserFormula {
    terms: Vec<(Unit, Parsed)>,
}

#[derive(Clone, Debug, Error, PartialEq)]
pub enum FormulaError {
    #[error("{option}: {error}")]
    Expression { option: &'static str, error: ExpressionError },
    #[error("--flops and --bytes can give {MAX_TERMS} terms at most, with about 250 numbers and operations in all")]
    TooLarge,
}

fn in_option(unit: Unit, error: ExpressionError) -> FormulaError {
    FormulaError::Expression { option: if unit == Unit::Flops { "--flops" } else { "--bytes" }, error }
}

impl UserFormula {
    /// Each expression is one work term. `None` if there are none.
    pub fn parse(flops: &[String], bytes: &[String]) -> Result<Option<Self>, FormulaError> {
        if flops.len() + bytes.len() > MAX_TERMS {
            return Err(FormulaError::TooLarge);
        }
        let mut terms = Vec::new();
        for (unit, texts) in [(Unit::Flops, flops), (Unit::Bytes, bytes)] {
            for text in texts {
                terms.push((unit, parse(text).map_err(|error| in_option(unit, error))?));
            }
        }
        Ok((!terms.is_empty()).then_some(Self { terms }))
    }

    pub fn reads(&self, column: &str) -> bool {
        self.terms.iter().any(|(_, parsed)| parsed.columns.iter().any(|(name, _)| name == column))
    }

    pub fn counts(&self, unit: Unit) -> bool {
        self.terms.iter().any(|(term_unit, _)| *term_unit == unit)
    }

    /// The generic op's columns, with these terms in one stage.
    pub fn workload(&self, observed: &Observed) -> Result<Workload, FormulaError> {
        let columns = generic::workload(observed);
        // With several dtypes, only the user knows which one the arithmetic is in.
        let dtypes: Vec<&String> = observed.categories.keys().filter(|column| is_dtype_column(column)).collect();
        let peak = if let [only] = dtypes[..] { peak_of(only) } else { Peak::Bfloat16.into() };

        let (mut work, mut features) = (Vec::new(), Vec::new());
        for (unit, Parsed { text, expr, columns: read }) in &self.terms {
            if let Some((name, offset)) = read.iter().find(|(name, _)| !observed.sizes.contains_key(name)).cloned() {
                let fault = ExpressionFault::UnknownColumn { name, known: observed.sizes.keys().cloned().collect() };
                return Err(in_option(*unit, ExpressionError { text: text.clone(), offset, fault }));
            }
            work.push(match unit {
                Unit::Flops => Work::flops(text, expr.clone()).at_peak(&peak),
                _ => Work::bytes(text, expr.clone()),
            });
            features.push(expr + 1.0);
        }
        let definition = Definition::default().may_cost_nothing().stage(work).derived_features(features);
        let workload = definition.compile(columns.sizes, columns.categories, columns.labels);
        workload.validate().map(|()| workload).map_err(|_| FormulaError::TooLarge)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(text: &str) -> Result<f64, String> {
        let sizes = ["m", "n"].map(|name| (name.to_owned(), vec![1.0])).into();
        let formula = UserFormula::parse(&[text.to_owned()], &[]).map_err(|error| error.to_string())?.unwrap();
        let workload =
            formula.workload(&Observed { sizes, ..Observed::default() }).map_err(|error| error.to_string())?;
        Ok(workload.count(&[("m", "10"), ("n", "4")]).unwrap()[text.trim()])
    }

    #[test]
    fn operators_bind_as_in_arithmetic() {
        for (text, expected) in [
            ("2*m*n + 1", 81.0),
            ("m - n - 1", 5.0),
            ("m / n / 2", 1.25),
            ("2^3^2", 512.0),
            ("-n^2 + 2e1", 4.0),
            ("m * n^-0.5", 5.0),
            (" (M + n) * 1e-1*5 ", 7.0),
            ("ceil(m/n) * 100 + floor(m/n) * 10 + floor(n)", 324.0),
            ("min(m, n, 3) + max(m, n)", 13.0),
        ] {
            assert!((count(text).unwrap() - expected).abs() < 1e-12, "{text}");
        }
    }

    #[test]
    fn an_error_points_at_the_mistake() {
        for (text, start, column) in [
            ("2*m*", "expected a number, a column", 4),
            ("2m", "expected one of", 1),
            ("m**2", "expected a number, a column", 2),
            ("(m + n", "expected `)`", 6),
            ("min(m)", "expected `,`", 5),
            ("2 * sqrt(m)", "no function `sqrt`", 4),
            ("é + k", "no numeric column `é`", 0),
            ("m × n", "expected one of", 2),
            ("m * k", "no numeric column `k` in the configuration; it has m, n", 4),
            ("", "expected a number, a column", 0),
        ] {
            let message = count(text).unwrap_err();
            assert!(message.starts_with(&format!("--flops: {start}")), "{message}");
            assert!(message.ends_with(&format!("\n  {text}\n  {}^", " ".repeat(column))), "{message}");
        }
        assert!(count(&"(".repeat(100_000)).unwrap_err().contains("400 characters"));
    }

    #[test]
    fn no_text_makes_the_parser_panic() {
        use rand::seq::SliceRandom;
        use rand::{Rng, SeedableRng};
        let pieces = ["m", "1", ".", "e", "(", ")", "-", "^", "*", ",", "min(", "floor(", " ", "é", "×"];
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut text = || (0..rng.gen_range(1..8)).map(|_| *pieces.choose(&mut rng).unwrap()).collect::<String>();
        assert!((0..20_000).filter(|_| count(&text()).is_ok()).count() > 100);
    }
}
