//! The logs of NVIDIA's nccl-tests and AMD's rccl-tests, as rows of the op `nccl`. A log may hold several runs.

use super::log::{Line, Log};
use crate::left_out::RowFault;
use crate::unit::is_among;
use std::collections::BTreeSet;

const MONTHS: &str = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";

/// `latency_us` is the out-of-place time.
const COLUMNS: [&str; 12] = [
    "framework",
    "version",
    "device",
    "op_name",
    "nccl_dtype",
    "redop",
    "root",
    "num_gpus",
    "num_nodes",
    "message_size",
    "latency_us",
    "in_place_us",
];

/// The log's name for a type, ours, and its bytes.
const TYPES: [(&str, &str, u64); 14] = [
    ("int8", "int8", 1),
    ("char", "int8", 1),
    ("uint8", "uint8", 1),
    ("f8e4m3", "fp8", 1),
    ("f8e5m2", "fp8_e5m2", 1),
    ("half", "half", 2),
    ("bfloat16", "bfloat16", 2),
    ("int", "int32", 4),
    ("int32", "int32", 4),
    ("uint32", "uint32", 4),
    ("float", "float32", 4),
    ("int64", "int64", 8),
    ("uint64", "uint64", 8),
    ("double", "float64", 8),
];

/// Old releases give the largest error of a result, in place of a count of wrong ones. Rounding stays far below this.
const MAX_ROUNDING_ERROR: f64 = 0.1;

#[derive(Default)]
pub struct NcclLog {
    version: String,
    run: Run,
    lines_read: u64,
    earlier_runs_without_rows: Vec<u64>,
}

/// What the lines of one run have said.
#[derive(Default)]
struct Run {
    first_line: Option<u64>,
    /// Whether it has had its line of settings, which starts with `nThread`.
    has_settings: bool,
    has_rows: bool,
    collective: String,
    /// The names of the columns. It is empty until the present run has had them.
    header: Vec<String>,
    /// With `NCCL_TESTS_SPLIT` there are several groups, each a communicator. Only the first is counted.
    group: Option<String>,
    ranks: BTreeSet<String>,
    hosts: BTreeSet<String>,
    devices: BTreeSet<String>,
}

/// Whether these first lines are such a log's.
pub fn recognises(sample: &str) -> bool {
    let is_own = |line: &str| {
        let words = words_of(line);
        matches!(words[..], ["#", "nThread", _, "nGpus", ..])
            || (words.starts_with(&["#", "size", "count"]) && words.contains(&"algbw"))
    };
    (sample.contains("nThread") || sample.contains("algbw")) && sample.split(['\r', '\n']).any(is_own)
}

/// The words of a line, after what a launcher puts before it: mpirun's or srun's rank, and a time stamp.
fn words_of(line: &str) -> Vec<&str> {
    let is_prefix = |word: &&str| {
        let is_stamp = word.contains([':', '-', '/', '[', ']']) && word.contains(|c: char| c.is_ascii_digit());
        is_stamp || is_among(word, MONTHS)
    };
    let line = line.rsplit_once("<stdout>:").map_or(line, |(_, rest)| rest);
    let is_rank = |tag: &str| tag.trim().bytes().all(|byte| byte.is_ascii_digit());
    let line = line.split_once(":#").filter(|(tag, _)| is_rank(tag)).map_or(line, |(tag, _)| &line[tag.len() + 1..]);
    let words: Vec<&str> = line.split_whitespace().collect();
    // A date such as `Jan 5 10:00:00` has a plain number before its time.
    let in_a_date = |index: usize| index > 0 && is_among(words[index - 1], MONTHS);
    let start = (0..words.len()).find(|&index| !is_prefix(&words[index]) && !in_a_date(index));
    words[start.unwrap_or(words.len())..].to_vec()
}

impl Log for NcclLog {
    fn columns(&self) -> &'static [&'static str] {
        &COLUMNS
    }

    fn read(&mut self, line: &str) -> Line {
        self.lines_read += 1;
        let words = words_of(line);
        match words[..] {
            ["#", "Collective", "test", "starting:", program] => {
                self.start_run();
                let name = program.rsplit('/').next().unwrap_or(program);
                self.run.collective = name.split("_perf").next().unwrap_or(name).to_owned();
            }
            ["#", "nThread", ..] => {
                // Newer releases have named the collective just before.
                if self.run.has_settings || self.run.has_rows || self.run.first_line.is_none() {
                    self.start_run();
                }
                self.run.has_settings = true;
            }
            ["#", "nccl-tests", "version", ..] => {
                let code = words.iter().find_map(|word| word.strip_prefix("nccl-library=")?.parse::<u32>().ok());
                self.version = code
                    .map_or_else(String::new, |code| format!("{}.{}.{}", code / 10_000, code / 100 % 100, code % 100));
            }
            [.., "NCCL", "version", version] if version.contains('.') => {
                self.version = version.split('+').next().unwrap_or(version).to_owned();
            }
            ["#", "Rank", rank, ref rest @ ..] => self.run.add_rank(rank, rest),
            ["#", "size", "count", ..] => {
                let names = words[1..].iter().filter(|name| **name != "timestamp");
                self.run.header = names.map(|&name| name.to_owned()).collect();
            }
            [size, count, dtype, ..] if !self.run.header.is_empty() && dtype.starts_with(char::is_alphabetic) => {
                if let (Ok(bytes), Ok(_)) = (size.parse(), count.parse::<u64>()) {
                    self.run.has_rows = true;
                    return self.run.row(&self.version, bytes, without_timestamp(&words));
                }
            }
            _ => {}
        }
        Line::Other
    }

    fn runs_without_rows(&self) -> Vec<u64> {
        let last = self.run.first_line.filter(|_| !self.run.has_rows);
        self.earlier_runs_without_rows.iter().copied().chain(last).collect()
    }
}

impl NcclLog {
    /// Forgets the run before, so that its ranks don't count for this one.
    fn start_run(&mut self) {
        self.earlier_runs_without_rows.extend(self.run.first_line.filter(|_| !self.run.has_rows));
        self.run = Run { first_line: Some(self.lines_read), ..Run::default() };
    }
}

/// With `-S 1`, a row ends in a date and a time.
fn without_timestamp<'a, 'b>(words: &'a [&'b str]) -> &'a [&'b str] {
    match words {
        [row @ .., date, time] if date.matches('-').count() == 2 && time.contains(':') => row,
        [row @ .., stamp] if stamp.matches('-').count() >= 2 => row,
        _ => words,
    }
}

impl Run {
    /// `rest` is such as `Group 0 Pid 1234 on node-1 device 0 [0x07] NVIDIA A100`.
    fn add_rank(&mut self, rank: &str, rest: &[&str]) {
        let after =
            |word: &str| rest.iter().position(|found| *found == word).map_or(&[][..], |index| &rest[index + 1..]);
        let group = after("Group").first().copied().unwrap_or_default();
        if self.group.get_or_insert_with(|| group.to_owned()) == group && self.ranks.insert(rank.to_owned()) {
            self.hosts.extend(after("on").first().map(|&host| host.to_owned()));
            self.devices.insert(after("device").get(2..).unwrap_or_default().join(" "));
        }
    }

    fn row(&self, version: &str, bytes: u64, words: &[&str]) -> Line {
        // Another thread's output can break a row in two.
        if words.len() != self.header.len() {
            return Line::Broken(RowFault::FieldCount { found: words.len(), expected: self.header.len() });
        }
        let Some((_, dtype, element_bytes)) = TYPES.iter().find(|(name, ..)| *name == words[2]) else {
            let (column, cell) = ("type".to_owned(), words[2].to_owned());
            return Line::Broken(RowFault::BadValue { column, cell, expected: "one of NCCL's types" });
        };
        if bytes == 0 {
            return Line::EmptyMessage;
        }
        let named = |name: &'static str| {
            self.header.iter().zip(words).filter(move |(heading, _)| heading.ends_with(name)).map(|cell| *cell.1)
        };
        // A row that was not checked has `N/A`.
        for (column, limit) in [("#wrong", 0.0), ("error", MAX_ROUNDING_ERROR)] {
            let is_wrong = |cell: &&str| cell.parse::<f64>().is_ok_and(|number| number > limit || number.is_nan());
            if let Some(cell) = named(column).find(is_wrong) {
                return Line::Broken(RowFault::FailedRun { column: column.to_owned(), cell: cell.to_owned() });
            }
        }
        let setting = |name| named(name).next().filter(|word| !matches!(*word, "none" | "-1")).unwrap_or_default();
        let count = |set: &BTreeSet<String>| if set.is_empty() { String::new() } else { set.len().to_string() };
        let mut times = named("time").map(str::to_owned);
        Line::Row(vec![
            "NCCL".to_owned(),
            version.to_owned(),
            Vec::from_iter(self.devices.iter().cloned()).join(" and "),
            self.collective.clone(),
            (*dtype).to_owned(),
            setting("redop").to_owned(),
            setting("root").to_owned(),
            count(&self.ranks),
            count(&self.hosts),
            // The log's `count` is one rank's part for some collectives. `size` is always the whole message.
            (bytes / element_bytes).to_string(),
            times.next().unwrap_or_default(),
            times.next().unwrap_or_default(),
        ])
    }
}
