//! `kernelcast export`

use crate::arguments;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::terminal::{tell, warn, warn_of};
use kernelcast_api::export::{Export, ExportOptions, WrittenTable};

pub fn run(arguments: &arguments::Export, context: &Context) -> Result<Done, Failure> {
    let export = Export::new(&ExportOptions {
        tables: &arguments.tables,
        layout: &arguments.layout.layout()?,
        models: &context.models(&arguments.models)?,
        candidates: arguments.add.as_deref(),
        extend: &arguments.extend,
    })?;
    warn_of(&export.report);
    export.warnings.iter().chain(&export.left_out).for_each(warn);
    let done = Done::wholly_if(export.left_out.is_empty() && export.report.is_complete());
    export.write(
        &arguments.output,
        arguments.replace,
        |WrittenTable { path, measured_rows, predicted_rows, warnings }| {
            tell(format_args!("{}: {measured_rows} measured and {predicted_rows} predicted rows", path.display()));
            warnings.iter().for_each(warn);
        },
    )?;
    Ok(done)
}
