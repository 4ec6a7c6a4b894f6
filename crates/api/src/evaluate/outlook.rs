//! The model's answers at a target, each with the error to expect there.

use super::curves::{Asked, Measured, short};
use super::score::{DistanceScore, MIN_ROWS_TO_JUDGE};
use super::target::Target;
use crate::error::Error;
use kernelcast_features::size_bits;
use kernelcast_predictor::{Answer, Basis, Note, Prepared};
use kernelcast_trainer::splits::DISTANCE_SLACK;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

const MAX_SUGGESTIONS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Outlook {
    /// As it was asked.
    pub target: String,
    pub verdict: String,
    /// The last of the model's sizes that the target has, and its value.
    pub column: String,
    pub value: f64,
    /// One for each combination of the other columns that was measured.
    pub answers: Vec<TargetAnswer>,
    /// Nearest first.
    pub groups: Vec<CurveGroup>,
    /// Configurations whose measurement would narrow the interval most cheaply.
    pub measure: Vec<String>,
}

/// Its numbers, basis and note are `predict`'s.
#[derive(Debug, Serialize)]
pub struct TargetAnswer {
    pub configuration: String,
    pub predicted_latency: f64,
    pub latency_low: f64,
    pub latency_high: f64,
    pub basis: &'static str,
    pub distance: f64,
    pub note: String,
    /// In percent. `None` if the answer has a note, or if no held-out rows lay like it.
    pub expected_error: Option<f64>,
    pub verdict: String,
    /// The largest measured value of the outlook's column on its curve.
    #[serde(skip)]
    last_measured: f64,
    #[serde(skip)]
    pub(super) asked: Asked,
}

/// The answers that lie equally far out, and have the same verdict.
#[derive(Debug, Serialize)]
pub struct CurveGroup {
    pub last_measured: f64,
    pub distance: f64,
    pub curves: Vec<String>,
    pub expected_error: Option<f64>,
    pub verdict: String,
    /// The index of its first answer.
    #[serde(skip)]
    pub example: usize,
}

/// The errors of held-out rows.
pub(super) struct Evidence<'a> {
    pub is_stale: bool,
    pub inside: Option<f64>,
    pub outside: &'a [DistanceScore],
}

impl Evidence<'_> {
    /// It goes by the size that lies furthest out.
    fn judge(&self, prepared: &Prepared, answer: &Answer) -> (Option<f64>, String) {
        if self.is_stale {
            return (None, "untested: the model is stale".to_owned());
        }
        if let Some(note) = answer.notes().find(|note| *note != Note::DonorCategory) {
            let words = match note {
                Note::SuspectRow => "measured, but suspect".to_owned(),
                Note::UntestedDistance => "untested: too far out".to_owned(),
                _ => format!("untested: {}", note.code()),
            };
            return (None, words);
        }
        let is_like = |distance_score: &&DistanceScore| {
            let is_as_far = (distance_score.distance / 2.0 * DISTANCE_SLACK..=distance_score.distance * DISTANCE_SLACK)
                .contains(&answer.distance.max(DISTANCE_SLACK));
            prepared.axis(answer) == Some(&distance_score.column)
                && is_as_far
                && distance_score.rows >= MIN_ROWS_TO_JUDGE
        };
        let error =
            if answer.distance > 1.0 { self.outside.iter().find(is_like).map(|band| band.mean) } else { self.inside };
        let verdict = match error {
            _ if answer.basis == Basis::Measured => "measured".to_owned(),
            Some(error) => format!("about {error:.1}%"),
            None => "no held-out rows here; go by the interval".to_owned(),
        };
        (error, verdict)
    }

    fn answer(&self, prepared: &Prepared, answer: &Answer, configuration: String, last_measured: f64) -> TargetAnswer {
        let (expected_error, verdict) = self.judge(prepared, answer);
        TargetAnswer {
            configuration,
            predicted_latency: answer.latency_ms,
            latency_low: answer.low_ms,
            latency_high: answer.high_ms,
            basis: answer.basis.as_str(),
            distance: answer.distance,
            note: prepared.note(answer),
            expected_error,
            verdict,
            last_measured,
            asked: Asked::default(),
        }
    }
}

/// `None` if the model lacks one of the target's columns, or can answer nothing there.
pub(super) fn of_kernel(measured: &Measured, target: &Target, evidence: &Evidence) -> Result<Option<Outlook>, Error> {
    let (metadata, workload) = (&measured.model.metadata, measured.model.workload());
    let mut names: Vec<&str> = metadata.sizes.iter().map(|range| range.column.as_str()).collect();
    let (mut sizes_asked, mut categories_asked) = (Vec::new(), Vec::new());
    for (column, value) in &target.0 {
        match (workload.category_index(column), workload.size_given_by(column).zip(value.parse::<f64>().ok())) {
            (Some(category), _) => {
                let seen = &metadata.categories[category];
                let known = seen.code(&seen.spellings.key(value)).map(|code| &seen.values[usize::from(code)].spelling);
                categories_asked.push((category, known.unwrap_or(value)));
            }
            (None, Some((size, value))) => {
                names[size] = column;
                sizes_asked.push((size, value));
            }
            (None, None) => return Ok(None),
        }
    }
    let main = sizes_asked.iter().map(|(size, _)| *size).max().unwrap_or(workload.size_axis());

    // Each configuration, with the largest value of that size which was measured beside it.
    let mut configurations: BTreeMap<(Vec<String>, Vec<u64>), f64> = BTreeMap::new();
    for ((categories, others), points) in &measured.curves {
        let mut categories = categories.clone();
        categories_asked.iter().for_each(|&(category, value)| categories[category].clone_from(value));
        for point in points {
            let mut sizes: Vec<f64> = others.iter().copied().map(f64::from_bits).chain([point.size]).collect();
            let main_value = sizes[main];
            sizes_asked.iter().for_each(|&(size, value)| sizes[size] = value);
            let end = configurations.entry((categories.clone(), size_bits(&sizes))).or_insert(main_value);
            *end = end.max(main_value);
        }
    }
    let (mut prepared, mut answers, mut value) = (HashMap::new(), Vec::new(), 0.0);
    // The table may vary in a column that the model's own rows don't.
    let (mut category_differs, mut size_differs) = (vec![false; metadata.categories.len()], vec![false; names.len()]);
    for ((categories, sizes), (next_categories, next_sizes)) in configurations.keys().zip(configurations.keys().skip(1))
    {
        for (differs, (value, next)) in category_differs.iter_mut().zip(categories.iter().zip(next_categories)) {
            *differs |= value != next;
        }
        for (differs, (value, next)) in size_differs.iter_mut().zip(sizes.iter().zip(next_sizes)) {
            *differs |= value != next;
        }
    }
    for ((categories, sizes), &last_measured) in &configurations {
        if !prepared.contains_key(categories) {
            prepared.insert(categories, measured.prepare(categories, &names)?);
        }
        let (prepared, sizes) = (&prepared[categories], Vec::from_iter(sizes.iter().copied().map(f64::from_bits)));
        let Ok(answer) = prepared.answer(&sizes) else { continue };
        let Ok(query) = prepared.resolved(&sizes, &answer) else { continue };
        value = query.sizes[main];
        let varying = metadata.categories.iter().zip(categories).zip(&category_differs);
        let varying = varying.filter(|((seen, _), differs)| **differs || seen.values.len() > 1).map(|(cell, _)| cell);
        let mut cells: Vec<String> = varying.map(|(seen, value)| format!("{}={value}", seen.column)).collect();
        let is_shown = |size: &usize| {
            size_differs[*size] || metadata.sizes[*size].varies() || sizes_asked.iter().any(|(asked, _)| asked == size)
        };
        cells.extend((0..sizes.len()).filter(is_shown).map(|size| format!("{}={}", names[size], sizes[size])));
        let asked = Asked { categories: categories.clone(), sizes: query.sizes };
        answers.push(TargetAnswer { asked, ..evidence.answer(prepared, &answer, cells.join(" "), last_measured) });
    }
    Ok((!answers.is_empty()).then(|| Outlook::new(target, (metadata.sizes[main].column.clone(), value), answers)))
}

/// The target must be a whole step.
pub(super) fn of_step(prepared: &Prepared, answer: &Answer, target: &Target, evidence: &Evidence) -> Outlook {
    let (column, value) = &target.0[target.0.len() - 1];
    let answers = vec![evidence.answer(prepared, answer, target.name(), f64::NAN)];
    Outlook::new(target, (column.clone(), value.parse().unwrap_or(f64::NAN)), answers)
}

impl Outlook {
    fn new(target: &Target, (column, value): (String, f64), answers: Vec<TargetAnswer>) -> Self {
        let mut groups: Vec<CurveGroup> = Vec::new();
        for (example, answer) in answers.iter().enumerate() {
            match groups.iter_mut().find(|group| group.distance == answer.distance && group.verdict == answer.verdict) {
                Some(group) => {
                    group.curves.push(answer.configuration.clone());
                    group.last_measured = group.last_measured.max(answer.last_measured);
                }
                None => groups.push(CurveGroup {
                    last_measured: answer.last_measured,
                    distance: answer.distance,
                    curves: vec![answer.configuration.clone()],
                    expected_error: answer.expected_error,
                    verdict: answer.verdict.clone(),
                    example,
                }),
            }
        }
        groups.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let (target, measure) = (target.name(), suggestions(&groups));
        Self { verdict: verdict(&target, &answers), target, column, value, answers, groups, measure }
    }
}

fn verdict(target: &str, answers: &[TargetAnswer]) -> String {
    if let [only] = answers {
        let [ms, low, high] = [only.predicted_latency, only.latency_low, only.latency_high].map(short);
        let outside =
            if only.distance > 1.0 { format!(", {} times past the data", only.distance) } else { String::new() };
        return format!("At {target}: {ms} ms, within {low} to {high}{outside}. Error to expect: {}.", only.verdict);
    }
    let measured = answers.iter().filter(|answer| answer.basis == Basis::Measured.as_str()).count();
    let others = || answers.iter().filter(|answer| answer.basis != Basis::Measured.as_str());
    let errors: Vec<f64> = others().filter_map(|answer| answer.expected_error).collect();
    let untested = others().filter(|answer| answer.verdict.starts_with("untested")).count();
    let [low, high] = [f64::min, f64::max].map(|pick| errors.iter().copied().reduce(pick).unwrap_or(0.0));
    let range = if high - low < 0.05 { format!("{high:.1}%") } else { format!("{low:.1}% to {high:.1}%") };
    let parts = [
        (measured, "measured".to_owned()),
        (errors.len(), format!("with errors of about {range}")),
        (others().count() - errors.len() - untested, "with an interval, but no held-out rows like them".to_owned()),
        (untested, "untested".to_owned()),
    ];
    let parts: Vec<String> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    format!("At {target}, of {} configurations: {}.", answers.len(), parts.join("; "))
}

/// The nearest curves are the cheapest to extend, and one row on each gives the slope that the rest share.
fn suggestions(groups: &[CurveGroup]) -> Vec<String> {
    let nearest = groups.iter().filter(|group| group.distance > 1.0).take(2);
    let curves: Vec<&String> = nearest.flat_map(|group| &group.curves).collect();
    let count = MAX_SUGGESTIONS.min(curves.len());
    (0..count).map(|pick| curves[pick * (curves.len() - 1) / (count - 1).max(1)].clone()).collect()
}
