//! Two sweeps of one op, side by side.

use super::findings::{self, Finding, Kind, mean_interval};
use super::pairs::{Pair, Pairs, values_of};
use super::stand_ins::StandIn;
use kernelcast_features::KERNEL;
use kernelcast_features::names::listed;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;
use kernelcast_trainer::Trainer;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Run-to-run noise where a sweep has no repeats to show its own: the high end of the public sweeps'.
const ASSUMED_NOISE: f64 = 0.02;
const MIN_NOISE: f64 = 0.005;
/// Sweeps that share less than this of the smaller one's shapes are compared through their models too.
const MIN_SHARED: f64 = 0.1;

#[derive(Clone, Copy, Default)]
pub struct CompareOptions<'a> {
    /// Trains the models of sweeps that share hardly a shape.
    pub trainer: Option<&'a Trainer>,
    /// Pairs that are this many times slower are explained apart from milder ones.
    pub limit: Option<f64>,
}

pub struct Comparison<'a> {
    pub sweeps: [&'a Sweep; 2],
    /// Tells it from the other comparisons of a job.
    pub name: String,
    /// A ratio counts as a tie within this factor of 1.
    pub noise_factor: f64,
    pub noise_is_measured: bool,
    pub pairs: Pairs,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub configurations: usize,
    /// The geometric mean.
    pub ratio: f64,
    /// If some pairs are predicted: the geometric means of the intervals' ends. A model's errors don't average out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    pub first_faster: usize,
    pub second_faster: usize,
    pub within_noise: usize,
}

/// How the second compares with the first.
pub fn in_words(ratio: f64) -> String {
    match ratio {
        0.995..1.005 => "as fast".to_owned(),
        ..1.0 => format!("{:.2}x faster", 1.0 / ratio),
        _ => format!("{ratio:.2}x slower"),
    }
}

impl Summary {
    pub fn in_words(&self) -> String {
        let interval = self.interval.map(|[low, high]| format!(" (ratio {low:.2} to {high:.2})"));
        in_words(self.ratio) + &interval.unwrap_or_default()
    }
}

impl<'a> Comparison<'a> {
    /// `rows` are those of each sweep that take part.
    pub(crate) fn new(name: String, sweeps: [&'a Sweep; 2], rows: [&[usize]; 2], options: CompareOptions) -> Self {
        let noise = sweeps.map(|sweep| sweep.noise(&sweep.configurations()));
        // A median range is about one standard deviation of a single row, and a ratio has two rows' noise.
        let [first, second] = noise.map(|noise| noise.unwrap_or(ASSUMED_NOISE));
        let (noise_factor, mut pairs) = (1.0 + 2.0 * first.hypot(second).max(MIN_NOISE), Pairs::new(sweeps, rows));
        let enough = (MIN_SHARED * pairs.shapes[0].min(pairs.shapes[1]) as f64).max(1.0);
        if let Some(trainer) = options.trainer.filter(|_| (pairs.shared_shapes as f64) < enough) {
            let train = |side: usize| (pairs.shapes[1 - side] > 0).then(|| StandIn::train(trainer, sweeps[side]))?;
            pairs.add_predicted(sweeps, &rayon::join(|| train(0), || train(1)).into());
        }
        let findings = findings::find(&pairs, noise_factor, options.limit);
        Self { sweeps, name, noise_factor, noise_is_measured: noise.iter().all(Option::is_some), pairs, findings }
    }

    /// Whether every pair has the same latency to the last digit, which two runs never do.
    pub fn is_copy(&self) -> bool {
        !self.pairs.all.is_empty() && self.pairs.all.iter().all(|pair| pair.ms[0] == pair.ms[1])
    }

    pub fn summary<'b>(&self, pairs: impl IntoIterator<Item = &'b Pair>) -> Summary {
        let pairs: Vec<&Pair> = pairs.into_iter().collect();
        let ratios: Vec<f64> = pairs.iter().map(|pair| pair.ratio()).collect();
        let sure = || pairs.iter().filter(|pair| !pair.may_be_unchanged()).map(|pair| pair.ratio());
        let first_faster = sure().filter(|&ratio| ratio > self.noise_factor).count();
        let second_faster = sure().filter(|&ratio| ratio < 1.0 / self.noise_factor).count();
        Summary {
            configurations: ratios.len(),
            ratio: mean(ratios.iter().map(|ratio| ratio.ln())).exp(),
            interval: mean_interval(&pairs),
            first_faster,
            second_faster,
            within_noise: ratios.len() - first_faster - second_faster,
        }
    }

    /// Of the pairs that are in no finding of a slowdown.
    pub fn rest(&self) -> Summary {
        let slower = self.findings.iter().filter(|finding| finding.kind != Kind::Faster);
        let members: BTreeSet<usize> = slower.flat_map(|finding| finding.members.iter().copied()).collect();
        self.summary(
            self.pairs.all.iter().enumerate().filter(|(index, _)| !members.contains(index)).map(|(_, pair)| pair),
        )
    }

    /// The pairs with each value of each category, by `column=value`.
    pub fn by_category(&self) -> BTreeMap<String, Vec<&Pair>> {
        let mut groups: BTreeMap<(usize, [u32; 2]), Vec<&Pair>> = BTreeMap::new();
        let columns = &self.pairs.columns;
        for pair in &self.pairs.all {
            for index in (0..columns.len()).filter(|&index| !columns[index].is_size) {
                groups.entry((index, [pair.shape[index]; 2])).or_default().push(pair);
            }
            if self.pairs.kernels.len() > 1 {
                groups.entry((columns.len(), pair.kernels)).or_default().push(pair);
            }
        }
        let name = |index: usize, pair: &Pair| match self.pairs.cells(pair).nth(index) {
            Some((column, value)) => format!("{column}={value}"),
            None => format!("{KERNEL}={}", self.pairs.kernel_of(pair)),
        };
        groups.into_iter().map(|((index, _), pairs)| (name(index, pairs[0]), pairs)).collect()
    }

    /// One line on the whole.
    pub fn verdict(&self) -> String {
        let overall = self.summary(&self.pairs.all);
        match overall.configurations {
            0 => "no configuration is in both".to_owned(),
            count if self.is_copy() => format!("copies: all {count} pairs have the same latency"),
            count if overall.interval.is_some() => format!("{} over {count} pairs, by models", overall.in_words()),
            count => format!("{} over {count} pairs", overall.in_words()),
        }
    }

    /// What differs besides the latencies.
    pub fn differences(&self) -> Vec<String> {
        let mut found = Vec::new();
        for column in ["device", "framework", "version"] {
            let [first, second] = self.sweeps.map(|sweep| sweep.key.part(column));
            found.extend((!first.eq_ignore_ascii_case(second)).then(|| format!("{column}: {first} against {second}")));
        }
        for column in self.sweeps.into_iter().flat_map(Sweep::inputs).collect::<BTreeSet<_>>() {
            let (values, mut sides) = (self.sweeps.map(|sweep| values_of(sweep, column)), Vec::new());
            for (present, other, name) in [(&values[0], &values[1], "first"), (&values[1], &values[0], "second")] {
                let others: BTreeSet<&String> = other.iter().flatten().collect();
                let unshared: Vec<&String> = present.iter().flatten().filter(|value| !others.contains(value)).collect();
                let what =
                    if other.is_some() { listed(&unshared) } else { format!("this column ({})", listed(&unshared)) };
                sides.extend((!unshared.is_empty()).then(|| format!("only the {name} has {what}")));
            }
            found.extend((!sides.is_empty()).then(|| format!("{column}: {}", sides.join("; "))));
        }
        found
    }
}

impl Finding {
    /// Such as `at m=1`.
    pub fn place(&self) -> String {
        match &*self.condition {
            "" if self.is_throughout => "across the table".to_owned(),
            "" => "in the rest of the table".to_owned(),
            condition => format!("at {condition}"),
        }
    }

    /// Its ratio and its condition.
    pub fn headline(&self) -> String {
        let condition = if self.condition.is_empty() { self.place() } else { self.condition.clone() };
        let spike = if self.kind == Kind::LoneSpike { ", a lone spike" } else { "" };
        format!("{}{spike}: {condition}", in_words(self.ratio))
    }

    /// Its counts, and any change of kernel.
    pub fn details(&self) -> String {
        let [low, high] = self.range;
        let mut parts = vec![match self.kind {
            Kind::LoneSpike if self.other_spikes == 0 => "1 pair; measure it again".to_owned(),
            Kind::LoneSpike => {
                format!(
                    "the worst of {} scattered pairs that are over {:.2}x slower",
                    self.other_spikes + 1,
                    self.threshold
                )
            }
            Kind::Slower => format!("{} of its {} pairs are {low:.2}x to {high:.2}x slower", self.changed, self.pairs),
            Kind::Faster => format!(
                "{} of its {} pairs are {:.2}x to {:.2}x faster",
                self.changed,
                self.pairs,
                1.0 / high,
                1.0 / low
            ),
        }];
        parts.extend(self.interval.map(|[low, high]| format!("by models, with a ratio of {low:.2} to {high:.2}")));
        parts.extend((!self.in_common.is_empty()).then(|| format!("all have {}", self.in_common)));
        parts.extend(
            self.kernel_change.as_ref().map(|[first, second]| format!("the kernel changed from {first} to {second}")),
        );
        parts.join("; ")
    }
}
