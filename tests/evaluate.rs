//! `evaluate`

use crate::util::{Dir, assert_near, data, filtered, number, rows, score};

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
    let mut distances = model["distances_by_size"].clone();
    distances.as_array_mut().unwrap().retain(|score| score["column"] == "isl");
    let rows_at = |index: usize| distances[index]["rows"].as_u64().unwrap();
    assert!(far["split"] == "far" && far["rows"] == rows_at(2) + rows_at(3), "{far}");
    let largest = rows(&table).iter().filter(|row| number(row, "batch_size") > 256.0).count();
    assert!(batch["split"] == "batch" && batch["rows"] == largest, "{batch}");
    assert!(model["splits"][2]["mean"].as_f64() < model["splits"][2]["interpolation"].as_f64());
    assert_eq!(
        distances.as_array().unwrap().iter().map(|at| at["distance"].as_f64().unwrap()).collect::<Vec<_>>(),
        [2.0, 4.0, 8.0, 16.0]
    );
    let groups = &model["targets"][0]["groups"];
    assert_eq!((&groups[0]["distance"], &groups[0]["expected_error"]), (&8.0.into(), &distances[2]["mean"]));
    assert!(groups[1]["distance"] == 32.0 && groups[1]["expected_error"].is_null());
    assert!(model["targets"][0]["measure"][0].as_str().unwrap().ends_with("isl=131072"));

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
        "worst held-out rows",
        "untested",
    ]);
}

const CURVE: &str = "kernel_source=fa3 num_heads=128 batch_size=16";

fn at(pairs: &str) -> String {
    pairs.split(' ').map(|pair| format!("--at {pair} ")).collect()
}

fn verdict(json: &serde_json::Value) -> String {
    json["models"][0]["verdict"].to_string()
}

#[test]
fn targets_come_first_with_the_answer_and_the_verdict_of_predict() {
    let dir = Dir::with("t.csv", data("mla-decode-h200"));
    let command = format!("evaluate t.csv {} --at isl=32768 --at isl=524288", at(CURVE));
    let json = dir.ok(&format!("{command} --json")).json();
    let predicted = dir.ok(&format!("predict device=H200 op=wideep_mla_decode {CURVE} isl=32768,524288")).rows();
    let targets = json["models"][0]["targets"].as_array().unwrap();
    assert_eq!(targets.len(), predicted.len());
    for (target, row) in targets.iter().zip(&predicted) {
        let [answer] = &target["answers"].as_array().unwrap()[..] else { panic!("{target}") };
        for column in ["predicted_latency", "latency_low", "latency_high", "distance"] {
            assert_near(answer[column].as_f64().unwrap(), number(row, column), 1e-6);
        }
        assert_eq!(answer["expected_error"].is_null(), row["note"].starts_with("untested_distance"), "{answer}");
    }
    assert!(predicted[0]["note"].is_empty() && !predicted[1]["note"].is_empty());
    assert!(dir.ok(&command).stdout.lines().nth(1).unwrap().starts_with(&format!("  At {CURVE} isl=32768: ")));

    let splits = json["models"][0]["splits"].as_array().unwrap();
    let sum = |of: &dyn Fn(&serde_json::Value) -> f64| {
        splits.iter().map(|split| split["rows"].as_f64().unwrap() * of(split)).sum::<f64>()
    };
    let share = sum(&|split| split["coverage"].as_f64().unwrap()) / sum(&|_| 1.0);
    assert!(verdict(&json).contains(&format!("holds {share:.0}% of held-out rows")), "{}", verdict(&json));
    assert!(verdict(&json).contains("have kernel_source=flashinfer"), "{}", verdict(&json));
}

#[test]
fn a_stale_model_is_called_stale_even_beside_a_few_new_rows() {
    let table = data("mla-decode-h200");
    let slow = |line: &str| {
        line.rsplit_once(',').map(|(start, ms)| format!("{start},{}\n", 1.5 * ms.parse::<f64>().unwrap())).unwrap()
    };
    let stale = format!("{}\n{}", table.lines().next().unwrap(), table.lines().skip(1).map(slow).collect::<String>());
    let new: String = table
        .lines()
        .filter(|line| line.contains(",4096,"))
        .take(3)
        .map(|line| line.replace(",4096,", ",4000,") + "\n")
        .collect();
    for table in [stale.clone(), stale + &new] {
        let json = Dir::with("t.csv", table).ok("evaluate t.csv --models builtin --at isl=5000 --json").json();
        assert!(
            verdict(&json).starts_with("[\"The model is stale: it is 33% off")
                && verdict(&json).contains("no row is in its interval")
        );
        assert!(
            !verdict(&json).contains("Expect")
                && json["models"][0]["targets"][0]["groups"][0]["expected_error"].is_null()
        );
    }
}

#[test]
fn errors_stand_under_the_size_that_was_held_out() {
    let table = filtered(&data("mla-decode-h200"), |row| row["kernel_source"] == "fa3" && number(row, "isl") <= 4096.0);
    for (held, limit, other, beyond) in
        [("batch_size", 64.0, "isl", "isl=8192 batch_size=8"), ("isl", 1024.0, "batch_size", "batch_size=2048 isl=64")]
    {
        let dir = Dir::with("all.csv", &table);
        dir.write("kept.csv", filtered(&table, |row| number(row, held) <= limit));
        dir.ok("train kept.csv -o m");
        let ask = |pairs: &str| {
            dir.ok(&format!("evaluate all.csv --models m --json {}", at(pairs))).json()["models"][0].clone()
        };
        let model = ask(beyond);
        let (bands, groups) =
            (model["distances_by_size"].as_array().unwrap(), model["targets"][0]["groups"].as_array().unwrap());
        assert!(!bands.is_empty() && bands.iter().all(|band| band["column"] == held), "{other}");
        assert!(!groups.is_empty() && groups.iter().all(|group| group["expected_error"].is_null()), "{other}");
        let model = ask(&format!("{held}={} {other}=16", 2.0 * limit));
        assert_eq!(model["targets"][0]["groups"][0]["expected_error"], model["distances_by_size"][0]["mean"]);
    }
}

#[test]
fn a_transferred_model_has_predicts_distance_and_no_made_up_baseline() {
    let table = data("mla-decode-gb200");
    let dir = Dir::with("all.csv", &table);
    dir.write("donor.csv", data("mla-decode-h200"));
    dir.write(
        "few.csv",
        filtered(&table, |row| {
            row["num_heads"] == "128" && (number(row, "batch_size") * number(row, "isl")).log2() % 3.0 == 0.0
        }),
    );
    dir.ok("train donor.csv -o donors");
    dir.ok("train few.csv --donors donors -o m");
    let asked = "kernel_source=flashinfer batch_size=16 isl=4096";
    let json = dir.ok(&format!("evaluate all.csv --models m --json {}", at(asked))).json();
    let groups = json["models"][0]["targets"][0]["groups"].as_array().unwrap();
    // The model's rows have one head count and the table four, which the names must tell apart.
    let whole = serde_json::json!("kernel_source=flashinfer num_heads=128 batch_size=16 isl=4096");
    let group = groups.iter().find(|group| group["curves"].as_array().unwrap().contains(&whole)).unwrap();
    assert_eq!(group["distance"], 1.0);

    dir.ok("train --donors donors --device GB200 -o none");
    dir.write("bare.csv", table.replace("0.5.8.post1", ""));
    let json = dir.ok("evaluate bare.csv --models none --json").json();
    assert!(
        json["models"][0]["splits"][0]["interpolation"].is_null() && verdict(&json).contains("no table to interpolate")
    );
}

#[test]
fn a_model_is_stale_where_a_part_of_its_table_has_changed() {
    let mut table =
        "device,op_name,mla_dtype,kv_cache_dtype,kernel_source,num_heads,batch_size,isl,latency\n".to_owned();
    for row in crate::util::rows(&data("mla-decode-h200")) {
        let is_changed = row["kernel_source"] == "fa3" && row["num_heads"] == "128";
        let ms = crate::util::number(&row, "latency") * if is_changed { 2.0 } else { 1.0 };
        let cells =
            ["device", "op_name", "mla_dtype", "kv_cache_dtype", "kernel_source", "num_heads", "batch_size", "isl"];
        table += &format!("{},{ms}\n", cells.map(|column| &*row[column]).join(","));
    }
    let dir = Dir::with("t.csv", table);
    let command = "evaluate t.csv --models builtin --set step=0";
    let place = "2.00x slower at num_heads=128 kernel_source=fa3 (132 configurations)";
    assert!(!dir.ok(command).prints(&["The model is stale", place]).stdout.contains("Expect errors"));
    let json = dir.ok(&format!("{command} --json")).json();
    let worst = json["models"][0]["errors"]["worst"].as_array().unwrap();
    assert!(worst.len() == 25 && worst.iter().all(|row| row["error"].as_f64() > Some(45.0)));
}

#[test]
fn a_handful_of_rows_gives_no_verdict_and_a_skipped_table_is_named() {
    let few = |rows: usize| {
        crate::util::gemm_table().lines().take(rows + 1).map(|line| format!("{line}\n")).collect::<String>()
    };
    let dir = Dir::with("twelve.csv", few(12));
    dir.write("tiny.csv", few(8).replace("H200", "B200"));
    let ran = dir.expect(3, "evaluate twelve.csv tiny.csv");
    assert!(!ran.says(&["skipped tiny.csv: "]).prints(&["too few to judge by"]).stdout.contains("Expect errors"));
}

#[test]
fn with_donors_it_shows_the_model_that_train_gives() {
    let mut row = 0;
    let dir = Dir::with("t.csv", crate::util::filtered(&data("mla-decode-h200"), |_| (row += 1, row % 37 == 0).1));
    let (options, at) = ("--device H100 --donors builtin", "kernel_source=fa3 num_heads=128 batch_size=16 isl=3000");
    dir.ok(&format!("train t.csv {options} -o m")).says(&["donors: "]);
    let json =
        dir.ok(&format!("evaluate t.csv {options} --splits scatter --json --at {}", at.replace(' ', " --at "))).json();
    let shown = json["models"][0]["targets"][0]["answers"][0]["predicted_latency"].as_f64().unwrap();
    crate::util::assert_near(shown, dir.ok(&format!("predict --models m {at}")).latency(), 1e-6);
}
