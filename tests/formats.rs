//! Every released model format still opens, and gives the answers that were pinned with it.

use crate::util::{Dir, Row, files_in, number, repository, rows};
use kernelcast::{FileFault, LoadError, Models};
use kernelcast_model::format::container::{self, Version};
use kernelcast_model::format::{decode, encode};
use kernelcast_sweep::columns::ANSWER;
use std::fs;
use std::path::{Path, PathBuf};

const NUMBERS: [&str; 4] = ["predicted_latency", "latency_low", "latency_high", "distance"];

fn folder(version: usize) -> PathBuf {
    repository(&format!("tests/formats/v{version}"))
}

/// A file `pinned-NAME-LEVEL.csv` is the output of `predict`. Returns how many answers were compared.
fn check_pins(pins: &Path, models: &Path) -> usize {
    let (dir, mut compared) = (Dir::new(), 0);
    for file in files_in(pins, "csv") {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let Some((_, level)) = name.rsplit_once('-') else { continue };
        let pinned = rows(&fs::read_to_string(&file).unwrap());
        let mut queries = csv::Writer::from_path(dir.path("queries.csv")).unwrap();
        let columns: Vec<&String> = pinned[0].keys().filter(|column| !ANSWER.contains(&column.as_str())).collect();
        queries.write_record(&columns).unwrap();
        for row in &pinned {
            queries.write_record(columns.iter().map(|column| &row[*column])).unwrap();
        }
        drop(queries);
        let output =
            dir.command(&format!("predict queries.csv --level {level} --models")).arg(models).output().unwrap();
        let answers = rows(&String::from_utf8(output.stdout).unwrap());
        assert_eq!(answers.len(), pinned.len(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        for (answer, pinned) in answers.iter().zip(&pinned) {
            assert_same(answer, pinned);
            compared += usize::from(!pinned["basis"].is_empty());
        }
    }
    compared
}

fn assert_same(answer: &Row, pinned: &Row) {
    for (column, cell) in pinned {
        if NUMBERS.contains(&column.as_str()) && !cell.is_empty() {
            assert!((number(answer, column) / number(pinned, column) - 1.0).abs() < 1e-5, "{answer:?}\n{pinned:?}");
        } else {
            assert_eq!(&answer[column], cell, "{column} of {pinned:?}");
        }
    }
}

#[test]
fn old_files_keep_their_answers() {
    for version in 1..=Version::ALL.len() {
        let compared = check_pins(&folder(version), &folder(version));
        assert!(compared > 2000, "format {version}: {compared}");
    }
}

#[test]
fn step_models_with_a_correction_keep_their_answers() {
    let corrected = folder(2).join("step-correction");
    assert!(check_pins(&corrected, &corrected) > 200);
}

/// The oldest pins have their queries in a file of their own, and only the code of a note.
#[test]
fn the_first_pins_of_format_1_hold() {
    let output = Dir::new().command("predict queries.csv --models .").current_dir(folder(1)).output().unwrap();
    let answers = rows(&String::from_utf8(output.stdout).unwrap());
    let pinned = rows(&fs::read_to_string(folder(1).join("pinned.csv")).unwrap());
    assert_eq!((answers.len(), pinned.len()), (27, 27));
    for (mut answer, pinned) in answers.into_iter().zip(&pinned) {
        answer.insert("note".to_owned(), answer["note"].split(':').next().unwrap().to_owned());
        assert_same(&answer, pinned);
    }
}

/// This also shows that the current format holds every part of a model.
#[test]
fn format_1_files_keep_their_answers_when_saved_in_the_current_format() {
    let dir = Dir::new();
    for file in files_in(&folder(1), "kcm") {
        let saved = encode(&decode(&fs::read(&file).unwrap()).unwrap());
        assert_eq!(container::sections(&saved).unwrap().0, Version::V2);
        dir.write(file.file_name().unwrap().to_str().unwrap(), saved);
    }
    assert!(check_pins(&folder(1), &dir.path("")) > 2000);
}

/// A format-2 file whose sections `change` has edited.
fn edited(change: impl Fn(usize, &mut Vec<u8>)) -> (Vec<u8>, Vec<u8>) {
    let original = fs::read(&files_in(&folder(2), "kcm")[0]).unwrap();
    let mut payloads = container::sections(&original).unwrap().1.map(|section| section.payload.to_vec());
    payloads.iter_mut().enumerate().for_each(|(section, payload)| change(section, payload));
    (container::assemble(Version::V2, &payloads), original)
}

#[test]
fn a_field_from_a_later_release_is_skipped() {
    // In MessagePack, a small map starts with 0x80 plus its length. The new field is `"later": [1, 2]`.
    let (later, original) = edited(|_, payload| {
        assert!((0x80..0x8f).contains(&payload[0]));
        payload[0] += 1;
        payload.extend(b"\xa5later\x92\x01\x02");
    });
    assert!(encode(&decode(&later).unwrap()) == encode(&decode(&original).unwrap()));
}

#[test]
fn a_later_field_that_changes_answers_is_refused() {
    let (later, _) = edited(|section, payload| {
        if section == 0 {
            assert!(payload.starts_with(b"\x82\xa8requires\x90"));
            payload.splice(10..11, *b"\x91\xa5later");
        }
    });
    let error = Models::from_bytes([later]).unwrap_err();
    assert!(matches!(&error, LoadError::File { fault: FileFault::UnknownField { field }, .. } if field == "later"));
}
