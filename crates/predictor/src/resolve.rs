//! Checks a query against a kernel's model, and fills in the columns that it left out, where the model
//! leaves one choice.

use crate::error::PrepareError;
use crate::query::Query;
use kernelcast_features::names::fold;
use kernelcast_features::{Alias, CategoryValue, KERNEL, MAX_SIZES, distinct};
use kernelcast_model::{EncodedCategories, KernelModel};

pub(crate) struct Resolved {
    /// One for each kernel that may answer.
    pub kernels: Vec<EncodedCategories>,
    /// Whether the query said `kernel_source=best`.
    pub wants_fastest: bool,
    /// Every size, with 0 for the free ones.
    pub sizes: [f64; MAX_SIZES],
    /// The index of each free size, or `None` for a label, whose value changes nothing.
    pub free: Vec<Option<usize>>,
    /// The aliases that the query used.
    pub aliases: Vec<Alias>,
    pub filled_in: Vec<(String, String)>,
}

pub(crate) fn resolve(model: &KernelModel, query: &Query) -> Result<Resolved, PrepareError> {
    let mut resolved = Resolved {
        kernels: Vec::new(),
        wants_fastest: query.value(KERNEL).is_some_and(|kernel| fold(kernel) == "best"),
        sizes: [0.0; MAX_SIZES],
        free: Vec::new(),
        aliases: Vec::new(),
        filled_in: Vec::new(),
    };
    let variants = resolved.resolve_categories(model, query)?;
    resolved.resolve_sizes(model, query, &variants)?;
    Ok(resolved)
}

impl Resolved {
    /// Returns the variants that are closest to the categories that the query gave.
    fn resolve_categories(&mut self, model: &KernelModel, query: &Query) -> Result<Vec<usize>, PrepareError> {
        let categories = &model.metadata.categories;
        let (mut keys, mut codes) = (Vec::new(), Vec::new());
        for seen in categories {
            let key = self.given_value(model, query, &seen.column).map(|value| seen.spellings.key(value));
            codes.push(key.as_ref().and_then(|key| seen.code(key)));
            keys.push(key);
        }
        let variants = model.domain.closest_variants(&codes);

        // Only the kernel may stay open, since the sizes may decide it.
        let mut kernels = vec![String::new()];
        for (category, seen) in categories.iter().enumerate() {
            if keys[category].is_some() {
                continue;
            }
            let choices = values_among(model, &variants, category);
            match choices[..] {
                [only] => {
                    keys[category] = Some(only.key.clone());
                    self.filled_in.push((seen.column.clone(), only.spelling.clone()));
                }
                // The sweep has rows that leave this column empty too.
                [first, ..] if first.key.is_empty() => keys[category] = Some(String::new()),
                [_, ..] if seen.column == KERNEL => kernels = choices.iter().map(|value| value.key.clone()).collect(),
                _ => {
                    let choices = choices.iter().map(|value| value.spelling.clone()).collect();
                    return Err(PrepareError::Ambiguous { column: seen.column.clone(), choices });
                }
            }
        }
        for kernel in kernels {
            self.kernels.push(model.encode(keys.iter().map(|key| key.as_ref().unwrap_or(&kernel).clone()).collect()));
        }
        Ok(variants)
    }

    fn given_value<'a>(&self, model: &KernelModel, query: &'a Query, column: &str) -> Option<&'a str> {
        match column {
            KERNEL if self.wants_fastest => None,
            // `op=all_reduce` names the collective as well as the op.
            "op_name" => {
                let mut names = query.value(column).into_iter().chain(query.value("op"));
                names.find(|name| fold(name) != model.metadata.key.op)
            }
            // A table can have categories of these names. A value that names the model is none of theirs.
            "op" | "model_id" => {
                let is_seen = |value: &&str| model.metadata.category(column).is_some_and(|seen| seen.has(value));
                query.value(column).filter(is_seen)
            }
            _ => query.category(&model.metadata, column),
        }
    }

    fn resolve_sizes(&mut self, model: &KernelModel, query: &Query, variants: &[usize]) -> Result<(), PrepareError> {
        let workload = model.workload();
        let bad_value = |column: &str, value: &str, expected| PrepareError::BadValue {
            column: column.to_owned(),
            value: value.to_owned(),
            expected,
        };
        let mut is_given = vec![false; workload.sizes.len()];
        // The sizes that are fixed under their own names.
        let mut stated = Vec::new();
        for column in query.columns() {
            let text = query.value(column);
            let Some(index) = workload.size_given_by(column) else {
                if text.is_some() {
                    continue;
                }
                if model.metadata.is_label(workload, column) {
                    self.free.push(None);
                    continue;
                }
                return Err(bad_value(column, "passed with each call", "a fixed value, as it is not a size"));
            };
            let size = &workload.sizes[index];
            if is_given[index] {
                return Err(PrepareError::Repeated { column: size.name.clone() });
            }
            is_given[index] = true;
            self.aliases.extend(workload.alias(column).cloned());
            let Some(text) = text else {
                self.free.push(Some(index));
                continue;
            };
            let value = text.parse().ok().filter(|&value| size.accepts(value));
            self.sizes[index] = value.ok_or_else(|| bad_value(column, text, size.expectation()))?;
            if size.name == column {
                stated.push(index);
            }
        }
        for index in (0..is_given.len()).filter(|&index| !is_given[index]) {
            self.sizes[index] = self.only_value(model, variants, index, &stated)?;
            self.filled_in.push((workload.sizes[index].name.clone(), self.sizes[index].to_string()));
        }
        Ok(())
    }

    /// The one value that a size has in the rows that agree with the query.
    fn only_value(
        &self,
        model: &KernelModel,
        variants: &[usize],
        size: usize,
        stated: &[usize],
    ) -> Result<f64, PrepareError> {
        let range = &model.metadata.sizes[size];
        if !range.varies() {
            return Ok(range.low);
        }
        let (mut agreeing, mut all) = (Vec::new(), Vec::new());
        for &variant in variants {
            model.for_each_measured(variant, |sizes, _| {
                all.push(sizes[size]);
                if stated.iter().all(|&other| sizes[other] == self.sizes[other]) {
                    agreeing.push(sizes[size]);
                }
            });
        }
        // One matching row of a thin sweep is a coincidence, and decides nothing.
        let is_convincing = model.grid.gridded && agreeing.len() >= model.domain.min_rows_to_fill_in as usize;
        let choices = distinct(if is_convincing { agreeing } else { all });
        let column = range.column.clone();
        match choices[..] {
            [only] => Ok(only),
            // The sweep has rows that leave this column empty too.
            [0.0, ..] if model.metadata.roles.may_be_empty.contains(&column) => Ok(0.0),
            _ if size == model.workload().size_axis() || choices.is_empty() => {
                Err(PrepareError::MissingSize { column, low: range.low, high: range.high })
            }
            _ => Err(PrepareError::Ambiguous { column, choices: choices.iter().map(f64::to_string).collect() }),
        }
    }
}

/// The values that these variants have in a category, in the order of their codes.
fn values_among<'a>(model: &'a KernelModel, variants: &[usize], category: usize) -> Vec<&'a CategoryValue> {
    let mut codes: Vec<u16> = variants.iter().map(|&variant| model.domain.variants[variant][category]).collect();
    codes.sort_unstable();
    codes.dedup();
    codes.into_iter().map(|code| &model.metadata.categories[category].values[usize::from(code)]).collect()
}
