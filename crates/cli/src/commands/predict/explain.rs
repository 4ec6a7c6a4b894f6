//! The text of `predict --explain`.

use crate::text::{aligned, percent, rounded, row, table};
use kernelcast_api::Refusal;
use kernelcast_api::predict::{Description, Records, Reply, Route};
use kernelcast_features::Unit;
use kernelcast_model::{Explanation, NearRow, ResolvedQuery};
use kernelcast_predictor::{Answer, Prepared};
use kernelcast_sweep::Reader;

pub fn text(reader: &Reader, block: &Records, row: usize, route: &Route, reply: &Reply) -> String {
    let filled = reader.columns.iter().zip(&block.rows()[row].cells).filter(|(_, cell)| !cell.is_empty());
    let query: Vec<String> = filled.map(|(column, cell)| format!("{column}={cell}")).collect();
    let reasons = reasons(block, row, route, reply).unwrap_or_else(|refusal| format!("  no answer: {refusal}\n"));
    format!("{}\n\n{reasons}\n", query.join(" "))
}

fn reasons(block: &Records, row: usize, route: &Route, reply: &Reply) -> Result<String, Box<Refusal>> {
    let (answer, prepared) = (reply.clone()?, route.prepared.as_ref().map_err(Refusal::clone)?);
    let mut sizes = Vec::new();
    route.read_sizes(block, row, &mut sizes)?;
    let query = prepared.resolved(&sizes, &answer).map_err(Refusal::from)?;
    let explanation = query.explain();
    Ok(overview(prepared, &answer, &query, &explanation)
        + "\n"
        + &terms(&explanation)
        + &nearest(&query.nearest_rows()))
}

fn overview(prepared: &Prepared, answer: &Answer, query: &ResolvedQuery, explanation: &Explanation) -> String {
    let total = |units: &[Unit]| {
        explanation
            .terms
            .iter()
            .filter(|term| term.essential && units.contains(&term.unit))
            .fold(0.0, |sum, term| sum + term.count)
    };
    let rate = |count: f64, name: &str| {
        if count > 0.0 {
            format!("{count:.3e}, so {} {name}/s", rounded(count / answer.latency_ms / 1e9))
        } else {
            "not counted".to_owned()
        }
    };
    let largest = explanation
        .terms
        .iter()
        .max_by(|a, b| a.share.total_cmp(&b.share))
        .filter(|term| term.share > explanation.fixed_share);
    let (limit, share) =
        largest.map_or(("launch overhead and fixed cost", explanation.fixed_share), |term| (&term.name, term.share));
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
        row!["FLOPs", rate(total(&[Unit::Flops]), "TFLOP")],
        row!["bytes", rate(total(&[Unit::Bytes, Unit::LinkBytes, Unit::NetworkBytes]), "TB")],
        row!["limiting term", format!("{limit} ({} of the formula)", percent(100.0 * share))],
        row!["formula alone", format!("{} ms", rounded(explanation.formula_ms))],
        row!["roofline", explanation.roofline_ms.map(|ms| format!("{} ms", rounded(ms))).unwrap_or_default()],
    ];
    aligned("  ", &rows.into_iter().filter(|row| !row[1].is_empty()).collect::<Vec<_>>())
}

/// Each size that is outside the range of all the model's rows.
fn sizes_outside(query: &ResolvedQuery) -> String {
    let mut outside = Vec::new();
    for ((size, range), &value) in
        query.model.workload().sizes.iter().zip(&query.model.metadata.sizes).zip(&query.sizes)
    {
        if !(size.magnitude(range.low)..=size.magnitude(range.high)).contains(&size.magnitude(value)) {
            outside.push(format!("{}={value} (measured from {} to {})", size.name, range.low, range.high));
        }
    }
    outside.join(", ")
}

fn terms(explanation: &Explanation) -> String {
    let unit = |unit| match unit {
        Unit::Flops => "FLOPs",
        Unit::Bytes | Unit::LinkBytes | Unit::NetworkBytes => "bytes",
        Unit::Steps => "steps",
    };
    let rows = explanation.terms.iter().map(|term| {
        let remark = if term.essential || term.unit == Unit::Steps { "" } else { "avoidable, so not in the totals" };
        row![term.name, format!("{:.0}", term.count), unit(term.unit), percent(100.0 * term.share), remark]
    });
    let fixed = row!["launch and fixed cost", "", "", percent(100.0 * explanation.fixed_share)];
    table("  ", row!["work term", "count", "", "share"], rows.chain([fixed]))
}

fn nearest(rows: &[NearRow]) -> String {
    let Some(first) = rows.first() else { return "\n  nearest measured rows: none\n".to_owned() };
    let header = first.sizes.iter().map(|(column, _)| column.clone()).chain(["latency (ms)".to_owned()]).collect();
    let rows = rows
        .iter()
        .map(|row| row.sizes.iter().map(|(_, value)| value.to_string()).chain([rounded(row.latency_ms)]).collect());
    format!("\n  nearest measured rows\n{}", table("  ", header, rows))
}
