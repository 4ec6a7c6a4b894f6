//! All that is particular to one project's files.

pub mod aiconfigurator;
pub mod aiconfigurator_export;
pub mod dynamo;
pub mod nccl_tests;

/// Whether some project writes a result of its runs under this name.
pub fn is_measured(column: &str) -> bool {
    let pipeweave = column == "avg_duration";
    let vidur = column.starts_with("time_stats.");
    pipeweave || vidur || aiconfigurator::MEASURED.contains(&column)
}
