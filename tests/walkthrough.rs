//! The commands of docs/walkthrough.md run, and print what the page says.

use crate::util::{Dir, assert_near, number, repository};
use std::fs;

#[test]
fn each_command_runs_and_the_answers_are_the_pages() {
    let page = fs::read_to_string(repository("docs/walkthrough.md")).unwrap();
    let dir = Dir::with("examples/softmax.csv", fs::read(repository("examples/softmax.csv")).unwrap());
    let commands: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("kernelcast ")).collect();
    let ran: Vec<_> = commands.iter().map(|command| dir.ok(&command.replace('"', ""))).collect();
    assert_eq!(ran.len(), 6);

    ran[0].says(&["time_us, in microseconds", "cols, rows", "bookkeeping  run_id"]);
    for answer in ran[1].rows() {
        let line = page.lines().find(|line| line.starts_with(&format!("| {} |", answer["rows"]))).unwrap();
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        assert_near(number(&answer, "predicted_latency"), cells[2].parse().unwrap(), 0.02);
        assert_eq!(format!("`{}`", answer["basis"]), cells[4]);
    }
    assert_eq!(dir.read("next.csv").lines().count(), 4);
}
