//! `kernelcast compare`

use crate::arguments::Compare;
use crate::exit::{Done, Failure};
use crate::terminal::{print, print_json, warn_of};
use crate::text::{aligned, rounded, row, table};
use kernelcast_api::compare::compare;
use kernelcast_api::tables::read_sweeps;
use kernelcast_features::KERNEL;
use kernelcast_sweep::compare::{Comparison, Pair, Pairing, Summary};
use std::slice;

/// Of the pairs at each end of the ranking: without `--at`, and with it.
const EXTREMES_SHOWN: usize = 4;
const ASKED_SHOWN: usize = 30;

pub fn run(arguments: &Compare) -> Result<Done, Failure> {
    let layout = arguments.layout.layout()?;
    let first = read_sweeps(slice::from_ref(&arguments.first), &layout)?;
    let second = read_sweeps(slice::from_ref(&arguments.second), &layout)?;
    warn_of(&first.report);
    warn_of(&second.report);

    let comparisons = compare(&first.sweeps, &second.sweeps, &arguments.at)?;
    if arguments.json {
        print_json(&serde_json::json!({ "comparisons": comparisons }))?;
    } else {
        let texts = comparisons.iter().map(|comparison| to_text(comparison, !arguments.at.is_empty()));
        print(&texts.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(Done::wholly_if(first.report.is_complete() && second.report.is_complete()))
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
    let line = |name: String, summary: &Summary| {
        row![
            name,
            summary.configurations,
            verdict(summary.ratio),
            summary.second_faster,
            summary.within_noise,
            summary.first_faster
        ]
    };
    let mut rows = vec![
        row!["", "configurations", "the second is", "faster in", "tied in", "slower in"],
        line("all".to_owned(), &pairing.overall),
    ];
    for breakdown in pairing.by_column.iter().filter(|_| !asked) {
        rows.extend(
            breakdown.values.iter().map(|(value, summary)| line(format!("{}={value}", breakdown.column), summary)),
        );
    }
    let unmatched = format!(
        "  {} configurations are only in the first, and {} only in the second\n",
        pairing.only_in_first, pairing.only_in_second
    );

    let mut pairs: Vec<&Pair> = pairing.pairs.iter().collect();
    pairs.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    let each_end = if asked { ASKED_SHOWN } else { EXTREMES_SHOWN };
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
    let shown =
        if pairs.is_empty() { "  no such configuration is in both\n".to_owned() } else { table("  ", header, shown) };
    aligned("  ", &rows) + &unmatched + "\n" + &shown
}
