//! A gated delta net (GDN): linear attention, with a state for each request in place of a cache.

use super::recurrence::Recurrence;
use crate::builder::{Builder, Shard};
use crate::config::quant::Role;
use crate::error::Result;
use crate::group::KernelGroup::Projections;
use crate::spec::Block;

#[derive(Clone, Copy, Debug)]
pub struct Gdn {
    pub key_heads: u64,
    pub value_heads: u64,
    pub key_dim: u64,
    pub value_dim: u64,
    pub convolution_tokens: u64,
}

impl Gdn {
    /// `op` has the kernels of this kind of delta rule.
    pub(super) fn recurrence(&self, op: &'static str, builder: &Builder) -> Result<Recurrence> {
        let key_heads = builder.target.parallel.split(self.key_heads, "key heads of linear attention")?;
        let value_heads = builder.target.parallel.split(self.value_heads, "value heads of linear attention")?;
        let values = value_heads * self.value_dim;
        Ok(Recurrence {
            op,
            sizes: [
                ("num_k_heads", key_heads),
                ("num_v_heads", value_heads),
                ("head_k_dim", self.key_dim),
                ("head_v_dim", self.value_dim),
            ],
            convolution_tokens: self.convolution_tokens,
            convolution_channels: 2 * key_heads * self.key_dim + values,
            state_bytes: 4.0 * values as f64 * self.key_dim as f64,
            outputs: values,
        })
    }
}

impl Block for Gdn {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (hidden, keys, values) = (builder.hidden, self.key_heads * self.key_dim, self.value_heads * self.value_dim);
        let recurrence = self.recurrence("gdn", builder)?;
        builder.norm();
        builder.linear(
            Projections,
            hidden,
            &[("in_proj_qkv", 2 * keys + values), ("in_proj_z", values)],
            Shard::Column,
        )?;
        let gates = [("in_proj_b", self.value_heads), ("in_proj_a", self.value_heads)];
        let gates = builder.hold(hidden, &gates, Shard::Column, Role::Sensitive)?;
        builder.run_on_tokens(Projections, &gates);
        // The projection's output is cut into its parts, and the scan's output is copied into place.
        builder.pass(2 * recurrence.convolution_channels);
        builder.pass(2 * recurrence.outputs);
        recurrence.run(builder);
        builder.linear(Projections, values, &[("out_proj", hidden)], Shard::Row)
    }
}
