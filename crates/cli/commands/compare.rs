//! `kernelcast compare`

use super::{Done, print_or_json};
use crate::arguments::Compare;
use crate::error::Error;
use crate::terminal::{aligned, rounded, row, warn_of};
use crate::workflow::read_sweeps;
use kernelcast_features::KERNEL;
use kernelcast_features::text::{level_key, listed};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::compare::{Comparison, Pair, Pairing, Tally, compare};

const EXTREMES_SHOWN: usize = 4;
const MOST_ASKED_SHOWN: usize = 60;

pub fn run(arguments: &Compare) -> Result<Done, Error> {
    let layout = arguments.layout.layout()?;
    let [first, second] =
        [&arguments.first, &arguments.second].map(|path| read_sweeps(std::slice::from_ref(path), &layout));
    let sides = [first?, second?];
    sides.iter().for_each(|side| warn_of(&side.report));

    let mut comparisons = Vec::new();
    for first in &sides[0].sweeps {
        comparisons.extend(
            sides[1].sweeps.iter().filter(|second| second.key.op == first.key.op).map(|second| compare(first, second)),
        );
    }
    if comparisons.is_empty() {
        let ops = |sweeps: &[Sweep]| {
            listed(sweeps.iter().map(|sweep| &sweep.key.op).collect::<std::collections::BTreeSet<_>>())
        };
        return Err(Error::refused(format!(
            "the tables time different ops: {} against {}",
            ops(&sides[0].sweeps),
            ops(&sides[1].sweeps)
        )));
    }
    let is_column = |column: &str| {
        sides[0]
            .sweeps
            .iter()
            .any(|sweep| sweep.workload.size_index(column).or(sweep.workload.category_index(column)).is_some())
    };
    if let Some((column, _)) = arguments.at.iter().find(|(column, _)| !is_column(column)) {
        return Err(Error::usage(format!("--at: the tables have no column `{column}`")));
    }
    for pairing in comparisons
        .iter_mut()
        .flat_map(|comparison| [&mut comparison.same_kernel, &mut comparison.best_kernel])
        .flatten()
    {
        pairing.pairs.retain(|pair| {
            arguments.at.iter().all(|(column, value)| {
                pair.configuration.get(column).is_none_or(|own| *own == level_key(column, value))
            })
        });
    }
    let text = || {
        comparisons
            .iter()
            .map(|comparison| to_text(comparison, !arguments.at.is_empty()))
            .collect::<Vec<_>>()
            .join("\n")
    };
    print_or_json(arguments.json.then(|| serde_json::json!({ "comparisons": comparisons })), text)?;
    Ok(Done::wholly_if(sides.iter().all(|side| side.report.is_complete())))
}

fn to_text(comparison: &Comparison, asked: bool) -> String {
    let mut text = format!("first:  {}\nsecond: {}\n\nWhat differs\n", comparison.first, comparison.second);
    text.extend(comparison.differences.iter().map(|difference| format!("  {difference}\n")));
    text.extend(comparison.differences.is_empty().then_some("  nothing but the latencies\n"));
    let origin = if comparison.noise_is_measured { "going by the repeats" } else { "assumed, for want of repeats" };
    text +=
        &format!("\nDifferences under {:.1}% count as noise ({origin}).\n", 100.0 * (comparison.noise_factor - 1.0));
    for (heading, pairing) in [
        ("On the kernels that both ran", &comparison.same_kernel),
        ("Each side's best kernel", &comparison.best_kernel),
    ] {
        text.extend(pairing.as_ref().map(|pairing| format!("\n{heading}\n{}", section(pairing, asked))));
    }
    let none = comparison.same_kernel.is_none() && comparison.best_kernel.is_none();
    text + if none { "\nNo configuration is in both tables.\n" } else { "" }
}

/// How the second compares with the first.
fn verdict(ratio: f64) -> String {
    if ratio < 1.0 { format!("{:.2}x faster", 1.0 / ratio) } else { format!("{ratio:.2}x slower") }
}

fn section(pairing: &Pairing, asked: bool) -> String {
    let line = |name: String, tally: &Tally| {
        row![
            name,
            tally.configurations,
            verdict(tally.ratio),
            tally.second_faster,
            tally.within_noise,
            tally.first_faster
        ]
    };
    let mut rows = vec![
        row!["", "configurations", "the second is", "faster in", "tied in", "slower in"],
        line("all".to_owned(), &pairing.overall),
    ];
    for breakdown in pairing.by_column.iter().filter(|_| !asked) {
        rows.extend(breakdown.values.iter().map(|(value, tally)| line(format!("{}={value}", breakdown.column), tally)));
    }
    let unmatched = format!(
        "  {} configurations are only in the first, and {} only in the second\n",
        pairing.only_in_first, pairing.only_in_second
    );

    let mut pairs: Vec<&Pair> = pairing.pairs.iter().collect();
    pairs.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    let each_end = if asked { MOST_ASKED_SHOWN / 2 } else { EXTREMES_SHOWN };
    if pairs.len() > 2 * each_end {
        pairs.drain(each_end..pairs.len() - each_end);
    }
    let shown = pairs.iter().map(|pair| {
        let shape = pair
            .configuration
            .iter()
            .filter(|(column, _)| *column != KERNEL)
            .map(|(column, value)| format!("{column}={value}"));
        row![
            shape.collect::<Vec<_>>().join(" "),
            pair.first_kernel,
            rounded(pair.first_ms),
            pair.second_kernel,
            rounded(pair.second_ms),
            verdict(pair.ratio)
        ]
    });
    let header = row![if asked { "as asked" } else { "the extremes" }, "first", "ms", "second", "ms", "the second is"];
    let shown = if pairs.is_empty() {
        "  no such configuration is in both\n".to_owned()
    } else {
        aligned("  ", &[header].into_iter().chain(shown).collect::<Vec<_>>())
    };
    aligned("  ", &rows) + &unmatched + "\n" + &shown
}
