//! Tables that could be read wrongly: in another unit, cut short, or under other names.

use crate::util::{Dir, GEMM, TOKENS, assert_near, gemm_ms, gemm_shapes, gemm_table, scan_table, shapes_table};

fn gemms() -> String {
    shapes_table(&gemm_shapes(&TOKENS), 1, |_| 1.0)
}

#[test]
fn a_unit_that_cannot_be_right_stops_every_command() {
    let dir = Dir::with("s.csv", shapes_table(&gemm_shapes(&TOKENS), 1, |_| 1e-3));
    for command in ["train s.csv -o m", "evaluate s.csv", "audit s.csv", "compare s.csv s.csv"] {
        dir.expect(1, &format!("{command} {GEMM}")).says(&["faster than the data sheet allows", "--unit"]);
    }
    dir.expect(1, "train s.csv -o m --device X1 --op gemm").says(&["faster than a typical GPU", "--unit"]);
    dir.expect(1, "train s.csv -o m --device X1 --op own").says(&["a tenth of a microsecond", "--unit"]);
    assert!(dir.ok(&format!("train s.csv -o m {GEMM} --unit s")).warnings().is_empty());
    assert_near(dir.ok("predict --models m m=512 n=4096 k=4096").latency(), gemm_ms([512, 4096, 4096]), 0.03);
    dir.ok(&format!("train s.csv -o confirmed {GEMM} --unit ms")).says(&["warning", "faster than the data sheet"]);

    // It must not slip in beside a table in milliseconds.
    dir.write("ms.csv", shapes_table(&gemm_shapes(&[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]), 1, |_| 1.0));
    dir.expect(3, &format!("audit ms.csv s.csv {GEMM}")).says(&["skipped s.csv"]);
}

#[test]
fn a_very_slow_table_only_gets_a_warning() {
    let dir = Dir::with("t.csv", shapes_table(&gemm_shapes(&TOKENS), 1, |_| 1e3));
    dir.ok(&format!("audit t.csv {GEMM}")).says(&["times what the data sheet allows", "--unit"]);
}

#[test]
fn a_column_with_no_unit_that_levels_off_is_no_time() {
    let train = |status: i32, value: fn(f64) -> f64| {
        let rows = (1..20).map(|step| f64::from(256 * step)).map(|n| format!("{n},{},{}\n", value(n), 0.6 * value(n)));
        let dir = Dir::with("t.csv", "N,Triton,Torch\n".to_owned() + &rows.collect::<String>());
        dir.expect(status, "train t.csv --target Triton,Torch --device X1 --op softmax -o m")
    };
    train(1, |n| 2500.0 * n / (n + 300.0)).says(&["GB/s", "--unit"]);
    train(1, |n| 600.0 - 1e5 / n).says(&["TFLOP/s", "--unit"]);
    // These are times: one that is all launch overhead, and a long one that grows.
    train(0, |n| 0.005 + 1e-8 * n);
    train(0, |n| n / 2.0);
}

/// `gemm_table` with its latency first, and this size last.
fn ending_in(size: &str) -> String {
    let mut columns = vec!["latency", "m", "n", "k"];
    columns.retain(|column| *column != size);
    columns.push(size);
    let rows = crate::util::rows(&gemm_table());
    let lines = rows.iter().map(|row| Vec::from_iter(columns.iter().map(|column| &*row[*column])).join(","));
    [columns.join(",")].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_last_line_that_is_cut_inside_a_size_is_left_out() {
    for size in ["m", "n", "k"] {
        let table = ending_in(size);
        let dir = Dir::with("whole.csv", &table);
        dir.ok(&format!("audit whole.csv {GEMM}")).prints(&["of 24 rows"]);
        for lost in 1..=4 {
            dir.write("cut.csv", &table[..table.len() - lost]);
            dir.expect(3, &format!("audit cut.csv {GEMM}")).says(&["line 25"]).prints(&["of 23 rows"]);
        }
    }
}

#[test]
fn a_whole_last_line_reads_in_any_order_of_the_rows() {
    let table = ending_in("m");
    let lines: Vec<&str> = table.lines().collect();
    for last in 1..lines.len() {
        let mut moved = lines.clone();
        moved[last..].rotate_left(1);
        let audited = Dir::with("t.csv", moved.join("\n")).ok(&format!("audit t.csv {GEMM} --json")).json();
        assert_eq!(audited["models"][0]["rows"], lines.len() - 1);
    }
}

#[test]
fn a_last_line_that_is_cut_inside_a_category_is_left_out() {
    let table = scan_table("latency,mode", |_, ms| vec![format!("{ms},eager"), format!("{},graph", ms / 2.0)]);
    Dir::with("t.csv", &table[..table.len() - 3]).expect(3, "audit t.csv").says(&["line 73", "`gra`"]);
}

#[test]
fn renamed_columns_give_the_same_model() {
    let dir = Dir::with("plain.csv", gemms());
    dir.write("other.csv", gemms().replace("m,n,k,latency", "Tokens,k,n,took"));
    dir.ok(&format!("train plain.csv {GEMM} -o plain"));
    let rename = "--rename tokens=m --rename k=n --rename n=k";
    dir.ok(&format!("train other.csv {GEMM} {rename} --rename took=latency -o other"));
    assert_eq!(dir.files("other"), dir.files("plain"));
    let answers = dir.ok(&format!("predict other.csv --models plain {rename}")).rows();
    assert!(answers.iter().all(|row| row["predicted_latency"].parse::<f64>() == row["took"].parse()));

    dir.expect(1, &format!("train other.csv {GEMM} --rename tokns=m -o m")).says(&["`tokns`", "--rename", "tokens"]);
    dir.expect(1, &format!("train other.csv {GEMM} --rename tokens=n -o m")).says(&["two columns the name `n`"]);
}

#[test]
fn a_renamed_target_keeps_its_unit_and_prints_no_float_noise() {
    let rows = (1..30).map(|rows| format!("{rows},{:.1}\n", 50.0 + 0.4 * f64::from(rows)));
    let dir = Dir::with("t.csv", "rows,took_us\n".to_owned() + &rows.collect::<String>());
    dir.ok("train t.csv --rename took_us=latency --device X1 --op scan -o m");
    let answers = dir.ok("predict t.csv --models m").rows();
    assert_eq!(answers[7]["predicted_latency"], "0.0532");
    assert!(answers.iter().all(|row| row["predicted_latency"].len() <= 6));
    assert!(!dir.ok("compare t.csv t.csv --device X1 --op scan --target took_us --json").stdout.contains("0000000"));
}

#[test]
fn a_repeated_name_is_one_column_if_its_cells_are_equal() {
    let dir = Dir::with("once.csv", scan_table("page,latency", |_, ms| vec![format!("16,{ms}")]));
    dir.write("twice.csv", scan_table("page,latency,Page", |_, ms| vec![format!("16,{ms},16.0")]));
    dir.ok("train once.csv -o once");
    dir.ok("train twice.csv -o twice");
    assert_eq!(dir.files("once"), dir.files("twice"));
    assert_eq!(dir.ok("predict twice.csv --models once").rows().len(), 36);
    dir.write("t.csv", scan_table("page,latency,page", |rows, ms| vec![format!("16,{ms},{}", rows.max(16))]));
    dir.expect(1, "train t.csv -o m").says(&["line 7", "`page`", "`16` and `32`"]);
}

#[test]
fn dtype_serves_an_op_with_one_dtype() {
    let table = gemm_table().replace("bfloat16", "fp8");
    let dir = Dir::with("named.csv", &table);
    dir.write("plain.csv", table.replace("gemm_dtype", "dtype"));
    dir.ok("train named.csv -o named");
    dir.ok("train plain.csv -o plain");
    assert_eq!(dir.files("plain"), dir.files("named"));
    assert!(dir.ok("predict plain.csv --models named").warnings().is_empty());
    assert!(dir.ok("predict --models named m=8 n=512 dtype=bf16").rows()[0]["note"].starts_with("unseen_category"));
    // MLA has two, and `dtype` could be either.
    dir.expect(1, &format!("predict {} batch_size=1 isl=8 dtype=fp8", crate::util::MLA)).says(&["`dtype`"]);
}

#[test]
fn one_error_names_all_that_a_table_lacks() {
    let dir = Dir::with("t.csv", gemms().replace("m,n,k,latency", "m,out,in,took"));
    dir.expect(1, "train t.csv -o m").says(&["3 things", "--target", "--device", "--op", "m, out, in, took"]);
    dir.expect(1, "train t.csv -o m --op gemm").says(&["4 things", "--target", "--device", "`n`", "`k`", "--rename"]);
    dir.expect(1, "train t.csv -o m --op gemm --device X1 --target took").says(&["2 things", "`n`", "`k`"]);
}
