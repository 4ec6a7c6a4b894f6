//! Kimi delta attention (KDA): a gated delta net whose state decays at its own rate in each channel.

use super::gdn::Gdn;
use crate::builder::{Builder, Shard};
use crate::error::Result;
use crate::group::KernelGroup::Projections;
use crate::spec::Block;

#[derive(Clone, Copy, Debug)]
pub struct Kda {
    pub heads: u64,
    pub head_dim: u64,
    pub convolution_tokens: u64,
    /// Without it, the output's gate passes a rank of `head_dim`, as the decay does.
    pub has_full_rank_gate: bool,
}

impl Block for Kda {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (Self { heads, head_dim, convolution_tokens, .. }, hidden) = (*self, builder.hidden);
        let shape =
            Gdn { key_heads: heads, value_heads: heads, key_dim: head_dim, value_dim: head_dim, convolution_tokens };
        let (recurrence, width) = (shape.recurrence("kda", builder)?, heads * head_dim);
        let mut wide = vec![("q_proj", width), ("k_proj", width), ("v_proj", width)];
        let (mut down, mut up) = (vec![("f_a_proj", head_dim), ("b_proj", heads)], vec![("f_b_proj", width)]);
        if self.has_full_rank_gate {
            wide.push(("g_proj", width));
        } else {
            down.push(("g_a_proj", head_dim));
            up.push(("g_b_proj", width));
        }
        builder.norm();
        builder.linear(Projections, hidden, &wide, Shard::Column)?;
        builder.linear(Projections, hidden, &down, Shard::Replicated)?;
        builder.linear(Projections, head_dim, &up, Shard::Column)?;
        recurrence.run(builder);
        builder.linear(Projections, width, &[("o_proj", hidden)], Shard::Row)
    }
}
