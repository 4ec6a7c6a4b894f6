//! The embedded models come from today's data/, and are as good as a fresh `train`.

use crate::util::repository;
use kernelcast_features::math::mean;

#[test]
fn they_match_a_fresh_training() {
    let (builtin, fresh) = (kernelcast::builtin().unwrap(), kernelcast::train([repository("data")]).unwrap());
    assert_eq!((fresh.warnings.len(), fresh.models.ids().count()), (0, 5));
    assert!(builtin.ids().eq(fresh.models.ids()));
    for index in 0..5 {
        let [old, new] = [&builtin, &fresh.models].map(|models| models.model(index).unwrap());
        let id = old.card.key.id();
        assert_eq!(old.card.fingerprint, new.card.fingerprint, "{id}: run `kernelcast train data -o models`");
        assert!(
            old.trend.workload.terms == new.trend.workload.terms,
            "{id}: its op has changed; raise RECIPE and retrain"
        );
        // Another processor may round differently in training, so the bytes need not be equal.
        let inner_error = |model: &kernelcast_predictor::parts::Model| {
            mean(model.card.inner_errors.iter().map(|(_, error)| f64::from(*error)))
        };
        assert!(inner_error(&old) < 1.1 * inner_error(&new), "{id}");

        let mut gaps = Vec::new();
        for variant in 0..old.domain.variants.len() {
            let bounds = [&old, &new].map(|model| model.bind(model.variant_setting(variant)));
            old.surface.for_each_measured(&old.trend.workload, variant, &mut |sizes, _| {
                let mut between = sizes.to_vec();
                *between.last_mut().unwrap() *= 3.0;
                gaps.push(
                    (old.answer(&bounds[0], &between).0.latency_ms / new.answer(&bounds[1], &between).0.latency_ms)
                        .ln()
                        .abs(),
                );
            });
        }
        assert!(mean(gaps) < 0.01, "{id}");
    }
}
