//! Rows count as repeats only if they agree like repeats.

use crate::util::{Dir, assert_near, data, filtered, normal, number, scan_ms, scan_table, seeded};
use rand::Rng;
use rand::seq::SliceRandom;

/// Names that would be dropped, folded or renamed if names decided, and some that say nothing.
const NAMES: &str = "gpu hardware op tp_size power_limit power run_id std sample_count timeout_ms latency_target \
                     index note basis distance model_id hostname temperature mfu dtype mode x";
const VALUES: [[&str; 2]; 6] =
    [["700", "300"], ["a", "b"], ["0", "1"], ["0.5", "0.25"], ["True", "False"], ["fast", "FAST"]];

fn two_populations(column: &str, values: [&str; 2], ratio: f64, seed: u64) -> String {
    let mut random = seeded(seed);
    let table = scan_table(&format!("{column},latency"), |_, ms| {
        let mut row = |value: &str, ms: f64| format!("{value},{:.6}", ms * (0.01 * normal(&mut random)).exp());
        vec![row(values[0], ms), row(values[1], ratio * ms)]
    });
    let mut lines: Vec<&str> = table.lines().collect();
    lines[1..].shuffle(&mut random);
    lines.join("\n") + "\n"
}

#[test]
fn a_column_of_any_name_keeps_two_populations_apart() {
    let mut random = seeded(7);
    for (seed, column) in (0..).zip(NAMES.split_whitespace()) {
        let values = if column == "dtype" { ["bfloat16", "float16"] } else { *VALUES.choose(&mut random).unwrap() };
        let ratio = random.gen_range(0.2f64..2.0).exp();
        println!("{column}: {values:?}, {ratio} times apart");
        let dir = Dir::with("t.csv", two_populations(column, values, ratio, seed));
        dir.ok("train t.csv -o m");
        for (value, factor) in values.into_iter().zip([1.0, ratio]) {
            let answer = dir.ok(&format!("predict --models m device=X1 rows=700 width=1024 {column}={value}"));
            assert_near(answer.latency(), factor * scan_ms(700, 1024), 0.05);
        }
        dir.ok("evaluate t.csv --models m");

        let merged = dir.ok("train t.csv -o merged --columns rows,width");
        assert!(merged.warnings().iter().any(|line| line.contains(&format!("`{column}`"))), "{merged:?}");
    }
}

#[test]
fn a_column_that_separates_nothing_is_not_needed_and_not_warned_of() {
    for (seed, column) in (0..).zip(["gpu", "power_limit", "run_id", "hostname"]) {
        let dir = Dir::with("t.csv", two_populations(column, ["1", "2"], 1.0, seed));
        for options in ["-o m", "-o chosen --columns rows,width"] {
            assert_eq!(dir.ok(&format!("train t.csv {options}")).warnings(), [""; 0]);
        }
        assert_near(dir.ok("predict --models m rows=700 width=1024").latency(), scan_ms(700, 1024), 0.04);
    }
}

#[test]
fn the_interval_holds_repeats_that_disagree() {
    let dir = Dir::with("t.csv", two_populations("placement", ["near", "far"], 8.0, 1));
    dir.ok("train t.csv -o m --ignore placement").says(&["`placement`", "--ignore"]);
    for rows in [512, 700] {
        let answer = &dir.ok(&format!("predict --models m rows={rows} width=1024")).rows()[0];
        let (fast, slow) = (scan_ms(rows, 1024), 8.0 * scan_ms(rows, 1024));
        assert!(number(answer, "latency_low") < fast && slow < number(answer, "latency_high"), "{answer:?}");
    }
}

#[test]
fn an_ops_label_joins_the_configuration_if_it_separates_rows() {
    // The heads are the whole model's here, so `tp_size` says how many one GPU has.
    let mut table =
        "device,op_name,kernel_source,mla_dtype,kv_cache_dtype,num_heads,batch_size,isl,tp_size,step,latency\n"
            .to_owned();
    let mut expected = Vec::new();
    for row in crate::util::rows(&data("mla-decode-h200")) {
        if row["kernel_source"] == "fa3" && row["batch_size"] == "64" {
            let (tp_size, isl, ms) = (128.0 / number(&row, "num_heads"), &row["isl"], &row["latency"]);
            table += &format!("H200,mla_generation,fa3,bfloat16,bfloat16,128,64,{isl},{tp_size},0,{ms}\n");
            expected.push((format!("tp_size={tp_size} isl={isl}"), number(&row, "latency")));
        }
    }
    let dir = Dir::with("t.csv", table);
    dir.ok("train t.csv -o m");
    for (query, ms) in expected.iter().step_by(9) {
        assert_near(dir.ok(&format!("predict --models m {query}")).latency(), *ms, 0.03);
    }
}

#[test]
fn pooled_files_stay_apart_by_a_column_that_is_constant_in_each() {
    let file =
        |limit: u32, factor: f64| scan_table("power_limit,latency", |_, ms| vec![format!("{limit},{}", factor * ms)]);
    let dir = Dir::with("in/a.csv", file(700, 1.0));
    dir.write("in/b.csv", file(300, 1.6));
    dir.ok("train in --source lab -o m");
    assert_near(
        dir.ok("predict --models m rows=512 width=512 power_limit=300").latency(),
        1.6 * scan_ms(512, 512),
        1e-6,
    );
}

#[test]
fn a_column_separates_rows_even_if_the_faster_value_changes_with_the_size() {
    let factor = |rows: u32| if rows < 64 { 0.6 } else { 1.6 };
    let table = scan_table("commit,latency", |rows, ms| vec![format!("a,{ms}"), format!("b,{}", factor(rows) * ms)]);
    let dir = Dir::with("t.csv", filtered(&table, |row| (16.0..=128.0).contains(&number(row, "rows"))));
    dir.ok("train t.csv -o m");
    assert_near(dir.ok("predict --models m rows=128 width=512 commit=b").latency(), 1.6 * scan_ms(128, 512), 1e-6);
}

#[test]
fn a_size_that_is_left_out_of_random_shapes_is_named() {
    let mut random = seeded(3);
    let mut row = |_| {
        let (rows, width) = (random.gen_range(64..8192), random.gen_range(64..8192));
        format!("X1,scan,{rows},{width},{}\n", scan_ms(rows, width))
    };
    let dir =
        Dir::with("t.csv", format!("device,op,rows,width,latency\n{}", (0..60).map(&mut row).collect::<String>()));
    dir.ok("train t.csv -o m --ignore width").says(&["--ignore leaves out `width`"]);
}

#[test]
fn a_shape_that_is_written_as_text_is_no_id() {
    let row = |index: u32| {
        let (rows, width, batch) = (100 + 37 * index, 64 << (index % 7), 1 + index % 4);
        format!("X1,scan,{rows}x{width},{batch},{}\n", scan_ms(batch * rows, width))
    };
    let dir = Dir::with("t.csv", format!("device,op,shape,batch,latency\n{}", (0..40).map(row).collect::<String>()));
    dir.ok("train t.csv -o m");
    dir.ok("predict --models m shape=128x128 batch=4").says(&["unseen_category"]);
}

#[test]
fn repeats_that_no_column_explains_are_warned_of() {
    let dir = Dir::with("t.csv", scan_table("latency", |_, ms| vec![ms.to_string(), (2.0 * ms).to_string()]));
    dir.ok("train t.csv -o m").says(&["typically 2.00 times apart"]);
}
