//! A Mamba-2 layer: a state-space model, with a state for each request in place of a cache.

use super::recurrence::Recurrence;
use crate::builder::{Builder, Shard};
use crate::config::quant::Role;
use crate::error::Result;
use crate::group::KernelGroup::Projections;
use crate::spec::Block;

#[derive(Clone, Copy, Debug)]
pub struct Mamba2 {
    pub heads: u64,
    pub head_dim: u64,
    pub state_dim: u64,
    /// The heads of a group share the state's input and output vectors.
    pub groups: u64,
    pub convolution_tokens: u64,
    pub state_element_bytes: f64,
}

impl Block for Mamba2 {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (hidden, parallel) = (builder.hidden, builder.target.parallel);
        let heads = parallel.split(self.heads, "Mamba heads")?;
        let groups = parallel.split_or_copy(self.groups, "Mamba groups")?;
        let inner = heads * self.head_dim;
        let channels = inner + 2 * groups * self.state_dim;

        builder.norm();
        // The gate, the convolution's input and each head's time step. Each GPU has whole heads of all three.
        let outputs = [("in_proj", inner + channels + heads)];
        let projection = builder.hold(hidden, &outputs, Shard::Replicated, Role::Dense)?;
        builder.run_on_tokens(Projections, &projection);
        let recurrence = Recurrence {
            op: "mamba2",
            sizes: [("nheads", heads), ("head_dim", self.head_dim), ("d_state", self.state_dim), ("n_groups", groups)],
            convolution_tokens: self.convolution_tokens,
            convolution_channels: channels,
            state_bytes: self.state_element_bytes * inner as f64 * self.state_dim as f64,
            outputs: inner,
        };
        recurrence.run(builder);
        builder.linear(Projections, self.heads * self.head_dim, &[("out_proj", hidden)], Shard::Row)
    }
}
