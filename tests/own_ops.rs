//! Tables that get other work terms than the generic op's: a user's formula, or an op that knows their kind.

use crate::util::{Dir, number};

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
