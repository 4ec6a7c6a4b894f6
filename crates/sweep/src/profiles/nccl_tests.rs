//! The logs of NVIDIA's nccl-tests and AMD's rccl-tests, as rows of the op `nccl`. A log may hold several runs.

use crate::left_out::RowFault;
use std::collections::BTreeSet;

/// `latency_us` is the out-of-place time.
pub const COLUMNS: [&str; 12] = [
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

/// What one line of a log is.
pub enum Line {
    /// A cell for each of [`COLUMNS`].
    Row(Vec<String>),
    EmptyMessage,
    Broken(RowFault),
    Other,
}

/// What the lines so far have said.
#[derive(Default)]
pub struct Log {
    version: String,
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
        let words: Vec<&str> = untagged(line).split_whitespace().take(12).collect();
        matches!(words[..], ["#", "nThread", _, "nGpus", ..])
            || (words.starts_with(&["#", "size", "count"]) && words.contains(&"algbw"))
    };
    (sample.contains("nThread") || sample.contains("algbw")) && sample.split(['\r', '\n']).any(is_own)
}

/// A line without the rank that mpirun's `--tag-output` or srun's `--label` puts before it.
fn untagged(line: &str) -> &str {
    let is_rank = |tag: &str| tag.trim().bytes().all(|byte| byte.is_ascii_digit()) || tag.ends_with("<stdout>");
    line.split_once(':').filter(|(tag, _)| is_rank(tag)).map_or(line, |(_, rest)| rest)
}

impl Log {
    pub fn read(&mut self, line: &str) -> Line {
        let words: Vec<&str> = untagged(line).split_whitespace().collect();
        match words[..] {
            ["#", "Collective", "test", "starting:", program] => {
                self.start_run();
                let name = program.rsplit('/').next().unwrap_or(program);
                self.collective = name.split("_perf").next().unwrap_or(name).to_owned();
            }
            ["#", "nThread", ..] => self.start_run(),
            ["#", "nccl-tests", "version", ..] => {
                let code = words.iter().find_map(|word| word.strip_prefix("nccl-library=")?.parse::<u32>().ok());
                self.version = code
                    .map_or_else(String::new, |code| format!("{}.{}.{}", code / 10_000, code / 100 % 100, code % 100));
            }
            [.., "NCCL", "version", version] if version.contains('.') => {
                self.version = version.split('+').next().unwrap_or(version).to_owned();
            }
            ["#", "Rank", rank, ref rest @ ..] => self.add_rank(rank, rest),
            ["#", "size", "count", ..] => self.header = words[1..].iter().map(|&word| word.to_owned()).collect(),
            [size, count, dtype, ..] if !self.header.is_empty() && dtype.starts_with(char::is_alphabetic) => {
                if let (Ok(bytes), Ok(_)) = (size.parse(), count.parse::<u64>()) {
                    return self.row(bytes, &words);
                }
            }
            _ => {}
        }
        Line::Other
    }

    /// Forgets the run before, if there was one.
    fn start_run(&mut self) {
        if !self.header.is_empty() {
            *self = Self { version: std::mem::take(&mut self.version), ..Self::default() };
        }
    }

    /// `rest` is such as `Group 0 Pid 1234 on node-1 device 0 [0x07] NVIDIA A100`.
    fn add_rank(&mut self, rank: &str, rest: &[&str]) {
        let after = |word: &str| rest.iter().position(|own| *own == word).map_or(&[][..], |index| &rest[index + 1..]);
        let group = after("Group").first().copied().unwrap_or_default();
        if self.group.get_or_insert_with(|| group.to_owned()) == group && self.ranks.insert(rank.to_owned()) {
            self.hosts.extend(after("on").first().map(|&host| host.to_owned()));
            self.devices.insert(after("device").get(2..).unwrap_or_default().join(" "));
        }
    }

    fn row(&self, bytes: u64, words: &[&str]) -> Line {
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
            self.header.iter().zip(words).filter(move |(own, _)| own.ends_with(name)).map(|own| *own.1)
        };
        let setting = |name| named(name).next().filter(|word| !matches!(*word, "none" | "-1")).unwrap_or_default();
        let count = |set: &BTreeSet<String>| if set.is_empty() { String::new() } else { set.len().to_string() };
        let mut times = named("time").map(str::to_owned);
        Line::Row(vec![
            "NCCL".to_owned(),
            self.version.clone(),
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
