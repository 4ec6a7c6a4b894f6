//! Fits the formula's priors to NVIDIA's public corpus, and prints them. Run it after changing an op's terms:
//!
//! ```sh
//! cargo run --release --example fit_priors -- CORPUS > priors.csv && mv priors.csv crates/trainer/src/formula/corpus_priors.csv
//! ```
//!
//! `CORPUS` is the folder `systems/data` of the Python package `aiconfigurator-core` 0.12.0.

use kernelcast_sweep::{TableLayout, table_files};
use kernelcast_trainer::{TrainParams, Trainer};
use std::collections::BTreeMap;
use std::path::PathBuf;

const HELD_OUT: &str = include_str!("held_out_tables.txt");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).ok_or("expected the corpus's folder")?);

    // Versions of one table are nearly alike, so only the largest counts.
    let mut largest: BTreeMap<[String; 3], (u64, PathBuf)> = BTreeMap::new();
    for path in table_files(std::slice::from_ref(&corpus))? {
        let parts: Vec<_> = path.strip_prefix(&corpus)?.iter().map(|part| part.to_string_lossy()).collect();
        let [system, _family, backend, _version, file] = &parts[..] else { continue };
        let kind = file.trim_end_matches("_perf.parquet");
        if !HELD_OUT.lines().any(|line| line == format!("{system}/{kind}")) {
            let key = [system, backend, kind].map(str::to_owned);
            let (known, table) = (largest.entry(key).or_default(), (path.metadata()?.len(), path));
            *known = table.max(known.clone());
        }
    }
    let paths: Vec<PathBuf> = largest.into_values().map(|(_, path)| path).collect();
    let sweeps = kernelcast_api::tables::read_sweeps(&paths, &TableLayout::default())?.sweeps;
    eprintln!("fitting {} sweeps from {} tables", sweeps.len(), paths.len());

    // Only each table's shared parameters are wanted, and those need fewer rows and groups.
    let mut params = TrainParams::default();
    params.formula.max_rows = 1000;
    params.formula.max_joint_groups = 24;
    print!("{}", Trainer::new(params.check()?).fit_priors(&sweeps));
    Ok(())
}
