//! Gives each kernel of a plan the model that times it.

pub mod choice;
pub mod device;
pub mod estimator;
mod memo;
pub mod part;
pub mod sheet_formula;
mod variant;

use crate::config::scheme::{FP8, FP8_STATIC};
use crate::engines::Engine;
use crate::error::Result;
use crate::kernel::{Kernel, Wanted};
use crate::plan::{Node, Pass, Plan, tally};
use crate::sizing::{RowKind, Sizing};
use choice::{Choice, Chooser, Fit};
use device::Device;
use estimator::Estimator;
use kernelcast_predictor::Models;
use part::Part;
use std::sync::OnceLock;

/// A plan with no alternatives left in it.
#[derive(Clone, Debug, Default)]
pub struct ResolvedPlan {
    pub kernels: Vec<ResolvedKernel>,
    /// Each kernel is in one.
    pub parts: Vec<Part>,
    /// One for each group and kind of rows.
    pub passes: Vec<Pass>,
}

#[derive(Clone, Debug)]
pub struct ResolvedKernel {
    pub kernel: Kernel,
    /// In each step.
    pub calls: f64,
    pub choice: Option<Choice>,
    /// Kernels that its sweep times too, and that the engine does not run.
    savings: Vec<(Kernel, Choice)>,
    /// Made when a step first runs the kernel, as its model may have to be trained.
    pub estimator: OnceLock<Estimator>,
}

impl ResolvedPlan {
    pub fn new(plan: &Plan, chooser: &Chooser, engine: &Engine) -> Result<Self> {
        let (mut resolved, mut kernels) = (Self::default(), Vec::new());
        for (node, calls) in &plan.nodes {
            resolved.flatten(node, *calls, chooser, &mut kernels)?;
        }
        for (kernel, calls) in join_phases(kernels) {
            let (choice, savings) = (chooser.choose(&kernel)?, savings(&kernel, chooser, engine)?);
            resolved.kernels.push(ResolvedKernel { kernel, calls, choice, savings, estimator: OnceLock::new() });
        }
        resolved.reset_parts();
        Ok(resolved)
    }

    /// Groups its kernels into parts that remember nothing yet.
    pub fn reset_parts(&mut self) {
        self.parts = part::parts(self.kernels.iter().map(|resolved| &resolved.kernel));
    }

    /// How many kernels lack a sweep of their own, for the choice of a framework.
    pub fn kernels_without_own_model(&self) -> usize {
        self.kernels.iter().filter(|resolved| rank(resolved.choice.as_ref()) != Some((Fit::Exact, true))).count()
    }

    fn flatten(&mut self, node: &Node, calls: f64, chooser: &Chooser, kernels: &mut Vec<(Kernel, f64)>) -> Result<()> {
        match node {
            Node::Kernel(kernel) => tally(kernels, kernel.clone(), calls),
            Node::Pass(pass) => self.add_pass(pass, calls),
            Node::FirstOf(ways) => {
                let mut best = (None, ways.first());
                for way in ways {
                    let Some(Node::Kernel(main)) = way.first() else { continue };
                    let rank = rank(chooser.choose(main)?.as_ref());
                    if rank > best.0 {
                        best = (rank, Some(way));
                    }
                }
                for node in best.1.into_iter().flatten() {
                    self.flatten(node, calls, chooser, kernels)?;
                }
            }
        }
        Ok(())
    }

    fn add_pass(&mut self, pass: &Pass, calls: f64) {
        let (launches, bytes_per_row) = (calls * pass.launches, calls * pass.bytes_per_row);
        match self.passes.iter_mut().find(|known| (known.group, known.rows) == (pass.group, pass.rows)) {
            Some(known) => {
                known.launches += launches;
                known.bytes_per_row += bytes_per_row;
            }
            None => self.passes.push(Pass { launches, bytes_per_row, ..*pass }),
        }
    }
}

impl ResolvedKernel {
    pub fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.choice.iter().chain(self.savings.iter().map(|(_, choice)| choice))
    }

    pub fn load(&self, models: &Models, device: &Device) -> Result<&Estimator> {
        if let Some(estimator) = self.estimator.get() {
            return Ok(estimator);
        }
        // Training uses all threads, so none may wait here for another.
        let estimator = match &self.choice {
            Some(choice) => Estimator::load(models, &self.kernel, choice, &self.savings, device)?,
            None => Estimator::of_data_sheet(&self.kernel, device)?,
        };
        Ok(self.estimator.get_or_init(|| estimator))
    }
}

fn rank(choice: Option<&Choice>) -> Option<(Fit, bool)> {
    choice.map(|choice| (choice.fit, choice.has_dtypes_and_sizes))
}

/// A kernel that is listed for the prefills' tokens and for the decodes' runs once, on both.
fn join_phases(kernels: Vec<(Kernel, f64)>) -> Vec<(Kernel, f64)> {
    let on = |kernel: &Kernel, rows| Kernel { sizing: Sizing::rows("m", rows), ..kernel.clone() };
    let mut joined = Vec::new();
    for (kernel, calls) in &kernels {
        let phases = [RowKind::PrefillTokens, RowKind::Decodes].map(|rows| (on(kernel, rows), *calls));
        if phases.iter().any(|(phase, _)| phase == kernel) && phases.iter().all(|phase| kernels.contains(phase)) {
            tally(&mut joined, on(kernel, RowKind::Tokens), calls / 2.0);
        } else {
            tally(&mut joined, kernel.clone(), *calls);
        }
    }
    joined
}

/// The sweeps' fp8 GEMM finds its input's scale, and converts the input. A static checkpoint has the scale already.
fn savings(kernel: &Kernel, chooser: &Chooser, engine: &Engine) -> Result<Vec<(Kernel, Choice)>> {
    let mut savings = Vec::new();
    if kernel.wanted("gemm_dtype") != Some(Wanted::Dtype(FP8_STATIC)) {
        return Ok(savings);
    }
    for op in ["compute_scale"].into_iter().chain(engine.fuses_static_quantisation.then_some("scale_matrix")) {
        let mut saved = Kernel::new(kernel.group, op, kernel.sizing).dtype("quant_dtype", FP8);
        saved.sizes.extend(kernel.sizes.iter().filter(|(column, _)| *column == "k"));
        if let Some(choice) = chooser.choose(&saved)?.filter(|choice| choice.fit == Fit::Exact) {
            savings.push((saved, choice));
        }
    }
    Ok(savings)
}
