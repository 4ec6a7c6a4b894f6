//! Where a table's work terms come from: its rows, a user's formula, or an op that knows its kind.

use crate::util::{Dir, TOKENS, assert_near, gemm_shapes, number, scan_ms, scan_table, score, shapes_table};

/// A projection that takes 20 µs to read its weights, and is bound by arithmetic from about 250 tokens on.
fn latency_ms(tokens: f64) -> f64 {
    0.004 + (2.0 * tokens * 4096.0 * 8192.0 / 700e9).max(0.02)
}

fn flat_start() -> String {
    let rows = (1..=64).map(|tokens| format!("H200,up,{tokens},{}\n", latency_ms(tokens.into())));
    format!("device,op,tokens,latency\n{}", rows.collect::<String>())
}

#[test]
fn a_formula_gives_the_slope_that_flat_rows_hide() {
    let dir = Dir::with("t.csv", flat_start());
    dir.ok("train t.csv -o m --flops 2*tokens*4096*8192 --bytes 2*4096*8192");
    let answer = &dir.ok("predict --models m tokens=8192").rows()[0];
    let truth = latency_ms(8192.0);
    assert!((number(answer, "latency_low")..number(answer, "latency_high")).contains(&truth), "{answer:?}");
    assert!(number(answer, "predicted_latency") > truth / 1.5, "{answer:?}");
    dir.ok("predict --models m tokens=100 --explain").prints(&["2*tokens*4096*8192", "6710886400"]);
    // Another formula is another model.
    dir.ok("train t.csv -o m --flops 3*tokens").says(&["1 trained"]);
}

#[test]
fn a_mistake_in_a_formula_is_pointed_at() {
    let dir = Dir::with("t.csv", flat_start());
    dir.expect(2, "train t.csv -o m --flops 2*(tokens").says(&["--flops: expected `)`\n  2*(tokens\n           ^"]);
    dir.expect(1, "train t.csv -o m --bytes 2*token").says(&["t.csv", "--bytes: no numeric column `token`", "tokens"]);
    dir.expect(1, "train t.csv -o m --bytes 1/(tokens-1)").says(&["t.csv, line 2", "1/(tokens-1) is inf"]);
    dir.expect(1, "train t.csv -o m --bytes 9-tokens").says(&["line 11", "is -1"]);
}

fn convolutions() -> String {
    let mut table =
        "device,op_name,kernel_source,phase,model_name,d_model,nheads,head_dim,n_groups,d_state,batch_size,\
                     seq_len,num_tokens,latency\n"
            .to_owned();
    for (model, heads) in [("small", 16), ("large", 64)] {
        for (batch, length) in [1, 4].into_iter().flat_map(|batch| (4..12).map(move |power| (batch, 1 << power))) {
            let ms = 0.005 + 1.4e-9 * f64::from(batch * length * (64 * heads + 2048));
            let sizes = format!("{},{heads},64,8,128,{batch},{length},{}", 64 * heads, batch * length);
            table += &format!("H200,mamba2,causal_conv1d_fn,context,{model},{sizes},{ms}\n");
        }
    }
    table
}

#[test]
fn a_column_that_follows_from_others_may_be_given_or_left_out() {
    let dir = Dir::with("t.csv", convolutions());
    dir.ok("train t.csv -o m");
    let models = kernelcast::Models::open(dir.path("m")).unwrap();
    let with =
        models.prepare(&[("model_name", "large"), ("d_model", "4096")], &["batch_size", "num_tokens", "seq_len"]);
    let without = models.prepare(&[("model_name", "large")], &["batch_size", "seq_len"]);
    let answer = without.unwrap().answer(&[4.0, 32_768.0]).unwrap();
    assert_eq!(with.unwrap().answer(&[4.0, 131_072.0, 32_768.0]), Ok(answer));
    assert!((answer.latency_ms / (0.005 + 1.4e-9 * 131_072.0 * 6144.0) - 1.0).abs() < 0.1, "{answer:?}");
}

#[test]
fn a_table_that_only_shares_an_ops_name_is_refused_with_the_way_out() {
    let dir = Dir::with("t.csv", flat_start().replace(",up,", ",pre,"));
    dir.expect(1, "train t.csv -o m").says(&["op pre needs it", "--rename", "--op"]);
    dir.ok("train t.csv --op my_pre -o m");
    assert_eq!(dir.ok("predict --models m op=my_pre tokens=8").rows()[0]["basis"], "measured");
}

/// Attention over at most 512 tokens, whose cost goes by the heads for each KV head, and a scan of all tokens.
fn capped_attention_ms(batch: f64, heads: f64, kv_heads: f64, tokens: f64) -> f64 {
    0.005 + 4e-6 * batch * heads / kv_heads * tokens.min(512.0) + 2e-7 * batch * tokens
}

fn capped_attention(powers: std::ops::Range<i32>) -> String {
    let mut table = "a,b,c,d,latency\n".to_owned();
    for (heads, kv_heads) in [(8.0, 1.0), (8.0, 4.0), (32.0, 1.0), (32.0, 8.0), (64.0, 4.0)] {
        for (batch, power) in
            [1.0, 4.0, 16.0].into_iter().flat_map(|batch| powers.clone().map(move |power| (batch, power)))
        {
            let tokens = 2f64.powi(power);
            table += &format!(
                "{batch},{heads},{kv_heads},{tokens},{}\n",
                capped_attention_ms(batch, heads, kv_heads, tokens)
            );
        }
    }
    table
}

#[test]
fn a_ratio_and_a_limit_are_learned_and_printed_as_options_that_train() {
    let dir = Dir::with("t.csv", capped_attention(2..14));
    dir.write("learned.csv", capped_attention(16..18));
    // A user's terms are expected to overlap, where these add up, so they are held to the next doubling.
    dir.write("typed.csv", capped_attention(14..15));
    let ran = dir.ok("train t.csv --device H200 --op mine -o learned");
    ran.says(&["*a*b*min(d,512)/c'", "*a*d'"]);
    let printed: Vec<&str> = ran.stderr.lines().filter(|line| line.starts_with("    --")).collect();
    dir.ok(&format!("train t.csv --device H200 --op mine -o typed {}", printed.concat().replace('\'', "")));
    let (error, coverage) = score(&dir.ok("predict learned.csv --models learned").rows());
    assert!(error < 0.08 && coverage > 0.9, "{error} {coverage}");
    assert!(score(&dir.ok("predict typed.csv --models typed").rows()).0 < 0.04);
}

#[test]
fn a_product_of_two_sizes_needs_no_term_of_its_own() {
    let table = scan_table("elements,latency", |rows, ms| {
        let width = ((ms - 0.01) / 2e-7 / f64::from(rows)).round();
        vec![format!("{},{ms}", f64::from(rows) * width)]
    });
    let dir = Dir::with("t.csv", table.replace("rows", "seq_len"));
    dir.ok("train t.csv --columns seq_len,width,elements -o m");
    let answer = &dir.ok("predict --models m seq_len=8192 width=4096 elements=33554432").rows()[0];
    assert_near(number(answer, "predicted_latency"), scan_ms(8192, 4096), 0.05);
    assert!(!answer["note"].contains("unscaled_size") && number(answer, "latency_high") < 1.3 * scan_ms(8192, 4096));
}

#[test]
fn a_term_that_no_row_shows_is_not_printed_as_learned() {
    let ran = Dir::with("t.csv", flat_start()).ok("train t.csv -o m");
    assert!(!ran.stderr.contains("--bytes"), "{ran:?}");
}

#[test]
fn names_do_not_change_the_learned_terms() {
    let terms = |header: &str| {
        let dir = Dir::with("t.csv", capped_attention(2..14).replace("a,b,c,d", header));
        dir.ok("train t.csv --device H200 --op mine -o m").stderr.matches("\n    --").count()
    };
    assert_eq!([terms("a,b,c,d"), terms("seq_len,x,y,batch_size")], [2, 2]);
}

#[test]
fn columns_like_an_ops_get_the_options_that_use_it() {
    let table = shapes_table(&gemm_shapes(&TOKENS), 1, |_| 1.0).replace("m,n,k", "tokens,out_features,k");
    let (dir, options) = (Dir::with("t.csv", table), "--op gemm --rename out_features=n --rename tokens=m");
    dir.ok("train t.csv --device H200 --op linear -o m").says(&[options]);
    assert!(!dir.ok(&format!("train t.csv --device H200 {options} -o m")).stderr.contains("--op gemm"));
}
