//! The parts into which a step's time is broken down.

/// The kernels of a step, by their job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KernelGroup {
    /// The matrix products around attention, unless a sweep of a whole module has them.
    Projections,
    /// These two include the scans of recurrent layers.
    PrefillAttention,
    DecodeAttention,
    /// Dense MLPs, and shared experts.
    Mlp,
    /// The router and the routed experts.
    Experts,
    Collectives,
    OutputHead,
    /// Norms, activations, rotary embeddings, cache writes and sampling.
    SmallKernels,
    /// All that drafts speculative tokens.
    Draft,
    /// The time for which the GPU waits for the host to launch kernels.
    Host,
}

pub const GROUPS: usize = KernelGroup::ALL.len();

impl KernelGroup {
    pub const ALL: &[Self] = &[
        Self::Projections,
        Self::PrefillAttention,
        Self::DecodeAttention,
        Self::Mlp,
        Self::Experts,
        Self::Collectives,
        Self::OutputHead,
        Self::SmallKernels,
        Self::Draft,
        Self::Host,
    ];

    /// The start of its columns' names in the command's output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Projections => "projections",
            Self::PrefillAttention => "prefill_attention",
            Self::DecodeAttention => "decode_attention",
            Self::Mlp => "mlp",
            Self::Experts => "experts",
            Self::Collectives => "collectives",
            Self::OutputHead => "output_head",
            Self::SmallKernels => "small_kernels",
            Self::Draft => "draft",
            Self::Host => "host",
        }
    }
}
