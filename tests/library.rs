//! Prepared queries, as a simulator uses them.

use crate::util::seeded;
use kernelcast::{Answer, Prepared, QueryError};
use rand::Rng;

/// A prepared query of each embedded op, with sizes on, between and beyond its grid, and some invalid.
fn queries() -> Vec<(Prepared, Vec<f64>)> {
    let kinds: [(&str, [&str; 2]); 4] = [
        ("device=H200 op=wideep_mla_decode kernel_source=fa3 num_heads=96", ["batch_size", "kv_len"]),
        ("device=GB200 kernel_source=best num_heads=64", ["batch_size", "isl"]),
        ("op=dsa_prefill model=zai-org/GLM-5 kv_cache_dtype=fp8 num_heads=32", ["batch_size", "isl"]),
        ("op=deepep_moe_decode distribution=power_law_1.2", ["moe_ep_size", "num_tokens"]),
    ];
    let (models, mut random) = (kernelcast::builtin().unwrap(), seeded(1));
    let query = |(fixed, free): (&str, [&str; 2])| {
        let fixed: Vec<_> = fixed.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
        let size = |index: usize| {
            (f64::from(random.gen_range(0..[20, 36][index % 2])) / 2.0).exp2().round()
                - f64::from(u8::from(index.is_multiple_of(97)))
        };
        (models.prepare(&fixed, &free).unwrap(), (0..2 * 9001).map(size).collect())
    };
    kinds.into_iter().map(query).collect()
}

#[test]
fn batches_threads_and_vector_paths_agree_with_single_queries() {
    for (prepared, sizes) in queries() {
        let singles: Vec<_> = sizes.chunks(2).map(|query| prepared.answer(query)).collect();
        let mut batch = vec![Ok(Answer::default()); singles.len()];
        prepared.answer_batch_parallel(&sizes, &mut batch, 3.try_into().ok()).unwrap();
        assert!(batch == singles && singles.iter().any(Result::is_err), "{}", prepared.model_id());

        prepared.portable().answer_batch(&sizes, &mut batch).unwrap();
        for (portable, best) in batch.iter().flatten().zip(singles.iter().flatten()) {
            assert!((portable.latency_ms / best.latency_ms - 1.0).abs() < 1e-5 && portable.basis == best.basis);
        }
    }
}

#[test]
fn answering_allocates_nothing() {
    for (prepared, sizes) in queries() {
        let mut answers = vec![Ok(Answer::default()); sizes.len() / 2];
        let allocations = allocation_counter::measure(|| {
            prepared.answer_batch(&sizes, &mut answers).unwrap();
            sizes.chunks(2).zip(&mut answers).for_each(|(query, answer)| *answer = prepared.answer(query));
        });
        assert_eq!(allocations.count_total, 0);
    }
}

#[test]
fn bad_sizes_are_errors() {
    let (prepared, _) = queries().remove(0);
    assert_eq!(prepared.answer(&[1.0]), Err(QueryError::WrongCount { expected: 2, found: 1 }));
    for bad in [f64::NAN, f64::INFINITY, -1.0, 0.0, 1.5, 1e300] {
        let answer = prepared.answer(&[bad, 100.0]);
        assert!(matches!(answer, Err(QueryError::BadSize { column, .. }) if &*column == "batch_size"));
    }
}

#[test]
fn a_table_stays_near_the_exact_answers_and_keeps_their_words() {
    for (prepared, sizes) in queries() {
        let (tabulated, mut deviations) = (prepared.tabulated().unwrap(), Vec::new());
        // Two thirds of each size lie between the table's ticks.
        for query in sizes.chunks(2).flat_map(|pair| [[pair[0], pair[1]], [pair[0], (pair[1] / 1.5).floor()]]) {
            let (Ok(exact), Ok(near)) = (prepared.answer(&query), tabulated.answer(&query)) else {
                assert_eq!(prepared.answer(&query), tabulated.answer(&query));
                continue;
            };
            assert_eq!((near.basis, tabulated.note(&near)), (exact.basis, prepared.note(&exact)), "{query:?}");
            assert!((near.high_ms / exact.high_ms - 1.0).abs() < 0.1, "{query:?}");
            deviations.push((near.latency_ms / exact.latency_ms - 1.0).abs());
        }
        deviations.sort_by(f64::total_cmp);
        let (mean, p99) =
            (deviations.iter().sum::<f64>() / deviations.len() as f64, deviations[deviations.len() * 99 / 100]);
        assert!(mean > 0.0 && mean < 0.002 && p99 < 0.01, "{}: {mean} {p99}", prepared.model_id());
        assert_eq!(tabulated.answer(&[8.0, 1e9]), prepared.answer(&[8.0, 1e9]));
    }
}

#[test]
fn fixing_a_size_changes_no_answer() {
    let (models, mut random) = (kernelcast::builtin().unwrap(), seeded(2));
    let fixed = [("op", "dsa_prefill"), ("model", "zai-org/GLM-5"), ("kv_cache_dtype", "fp8")];
    let names = ["num_heads", "batch_size", "isl"];
    let free = models.prepare(&fixed, &names).unwrap();
    for _ in 0..300 {
        let sizes = [9.0, 11.0, 19.0].map(|doublings: f64| random.gen_range(0.0..doublings).exp2().round());
        let (cells, first_free) = (sizes.map(|size| size.to_string()), random.gen_range(1..=3));
        let given = names.into_iter().zip(cells.iter().map(String::as_str)).take(first_free);
        let prepared =
            models.prepare(&fixed.into_iter().chain(given).collect::<Vec<_>>(), &names[first_free..]).unwrap();
        assert_eq!(prepared.answer(&sizes[first_free..]), free.answer(&sizes), "{sizes:?}");
    }
}
