//! `kernelcast audit`

use crate::arguments;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::progress::Progress;
use crate::terminal::{print, print_json, tell, warn, warn_of};
use crate::text::{rounded, row, table};
use kernelcast_api::audit::{Audit, audit, suspect_table};
use kernelcast_api::tables::read_sweeps;
use kernelcast_sweep::audit::{Check, Finding};
use kernelcast_sweep::{LeftOut, TableWriter};
use serde_json::{Value, json};

/// Of each kind of finding: for one sweep, and for each of several.
const MAX_SHOWN: [usize; 2] = [50, 3];
const HEADINGS: [(Check, &str, &str); 3] = [
    (Check::Outlier, "far from what the rest of the table predicts", "expected ms"),
    (Check::RepeatsDisagree, "repeats that disagree with the others of their configuration", "others ms"),
    (
        Check::FasterThanRoofline,
        "faster than the device's roofline (small shapes can be, out of the L2 cache)",
        "roofline ms",
    ),
];

pub fn run(arguments: &arguments::Audit, context: &Context) -> Result<Done, Failure> {
    let collection = read_sweeps(&arguments.tables, &arguments.layout.layout()?)?;
    warn_of(&collection.report);
    let progress = Progress::new("auditing", &collection.sweeps, 1);
    let audits = audit(&context.trainer, &collection.sweeps, |sweep| {
        progress.advance(sweep);
        progress.finish_step(&sweep.key);
    });
    drop(progress);
    audits.iter().flat_map(|audit| &audit.warning).for_each(warn);

    if let Some(path) = &arguments.output {
        let (headers, rows) = suspect_table(&audits);
        TableWriter::save(Some(path), &headers, &rows)?;
        tell(format_args!("wrote {} suspect rows to {}", rows.len(), path.display()));
    }
    if arguments.json {
        let left_out: Value = collection.report.left_out.iter().map(left_out_to_json).collect();
        print_json(&json!({ "models": audits.iter().map(to_json).collect::<Value>(), "left_out": left_out }))?;
    } else {
        print(&if let [only] = &audits[..] { to_text(only, MAX_SHOWN[0]) } else { of_several(&audits) })?;
    }
    Ok(Done::wholly_if(collection.report.is_complete()))
}

fn left_out_to_json(LeftOut { location, fault }: &LeftOut) -> Value {
    json!({ "file": &*location.file, "line": location.line, "reason": fault.code(), "detail": fault.to_string() })
}

fn to_json(audit: &Audit) -> Value {
    let (sweep, describe) = (audit.sweep, audit.sweep.describer());
    let findings = audit.findings.iter().map(|finding| {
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
    let holes = audit.holes.iter().map(|hole| {
        let (configuration, line) = (describe(hole.variant, &hole.sizes), sweep.rows[hole.after_row].line);
        json!({ "configuration": configuration, "after_line": line })
    });
    json!({
        "model_id": sweep.key.id(),
        "rows": sweep.rows.len(),
        "suspect_rows": audit.by_row().count(),
        "roofline_checked": audit.is_checked_against_roofline(),
        "findings": findings.collect::<Vec<_>>(),
        "holes": holes.collect::<Vec<_>>(),
    })
}

fn of_several(audits: &[Audit]) -> String {
    let line = |audit: &Audit| {
        row![audit.sweep.key, audit.sweep.rows.len(), audit.by_row().count(), audit.holes.len(), audit.sweep.files[0]]
    };
    let lines = table("", row!["model", "rows", "suspect", "holes", "table"], audits.iter().map(line));
    let with_findings = audits.iter().filter(|audit| !audit.findings.is_empty() || !audit.holes.is_empty());
    with_findings.fold(lines, |text, audit| text + "\n" + &to_text(audit, MAX_SHOWN[1]))
}

fn to_text(audit: &Audit, most: usize) -> String {
    let (sweep, describe) = (audit.sweep, audit.sweep.describer());
    let mut text = format!("{}: {} of {} rows look suspect", sweep.key, audit.by_row().count(), sweep.rows.len());
    text += &if sweep.is_log() { "\n".to_owned() } else { format!(", and the grid has {} holes\n", audit.holes.len()) };
    if sweep.sheet.is_none() && sweep.workload.terms.iter().any(|term| term.essential) {
        text += "  not checked against the GPU's peak rates: give its data sheet with --device-file\n";
    }
    for (check, heading, expected) in HEADINGS {
        let off = |finding: &Finding| sweep.rows[finding.row].latency_ms / finding.expected_ms;
        let mut findings: Vec<&Finding> = audit.findings.iter().filter(|finding| finding.check == check).collect();
        findings.sort_by(|a, b| off(b).ln().abs().total_cmp(&off(a).ln().abs()));
        let rows = findings.iter().map(|finding| {
            let row = sweep.rows[finding.row];
            let configuration = describe(row.variant as usize, sweep.sizes(finding.row));
            row![
                sweep.location(finding.row).compact(),
                rounded(row.latency_ms),
                rounded(finding.expected_ms),
                format!("{:.2}x", off(finding)),
                configuration
            ]
        });
        text += &section(heading, row!["file:line", "measured ms", expected, "ratio"], rows, most);
    }
    let holes = audit
        .holes
        .iter()
        .map(|hole| row![sweep.location(hole.after_row).compact(), describe(hole.variant, &hole.sizes)]);
    text + &section("holes in the grid", row!["the row before", "missing"], holes, most)
}

fn section(
    heading: &str,
    header: Vec<String>,
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    most: usize,
) -> String {
    let count = rows.len();
    let table = table("    ", header, rows.take(most));
    match count {
        0 => String::new(),
        _ if count <= most => format!("\n  {heading}: {count}\n{table}"),
        _ => format!("\n  {heading}: {count}\n{table}    These are {most} of {count}; --json lists all.\n"),
    }
}
