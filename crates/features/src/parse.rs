//! Arithmetic over a table's columns, as a user types it. A recursive-descent parser:
//!
//! ```text
//! sum     = product, { ("+" | "-"), product }
//! product = signed, { ("*" | "/"), signed }
//! signed  = "-", signed  |  atom, [ "^", signed ]
//! atom    = number | column | "(", sum, ")" | function, "(", sum, { ",", sum }, ")"
//! ```

use crate::expr::{Expr, size};
use crate::names::{column_name, listed};
use thiserror::Error;

/// It bounds the depth of the recursion, too.
const MAX_CHARACTERS: usize = 400;

/// Its message shows the expression, and points at the mistake.
#[derive(Clone, Debug, Error, PartialEq)]
#[error("{fault}\n  {text}\n  {:>width$}", "^", width = text[..*offset].chars().count() + 1)]
pub struct ExpressionError {
    pub text: String,
    /// In bytes.
    pub offset: usize,
    pub fault: ExpressionFault,
}

#[derive(Clone, Debug, Error, PartialEq)]
pub enum ExpressionFault {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("no function `{0}`; there are min, max, ceil and floor")]
    UnknownFunction(String),
    #[error("no numeric column `{name}` in the configuration; it has {}", listed(known))]
    UnknownColumn { name: String, known: Vec<String> },
    #[error("an expression can have {MAX_CHARACTERS} characters at most")]
    TooLong,
}

#[derive(Clone, Debug)]
pub(crate) struct Parsed {
    pub text: String,
    pub expr: Expr,
    /// Each column that it reads, with its offset in the text.
    pub columns: Vec<(String, usize)>,
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    columns: Vec<(String, usize)>,
}

pub(crate) fn parse(text: &str) -> Result<Parsed, ExpressionError> {
    let mut parser = Parser { text: text.trim(), offset: 0, columns: Vec::new() };
    if parser.text.chars().count() > MAX_CHARACTERS {
        let start: String = parser.text.chars().take(MAX_CHARACTERS).collect();
        return Err(ExpressionError { offset: start.len(), text: start, fault: ExpressionFault::TooLong });
    }
    let expr = parser.sum()?;
    if !parser.rest().is_empty() {
        return Err(parser.error(ExpressionFault::Expected("one of + - * / ^, or the end")));
    }
    Ok(Parsed { text: parser.text.to_owned(), expr, columns: parser.columns })
}

impl<'a> Parser<'a> {
    /// Skips any spaces first.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.offset..].trim_start();
        self.offset = self.text.len() - rest.len();
        rest
    }

    fn take(&mut self, symbol: char) -> bool {
        let is_next = self.rest().starts_with(symbol);
        self.offset += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, symbol: char, expected: &'static str) -> Result<(), ExpressionError> {
        if self.take(symbol) { Ok(()) } else { Err(self.error(ExpressionFault::Expected(expected))) }
    }

    fn error(&self, fault: ExpressionFault) -> ExpressionError {
        ExpressionError { text: self.text.to_owned(), offset: self.offset, fault }
    }

    fn sum(&mut self) -> Result<Expr, ExpressionError> {
        let mut sum = self.product()?;
        loop {
            if self.take('+') {
                sum = sum + self.product()?;
            } else if self.take('-') {
                sum = sum - self.product()?;
            } else {
                return Ok(sum);
            }
        }
    }

    fn product(&mut self) -> Result<Expr, ExpressionError> {
        let mut product = self.signed()?;
        loop {
            if self.take('*') {
                product = product * self.signed()?;
            } else if self.take('/') {
                product = product / self.signed()?;
            } else {
                return Ok(product);
            }
        }
    }

    fn signed(&mut self) -> Result<Expr, ExpressionError> {
        if self.take('-') {
            return Ok(0.0 - self.signed()?);
        }
        let base = self.atom()?;
        Ok(if self.take('^') { base.pow(self.signed()?) } else { base })
    }

    fn atom(&mut self) -> Result<Expr, ExpressionError> {
        if self.take('(') {
            let inner = self.sum()?;
            return self.expect(')', "`)`").map(|()| inner);
        }
        let (rest, start) = (self.rest(), self.offset);
        if rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return self.number();
        }
        let word = rest.split(|c: char| !(c.is_alphanumeric() || "_.".contains(c))).next().unwrap_or_default();
        if word.is_empty() {
            return Err(self.error(ExpressionFault::Expected("a number, a column or `(`")));
        }
        self.offset += word.len();
        let name = column_name(word);
        if self.take('(') {
            return self.call(name, start);
        }
        self.columns.push((name.clone(), start));
        Ok(size(&name))
    }

    /// The longest start of the rest that is a number, such as the `1e-3` of `1e-3*n`.
    fn number(&mut self) -> Result<Expr, ExpressionError> {
        let rest = self.rest();
        for length in (1..=rest.len()).rev() {
            if let Some(number) = rest.get(..length).and_then(|start| start.parse::<f64>().ok()) {
                self.offset += length;
                return Ok(number.into());
            }
        }
        Err(self.error(ExpressionFault::Expected("a number")))
    }

    /// The arguments of the function whose name is at `start`, and the closing bracket.
    fn call(&mut self, name: String, start: usize) -> Result<Expr, ExpressionError> {
        if !["min", "max", "ceil", "floor"].contains(&name.as_str()) {
            return Err(ExpressionError { offset: start, ..self.error(ExpressionFault::UnknownFunction(name)) });
        }
        let mut value = self.sum()?;
        match name.as_str() {
            "ceil" => value = value.tiles(1.0),
            "floor" => value = 0.0 - (0.0 - value).tiles(1.0),
            _ => {
                self.expect(',', "`,` and a second argument")?;
                loop {
                    value = if name == "min" { value.min(self.sum()?) } else { value.max(self.sum()?) };
                    if !self.take(',') {
                        break;
                    }
                }
            }
        }
        self.expect(')', "`)`").map(|()| value)
    }
}
