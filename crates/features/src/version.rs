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

/// How far apart two releases are, with each number counting a thousand times the next. It is infinite if they differ
/// and one of them starts with no number.
pub fn release_distance(first: &str, second: &str) -> f64 {
    let position = |version: &str| {
        let (mut position, mut weight) = (None, 1.0);
        for part in release_order(version) {
            match part {
                Part::Number(number) => *position.get_or_insert(0.0) += weight * number.min(999) as f64,
                _ if position.is_none() => break,
                _ => continue,
            }
            weight /= 1000.0;
        }
        position
    };
    match (position(first), position(second)) {
        _ if fold(first) == fold(second) => 0.0,
        (Some(first), Some(second)) => f64::abs(first - second),
        _ => f64::INFINITY,
    }
}

#[test]
fn the_nearest_release_has_the_nearest_numbers() {
    assert!(release_distance("0.20.1", "0.19.0") < release_distance("0.20.1", "0.22.0"));
    assert!(release_distance("1.3.0rc18", "1.3.0rc20") < release_distance("1.3.0rc18", "1.3.0rc10"));
    assert_eq!(
        [("v0.24", "0.24.0"), ("main", "MAIN"), ("main", "0.1")].map(|(a, b)| release_distance(a, b)),
        [0.0, 0.0, f64::INFINITY]
    );
}

#[test]
fn versions_follow_release_order() {
    let order =
        ["kernel-level", "0.5.1", "0.5.9", "0.5.10rc2", "0.5.10rc10", "0.5.10", "0.5.10.post1", "0.5.10.1", "1.0"];
    for pair in order.windows(2) {
        assert!(release_order(pair[0]) < release_order(pair[1]), "{pair:?}");
    }
}
