//! The pages of `evaluate --report` and `compare --report`: their data as JSON, and scripts that draw it with uPlot.

use kernelcast_api::compare::{Compared, Comparison, Finding, Pair};
use kernelcast_api::evaluate::Evaluation;
use serde_json::{Value, json};
use std::iter::once;

/// A comparison's chart shows about this many pairs of each finding, and of the rest.
const PAIRS_DRAWN: usize = 1500;

/// Each model's details are a block of their own, which the page parses only when it is chosen.
pub fn of_evaluation(evaluations: &[Evaluation], messages: &[String], command: &str) -> String {
    let (mut models, mut blocks) = (Vec::new(), Vec::new());
    for own in evaluations {
        let Evaluation { model_id, tables, device, op, source, verdict, is_stale, .. } = own;
        let splits = own
            .splits
            .iter()
            .map(|split| json!({ "split": split.split, "mean": split.score.mean, "coverage": split.score.coverage }));
        models.push(json!({
            "model_id": model_id, "tables": tables, "device": device, "op": op, "source": source, "verdict": verdict,
            "is_stale": is_stale, "splits": splits.collect::<Value>(),
        }));
        blocks.push(json!({ "scores": own, "curves": own.curves }));
    }
    let scripts = [include_str!("curve.js"), include_str!("errors.js"), include_str!("evaluation.js")];
    page("evaluation", json!({ "command": command, "messages": messages, "entries": models }), blocks, &scripts)
}

pub fn of_comparison(compared: &Compared, messages: &[String], command: &str) -> String {
    let finding = |own: &Finding| json!({ "kind": own.kind, "headline": own.headline(), "details": own.details() });
    let placed =
        |(comparison, own): (&Comparison, &Finding)| json!({ "place": comparison.name, "finding": finding(own) });
    let entry = |own: &Comparison| json!({ "name": own.name, "verdict": own.verdict() });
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

fn comparison_block(own: &Comparison) -> Value {
    let all = &own.pairs.all;
    let series = |name: String, members: &[usize]| {
        let point = |pair: &Pair| {
            json!([pair.ms[0], pair.ms[1], own.pairs.describe(pair), own.pairs.kernel_of(pair), pair.interval])
        };
        let drawn = members.iter().step_by(members.len().div_ceil(PAIRS_DRAWN).max(1));
        json!({ "name": name, "pairs": members.len(), "points": drawn.map(|&index| point(&all[index])).collect::<Value>() })
    };
    // Each pair is drawn once, under the first finding that has it.
    let (mut is_drawn, mut findings) = (vec![false; all.len()], Vec::new());
    for finding in &own.findings {
        let members: Vec<usize> = finding.members.iter().copied().filter(|&index| !is_drawn[index]).collect();
        members.iter().for_each(|&index| is_drawn[index] = true);
        findings.push(series(finding.headline(), &members));
    }
    let rest: Vec<usize> = (0..all.len()).filter(|&index| !is_drawn[index]).collect();
    let groups = [("all pairs".to_owned(), all.iter().collect())].into_iter().chain(own.by_category());
    let groups = groups.map(|(name, pairs): (String, Vec<&Pair>)| (name, own.summary(pairs)));
    json!({
        "ids": own.sweeps.map(|sweep| sweep.key.id()),
        "differences": own.differences(),
        "noise_factor": own.noise_factor,
        "series": once(series("the other pairs".to_owned(), &rest)).chain(findings).collect::<Value>(),
        "groups": groups.map(|(name, summary)| json!({ "name": name, "words": summary.in_words(), "summary": summary })).collect::<Value>(),
    })
}

fn page(title: &str, data: Value, blocks: Vec<Value>, scripts: &[&str]) -> String {
    // With no `<`, no text from a table can end its element.
    let element = |id: &str, value: Value| {
        format!(
            "<script type=\"application/json\" id=\"{id}\">{}</script>\n",
            shortened(value).to_string().replace('<', "\\u003c")
        )
    };
    let mut elements = element("data", data);
    elements.extend(blocks.into_iter().enumerate().map(|(index, block)| element(&format!("data-{index}"), block)));
    let library = format!("/*!\n{}*/\n{}", include_str!("uplot/LICENSE"), include_str!("uplot/uPlot.iife.min.js"));
    let script = [&library, include_str!("page.js"), include_str!("chart.js"), &scripts.concat()].concat();
    let style = [include_str!("uplot/uPlot.min.css"), include_str!("page.css")].join("\n");
    // The data goes in last, so that nothing in it is taken for a placeholder.
    let page =
        include_str!("page.html").replace("TITLE", title).replace("/*STYLE*/", &style).replace("/*SCRIPT*/", &script);
    page.replace("<!--DATA-->", &elements)
}

/// Single precision keeps the numbers short. Whole numbers, which may be sizes, stay exact.
fn shortened(value: Value) -> Value {
    use Value::{Array, Number, Object};
    match value {
        Number(number) if number.is_f64() => match number.as_f64().unwrap_or_default() {
            whole if whole.fract() == 0.0 && whole.abs() < 1e15 => (whole as i64).into(),
            other => (other as f32).to_string().parse::<f64>().ok().into(),
        },
        Array(items) => items.into_iter().map(shortened).collect(),
        Object(fields) => Object(fields.into_iter().map(|(name, value)| (name, shortened(value))).collect()),
        other => other,
    }
}
