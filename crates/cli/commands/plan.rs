//! `kernelcast plan`

use super::queries::Queries;
use super::{Done, optional_models, protect_inputs};
use crate::arguments::Plan;
use crate::error::Error;
use crate::terminal::{tell, warn, warn_of};
use crate::workflow::{donors_for, model_for, require_sweeps};
use kernelcast_sweep::{Collection, Layout, Table, TableWriter};

/// What a sweep's collector spends on a row: runs of the kernel, and seconds to set it up. The
/// public sweeps take about 30 GPU-hours for a million rows.
const RUNS_PER_ROW: f64 = 10.0;
const SET_UP_SECONDS: f64 = 0.1;

pub fn run(arguments: &Plan) -> Result<Done, Error> {
    let queries = Queries::parse(&arguments.candidates)?;
    if queries.file.is_some() && !queries.pairs.is_empty() {
        return Err(Error::usage("give a table or a grid, not both; --device and --op add to a table"));
    }
    protect_inputs(arguments.output.as_deref(), queries.file.as_slice())?;
    let (donors, models) = (optional_models(arguments.donors.as_ref())?, optional_models(arguments.models.as_ref())?);
    let table = Table::read(queries.reader()?)?;
    let collection =
        require_sweeps(Collection::of_table(&table, &Layout { unmeasured: true, ..arguments.layout.layout()? })?)?;
    warn_of(&collection.report);

    let (mut chosen, mut budget) = (Vec::new(), arguments.budget.get());
    // The smallest go first, so that what they cannot use is left for the others.
    let mut sweeps: Vec<_> = collection.sweeps.iter().collect();
    sweeps.sort_by_key(|sweep| sweep.rows.len());
    for (index, sweep) in sweeps.iter().enumerate() {
        let present =
            models.as_ref().map(|models| Ok::<_, Error>(models.model(model_for(models, sweep)?)?)).transpose()?;
        let own_donors = donors_for(donors.as_ref(), sweep)?;
        if donors.is_some() && own_donors.is_empty() {
            warn(format_args!("{}: no donor has this op, so the plan goes by its work terms", sweep.key));
        }
        let plan = kernelcast_trainer::plan(sweep, budget / (sweeps.len() - index), &own_donors, present.as_deref());
        let (planned, full) = (gpu_time(plan.rows.len(), plan.chosen_ms), gpu_time(plan.distinct, plan.all_ms));
        tell(format_args!(
            "{}: {} of {} unmeasured configurations; GPU time about {planned}, against {full} for the full sweep",
            sweep.key,
            plan.rows.len(),
            plan.open
        ));
        budget -= plan.rows.len();
        chosen.extend(plan.rows.iter().map(|&row| table.row_at(sweep.rows[row].line)));
    }
    tell(format_args!("GPU times allow {RUNS_PER_ROW} runs and {SET_UP_SECONDS} s of set-up for each configuration"));
    if budget > 0 {
        warn(format_args!("the budget is {budget} more than there are candidates left to measure"));
    }
    let headers: Vec<String> = table.headers().map(str::to_owned).collect();
    let rows: Vec<Vec<String>> = chosen.into_iter().map(|row| table.cells(row).map(str::to_owned).collect()).collect();
    TableWriter::save(arguments.output.as_deref(), &headers, &rows)?;
    Ok(Done::wholly_if(collection.report.is_complete()))
}

fn gpu_time(rows: usize, latency_ms: f64) -> String {
    match rows as f64 * SET_UP_SECONDS + RUNS_PER_ROW * latency_ms / 1e3 {
        seconds @ ..100.0 => format!("{seconds:.0} s"),
        seconds @ ..6000.0 => format!("{:.1} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}
