//! A program written against release 0.1.0. It uses each public item as that release offers it, and
//! must keep compiling and passing. Add to it, but change nothing.

use kernelcast::{Answer, Basis, Error, FileFault, LoadError, Models, PrepareError, Prepared, QueryError, Trained};
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MLA: [(&str, &str); 4] =
    [("device", "H200"), ("op_name", "mla_generation"), ("kernel_source", "fa3"), ("num_heads", "128")];

fn mla() -> Prepared {
    kernelcast::builtin().unwrap().prepare(&MLA, &["batch_size", "isl"]).unwrap()
}

fn pinned(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1").join(file)
}

#[test]
fn the_types_keep_their_traits() {
    fn shared<T: Send + Sync + std::fmt::Debug + 'static>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    fn value<T: Copy + Default + PartialEq + Send + Sync>() {}
    shared::<(Models, Prepared, Trained)>();
    value::<(Answer, Basis)>();
    error::<Error>();
    error::<LoadError>();
    error::<FileFault>();
    error::<PrepareError>();
    error::<QueryError>();
    // The small crate has the same types.
    let _: fn(kernelcast_predictor::Answer, kernelcast_predictor::Basis) = |_: Answer, _: Basis| {};
    let _: fn(kernelcast_predictor::Models, kernelcast_predictor::Prepared) = |_: Models, _: Prepared| {};
    let _: fn(kernelcast_predictor::LoadError, kernelcast_predictor::FileFault) = |_: LoadError, _: FileFault| {};
    let _: fn(kernelcast_predictor::PrepareError, kernelcast_predictor::QueryError) =
        |_: PrepareError, _: QueryError| {};

    let bases = [Basis::Measured, Basis::Interpolated, Basis::Extrapolated, Basis::Transferred];
    assert_eq!(bases.map(Basis::as_str), ["measured", "interpolated", "extrapolated", "transferred"]);
    assert_eq!((HashSet::from(bases).len(), Basis::default().to_string().as_str()), (4, "interpolated"));
    assert_eq!(bases.map(|basis| basis as u8), [0, 1, 2, 3]);
}

#[test]
fn a_prepared_query_answers() {
    let mla = mla().clone();
    let Answer { latency_ms, low_ms, high_ms, basis, distance, .. } = mla.answer(&[32.0, 4096.0]).unwrap();
    assert_eq!((latency_ms, basis, distance), (0.1645f64, Basis::Measured, 1.0f64));
    assert!(low_ms < latency_ms && latency_ms < high_ms);

    let far = mla.answer(&[48.0, 200_000.0]).unwrap();
    let (id, axis, note): (&str, Option<&str>, String) = (mla.model_id(), mla.axis(&far), mla.note(&far));
    assert_eq!((id, axis), ("nvidia-h200--wideep_mla_decode--sglang--0.5.10", Some("isl")));
    assert!(far.has_note() && note.starts_with("untested_distance: "));
    assert!(mla.filled_in(&far).any(|(column, value): (&str, &str)| (column, value) == ("kv_cache_dtype", "fp8")));
    assert!(mla.clone().with_level(0.5).unwrap().answer(&[48.0, 200_000.0]).unwrap().high_ms < far.high_ms);

    let (sizes, mut answers) = ([48.0, 200_000.0], [Ok(Answer::default())]);
    mla.answer_batch(&sizes, &mut answers).unwrap();
    assert_eq!(answers, [Ok(far)]);
    for threads in [None, NonZeroUsize::new(2)] {
        answers = [Ok(Answer::default())];
        mla.answer_batch_parallel(&sizes, &mut answers, threads).unwrap();
        assert_eq!(answers, [Ok(far)]);
    }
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
fn loading_fails_with_the_same_errors() {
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
    assert!(FileFault::Damaged { part: "grid" }.to_string().contains("grid"));

    assert!(matches!(Models::open("absent"), Err(LoadError::File { fault: FileFault::Unreadable(_), .. })));
    let empty = tempfile::tempdir().unwrap();
    assert!(matches!(Models::open(empty.path()), Err(LoadError::NoModels { folder }) if folder == empty.path()));
    let twice = Models::from_bytes([whole.clone(), whole.clone()]).unwrap_err();
    assert!(matches!(&twice, LoadError::Duplicate { id, first, second } if id == "x1--scan" && first != second));
    assert!(matches!(PrepareError::from(twice), PrepareError::Load(LoadError::Duplicate { .. })));
}

#[test]
fn queries_fail_with_the_same_errors() {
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
    let impossible = QueryError::ImpossibleShape { smaller: Arc::from("topk"), larger: Arc::from("num_experts") };
    assert!(impossible.to_string().starts_with("impossible_shape: "));
    assert!(QueryError::AmbiguousKernel { choices: Arc::from("a, b") }.to_string().starts_with("ambiguous: "));
}
