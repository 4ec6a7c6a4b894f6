//! The columns that an answer adds to its load.

use super::job::Served;
use super::solution::Solution;
use super::words::why_it_misses;
use crate::predict::Remarks;
use crate::refusal::Refusal;
use kernelcast_deployment::serving::Arrivals;
use kernelcast_predictor::WordedNote;

const LATENCIES: [&str; 6] =
    ["predicted_ttft_ms", "ttft_low", "ttft_high", "predicted_tpot_ms", "tpot_low", "tpot_high"];
const THROUGHPUTS: [&str; 2] = ["requests_per_s", "tokens_per_s_per_gpu"];
const OF_REPLICAS: [&str; 3] = ["replicas", "gpus_low", "gpus_high"];
const TEXTS: [&str; 3] = ["basis", "note", "filled_in"];

/// A number is `None` if there is no answer, or no bound.
#[derive(Clone, Debug)]
pub enum Cell {
    Number(Option<f64>),
    Count(Option<u64>),
    Text(String),
}

/// Whether an answer may have a column of this name.
pub fn is_added(column: &str) -> bool {
    [&LATENCIES[..], &THROUGHPUTS, &OF_REPLICAS, &TEXTS, &["gpus"]].concat().contains(&column)
}

impl Served {
    /// Each added column's name, and its cell in this row.
    pub fn cells(&self, reply: Result<&Solution, &Refusal>) -> Vec<(&'static str, Cell)> {
        let (found, mut cells) = (reply.ok(), Vec::new());
        for &column in &self.chosen {
            cells.push((column, Cell::Count(found.and_then(|found| chosen_value(found, column)))));
        }
        let intervals = found.map(|found| [found.answer.ttft, found.answer.tpot]);
        let latencies = intervals.map(|both| both.map(|interval| [interval.ms, interval.low_ms, interval.high_ms]));
        for (index, column) in LATENCIES.into_iter().enumerate() {
            cells
                .push((column, Cell::Number(latencies.map(|ms| ms[index / 3][index % 3]).filter(|ms| ms.is_finite()))));
        }
        // A rate that no number of replicas serves within the targets has no throughput and no count.
        let sized = found.filter(|found| {
            !self.has_replicas || found.fleet.is_some() || matches!(found.load.arrivals, Arrivals::Concurrency(_))
        });
        let throughputs = sized
            .map(|found| [found.answer.requests_per_s * found.replicas() as f64, found.answer.tokens_per_s_per_gpu]);
        cells.extend([0, 1].map(|index| (THROUGHPUTS[index], Cell::Number(throughputs.map(|both| both[index])))));
        cells.push(("gpus", Cell::Count(sized.map(Solution::gpus))));
        if self.has_replicas {
            let counts = found.and_then(|found| {
                let (fleet, gpus) = (found.fleet.as_ref()?, found.deployment.gpus());
                Some([
                    Some(fleet.replicas),
                    Some(gpus * fleet.fewest_replicas),
                    fleet.most_replicas.map(|most| gpus * most),
                ])
            });
            cells.extend(OF_REPLICAS.into_iter().zip(counts.unwrap_or_default().map(Cell::Count)));
        }
        let (basis, remarks) = (found.map_or("", |found| found.answer.basis.as_str()), self.remarks(reply));
        let texts = [basis.to_owned(), remarks.note_cell(), remarks.filled_in_cell()];
        cells.extend(TEXTS.into_iter().zip(texts.map(Cell::Text)));
        cells
    }

    /// The same for a row with nothing in it, which tells the columns and their kinds.
    pub fn empty_cells(&self) -> Vec<(&'static str, Cell)> {
        self.cells(Err(&Refusal::BadLoad(String::new())))
    }

    pub fn remarks(&self, reply: Result<&Solution, &Refusal>) -> Remarks {
        match reply {
            Ok(found) => Remarks::new(self.notes(found), self.filled_in(found)),
            Err(refusal) => Remarks::refused(refusal),
        }
    }

    fn filled_in<'a>(&self, found: &'a Solution) -> Vec<(&'a str, &'a str)> {
        let (mut pairs, framework) =
            (Vec::from_iter(found.deployment.filled_in()), ("framework", found.deployment.framework()));
        if self.lacks_framework && !framework.1.is_empty() && !pairs.contains(&framework) {
            pairs.push(framework);
        }
        pairs
    }

    fn notes(&self, found: &Solution) -> Vec<WordedNote> {
        let mut notes = Vec::new();
        if self.is_search() && !found.meets_targets() {
            notes.push(WordedNote::new("misses_targets", why_it_misses(found, &self.targets)));
        }
        if found.fleet.as_ref().is_some_and(|fleet| fleet.most_replicas.is_none()) {
            notes.push(WordedNote::new(
                "near_target",
                "at the slow end of its interval, no number of replicas meets the targets",
            ));
        }
        notes.extend_from_slice(&found.answer.notes);
        notes
    }
}

fn chosen_value(found: &Solution, column: &str) -> Option<u64> {
    let [tp, ep, pp] = found.deployment.layout().map(u64::from);
    match (column, found.load.arrivals) {
        ("tp", _) => Some(tp),
        ("ep", _) => Some(ep),
        ("pp", _) => Some(pp),
        (_, Arrivals::Concurrency(users)) => Some(users as u64),
        (_, Arrivals::RequestRate(_)) => None,
    }
}
