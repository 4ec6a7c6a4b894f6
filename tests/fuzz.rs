//! Seeded mutation fuzzing of the model loader and the table reader. `FUZZ_ROUNDS` asks for more.

use crate::util::{Dir, files_in, gemm_table, repository, seeded};
use kernelcast::Models;
use kernelcast_model::format::container;
use kernelcast_sweep::{Collection, Reader, Table, TableLayout, TableWriter};
use rand::Rng;
use std::fs;

fn rounds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(default, |rounds| rounds.parse().unwrap())
}

fn mutate(bytes: &mut Vec<u8>, random: &mut impl Rng) {
    const SPECIAL: &[u8] = b"\0\x01\x02\x7f\x80\xff\",;\t\n\r#-.e09 ";
    for _ in 0..=random.gen_range(0..3) {
        if bytes.is_empty() {
            return;
        }
        // Lengths and indices come early in a section, so half of the changes go there.
        let reach = if random.gen_range(0..2) == 0 { bytes.len() } else { bytes.len().min(1500) };
        let (at, byte) = (random.gen_range(0..reach), SPECIAL[random.gen_range(0..SPECIAL.len())]);
        match random.gen_range(0..12) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, byte),
            2 => drop(bytes.drain(at..=at)),
            3..7 => bytes[at] ^= 1 << random.gen_range(0..8),
            _ => bytes[at] = byte,
        }
    }
}

#[test]
fn a_model_that_loads_answers_with_finite_numbers() {
    let paths = ["v1", "v2", "v2/step-correction"]
        .map(|version| files_in(&repository("tests/formats").join(version), "kcm"))
        .concat();
    let seeds: Vec<Vec<u8>> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
    let mut answered = 0;
    for round in rounds(4000) {
        let mut random = seeded(round);
        // The checksums are made to fit, or no change would get past them.
        let (version, sections) = container::sections(&seeds[random.gen_range(0..seeds.len())]).unwrap();
        let mut payloads = sections.map(|section| section.payload.to_vec());
        mutate(&mut payloads[random.gen_range(0..5)], &mut random);
        let Ok(models) = Models::from_bytes([container::assemble(version, &payloads)]) else { continue };
        let Ok(model) = models.catalog().model(0) else { continue };
        let keys = model
            .as_kernel()
            .map_or(Vec::new(), |model| model.variant(random.gen_range(0..model.domain.variants.len())).keys);
        let categories =
            model.metadata().categories.iter().zip(&keys).map(|(seen, key)| (seen.column.as_str(), key.as_str()));
        let fixed: Vec<(&str, &str)> = categories
            .map(|(column, key)| (column, if column == "kernel_source" && round % 2 == 0 { "best" } else { key }))
            .collect();
        let Ok(prepared) =
            models.prepare(&fixed, &model.metadata().sizes.iter().map(|seen| seen.column.as_str()).collect::<Vec<_>>())
        else {
            continue;
        };
        for _ in 0..8 {
            let sizes: Vec<f64> = model
                .metadata()
                .sizes
                .iter()
                .map(|seen| (seen.low + seen.high * 4.0 * random.r#gen::<f64>().powi(4)).floor())
                .collect();
            let Ok(answer) = prepared.answer(&sizes) else { continue };
            let query = prepared.resolved(&sizes, &answer).unwrap();
            assert!(query.explain().terms.len() == model.workload().terms.len() && query.nearest_rows().len() < 10);
            assert!(
                [answer.low_ms, answer.latency_ms, answer.high_ms, answer.distance]
                    .iter()
                    .all(|x| *x > 0.0 && x.is_finite()),
                "{round}: {answer:?}"
            );
            assert_eq!(answer.has_note(), !prepared.note(&answer).is_empty());
            answered += 1;
        }
    }
    assert!(answered > 1000);
}

#[test]
fn a_table_that_reads_has_only_valid_rows() {
    let (dir, table) = (Dir::new(), gemm_table());
    let cells: Vec<Vec<String>> = table.lines().map(|line| line.split(',').map(str::to_owned).collect()).collect();
    TableWriter::save(Some(&dir.path("t.parquet")), &cells[0], &cells[1..]).unwrap();
    let seeds = [
        table.clone().into_bytes(),
        table.replace(',', ";").replace('\n', "\r\n").into(),
        fs::read(dir.path("t.parquet")).unwrap(),
    ];
    let mut read = 0;
    for round in rounds(1500) {
        let mut random = seeded(round);
        let mut bytes = seeds[random.gen_range(0..seeds.len())].clone();
        mutate(&mut bytes, &mut random);
        let found = Reader::from_bytes("t", bytes)
            .and_then(Table::read)
            .and_then(|table| Collection::of_table(&table, &TableLayout::default()));
        for sweep in found.map(|found| found.sweeps).unwrap_or_default() {
            for (index, row) in sweep.rows.iter().enumerate() {
                assert!(row.latency_ms >= 0.0 && row.latency_ms.is_finite(), "{round}");
                assert!(
                    sweep.workload.sizes.iter().zip(sweep.sizes(index)).all(|(size, &value)| size.accepts(value)),
                    "{round}"
                );
                read += 1;
            }
        }
    }
    assert!(read > 5000);
}
