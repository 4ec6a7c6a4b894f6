//! Training, saving and loading from Rust, and the errors that a program can match on.

use kernelcast::{Error, FileFault, LoadError, Models, PrepareError, Prepared, QueryError, Trained};
use std::path::{Path, PathBuf};

const MLA: [(&str, &str); 4] =
    [("device", "H200"), ("op_name", "mla_generation"), ("kernel_source", "fa3"), ("num_heads", "128")];

fn mla() -> Prepared {
    kernelcast::builtin().unwrap().prepare(&MLA, &["batch_size", "isl"]).unwrap()
}

fn pinned(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1").join(file)
}

#[test]
fn models_train_save_and_open() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let Trained { models, warnings, .. } =
        kernelcast::train([concat!(env!("CARGO_MANIFEST_DIR"), "/data/moe-decode-h200.csv")])?;
    assert_eq!(warnings, Vec::<String>::new());
    kernelcast::save(&models, folder.path())?;
    let opened = Models::open(folder.path())?;
    assert!(opened.ids().eq(models.ids()) && opened.ids().count() == 1);
    opened.prepare(&[("distribution", "uniform")], &["num_tokens", "moe_ep_size"])?;

    let bytes: Vec<u8> = std::fs::read(pinned("x1--scan.kcm")).unwrap();
    let embedded: &'static [u8] = bytes.clone().leak();
    assert!(Models::from_bytes([bytes])?.ids().eq(Models::from_bytes([embedded])?.ids()));
    assert_eq!(Models::open(pinned("x1--scan.kcm"))?.ids().collect::<Vec<&str>>(), ["x1--scan"]);
    assert_eq!(kernelcast::train(["absent.csv"]).unwrap_err().io_kind(), Some(std::io::ErrorKind::NotFound));
    Ok(())
}

#[test]
fn each_fault_of_a_file_has_its_error() {
    let whole = std::fs::read(pinned("x1--scan.kcm")).unwrap();
    let fault = |bytes: &[u8]| match Models::from_bytes([bytes.to_vec()]) {
        Err(LoadError::File { path, fault }) if path != PathBuf::new() => fault,
        other => panic!("{other:?}"),
    };
    let changed = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    assert!(matches!(fault(&[b'x'; 200]), FileFault::NotAModel));
    assert!(matches!(fault(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), FileFault::LfsPointer));
    assert!(matches!(fault(&changed(8)), FileFault::UnknownFormat { version: 254u32 }));
    assert!(matches!(fault(&whole[..9000]), FileFault::WrongLength { expected: 9001u64.., found: 9000u64 }));
    assert!(matches!(fault(&changed(200)), FileFault::Checksum { section } if !section.is_empty()));

    assert!(matches!(Models::open("absent"), Err(LoadError::File { fault: FileFault::Unreadable(_), .. })));
    let empty = tempfile::tempdir().unwrap();
    assert!(matches!(Models::open(empty.path()), Err(LoadError::NoModels { folder }) if folder == empty.path()));
    let twice = Models::from_bytes([whole.clone(), whole.clone()]).unwrap_err();
    assert!(matches!(&twice, LoadError::Duplicate { id, first, second } if id == "x1--scan" && first != second));
    assert!(matches!(PrepareError::from(twice), PrepareError::Load(LoadError::Duplicate { .. })));
}

#[test]
fn each_fault_of_a_query_has_its_error() {
    use PrepareError::{Ambiguous, BadValue, MissingSize, Repeated, Unknown, UnknownColumn};
    let models = kernelcast::builtin().unwrap();
    let error = |fixed: &[(&str, &str)], sizes: &[&str]| models.prepare(fixed, sizes).unwrap_err();
    assert!(matches!(error(&[("device", "H900")], &[]),
        Unknown { column, value, among, known } if column == "device" && value == "H900" && among.is_empty() && known.len() == 3));
    assert!(matches!(error(&[], &[]), Ambiguous { column, choices } if column == "device" && choices.len() == 3));
    assert!(matches!(error(&MLA, &["batch_size"]), MissingSize { column, low, high } if column == "isl" && low < high));
    assert!(matches!(error(&MLA, &["isl", "colour"]),
        UnknownColumn { column, model, known } if column == "colour" && model.contains("h200") && !known.is_empty()));
    assert!(matches!(error(&MLA, &["isl", "isl"]), Repeated { column } if column == "isl"));
    assert!(matches!(mla().with_level(2.0).unwrap_err(),
        BadValue { column, value, expected } if column == "level" && value == "2" && expected.contains("0.999")));

    assert_eq!(mla().answer(&[1.0]).clone(), Err(QueryError::WrongCount { expected: 2, found: 1 }));
    assert!(matches!(mla().answer(&[-1.0, 1.0]),
        Err(QueryError::BadSize { column, value: -1.0, expected }) if &*column == "batch_size" && !expected.is_empty()));
}
