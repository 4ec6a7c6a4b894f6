//! What a step gets back.

use crate::group::{GROUPS, KernelGroup};
use crate::memory::MemoryUse;
use kernelcast_predictor::{Answer, Basis};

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
    /// The weights, and this step's cache and state, on the fullest GPU.
    pub memory_bytes: f64,
    /// The parts of that.
    pub memory: MemoryUse,
    pub(crate) groups: [GroupTime; GROUPS],
    /// The kernel that `distance` is of, by its index, and its answer.
    pub(crate) furthest: Option<(usize, Answer)>,
    /// The same for each kernel with something to warn of.
    pub(crate) noted: Vec<(usize, Answer)>,
    /// The host's time to launch the kernels, of which the GPU's time hides some.
    pub(crate) launch_ms: f64,
    /// The upper 90% half-width of the GPU's time, in log latency.
    pub(crate) kernels_width: f64,
    /// Whether a vision tower was left out.
    pub(crate) is_text_only: bool,
    /// If a model of measured steps gave the latency.
    pub(crate) of_step_model: Option<Answer>,
}

impl StepAnswer {
    pub(crate) fn empty(memory: MemoryUse) -> Self {
        let empty =
            |group| GroupTime { group, latency_ms: 0.0, share: 0.0, basis: Some(Basis::Measured), distance: 1.0 };
        Self {
            latency_ms: 0.0,
            low_ms: 0.0,
            high_ms: 0.0,
            basis: Basis::Interpolated,
            distance: 1.0,
            tokens_per_s: 0.0,
            memory_bytes: memory.total(),
            memory,
            groups: std::array::from_fn(|index| empty(KernelGroup::ALL[index])),
            furthest: None,
            noted: Vec::new(),
            launch_ms: 0.0,
            kernels_width: 0.0,
            is_text_only: false,
            of_step_model: None,
        }
    }

    /// Adds a kernel to its group.
    pub(crate) fn add(&mut self, group: KernelGroup, ms: f64, basis: Option<Basis>, distance: f64) {
        let total = &mut self.groups[group as usize];
        total.latency_ms += ms;
        total.basis = total.basis.zip(basis).map(|(a, b)| worse(a, b));
        total.distance = total.distance.max(distance);
    }

    /// The groups that run in this step. Their latencies add up to its own.
    pub fn breakdown(&self) -> impl Iterator<Item = &GroupTime> {
        self.groups.iter().filter(|group| group.latency_ms > 0.0)
    }

    /// Whether the engine, at its defaults, would not hold the weights with this step's cache and state.
    pub fn is_out_of_memory(&self) -> bool {
        self.memory.is_over_limit()
    }

    /// Whether it comes with a warning.
    pub fn has_note(&self) -> bool {
        !self.noted.is_empty() || self.is_text_only || self.is_out_of_memory()
    }
}

/// Bases are declared from the best supported to the worst.
pub fn worse(a: Basis, b: Basis) -> Basis {
    if b as u8 > a as u8 { b } else { a }
}

impl GroupTime {
    /// The basis as the command writes it.
    pub fn basis_name(&self) -> &'static str {
        self.basis.map_or("data_sheet", Basis::as_str)
    }
}
