//! A model split over GPUs, and the memory that it takes on each.

use crate::architecture::{Architecture, Attention};
use crate::config::Config;
use crate::dtypes::{Dtypes, bytes};
use crate::error::DeploymentError;
use crate::options::Options;
use kernelcast_features::step::Step;

const MAX_GPUS: u32 = 4096;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub model: Architecture,
    pub dtypes: Dtypes,
    pub tp: u64,
    pub ep: u64,
}

impl Layout {
    pub fn new(config: &Config, options: &Options) -> Result<Self, DeploymentError> {
        for (option, count) in [("tp", options.tp), ("ep", options.ep)] {
            if !(1..=MAX_GPUS).contains(&count) {
                let expected = format!("a whole number from 1 to {MAX_GPUS}");
                return Err(DeploymentError::BadOption { option, value: count.to_string(), expected });
            }
        }
        let dtypes = Dtypes::new(&config.quantisation, options)?;
        let layout = Self { model: config.architecture.clone(), dtypes, tp: options.tp.into(), ep: options.ep.into() };
        layout.fault().map_or(Ok(layout), |fault| Err(DeploymentError::BadLayout(fault)))
    }

    fn fault(&self) -> Option<String> {
        let Self { tp, ep, .. } = *self;
        let nest = |a: u64, b: u64| a.is_multiple_of(b) || b.is_multiple_of(a);
        for (_, attention) in &self.model.attention {
            if !attention.heads().is_multiple_of(tp) {
                return Some(format!("tp={tp} does not divide the {} attention heads", attention.heads()));
            }
            if let Attention::Grouped(own) = attention
                && !nest(own.kv_heads, tp)
            {
                return Some(format!(
                    "tp={tp} is neither a divisor nor a multiple of the {} key-value heads",
                    own.kv_heads
                ));
            }
        }
        match self.model.experts() {
            None if ep > 1 => Some(format!("ep={ep}, but the model has no experts")),
            Some(own) if !own.count.is_multiple_of(ep) => {
                Some(format!("ep={ep} does not divide the {} experts", own.count))
            }
            _ => (!nest(tp, ep)).then(|| format!("one of tp={tp} and ep={ep} must divide the other")),
        }
    }

    pub fn gpus(&self) -> u64 {
        self.tp.max(self.ep)
    }

    /// The copies of attention, each of which has a batch of its own.
    pub fn replicas(&self) -> u64 {
        self.gpus() / self.tp
    }

    /// On each GPU.
    pub fn weight_bytes(&self) -> f64 {
        let (model, dtypes, tp) = (&self.model, &self.dtypes, self.tp as f64);
        let [dense, routed] = model.feed_forward_weights();
        2.0 * model.vocabulary_weights() / tp
            + bytes(&dtypes.attention) * model.attention_weights(self.tp)
            + bytes(&dtypes.dense) * dense / tp
            + bytes(&dtypes.experts) * routed / self.gpus() as f64
    }

    /// On each GPU, after the step.
    pub fn cache_bytes(&self, step: &Step) -> f64 {
        let (element_bytes, mut total) = (bytes(&self.dtypes.cache), 0.0);
        for (layers, attention) in &self.model.attention {
            let (window, mut tokens) = (attention.window(), 0.0);
            for own in step.prefills.iter().chain(&step.decodes) {
                tokens += own.count * (own.new + own.cached).min(window);
            }
            total += *layers as f64 * tokens * attention.cache_bytes(element_bytes, self.tp);
        }
        total
    }
}
