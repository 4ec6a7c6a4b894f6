//! kernelcast's side of `benches/run.py speed`, as one JSON object.
//!
//!     cargo bench --bench speed -- MODELS QUERIES.csv COLUMN=VALUE...
//!
//! The table has the free sizes, and the pairs fix the rest. With no arguments it asks the embedded
//! MLA decode model for random shapes inside its grid. With `COLUMN=*` for the table's first columns, it prepares a
//! query for each of their values, as a simulator would, and times those exact and tabulated.

use kernelcast::{Answer, Models, Prepared};
use rand::{Rng, SeedableRng};
use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::Instant;

const ROUNDS: usize = 5;
const MAX_SINGLE_QUERIES: usize = 200_000;

/// The least time of several rounds: other processes only ever add to it.
fn min_seconds(mut work: impl FnMut()) -> f64 {
    let round = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

fn read_queries(path: &str) -> Result<(Vec<String>, Vec<f64>), Box<dyn Error>> {
    let mut reader = csv::Reader::from_path(path)?;
    let names = reader.headers()?.iter().map(str::to_owned).collect();
    Ok((names, reader.deserialize().collect::<Result<Vec<Vec<f64>>, _>>()?.concat()))
}

fn random_queries() -> (Vec<String>, Vec<f64>) {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut up_to = |max: f64| max.powf(random.r#gen()).ceil();
    let query = |_| {
        let batch = up_to(1024.0);
        [batch, up_to((131_072.0 / batch).min(4096.0))]
    };
    (vec!["batch_size".to_owned(), "isl".to_owned()], (0..1_000_000).flat_map(query).collect())
}

/// The first `width` sizes of each row are its shape.
fn time_by_shape(
    models: &Models,
    fixed: &[(&str, &str)],
    names: &[&str],
    sizes: &[f64],
    width: usize,
) -> Result<serde_json::Value, Box<dyn Error>> {
    let (mut indices, mut queries) = (HashMap::new(), Vec::new());
    let (mut exact, mut tabulated, mut build_ms) = (Vec::new(), Vec::new(), Vec::new());
    for row in sizes.chunks(names.len()) {
        let shape: Vec<String> = row[..width].iter().map(f64::to_string).collect();
        if !indices.contains_key(&shape) {
            let pairs = fixed.iter().copied().chain(names.iter().copied().zip(shape.iter().map(String::as_str)));
            let prepared = models.prepare(&pairs.collect::<Vec<_>>(), &names[width..])?;
            let start = Instant::now();
            tabulated.push(prepared.tabulated()?);
            build_ms.push(1e3 * start.elapsed().as_secs_f64());
            indices.insert(shape.clone(), exact.len());
            exact.push(prepared);
        }
        queries.push((indices[&shape], &row[width..]));
    }
    let mut deviations = Vec::new();
    for &(shape, sizes) in &queries {
        deviations
            .push((tabulated[shape].answer(sizes)?.latency_ms / exact[shape].answer(sizes)?.latency_ms - 1.0).abs());
    }
    deviations.sort_by(f64::total_cmp);
    build_ms.sort_by(f64::total_cmp);
    let single_ns = |all: &[Prepared]| {
        let one_by_one =
            || queries.iter().for_each(|&(shape, sizes)| drop(black_box(all[shape].answer(black_box(sizes)))));
        1e9 * min_seconds(one_by_one) / queries.len() as f64
    };
    Ok(serde_json::json!({
        "single_ns": single_ns(&exact),
        "tabulated_ns": single_ns(&tabulated),
        "build_ms": build_ms[build_ms.len() / 2],
        "mean_deviation": deviations.iter().sum::<f64>() / deviations.len() as f64,
        "p99_deviation": deviations[deviations.len() * 99 / 100],
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (folder, (names, sizes), fixed) = match &arguments[..] {
        [folder, queries, pairs @ ..] => {
            (folder.as_str(), read_queries(queries)?, pairs.iter().filter_map(|pair| pair.split_once('=')).collect())
        }
        _ => (
            "models",
            random_queries(),
            vec![("device", "H200"), ("op", "wideep_mla_decode"), ("kernel_source", "fa3"), ("num_heads", "128")],
        ),
    };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let (shape, fixed): (Vec<_>, Vec<_>) = fixed.into_iter().partition(|(_, value)| *value == "*");
    if !shape.is_empty() {
        println!("{}", time_by_shape(&Models::open(folder)?, &fixed, &names, &sizes, shape.len())?);
        return Ok(());
    }
    let load = || -> Result<Prepared, Box<dyn Error>> { Ok(Models::open(folder)?.prepare(&fixed, &names)?) };
    let prepared = load()?;
    let rows = sizes.len() / names.len();
    let singles = || sizes.chunks(names.len()).take(MAX_SINGLE_QUERIES);
    singles().try_for_each(|query| prepared.answer(query).map(drop))?;

    let mut answers = vec![Ok(Answer::default()); rows];
    let mut batch_ns = |prepared: &Prepared, threads| {
        let batch =
            || drop(black_box(prepared.answer_batch_parallel(&sizes, &mut answers, NonZeroUsize::new(threads))));
        1e9 * min_seconds(batch) / rows as f64
    };
    let single_ns = |prepared: &Prepared| {
        let one_by_one = || singles().for_each(|query| drop(black_box(prepared.answer(black_box(query)))));
        1e9 * min_seconds(one_by_one) / singles().count() as f64
    };
    let figures = serde_json::json!({
        "load_ms": 1e3 * min_seconds(|| drop(black_box(load()))),
        "single_ns": single_ns(&prepared),
        "tabulated_ns": prepared.tabulated().ok().as_ref().map(single_ns),
        "batch_ns": batch_ns(&prepared, 1),
        "batch_two_threads_ns": batch_ns(&prepared, 2),
        "batch_portable_ns": batch_ns(&prepared.clone().portable(), 1),
    });
    println!("{figures}");
    Ok(())
}
