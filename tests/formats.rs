//! Every released model format still opens, and gives the predictions that were pinned with it.

use crate::util::{Dir, number, repository, rows};
use kernelcast_predictor::parts::file::FORMAT_VERSION;
use std::fs;

#[test]
fn old_files_keep_their_answers() {
    for version in 1..=FORMAT_VERSION {
        let (folder, dir) = (repository(&format!("tests/formats/v{version}")), Dir::new());
        for entry in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
            dir.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
        let (answers, pinned) = (dir.ok("predict queries.csv --models .").rows(), rows(&dir.read("pinned.csv")));
        assert!(answers.len() == pinned.len() && pinned.len() > 20);
        for (answer, pinned) in answers.iter().zip(&pinned) {
            for column in ["predicted_latency", "latency_low", "latency_high", "distance"] {
                assert!((number(answer, column) / number(pinned, column) - 1.0).abs() < 1e-5, "{column}: {answer:?}");
            }
            let fixed = |row: &crate::util::Row| {
                (row["basis"].clone(), row["model_id"].clone(), row["note"].split(':').next().map(str::to_owned))
            };
            assert_eq!(fixed(answer), fixed(pinned));
        }
    }
}
