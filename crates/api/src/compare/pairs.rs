//! The configurations for which two sweeps both have a latency.

use super::stand_ins::StandIn;
use kernelcast_features::names::join_pairs;
use kernelcast_features::{KERNEL, distinct};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::median;
use std::collections::{BTreeMap, BTreeSet};

/// A column of both sweeps. A value's code is its index.
pub struct Column {
    pub name: String,
    /// Sizes ascend.
    pub values: Vec<String>,
    pub is_size: bool,
}

pub struct Pair {
    /// The code in each column.
    pub shape: Vec<u32>,
    pub kernels: [u32; 2],
    pub ms: [f64; 2],
    /// Whether each side's kernel is its fastest for this shape.
    pub is_best: bool,
    /// If one side's latency is predicted: the 90% interval of the ratio.
    pub interval: Option<[f64; 2]>,
}

/// Each shape has a pair for each kernel that both sides ran, and one of their fastest kernels if those differ.
pub struct Pairs {
    /// Without the kernel's, and without those that each side holds at one value: settings of a run.
    pub columns: Vec<Column>,
    pub kernels: Vec<String>,
    pub all: Vec<Pair>,
    /// How many shapes each side has, and how many configurations with their kernels.
    pub shapes: [usize; 2],
    pub configurations: [usize; 2],
    /// How many shapes both measured.
    pub shared_shapes: usize,
    latencies: [Latencies; 2],
}

/// By shape, then by kernel: the median latency.
type Latencies = BTreeMap<Vec<u32>, Vec<(u32, f64)>>;

impl Pair {
    pub fn ratio(&self) -> f64 {
        self.ms[1] / self.ms[0]
    }

    /// Whether a prediction's error could be all of the difference.
    pub fn may_be_unchanged(&self) -> bool {
        self.interval.is_some_and(|[low, high]| (low..=high).contains(&1.0))
    }

    pub fn has_one_kernel(&self) -> bool {
        self.kernels[0] == self.kernels[1]
    }
}

/// A column's values in a sweep, or `None` if it has no such column.
pub(super) fn values_of(sweep: &Sweep, column: &str) -> Option<Vec<String>> {
    if let Some(size) = sweep.workload.size_index(column) {
        return Some(sweep.distinct_values(size).iter().map(f64::to_string).collect());
    }
    Some(sweep.category_values[sweep.workload.category_index(column)?].iter().map(|value| value.key.clone()).collect())
}

impl Pairs {
    /// `rows` are those of each sweep that take part.
    pub(super) fn new(sweeps: [&Sweep; 2], rows: [&[usize]; 2]) -> Self {
        let mut columns = Vec::new();
        for name in sweeps[0].inputs().filter(|name| *name != KERNEL) {
            let [Some(first), Some(second)] = sweeps.map(|sweep| values_of(sweep, name)) else { continue };
            if first.len() > 1 || second.len() > 1 {
                columns.push(Column::new(name, sweeps, [first, second].concat()));
            }
        }
        let names = sweeps.iter().flat_map(|sweep| values_of(sweep, KERNEL).unwrap_or(vec![String::new()]));
        let kernels = Column::new(KERNEL, sweeps, names.collect());
        let sides = [0, 1].map(|side| latencies(sweeps[side], rows[side], &columns, &kernels));

        let mut all = Vec::new();
        for (shape, first) in &sides[0] {
            let Some(second) = sides[1].get(shape) else { continue };
            // Each side's fastest kernel comes first.
            for (rank, a) in first.iter().enumerate() {
                for (other_rank, b) in second.iter().enumerate() {
                    let is_best = rank == 0 && other_rank == 0;
                    if is_best || a.0 == b.0 {
                        let (kernels, ms) = ([a.0, b.0], [a.1, b.1]);
                        all.push(Pair { shape: shape.clone(), kernels, ms, is_best, interval: None });
                    }
                }
            }
        }
        let configurations = sides.each_ref().map(|side| side.values().map(Vec::len).sum());
        let (shapes, shared_shapes) =
            (sides.each_ref().map(BTreeMap::len), all.iter().filter(|pair| pair.is_best).count());
        Self { columns, kernels: kernels.values, all, shapes, configurations, shared_shapes, latencies: sides }
    }

    /// Pairs each configuration that only one side measured with what the other side's model predicts for it.
    pub(super) fn add_predicted(&mut self, sweeps: [&Sweep; 2], stand_ins: &[Option<StandIn>; 2]) {
        for (side, other) in [(0, 1), (1, 0)] {
            let Some(stand_in) = &stand_ins[other] else { continue };
            let other_kernels = values_of(sweeps[other], KERNEL).unwrap_or_default();
            let unshared = self.latencies[side].iter().filter(|(shape, _)| !self.latencies[other].contains_key(*shape));
            for (shape, kernels) in unshared {
                let values = self
                    .columns
                    .iter()
                    .zip(shape)
                    .map(|(column, &code)| (&*column.name, &*column.values[code as usize]));
                let cells: Vec<(&str, &str)> = values.collect();
                for (rank, &(kernel, measured_ms)) in kernels.iter().enumerate() {
                    let name = other_kernels.iter().find(|name| **name == self.kernels[kernel as usize]);
                    if name.is_none() && rank > 0 {
                        continue;
                    }
                    let Some(answer) = stand_in.answer(&cells, name.map(String::as_str)) else { continue };
                    let mut ms = [measured_ms; 2];
                    ms[other] = answer.latency_ms;
                    let interval = match other {
                        0 => [measured_ms / answer.high_ms, measured_ms / answer.low_ms],
                        _ => [answer.low_ms / measured_ms, answer.high_ms / measured_ms],
                    };
                    let (shape, interval) = (shape.clone(), Some(interval));
                    self.all.push(Pair { shape, kernels: [kernel; 2], ms, is_best: rank == 0, interval });
                }
            }
        }
        self.all.sort_by(|a, b| a.shape.cmp(&b.shape));
    }

    /// How many have a predicted side.
    pub fn predicted(&self) -> usize {
        self.all.iter().filter(|pair| pair.interval.is_some()).count()
    }

    pub fn cells<'a>(&'a self, pair: &'a Pair) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.columns.iter().zip(&pair.shape).map(|(column, &code)| (&*column.name, &*column.values[code as usize]))
    }

    /// As `column=value column=value`.
    pub fn describe(&self, pair: &Pair) -> String {
        join_pairs(self.cells(pair))
    }

    pub fn kernels_of(&self, pair: &Pair) -> [&str; 2] {
        pair.kernels.map(|code| &*self.kernels[code as usize])
    }

    /// The kernel that both sides ran, or else `first -> second`.
    pub fn kernel_of(&self, pair: &Pair) -> String {
        let [first, second] = self.kernels_of(pair);
        if pair.has_one_kernel() { first.to_owned() } else { format!("{first} -> {second}") }
    }
}

impl Column {
    fn new(name: &str, sweeps: [&Sweep; 2], values: Vec<String>) -> Self {
        let is_size = sweeps.iter().all(|sweep| sweep.workload.size_index(name).is_some());
        let values = if is_size {
            distinct(values.iter().filter_map(|value| value.parse().ok())).iter().map(f64::to_string).collect()
        } else {
            BTreeSet::from_iter(values).into_iter().collect()
        };
        Self { name: name.to_owned(), values, is_size }
    }

    /// The code of each of a sweep's rows.
    fn codes(&self, sweep: &Sweep, rows: &[usize]) -> Vec<u32> {
        let codes: BTreeMap<&str, u32> = self.values.iter().map(String::as_str).zip(0..).collect();
        if let Some(size) = sweep.workload.size_index(&self.name) {
            let values = sweep.distinct_values(size);
            let by_rank: Vec<u32> = values.iter().map(|value| codes[&*value.to_string()]).collect();
            return rows
                .iter()
                .map(|&row| by_rank[values.partition_point(|&value| value < sweep.sizes(row)[size])])
                .collect();
        }
        let category = sweep.workload.category_index(&self.name);
        let key = |variant| {
            category.and_then(|category| sweep.values_of(variant).nth(category)).map_or("", |value| &value.key)
        };
        let by_variant: Vec<u32> = (0..sweep.variants.len()).map(|variant| codes[key(variant)]).collect();
        rows.iter().map(|&row| by_variant[sweep.rows[row].variant as usize]).collect()
    }
}

/// Rows that differ only in a column that the other side lacks count as repeats.
fn latencies(sweep: &Sweep, rows: &[usize], columns: &[Column], kernels: &Column) -> Latencies {
    let codes: Vec<Vec<u32>> = columns.iter().map(|column| column.codes(sweep, rows)).collect();
    let mut keyed: Vec<(Vec<u32>, u32, f64)> = Vec::new();
    for (index, kernel) in kernels.codes(sweep, rows).into_iter().enumerate() {
        keyed.push((codes.iter().map(|code| code[index]).collect(), kernel, sweep.rows[rows[index]].latency_ms));
    }
    keyed.sort_unstable_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    let of_shape = |rows: &[(Vec<u32>, u32, f64)]| {
        let repeats = rows.chunk_by(|a, b| a.1 == b.1);
        let mut kernels: Vec<(u32, f64)> =
            repeats.map(|rows| (rows[0].1, median(rows.iter().map(|row| row.2)))).collect();
        kernels.sort_by(|a, b| a.1.total_cmp(&b.1));
        (rows[0].0.clone(), kernels)
    };
    keyed.chunk_by(|a, b| a.0 == b.0).map(of_shape).collect()
}
