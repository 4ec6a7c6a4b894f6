//! Checks that a sweep's latencies can be in the unit that they were read in.

use super::decide::Schema;
use crate::audit::rooflines_ms;
use crate::error::{Problem, TableError};
use crate::stats::{mean, median, quantile};
use crate::sweep::Sweep;
use crate::warning::{UnitEvidence, Warning};
use kernelcast_features::device::DataSheet;
use kernelcast_features::names::listed;
use kernelcast_features::step::Sums;

/// No kernel runs in a tenth of a microsecond, and the smallest of a sweep takes well under a millisecond.
const MIN_FLOOR_MS: f64 = 1e-4;
const MAX_FLOOR_MS: f64 = 1.0;
/// The L2 cache, sparsity and a wrong dtype together don't make a kernel this much faster than its roofline.
const MAX_UNDER_ROOFLINE: f64 = 10.0;
/// The same for a GPU with no data sheet, against a typical one.
const MAX_UNDER_TYPICAL_ROOFLINE: f64 = 50.0;
/// A wrong unit is a factor of 1000, and real sweeps come far closer to their rooflines than this.
const MAX_OVER_ROOFLINE: f64 = 100.0;
/// The median step of a log, even of one layer alone, is within these.
const STEP_MS: std::ops::Range<f64> = 0.15..2000.0;
/// Nor does one layer compute this many tokens in a millisecond.
const MAX_TOKENS_PER_MS: f64 = 5000.0;
/// Launch overhead keeps a time flat as its sizes grow, but never at this many milliseconds.
const MIN_RATE: f64 = 50.0;
/// A time grows about in step with the product of its sizes. A rate levels off.
const MAX_SLOPE_OF_RATE: f64 = 0.25;
const MAX_ROWS: usize = 2000;

enum Verdict {
    Impossible(UnitEvidence),
    Unusual(UnitEvidence),
}

impl Schema<'_> {
    /// Fails if the unit cannot be right, unless the user gave it. Gives a warning if it is only unusual.
    pub fn check_unit(&self, sweep: &Sweep) -> Result<Option<Warning>, TableError> {
        if self.layout.unmeasured {
            return Ok(None);
        }
        let may_be_a_rate = self.targets.iter().any(|target| target.may_be_a_rate);
        let file = self.table.name.clone();
        match judge(sweep, may_be_a_rate) {
            Some(Verdict::Impossible(evidence)) if self.layout.unit.is_none() => {
                let column =
                    listed(self.targets.iter().flat_map(|target| &target.columns).map(|column| &column.header));
                Err(Problem::WrongUnit { column, unit: sweep.roles.unit.clone(), evidence }.in_file(&file))
            }
            Some(Verdict::Impossible(evidence) | Verdict::Unusual(evidence)) => {
                Ok(Some(Warning::SuspectUnit { file, evidence }))
            }
            None => Ok(None),
        }
    }
}

fn judge(sweep: &Sweep, may_be_a_rate: bool) -> Option<Verdict> {
    use Verdict::{Impossible, Unusual};
    let latencies = || sweep.rows.iter().map(|row| row.latency_ms).filter(|&ms| ms > 0.0);
    if sweep.is_log() {
        let ms = median(latencies());
        let tokens_per_ms = |row: usize| Sums::of_sizes(sweep.sizes(row)).tokens() / sweep.rows[row].latency_ms;
        let is_too_fast = ms < STEP_MS.start || median((0..sweep.rows.len()).map(tokens_per_ms)) > MAX_TOKENS_PER_MS;
        let verdict = if is_too_fast { Impossible } else { Unusual };
        return (is_too_fast || ms >= STEP_MS.end).then_some(verdict(UnitEvidence::UnlikeSteps { ms: ms as f32 }));
    }
    if let Some(value) = level_of_rate(sweep).filter(|_| may_be_a_rate) {
        return Some(Impossible(UnitEvidence::LikeARate { value }));
    }

    let sheet = sweep.sheet.unwrap_or(DataSheet::TYPICAL);
    let rooflines = rooflines_ms(sweep, Some(&sheet), 1 + sweep.rows.len() / MAX_ROWS);
    let over_roofline: Vec<f64> = rooflines.map(|(row, ms)| sweep.rows[row].latency_ms / ms).collect();
    let [fastest, typical] = [0.05, 0.5].map(|share| quantile(over_roofline.iter().copied(), share));
    let (has_sheet, times) = (sweep.sheet.is_some(), (1.0 / typical).floor());
    // A table with zeros holds differences of times, which can be as small as they like.
    let has_zeros = latencies().count() < sweep.rows.len();
    let is_too_short = |share| quantile(latencies(), share) < MIN_FLOOR_MS && !has_zeros;

    if has_sheet && times >= MAX_UNDER_ROOFLINE {
        Some(Impossible(UnitEvidence::FasterThanRoofline { share: "most", times }))
    } else if times >= MAX_UNDER_TYPICAL_ROOFLINE {
        Some(Impossible(UnitEvidence::FasterThanAnyGpu { times }))
    } else if is_too_short(0.2) {
        Some(Impossible(UnitEvidence::TooShort))
    } else if has_sheet && fastest < 1.0 / MAX_UNDER_ROOFLINE {
        Some(Unusual(UnitEvidence::FasterThanRoofline { share: "many", times: (1.0 / fastest).floor() }))
    } else if has_sheet && fastest > MAX_OVER_ROOFLINE && quantile(latencies(), 0.05) > MAX_FLOOR_MS {
        Some(Unusual(UnitEvidence::SlowerThanRoofline { times: fastest.floor() }))
    } else {
        is_too_short(0.05).then_some(Unusual(UnitEvidence::TooShort))
    }
}

/// The value at which most variants level off, if it is too large for a launch overhead.
fn level_of_rate(sweep: &Sweep) -> Option<f64> {
    const MIN_SPAN: f64 = 4.0;
    // For each variant, the log of the product of each row's sizes, and the log of its value.
    let mut variants = vec![Vec::new(); sweep.variants.len()];
    for (index, row) in sweep.rows.iter().enumerate().filter(|(_, row)| row.latency_ms > 0.0) {
        let log_product: f64 = sweep.sizes(index).iter().map(|size| size.max(1.0).ln()).sum();
        variants[row.variant as usize].push((log_product, row.latency_ms.ln()));
    }
    let mut levels = Vec::new();
    for points in &mut variants {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [first, .., last] = points[..] else { continue };
        let larger_half = &points[(points.len() - 1) / 2..];
        let level = median(larger_half.iter().map(|point| point.1)).exp();
        if last.0 - first.0 >= MIN_SPAN.ln() && level >= MIN_RATE && slope(larger_half) < MAX_SLOPE_OF_RATE {
            levels.push(level);
        }
    }
    (2 * levels.len() >= variants.len()).then(|| median(levels))
}

/// Of the least-squares line.
fn slope(points: &[(f64, f64)]) -> f64 {
    let centre = mean(points.iter().map(|point| point.0));
    mean(points.iter().map(|(x, y)| (x - centre) * y)) / mean(points.iter().map(|(x, _)| (x - centre).powi(2)))
}
