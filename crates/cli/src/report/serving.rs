//! The page of `serving --report`.

use super::page::page;
use kernelcast_api::Error;
use kernelcast_api::predict::Records;
use kernelcast_api::serving::{Cell, CurvePoint, MeasuredRun, Served, ServedRow, Solution, curve, name_of, pairs_of};
use kernelcast_deployment::serving::{Arrivals, Load};
use serde_json::{Value, json};
use std::sync::Arc;

/// The colours of a chart tell no more layouts apart.
const MAX_CURVES: usize = 7;
const MAX_CHARTS: usize = 6;
const MAX_ROWS: usize = 1000;
/// A run is drawn on the chart of lengths that are within this ratio of its own.
const LIKE_LENGTHS: f64 = 1.2;

pub fn of_serving(served: &Served, headers: &[String], loads: &Records, command: &str) -> Result<String, Error> {
    // Each pair of lengths has a chart.
    let mut groups: Vec<Vec<&Solution>> = Vec::new();
    for found in served.solutions() {
        let lengths = |load: &Load| (load.isl, load.osl, load.prefix);
        match groups.iter_mut().find(|group| lengths(&group[0].load) == lengths(&found.load)) {
            Some(group) => group.push(found),
            None => groups.push(vec![found]),
        }
    }
    let charts = groups.iter().take(MAX_CHARTS).map(|group| chart(served, group)).collect::<Result<Value, _>>()?;
    let row = |row: &ServedRow| {
        let mut cells = json!({ "asked": Vec::from_iter(&loads.rows()[row.source].cells) });
        for (name, cell) in served.cells(row.reply.as_ref()) {
            cells[name] = match cell {
                Cell::Number(number) => json!(number),
                Cell::Count(count) => json!(count),
                Cell::Text(text) => json!(text),
            };
        }
        cells
    };
    let run = |run: &MeasuredRun| {
        json!({
            "place": run.place, "name": name_of(&run.deployment), "load": pairs_of(&run.load), "is_outlier": run.fit.is_outlier,
            "ttft": [run.ttft_ms, run.fit.left_out_ttft_ms], "tpot": [run.tpot_ms, run.fit.left_out_tpot_ms],
        })
    };
    let data = json!({
        "command": command, "columns": headers, "chosen": served.chosen, "is_search": served.is_search(),
        "max_ttft": served.targets.max_ttft_ms, "max_tpot": served.targets.max_tpot_ms,
        "charts": charts, "total_charts": groups.len(),
        "rows": served.rows.iter().take(MAX_ROWS).map(row).collect::<Value>(), "total_rows": served.rows.len(),
        "runs": served.runs.iter().map(run).collect::<Value>(), "about_runs": served.about_runs(),
    });
    Ok(page("serving", data, Vec::new(), &[include_str!("frontier.js"), include_str!("serving.js")]))
}

fn chart(served: &Served, group: &[&Solution]) -> Result<Value, Error> {
    // A search has put its best first. Otherwise the page leads with the most throughput that needs no caveat.
    let is_sound =
        |found: &Solution| !(found.answer.is_out_of_memory || found.answer.is_overloaded || found.answer.is_queued);
    let score = |found: &Solution| (is_sound(found), found.answer.tokens_per_s_per_gpu);
    let lead = group
        .iter()
        .copied()
        .reduce(|best, next| if !served.is_search() && score(next) > score(best) { next } else { best });
    let lead = lead.unwrap_or(group[0]);
    let mut distinct = vec![lead];
    for found in group {
        if !distinct.iter().any(|earlier| Arc::ptr_eq(&earlier.deployment, &found.deployment)) {
            distinct.push(found);
        }
    }
    distinct.retain(|found| !found.answer.is_out_of_memory);

    let mut curves = Vec::new();
    for found in distinct.iter().take(MAX_CURVES) {
        let point = |CurvePoint { users, answer }: CurvePoint| {
            json!({
                "users": users, "ttft": answer.ttft.ms, "tokens": answer.tokens_per_s_per_gpu,
                "tpot": [answer.tpot.ms, answer.tpot.low_ms, answer.tpot.high_ms],
            })
        };
        let points: Value = curve(found, served)?.into_iter().map(point).collect();
        let asked =
            group.iter().filter(|other| Arc::ptr_eq(&other.deployment, &found.deployment) && other.meets_targets());
        let marks = asked.map(|other| json!({ "tpot": other.answer.tpot.ms, "tokens": other.answer.tokens_per_s_per_gpu, "load": pairs_of(&other.load) }));
        curves.push(json!({ "name": name_of(&found.deployment), "points": points, "marks": marks.collect::<Value>() }));
    }
    let Load { isl, osl, .. } = lead.load;
    let is_like = |ours: f64, theirs: f64| (ours / theirs).max(theirs / ours) <= LIKE_LENGTHS;
    let runs =
        served.runs.iter().filter(|run| is_like(isl, run.load.isl) && is_like(osl, run.load.osl)).filter_map(run_mark);
    Ok(json!({
        "sentence": served.sentence(lead), "isl": isl, "osl": osl, "curves": curves, "total_curves": distinct.len(),
        "runs": runs.collect::<Value>(),
    }))
}

fn run_mark(run: &MeasuredRun) -> Option<Value> {
    let (tpot_ms, Load { osl, arrivals, .. }) = (run.tpot_ms?, run.load);
    let requests_per_s = match arrivals {
        Arrivals::Concurrency(users) => 1e3 * users / (run.ttft_ms.unwrap_or(0.0) + (osl - 1.0) * tpot_ms),
        Arrivals::RequestRate(rate) => rate,
    };
    let tokens = requests_per_s * osl / run.deployment.gpus() as f64;
    Some(json!({ "name": name_of(&run.deployment), "load": pairs_of(&run.load), "tpot": tpot_ms, "tokens": tokens }))
}
