//! Which column of a table is what.

use crate::util::{Dir, assert_near, gemm_table, normal, scan_ms, scan_table, seeded};
use rand::Rng;

const QUERY: &str = "predict --models m rows=512 width=1024";

fn one_row(headers: &str, mut cells: impl FnMut(f64) -> String) -> Dir {
    Dir::with("t.csv", scan_table(headers, |_, ms| vec![cells(ms)]))
}

#[track_caller]
fn assert_reads_right(dir: &Dir, options: &str) {
    dir.ok(&format!("train t.csv -o m {options}"));
    assert_near(dir.ok(QUERY).latency(), scan_ms(512, 1024), 0.005);
}

#[test]
fn results_and_bookkeeping_are_shown_and_never_asked_for() {
    let mut random = seeded(1);
    let mut table = "device,op_name,rows,width,latency,std,run_id,started,speed,zq\n".to_owned();
    for (index, row) in crate::util::rows(&scan_table("latency", |_, ms| vec![ms.to_string()])).iter().enumerate() {
        let (rows, width) = (crate::util::number(row, "rows"), crate::util::number(row, "width"));
        let ms = crate::util::number(row, "latency") * (0.03 * normal(&mut random)).exp();
        let (deviation, id, other) =
            (ms * random.gen_range(0.01..0.03), random.gen_range(0..1_000_000), random.r#gen::<f64>());
        let (time, speed) = (1_700_000_000 + 7 * index, rows * width / ms);
        table += &format!("X1,scan,{rows},{width},{ms:.6},{deviation:.6},{id},{time},{speed:.1},{other:.4}\n");
    }
    let dir = Dir::with("t.csv", table);
    let trained = dir.ok("train t.csv -o m");
    trained.says(&["latency, in milliseconds", "--target", "rows, width", "run_id, started, std"]);
    assert_eq!(trained.warnings(), [""; 0]);
    assert_eq!(dir.ok(QUERY).rows()[0]["basis"], "measured");
    assert_eq!(dir.ok("predict t.csv --models m").warnings(), [""; 0]);

    let roles = &dir.ok("list --models m --json").json()["models"][0]["roles"];
    let expected =
        [("latency", "target"), ("rows", "size"), ("std", "bookkeeping"), ("speed", "derived"), ("zq", "measurement")];
    expected.into_iter().for_each(|(column, role)| assert_eq!(roles[column], role, "{column}"));
    dir.ok("list --models m").prints(&["bookkeeping", "run_id"]);
}

#[test]
fn a_reading_that_only_jitters_is_no_size() {
    let mut random = seeded(1);
    assert_reads_right(&one_row("sm_clock,latency", |ms| format!("{},{ms}", 1950 + 15 * random.gen_range(0..3))), "");
}

#[test]
fn a_size_that_has_no_effect_yet_is_no_count_of_repeats() {
    let repeated = |_, ms: f64| (1..=3).map(|count| format!("{count},{ms}")).collect();
    for (column, role) in [("batch_size", "size"), ("i", "bookkeeping")] {
        let dir = Dir::with("t.csv", scan_table(&format!("{column},latency"), repeated));
        dir.ok("train t.csv -o m");
        assert_eq!(dir.ok("list --models m --json").json()["models"][0]["roles"][column], role);
    }
}

#[test]
fn the_target_is_the_time_and_an_unclear_one_is_refused() {
    assert_reads_right(&one_row("latency_std_ms,latency_mean_ms", |ms| format!("{},{ms}", ms / 40.0)), "");
    let dir = one_row("latency_forward_ms,latency_backward_ms", |ms| format!("{ms},{}", 2.0 * ms));
    dir.expect(1, "train t.csv -o m").says(&["--target", "latency_backward_ms"]);
    assert_reads_right(&dir, "--target latency_forward_ms");
}

#[test]
fn a_unit_is_read_from_a_name_or_a_column() {
    for (name, per_ms) in
        [("time_usec", 1e3), ("Duration(ns)", 1e6), ("elapsedSeconds", 1e-3), ("time[µs]", 1e3), ("t", 1.0)]
    {
        assert_reads_right(&one_row(name, |ms| (per_ms * ms).to_string()), &format!("--target {name}"));
    }
    let in_own_unit = |ms: f64| if ms < 0.2 { format!("{},us", 1e3 * ms) } else { format!("{ms},ms") };
    let dir = one_row("latency,unit", in_own_unit);
    assert_reads_right(&dir, "");
    assert_near(dir.ok("predict --models m rows=2048 width=4096").latency(), scan_ms(2048, 4096), 1e-6);
}

#[test]
fn a_rate_needs_its_work() {
    let mut table = "device,op_name,rows,width,GB/s\n".to_owned();
    for (rows, width) in (0..24).map(|index| (1 << (index / 2), 512 << (index % 2))) {
        table += &format!("X1,scan,{rows},{width},{}\n", 8e-6 * f64::from(rows * width) / scan_ms(rows, width));
    }
    let dir = Dir::with("t.csv", table);
    dir.expect(1, "train t.csv -o m --target GB/s").says(&["--bytes"]);
    assert_reads_right(&dir, "--target GB/s --bytes 8*rows*width");
}

#[test]
fn a_cell_that_does_not_apply_is_a_value() {
    let cells = |_, ms: f64| {
        let grouped = [32, 64, 128].map(|group| format!("int4,{group},{}", ms * (1.0 + 32.0 / f64::from(group))));
        grouped.into_iter().chain([format!("none,,{ms}")]).collect()
    };
    let dir = Dir::with("t.csv", scan_table("quant,group_size,latency", cells));
    dir.ok("train t.csv -o m");
    assert_near(dir.ok(&format!("{QUERY} quant=none")).latency(), scan_ms(512, 1024), 1e-6);
    assert_near(dir.ok(&format!("{QUERY} quant=int4 group_size=64")).latency(), 1.5 * scan_ms(512, 1024), 1e-6);
    dir.expect(1, &format!("{QUERY} quant=int4")).says(&["group_size"]);
}

#[test]
fn a_totals_row_is_no_measurement() {
    let dir = one_row("latency", |ms| ms.to_string());
    dir.write("t.csv", dir.read("t.csv") + "Total,,,,5.07\n");
    dir.ok("train t.csv -o m").says(&["line 38", "36 rows"]);
}

#[test]
fn mixed_decimal_marks_never_give_a_wrong_number() {
    let table = scan_table("latency", |_, ms| vec![format!("{:.3}", 100.0 * ms)]).replace(',', ";");
    let respell = |(index, line): (usize, &str)| if index > 24 { line.replace('.', ",") } else { line.to_owned() };
    let dir = Dir::with("t.csv", table.lines().enumerate().map(respell).collect::<Vec<_>>().join("\n") + "\n");
    dir.command("train t.csv -o m").output().unwrap();
    let wrong = |row: &crate::util::Row| {
        let expected = 100.0 * scan_ms(row["rows"].parse().unwrap(), row["width"].parse().unwrap());
        row["basis"] == "measured" && (crate::util::number(row, "predicted_latency") / expected - 1.0).abs() > 0.01
    };
    if dir.path("m").exists() {
        assert!(!dir.ok("predict --models m rows=1,16,512 width=512,1024,4096").rows().iter().any(wrong));
    } else {
        dir.expect(1, "train t.csv -o m").says(&["decimal"]);
    }
}

#[test]
fn set_gives_a_table_what_a_known_op_needs() {
    let dir = Dir::with("full.csv", gemm_table());
    dir.write("t.csv", gemm_table().replace(",k,", ",").replace(",4096,", ","));
    dir.expect(1, "train t.csv -o m").says(&["--set"]);
    dir.ok("train t.csv -o m --set k=4096");
    dir.ok("train full.csv -o full");
    let ask = |models: &str| dir.ok(&format!("predict --models {models} m=700 n=512 k=8192")).latency();
    assert_eq!(ask("m"), ask("full"));
}
