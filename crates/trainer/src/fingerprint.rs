//! A hash of all that a model is trained from, so that an unchanged one need not be trained again.

use crate::formula::priors::CORPUS_PRIORS;
use crate::trainer::Trainer;
use kernelcast_model::KernelModel;
use kernelcast_sweep::Sweep;
use std::hash::Hasher;
use std::sync::Arc;
use twox_hash::XxHash64;

/// Raise this when the code of training changes. A change of settings, of priors or of an op's terms, is seen without it.
const RECIPE: u64 = 10;

impl Trainer {
    /// Changes with the code, the settings and the priors of training a kernel's model.
    pub fn recipe(&self) -> u64 {
        self.recipe_for(false)
    }

    fn recipe_for(&self, is_log: bool) -> u64 {
        let stages = self.params().stages().into_iter().filter(|stage| is_log || !stage.name.starts_with("step_"));
        let values: Vec<f64> = stages.flat_map(|stage| stage.settings).map(|setting| setting.value).collect();
        XxHash64::oneshot(RECIPE, format!("{:?}", (values, CORPUS_PRIORS)).as_bytes())
    }

    /// Changes with the rows, the op, the data sheet, the donors and the settings, but not with the rows' order,
    /// unless they are engine steps.
    pub fn fingerprint(&self, sweep: &Sweep, donors: &[Arc<KernelModel>]) -> u64 {
        let hash_text = |text: String| XxHash64::oneshot(RECIPE, text.as_bytes());
        let variants: Vec<u64> =
            (0..sweep.variants.len()).map(|variant| hash_text(sweep.keys_of(variant).join("\0"))).collect();
        let (mut rows, is_ordered) =
            (sweep.kernels.as_ref().map_or(0, |kernels| hash_text(format!("{kernels:?}"))), sweep.is_log());
        for (index, row) in sweep.rows.iter().enumerate() {
            let mut hasher = XxHash64::with_seed(variants[row.variant as usize]);
            for number in sweep.sizes(index).iter().chain([&row.latency_ms]) {
                hasher.write(&number.to_le_bytes());
            }
            if is_ordered {
                hasher.write(&(index as u64).to_le_bytes());
            }
            rows = rows.wrapping_add(hasher.finish());
        }
        let donors: Vec<u64> = donors.iter().map(|donor| donor.metadata.fingerprint).collect();
        hash_text(format!(
            "{:?}",
            (
                rows,
                donors,
                op_outline(sweep),
                &sweep.op_names,
                &sweep.roles,
                &sweep.spellings,
                sweep.sheet,
                self.recipe_for(sweep.is_log())
            )
        ))
    }
}

/// The op as text, without its look-up tables, whose last digits may differ between systems.
fn op_outline(sweep: &Sweep) -> String {
    use kernelcast_features::graph::Node;
    let mut workload = sweep.workload.clone();
    for node in &mut workload.graph.nodes {
        if let Node::LookUp(table, _) = node {
            table.log_values.clear();
        }
    }
    format!("{workload:?}")
}
