//! The page of `compare --report`.

use super::page::page;
use kernelcast_api::compare::{Compared, Comparison, Finding, Pair};
use serde_json::{Value, json};
use std::iter::once;

/// A comparison's chart shows about this many pairs of each finding, and of the rest.
const PAIRS_DRAWN: usize = 1500;

pub fn of_comparison(compared: &Compared, messages: &[String], command: &str) -> String {
    let finding = |finding: &Finding| json!({ "kind": finding.kind, "headline": finding.headline(), "details": finding.details() });
    let placed =
        |(comparison, found): (&Comparison, &Finding)| json!({ "place": comparison.name, "finding": finding(found) });
    let entry = |comparison: &Comparison| json!({ "name": comparison.name, "verdict": comparison.verdict() });
    let data = json!({
        "command": command,
        "messages": messages,
        "verdict": compared.verdict(),
        "findings": compared.findings().into_iter().map(placed).collect::<Value>(),
        "alone": compared.alone,
        "entries": compared.comparisons.iter().map(entry).collect::<Value>(),
    });
    page(
        "comparison",
        data,
        compared.comparisons.iter().map(comparison_block).collect(),
        &[include_str!("comparison.js")],
    )
}

fn comparison_block(comparison: &Comparison) -> Value {
    let all = &comparison.pairs.all;
    let series = |name: String, members: &[usize]| {
        let point = |pair: &Pair| {
            json!([
                pair.ms[0],
                pair.ms[1],
                comparison.pairs.describe(pair),
                comparison.pairs.kernel_of(pair),
                pair.interval
            ])
        };
        let drawn = members.iter().step_by(members.len().div_ceil(PAIRS_DRAWN).max(1));
        json!({ "name": name, "pairs": members.len(), "points": drawn.map(|&index| point(&all[index])).collect::<Value>() })
    };
    // Each pair is drawn once, under the first finding that has it.
    let (mut is_drawn, mut findings) = (vec![false; all.len()], Vec::new());
    for finding in &comparison.findings {
        let members: Vec<usize> = finding.members.iter().copied().filter(|&index| !is_drawn[index]).collect();
        members.iter().for_each(|&index| is_drawn[index] = true);
        findings.push(series(finding.headline(), &members));
    }
    let rest: Vec<usize> = (0..all.len()).filter(|&index| !is_drawn[index]).collect();
    let groups = [("all pairs".to_owned(), all.iter().collect())].into_iter().chain(comparison.by_category());
    let groups = groups.map(|(name, pairs): (String, Vec<&Pair>)| (name, comparison.summary(pairs)));
    json!({
        "ids": comparison.sweeps.map(|sweep| sweep.key.id()),
        "differences": comparison.differences(),
        "noise_factor": comparison.noise_factor,
        "series": once(series("the other pairs".to_owned(), &rest)).chain(findings).collect::<Value>(),
        "groups": groups.map(|(name, summary)| json!({ "name": name, "words": summary.in_words(), "summary": summary })).collect::<Value>(),
    })
}
