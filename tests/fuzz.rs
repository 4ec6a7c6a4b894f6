//! Seeded mutation fuzzing of the model loader and the table reader. `FUZZ_ROUNDS` asks for more.

use crate::util::{Dir, gemm_table, repository};
use kernelcast::Models;
use kernelcast_features::Random;
use kernelcast_predictor::parts::file;
use kernelcast_sweep::{Collection, Layout, Reader, Table, TableWriter};
use std::fs;

fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    const TELLING: &[u8] = b"\0\x01\x02\x7f\x80\xff\",;\t\n\r#-.e09 ";
    for _ in 0..=random.below(3) {
        // Lengths and indices come early in a section, so half of the changes go there.
        let reach = if random.below(2) == 0 { bytes.len() } else { bytes.len().min(1500) };
        let (at, byte) = (random.below(reach), TELLING[random.below(TELLING.len())]);
        match random.below(12) {
            _ if bytes.is_empty() => {}
            0 => bytes.truncate(at),
            1 => bytes.insert(at, byte),
            2 => drop(bytes.drain(at..=at)),
            3..7 => bytes[at] ^= 1 << random.below(8),
            _ => bytes[at] = byte,
        }
    }
}

#[test]
fn a_model_that_loads_answers_with_finite_numbers() {
    let paths = fs::read_dir(repository("tests/formats/v1")).unwrap().map(|entry| entry.unwrap().path());
    let mut seeds: Vec<Vec<u8>> =
        paths.filter(|path| path.extension().unwrap() == "kcm").map(|path| fs::read(path).unwrap()).collect();
    seeds.sort();
    let mut answered = 0;
    for round in rounds(4000) {
        let mut random = Random::new(round);
        // The checksums are made to fit, or no change would get past them.
        let mut sections: Vec<Vec<u8>> =
            file::sections(&seeds[random.below(seeds.len())]).unwrap().into_iter().map(<[u8]>::to_vec).collect();
        mutate(&mut sections[random.below(5)], &mut random);
        let Ok(models) = Models::from_bytes([file::assemble(&sections)]) else { continue };
        let Ok(model) = models.model(0) else { continue };
        let keys = model.variant_setting(random.below(model.domain.variants.len())).keys;
        let categories =
            model.card.categories.iter().zip(&keys).map(|(seen, key)| (seen.column.as_str(), key.as_str()));
        let fixed: Vec<(&str, &str)> = categories
            .map(|(column, key)| (column, if column == "kernel_source" && round % 2 == 0 { "best" } else { key }))
            .collect();
        let Ok(prepared) =
            models.prepare(&fixed, &model.card.sizes.iter().map(|seen| seen.column.as_str()).collect::<Vec<_>>())
        else {
            continue;
        };
        for _ in 0..8 {
            let sizes: Vec<f64> = model
                .card
                .sizes
                .iter()
                .map(|seen| (seen.low + seen.high * 4.0 * random.unit().powi(4)).floor())
                .collect();
            let Ok(explained) = prepared.explain(&sizes) else { continue };
            let answer = explained.answer;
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
        let mut random = Random::new(round);
        let mut bytes = seeds[random.below(seeds.len())].clone();
        mutate(&mut bytes, &mut random);
        let found = Reader::from_bytes("t", bytes)
            .and_then(Table::read)
            .and_then(|table| Collection::of_table(&table, &Layout::default()));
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
