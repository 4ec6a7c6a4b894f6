//! What a step gets back.

use kernelcast_predictor::{Answer, Basis};

/// The kernels of a step, by their job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KernelGroup {
    /// The matrix products around attention, unless a sweep of a whole module has them.
    Projections,
    PrefillAttention,
    DecodeAttention,
    /// Dense MLPs, and shared experts.
    Mlp,
    /// The router and the routed experts.
    Experts,
    Collectives,
    OutputHead,
    /// Norms, activations, rotary embeddings, cache writes and sampling, which no sweep times.
    SmallKernels,
}

pub(crate) const GROUPS: usize = KernelGroup::ALL.len();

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
        }
    }
}

/// One group's part of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct GroupTime {
    pub group: KernelGroup,
    pub latency_ms: f64,
    /// Of the step's latency, from 0 to 1.
    pub share: f64,
    /// The least supported of its kernels' bases. `None` if one of them comes from the data sheet alone.
    pub basis: Option<Basis>,
    /// The largest of its kernels' distances.
    pub distance: f64,
}

/// A step's predicted latency, with its interval and its breakdown.
///
/// [`Deployment::note`](crate::Deployment::note) puts any warning about it into words.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StepAnswer {
    pub latency_ms: f64,
    pub low_ms: f64,
    pub high_ms: f64,
    /// This and the distance are the worst among the kernels that may take a twentieth of the step or more.
    pub basis: Basis,
    pub distance: f64,
    /// The new tokens of all GPUs, for each second of such steps.
    pub tokens_per_s: f64,
    /// The weights and this step's cache, on each GPU.
    pub memory_bytes: f64,
    pub(crate) groups: [GroupTime; GROUPS],
    /// The kernel that `distance` is of, by its index, and its answer.
    pub(crate) furthest: Option<(usize, Answer)>,
    /// The same for each kernel with something to warn of.
    pub(crate) noted: Vec<(usize, Answer)>,
    /// The time that the host may need to launch the kernels, if that is above `latency_ms`.
    pub(crate) host_ms: Option<f64>,
    pub(crate) is_too_large: bool,
}

impl StepAnswer {
    /// The groups that run in this step. Their latencies add up to its own.
    pub fn breakdown(&self) -> impl Iterator<Item = &GroupTime> {
        self.groups.iter().filter(|own| own.latency_ms > 0.0)
    }

    /// Whether it comes with a warning.
    pub fn has_note(&self) -> bool {
        !self.noted.is_empty() || self.host_ms.is_some() || self.is_too_large
    }
}

impl GroupTime {
    pub(crate) fn empty(group: KernelGroup) -> Self {
        Self { group, latency_ms: 0.0, share: 0.0, basis: Some(Basis::Measured), distance: 1.0 }
    }

    /// The basis as the command writes it.
    pub fn basis_name(&self) -> &'static str {
        self.basis.map_or("data_sheet", Basis::as_str)
    }
}
