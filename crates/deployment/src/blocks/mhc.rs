//! Manifold-constrained hyper-connections (mHC), which mix several residual streams around both halves of a layer.

use crate::builder::Builder;
use crate::config::quant::Role;
use crate::config::scheme::Scheme;
use crate::error::Result;
use crate::group::KernelGroup::SmallKernels;
use crate::kernel::Kernel;
use crate::sizing::{RowKind, Sizing};
use crate::spec::Block;

/// Around attention, and around the experts.
const SITES: u64 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Mhc {
    pub streams: u64,
}

impl Block for Mhc {
    fn lower(&self, builder: &mut Builder) -> Result<()> {
        let (streams, hidden) = (self.streams, builder.hidden);
        let weights = (SITES * streams * (streams + 2)) as f64 * (streams * hidden) as f64;
        builder.hold_weights(weights, Scheme { dtype: "float32", bytes: 4.0, block: 1 }, Role::Sensitive);
        for op in ["pre", "post"] {
            let kernel = Kernel::new(SmallKernels, op, Sizing::rows("num_tokens", RowKind::Tokens));
            builder.run(kernel.sizes([("hidden_size", hidden), ("hc_mult", streams), ("num_sites", SITES)]));
        }
        Ok(())
    }
}
