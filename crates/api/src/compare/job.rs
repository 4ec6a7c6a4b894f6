//! Compares two tables or folders.

use super::comparison::{CompareOptions, Comparison, in_words};
use super::findings::{Finding, Kind};
use super::gate::{self, Group};
use super::matching::{Side, match_sweeps};
use super::slice::Slice;
use crate::error::Error;
use kernelcast_features::Key;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::without_float_noise;
use rayon::prelude::*;

/// With fewer pairs, a slowdown cannot be told from a spike.
const MIN_PAIRS_TO_JUDGE: usize = 5;

pub struct Compared<'a> {
    pub comparisons: Vec<Comparison<'a>>,
    /// For each side, the names of the sweeps that the other has nothing like.
    pub alone: [Vec<String>; 2],
}

/// `at` has columns with their values, or with lists of them, and narrows all of it.
pub fn compare<'a>(
    sides: [Side<'a>; 2],
    at: &[(String, String)],
    options: CompareOptions,
) -> Result<Compared<'a>, Error> {
    let matching = match_sweeps(sides);
    if matching.matched.is_empty() {
        let [first, second] = sides.map(|side| side.sweeps.iter().map(|sweep| sweep.key.op.clone()).collect());
        return Err(Error::DifferentOps { first, second });
    }
    let slice = Slice::new(at, sides.iter().flat_map(|side| side.sweeps))?;
    let of_match = |sweeps: &[&'a Sweep; 2]| {
        let rows = sweeps.map(|sweep| slice.rows(sweep));
        let names = [0, 1].map(|index| name_of(sides[index], sweeps[index]));
        let name = match [0, 1].map(|index| sides[index].sweeps.len() > 1) {
            [true, false] => names[0].clone(),
            [false, true] => names[1].clone(),
            _ if names[1].starts_with(&names[0]) => names[1].clone(),
            _ => names.join(" against "),
        };
        let takes_part = rows.iter().any(|rows| !rows.is_empty()) || matching.matched.len() == 1;
        takes_part.then(|| Comparison::new(name, *sweeps, [&rows[0], &rows[1]], options))
    };
    let alone = [0, 1].map(|index| {
        let asked = matching.alone[index].iter().filter(|sweep| !slice.rows(sweep).is_empty());
        asked.map(|sweep| name_of(sides[index], sweep)).collect()
    });
    Ok(Compared { comparisons: matching.matched.par_iter().filter_map(of_match).collect(), alone })
}

/// What tells a sweep from the others of its side: its file, and what differs within that file.
fn name_of(side: Side, sweep: &Sweep) -> String {
    let neighbours = || side.sweeps.iter().filter(|other| other.files[0] == sweep.files[0]);
    let differs = |column: &&str| neighbours().any(|other| other.key.part(column) != sweep.key.part(column));
    let mut parts: Vec<String> =
        Key::PARTS.into_iter().filter(differs).map(|column| format!("{column}={}", sweep.key.part(column))).collect();
    if neighbours().count() < side.sweeps.len() {
        parts.insert(0, side.file_of(sweep));
    }
    if parts.is_empty() { sweep.key.id() } else { parts.join(" ") }
}

impl Compared<'_> {
    pub fn pairs(&self) -> usize {
        self.comparisons.iter().map(|comparison| comparison.pairs.all.len()).sum()
    }

    /// Of all the comparisons: the slowdowns, the lone spikes and the speed-ups, each with the largest first.
    pub fn findings(&self) -> Vec<(&Comparison<'_>, &Finding)> {
        let mut all: Vec<_> = self
            .comparisons
            .iter()
            .flat_map(|comparison| comparison.findings.iter().map(move |found| (comparison, found)))
            .collect();
        all.sort_by(|(_, a), (_, b)| a.kind.cmp(&b.kind).then(b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs())));
        all
    }

    /// The first line.
    pub fn verdict(&self) -> String {
        let (findings, pairs) = (self.findings(), self.pairs());
        let count = |kind: Kind| findings.iter().filter(|(_, finding)| finding.kind == kind).count();
        let places = |count: usize| format!("{count} place{}", if count == 1 { "" } else { "s" });
        let throughout = match (&self.comparisons[..], &findings[..]) {
            ([_], [(_, only)]) if only.is_throughout => Some(only),
            _ => None,
        };
        let mut verdict = match (count(Kind::Slower), throughout) {
            _ if pairs == 0 => return "No configuration is in both tables, and no model bridges them.".to_owned(),
            _ if self.comparisons.iter().all(Comparison::is_copy) => "The second is a copy of the first.".to_owned(),
            _ if pairs < MIN_PAIRS_TO_JUDGE => format!("Only {pairs} of the pairs, too few to judge the tables by."),
            (_, Some(only)) => format!("The second is {} throughout.", in_words(only.ratio)),
            (0, _) if count(Kind::LoneSpike) > 0 => {
                "No group of pairs is clearly slower in the second, but single pairs are.".to_owned()
            }
            (0, _) => "No group of pairs is clearly slower in the second.".to_owned(),
            (1, _) => "The second is slower in 1 place.".to_owned(),
            (slower, _) => format!("The second is slower in {}, the worst first.", places(slower)),
        };
        if count(Kind::Faster) > 0 && throughout.is_none() && pairs >= MIN_PAIRS_TO_JUDGE {
            verdict += &format!(" It is faster in {}.", places(count(Kind::Faster)));
        }
        let predicted: usize = self.comparisons.iter().map(|comparison| comparison.pairs.predicted()).sum();
        if predicted > 0 {
            verdict +=
                &format!(" For want of shared shapes, models give one side of {predicted} of the {pairs} pairs.");
        }
        verdict
    }

    /// The groups that are at least `ratio` times slower, the slowest first. With no pair, nothing can be said.
    pub fn slower_than(&self, ratio: f64) -> Result<Vec<Group>, Error> {
        if self.pairs() == 0 {
            return Err(Error::NothingInCommon);
        }
        // A table that is exactly so much slower must fail, whatever the rounding. An equal one never does.
        let is_slower = |group: &Group| group.ratio > 1.0 + 1e-9 && group.ratio >= ratio * (1.0 - 1e-9);
        Ok(gate::groups(&self.comparisons).into_iter().filter(is_slower).collect())
    }

    /// The headers and rows of a table of all pairs.
    pub fn table(&self) -> (Vec<String>, Vec<Vec<String>>) {
        let mut shape: Vec<&str> = Vec::new();
        for column in self.comparisons.iter().flat_map(|comparison| &comparison.pairs.columns) {
            if !shape.contains(&column.name.as_str()) {
                shape.push(&column.name);
            }
        }
        let mut rows = Vec::new();
        for comparison in &self.comparisons {
            let (pairs, ids) = (&comparison.pairs, comparison.sweeps.map(|sweep| sweep.key.id()));
            let mut findings = vec![String::new(); pairs.all.len()];
            // A slowdown that lies within a gain is what its pairs are known by.
            for finding in comparison.findings.iter().rev() {
                let headline = finding.headline();
                finding.members.iter().for_each(|&index| findings[index].clone_from(&headline));
            }
            for (pair, finding) in pairs.all.iter().zip(findings) {
                let cell =
                    |name: &&str| pairs.cells(pair).find(|(named, _)| named == name).map_or("", |(_, value)| value);
                let texts = ids.iter().map(String::as_str).chain(shape.iter().map(cell)).chain(pairs.kernels_of(pair));
                let numbers =
                    [pair.ms[0], pair.ms[1], pair.ratio()].map(|number| without_float_noise(number).to_string());
                let interval = [0, 1]
                    .map(|end| pair.interval.map(|interval| (interval[end] as f32).to_string()).unwrap_or_default());
                rows.push(texts.map(str::to_owned).chain(numbers).chain([finding]).chain(interval).collect());
            }
        }
        let last =
            ["first_kernel", "second_kernel", "first_ms", "second_ms", "ratio", "finding", "ratio_low", "ratio_high"];
        (["first", "second"].into_iter().chain(shape).chain(last).map(str::to_owned).collect(), rows)
    }
}
