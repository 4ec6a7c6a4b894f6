//! The embedded models come from today's data/, and are as good as a fresh `train`.

use crate::util::repository;
use kernelcast_model::KernelModel;
use kernelcast_sweep::stats::mean;

#[test]
fn they_match_a_fresh_training() {
    let (builtin, fresh) = (kernelcast::builtin().unwrap(), kernelcast::train([repository("data")]).unwrap());
    assert_eq!((fresh.warnings.len(), fresh.models.ids().count()), (0, 5));
    assert!(builtin.ids().eq(fresh.models.ids()));
    for index in 0..5 {
        let [old, new] =
            [&builtin, &fresh.models].map(|models| models.catalog().model(index).unwrap().as_kernel().unwrap().clone());
        let id = old.metadata.key.id();
        assert_eq!(old.metadata.fingerprint, new.metadata.fingerprint, "{id}: run `kernelcast train data -o models`");
        // Another processor may round differently in training, so the bytes need not be equal.
        let error = |model: &KernelModel| {
            mean(model.metadata.cross_validation_errors.iter().map(|(_, error)| f64::from(*error)))
        };
        assert!(error(&old) < 1.1 * error(&new), "{id}");

        let mut differences = Vec::new();
        for variant in 0..old.domain.variants.len() {
            let [old_variant, new_variant] = [&old, &new].map(|model| model.specialise(model.variant(variant)));
            old.for_each_measured(variant, |sizes, _| {
                let mut between = sizes.to_vec();
                *between.last_mut().unwrap() *= 3.0;
                let ratio =
                    old.predict(&old_variant, &between).latency_ms / new.predict(&new_variant, &between).latency_ms;
                differences.push(ratio.ln().abs());
            });
        }
        assert!(mean(differences) < 0.01, "{id}");
    }
}
