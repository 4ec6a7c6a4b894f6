//! `kernelcast audit`

use super::{Done, print_or_json, protect_inputs};
use crate::arguments::Audit;
use crate::error::Error;
use crate::terminal::{Progress, aligned, rounded, row, tell, warn, warn_of};
use crate::workflow::{self, each_sweep};
use kernelcast_sweep::audit::{self, Check, Finding, Hole};
use kernelcast_sweep::{Sweep, TableWriter, columns};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MOST_SHOWN: usize = 50;
const HEADINGS: [(Check, &str, &str); 3] = [
    (Check::Outlier, "far from what the rest of the table predicts", "expected ms"),
    (Check::RepeatsDisagree, "repeats that disagree", "others ms"),
    (
        Check::FasterThanRoofline,
        "faster than the device's roofline (small shapes can be, out of the L2 cache)",
        "roofline ms",
    ),
];

struct Audited<'a> {
    sweep: &'a Sweep,
    findings: Vec<Finding>,
    holes: Vec<Hole>,
}

pub fn run(arguments: &Audit) -> Result<Done, Error> {
    protect_inputs(arguments.output.as_deref(), &arguments.tables)?;
    let collection = workflow::read_sweeps(&arguments.tables, &arguments.layout.layout()?)?;
    warn_of(&collection.report);
    let sweeps = &collection.sweeps;
    let progress = Progress::new("auditing", sweeps.len(), sweeps.iter().map(|sweep| sweep.rows.len() as u64).sum());
    let found = each_sweep(sweeps, |sweep| {
        let mut findings = kernelcast_trainer::outliers(sweep, &Default::default()).unwrap_or_else(|error| {
            warn(format_args!("{}: not checked for outliers: {error}", sweep.key));
            Vec::new()
        });
        findings.extend(audit::disagreeing_repeats(sweep, &sweep.configurations()));
        findings.extend(audit::faster_than_roofline(sweep));
        findings.sort_by_key(|finding| (finding.row, finding.check));
        progress.advance(sweep.rows.len() as u64);
        progress.finish_step(&sweep.key);
        (findings, audit::holes(sweep))
    });
    drop(progress);
    let audited: Vec<Audited> =
        sweeps.iter().zip(found).map(|(sweep, (findings, holes))| Audited { sweep, findings, holes }).collect();

    if let Some(path) = &arguments.output {
        let (headers, rows) = suspects(&audited);
        TableWriter::save(Some(path), &headers, &rows)?;
        tell(format_args!("wrote {} suspect rows to {}", rows.len(), path.display()));
    }
    let left_out = collection.report.left_out.iter().map(
        |row| json!({ "file": &*row.file, "line": row.line, "reason": row.reason.code(), "detail": row.describe() }),
    );
    let models = audited.iter().map(Audited::to_json);
    let json =
        arguments.json.then(|| json!({ "models": Value::from_iter(models), "left_out": Value::from_iter(left_out) }));
    print_or_json(json, || audited.iter().map(Audited::to_text).collect::<Vec<_>>().join("\n"))?;
    Ok(Done::wholly_if(collection.report.is_complete()))
}

impl Audited<'_> {
    /// The findings of each suspect row.
    fn by_row(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| a.row == b.row)
    }

    fn to_json(&self) -> Value {
        let (sweep, describe) = (self.sweep, self.sweep.describer());
        let findings = self.findings.iter().map(|finding| {
            let row = sweep.rows[finding.row];
            json!({
                "finding": finding.check.code(),
                "file": &*sweep.files[row.file as usize],
                "line": row.line,
                "configuration": describe(row.variant as usize, sweep.sizes(finding.row)),
                "latency_ms": row.latency_ms,
                "expected_ms": finding.expected_ms,
            })
        });
        let holes = self.holes.iter().map(|hole| {
            let (configuration, line) = (describe(hole.variant, &hole.sizes), sweep.rows[hole.after_row].line);
            json!({ "configuration": configuration, "after_line": line })
        });
        json!({
            "model_id": sweep.key.id(),
            "rows": sweep.rows.len(),
            "suspect_rows": self.by_row().count(),
            "roofline_checked": self.has_roofline(),
            "findings": findings.collect::<Vec<_>>(),
            "holes": holes.collect::<Vec<_>>(),
        })
    }

    fn has_roofline(&self) -> bool {
        self.sweep.sheet.is_some() && self.sweep.workload.terms.iter().any(|term| term.essential)
    }

    fn to_text(&self) -> String {
        let (sweep, describe) = (self.sweep, self.sweep.describer());
        let mut text = format!(
            "{}: {} of {} rows look suspect, and the grid has {} holes\n",
            sweep.key,
            self.by_row().count(),
            sweep.rows.len(),
            self.holes.len()
        );
        text.extend(
            (!self.has_roofline())
                .then_some("  not checked against a roofline, for want of a data sheet or of FLOP and byte counts\n"),
        );
        for (check, heading, expected) in HEADINGS {
            let off = |finding: &Finding| sweep.rows[finding.row].latency_ms / finding.expected_ms;
            let mut findings: Vec<&Finding> = self.findings.iter().filter(|finding| finding.check == check).collect();
            findings.sort_by(|a, b| off(b).ln().abs().total_cmp(&off(a).ln().abs()));
            let rows = findings.iter().map(|finding| {
                let row = sweep.rows[finding.row];
                let configuration = describe(row.variant as usize, sweep.sizes(finding.row));
                row![
                    sweep.place(finding.row),
                    rounded(row.latency_ms),
                    rounded(finding.expected_ms),
                    format!("{:.2}x", off(finding)),
                    configuration
                ]
            });
            text += &section(heading, row!["file:line", "measured ms", expected, "ratio"], rows);
        }
        let holes =
            self.holes.iter().map(|hole| row![sweep.place(hole.after_row), describe(hole.variant, &hole.sizes)]);
        text + &section("holes in the grid", row!["the row before", "missing"], holes)
    }
}

fn section(heading: &str, header: Vec<String>, rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    let count = rows.len();
    let table = aligned("    ", &[header].into_iter().chain(rows.take(MOST_SHOWN)).collect::<Vec<_>>());
    match count {
        0 => String::new(),
        1..=MOST_SHOWN => format!("\n  {heading}: {count}\n{table}"),
        _ => format!("\n  {heading}: {count}\n{table}    and {} more, which --json lists\n", count - MOST_SHOWN),
    }
}

/// The suspect rows as a sweep in milliseconds, with a column for every column of any of them.
fn suspects(audited: &[Audited]) -> (Vec<String>, Vec<Vec<String>>) {
    let mut headers: Vec<String> = ["framework", "version", "device", "op_name"].map(str::to_owned).into();
    for workload in audited.iter().map(|audited| &audited.sweep.workload) {
        let names = workload
            .categories
            .iter()
            .map(|category| &category.name)
            .chain(workload.sizes.iter().map(|size| &size.name));
        headers.extend(names.filter(|name| !headers.contains(name)).cloned().collect::<Vec<_>>());
    }
    headers.extend(["latency"].iter().chain(&columns::AUDIT).map(|name| (*name).to_owned()));
    let rows = audited.iter().flat_map(|audited| audited.by_row().map(move |findings| (audited.sweep, findings))).map(
        |(sweep, findings)| {
            let (index, row) = (findings[0].row, sweep.rows[findings[0].row]);
            let mut cells: BTreeMap<&str, String> = sweep.cells(row.variant as usize, sweep.sizes(index)).collect();
            let codes = findings.iter().map(|finding| finding.check.code()).collect::<Vec<_>>().join(" ");
            cells.extend([
                ("latency", row.latency_ms.to_string()),
                (columns::AUDIT[0], codes),
                (columns::AUDIT[1], sweep.place(index)),
            ]);
            headers.iter().map(|header| cells.remove(header.as_str()).unwrap_or_default()).collect()
        },
    );
    let rows = rows.collect();
    (headers, rows)
}
