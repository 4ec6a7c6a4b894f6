//! Lists the kernels that one GPU runs in a step.

mod feed_forward;
mod grouped_attention;
mod latent_attention;
mod list;

use crate::answer::KernelGroup;
use crate::architecture::{Attention, FeedForward};
use crate::choice::Chooser;
use crate::dtypes::BFLOAT16;
use crate::kernel::{Kernel, SmallKernels};
use crate::layout::Layout;
use crate::load::Rows;
use list::KernelList;

/// Around the layers: preparing the inputs, the embedding, the last norm and sampling.
const LAUNCHES_OUTSIDE_LAYERS: u64 = 40;
/// Sampling casts the logits to float32, and passes over them a few times.
const SAMPLING_BYTES_PER_LOGIT: f64 = 24.0;

pub(crate) fn kernels(layout: &Layout, chooser: &Chooser) -> (Vec<Kernel>, SmallKernels) {
    let model = &layout.model;
    let mut list = KernelList { layout, chooser, kernels: Vec::new(), small: SmallKernels::default() };
    for &(layers, attention) in &model.attention {
        match attention {
            Attention::Grouped(own) => grouped_attention::add(&mut list, layers, own),
            Attention::Latent(own) => latent_attention::add(&mut list, layers, own),
        }
    }
    for &(layers, block) in &model.feed_forward {
        match block {
            FeedForward::Dense { inner } => feed_forward::add_dense(&mut list, layers, inner),
            FeedForward::Experts(own) => feed_forward::add_experts(&mut list, layers, own),
        }
    }
    // Each layer has two norms, which also add to the residual stream.
    list.small.add(2 * model.layers(), 4 * model.hidden);
    list.add_communication();

    let head = [model.hidden, model.vocabulary.div_ceil(layout.tp)];
    list.kernels.push(Kernel::gemm(KernelGroup::OutputHead, 1, Rows::Requests, head, BFLOAT16));
    list.small.launches += LAUNCHES_OUTSIDE_LAYERS;
    list.small.bytes_per_request = SAMPLING_BYTES_PER_LOGIT * model.vocabulary as f64;
    (list.kernels, list.small)
}
