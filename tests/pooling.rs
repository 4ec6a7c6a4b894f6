//! Tables of one kernel that are given together.

use crate::util::{Dir, GEMM, TOKENS, gemm_shapes, rows, scan_ms, scan_table, shapes_table};

#[test]
fn tables_that_agree_are_one_sweep() {
    let dir = Dir::with("a.csv", shapes_table(&gemm_shapes(&TOKENS[..6]), 1, |_| 1.0));
    // One spike among the shared shapes is no disagreement.
    dir.write(
        "b.csv",
        shapes_table(&gemm_shapes(&TOKENS[5..]), 2, |shape| if shape == [512, 1024, 1024] { 2.0 } else { 1.0 }),
    );
    let ran = dir.ok(&format!("train a.csv b.csv {GEMM} -o m"));
    assert!(ran.says(&["132 rows"]).warnings().is_empty());
    let answers = dir.ok("predict --models m m=1,8192 n=1024 k=1024").rows();
    assert!(answers.iter().all(|answer| answer["basis"] == "measured"));
}

#[test]
fn tables_that_disagree_stay_apart_unless_they_are_given_one_source() {
    let (shapes, dir) = (gemm_shapes(&TOKENS[..4]), Dir::new());
    dir.write("monday.csv", shapes_table(&shapes, 1, |_| 1.0));
    let changes: [fn([u32; 3]) -> f64; 2] = [|_| 1.12, |[m, ..]| if m == 1 { 3.0 } else { 1.0 }];
    for (index, change) in changes.into_iter().enumerate() {
        dir.write("tuesday.csv", shapes_table(&shapes, 2, change));
        dir.ok(&format!("train monday.csv tuesday.csv {GEMM} -o m{index}")).says(&["source monday, tuesday", "apart"]);
    }
    dir.expect(1, "predict --models m0 m=1 n=1024 k=1024").says(&["source: monday, tuesday"]);
    dir.ok(&format!("train monday.csv tuesday.csv {GEMM} -o pooled --source week")).says(&["96 rows"]);
}

#[test]
fn the_rows_that_plan_asks_for_join_the_first_ones() {
    let dir = Dir::with("first.csv", scan_table("latency", |_, ms| vec![ms.to_string()]));
    dir.ok("train first.csv -o m");
    let grid = "device=X1 op_name=scan rows=3,24,200,1500,6000,20000 width=768,1536,2048,3072,8192,16384";
    dir.ok(&format!("plan {grid} --budget 5 --models m -o next.csv"));
    let mut second = "device,op_name,rows,width,latency\n".to_owned();
    for row in rows(&dir.read("next.csv")) {
        let [rows, width] = ["rows", "width"].map(|size| row[size].parse().unwrap());
        second += &format!("X1,scan,{rows},{width},{}\n", scan_ms(rows, width));
    }
    dir.write("round2.csv", second);
    dir.ok("train first.csv round2.csv -o m").says(&["41 rows", "replaced"]);
    assert!(dir.ok("predict next.csv --models m").rows().iter().all(|answer| answer["basis"] == "measured"));
}

#[test]
fn a_small_table_is_read_with_the_columns_of_a_large_one() {
    let dir = Dir::with("first.csv", scan_table("latency", |_, ms| vec![ms.to_string()]).replace("rows,width", "p,q"));
    let row =
        |index: u32| format!("X1,scan,{},{},{}\n", 5 + 7 * index, 700 - index, scan_ms(5 + 7 * index, 700 - index));
    dir.write("more.csv", "device,op_name,p,q,latency\n".to_owned() + &(0..20).map(row).collect::<String>());
    dir.ok("train first.csv more.csv -o m").says(&["56 rows", "1 trained"]);
}

#[test]
fn the_rows_of_two_gpus_are_never_pooled() {
    let table = scan_table("latency", |_, ms| vec![ms.to_string()]);
    let other =
        table.replace("X1,", "A100,").replace(",512,", ",640,").replace(",1024,", ",768,").replace(",4096,", ",896,");
    let dir = Dir::with("x1.csv", &table);
    dir.write("a100.csv", &other);
    dir.write("both.csv", table.clone() + &other);
    dir.expect(1, "train both.csv --device H200 -o m").says(&["X1, A100", "--device"]);
    dir.ok("train x1.csv a100.csv --device H200 --source all -o m").says(&["several GPUs", "2 trained"]);

    // An index names no other GPU, unless its rows show that it is one.
    dir.write("alike.csv", table.replace("X1,", "cuda:0,") + &table.replace("X1,", "cuda:1,"));
    dir.ok("train alike.csv --device X2 -o m").says(&["72 rows"]);
    let slow = scan_table("latency", |_, ms| vec![(3.0 * ms).to_string()]);
    dir.write("unlike.csv", table.replace("X1,", "cuda:0,") + &slow.replace("X1,", "cuda:1,"));
    dir.expect(1, "train unlike.csv --device X3 -o m").says(&["cuda:0, cuda:1"]);
}
