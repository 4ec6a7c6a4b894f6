//! The text of `predict --explain`.

use crate::terminal::{aligned, percent, rounded, row};
use crate::workflow::{Reply, Route, spell_filled_in};
use kernelcast_features::Unit;
use kernelcast_predictor::{Explanation, Prepared};
use kernelcast_sweep::{Reader, Record};

pub fn text(reader: &Reader, record: &Record, route: &Route, reply: &Reply) -> String {
    let query = reader
        .columns
        .iter()
        .zip(&record.cells)
        .filter(|(_, cell)| !cell.is_empty())
        .map(|(column, cell)| format!("{column}={cell}"));
    let sizes: Vec<f64> =
        route.sizes.iter().filter_map(|&column| reader.numbers.parse_count(&record.cells[column]).ok()).collect();
    let explained = reply.as_ref().and(route.prepared.as_ref()).map_err(String::clone).and_then(|prepared| {
        let explanation = prepared.explain(&sizes).map_err(|error| error.to_string())?;
        Ok(overview(prepared, &explanation) + "\n" + &terms(&explanation) + &nearest(&explanation))
    });
    format!(
        "{}\n\n{}\n",
        query.collect::<Vec<_>>().join(" "),
        explained.unwrap_or_else(|why| format!("  no answer: {why}\n"))
    )
}

fn overview(prepared: &Prepared, explanation: &Explanation) -> String {
    let answer = &explanation.answer;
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
    let outside = prepared.axis(answer).map(|axis| format!(", {} times past the data along {axis}", answer.distance));
    let mut filled_in = String::new();
    spell_filled_in(prepared, answer, &mut filled_in);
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
        row!["note", prepared.note(answer)],
        row!["model", prepared.model_id()],
        row!["filled in", filled_in],
        row!["regime", explanation.regime.as_deref().unwrap_or_default()],
        row!["FLOPs", rate(total(&[Unit::Flops]), "TFLOP")],
        row!["bytes", rate(total(&[Unit::Bytes, Unit::LinkBytes]), "TB")],
        row!["limiting term", format!("{limit} ({} of the formula)", percent(100.0 * share))],
        row!["formula alone", format!("{} ms", rounded(explanation.formula_ms))],
        row!["roofline", explanation.roofline_ms.map(|ms| format!("{} ms", rounded(ms))).unwrap_or_default()],
    ];
    aligned("  ", &rows.into_iter().filter(|row| !row[1].is_empty()).collect::<Vec<_>>())
}

fn terms(explanation: &Explanation) -> String {
    let unit = |unit| match unit {
        Unit::Flops => "FLOPs",
        Unit::Bytes | Unit::LinkBytes => "bytes",
        Unit::Steps => "steps",
    };
    let rows = explanation.terms.iter().map(|term| {
        let remark =
            if term.essential || term.unit == Unit::Steps { "" } else { "padding or cached: not in the totals" };
        row![term.name, format!("{:.0}", term.count), unit(term.unit), percent(100.0 * term.share), remark]
    });
    let fixed = row!["launch and fixed cost", "", "", percent(100.0 * explanation.fixed_share)];
    aligned("  ", &[row!["work term", "count", "", "share"]].into_iter().chain(rows).chain([fixed]).collect::<Vec<_>>())
}

fn nearest(explanation: &Explanation) -> String {
    let Some(first) = explanation.nearest.first() else { return "\n  nearest measured rows: none\n".to_owned() };
    let header = first.sizes.iter().map(|(column, _)| column.clone()).chain(["latency (ms)".to_owned()]).collect();
    let rows = explanation
        .nearest
        .iter()
        .map(|row| row.sizes.iter().map(|(_, value)| value.to_string()).chain([rounded(row.latency_ms)]).collect());
    format!("\n  nearest measured rows\n{}", aligned("  ", &[header].into_iter().chain(rows).collect::<Vec<_>>()))
}
