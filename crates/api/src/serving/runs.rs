//! Measured runs, from tables and from benchmarks' result files.

use super::loads::{self, read_load};
use super::result_files::{self, Fields};
use crate::error::Error;
use crate::predict::{QueryRows, Records};
use crate::step::{Deployments, SETTINGS, SettingValues, setting_named};
use crate::warning::Warning;
use kernelcast_deployment::serving::{Load, Run, RunFit};
use kernelcast_deployment::{Config, Deployment};
use kernelcast_features::step::columns::Cells;
use kernelcast_sweep::{Problem, Reader, files_with_endings, is_blank};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A result file with every request's text can be this long.
const MAX_JSON_BYTES: u64 = 256 << 20;
/// An LLM's name may round its size, or count a vision tower.
const MAX_SIZE_RATIO: f64 = 1.5;
const LAYOUT: [&str; 3] = ["tp", "ep", "pp"];

/// A run as its file has it.
pub struct RunRecord {
    /// Its file and line.
    pub place: String,
    fields: Fields,
}

pub struct MeasuredRun {
    pub place: String,
    pub deployment: Arc<Deployment>,
    pub load: Load,
    pub ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
    pub fit: RunFit,
}

impl Cells for RunRecord {
    fn text(&self, column: &str) -> Option<String> {
        self.fields.get(column).cloned()
    }
}

/// Each path is a file, or a folder of them.
pub fn run_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    Ok(files_with_endings(paths, &["json", "jsonl", "csv", "tsv", "parquet"])?)
}

pub fn read_runs(paths: &[PathBuf], warnings: &mut Vec<Warning>) -> Result<Vec<RunRecord>, Error> {
    let mut runs = Vec::new();
    for file in run_files(paths)? {
        let is_json = file.extension().is_some_and(|ending| ending == "json" || ending == "jsonl");
        let records = if is_json { of_json(&file)? } else { of_file(&file)? };
        if records.iter().any(RunRecord::has_times) {
            runs.extend(records);
        } else if paths.contains(&file) {
            return Err(Error::NoRuns(file.display().to_string()));
        } else {
            warnings.push(Warning::NotAResult(file.display().to_string()));
        }
    }
    match paths.first() {
        Some(first) if runs.is_empty() => Err(Error::NoRuns(first.display().to_string())),
        _ => Ok(runs),
    }
}

/// `place` names a row of the table.
pub fn runs_of_table(
    columns: &[String],
    table: &impl QueryRows,
    rows: usize,
    place: impl Fn(usize) -> String,
) -> Result<Vec<RunRecord>, Error> {
    let mut runs = Vec::new();
    for row in 0..rows {
        if let Some(fault) = table.fault(row) {
            return Err(Error::BadRun { place: place(row), cause: fault.to_string() });
        }
        let mut fields = BTreeMap::new();
        for (index, column) in columns.iter().enumerate() {
            let (name, text) = (setting_named(column), table.text(row, index));
            // A table may spell numbers in its own way, but a version is no number.
            let number = table.number(row, index).ok().filter(|_| name != "version");
            if !is_blank(&text) && (name == column || !columns.iter().any(|other| other == name)) {
                fields.insert(name.to_owned(), number.map_or(text.into_owned(), |number| number.to_string()));
            }
        }
        runs.push(RunRecord::new(place(row), Ok(fields))?);
    }
    Ok(runs)
}

fn of_file(file: &Path) -> Result<Vec<RunRecord>, Error> {
    let mut reader = Reader::open(file)?;
    let (mut block, mut runs) = (Records::new(&reader), Vec::new());
    if reader.columns.iter().any(|column| ["ttft_ms", "tpot_ms"].contains(&setting_named(column))) {
        // More than a block of runs is refused in any case.
        block.refill(&mut reader)?;
        let place = |row: usize| reader.location(block.rows()[row].line).to_string();
        runs = runs_of_table(&reader.columns, &block, block.rows().len(), place)?;
    }
    Ok(runs)
}

fn of_json(file: &Path) -> Result<Vec<RunRecord>, Error> {
    let name = file.display().to_string();
    let unreadable = |error| Problem::Unreadable(error).in_file(&name);
    let opened = File::open(file).map_err(unreadable)?;
    if opened.metadata().map_err(unreadable)?.len() > MAX_JSON_BYTES {
        return Err(unreadable(io::Error::other("it is over 256 MB")).into());
    }
    let text = io::read_to_string(opened.take(MAX_JSON_BYTES)).map_err(unreadable)?;
    let objects = result_files::objects(&text)
        .map_err(|error| Error::BadRun { place: name.clone(), cause: format!("not JSON: {error}") })?;
    objects
        .iter()
        .map(|(line, object)| RunRecord::new(format!("{name}, line {line}"), result_files::fields_of(object)))
        .collect()
}

impl RunRecord {
    fn new(place: String, fields: Result<Fields, String>) -> Result<Self, Error> {
        let completed = fields.and_then(|mut fields| result_files::complete_benchmark(&mut fields).map(|()| fields));
        match completed {
            Ok(fields) => Ok(Self { place, fields }),
            Err(cause) => Err(Error::BadRun { place, cause }),
        }
    }

    fn has_times(&self) -> bool {
        self.fields.contains_key("ttft_ms") || self.fields.contains_key("tpot_ms")
    }

    /// `asked` are the settings of the loads. A run takes those that it lacks from them, if they all agree.
    pub(super) fn resolve(&self, asked: &[SettingValues], deployments: &mut Deployments) -> Result<MeasuredRun, Error> {
        let bad = |cause: &dyn ToString| Error::BadRun { place: self.place.clone(), cause: cause.to_string() };
        let has_own_layout = LAYOUT.iter().any(|setting| self.fields.contains_key(*setting));
        let has_no_draft = self.fields.get("speculative_tokens").is_some_and(|tokens| tokens == "0");
        let mut settings = SettingValues::default();
        for setting in SETTINGS {
            let first = asked.first().and_then(|values| values.get(setting));
            if let Some(value) = self.fields.get(setting) {
                settings.set(setting, value);
            } else if (has_own_layout && LAYOUT.contains(&setting)) || (has_no_draft && setting == "accepted_tokens") {
                continue;
            } else if asked.iter().any(|values| values.get(setting) != first) {
                return Err(bad(&format!(
                    "the loads have several values of {setting}, and this run has no field {setting} to say which is its own"
                )));
            } else if let Some(value) = first {
                settings.set(setting, value);
            }
        }
        if LAYOUT.iter().all(|setting| settings.get(setting).is_none()) {
            return Err(bad(
                &"its layout is not known; give it a field tp (`vllm bench serve --metadata tp=4`), or give --tp",
            ));
        }
        if !self.has_times() {
            return Err(bad(&"it has neither ttft_ms nor tpot_ms"));
        }
        let load = read_load(self, false).map_err(|refusal| bad(&refusal))?;
        let [ttft_ms, tpot_ms] =
            ["ttft_ms", "tpot_ms"].map(|column| loads::number(self, column).map_err(|refusal| bad(&refusal)));
        // An output of one token has no later ones, and benchmarks write 0 for their time.
        let (ttft_ms, tpot_ms) = (ttft_ms?, tpot_ms?.filter(|_| load.osl > 1.0));
        let (config, _) = deployments.read(&settings).map_err(|refusal| bad(&refusal))?;
        self.check_llm(&config, &mut settings).map_err(|cause| bad(&cause))?;
        let deployment = deployments.get(settings).map_err(|refusal| bad(&refusal))?;
        let run = MeasuredRun { place: self.place.clone(), deployment, load, ttft_ms, tpot_ms, fit: RunFit::default() };
        run.as_run().check().map_err(|error| bad(&error))?;
        Ok(run)
    }

    /// Refuses a run of another LLM, and takes the quantisation that the server was asked to do.
    fn check_llm(&self, config: &Config, settings: &mut SettingValues) -> Result<(), String> {
        if let Some(name) = self.fields.get("model_id") {
            let sizes = [config.parameters(), config.active_parameters()];
            let is_unlike = |named: f64| sizes.iter().all(|size| (named / size).max(size / named) > MAX_SIZE_RATIO);
            if result_files::parameters_in_name(name).is_some_and(is_unlike) {
                return Err(format!("its model_id is {name}, but the config has {:.0}B parameters", sizes[0] / 1e9));
            }
        }
        match self.fields.get("quantization").map(String::as_str) {
            _ if config.is_quantised() || self.fields.contains_key("weight_dtype") => {}
            Some("fp8") => settings.set("weight_dtype", "fp8"),
            Some(scheme) => return Err(format!("its server ran {scheme} weights, so give that checkpoint's config")),
            None => {}
        }
        Ok(())
    }
}

impl MeasuredRun {
    pub(super) fn as_run(&self) -> Run<'_> {
        Run::new(&self.deployment, self.load, self.ttft_ms, self.tpot_ms)
    }
}
