//! `kernelcast compare`

use crate::arguments::Compare;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::report;
use crate::terminal::{fail, print, print_json, tell, warn_of};
use crate::text::{rounded, row, table};
use kernelcast_api::compare::{CompareOptions, Compared, Comparison, Kind, Side, Summary, compare, in_words};
use kernelcast_api::tables::read_sweeps;
use kernelcast_sweep::{Output, TableWriter};
use std::slice;

/// Of each kind, over all the tables.
const FINDINGS_SHOWN: [(Kind, usize); 3] = [(Kind::Slower, 4), (Kind::LoneSpike, 1), (Kind::Faster, 4)];
/// Up to this many pairs are listed one by one.
const PAIRS_SHOWN: usize = 30;
const FAILURES_SHOWN: usize = 3;

pub fn run(arguments: &Compare, context: &Context) -> Result<Done, Failure> {
    let layout = arguments.layout.layout()?;
    let paths = [arguments.first.clone(), arguments.second.clone()];
    let read = |index: usize| read_sweeps(slice::from_ref(&paths[index]), &layout);
    let (first, second) = rayon::join(|| read(0), || read(1));
    let collections = [first?, second?];
    collections.iter().for_each(|collection| warn_of(&collection.report));

    let sides = [0, 1].map(|index| Side { path: &paths[index], sweeps: &collections[index].sweeps });
    let options = CompareOptions { trainer: Some(&context.trainer), limit: arguments.fail_if_slower };
    let compared = compare(sides, &arguments.at, options)?;
    if let Some(path) = &arguments.output {
        let (headers, rows) = compared.table();
        TableWriter::save(Some(path), &headers, &rows)?;
        tell(format_args!("wrote {} pairs to {}", rows.len(), path.display()));
    }
    if let Some(path) = &arguments.report {
        let messages: Vec<String> = collections.iter().flat_map(|collection| collection.report.messages()).collect();
        Output::save(Some(path), report::of_comparison(&compared, &messages, &context.command).as_bytes())?;
        tell(format_args!("wrote {}", path.display()));
    }
    // A reader that has seen enough must not turn a failed gate into a pass.
    let printed =
        if arguments.json { print_json(&compared.to_json()).map(drop) } else { print(&to_text(&compared)).map(drop) };
    if let Some(limit) = arguments.fail_if_slower {
        let slower = compared.slower_than(limit)?;
        for group in slower.iter().take(FAILURES_SHOWN) {
            fail(format_args!(
                "{}, {}: {} over {} pairs, and the limit is {limit}",
                group.op,
                group.name,
                in_words(group.ratio),
                group.pairs
            ));
        }
        if !slower.is_empty() {
            return Ok(Done::Slower);
        }
    }
    printed?;
    Ok(Done::wholly_if(collections.iter().all(|collection| collection.report.is_complete())))
}

fn to_text(compared: &Compared) -> String {
    let (mut text, findings) = (compared.verdict() + "\n", compared.findings());
    for (kind, most) in FINDINGS_SHOWN {
        let of_kind: Vec<_> = findings.iter().filter(|(_, finding)| finding.kind == kind).collect();
        if kind == Kind::Faster && !of_kind.is_empty() {
            text += "Its largest gains:\n";
        }
        for (comparison, finding) in of_kind.iter().take(most) {
            let place = if compared.comparisons.len() > 1 { format!(" ({})", comparison.name) } else { String::new() };
            text += &format!("  {}{place}\n      {}\n", finding.headline(), finding.details());
        }
        if of_kind.len() > most {
            text += &format!("  These are {most} of {}; --report and --json list all.\n", of_kind.len());
        }
    }
    text += "\n";
    text += &match &compared.comparisons[..] {
        [only] => details(only),
        all => table("", row!["table", "the second is", "apart from its slowdowns"], all.iter().map(line)),
    };
    for (side, names) in ["first", "second"].into_iter().zip(&compared.alone) {
        text.extend(names.iter().map(|name| format!("only in the {side}: {name}\n")));
    }
    text
}

fn line(comparison: &Comparison) -> Vec<String> {
    let rest = comparison.rest();
    let has_slowdown = (1..comparison.pairs.all.len()).contains(&rest.configurations);
    row![comparison.name, comparison.verdict(), if has_slowdown { in_words(rest.ratio) } else { String::new() }]
}

fn details(comparison: &Comparison) -> String {
    let ([first, second], pairs) = (comparison.sweeps, &comparison.pairs);
    let mut text = format!("first:  {}\nsecond: {}\n", first.key, second.key);
    text.extend(comparison.differences().iter().map(|difference| format!("  {difference}\n")));
    if pairs.all.is_empty() {
        return text;
    }
    let shared = pairs.shared_shapes;
    let origin = if comparison.noise_is_measured { "going by the repeats" } else { "assumed, for want of repeats" };
    text += &format!(
        "  {} shapes are only in the first, and {} only in the second\n",
        pairs.shapes[0] - shared,
        pairs.shapes[1] - shared
    );
    text +=
        &format!("  differences under {:.1}% count as ties ({origin})\n\n", 100.0 * (comparison.noise_factor - 1.0));

    let mut groups: Vec<(String, Summary)> = vec![("all pairs".to_owned(), comparison.summary(&pairs.all))];
    groups.push(("all but the slowdowns".to_owned(), comparison.rest()));
    groups.push((
        "each side's fastest kernel".to_owned(),
        comparison.summary(pairs.all.iter().filter(|pair| pair.is_best)),
    ));
    groups.extend(comparison.by_category().into_iter().map(|(name, members)| (name, comparison.summary(members))));
    let is_a_part = |summary: &Summary| (1..pairs.all.len()).contains(&summary.configurations);
    let shown = groups.iter().enumerate().filter(|(index, (_, summary))| *index == 0 || is_a_part(summary));
    let rows = shown.map(|(_, (name, summary))| {
        row![
            summary.configurations,
            summary.in_words(),
            summary.second_faster,
            summary.within_noise,
            summary.first_faster,
            name
        ]
    });
    text += &table("", row!["pairs", "the second is", "faster in", "tied in", "slower in", ""], rows);

    if pairs.all.len() <= PAIRS_SHOWN {
        let rows = pairs.all.iter().map(|pair| {
            row![
                pairs.describe(pair),
                pairs.kernel_of(pair),
                rounded(pair.ms[0]),
                rounded(pair.ms[1]),
                in_words(pair.ratio())
            ]
        });
        text += &format!("\n{}", table("", row!["pair", "kernel", "first ms", "second ms", "the second is"], rows));
    }
    text
}
