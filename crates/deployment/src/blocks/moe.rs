//! A mixture of experts: a router, the routed experts, and perhaps shared ones that every token passes.

use super::mlp::Mlp;
use crate::builder::{Builder, Shard};
use crate::collectives::nccl;
use crate::config::fields::Fields;
use crate::config::quant::Role;
use crate::error::{DeploymentError, Result};
use crate::group::KernelGroup::{Collectives, Experts};
use crate::kernel::{Kernel, Wanted};
use crate::plan::{LaunchTime, Node};
use crate::sizing::{RowKind, Sizing};
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 0.42, piecewise_ms: 0.0 };
/// Real routers are uneven. This is the mildest skew that every sweep of experts has.
const ROUTING: &str = "power_law_1.01";

#[derive(Clone, Copy, Debug)]
pub struct Moe {
    pub experts: u64,
    pub top_k: u64,
    pub expert: Mlp,
    /// The inner size of the shared experts together, or 0.
    pub shared_inner: u64,
    pub shared_module: &'static str,
    /// Whether a token's own score weighs the shared experts' output.
    pub has_shared_gate: bool,
    /// The width that tokens are projected to for the routed experts, if that is not the hidden size.
    pub latent: Option<u64>,
}

impl Moe {
    /// Gated experts and no shared ones, from the fields of these names.
    pub fn read(fields: &Fields, experts: &str, top_k: &str, inner: &str) -> Result<Self> {
        let moe = Self {
            experts: fields.size(experts)?,
            top_k: fields.size(top_k)?,
            expert: Mlp::gated(fields.size(inner)?),
            shared_inner: 0,
            shared_module: "shared_experts",
            has_shared_gate: false,
            latent: None,
        };
        if moe.top_k > moe.experts { Err(fields.bad(top_k, "at most the number of experts")) } else { Ok(moe) }
    }

    /// Holds the routed experts, and returns the dtype of most of their weights.
    fn hold_experts(&self, builder: &mut Builder, width: u64) -> Result<&'static str> {
        let (experts, parallel) = (self.experts, builder.target.parallel);
        if !experts.is_multiple_of(parallel.moe_ep) {
            let ep = parallel.moe_ep;
            return Err(DeploymentError::BadLayout(format!("ep={ep} does not divide the {experts} experts")));
        }
        // Checkpoints name each expert's matrices, or have one tensor for those of all.
        let scheme = builder.scheme(&["experts.0.up_proj", "experts.0.w3", "experts.up_proj"], Role::RoutedExpert);
        let of_down = builder.scheme(&["experts.0.down_proj", "experts.0.w2", "experts.down_proj"], Role::RoutedExpert);
        let inner = builder.share(self.expert.inner, parallel.moe_tp, "experts", scheme)?;
        let down_weights = (experts / parallel.moe_ep) as f64 * inner as f64 * width as f64;
        let weights = self.expert.matrices() as f64 * down_weights;
        builder.hold_weights(weights - down_weights, scheme, Role::RoutedExpert);
        builder.hold_weights(down_weights, of_down, Role::RoutedExpert);
        builder.plan.idle_parameters += weights * (1.0 - self.top_k as f64 / experts as f64);
        Ok(scheme.dtype)
    }

    fn run_experts(&self, builder: &mut Builder, width: u64, dtype: &'static str) {
        let parallel = builder.target.parallel;
        let experts = |op, rows| {
            let sizing = Sizing::RowKind { column: "num_tokens", rows, factor: parallel.attention_dp as f64 };
            let kernel = Kernel::new(Experts, op, sizing).dtype("moe_dtype", dtype).sizes([
                ("hidden_size", width),
                ("inter_size", self.expert.inner),
                ("topk", self.top_k),
                ("num_experts", self.experts),
                ("moe_tp_size", parallel.moe_tp),
                ("moe_ep_size", parallel.moe_ep),
            ]);
            Node::from(kernel.category("distribution", Wanted::Is(ROUTING)))
        };
        if parallel.attention_dp == 1 {
            return builder.run(experts("moe", RowKind::Tokens));
        }
        // DeepEP's experts serve only several copies of attention, and have a kernel for each phase.
        for (op, rows) in
            [("deepep_moe_decode", RowKind::TokensOfDecodeStep), ("deepep_moe_prefill", RowKind::TokensOfPrefillStep)]
        {
            builder.run(Node::FirstOf(vec![vec![experts("moe", rows)], vec![experts(op, rows)]]));
        }
    }

    /// With several copies of attention, each one's tokens go to the experts on all GPUs, and their results come back.
    fn exchange_tokens(&self, builder: &mut Builder, width: u64, dtype: &'static str) {
        let parallel = builder.target.parallel;
        if builder.target.engine.uses_all_to_all {
            let sizing = Sizing::RowKind {
                column: "num_tokens",
                rows: RowKind::Tokens,
                factor: 1.0 / parallel.attention_tp as f64,
            };
            for op in ["alltoall_prepare", "alltoall_dispatch", "alltoall_combine"] {
                builder.run(Kernel::new(Collectives, op, sizing).dtype("moe_dtype", dtype).sizes([
                    ("hidden_size", width),
                    ("topk", self.top_k),
                    ("num_experts", self.experts),
                    ("moe_ep_size", parallel.moe_ep),
                ]));
            }
        } else {
            for name in ["all_gather", "reduce_scatter"] {
                let (elements, gpus_per_node) = (width * parallel.attention_dp, builder.target.sheet.gpus_per_node);
                builder.run(nccl(name, RowKind::Tokens, elements, parallel.gpus_per_stage(), gpus_per_node));
            }
        }
    }
}

impl Block for Moe {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (hidden, width) = (builder.hidden, self.latent.unwrap_or(builder.hidden));
        builder.launch(LAUNCH_TIME);
        builder.norm();
        let mut small_matrices = vec![(hidden, "gate", self.experts)];
        if self.latent.is_some() {
            small_matrices.extend([(hidden, "fc1_latent_proj", width), (width, "fc2_latent_proj", hidden)]);
        }
        for (inputs, name, outputs) in small_matrices {
            let linear = builder.hold(inputs, &[(name, outputs)], Shard::Replicated, Role::Sensitive)?;
            builder.run_on_tokens(Experts, &linear);
        }

        let dtype = self.hold_experts(builder, width)?;
        self.run_experts(builder, width, dtype);
        if builder.target.parallel.attention_dp > 1 {
            self.exchange_tokens(builder, width, dtype);
        }
        if self.shared_inner > 0 {
            let shared = Mlp { inner: self.shared_inner, ..self.expert };
            shared.add_network(builder, Some(self.shared_module))?;
            if self.has_shared_gate {
                builder.pass(3 * hidden);
            }
            // The sum of the two kinds of expert.
            builder.pass(3 * hidden);
        }
        builder.all_reduce(hidden);
        Ok(())
    }
}
