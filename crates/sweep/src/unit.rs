//! The units in which tables give what they measured: times, and rates of work.

use kernelcast_features::Unit as Work;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    /// `per_second` bytes or FLOPs each second.
    Rate {
        work: Work,
        per_second: f64,
    },
}

/// What a name says of its column's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stated {
    Nothing,
    Unit(Unit),
    /// A rate of something else or of nothing named, a count of cycles, or two units at once.
    Unusable,
}

const TIMES: [(Unit, &str); 4] = [
    (Unit::Seconds, "s sec secs seconds"),
    (Unit::Milliseconds, "ms msec msecs msecond millis millisec millisecs millisecond milliseconds"),
    (Unit::Microseconds, "us µs μs usec usecs µsec μsec usecond micros microsec microsecs microsecond microseconds"),
    (Unit::Nanoseconds, "ns nsec nsecs nsecond nanos nanosec nanosecs nanosecond nanoseconds"),
];
pub(crate) const TIME_WORDS: [&str; 7] = ["latency", "time", "duration", "elapsed", "runtime", "lat", "walltime"];
/// What people measure that is no time, and that has no unit of its own.
pub(crate) const NOT_TIMES: &str = "throughput tput thpt bandwidth bw algbw busbw speedup speed efficiency utilization \
     utilisation util mfu mbu qps tps fps cycles ticks clocks";
/// These are counted each second in a name such as `tok_s`.
const COUNTED: &str = "tok toks token tokens it img images samples req requests ops elem elements items";

pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of a header as it spells them, with `per` for a slash.
fn spelled_words(header: &str) -> Vec<String> {
    let spaced = header.replace('/', " per ");
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The words of a header in lower case. `timeUs` and `timeus` have two.
pub(crate) fn words(header: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in header.chars() {
        if after_lower && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        spaced.push(c);
    }
    let mut words = Vec::new();
    for word in spelled_words(&spaced.to_lowercase()) {
        let ending = TIME_WORDS.iter().find_map(|start| word.strip_prefix(start));
        match ending.filter(|ending| *ending != "s" && time_unit(ending).is_some()) {
            Some(ending) => words.extend([word[..word.len() - ending.len()].to_owned(), ending.to_owned()]),
            None => words.push(word),
        }
    }
    words
}

pub(crate) fn time_unit(word: &str) -> Option<Unit> {
    TIMES.iter().find(|(_, spellings)| is_among(word, spellings)).map(|(unit, _)| *unit)
}

/// The rate that a word such as `GB`, `GBps` or `TFLOPS` names. `is_per_second` says that `/s` follows it.
fn rate_unit(spelled: &str, is_per_second: bool) -> Option<Unit> {
    let word = spelled.to_lowercase();
    let prefixes = [("ki", 1024.0), ("mi", 1024f64.powi(2)), ("gi", 1024f64.powi(3)), ("ti", 1024f64.powi(4))];
    let decimal = [("k", 1e3), ("m", 1e6), ("g", 1e9), ("t", 1e12), ("p", 1e15), ("", 1.0)];
    for (prefix, scale) in prefixes.into_iter().chain(decimal) {
        let Some(rest) = word.strip_prefix(prefix) else { continue };
        // A small b after a capital is a bit. In lower case throughout, people mean bytes.
        let has_small_b = spelled.starts_with(char::is_uppercase) && spelled.contains('b');
        let is_large = scale >= 1e9;
        let (work, factor) = match rest {
            "b" if is_per_second && scale > 1.0 => (Work::Bytes, if has_small_b { 0.125 } else { 1.0 }),
            "bps" if scale > 1.0 => (Work::Bytes, if has_small_b { 0.125 } else { 1.0 }),
            "bs" if is_large => (Work::Bytes, 1.0),
            "byte" | "bytes" if is_per_second => (Work::Bytes, 1.0),
            "bit" | "bits" if is_per_second => (Work::Bytes, 0.125),
            "flop" | "flops" if is_per_second => (Work::Flops, 1.0),
            "op" if is_per_second && is_large => (Work::Flops, 1.0),
            "flops" | "ops" if is_large => (Work::Flops, 1.0),
            _ => continue,
        };
        return Some(Unit::Rate { work, per_second: scale * factor });
    }
    None
}

impl Stated {
    pub fn unit(self) -> Option<Unit> {
        if let Self::Unit(unit) = self { Some(unit) } else { None }
    }

    /// Reads a name such as `time_usec`, `Latency (µs)`, `ms_per_step` or `Triton (GB/s)`.
    pub fn in_name(header: &str) -> Self {
        let spelled = spelled_words(header);
        for (index, word) in spelled.iter().enumerate() {
            let next = spelled[index + 1..].iter().map(|word| word.to_lowercase()).find(|word| word != "per");
            if let Some(rate) = rate_unit(word, next.is_some_and(|next| is_among(&next, "s sec second"))) {
                return Self::Unit(rate);
            }
        }
        let words = words(header);
        let mut stated = Self::Nothing;
        for (index, word) in words.iter().enumerate() {
            let before = index.checked_sub(1).map_or("", |before| words[before].as_str());
            let after = words.get(index + 1).map(String::as_str);
            let unit = time_unit(word).or((word == "second" && before == "per").then_some(Unit::Seconds));
            let Some(unit) = unit else { continue };
            if before == "per" || (word == "s" && is_among(before, COUNTED)) {
                return Self::Unusable;
            }
            // Elsewhere, a lone `s` is more likely a sequence length.
            if word == "s" && !(after == Some("per") || TIME_WORDS.contains(&before) || (index > 0 && after.is_none()))
            {
                continue;
            }
            if stated != Self::Nothing && stated != Self::Unit(unit) {
                return Self::Unusable;
            }
            stated = Self::Unit(unit);
        }
        let has_no_time = !words.iter().any(|word| TIME_WORDS.contains(&word.as_str()));
        let is_other = |word: &String| word == "cycles" || (has_no_time && is_among(word, NOT_TIMES));
        if stated == Self::Nothing && words.iter().any(is_other) { Self::Unusable } else { stated }
    }

    /// Reads a cell or an option that is a unit and nothing else.
    pub fn in_cell(cell: &str) -> Self {
        let words = spelled_words(cell);
        match &words[..] {
            [word] if is_among(&word.to_lowercase(), "s second") => Self::Unit(Unit::Seconds),
            [_] => Self::in_name(cell),
            [_, per, _] if per == "per" => Self::in_name(cell),
            _ => Self::Nothing,
        }
    }
}

impl FromStr for Unit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Stated::in_cell(text).unit().ok_or("expected s, ms, us or ns, or a rate such as GB/s or TFLOP/s")
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate { work: Work::Flops, per_second } => write!(f, "{per_second:e} FLOPs a second"),
            Self::Rate { per_second, .. } => write!(f, "{per_second:e} bytes a second"),
            time => f.write_str(&format!("{time:?}").to_lowercase()),
        }
    }
}

impl Unit {
    /// For a rate, the kind of work that it counts.
    pub(crate) fn work(self) -> Option<Work> {
        match self {
            Self::Rate { work, .. } => Some(work),
            _ => None,
        }
    }

    /// For a rate, this is the time of one byte or FLOP.
    pub(crate) fn to_ms(self, value: f64) -> f64 {
        match self {
            Self::Seconds => value * 1e3,
            Self::Milliseconds => value,
            Self::Microseconds => value / 1e3,
            Self::Nanoseconds => value / 1e6,
            Self::Rate { per_second, .. } => 1e3 / (value * per_second),
        }
    }
}

#[test]
fn names_state_their_units_in_every_usual_spelling() {
    let rate = |work, per_second| Stated::Unit(Unit::Rate { work, per_second });
    let cases = [
        (Stated::Unit(Unit::Microseconds), "time_usec|Latency (µs)|us|timeUs|latencyus|us_per_iter|t [μs]|time_us_p50"),
        (Stated::Unit(Unit::Seconds), "time_s|elapsed_sec|s/it|Time (s) mean|wall_seconds"),
        (Stated::Unit(Unit::Nanoseconds), "latency(ns)|duration_in_nanoseconds|gpu__time_duration.sum [nsecond]"),
        (Stated::Unit(Unit::Milliseconds), "avg_ms|second_pass_ms|Triton (ms)|ms/token|bw_kernel_ms"),
        (rate(Work::Bytes, 1e9), "Triton (GB/s)|gbps|bw_GBps|gb_per_sec|GByte/s|bandwidth_gb_s"),
        (rate(Work::Bytes, 1.25e8), "link (Gbps)|Gb/s|gbit_per_s"),
        (rate(Work::Bytes, 1073741824.0), "GiB/s"),
        (rate(Work::Flops, 1e12), "TFLOPS|cuBLAS (TFLOP/s)|tflops|TOPS"),
        (Stated::Unusable, "tokens/s|tok_s|throughput|busbw|time_ms_us|cycles|latency_cycles|requests_per_second"),
        (Stated::Nothing, "latency|s|num_sms|status|times|s_len|size_gb|mbs|flops|time_stats.attn.median"),
    ];
    for (expected, names) in cases {
        names.split('|').for_each(|name| assert_eq!(Stated::in_name(name), expected, "{name}"));
    }
}
