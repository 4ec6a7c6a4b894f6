//! Attention that is swept as a whole module, with its projections.

use crate::builder::Builder;
use crate::group::KernelGroup::{DecodeAttention, PrefillAttention};
use crate::kernel::{Kernel, Wanted};
use crate::sizing::{Reach, Sizing};

/// What the sweeps of a module ask for, besides a step's sizes.
pub struct Module {
    /// For prefills, and for decodes.
    pub ops: [&'static str; 2],
    /// The category that says whose dimensions a row has.
    pub dimensions: (&'static str, Wanted),
    /// On this GPU.
    pub heads: u64,
    pub weight_dtype: &'static str,
    pub cache_dtype: &'static str,
    pub reach: Reach,
}

impl Module {
    /// For prefills, and for decodes.
    pub fn kernels(&self, builder: &Builder) -> [Kernel; 2] {
        let prefill = Kernel::new(PrefillAttention, self.ops[0], Sizing::PromptModules);
        // A thread block takes up to 64 heads of one request.
        let decodes = builder.decodes(self.reach, self.heads.div_ceil(64));
        let decode = Kernel::new(DecodeAttention, self.ops[1], decodes).sizes([("isl", 1)]);
        [prefill, decode].map(|kernel| {
            let kernel = kernel.category(self.dimensions.0, self.dimensions.1).sizes([("num_heads", self.heads)]);
            kernel.dtype("kv_cache_dtype", self.cache_dtype).dtype("gemm_type", self.weight_dtype)
        })
    }

    /// Runs it, and sums its output over the GPUs.
    pub fn run(&self, builder: &mut Builder) {
        self.kernels(builder).into_iter().for_each(|kernel| builder.run(kernel));
        builder.all_reduce(builder.hidden);
    }
}
