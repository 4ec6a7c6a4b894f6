//! Finds the rows of a sweep that look wrong, and the holes in its grid.

use crate::schedule::each_sweep;
use crate::warning::Warning;
use kernelcast_sweep::audit::{self, Finding, Hole};
use kernelcast_sweep::{Sweep, columns};
use kernelcast_trainer::{Outliers, Trainer};
use std::collections::{BTreeMap, BTreeSet};

pub struct Audit<'a> {
    pub sweep: &'a Sweep,
    /// Sorted by row.
    pub findings: Vec<Finding>,
    pub holes: Vec<Hole>,
    pub warning: Option<Warning>,
}

pub fn audit<'a>(trainer: &Trainer, sweeps: &'a [Sweep], on_done: impl Fn(&Sweep) + Sync) -> Vec<Audit<'a>> {
    each_sweep(sweeps, |sweep| {
        let (Outliers { mut findings, expected_ms }, warning) = match trainer.outliers(sweep) {
            Ok(outliers) => (outliers, None),
            Err(error) => (Outliers::default(), Some(Warning::NoOutlierCheck { model: sweep.key.id(), error })),
        };
        // A log has no grid, and its like steps are no repeats.
        if sweep.is_log() {
            on_done(sweep);
            return Audit { sweep, findings, holes: Vec::new(), warning };
        }
        let named: BTreeSet<usize> = findings.iter().map(|finding| finding.row).collect();
        let repeats = audit::disagreeing_repeats(sweep, &sweep.configurations(), |row| *expected_ms.get(row)?);
        findings.extend(repeats.into_iter().filter(|finding| !named.contains(&finding.row)));
        findings.extend(audit::faster_than_roofline(sweep));
        findings.sort_by_key(|finding| (finding.row, finding.check));
        on_done(sweep);
        Audit { sweep, findings, holes: audit::holes(sweep), warning }
    })
}

impl Audit<'_> {
    /// The findings of each suspect row.
    pub fn by_row(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| a.row == b.row)
    }

    pub fn is_checked_against_roofline(&self) -> bool {
        self.sweep.sheet.is_some() && self.sweep.workload.terms.iter().any(|term| term.essential)
    }
}

/// The headers and rows of a sweep, in milliseconds, that holds the suspect rows of all the audits.
pub fn suspect_table(audits: &[Audit]) -> (Vec<String>, Vec<Vec<String>>) {
    let [finding_column, location_column] = columns::AUDIT;
    let mut headers = vec!["framework", "version", "device", "op_name"];
    for Audit { sweep, .. } in audits {
        let categories = sweep.workload.categories.iter().map(|category| category.name.as_str());
        for name in categories.chain(sweep.workload.sizes.iter().map(|size| size.name.as_str())) {
            if !headers.contains(&name) {
                headers.push(name);
            }
        }
    }
    headers.extend([columns::LATENCY, finding_column, location_column]);

    let mut rows = Vec::new();
    for audit in audits {
        for findings in audit.by_row() {
            let (sweep, index) = (audit.sweep, findings[0].row);
            let row = sweep.rows[index];
            let codes: Vec<&str> = findings.iter().map(|finding| finding.check.code()).collect();
            let mut cells: BTreeMap<&str, String> = sweep.cells(row.variant as usize, sweep.sizes(index)).collect();
            cells.insert(columns::LATENCY, row.latency_ms.to_string());
            cells.insert(finding_column, codes.join(" "));
            cells.insert(location_column, sweep.location(index).compact());
            rows.push(headers.iter().map(|header| cells.remove(header).unwrap_or_default()).collect());
        }
    }
    (headers.into_iter().map(str::to_owned).collect(), rows)
}
