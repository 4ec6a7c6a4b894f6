//! From the wire types of format 1 to the runtime model.

use super::{constants, types};
use crate::domain::Domain;
use crate::format::wire::Wire;
use crate::formula::Formula;
use crate::grid::{Axis, Curve, DOUBLINGS, Growth, Knot, ResidualGrid};
use crate::interval::{Calibration, LevelFactor};
use crate::mean_function::{MeanFunction, SheetSource};
use crate::metadata::{CategoryValues, Metadata};
use crate::residual::{ObliviousEnsemble, ResidualModels, TreeBlock};
use kernelcast_features::device::{DataSheet, Peak};
use kernelcast_features::graph::{Graph, Node};
use kernelcast_features::{Key, Roles, Size, TextMatch, Workload, Zero};

pub fn metadata(wire: types::Metadata) -> Metadata {
    let mut categories = Vec::new();
    for (column, values) in wire.categories {
        categories.push(CategoryValues { spellings: constants::spellings(&column), column, values: values.decode() });
    }
    let types::Key { device, op, framework, version, source } = wire.key;
    Metadata {
        key: Key { device, op, framework, version, source, deployment: Vec::new() },
        summary: wire.summary,
        op_names: wire.op_names,
        categories,
        sizes: wire.sizes.decode(),
        aliases: wire.aliases,
        roles: Roles::default(),
        rows: wire.rows,
        configurations: wire.configurations,
        fingerprint: wire.fingerprint,
        noise: wire.noise,
        cross_validation_errors: wire.cross_validation_errors,
        donors: wire.donors,
    }
}

pub fn domain(wire: types::Domain) -> Domain {
    Domain {
        variants: wire.variants,
        regimes: wire.regimes,
        support: wire.support.decode(),
        kernels: wire.kernels.decode(),
        no_cost: wire.no_cost.decode(),
        min_rows_to_fill_in: constants::MIN_ROWS_TO_FILL_IN,
    }
}

pub fn mean_function(wire: types::MeanFunction) -> MeanFunction {
    let types::Formula { shared, by_category, by_regime, by_variant } = wire.formula;
    let types::Trees { blocks, leaves, leaf_scale } = wire.trees;
    let blocks = blocks.into_iter().map(|block| TreeBlock { features: block.features, thresholds: block.thresholds });
    MeanFunction {
        workload: workload(wire.workload),
        sheet: sheet(wire.sheet),
        sheet_source: if wire.sheet_is_known { SheetSource::Superseded } else { SheetSource::Guessed },
        formula: Formula {
            shared,
            by_category,
            by_regime,
            by_variant,
            covariance: Vec::new(),
            max_exponent: constants::MAX_EXPONENT,
        },
        residual: ResidualModels {
            scaled_features: wire.scaled_features.decode(),
            one_hot_features: wire.one_hot_features.decode(),
            trees: ObliviousEnsemble { blocks: blocks.collect(), leaves, leaf_scale },
            networks: wire.networks.decode(),
            tree_weight: wire.tree_weight,
        },
    }
}

fn sheet(wire: types::DataSheet) -> DataSheet {
    let [bits16, bits8, bits4] = wire.flops_per_s;
    DataSheet {
        memory_bytes_per_s: wire.memory_bytes_per_s,
        peak_flops_per_s: [bits16, bits8, bits8, bits4],
        link_bytes_per_s: wire.link_bytes_per_s,
        multiprocessors: wire.multiprocessors,
        // No term of this format reads the rest.
        ..DataSheet::TYPICAL
    }
}

/// The format gave int8 the code of fp8. Its own sheet has one rate for both, but a donor is scaled by others.
fn with_int8_peak(mut node: Node) -> Node {
    if let Node::ByCategory { cases, .. } = &mut node {
        for (text, value) in cases {
            if *value == Peak::Fp8.code() && matches!(text, TextMatch::Is(dtype) if dtype == "sq" || dtype == "int8") {
                *value = Peak::Int8.code();
            }
        }
    }
    node
}

fn workload(wire: types::Workload) -> Workload {
    Workload {
        categories: wire.categories.decode(),
        sizes: wire.sizes.into_iter().map(size).collect(),
        labels: wire.labels,
        graph: Graph { nodes: wire.nodes.decode().into_iter().map(with_int8_peak).collect() },
        terms: wire.terms.decode(),
        derived_features: wire.derived_features,
        regime: wire.regime,
        regimes: wire.regimes,
        aliases: wire.aliases.decode(),
        rules: wire.rules.decode(),
        tile: wire.tile,
        generic: wire.generic,
        may_cost_nothing: wire.generic,
    }
}

fn size(wire: types::Size) -> Size {
    let zero = match wire.zero {
        types::Zero::Impossible => Zero::Impossible,
        types::Zero::Nothing => Zero::Nothing,
        types::Zero::Unlimited => Zero::Unlimited { magnitude: constants::UNLIMITED_MAGNITUDE },
    };
    Size { kind: constants::size_kind(&wire.name), name: wire.name, default: wire.default, zero, whole: wire.whole }
}

pub fn grid(wire: types::Grid) -> ResidualGrid {
    let axis = |wire: types::Axis| Axis::new(wire.ticks, wire.starts, wire.nodes, wire.inverse_length_scale);
    let curve = |wire: types::Curve| Curve {
        log_first: wire.log_first,
        log_last: wire.log_last,
        outside: wire.outside,
        outside_size: wire.outside_size,
        variance_across: wire.variance_across,
        growth: growth(wire.growth),
    };
    let knot = |types::Knot { residual, nugget, error_scale, roofline_slack, kind }| Knot {
        residual,
        nugget,
        error_scale,
        roofline_slack,
        repeat_spread: 0.0,
        regime: 0,
        kind: kind.decode(),
    };
    ResidualGrid {
        axes: wire.axes.into_iter().map(axis).collect(),
        curves: wire.curves.into_iter().map(curve).collect(),
        knots: wire.knots.into_iter().map(knot).collect(),
        tick_variances: wire.tick_variances,
        gridded: wire.gridded,
        interpolation: constants::INTERPOLATION,
    }
}

/// The format has three doublings. After them the formula's slope holds.
fn growth(wire: [types::Growth; 3]) -> [Growth; DOUBLINGS] {
    let mut steps = [Growth::default(); DOUBLINGS];
    for (step, types::Growth { formula, damping, extra }) in steps.iter_mut().zip(wire) {
        *step = Growth { formula, damping, extra, variance: 0.0 };
    }
    steps
}

pub fn calibration(wire: types::Calibration, metadata: &Metadata) -> Calibration {
    let levels = constants::LEVELS.into_iter().zip(wire.level_factors);
    Calibration {
        mean_error_scale: wire.mean_error_scale,
        factors: crate::interval::ByKind::from_array(wire.factors),
        measured_factor: wire.measured_factor,
        levels: levels.map(|(level, factor)| LevelFactor { level, factor }).collect(),
        unit_log_distance: constants::UNIT_LOG_DISTANCE,
        extrapolation: constants::EXTRAPOLATION,
        other_regime_width: 0.0,
        hidden_growth_share: 0.0,
        unseen_value_widths: vec![constants::UNSEEN_VALUE_WIDTH; metadata.categories.len()],
        tested_distances: vec![constants::TESTED_DISTANCE; metadata.sizes.len()],
        multiplies_distances: false,
        max_half_width: constants::MAX_HALF_WIDTH,
        prior_widths: constants::PRIOR_WIDTHS,
        implied_sizes: Vec::new(),
    }
}
