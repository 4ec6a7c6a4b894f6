//! The three ways to write a step in columns: by request, by sums, and as a batch of equal requests.

use super::batch::{Requests, Step, Sums};
use super::error::StepError;
use super::variances::{PromptVariance, UnstatedVariances, max_variance};
use crate::fast_math::is_whole;

pub const EXTEND_LENGTHS: &str = "extend_lengths";
pub const PAST_KV_LENGTHS: &str = "past_kv_lengths";

pub const PREFILLS: &str = "num_prefill_requests";
pub const PREFILL_TOKENS: &str = "sum_prefill_tokens";
pub const PREFILL_CACHED: &str = "sum_prefill_kv_tokens";
pub const PREFILL_VARIANCE: &str = "var_prefill_length";
pub const PREFILL_PAIRS: &str = "sum_prefill_pairs";
pub const DECODES: &str = "num_decode_requests";
pub const DECODE_CACHED: &str = "sum_decode_kv_tokens";
pub const DECODE_VARIANCE: &str = "var_decode_kv_tokens";

const BATCH_SIZE: &str = "batch_size";
const KV_LEN: &str = "kv_len";
const NEW: &str = "isl";
const CACHED: &str = "step";

const BY_SUMS: [&str; 7] =
    [PREFILLS, PREFILL_TOKENS, PREFILL_CACHED, PREFILL_VARIANCE, DECODES, DECODE_CACHED, DECODE_VARIANCE];
const EQUAL: [&str; 4] = [BATCH_SIZE, KV_LEN, NEW, CACHED];

/// The sizes of a step model, in the order of [`Sums::sizes`].
pub const SIZES: [&str; 8] = [
    PREFILL_VARIANCE,
    DECODE_VARIANCE,
    PREFILL_PAIRS,
    PREFILLS,
    PREFILL_CACHED,
    DECODES,
    DECODE_CACHED,
    PREFILL_TOKENS,
];

/// These keep every product of a step's counts exact in an `f64`.
pub const MAX_REQUESTS: f64 = 1e6;
pub const MAX_TOKENS: f64 = 1e10;

/// A row that may describe a step.
pub trait Cells {
    /// `None` if the row has no such cell, or an empty one.
    fn text(&self, column: &str) -> Option<String>;

    fn has(&self, column: &str) -> bool {
        self.text(column).is_some()
    }

    /// `None` if its text is no number.
    fn number(&self, column: &str) -> Option<f64> {
        self.text(column)?.parse().ok()
    }
}

impl<F: Fn(&str) -> Option<String>> Cells for F {
    fn text(&self, column: &str) -> Option<String> {
        self(column)
    }
}

/// The columns that a step is read from.
pub fn all() -> impl Iterator<Item = &'static str> {
    EQUAL.into_iter().chain([EXTEND_LENGTHS, PAST_KV_LENGTHS]).chain(BY_SUMS)
}

pub fn describes_a_step(column: &str) -> bool {
    all().any(|name| name == column)
}

/// Whether only a table of steps has this column.
pub fn is_of_a_log(column: &str) -> bool {
    BY_SUMS.contains(&column) || is_list(column)
}

/// Whether a file with these columns has this one only to number its rows, as many logs have `step`.
pub fn is_a_counter<'a>(column: &str, mut all: impl Iterator<Item = &'a str>) -> bool {
    column == CACHED && all.any(is_of_a_log)
}

/// Whether these are the sizes of a step model.
pub fn are_sizes<'a>(names: impl IntoIterator<Item = &'a String>) -> bool {
    names.into_iter().eq(SIZES)
}

/// Whether a column counts a step's new tokens, which a CUDA graph pads.
pub fn counts_tokens(column: &str) -> bool {
    [BATCH_SIZE, NEW, DECODES, PREFILL_TOKENS].contains(&column)
}

pub fn is_variance(column: &str) -> bool {
    [PREFILL_VARIANCE, DECODE_VARIANCE].contains(&column)
}

/// Whether each of its cells is a list of numbers.
pub fn is_list(column: &str) -> bool {
    [EXTEND_LENGTHS, PAST_KV_LENGTHS].contains(&column)
}

impl Sums {
    /// The inverse of [`sizes`](Self::sizes).
    pub fn of_sizes(sizes: &[f64]) -> Self {
        let [
            prefill_variance,
            decode_variance,
            prefill_pairs,
            prefills,
            prefill_cached,
            decodes,
            decode_cached,
            prefill_tokens,
        ] = sizes.try_into().unwrap_or_default();
        Self {
            prefills,
            prefill_tokens,
            prefill_cached,
            prefill_variance,
            prefill_pairs,
            decodes,
            decode_cached,
            decode_variance,
        }
    }

    pub fn has_prefill(&self) -> bool {
        self.prefills > 0.0
    }

    pub fn sizes(&self) -> [f64; 8] {
        [
            self.prefill_variance,
            self.decode_variance,
            self.prefill_pairs,
            self.prefills,
            self.prefill_cached,
            self.decodes,
            self.decode_cached,
            self.prefill_tokens,
        ]
    }
}

impl UnstatedVariances {
    /// Of a row or a table that has these columns.
    pub fn among(has: impl Fn(&str) -> bool) -> Self {
        let lacks = |count, variance| has(count) && !has(variance) && !has(EXTEND_LENGTHS);
        Self { of_prefills: lacks(PREFILLS, PREFILL_VARIANCE), of_decodes: lacks(DECODES, DECODE_VARIANCE) }
    }

    pub fn includes(self, column: &str) -> bool {
        (self.of_prefills && column == PREFILL_VARIANCE) || (self.of_decodes && column == DECODE_VARIANCE)
    }
}

impl Sums {
    /// Allocates nothing for a valid row that has no lists.
    pub fn read(row: &impl Cells, reading: PromptVariance) -> Result<Self, StepError> {
        let sums = Step::read_lists(row)?.map_or_else(|| read_numbers(row, reading), |step| Ok(step.sums()))?;
        check_batch_size(row, sums.prefills + sums.decodes).map(|()| sums)
    }
}

impl Step {
    pub fn read(row: &impl Cells) -> Result<Self, StepError> {
        let step = match Self::read_lists(row)? {
            Some(step) => step,
            None => Self {
                unstated: UnstatedVariances::among(|column| row.has(column)),
                ..Self::with_sums(&read_numbers(row, PromptVariance::default())?)
            },
        };
        check_batch_size(row, step.prefills.iter().chain(&step.decodes).map(|group| group.count).sum()).map(|()| step)
    }

    /// Lists of requests say the most, so they are taken where a row has sums too.
    fn read_lists(row: &impl Cells) -> Result<Option<Self>, StepError> {
        if let (Some(column), Some(beside)) = (first_of(row, &[KV_LEN, NEW, CACHED]), first_of_a_log(row)) {
            return Err(StepError::Conflict { column, beside });
        }
        let [new, cached] = [list(row, EXTEND_LENGTHS)?, list(row, PAST_KV_LENGTHS)?];
        if new.is_empty() && cached.is_empty() { Ok(None) } else { Self::of_requests(&new, &cached).map(Some) }
    }

    pub fn of_lengths(new: &[u64], cached: &[u64]) -> Result<Self, StepError> {
        let numbers = |lengths: &[u64]| lengths.iter().map(|&length| length as f64).collect::<Vec<_>>();
        Self::of_requests(&numbers(new), &numbers(cached))
    }

    /// From each request's new tokens, and its cached ones.
    pub fn of_requests(new: &[f64], cached: &[f64]) -> Result<Self, StepError> {
        if new.len() != cached.len() {
            return Err(StepError::UnequalLists { new: new.len(), cached: cached.len() });
        }
        let mut step = Self { decodes: Vec::with_capacity(new.len()), ..Self::default() };
        for (&new, &cached) in new.iter().zip(cached) {
            let (new, cached) = (tokens(EXTEND_LENGTHS, new, 1.0)?, tokens(PAST_KV_LENGTHS, cached, 0.0)?);
            step.push(Requests { count: 1.0, new, cached });
        }
        if new.is_empty() { Err(StepError::Empty) } else { Ok(step) }
    }
}

/// A log may have it beside its lists or sums.
fn check_batch_size(row: &impl Cells, requests: f64) -> Result<(), StepError> {
    match number(row, BATCH_SIZE)? {
        Some(given) if given != requests => Err(StepError::bad(BATCH_SIZE, given, "the number of the step's requests")),
        _ => Ok(()),
    }
}

fn first_of(row: &impl Cells, columns: &[&'static str]) -> Option<&'static str> {
    columns.iter().copied().find(|column| row.has(column))
}

fn first_of_a_log(row: &impl Cells) -> Option<&'static str> {
    first_of(row, &[EXTEND_LENGTHS, PAST_KV_LENGTHS]).or_else(|| first_of(row, &BY_SUMS))
}

fn read_numbers(row: &impl Cells, reading: PromptVariance) -> Result<Sums, StepError> {
    match (first_of_a_log(row), first_of(row, &EQUAL)) {
        (Some(_), _) => by_sums(row, reading),
        (None, Some(beside)) => equal_requests(row, beside),
        (None, None) => Err(StepError::NoColumns),
    }
}

fn by_sums(row: &impl Cells, reading: PromptVariance) -> Result<Sums, StepError> {
    let count = |column| requests(column, number(row, column)?.unwrap_or(0.0), 0.0);
    let sum = |column| tokens(column, number(row, column)?.unwrap_or(0.0), 0.0);
    let variance = |column| match number(row, column)?.unwrap_or(0.0) {
        // A running variance can end a little below 0.
        value if (-1e-3..=MAX_TOKENS * MAX_TOKENS).contains(&value) => Ok(value.max(0.0)),
        value => Err(StepError::bad(column, value, "a variance")),
    };
    let mut sums = Sums {
        prefills: count(PREFILLS)?,
        prefill_tokens: sum(PREFILL_TOKENS)?,
        prefill_cached: sum(PREFILL_CACHED)?,
        prefill_variance: variance(PREFILL_VARIANCE)?,
        prefill_pairs: 0.0,
        decodes: count(DECODES)?,
        decode_cached: sum(DECODE_CACHED)?,
        decode_variance: variance(DECODE_VARIANCE)?,
    };
    sums.check()?;
    if sums.decodes > 0.0 && !row.has(DECODE_CACHED) {
        return Err(StepError::Missing { column: DECODE_CACHED, beside: DECODES });
    }
    sums.decode_variance = sums.decode_variance.min(max_variance(sums.decodes, sums.decode_cached));
    let most_pairs = sums.prefill_tokens * (sums.prefill_tokens + sums.prefill_cached);
    match number(row, PREFILL_PAIRS)? {
        None => Ok(sums.with_estimated_pairs(reading)),
        Some(prefill_pairs) if (sums.prefill_tokens..=most_pairs).contains(&prefill_pairs) => {
            Ok(Sums { prefill_pairs, ..sums })
        }
        Some(pairs) => Err(StepError::bad(PREFILL_PAIRS, pairs, "the query-key pairs of these prefills")),
    }
}

impl Sums {
    /// Whether some step has these counts.
    fn check(&self) -> Result<(), StepError> {
        if self.prefill_tokens < self.prefills {
            return Err(StepError::bad(PREFILL_TOKENS, self.prefill_tokens, "at least one for each prefill request"));
        }
        if self.prefills == 0.0 && self.prefill_tokens + self.prefill_cached > 0.0 {
            return Err(StepError::bad(PREFILLS, 0, "at least 1, since the step has prefill tokens"));
        }
        if self.decodes == 0.0 && self.decode_cached > 0.0 {
            return Err(StepError::bad(DECODES, 0, "at least 1, since the step has cached decode tokens"));
        }
        if self.tokens() == 0.0 { Err(StepError::Empty) } else { Ok(()) }
    }
}

fn equal_requests(row: &impl Cells, beside: &'static str) -> Result<Sums, StepError> {
    let count = number(row, BATCH_SIZE)?.ok_or(StepError::Missing { column: BATCH_SIZE, beside })?;
    let (new, cached) = match (number(row, KV_LEN)?, number(row, NEW)?, number(row, CACHED)?) {
        (Some(length), None, None) => (1.0, tokens(KV_LEN, length, 1.0)? - 1.0),
        (Some(_), Some(_), _) => return Err(StepError::Conflict { column: NEW, beside: KV_LEN }),
        (Some(_), _, Some(_)) => return Err(StepError::Conflict { column: CACHED, beside: KV_LEN }),
        (None, Some(new), cached) => (tokens(NEW, new, 1.0)?, tokens(CACHED, cached.unwrap_or(0.0), 0.0)?),
        (None, None, _) => return Err(StepError::Missing { column: "kv_len or isl", beside: BATCH_SIZE }),
    };
    let (count, none) = (requests(BATCH_SIZE, count, 1.0)?, Sums::default());
    if new == 1.0 {
        return Ok(Sums { decodes: count, decode_cached: count * cached, ..none });
    }
    Ok(Sums { prefills: count, prefill_tokens: count * new, prefill_cached: count * cached, ..none }
        .with_estimated_pairs(PromptVariance::default()))
}

fn number(row: &impl Cells, column: &'static str) -> Result<Option<f64>, StepError> {
    if !row.has(column) {
        return Ok(None);
    }
    let bad = || StepError::bad(column, row.text(column).unwrap_or_default(), "a number");
    row.number(column).map(Some).ok_or_else(bad)
}

/// Whole numbers with spaces between them, or a list as JSON, Python or NumPy writes it.
fn list(row: &impl Cells, column: &'static str) -> Result<Vec<f64>, StepError> {
    let text = row.text(column).unwrap_or_default();
    let is_bracketed = text.starts_with(['[', '(']);
    let inner = if is_bracketed { text[1..].strip_suffix([']', ')']).unwrap_or(&text) } else { &text };
    // Without brackets, a comma could be a separator of thousands.
    let items = inner.split(|c: char| c.is_whitespace() || (c == ',' && is_bracketed)).filter(|item| !item.is_empty());
    let parse =
        |item: &str| item.parse().map_err(|_| StepError::bad(column, item, "whole numbers, with spaces between"));
    items.map(parse).collect()
}

#[inline]
fn tokens(column: &'static str, value: f64, least: f64) -> Result<f64, StepError> {
    if (least..=MAX_TOKENS).contains(&value) && is_whole(value) {
        return Ok(value + 0.0);
    }
    let expected = if least == 0.0 { "a whole number from 0 to 10^10" } else { "a whole number from 1 to 10^10" };
    Err(StepError::bad(column, value, expected))
}

fn requests(column: &'static str, value: f64, least: f64) -> Result<f64, StepError> {
    if value > MAX_REQUESTS {
        return Err(StepError::bad(column, value, "at most a million requests"));
    }
    tokens(column, value, least)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(row: &str) -> Result<Sums, StepError> {
        let cell =
            |column: &str| row.split(';').find_map(|pair| pair.strip_prefix(&format!("{column}="))).map(str::to_owned);
        let sums = Sums::read(&cell, PromptVariance::default());
        assert_eq!(Step::read(&cell).map(|step| step.sums()), sums, "{row}");
        sums
    }

    #[test]
    fn every_form_gives_the_same_step() {
        let decode = read("batch_size=2;kv_len=100").unwrap();
        assert_eq!((decode.decodes, decode.decode_cached), (2.0, 198.0));
        for row in [
            "batch_size=2;isl=1;step=99",
            "extend_lengths=1 1;past_kv_lengths=[99, 99]",
            "extend_lengths=[];past_kv_lengths=[];num_decode_requests=2;sum_decode_kv_tokens=198",
        ] {
            assert_eq!(read(row), Ok(decode), "{row}");
        }
        let chunk = read("batch_size=2;isl=10;step=5").unwrap();
        assert_eq!(chunk.prefill_pairs, 2.0 * (50.0 + 55.0));
        assert_eq!(read("num_prefill_requests=2;sum_prefill_tokens=20;sum_prefill_kv_tokens=10"), Ok(chunk));
    }

    #[test]
    fn what_is_no_step_is_refused_by_its_column() {
        for (row, words) in [
            ("batch_size=2", "kv_len or isl"),
            ("kv_len=5", "needs batch_size"),
            ("batch_size=2;kv_len=5;isl=3", "isl cannot stand beside kv_len"),
            ("batch_size=0;kv_len=5", "batch_size is `0`"),
            ("extend_lengths=1 1;past_kv_lengths=5", "has 2 requests"),
            ("extend_lengths=0;past_kv_lengths=5", "extend_lengths is `0`"),
            ("extend_lengths=1;past_kv_lengths=4,096", "`4,096`"),
            ("extend_lengths=[1 1;past_kv_lengths=1 1", "`[1`"),
            ("num_decode_requests=4", "needs sum_decode_kv_tokens"),
            ("sum_prefill_tokens=9", "num_prefill_requests is `0`"),
            ("num_decode_requests=0", "no request"),
            ("m=3", "a step needs"),
            ("num_prefill_requests=1;sum_prefill_tokens=9;step=70", "step cannot stand beside"),
            ("extend_lengths=1;past_kv_lengths=5;batch_size=8", "batch_size is `8`"),
        ] {
            let message = read(row).unwrap_err().to_string();
            assert!(message.contains(words), "{row}: {message}");
        }
    }
}
