//! Finds the work terms that are scaled by a size which the op doesn't know, such as a GEMM's `batch_count`.
//!
//! The residual models alone would follow such a size among the rows, and stay flat past them.

use crate::dataset::Dataset;
use kernelcast_features::{Operator, Scaled, Unit, Workload};

/// A size must cut the formula's error to this share to scale anything.
const MAX_ERROR_LEFT: f64 = 0.85;
/// A change in one of its terms shows only in the rows where that term counts, so it needs to gain less.
const MAX_ERROR_LEFT_BY_TERM: f64 = 0.97;
/// No measurement is more exact than this, so smaller errors tell no two formulas apart.
const NOISE: f64 = 0.02;
/// Each takes about twenty fits.
const MAX_UNKNOWN_SIZES: usize = 4;

/// The workload with those terms scaled. `error_of` fits a workload's formula to `data`, and gives its error.
pub(crate) fn scale_terms(declared: &Workload, data: &Dataset, error_of: impl Fn(&Workload) -> f64) -> Workload {
    let is_unknown = |size: &usize| !declared.has_term_in(*size) && data.points.ticks(declared, *size).len() > 1;
    let error_of = |workload: &Workload| error_of(workload).hypot(NOISE);
    let mut workload = declared.clone();
    for size in (0..declared.sizes.len()).filter(is_unknown).take(MAX_UNKNOWN_SIZES) {
        let error_with = |operator: Operator, what: &Scaled| {
            let scaled = workload.scaled_by(size, operator, what);
            if scaled.validate().is_ok() { error_of(&scaled) } else { f64::INFINITY }
        };
        let mut scored = Vec::new();
        for (operator, what) in candidates(declared) {
            let error = error_with(operator, &what);
            scored.push((error, operator, what));
        }
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));

        // The copies may share something, as the groups of a grouped GEMM share their tokens.
        let of_terms = scored.iter_mut().find(|(.., what)| matches!(what, Scaled::Terms(_)));
        if let Some((error, operator, Scaled::Terms(is_scaled))) = of_terms {
            for term in 0..is_scaled.len() {
                is_scaled[term] = !is_scaled[term];
                match error_with(*operator, &Scaled::Terms(is_scaled.clone())) {
                    lower if lower < MAX_ERROR_LEFT_BY_TERM * *error => *error = lower,
                    _ => is_scaled[term] = !is_scaled[term],
                }
            }
        }
        // Scaling another size keeps the op's tiles right, so that wins unless some terms fit clearly better.
        let rank =
            |(error, _, what): &(f64, _, Scaled)| error * if let Scaled::Size(_) = what { MAX_ERROR_LEFT } else { 1.0 };
        if let Some((error, operator, what)) = scored.iter().min_by(|a, b| rank(a).total_cmp(&rank(b)))
            && *error < MAX_ERROR_LEFT * error_of(&workload)
        {
            workload = workload.scaled_by(size, *operator, what);
        }
    }
    workload
}

fn candidates(declared: &Workload) -> Vec<(Operator, Scaled)> {
    let terms =
        |is_wanted: fn(Unit) -> bool| Scaled::Terms(declared.terms.iter().map(|term| is_wanted(term.unit)).collect());
    // Copies of the whole problem, parts of it, more arithmetic on the same data, or more data for the same.
    let mut candidates = vec![
        (Operator::Mul, terms(|unit| unit != Unit::Steps)),
        (Operator::Div, terms(|unit| unit != Unit::Steps)),
        (Operator::Mul, terms(|unit| unit == Unit::Flops)),
        (Operator::Mul, terms(|unit| unit == Unit::Bytes)),
    ];
    // A batch multiplies the tokens, and tensor parallelism divides a width.
    for size in (0..declared.sizes.len()).filter(|&size| declared.has_term_in(size)) {
        candidates.extend([Operator::Mul, Operator::Div].map(|operator| (operator, Scaled::Size(size))));
    }
    candidates
}
