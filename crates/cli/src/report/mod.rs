//! The page that `evaluate --report` writes: its data as JSON, and a script that draws it.

use crate::text::percent;
use kernelcast_api::evaluate::{Evaluation, IN_TRAINING, Score};
use serde_json::{Value, json};

/// Below this, the 90% interval is called out as too narrow.
const POOR_COVERAGE: f64 = 80.0;

pub fn page(evaluations: &[Evaluation]) -> String {
    let model = |own: &Evaluation| json!({ "scores": own, "verdict": verdict(own), "pictures": own.pictures });
    let models: Vec<_> = evaluations.iter().map(model).collect();
    // Single precision keeps the numbers short. With no `<`, no text from a table can end the script.
    let data = shortened(models.into()).to_string().replace('<', "\\u003c");
    let (style, script) = (include_str!("page.css"), [include_str!("chart.js"), include_str!("page.js")].concat());
    include_str!("page.html").replace("/*STYLE*/", style).replace("/*SCRIPT*/", &script).replace("/*DATA*/", &data)
}

fn shortened(value: Value) -> Value {
    use Value::{Array, Number, Object};
    match value {
        Number(number) if number.is_f64() => {
            number.as_f64().and_then(|number| (number as f32).to_string().parse::<f64>().ok()).into()
        }
        Array(items) => items.into_iter().map(shortened).collect(),
        Object(fields) => Object(fields.into_iter().map(|(name, value)| (name, shortened(value))).collect()),
        other => other,
    }
}

/// What the scores mean, in a few plain sentences.
pub fn verdict(evaluation: &Evaluation) -> Vec<String> {
    let held_out = || evaluation.splits.iter().filter(|split| split.split != IN_TRAINING);
    let axis = &evaluation.size_axis;
    let region = |split: &str| match split {
        "scatter" => "in holes of the grid (scatter)".to_owned(),
        "gap" => "between measured sizes (gap)".to_owned(),
        "beyond" => format!("up to 4 times past the largest {axis} (beyond)"),
        "shape" => "at unseen shapes (shape)".to_owned(),
        "sparse" => "from a tenth of the rows (sparse)".to_owned(),
        "far" => format!("from 4 to 16 times past the largest {axis} (far)"),
        "batch" => "up to 4 times past the largest batch (batch)".to_owned(),
        "decode" => "on held-out steps of decodes alone".to_owned(),
        "prefill" => "on those with a prefill".to_owned(),
        _ => "on the rows that it was not trained on".to_owned(),
    };
    let errors: Vec<String> =
        held_out().map(|split| format!("{} {}", percent(split.score.mean), region(split.split))).collect();
    if errors.is_empty() {
        return vec![
            "Untested: every row was in the training data, so these scores say nothing of new shapes.".to_owned(),
        ];
    }
    let named = |is: fn(&Score) -> bool| {
        held_out().filter(|split| is(&split.score)).map(|split| split.split).collect::<Vec<_>>().join(", ")
    };
    let (beaten, narrow) = (
        named(|score| score.interpolation.is_some_and(|own| own <= score.mean)),
        named(|score| score.coverage < POOR_COVERAGE),
    );
    let coverage = held_out().map(|split| split.score.coverage).sum::<f64>() / errors.len() as f64;
    vec![
        format!("Expect errors of {}.", errors.join(", ")),
        if held_out().all(|split| split.score.interpolation.is_none()) {
            "There is no table to interpolate in.".to_owned()
        } else if beaten.is_empty() {
            format!("It beats table interpolation {}.", if errors.len() > 1 { "on every split" } else { "there" })
        } else {
            format!("Table interpolation is as good or better on: {beaten}.")
        },
        format!("The 90% interval holds {coverage:.0}% of held-out rows")
            + &if narrow.is_empty() { ".".to_owned() } else { format!(", and is too narrow on: {narrow}.") },
    ]
}
