//! The page of `evaluate --report`.

use super::page::page;
use kernelcast_api::evaluate::Evaluation;
use serde_json::{Value, json};

/// Each model's details are a block of their own, which the page parses only when it is chosen.
pub fn of_evaluation(evaluations: &[Evaluation], messages: &[String], command: &str) -> String {
    let (mut models, mut blocks) = (Vec::new(), Vec::new());
    for evaluation in evaluations {
        let Evaluation { model_id, tables, device, op, source, verdict, is_stale, .. } = evaluation;
        let splits = evaluation
            .splits
            .iter()
            .map(|split| json!({ "split": split.split, "mean": split.score.mean, "coverage": split.score.coverage }));
        models.push(json!({
            "model_id": model_id, "tables": tables, "device": device, "op": op, "source": source, "verdict": verdict,
            "is_stale": is_stale, "splits": splits.collect::<Value>(),
        }));
        blocks.push(json!({ "scores": evaluation, "curves": evaluation.curves }));
    }
    let scripts = [include_str!("curve.js"), include_str!("errors.js"), include_str!("evaluation.js")];
    page("evaluation", json!({ "command": command, "messages": messages, "entries": models }), blocks, &scripts)
}
