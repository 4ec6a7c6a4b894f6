//! Chooses the rows of a model that suit a kernel. A variant is one combination of a sweep's categories.

use super::choice::keep_best;
use crate::error::{DeploymentError, Result};
use crate::kernel::{Kernel, Wanted};
use kernelcast_features::device::DataSheet;
use kernelcast_features::{CategoryValue, KERNEL, dtype};
use kernelcast_model::KernelModel;
use kernelcast_predictor::{Models, PrepareError, Prepared};

/// Of a category that a kernel leaves open, values with these words are what an engine runs by default.
const USUAL: [&str; 3] = ["graph", "bfloat16", "true"];
/// A ratio of peak rates counts this many times as much as one of bytes, as it changes the kernel's whole design.
const WEIGHT_OF_PEAK: f64 = 2.0;

/// A query of a model that lacks only a step's sizes.
pub struct Query {
    pub prepared: Prepared,
    /// The kernel that it is of, which has other dtypes if the sweep lacks those that were wanted.
    pub swept: Kernel,
}

/// `index` is the model's in the catalog.
pub fn prepare(models: &Models, index: usize, kernel: &Kernel, sheet: &DataSheet) -> Result<Query> {
    let loaded = models.catalog().model(index).map_err(PrepareError::from)?;
    let no_kernel = || DeploymentError::bad_option("model_id", &loaded.metadata().key, "the model of a kernel");
    let model = &**loaded.as_kernel().ok_or_else(no_kernel)?;
    let variant = closest_variant(model, kernel, sheet);
    let (mut fixed, mut swept) = (Vec::new(), kernel.clone());
    for (category, seen) in model.metadata.categories.iter().enumerate() {
        let value = value_of(model, variant, category);
        let text = match swept.categories.iter_mut().find(|(column, _)| *column == seen.column) {
            None if seen.column == KERNEL => "best",
            Some((_, Wanted::Is(text))) => text,
            Some((_, wanted @ Wanted::Dtype(_))) => match dtype::known().find(|(name, _)| *name == value.key) {
                Some((name, _)) => {
                    *wanted = Wanted::Dtype(name);
                    &value.spelling
                }
                None => wanted.example(),
            },
            _ => &value.spelling,
        };
        fixed.push((seen.column.as_str(), text.to_owned()));
    }
    fixed.extend(kernel.sizes.iter().map(|&(column, value)| (column, value.to_string())));
    let fixed: Vec<(&str, &str)> = fixed.iter().map(|(column, value)| (*column, value.as_str())).collect();
    Ok(Query { prepared: models.prepare_at(index, &fixed, &kernel.sizing.columns())?, swept })
}

fn closest_variant(model: &KernelModel, kernel: &Kernel, sheet: &DataSheet) -> usize {
    let categories = &model.metadata.categories;
    let mut variants: Vec<usize> = (0..model.domain.variants.len()).collect();
    for (column, wanted) in &kernel.categories {
        let Some(category) = categories.iter().position(|seen| seen.column == *column) else { continue };
        keep_best(&mut variants, |&variant| match (wanted, value_of(model, variant, category).key.as_str()) {
            (Wanted::Dtype(name), key) => (wanted.accepts(key), key == *name, -dtype_distance(name, key, sheet)),
            (_, key) => (wanted.accepts(key), false, 0.0),
        });
    }
    let is_open = |category: &usize| categories[*category].column != KERNEL || kernel.wanted(KERNEL).is_some();
    let open: Vec<usize> = (0..categories.len()).filter(is_open).collect();
    keep_best(&mut variants, |&variant| {
        let is_usual =
            |category: &&usize| USUAL.iter().any(|word| value_of(model, variant, **category).key.contains(word));
        open.iter().filter(is_usual).count()
    });
    // What is left differs in a label, such as the LLM whose shapes were swept.
    let codes = |variant: usize| open.iter().map(move |&category| model.domain.variants[variant][category]);
    if variants.iter().any(|&variant| codes(variant).ne(codes(variants[0]))) {
        keep_best(&mut variants, |&variant| -size_distance(model, variant, kernel));
    }
    variants[0]
}

fn value_of(model: &KernelModel, variant: usize, category: usize) -> &CategoryValue {
    &model.metadata.categories[category].values[usize::from(model.domain.variants[variant][category])]
}

fn dtype_distance(first: &str, second: &str, sheet: &DataSheet) -> f64 {
    let Some(((first_bytes, first_peak), (second_bytes, second_peak))) = dtype::find(first).zip(dtype::find(second))
    else {
        return f64::INFINITY;
    };
    let peak_ratio = sheet.flops_per_s(first_peak) / sheet.flops_per_s(second_peak);
    (first_bytes / second_bytes).ln().abs() + WEIGHT_OF_PEAK * peak_ratio.ln().abs()
}

/// From the kernel's fixed sizes to those of the variant's nearest row, as a sum of log ratios.
fn size_distance(model: &KernelModel, variant: usize, kernel: &Kernel) -> f64 {
    let index_and_value = |&(column, value): &(&str, u64)| Some((model.workload().size_index(column)?, value as f64));
    let wanted: Vec<(usize, f64)> = kernel.sizes.iter().filter_map(index_and_value).collect();
    let mut nearest = f64::INFINITY;
    model.for_each_measured(variant, |sizes, _| {
        let gaps = wanted.iter().map(|&(index, value)| ((1.0 + sizes[index]) / (1.0 + value)).ln().abs());
        nearest = nearest.min(gaps.sum());
    });
    nearest
}
