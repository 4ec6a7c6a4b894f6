//! Turns a model into the plan of one GPU: its layers by pipeline stage, and what comes before and after them.

use crate::builder::{Builder, Shard, Target};
use crate::config::precision::Precision;
use crate::config::quant::Role;
use crate::config::scheme::Scheme;
use crate::error::{DeploymentError, Result};
use crate::group::KernelGroup;
use crate::kernel::Kernel;
use crate::parallel::Parallel;
use crate::plan::{Node, Plan};
use crate::sizing::RowKind;
use crate::spec::{Layer, ModelSpec};
use crate::{collectives, engines};
use kernelcast_features::device::DataSheet;

/// Sampling casts the logits to float32, and passes over them a few times. This counts 16-bit elements.
const SAMPLING_ELEMENTS_PER_LOGIT: u64 = 12;

pub fn lower(spec: &ModelSpec, target: &Target) -> Result<Plan> {
    let (layers, Parallel { pp, attention_tp, moe_ep, .. }) = (spec.layers.len(), target.parallel);
    let stages = pp as usize;
    if stages > layers {
        return Err(DeploymentError::BadLayout(format!("pp={pp}, but the model has {layers} layers")));
    }
    let (plan, footprint, path) = Default::default();
    let mut builder = Builder { target, hidden: spec.hidden, plan, footprint, path, is_draft: false };

    // Engines pad the vocabulary, so any count of GPUs can share it.
    let vocabulary_weights = (spec.vocabulary.div_ceil(attention_tp) * spec.hidden) as f64;
    builder.hold_weights(vocabulary_weights, Scheme::UNQUANTISED, Role::Sensitive);
    builder.all_reduce(spec.hidden);
    for stage in 0..stages {
        if stage > 0 {
            builder.plan.stages.push(std::mem::take(&mut builder.footprint));
            // The hidden states go with their residual, and each GPU sends its share.
            builder.run(collectives::send((2 * spec.hidden).div_ceil(attention_tp)));
        }
        for layer in (stage * layers / stages)..((stage + 1) * layers / stages) {
            add_layer(&mut builder, &spec.layers[layer], layer)?;
        }
    }
    let head = builder.scheme(&["lm_head"], Role::Sensitive);
    if !spec.is_tied || stages > 1 {
        builder.hold_weights(vocabulary_weights, head, Role::Sensitive);
    }
    add_output_head(&mut builder, spec, head);

    if target.speculative_tokens > 0.0 {
        // Multi-token prediction joins a token's embedding to the last hidden state, and runs one more layer.
        builder.is_draft = true;
        builder.path = format!("layers.{layers}.");
        builder.linear(KernelGroup::Draft, 2 * spec.hidden, &[("eh_proj", spec.hidden)], Shard::Replicated)?;
        add_layer(&mut builder, spec.draft.as_ref().unwrap_or(&spec.layers[layers - 1]), layers)?;
        add_output_head(&mut builder, spec, head);
    }
    if moe_ep > 1 && builder.plan.expert_dtypes.is_empty() {
        return Err(DeploymentError::BadLayout(format!("ep={moe_ep}, but the model has no experts")));
    }
    builder.plan.stages.push(builder.footprint);
    Ok(builder.plan)
}

/// The plan that holds the whole model, unquantised.
pub fn on_one_gpu(spec: &ModelSpec) -> Result<Plan> {
    let (sheet, precision) = (DataSheet::TYPICAL, &Precision::default());
    let engine = engines::defaults("", &sheet, 1, "");
    lower(spec, &Target { parallel: Parallel::ONE_GPU, engine, sheet, precision, speculative_tokens: 0.0 })
}

fn add_layer(builder: &mut Builder, layer: &Layer, number: usize) -> Result<()> {
    for (module, block) in &layer.blocks {
        builder.path =
            if module.is_empty() { format!("layers.{number}.") } else { format!("layers.{number}.{module}.") };
        block.lower(builder)?;
    }
    builder.path.clear();
    Ok(())
}

fn add_output_head(builder: &mut Builder, spec: &ModelSpec, scheme: Scheme) {
    let tp = builder.target.parallel.attention_tp;
    builder.norm();
    let shape = [spec.hidden, spec.vocabulary.div_ceil(tp)];
    builder.run(Kernel::gemm(KernelGroup::OutputHead, RowKind::Requests, shape, scheme.dtype));
    if tp > 1 {
        let gpus_per_node = builder.target.sheet.gpus_per_node;
        builder.run(collectives::nccl("all_gather", RowKind::Requests, spec.vocabulary, tp, gpus_per_node));
    }
    builder.run(Node::pass(RowKind::Requests, SAMPLING_ELEMENTS_PER_LOGIT * spec.vocabulary));
}
