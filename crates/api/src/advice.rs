//! What a user can do about a table that got the generic op: check its formula, or name an op.

use kernelcast_features::lookalike::lookalikes;
use kernelcast_features::ops::generic;
use kernelcast_features::{MAX_TERMS, Registers, Unit, device::Peak};
use kernelcast_model::{CompiledMean, KernelModel};

/// A term that never reaches this share of a measured row's time was assumed, or is noise.
const MIN_SHARE: f32 = 0.03;
/// A user's terms make a roofline, which no answer may beat. So a term's number is the work at this share of the peak.
const SHARE_OF_PEAK: f64 = 0.5;
/// At most this many ops are suggested, because a longer list is no help.
const MAX_OPS: usize = 3;

/// Suggestions for a model of the generic op. Both lists are empty for any other op.
#[derive(Default)]
pub struct Advice {
    /// Each learned term as an option, such as `--bytes '4.1e3*tokens'`. Its number is the work that would take its time.
    pub formula: Vec<String>,
    /// For each op that has the table's columns, the options that would use it.
    pub ops: Vec<String>,
}

impl Advice {
    pub fn of(model: &KernelModel) -> Self {
        let (workload, mut advice) = (model.workload(), Self::default());
        if !workload.generic {
            return advice;
        }
        // A user's terms are a lower bound, so each gets the least that it costs in any variant that shows it.
        let variants = (0..model.domain.variants.len()).map(|variant| model.mean.compile(&model.variant(variant)));
        let (variants, sheet) = (Vec::from_iter(variants), &model.mean.sheet);
        let largest_shares: Vec<_> =
            variants.iter().enumerate().map(|(variant, compiled)| largest_shares(model, variant, compiled)).collect();
        for (index, (term, units)) in workload.terms.iter().zip(generic::likely_units(workload)).enumerate() {
            let showing = variants.iter().zip(&largest_shares).filter(|(_, shares)| shares[index] >= MIN_SHARE);
            let Some(ms) = showing.map(|(variant, _)| variant.formula.ms_per_unit[0][index]).reduce(f64::min) else {
                continue;
            };
            let (option, rate) = match units {
                [Unit::Flops, ..] => ("flops", sheet.flops_per_s(Peak::Bfloat16)),
                _ => ("bytes", sheet.memory_bytes_per_s),
            };
            advice.formula.push(format!("--{option} '{}*{}'", two_digits(SHARE_OF_PEAK * rate * ms / 1e3), term.name));
        }
        for lookalike in lookalikes(workload).into_iter().take(MAX_OPS) {
            let mut options = format!("--op {}", lookalike.op.name);
            options.extend(lookalike.renames.iter().map(|(old, new)| format!(" --rename {old}={new}")));
            options.extend(lookalike.lacking.iter().map(|column| format!(" --set {column}=VALUE")));
            advice.ops.push(options);
        }
        advice
    }
}

/// Each term's largest share of the formula, over a variant's measured rows.
fn largest_shares(model: &KernelModel, variant: usize, compiled: &CompiledMean) -> [f32; MAX_TERMS] {
    let (mut largest, mut registers) = ([0.0; MAX_TERMS], Registers::<1>::default());
    model.for_each_measured(variant, |sizes, _| {
        let cost = model.mean.cost(compiled, sizes.as_chunks().0, &mut registers);
        for (largest, [share]) in largest.iter_mut().zip(cost.shares) {
            *largest = share.max(*largest);
        }
    });
    largest
}

fn two_digits(number: f64) -> String {
    let scientific = format!("{number:.1e}");
    scientific
        .parse()
        .ok()
        .filter(|rounded| (0.01..1e6).contains(rounded))
        .map_or(scientific, |rounded: f64| rounded.to_string())
}
