//! The text of `predict --explain`.

use crate::text::{aligned, percent, rounded, row, table};
use kernelcast_api::Refusal;
use kernelcast_api::predict::{Description, Records, Reply, Route};
use kernelcast_features::Unit;
use kernelcast_features::names::join_pairs;
use kernelcast_model::{Explanation, NearRow, ResolvedQuery, TermCost};
use kernelcast_predictor::{Answer, Prepared};
use kernelcast_sweep::Reader;

pub fn text(reader: &Reader, block: &Records, row: usize, route: &Route, reply: &Reply) -> String {
    let filled = reader.columns.iter().zip(&block.rows()[row].cells).filter(|(_, cell)| !cell.is_empty());
    let reasons = reasons(block, row, route, reply).unwrap_or_else(|refusal| format!("  no answer: {refusal}\n"));
    format!("{}\n\n{reasons}\n", join_pairs(filled))
}

fn reasons(block: &Records, row: usize, route: &Route, reply: &Reply) -> Result<String, Box<Refusal>> {
    let (answer, prepared) = (reply.clone()?, route.prepared.as_ref().map_err(Refusal::clone)?);
    let mut sizes = Vec::new();
    route.read_sizes(block, row, &mut sizes)?;
    let query = prepared.resolved(&sizes, &answer).map_err(Refusal::from)?;
    let explanation = query.explain();
    Ok(overview(prepared, &answer, &query, &explanation)
        + "\n"
        + &terms(&query, &explanation)
        + &nearest(&query.nearest_rows()))
}

fn overview(prepared: &Prepared, answer: &Answer, query: &ResolvedQuery, explanation: &Explanation) -> String {
    // Where a kernel can avoid every term of a unit, the largest is the best estimate of that work.
    let rate = |unit: Unit, name: &str, scale: f64| {
        let counts = |essential: bool| {
            explanation
                .terms
                .iter()
                .filter(move |term| term.unit == unit && term.essential == essential)
                .map(|term| term.count)
        };
        let (count, about) = match counts(true).reduce(|a, b| a + b) {
            Some(count) => (count, ""),
            None => (counts(false).fold(0.0, f64::max), "about "),
        };
        if count > 0.0 {
            format!("{about}{count:.3e}, so {} {name}/s", rounded(1e3 * count / answer.latency_ms / scale))
        } else {
            String::new()
        }
    };
    let largest = explanation
        .terms
        .iter()
        .max_by(|a, b| a.share.total_cmp(&b.share))
        .filter(|term| term.share > explanation.fixed_share);
    let (limit, share) = largest.map_or((fixed_name(query), explanation.fixed_share), |term| (&term.name, term.share));
    let outside =
        prepared.axis(answer).map(|axis| format!(", {} times past the data, furthest along {axis}", answer.distance));
    let Description { model_id, note, filled_in, .. } = Description::of_answer(prepared, answer);
    let rows = [
        row![
            "predicted latency",
            format!(
                "{} ms, within {} to {}",
                rounded(answer.latency_ms),
                rounded(answer.low_ms),
                rounded(answer.high_ms)
            )
        ],
        row!["basis", format!("{}{}", answer.basis, outside.unwrap_or_default())],
        row!["outside the rows", sizes_outside(query)],
        row!["note", note],
        row!["model", model_id],
        row!["filled in", filled_in],
        row!["regime", explanation.regime.as_deref().unwrap_or_default()],
        row!["FLOPs", rate(Unit::Flops, "TFLOP", 1e12)],
        row!["bytes of memory", rate(Unit::Bytes, "TB", 1e12)],
        row!["bytes between GPUs", rate(Unit::LinkBytes, "GB", 1e9)],
        row!["bytes between nodes", rate(Unit::NetworkBytes, "GB", 1e9)],
        row!["limiting term", format!("{limit} ({} of the time)", percent(100.0 * share))],
        row![
            "work terms alone",
            if query.model.as_step().is_some() {
                String::new()
            } else {
                format!("{} ms, before the corrections from nearby rows", rounded(explanation.formula_ms))
            }
        ],
        row![
            "roofline",
            explanation
                .roofline_ms
                .map(|ms| format!("{} ms, at the data sheet's peak rates", rounded(ms)))
                .unwrap_or_default()
        ],
    ];
    aligned("  ", &rows.into_iter().filter(|row| !row[1].is_empty()).collect::<Vec<_>>())
}

/// Each size that is outside the range of all the model's rows.
fn sizes_outside(query: &ResolvedQuery) -> String {
    let mut outside = Vec::new();
    for ((size, range), &value) in
        query.model.workload().sizes.iter().zip(&query.model.metadata().sizes).zip(&query.sizes)
    {
        if !(size.magnitude(range.low)..=size.magnitude(range.high)).contains(&size.magnitude(value)) {
            outside.push(format!("{}={value} (measured from {} to {})", size.name, range.low, range.high));
        }
    }
    outside.join(", ")
}

fn fixed_name(query: &ResolvedQuery) -> &'static str {
    if query.model.as_step().is_some() { "the host" } else { "launch overhead and fixed cost" }
}

fn terms(query: &ResolvedQuery, explanation: &Explanation) -> String {
    let mut shares: Vec<_> = explanation
        .terms
        .iter()
        .filter(|term| term.count > 0.0)
        .map(|term| (&*term.name, work(term), term.share))
        .collect();
    shares.push((fixed_name(query), String::new(), explanation.fixed_share));
    let rows = shares
        .into_iter()
        .map(|(name, work, share)| row![name, percent(100.0 * share), rounded(share * explanation.formula_ms), work]);
    table("  ", row!["work term", "share", "ms", "work"], rows)
}

/// A count of steps has no unit that would tell a reader anything.
fn work(term: &TermCost) -> String {
    let unit = match term.unit {
        Unit::Flops => "FLOPs",
        Unit::Bytes => "bytes of memory",
        Unit::LinkBytes => "bytes between GPUs",
        Unit::NetworkBytes => "bytes between nodes",
        Unit::Steps => return String::new(),
    };
    format!("{:.0} {unit}{}", term.count, if term.essential { "" } else { ", or fewer in a clever kernel" })
}

fn nearest(rows: &[NearRow]) -> String {
    let Some(first) = rows.first() else { return "\n  nearest measured rows: none\n".to_owned() };
    let header = first.sizes.iter().map(|(column, _)| column.clone()).chain(["latency (ms)".to_owned()]).collect();
    let rows = rows
        .iter()
        .map(|row| row.sizes.iter().map(|(_, value)| value.to_string()).chain([rounded(row.latency_ms)]).collect());
    format!("\n  nearest measured rows\n{}", table("  ", header, rows))
}
