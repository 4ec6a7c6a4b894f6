//! What recurrent layers share: a short convolution, and then a scan over a prompt or an update for a decode.

use crate::builder::Builder;
use crate::group::KernelGroup::{DecodeAttention, PrefillAttention};
use crate::kernel::{Kernel, Wanted};
use crate::plan::LaunchTime;
use crate::sizing::Sizing;
use kernelcast_features::KERNEL;

/// The scan is a chain of Triton kernels, which no graph holds.
const LAUNCH_TIME: LaunchTime = LaunchTime { eager_ms: 0.68, piecewise_ms: 0.52 };

/// All its sizes are those on one GPU.
pub struct Recurrence {
    pub op: &'static str,
    pub sizes: [(&'static str, u64); 4],
    pub convolution_tokens: u64,
    pub convolution_channels: u64,
    /// Of one request's recurrent state.
    pub state_bytes: f64,
    /// The elements of a token's output.
    pub outputs: u64,
}

impl Recurrence {
    pub fn run(&self, builder: &mut Builder) {
        builder.launch(LAUNCH_TIME);
        let kernel = |group, sizing, phase, words| {
            let kernel = Kernel::new(group, self.op, sizing).category(KERNEL, Wanted::Mentions(words));
            kernel.category("phase", Wanted::Is(phase)).sizes(self.sizes).sizes([("d_conv", self.convolution_tokens)])
        };
        for words in [&["conv1d_fn"][..], &["chunk", "flashkda"]] {
            builder.run(kernel(PrefillAttention, Sizing::Scans, "context", words));
        }
        for words in [&["conv1d_update"][..], &["recurrent", "state_update"]] {
            builder.run(kernel(DecodeAttention, Sizing::StateUpdates, "generation", words).sizes([("seq_len", 1)]));
        }
        // A gated norm of the output.
        builder.pass(3 * self.outputs);

        // A state is kept for each drafted token too, as any of them may be the last that is accepted.
        let window_bytes = 2.0 * (self.convolution_tokens - 1) as f64 * self.convolution_channels as f64;
        builder.footprint.state_bytes += (1.0 + builder.target.speculative_tokens) * self.state_bytes + window_bytes;
    }
}
