//! Answers a table of loads. With targets, it tries each layout and keeps those that meet them, best first.

use super::loads::{self, read_load};
use super::runs::{MeasuredRun, RunRecord};
use super::solution::Solution;
use crate::error::{Error, Usage};
use crate::predict::QueryRows;
use crate::refusal::Refusal;
use crate::step::{Deployments, Given, NamedColumns, SettingValues};
use crate::warning::Warning;
use kernelcast_deployment::DeploymentError;
use kernelcast_deployment::serving::{Calibration, Load, ServingBasis, Targets, layouts};
use kernelcast_features::step::columns::Cells;
use std::collections::HashMap;

/// A search ranks its rows, so they are all kept in memory.
pub const MAX_LOADS: usize = 16_000;
const DEFAULT_MAX_GPUS: u32 = 8;
const LAYOUT: [&str; 3] = ["tp", "ep", "pp"];

pub struct Request<'a> {
    pub given: Given<'a>,
    pub runs: Vec<RunRecord>,
    pub targets: Targets,
    /// Of one replica.
    pub max_gpus: Option<u32>,
}

pub struct Served {
    pub rows: Vec<ServedRow>,
    /// The columns that a search chose.
    pub chosen: Vec<&'static str>,
    /// Whether a search shared rates among replicas.
    pub has_replicas: bool,
    /// Whether the loads name no framework, so that one was chosen for them.
    pub(super) lacks_framework: bool,
    pub targets: Targets,
    pub runs: Vec<MeasuredRun>,
    pub calibration: Calibration,
    pub warnings: Vec<Warning>,
}

pub struct ServedRow {
    /// The row of the table that it answers.
    pub source: usize,
    /// Rows of one question compete. It is the first row of the table that asks it.
    pub question: usize,
    pub reply: Result<Solution, Refusal>,
}

/// A search tells `progress` of each row that it starts on, and of the number of layouts that it will try.
pub fn serve(
    request: Request,
    table: &impl QueryRows,
    rows: usize,
    deployments: &mut Deployments,
    progress: impl Fn(usize, usize),
) -> Result<Served, Error> {
    deployments.uses_step_models = true;
    let columns = NamedColumns::new(request.given, &loads::COLUMNS, |_| false, deployments)?;
    let mut served = Served::new(&columns, request.targets, request.max_gpus)?;
    let mut settings: Vec<SettingValues> = (0..rows).map(|row| columns.settings(table, row)).collect();
    take_framework_of_runs(&mut settings, &request.runs);
    served.calibrate(&request.runs, &settings, deployments)?;

    let mut questions = HashMap::new();
    for (source, settings) in settings.into_iter().enumerate() {
        deployments.forget_if_full();
        let load =
            table.fault(source).map_or_else(|| read_load(&columns.row(table, source), served.chooses_users()), Err);
        let question = *questions.entry(format!("{:?} {load:?}", settings.get("config"))).or_insert(source);
        let replies =
            match load {
                Ok(load) if served.is_search() => {
                    served.search(settings, load, request.max_gpus, deployments, |layouts| progress(source, layouts))
                }
                Ok(load) => vec![deployments.get(settings).and_then(|deployment| {
                    Ok(Solution::of_load(deployment, load, &served.targets, &served.calibration)?)
                })],
                Err(refusal) => vec![Err(refusal)],
            };
        served.rows.extend(replies.into_iter().map(|reply| ServedRow { source, question, reply }));
    }
    if served.is_search() {
        served.keep_the_best();
    }
    let has_runs =
        |solution: &Solution| matches!(solution.answer.basis, ServingBasis::Runs | ServingBasis::OtherLayout);
    let uses_runs = served.solutions().any(has_runs);
    if !served.runs.is_empty() && !uses_runs && served.solutions().next().is_some() {
        served.warnings.push(Warning::RunsUnused);
    }
    Ok(served)
}

/// Where the loads name no framework and the runs all name one, that is the one in question.
fn take_framework_of_runs(settings: &mut [SettingValues], runs: &[RunRecord]) {
    let first = runs.first().and_then(|run| run.text("framework"));
    if let Some(framework) = first.as_ref().filter(|_| runs.iter().all(|run| run.text("framework") == first)) {
        settings
            .iter_mut()
            .filter(|values| values.get("framework").is_none())
            .for_each(|values| values.set("framework", framework));
    }
}

impl Served {
    fn new(columns: &NamedColumns, targets: Targets, max_gpus: Option<u32>) -> Result<Self, Usage> {
        for (option, target) in [("--max-ttft", targets.max_ttft_ms), ("--max-tpot", targets.max_tpot_ms)] {
            if let Some(ms) = target.filter(|ms| !(ms.is_finite() && *ms > 0.0)) {
                return Err(Usage::BadLatencyTarget(option, ms));
            }
        }
        let (is_search, has_rate) = (targets != Targets::default(), columns.has("request_rate"));
        let has_arrivals = has_rate || columns.has("concurrency");
        if let Some(column) = ["isl", "osl"].into_iter().find(|column| !columns.has(column)) {
            return Err(Usage::NoLoadColumn(column));
        } else if !has_arrivals && !is_search {
            return Err(Usage::NoLoadColumn("concurrency or request_rate"));
        } else if max_gpus.is_some() && !is_search {
            return Err(Usage::MaxGpusWithoutTargets);
        }
        let left_out =
            LAYOUT.into_iter().filter(|column| !columns.has(column)).chain((!has_arrivals).then_some("concurrency"));
        Ok(Self {
            rows: Vec::new(),
            chosen: left_out.filter(|_| is_search).collect(),
            has_replicas: is_search && has_rate,
            lacks_framework: !columns.has("framework"),
            targets,
            runs: Vec::new(),
            calibration: Calibration::default(),
            warnings: columns.warnings().collect(),
        })
    }

    pub fn is_search(&self) -> bool {
        self.targets != Targets::default()
    }

    pub fn solutions(&self) -> impl Iterator<Item = &Solution> {
        self.rows.iter().filter_map(|row| row.reply.as_ref().ok())
    }

    fn chooses_users(&self) -> bool {
        self.chosen.contains(&"concurrency")
    }

    fn calibrate(
        &mut self,
        records: &[RunRecord],
        asked: &[SettingValues],
        deployments: &mut Deployments,
    ) -> Result<(), Error> {
        self.runs = records.iter().map(|record| record.resolve(asked, deployments)).collect::<Result<_, _>>()?;
        self.calibration = Calibration::fit(&Vec::from_iter(self.runs.iter().map(MeasuredRun::as_run)))?;
        for (run, fit) in self.runs.iter_mut().zip(self.calibration.fits()) {
            run.fit = *fit;
            self.warnings.extend(fit.is_outlier.then(|| Warning::WildRun(run.place.clone())));
        }
        Ok(())
    }

    /// One reply for each layout that can be made, or else the first refusal.
    fn search(
        &self,
        mut settings: SettingValues,
        load: Load,
        max_gpus: Option<u32>,
        deployments: &mut Deployments,
        progress: impl Fn(usize),
    ) -> Vec<Result<Solution, Refusal>> {
        let (config, options) = match deployments.read(&settings) {
            Ok(read) => read,
            Err(refusal) => return vec![Err(refusal)],
        };
        let counts = [options.tp, options.ep, options.pp];
        let given: [Option<u32>; 3] =
            std::array::from_fn(|axis| Some(counts[axis]).filter(|_| !self.chosen.contains(&LAYOUT[axis])));
        let max_gpus = max_gpus.unwrap_or(DEFAULT_MAX_GPUS.max(options.tp.max(options.ep).saturating_mul(options.pp)));
        let (layouts, mut replies) = (layouts(&config, given, max_gpus), Vec::new());
        progress(layouts.len());
        for layout in layouts {
            LAYOUT.into_iter().zip(layout).for_each(|(setting, count)| settings.set(setting, count));
            let solve = |deployment| {
                Ok(Solution::within_targets(deployment, load, self.chooses_users(), &self.targets, &self.calibration)?)
            };
            let reply = deployments.get(settings.clone()).and_then(solve);
            // Layouts are compared under one framework, even if none was named.
            if let (Ok(solution), None) = (&reply, settings.get("framework")) {
                let framework = solution.deployment.framework();
                if !framework.is_empty() {
                    settings.set("framework", framework);
                }
            }
            replies.push(reply);
        }
        let is_impossible = |reply: &Result<_, _>| matches!(reply, Err(Refusal::Deployment(error)) if matches!(**error, DeploymentError::BadLayout(_)));
        if let Some(failure) = replies.iter().find(|reply| reply.is_err() && !is_impossible(reply)) {
            return vec![failure.clone()];
        }
        if replies.iter().any(Result::is_ok) {
            replies.retain(Result::is_ok);
            return replies;
        }
        let too_large = DeploymentError::BadLayout(format!("it takes more than the {max_gpus} GPUs of --max-gpus"));
        vec![replies.into_iter().next().unwrap_or(Err(too_large.into()))]
    }

    /// For each question: those that meet the targets, best first, or else the nearest. Refusals stay.
    fn keep_the_best(&mut self) {
        let order = |row: &ServedRow| match &row.reply {
            Ok(found) if found.meets_targets() => (0, -(found.answer.tokens_per_s_per_gpu as f32), found.shortfall),
            // Where nothing fits, the layout with the most memory comes nearest.
            Ok(found) => (1, found.shortfall as f32, -(found.gpus() as f64)),
            Err(_) => (2, 0.0, 0.0),
        };
        self.rows.sort_by(|a, b| {
            (a.question, order(a)).partial_cmp(&(b.question, order(b))).unwrap_or(std::cmp::Ordering::Equal)
        });
        let mut last_question = None;
        self.rows.retain(|row| {
            let is_first = last_question.replace(row.question) != Some(row.question);
            is_first || row.reply.as_ref().map_or(true, Solution::meets_targets)
        });
    }
}
