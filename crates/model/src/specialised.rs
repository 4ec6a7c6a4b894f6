//! A model specialised to one choice of categories: all that can be worked out before the sizes are known.

use crate::categories::EncodedCategories;
use crate::domain::Support;
use crate::grid::GridStart;
use crate::kernel_model::KernelModel;
use crate::mean_function::CompiledMean;
use crate::prediction::Notes;
use crate::simd::Simd;
use kernelcast_features::KERNEL;

#[derive(Clone, Debug)]
pub struct Specialised {
    pub categories: EncodedCategories,
    pub mean: CompiledMean,
    /// The variant whose rows are used: its own, or else the closest.
    pub variant: usize,
    pub simd: Simd,
    /// See [`LevelFactor::at`](crate::interval::LevelFactor::at).
    pub level_factor: f32,
    pub(crate) grid_start: GridStart,
    /// Whether that variant's grid residuals apply.
    pub(crate) uses_grid_residuals: bool,
    pub(crate) is_transferred: bool,
    /// What the categories alone add to every answer.
    pub(crate) notes: Notes,
    pub(crate) prior_width: f32,
    /// A bit for each regime that the closest variants' rows reached.
    pub(crate) measured_regimes: u8,
    pub(crate) sizes: Vec<MeasuredRange>,
}

/// The measured magnitudes of one size, and what leaving the grid along it adds to an answer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MeasuredRange {
    pub low: f64,
    pub high: f64,
    /// For each unit of log distance.
    pub prior_width: f32,
    pub max_prior_width: f32,
    pub notes: Notes,
}

impl Specialised {
    pub fn use_portable_code(&mut self) {
        (self.simd, self.mean.formula.is_fused) = (Simd::Portable, false);
    }
}

impl KernelModel {
    pub fn specialise(&self, categories: EncodedCategories) -> Specialised {
        self.specialise_to_sizes(categories, &[])
    }

    /// As [`specialise`](Self::specialise), for queries in which some sizes always have these values.
    pub fn specialise_to_sizes(&self, categories: EncodedCategories, fixed: &[Option<f64>]) -> Specialised {
        let (domain, widths) = (&self.domain, &self.calibration.prior_widths);
        let closest = match categories.variant {
            Some(variant) => vec![variant],
            None => domain.closest_variants(&categories.codes),
        };
        let (notes, prior_width) = match categories.variant {
            Some(variant) if domain.support[variant] == Support::Donors => (Notes::DONOR_CATEGORY, 0.0),
            Some(_) => (Notes::empty(), 0.0),
            None if categories.codes.contains(&None) => {
                let by_category = self.calibration.unseen_value_widths.iter().zip(&categories.codes);
                let unseen = by_category.filter(|(_, code)| code.is_none()).map(|(&width, _)| width);
                (Notes::UNSEEN_CATEGORY, unseen.fold(0.0, f32::max))
            }
            None => (Notes::UNSEEN_CATEGORY, widths.unseen_combination),
        };
        let nearest = self.variant(closest[0]);
        let is_transferred = domain.support[closest[0]] != Support::Own;
        // Donors run other kernels than this device does, so their rows stand for any kernel.
        let uses_grid_residuals =
            categories.variant.is_some() || (is_transferred && self.differ_only_in_kernel(&categories, &nearest));
        let constants = self.constant_sizes(fixed);
        let mut mean =
            self.mean.compile_for_sizes(if uses_grid_residuals { &nearest } else { &categories }, &constants);
        let leading =
            self.workload().sizes.iter().zip(&constants).map_while(|(size, value)| Some(size.magnitude((*value)?)));
        self.mean.formula.attach_covariance(&mut mean.formula, closest[0], self.workload().terms.len());
        let simd = Simd::best();
        // Another rounding can flip a tree's split, so older files keep theirs. Portable code has no fused multiply-add.
        mean.formula.is_fused = self.mean.residual.is_one_network() && !matches!(simd, Simd::Portable);
        Specialised {
            mean,
            categories,
            variant: closest[0],
            simd,
            level_factor: 1.0,
            grid_start: self.grid.start(closest[0], &Vec::from_iter(leading)),
            uses_grid_residuals,
            is_transferred,
            notes,
            prior_width,
            measured_regimes: closest.iter().fold(0, |regimes, &variant| regimes | domain.regimes[variant]),
            sizes: (0..self.metadata.sizes.len()).map(|size| self.measured_range(size)).collect(),
        }
    }

    /// The formula also runs at the anchor, so only a fixed size that the anchor always shares is a constant.
    fn constant_sizes(&self, fixed: &[Option<f64>]) -> Vec<Option<f64>> {
        let (workload, mut constants) = (self.workload(), Vec::new());
        for (index, (value, axis)) in fixed.iter().zip(&self.grid.axes).enumerate().take(workload.size_axis()) {
            let (measured, ticks) = (self.measured_range(index), &axis.ticks);
            let inside = measured.low.max(ticks[0])..=measured.high.min(ticks[ticks.len() - 1]);
            constants.push(value.filter(|&value| inside.contains(&workload.sizes[index].magnitude(value))));
        }
        constants
    }

    /// The spelling of a specialised model's kernel. Empty if it has none that the model saw.
    pub fn kernel_name(&self, specialised: &Specialised) -> &str {
        let Some(category) = self.workload().category_index(KERNEL) else { return "" };
        let values = &self.metadata.categories[category].values;
        specialised.categories.codes[category].map_or("", |code| &values[usize::from(code)].spelling)
    }

    /// The indices of those `kernels` that the sweep ran for such sizes, or of all if it ran none of them.
    pub fn kernels_for(&self, kernels: &[Specialised], sizes: &[f64]) -> impl Iterator<Item = usize> {
        let category = self.workload().category_index(KERNEL);
        let ran = move |kernel: &Specialised| {
            let codes = &kernel.categories.codes;
            let code = category.and_then(|category| codes[category]);
            code.is_some_and(|code| self.domain.kernels.labels(codes, sizes).contains(&code))
        };
        let ran_none = !kernels.iter().any(ran);
        (0..kernels.len()).filter(move |&index| ran_none || ran(&kernels[index]))
    }

    fn differ_only_in_kernel(&self, a: &EncodedCategories, b: &EncodedCategories) -> bool {
        let kernel = self.workload().category_index(KERNEL);
        (0..a.codes.len()).all(|category| a.codes[category] == b.codes[category] || Some(category) == kernel)
    }

    fn measured_range(&self, index: usize) -> MeasuredRange {
        let (range, size) = (&self.metadata.sizes[index], &self.workload().sizes[index]);
        let widths = &self.calibration.prior_widths;
        let is_scaled = self.workload().has_term_in(index) || self.calibration.implied_sizes.contains(&(index as u32));
        let (prior_width, notes) = match (is_scaled, range.varies()) {
            (true, true) => (widths.off_grid, Notes::empty()),
            (true, false) => (widths.single_value, Notes::SINGLE_VALUE),
            (false, true) => (widths.unscaled, Notes::UNSCALED_SIZE),
            (false, false) => (widths.unscaled_single_value, Notes::UNSCALED_SIZE),
        };
        let max_distance = if notes == Notes::SINGLE_VALUE { widths.max_single_value_distance } else { f32::MAX };
        MeasuredRange {
            low: size.magnitude(range.low),
            high: size.magnitude(range.high),
            prior_width,
            max_prior_width: prior_width * max_distance,
            notes,
        }
    }
}
