//! What a column's name suggests that it holds. A hint only says which columns to test: their values decide.

use crate::unit::{NOT_TIMES, Stated, TIME_WORDS, Unit, is_among, time_unit, words};
use kernelcast_features::Role;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hint {
    /// A time, or a mean or median of times.
    Time,
    /// A minimum, maximum or percentile of times.
    OrderStatistic,
    Deviation,
    /// A rate or an efficiency.
    Rate,
    /// A reading of the GPU's state, such as its temperature.
    Sensor,
    SampleCount,
    /// An id, a time stamp or a remark.
    Id,
}

const CENTRES: &str = "mean avg average median med p50 q50";
const EXTREMES: &str = "min max minimum maximum best worst q1 q3 low high lo hi";
const DEVIATIONS: &str =
    "std stdev stddev sd sigma dev deviation var variance stderr sem err error cv ci ci95 iqr mad spread jitter noise";
const SENSORS: &str = "temp temperature power watts energy joules mem memory occupancy util utilization";
const COUNTS: &str =
    "samples sample iters iterations iter runs reps repeats repetitions trials warmup warmups loops calls";
const IDS: &str = "run trial rep repeat repetition iteration attempt round job pid id seed ts commit sha hash host \
                   hostname comment comments notes";
const SIZES: &str =
    "size batch bs len length seq seqlen isl tokens heads dim width rows cols layers experts gpus m n k";
/// One of these makes an id of any name.
const STAMPS: &str = "timestamp datetime date uuid guid sha256 digest";
/// These may stand beside the others, and say nothing themselves.
const FILLERS: &str = "n num number no nr count of idx index name git in per gpu cuda kernel device";

impl Hint {
    pub fn of(header: &str) -> Option<Self> {
        let words = words(header);
        let has = |list: &str| words.iter().any(|word| is_among(word, list));
        let is_only = |lists: &[&str]| {
            let is_listed = |word: &String| lists.iter().any(|list| is_among(word, list));
            words.iter().any(is_listed) && words.iter().all(|word| is_listed(word) || is_among(word, FILLERS))
        };
        let stated = Stated::in_name(header);
        let has_time_word = words.iter().any(|word| TIME_WORDS.contains(&word.as_str()));
        let is_extreme = has(EXTREMES) || words.iter().any(|word| is_percentile(word));

        if has(STAMPS) || words.last().is_some_and(|last| last == "at") || (has_time_word && has("start end")) {
            Some(Self::Id)
        } else if has(DEVIATIONS) {
            Some(Self::Deviation)
        } else if matches!(stated, Stated::Unit(Unit::Rate { .. }) | Stated::Unusable) || has(NOT_TIMES) {
            Some(Self::Rate)
        } else if has_time_word && has("count n samples") {
            Some(Self::SampleCount)
        } else if has_time_word
            || stated != Stated::Nothing
            || (!words.is_empty() && words.iter().all(|word| is_statistic(word)))
        {
            Some(if is_extreme { Self::OrderStatistic } else { Self::Time })
        } else if has(SENSORS) {
            Some(Self::Sensor)
        } else if is_only(&[IDS]) {
            Some(Self::Id)
        } else {
            is_only(&[COUNTS, IDS]).then_some(Self::SampleCount)
        }
    }

    /// The role of a column that is what its name suggests.
    pub fn role(self) -> Role {
        match self {
            Self::Time | Self::OrderStatistic | Self::Sensor => Role::Measurement,
            Self::Rate => Role::Derived,
            Self::Deviation | Self::SampleCount | Self::Id => Role::Bookkeeping,
        }
    }
}

/// Whether a name says that it is a time, and nothing of what was timed: `time_ms` does, and `compile_time_s` doesn't.
pub(crate) fn is_plain_time(header: &str) -> bool {
    let is_plain = |word: &String| TIME_WORDS.contains(&word.as_str()) || time_unit(word).is_some();
    words(header).iter().all(|word| is_plain(word) || is_among(word, CENTRES) || is_among(word, FILLERS))
}

/// Such a column may have had no effect yet, as under a launch floor, and must still count when it grows.
pub(crate) fn names_a_size(header: &str) -> bool {
    Hint::of(header).is_none() && words(header).iter().any(|word| is_among(word, SIZES))
}

/// Whether it is a count of work, such as `total_flops` or `Bytes`.
pub(crate) fn names_work(header: &str) -> bool {
    const WORK: &str = "flop flops gflop tflop macs byte bytes intensity";
    const QUALIFIERS: &str = "total num per moved read written arithmetic";
    let words = words(header);
    words.iter().any(|word| is_among(word, WORK))
        && words.iter().all(|word| is_among(word, WORK) || is_among(word, QUALIFIERS))
}

pub(crate) fn names_a_time(header: &str) -> bool {
    Hint::of(header) == Some(Hint::Time)
}

fn is_statistic(word: &str) -> bool {
    is_among(word, CENTRES) || is_among(word, EXTREMES) || is_percentile(word)
}

/// Such as `p99`. The 50th is a centre.
fn is_percentile(word: &str) -> bool {
    let digits = word.strip_prefix(['p', 'q']).unwrap_or_default();
    digits.len() >= 2 && digits != "50" && digits.bytes().all(|byte| byte.is_ascii_digit())
}

#[test]
fn names_give_hints_and_sizes_give_none() {
    let cases = [
        (Some(Hint::Time), "latency_mean_ms time median Duration(us)"),
        (Some(Hint::OrderStatistic), "latency_p99_ms max time_min"),
        (Some(Hint::Deviation), "latency_std_ms std stdev"),
        (Some(Hint::Rate), "mfu tflops tokens_per_sec"),
        (Some(Hint::SampleCount), "sample_count n_iters num_warmup_runs"),
        (Some(Hint::Id), "run_id started_at start_time git_sha"),
        (None, "n count batch_size max_seq_len layer_id num_sms sinkhorn_iters rank kernel_name"),
    ];
    for (expected, names) in cases {
        names.split(' ').for_each(|name| assert_eq!(Hint::of(name), expected, "{name}"));
    }
}
