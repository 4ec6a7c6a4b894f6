//! `kernelcast plan`

use crate::arguments::Plan;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::terminal::{tell, warn, warn_of};
use kernelcast_api::Usage;
use kernelcast_api::plan::{RUNS_PER_ROW, SET_UP_SECONDS, plan};
use kernelcast_api::queries::Queries;
use kernelcast_api::step::add_kernels;
use kernelcast_api::tables::{layout_for, sweeps_of};
use kernelcast_sweep::{Table, TableLayout, TableWriter};

pub fn run(arguments: &Plan, context: &Context) -> Result<Done, Failure> {
    let queries = Queries::parse(&arguments.candidates)?;
    if queries.file.is_some() && !queries.pairs.is_empty() {
        return Err(Usage::TableAndGrid.into());
    }
    let (donors, models) = (context.optional_models(&arguments.donors)?, context.optional_models(&arguments.models)?);
    let table = Table::read(queries.reader()?)?;
    let layout = TableLayout {
        unmeasured: true,
        ..layout_for(&arguments.deployment.layout(&arguments.layout)?, models.as_ref())
    };
    let mut candidates = sweeps_of(std::slice::from_ref(&table), &layout)?;
    warn_of(&candidates.report);
    add_kernels(&mut candidates.sweeps, &arguments.deployment.settings(), donors.as_ref())?.iter().for_each(warn);

    let planned = plan(&context.trainer, &candidates.sweeps, arguments.budget.get(), donors.as_ref(), models.as_ref())?;
    let mut rows: Vec<Vec<String>> = Vec::new();
    for plan in &planned.plans {
        tell(format_args!(
            "{}: {} of {} unmeasured configurations; GPU time about {}, against {} for the full sweep",
            plan.key,
            plan.lines.len(),
            plan.unmeasured,
            duration(plan.chosen_seconds),
            duration(plan.all_seconds)
        ));
        rows.extend(plan.lines.iter().map(|&line| table.cells(table.row_at(line)).map(str::to_owned).collect()));
    }
    tell(format_args!("GPU times allow {RUNS_PER_ROW} runs and {SET_UP_SECONDS} s of set-up for each configuration"));
    planned.warnings.iter().for_each(warn);
    let headers: Vec<String> = table.headers().map(str::to_owned).collect();
    TableWriter::save(arguments.output.as_deref(), &headers, &rows)?;
    Ok(Done::wholly_if(candidates.report.is_complete()))
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{seconds:.0} s"),
        ..6000.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
