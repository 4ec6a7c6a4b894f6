//! The contract of `predict` and `list`: columns, streams and exit status.

use crate::util::{Dir, MLA, data, number, rows};
use std::process::Stdio;

#[test]
fn answers_far_outside_the_grid_and_says_so() {
    let ran = Dir::new().ok(&format!("predict {MLA} batch_size=48 isl=200000"));
    ran.says(&["embedded models"]);
    let header = "device,op_name,kernel_source,num_heads,batch_size,isl,predicted_latency,latency_low,latency_high,\
                  basis,distance,model_id,note";
    assert!(ran.stdout.starts_with(header));
    let row = &ran.rows()[0];
    assert_eq!((&*row["basis"], &*row["distance_axis"]), ("extrapolated", "isl"));
    assert!((number(row, "distance") - 200_000.0 / 4096.0).abs() < 0.001);
    // 2.67 TFLOP of attention cannot take under 2.7 ms, and the measured slope gives under 7.
    assert!((2.7..7.0).contains(&number(row, "predicted_latency")), "{row:?}");
    assert!(row["note"].starts_with("untested_distance: ") && row["filled_in"].contains("version=0.5.10"));
}

#[test]
fn distances_in_several_sizes_multiply() {
    let query = "predict device=H200 op=wideep_mla_decode kernel_source=fa3 num_heads=384 batch_size=16 isl=49152";
    let row = &Dir::new().ok(query).rows()[0];
    assert!(row["distance"] == "9" && row["note"].starts_with("untested_distance: "), "{row:?}");
}

#[test]
fn distance_runs_along_the_querys_own_curve() {
    let answers = Dir::new().ok(&format!("predict {MLA} batch_size=1,64 isl=3000,4096,131072")).rows();
    let column = |name: &str| answers.iter().map(|row| row[name].clone()).collect::<Vec<_>>().join(" ");
    assert_eq!(column("distance"), "1 1 8 1 1 32");
    assert_eq!(column("basis"), "interpolated measured extrapolated interpolated measured extrapolated");
}

#[test]
fn a_sweep_is_answered_with_its_measurements_in_order() {
    let answers = Dir::with("q.csv", data("mla-decode-gb200")).ok("predict q.csv").rows();
    assert_eq!(answers.len(), 1056);
    assert_eq!(answers.len(), rows(&data("mla-decode-gb200")).len());
    assert!(
        answers
            .iter()
            .zip(rows(&data("mla-decode-gb200")))
            .all(|(answer, row)| answer["predicted_latency"] == row["latency"])
    );
}

#[test]
fn a_row_without_an_answer_leaves_the_others_answered() {
    let table = "device,op,kernel_source,num_heads,batch_size,isl\n".to_owned()
        + "H200,wideep_mla_decode,fa3,128,32,4096\nH900,wideep_mla_decode,fa3,128,1,1\nH200,wideep_mla_decode,fa3,128,\
           many,1\n"
        + "H200,wideep_mla_decode,fa3,128,-4,1\nH200,wideep_mla_decode,fa3,128,1,900000\nH200,wideep_mla_decode\n";
    let ran = Dir::with("q.csv", table).expect(3, "predict q.csv --max-distance 4");
    ran.says(&["q.csv, line 3: unknown_device", "NVIDIA H200", "line 4: bad_value: batch_size is `many`"]);
    let notes: Vec<_> = ran
        .rows()
        .iter()
        .map(|row| (row["note"].split(':').next().unwrap().to_owned(), row["predicted_latency"].clone()))
        .collect();
    let expected = [
        ("", "0.1645"),
        ("unknown_device", ""),
        ("bad_value", ""),
        ("bad_value", ""),
        ("too_far", ""),
        ("field_count", ""),
    ];
    assert_eq!(notes, expected.map(|(code, ms)| (code.to_owned(), ms.to_owned())));
}

#[test]
fn left_out_columns_are_settled_or_listed() {
    let (dir, shape) = (Dir::new(), "num_heads=128 batch_size=32");
    let first = |query: &str| dir.ok(&format!("predict {query}")).rows().remove(0);
    dir.expect(1, &format!("predict device=H200 op_name=mla_generation {shape} isl=4096"))
        .says(&["kernel_source", "fa3, flashinfer"]);
    dir.expect(1, &format!("predict op_name=mla_generation {shape} isl=4096"))
        .says(&["device", "NVIDIA GB200, NVIDIA H200"]);
    dir.expect(1, &format!("predict {MLA} batchsize=1 isl=1")).says(&["no column `batchsize`", "batch_size"]);
    dir.expect(1, &format!("predict {MLA} batch_size=1")).says(&["needs isl"]);
    dir.expect(1, &format!("predict {MLA} mla_dtype=bfloat16 batch_size=1 isl=1 step=99")).says(&["unknown_op_name"]);

    let best =
        first(&format!("device=H200 op=wideep_mla_decode version=latest kernel_source=best {shape} kv_len=4097"));
    assert!(best["predicted_latency"] == "0.1645" && best["filled_in"].ends_with("kernel_source=fa3"));
    let prefill = first("device=H100 op_name=context_mla kv_cache_dtype=bf16 num_heads=16 batch_size=4 isl=4096");
    assert!(
        prefill["filled_in"].contains("kernel_source=vllm_flash_attn_mla")
            && prefill["predicted_latency"].starts_with("0.810")
    );
    assert!(
        first("op_name=moe_generation distribution=uniform moe_ep_size=32 tokens_per_rank=32")["predicted_latency"]
            .starts_with("0.117")
    );
}

#[test]
fn an_unseen_category_gets_a_note_a_warning_and_a_wide_interval() {
    let ran = Dir::new()
        .ok("predict device=H200 op=wideep_mla_decode kernel_source=new num_heads=128 batch_size=32 isl=4096");
    let row = &ran.says(&["warning", "unseen_category: no row has kernel_source=new"]).rows()[0];
    assert!((number(row, "predicted_latency") / 0.168 - 1.0).abs() < 0.15);
    assert!(number(row, "latency_high") > 2.0 * number(row, "predicted_latency"));
}

#[test]
fn a_higher_level_gives_a_wider_interval() {
    let high = |level| {
        number(
            &Dir::new().ok(&format!("predict {MLA} batch_size=48 isl=9000 --level {level}")).rows()[0],
            "latency_high",
        )
    };
    assert!(high("0.5") < high("0.9") && high("0.9") < high("99"));
    assert_eq!(high("90%"), high("0.9"));
}

#[test]
fn explain_shows_the_work_and_the_nearest_rows() {
    let ran = Dir::new().ok(&format!("predict {MLA} batch_size=32 isl=4096 --explain"));
    ran.prints(&["171966464", "36516134912", "4.752e10", "limiting term", "nearest measured rows", "0.1645"]);
}

#[test]
fn every_output_format_holds_the_same_answers() {
    let dir = Dir::new();
    let query = format!("predict {MLA} version=0.5.10 batch_size=32 isl=4096");
    let json = dir.ok(&format!("{query} --format jsonl")).json();
    assert_eq!(
        (&json["version"], &json["isl"], &json["predicted_latency"]),
        (&"0.5.10".into(), &4096.into(), &0.1645.into())
    );
    for name in ["a.parquet", "a.tsv", "a.csv.gz"] {
        dir.ok(&format!("{query} -o {name}"));
        let table = kernelcast_sweep::Table::open(&dir.path(name)).unwrap();
        assert_eq!(
            [table.cell(0, "version"), table.cell(0, "predicted_latency")],
            [Some("0.5.10"), Some("0.1645")],
            "{name}"
        );
    }
}

#[test]
fn a_users_text_cannot_become_a_formula() {
    let ran = Dir::with("q.csv", "label,batch_size,isl\n=1+1,1,1\n-3,1,1\n").ok(&format!("predict q.csv {MLA}"));
    assert_eq!(
        ran.says(&["does not use: label"]).rows().iter().map(|row| &*row["label"]).collect::<Vec<_>>(),
        ["'=1+1", "-3"]
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let dir = Dir::with("q.csv", format!("batch_size,isl\n{}", "3,100\n".repeat(50_000)));
    let mut child = dir
        .command(&format!("predict q.csv {MLA} --models builtin"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn list_help_and_completions() {
    let dir = Dir::new();
    dir.ok("list").prints(&["Leaves out the down-projection", "tokens_per_rank"]);
    assert_eq!(dir.ok("list --json").json()["models"].as_array().unwrap().len(), 5);
    for command in ["", "train", "predict", "evaluate", "list", "audit", "compare", "plan", "export"] {
        dir.ok(&format!("{command} --help")).prints(&["Example"]);
    }
    dir.ok("completions bash").prints(&["--max-distance"]);
    for wrong in ["train", "predict a=1 a=2", "predict isl=200,000", "predict a=1 --level 0"] {
        dir.expect(2, wrong);
    }
}

#[test]
fn a_pair_that_overrides_a_column_says_so_in_every_row() {
    let dir = Dir::with("q.csv", "num_heads,batch_size,isl\n16,32,4096\n");
    let ran = dir.ok(&format!("predict q.csv {MLA}"));
    let answer = ran.says(&["every row is answered for num_heads=128"]).rows().remove(0);
    assert!(answer["predicted_latency"] == "0.1645" && answer["filled_in"].ends_with("; num_heads=128"), "{answer:?}");
}

#[test]
fn a_pair_overrides_its_column_under_any_name() {
    let table = "hardware,op_name,kernel_source,num_heads,batch_size,isl,step\nH200,mla_generation,best,128,8,500,0\n";
    let dir = Dir::with("q.csv", table);
    for pair in ["gpu=GB200", "device=GB200", "Hardware=GB200"] {
        assert!(dir.ok(&format!("predict q.csv {pair}")).rows()[0]["model_id"].contains("gb200"), "{pair}");
    }
    dir.write("long.csv", table.replace(",500,", ",4096,"));
    let overridden = dir.ok("predict q.csv kv_len=4097");
    assert_eq!(overridden.says(&["kv_len=4097"]).latency(), dir.ok("predict long.csv").latency());
}

#[test]
fn a_closed_pipe_loses_no_file() {
    let dir = Dir::new();
    let sizes = (1..=300).map(|size| size.to_string()).collect::<Vec<_>>().join(",");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = dir.command(&format!("predict {MLA} batch_size={sizes} isl=3000 --explain -o out.csv"));
    assert!(command.stdout(writer).output().unwrap().status.success());
    assert_eq!(dir.read("out.csv").lines().count(), 301);
}

#[test]
fn a_damaged_model_stops_only_its_own_queries() {
    let dir = Dir::with("in/old.csv", crate::util::gemm_table());
    dir.write("in/new.csv", crate::util::gemm_table().replace("0.5.10", "0.5.11"));
    dir.ok("train in -o m");
    let name = "m/nvidia-h200--gemm--sglang--0.5.11.kcm";
    let mut flipped = std::fs::read(dir.path(name)).unwrap();
    *flipped.last_mut().unwrap() ^= 1;
    dir.write("m/notes.kcm", "no model");
    dir.write("q.csv", "version,m,n\n0.5.10,3,512\nlatest,3,512\n");
    for contents in [Vec::new(), flipped[..200].to_vec(), flipped] {
        dir.write(name, contents);
        dir.ok("predict --models m version=0.5.10 m=3 n=512").says(&["notes.kcm"]);
        dir.expect(1, "predict --models m version=latest m=3 n=512").says(&["unreadable_model", "0.5.11.kcm"]);
        dir.expect(1, "predict --models m m=3 n=512").says(&["say which version"]);
        let answers = dir.expect(3, "predict q.csv --models m").rows();
        assert!(answers[0]["note"].is_empty() && answers[1]["note"].starts_with("unreadable_model"));
        assert!(!dir.expect(3, "list --models m").says(&["0.5.11.kcm"]).stdout.contains("0.5.11"));
    }
}

#[test]
fn explain_counts_a_collectives_bytes() {
    let rows =
        (8..28).map(|power| format!("H200,all_reduce,half,8,{},{}\n", 1 << power, 0.02 + 1e-8 * f64::from(1 << power)));
    let dir = Dir::with(
        "t.csv",
        format!("device,op_name,nccl_dtype,num_gpus,message_size,latency\n{}", rows.collect::<String>()),
    );
    dir.ok("train t.csv -o m");
    let text = dir.ok("predict message_size=100000000 --models m --explain").stdout;
    assert!(
        text.contains("bytes between GPUs  about 3.500e8, so 34")
            && !text.contains("not counted")
            && !text.contains("FLOPs"),
        "{text}"
    );
}
