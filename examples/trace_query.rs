//! Prints the numbers of the worked example in docs/method.md. It reads the model's insides, which are
//! no part of the stable interface.

use kernelcast_model::grid::{Corners, GridLookup, extrapolate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let fixed = [("device", "H200"), ("op_name", "mla_generation"), ("kernel_source", "fa3"), ("num_heads", "128")];
    let (prepared, asked) = (kernelcast::builtin()?.prepare(&fixed, &["batch_size", "isl"])?, [48.0, 200_000.0]);
    let answer = prepared.answer(&asked)?;
    let mut query = prepared.resolved(&asked, &answer)?;
    let (model, specialised) = query.model.as_kernel().zip(query.specialised).ok_or("not a kernel's model")?;
    let (workload, at_query) = (model.workload(), query.explain());
    let uncertainty = model.predict(specialised, &query.sizes).uncertainty;

    let mut magnitudes = workload.magnitudes(&query.sizes);
    let (start, mut grid) = (model.grid.start(specialised.variant, &[]), GridLookup::default());
    model.grid.look_up(&start, workload.tile, &mut magnitudes, &mut Corners::default(), &mut grid);
    query.sizes = workload.sizes.iter().zip(magnitudes).map(|(size, magnitude)| size.value(magnitude)).collect();
    let at_anchor = query.explain();
    let formula_growth = (at_query.formula_ms / at_anchor.formula_ms).ln() as f32;

    println!("anchor: {:?}", workload.sizes.iter().map(|size| &size.name).zip(&query.sizes).collect::<Vec<_>>());
    println!("formula: {} ms at the anchor, {} ms at the query", at_anchor.formula_ms, at_query.formula_ms);
    println!("network: {}", at_anchor.residuals.networks);
    println!("{grid:#?}");
    println!("growth: {}, the formula's {formula_growth}", extrapolate(&grid.growth, grid.past_end, formula_growth));
    println!("roofline: {:?} ms\n{uncertainty:#?}", at_query.roofline_ms);
    println!("mean error scale: {}", model.calibration.mean_error_scale);
    println!("unit variances: {:?}", model.calibration.unit_variances(&uncertainty));
    println!("prior variances: {:?}", model.calibration.prior_variances(&uncertainty));
    println!("factors: {:?}\n{answer:#?}", model.calibration.factors);
    Ok(())
}
