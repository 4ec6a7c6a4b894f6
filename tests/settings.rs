//! docs/settings.md has the settings that the code has. `UPDATE_DOCS=1` rewrites its tables.

use crate::util::repository;
use kernelcast_trainer::TrainParams;
use std::fs;

#[test]
fn the_doc_lists_every_setting() {
    let mut tables = String::new();
    for stage in TrainParams::default().stages() {
        tables += &format!(
            "\n## `{}`\n\n{}\n\n| setting | default | range | reason |\n|---|---|---|---|\n",
            stage.name, stage.summary
        );
        for setting in stage.settings {
            tables += &format!(
                "| `{}` | {} | {} to {} | {} |\n",
                setting.name, setting.value, setting.min, setting.max, setting.reason
            );
        }
    }
    let path = repository("docs/settings.md");
    let text = fs::read_to_string(&path).unwrap();
    let expected = text.split("\n## ").next().unwrap().to_owned() + &tables;
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(text == expected, "run `UPDATE_DOCS=1 cargo test --release settings`");
}
