//! `evaluate`

use crate::util::{Dir, data, filtered, number, rows, score};

#[test]
fn seven_splits_distances_and_a_verdict_for_a_target() {
    let table = filtered(&data("mla-decode-h200"), |row| row["kernel_source"] == "fa3");
    let dir = Dir::with("t.csv", &table);
    let json = dir.ok("evaluate t.csv --json --at isl=131072 --held-out held.csv").json();
    let model = &json["models"][0];
    for (split, name) in model["splits"].as_array().unwrap().iter().zip(["scatter", "gap", "beyond", "shape", "sparse"])
    {
        assert_eq!(split["split"], name);
        assert!(split["mean"].as_f64() < Some(6.0) && split["coverage"].as_f64() > Some(70.0), "{split}");
    }
    // `far` scores the rows 8 and 16 times out, and `batch` those of the top two batch sizes.
    let [far, batch] = [5, 6].map(|index| &model["splits"][index]);
    let rows_at = |index: usize| model["distances"][index]["rows"].as_u64().unwrap();
    assert!(far["split"] == "far" && far["rows"] == rows_at(2) + rows_at(3), "{far}");
    let largest = rows(&table).iter().filter(|row| number(row, "batch_size") > 256.0).count();
    assert!(batch["split"] == "batch" && batch["rows"] == largest, "{batch}");
    assert!(model["splits"][2]["mean"].as_f64() < model["splits"][2]["interpolation"].as_f64());
    assert_eq!(
        model["distances"].as_array().unwrap().iter().map(|at| at["distance"].as_f64().unwrap()).collect::<Vec<_>>(),
        [2.0, 4.0, 8.0, 16.0]
    );
    let groups = &model["at"]["groups"];
    assert_eq!((&groups[0]["distance"], &groups[0]["expected_error"]), (&8.0.into(), &model["distances"][2]["mean"]));
    assert!(groups[1]["distance"] == 32.0 && groups[1]["expected_error"].is_null());
    assert!(model["at"]["measure"][0].as_str().unwrap().ends_with("isl=131072"));

    // Training on the other rows by hand gives the same score, so the held-out ones played no part.
    let held: Vec<f64> = rows(&dir.read("held.csv"))
        .iter()
        .filter(|row| row["split"] == "beyond")
        .map(|row| number(row, "line"))
        .collect();
    for (name, side) in [("kept.csv", false), ("asked.csv", true)] {
        let mut lines = (2..).map(f64::from);
        dir.write(name, filtered(&table, |_| held.contains(&lines.next().unwrap()) == side));
    }
    dir.ok("train kept.csv -o m");
    let by_hand = 100.0 * score(&dir.ok("predict asked.csv --models m").rows()).0;
    assert!((by_hand - model["splits"][2]["mean"].as_f64().unwrap()).abs() < 1e-3);

    let scored = dir.ok("evaluate t.csv --models m --json").json();
    assert_eq!(scored["models"][0]["rows_in_training_data"], 528 - held.len());
    assert!((by_hand - scored["models"][0]["splits"][0]["mean"].as_f64().unwrap()).abs() < 1e-3);
    dir.ok("evaluate t.csv --models m --parts --at isl=131072").prints(&[
        "in the training data",
        "interpolation",
        "network",
        "worst rows",
        "untested",
    ]);
}
