//! A dense feed-forward network.

use crate::builder::{Builder, Shard};
use crate::config::quant::Role;
use crate::error::Result;
use crate::group::KernelGroup;
use crate::kernel::Kernel;
use crate::plan::LaunchTime;
use crate::sizing::RowKind;
use crate::spec::Block;

const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 0.14, piecewise_ms: 0.0 };

#[derive(Clone, Copy, Debug)]
pub struct Mlp {
    pub inner: u64,
    /// Whether it has a gate, and so three matrices.
    pub is_gated: bool,
}

impl Mlp {
    pub fn gated(inner: u64) -> Self {
        Self { inner, is_gated: true }
    }

    pub fn matrices(&self) -> u64 {
        2 + u64::from(self.is_gated)
    }

    /// Adds its matrices and its activation. A shared expert has a module of its own within the block.
    pub(super) fn add_network(&self, builder: &mut Builder, shared_module: Option<&str>) -> Result<()> {
        let prefix = shared_module.map(|module| format!("{module}.")).unwrap_or_default();
        let [gate, up, down] = ["gate_proj", "up_proj", "down_proj"].map(|name| format!("{prefix}{name}"));
        let (tp, scheme) = (builder.target.parallel.attention_tp, builder.scheme(&[&down], Role::Dense));
        // Engines copy a shared expert that is too small to split.
        let is_copied = shared_module.is_some() && builder.share(self.inner, tp, &down, scheme).is_err();
        let shards = if is_copied { [Shard::Replicated; 2] } else { [Shard::Column, Shard::Row] };

        let mut outputs = vec![(up.as_str(), self.inner)];
        outputs.extend(self.is_gated.then_some((gate.as_str(), self.inner)));
        let first = builder.hold(builder.hidden, &outputs, shards[0], Role::Dense)?;
        let second = builder.hold(self.inner, &[(&down, builder.hidden)], shards[1], Role::Dense)?;
        for gemm in [first, second].iter().flat_map(|linear| linear.gemms(KernelGroup::Mlp, RowKind::Tokens)) {
            builder.run(Kernel { is_overlapped: shared_module.is_some(), ..gemm });
        }
        builder.pass(self.matrices() * self.inner / if is_copied { 1 } else { tp });
        Ok(())
    }
}

impl Block for Mlp {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        builder.launch(LAUNCH_TIME);
        builder.norm();
        self.add_network(builder, None)?;
        builder.all_reduce(builder.hidden);
        Ok(())
    }
}
