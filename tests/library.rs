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
