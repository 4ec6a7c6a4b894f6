//! What is particular to one project's files.

pub mod aiconfigurator;
pub mod aiconfigurator_export;
pub mod cutlass;
pub mod dynamo;
pub mod log;
mod nccl_tests;
mod tunable_op;

/// A reader for the log that starts with these lines, if they are one's.
pub fn log_of(sample: &str) -> Option<Box<dyn log::Log>> {
    if nccl_tests::recognises(sample) {
        return Some(Box::new(nccl_tests::NcclLog::default()));
    }
    tunable_op::recognises(sample).then(|| Box::new(tunable_op::Results::default()) as _)
}

/// Whether some project writes a result of its runs under this name.
pub fn is_measured(column: &str) -> bool {
    let pipeweave = column == "avg_duration";
    let vidur = column.starts_with("time_stats.");
    pipeweave || vidur || aiconfigurator::MEASURED.contains(&column)
}
