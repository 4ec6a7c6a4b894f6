//! Two sweeps of one op, side by side on the configurations that both measured.

use crate::stats::{mean, median};
use crate::sweep::Sweep;
use kernelcast_features::KERNEL;

use kernelcast_features::names::listed;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Run-to-run noise where a sweep has no repeats to show its own: the high end of the public sweeps'.
const ASSUMED_NOISE: f64 = 0.02;
const MAX_BREAKDOWN_VALUES: usize = 24;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    /// What else differs between the two.
    pub differences: Vec<String>,
    /// A ratio counts as a tie within this factor of 1.
    pub noise_factor: f64,
    pub noise_is_measured: bool,
    /// On the kernels that both ran.
    pub same_kernel: Option<Pairing>,
    /// Each side's fastest kernel for each shape.
    pub best_kernel: Option<Pairing>,
}

#[derive(Debug, Serialize)]
pub struct Pairing {
    pub overall: Summary,
    /// By each column's values.
    pub by_column: Vec<Breakdown>,
    pub only_in_first: usize,
    pub only_in_second: usize,
    pub pairs: Vec<Pair>,
}

#[derive(Debug, Serialize)]
pub struct Breakdown {
    pub column: String,
    pub values: Vec<(String, Summary)>,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub configurations: usize,
    /// The geometric mean of the second's latency over the first's.
    pub ratio: f64,
    pub first_faster: usize,
    pub second_faster: usize,
    pub within_noise: usize,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    /// The columns that vary.
    pub configuration: BTreeMap<String, String>,
    pub first_ms: f64,
    pub second_ms: f64,
    pub ratio: f64,
    pub first_kernel: String,
    pub second_kernel: String,
}

/// By configuration: the latency and the kernel of the fastest row that has it.
type Side = BTreeMap<Vec<String>, (f64, String)>;

pub fn compare(first: &Sweep, second: &Sweep) -> Comparison {
    let sweeps = [first, second];
    let values = sweeps.map(values_by_column);
    // A column that each side holds at one value is a setting of the run, not part of the shape.
    let in_shape =
        |column: &&String| values[1].get(*column).is_some_and(|other| other.len() > 1 || values[0][*column].len() > 1);
    let shape: Vec<String> = values[0].keys().filter(in_shape).filter(|column| *column != KERNEL).cloned().collect();
    let with_kernel: Vec<String> = shape.iter().cloned().chain([KERNEL.to_owned()]).collect();

    let noise = sweeps.map(|sweep| sweep.noise(&sweep.configurations()));
    // A median range is about one standard deviation of a single row, and a ratio has two rows' noise.
    let noise_factor =
        1.0 + 2.0 * noise[0].unwrap_or(ASSUMED_NOISE).hypot(noise[1].unwrap_or(ASSUMED_NOISE)).max(0.005);
    let pairing = |columns: &[String]| pair(columns, sweeps.map(|sweep| side(sweep, columns)), noise_factor);
    let kernels = values.each_ref().map(|values| values.get(KERNEL));
    let one_kernel = kernels[0] == kernels[1] && kernels[0].is_none_or(|kernels| kernels.len() == 1);
    Comparison {
        first: first.key.id(),
        second: second.key.id(),
        differences: differences(sweeps, &values),
        noise_factor,
        noise_is_measured: noise.iter().all(Option::is_some),
        same_kernel: pairing(if one_kernel { &shape } else { &with_kernel }),
        best_kernel: if one_kernel { None } else { pairing(&shape) },
    }
}

fn values_by_column(sweep: &Sweep) -> BTreeMap<String, Vec<String>> {
    let categories = sweep.workload.categories.iter().zip(&sweep.category_values);
    let categories = categories
        .map(|(category, values)| (category.name.clone(), values.iter().map(|value| value.key.clone()).collect()));
    let sizes =
        sweep.workload.sizes.iter().enumerate().map(|(index, size)| {
            (size.name.clone(), sweep.distinct_values(index).iter().map(f64::to_string).collect())
        });
    categories.chain(sizes).collect()
}

fn differences([first, second]: [&Sweep; 2], values: &[BTreeMap<String, Vec<String>>; 2]) -> Vec<String> {
    let (a, b) = (&first.key, &second.key);
    let keys = [
        ("device", &a.device, &b.device),
        ("framework", &a.framework, &b.framework),
        ("version", &a.version, &b.version),
    ];
    let differing = keys.into_iter().filter(|(_, a, b)| !a.eq_ignore_ascii_case(b));
    let mut found: Vec<String> = differing.map(|(column, a, b)| format!("{column}: {a} against {b}")).collect();
    for column in values.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let sides = [(0, 1, "first"), (1, 0, "second")].into_iter().filter_map(|(own, other, name)| {
            let (own, other) = (values[own].get(column)?, values[other].get(column));
            let other_values: BTreeSet<&String> = other.into_iter().flatten().collect();
            let unshared: Vec<&String> = own.iter().filter(|value| !other_values.contains(value)).collect();
            let what = if other.is_some() { listed(&unshared) } else { format!("this column ({})", listed(&unshared)) };
            (!unshared.is_empty()).then(|| format!("only the {name} has {what}"))
        });
        let sides: Vec<String> = sides.collect();
        found.extend((!sides.is_empty()).then(|| format!("{column}: {}", sides.join("; "))));
    }
    found
}

fn side(sweep: &Sweep, columns: &[String]) -> Side {
    // Rows that differ only in a column that the other side lacks count as repeats.
    let mut by_kernel: BTreeMap<(Vec<String>, String), Vec<f64>> = BTreeMap::new();
    for (index, row) in sweep.rows.iter().enumerate().filter(|(_, row)| row.latency_ms > 0.0) {
        let value = |column: &str| match (sweep.workload.size_index(column), sweep.workload.category_index(column)) {
            (Some(size), _) => sweep.sizes(index)[size].to_string(),
            (_, category) => category
                .and_then(|c| sweep.values_of(row.variant as usize).nth(c))
                .map(|value| value.key.clone())
                .unwrap_or_default(),
        };
        by_kernel
            .entry((columns.iter().map(|column| value(column)).collect(), value(KERNEL)))
            .or_default()
            .push(row.latency_ms);
    }
    let mut side = Side::new();
    for ((configuration, kernel), latencies) in by_kernel {
        let latency_ms = median(latencies);
        let best = side.entry(configuration).or_insert((f64::INFINITY, String::new()));
        if latency_ms < best.0 {
            *best = (latency_ms, kernel);
        }
    }
    side
}

fn pair(columns: &[String], [first, second]: [Side; 2], noise_factor: f64) -> Option<Pairing> {
    let paired = first.iter().filter_map(|(values, (first_ms, first_kernel))| {
        let (second_ms, second_kernel) = second.get(values)?.clone();
        let configuration = columns.iter().cloned().zip(values.iter().cloned()).collect();
        Some(Pair {
            configuration,
            first_ms: *first_ms,
            second_ms,
            ratio: second_ms / first_ms,
            first_kernel: first_kernel.clone(),
            second_kernel,
        })
    });
    let pairs: Vec<Pair> = paired.collect();
    let breakdown = |column: &String| {
        let mut groups: BTreeMap<&String, Vec<f64>> = BTreeMap::new();
        pairs.iter().for_each(|pair| groups.entry(&pair.configuration[column]).or_default().push(pair.ratio));
        let mut groups: Vec<(String, Vec<f64>)> =
            groups.into_iter().map(|(value, ratios)| (value.clone(), ratios)).collect();
        groups.sort_by(|a, b| a.0.parse::<f64>().unwrap_or(0.0).total_cmp(&b.0.parse().unwrap_or(0.0)));
        let values = groups.chunks(groups.len().div_ceil(MAX_BREAKDOWN_VALUES)).map(|run| {
            let name = if let [first, .., last] = run { format!("{}-{}", first.0, last.0) } else { run[0].0.clone() };
            (name, summarise(&run.iter().flat_map(|group| group.1.iter().copied()).collect::<Vec<_>>(), noise_factor))
        });
        (groups.len() > 1).then(|| Breakdown { column: column.clone(), values: values.collect() })
    };
    let by_column = if pairs.is_empty() { return None } else { columns.iter().filter_map(breakdown).collect() };
    Some(Pairing {
        overall: summarise(&pairs.iter().map(|pair| pair.ratio).collect::<Vec<_>>(), noise_factor),
        by_column,
        only_in_first: first.len() - pairs.len(),
        only_in_second: second.len() - pairs.len(),
        pairs,
    })
}

fn summarise(ratios: &[f64], noise_factor: f64) -> Summary {
    let first_faster = ratios.iter().filter(|&&ratio| ratio > noise_factor).count();
    let second_faster = ratios.iter().filter(|&&ratio| ratio < 1.0 / noise_factor).count();
    let ratio = mean(ratios.iter().map(|ratio| ratio.ln())).exp();
    Summary {
        configurations: ratios.len(),
        ratio,
        first_faster,
        second_faster,
        within_noise: ratios.len() - first_faster - second_faster,
    }
}
