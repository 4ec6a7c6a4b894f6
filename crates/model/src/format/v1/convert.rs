//! From the wire types of format 1 to the runtime model.

use super::{constants, types};
use crate::domain::Domain;
use crate::format::wire::Wire;
use crate::formula::Formula;
use crate::grid::{Axis, Curve, ResidualGrid};
use crate::interval::{Calibration, LevelFactor};
use crate::mean_function::MeanFunction;
use crate::metadata::{CategoryValues, Metadata};
use crate::residual::{ObliviousEnsemble, ResidualModels, TreeBlock};
use kernelcast_features::graph::Graph;
use kernelcast_features::{Size, Workload, Zero};

pub fn metadata(wire: types::Metadata) -> Metadata {
    let mut categories = Vec::new();
    for (column, values) in wire.categories {
        categories.push(CategoryValues { spellings: constants::spellings(&column), column, values: values.decode() });
    }
    Metadata {
        key: wire.key.decode(),
        summary: wire.summary,
        op_names: wire.op_names,
        categories,
        sizes: wire.sizes.decode(),
        aliases: wire.aliases,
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
        sheet: wire.sheet.decode(),
        sheet_is_known: wire.sheet_is_known,
        formula: Formula { shared, by_category, by_regime, by_variant, max_exponent: constants::MAX_EXPONENT },
        residual: ResidualModels {
            scaled_features: wire.scaled_features.decode(),
            one_hot_features: wire.one_hot_features.decode(),
            trees: ObliviousEnsemble { blocks: blocks.collect(), leaves, leaf_scale },
            networks: wire.networks.decode(),
            tree_weight: wire.tree_weight,
        },
    }
}

fn workload(wire: types::Workload) -> Workload {
    Workload {
        categories: wire.categories.decode(),
        sizes: wire.sizes.into_iter().map(size).collect(),
        labels: wire.labels,
        graph: Graph { nodes: wire.nodes.decode() },
        terms: wire.terms.decode(),
        derived_features: wire.derived_features,
        regime: wire.regime,
        regimes: wire.regimes,
        aliases: wire.aliases.decode(),
        rules: wire.rules.decode(),
        tile: wire.tile,
        generic: wire.generic,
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
        growth: wire.growth.map(Wire::decode),
    };
    ResidualGrid {
        axes: wire.axes.into_iter().map(axis).collect(),
        curves: wire.curves.into_iter().map(curve).collect(),
        knots: wire.knots.decode(),
        tick_variances: wire.tick_variances,
        gridded: wire.gridded,
        interpolation: constants::INTERPOLATION,
    }
}

pub fn calibration(wire: types::Calibration) -> Calibration {
    let levels = constants::LEVELS.into_iter().zip(wire.level_factors);
    Calibration {
        mean_error_scale: wire.mean_error_scale,
        factors: wire.factors,
        measured_factor: wire.measured_factor,
        levels: levels.map(|(level, factor)| LevelFactor { level, factor }).collect(),
        unit_log_distance: constants::UNIT_LOG_DISTANCE,
        tested_distance: constants::TESTED_DISTANCE,
        multiplies_distances: false,
        max_half_width: constants::MAX_HALF_WIDTH,
        prior_widths: constants::PRIOR_WIDTHS,
    }
}
