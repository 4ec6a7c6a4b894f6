//! The order of frameworks' versions.

use crate::names::fold;

/// A run of digits or of letters. The order of the variants is that of releases.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    PreRelease(String),
    End,
    PostRelease,
    Number(u64),
}

/// Sorts as releases follow each other: 0.5.9 < 0.5.10rc1 < 0.5.10 < 0.5.10.post1.
pub fn release_order(version: &str) -> Vec<Part> {
    let characters: Vec<char> = fold(version).trim_start_matches('v').chars().collect();
    let same_run =
        |a: &char, b: &char| (a.is_ascii_digit() && b.is_ascii_digit()) || (a.is_alphabetic() && b.is_alphabetic());
    let mut parts = Vec::new();
    for run in characters.chunk_by(same_run).filter(|run| run[0].is_alphanumeric()) {
        let run: String = run.iter().collect();
        parts.push(match run.parse() {
            Ok(number) => Part::Number(number),
            Err(_) if run == "post" => Part::PostRelease,
            Err(_) => Part::PreRelease(run),
        });
    }
    parts.push(Part::End);
    parts
}

#[test]
fn versions_follow_release_order() {
    let order =
        ["kernel-level", "0.5.1", "0.5.9", "0.5.10rc2", "0.5.10rc10", "0.5.10", "0.5.10.post1", "0.5.10.1", "1.0"];
    for pair in order.windows(2) {
        assert!(release_order(pair[0]) < release_order(pair[1]), "{pair:?}");
    }
}
