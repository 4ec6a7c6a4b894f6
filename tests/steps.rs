//! Engine steps from a config and its kernels.

use crate::util::{Dir, Ran, assert_near, gemm_ms, gemm_shapes, number, repository, seeded};
use kernelcast::Models;
use kernelcast::deployment::{Config, Deployment, KernelGroup, Options};
use kernelcast_features::step::{Requests, Step};
use rand::Rng;
use std::collections::BTreeSet;

const DEEPSEEK: &str = "--config deepseek-v3.json --device H200 --ep 32 --models builtin";

fn config(name: &str) -> Config {
    Config::open(repository(&format!("examples/configs/{name}.json"))).unwrap()
}

/// With the examples' configs in it.
pub fn dir_of_configs() -> Dir {
    let dir = Dir::new();
    for file in crate::util::files_in(&repository("examples/configs"), "json") {
        dir.write(file.file_name().unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    dir
}

fn from_data_sheet(name: &str, change: impl Fn(&mut Options)) -> Deployment {
    let mut options = Options::new("H200");
    change(&mut options);
    Deployment::new(&Models::from_bytes(Vec::<Vec<u8>>::new()).unwrap(), &config(name), &options).unwrap()
}

/// The figures are those of the models' papers and cards. GPT-OSS counts only one vocabulary matrix as active.
#[test]
fn the_examples_have_the_published_active_parameters() {
    for (name, billions) in [
        ("qwen3-32b", 32.8),
        ("mixtral-8x7b", 12.9),
        ("qwen3-235b-a22b", 22.1),
        ("gpt-oss-120b", 5.13 + 0.58),
        ("deepseek-v3", 37.4),
    ] {
        assert_near(config(name).active_parameters(), 1e9 * billions, 0.005);
    }
}

/// DeepSeek's hardware paper (Zhao et al., 2025) gives 250 GFLOPs a token to train V3 on sequences of 4096, and a
/// forward pass is a third of that. The others follow the usual two FLOPs for each active weight, plus attention.
#[test]
fn the_kernels_of_a_prefill_have_the_published_flops() {
    let usual = |name: &str, vocabulary_weights: f64, attention_width: f64| {
        2.0 * (config(name).active_parameters() - vocabulary_weights) + 4.0 * attention_width * 2048.5
    };
    for (name, flops, tolerance) in [
        ("deepseek-v3", 250e9 / 3.0 - 2.0 * 129_280.0 * 7168.0, 0.02),
        ("llama-3.1-70b", usual("llama-3.1-70b", 2.0 * 128_256.0 * 8192.0, 80.0 * 8192.0), 0.005),
        ("mixtral-8x7b", usual("mixtral-8x7b", 2.0 * 32_000.0 * 4096.0, 32.0 * 4096.0), 0.005),
        ("qwen3-235b-a22b", usual("qwen3-235b-a22b", 2.0 * 151_936.0 * 4096.0, 94.0 * 8192.0), 0.005),
        (
            "gpt-oss-120b",
            usual("gpt-oss-120b", 2.0 * 201_088.0 * 2880.0, 18.0 * 4096.0 * (1.0 + 126.0 / 2048.5)),
            0.005,
        ),
    ] {
        assert_near(from_data_sheet(name, |_| {}).flops(&[4096], &[0]).unwrap() / 4096.0, flops, tolerance);
    }
}

#[test]
fn the_breakdown_adds_up_and_more_work_is_never_surely_faster() {
    let (models, mut random) = (kernelcast::builtin().unwrap(), seeded(1));
    for (name, tp, ep) in
        [("deepseek-v3", 1, 32), ("deepseek-v3.2", 8, 8), ("gpt-oss-120b", 2, 2), ("qwen3-32b", 16, 1)]
    {
        let mut options = Options::new("H200");
        (options.tp, options.ep) = (tp, ep);
        let deployment = Deployment::new(&models, &config(name), &options).unwrap();
        for _ in 0..100 {
            let mut length = |most: f64| most.powf(random.r#gen::<f64>()) as u64;
            let new: Vec<u64> = (0..length(40.0)).map(|index| if index < 2 { length(4000.0) } else { 1 }).collect();
            let cached: Vec<u64> = new.iter().map(|_| length(1e5)).collect();
            let answer = deployment.answer(&new, &cached).unwrap();
            assert_near(answer.breakdown().map(|group| group.latency_ms).sum(), answer.latency_ms, 1e-9);
            assert!(answer.low_ms < answer.latency_ms && answer.latency_ms < answer.high_ms);
            let doubled = deployment.answer(&new.repeat(2), &cached.repeat(2)).unwrap();
            assert!(doubled.high_ms > answer.latency_ms, "{name} {new:?} {cached:?}");
            let has_experts = answer.breakdown().any(|time| time.group == KernelGroup::Experts);
            assert_eq!(has_experts, name != "qwen3-32b");
        }
    }
}

#[test]
fn every_form_of_a_step_gives_one_answer() {
    let dir = dir_of_configs();
    dir.write("lists.csv", "extend_lengths,past_kv_lengths\n1 1,4095 4095\n\"[512, 512]\",\"[100, 100]\"\n");
    dir.write(
        "sums.csv",
        "num_prefill_requests,sum_prefill_tokens,sum_prefill_kv_tokens,num_decode_requests,sum_decode_kv_tokens\n\
         0,0,0,2,8190\n2,1024,200,0,0\n",
    );
    let typed = ["batch_size=2 kv_len=4096", "batch_size=2 isl=512 step=100"];
    let expected = typed.map(|step| dir.ok(&format!("step {step} {DEEPSEEK}")).latency());
    for file in ["lists.csv", "sums.csv"] {
        let answers = dir.ok(&format!("step {file} {DEEPSEEK}")).rows();
        assert_eq!([0, 1].map(|row| number(&answers[row], "predicted_latency")), expected, "{file}");
    }
}

/// Its lines look more like a header with spaces between the names than the real header does.
#[test]
fn long_lists_of_lengths_are_not_taken_for_a_header() {
    let (dir, row) = (dir_of_configs(), format!("{},{}\n", ["1"; 40].join(" "), ["900"; 40].join(" ")));
    dir.write("t.csv", format!("extend_lengths,past_kv_lengths\n{}", row.repeat(5)));
    assert_eq!(dir.ok(&format!("step t.csv {DEEPSEEK}")).rows().len(), 5);
}

#[test]
fn lists_give_a_table_with_throughput_and_each_groups_basis() {
    let rows = dir_of_configs().ok(&format!("step batch_size=1,16 kv_len=1024,4096 {DEEPSEEK}")).rows();
    assert_eq!(rows.len(), 4);
    for row in &rows {
        assert_near(
            number(row, "tokens_per_s_per_gpu"),
            1e3 * number(row, "batch_size") / number(row, "predicted_latency"),
            1e-5,
        );
        assert_eq!((&*row["mlp_basis"], &*row["prefill_attention_ms"]), ("data_sheet", "0"));
        assert!(
            row["decode_attention_basis"] != "data_sheet" && row["note"].contains("data_sheet: for gemm"),
            "{row:?}"
        );
    }
}

#[test]
fn another_gpus_model_stands_in_and_says_so() {
    let dir = dir_of_configs();
    let ask = |device: &str| {
        dir.ok(&format!(
            "step batch_size=16 kv_len=4096 --config deepseek-v3.json --ep 64 --models builtin --device {device}"
        ))
        .rows()
        .remove(0)
    };
    let (on_h200, other) = (ask("H200"), ask("H100"));
    assert!(other["note"].contains("donor: for") && other["decode_attention_basis"] == "transferred", "{other:?}");
    assert!(number(&other, "predicted_latency") > number(&on_h200, "predicted_latency"));
}

#[test]
fn what_cannot_run_is_refused_or_noted() {
    let dir = dir_of_configs();
    dir.write("mamba.json", dir.read("qwen3-32b.json").replace("Qwen3ForCausalLM", "MambaForCausalLM"));
    // As transformers saves the configs of Mamba-2 and its hybrids.
    dir.write("mamba2.json", r#"{"architectures": ["Mamba2ForCausalLM"], "time_step_limit": [0.0, Infinity]}"#);
    dir.write("broken.json", r#"{"limit": [NaN, Infinity;]}"#);
    dir.write("short.json", dir.read("qwen3-32b.json").replace("hidden_size", "width"));
    for (options, words) in [
        ("--config mamba.json", "the architecture MambaForCausalLM is not known"),
        ("--config mamba2.json", "the architecture Mamba2ForCausalLM is not known"),
        ("--config broken.json", "line 1 column 25"),
        ("--config short.json", "short.json: hidden_size is"),
        ("--config none.json", "none.json: cannot be read"),
        ("--config qwen3-32b.json --tp 3", "tp=3 does not divide the 64 attention heads"),
        ("--config qwen3-32b.json --ep 2", "no experts"),
        ("--config qwen3-32b.json --kv-cache-dtype fp7", "kv_cache_dtype is `fp7`"),
    ] {
        dir.expect(1, &format!("step batch_size=1 kv_len=9 --device H100 --models builtin {options}")).says(&[words]);
    }
}

#[test]
fn a_column_that_changes_nothing_is_named() {
    let dir = dir_of_configs();
    dir.write("t.csv", "batch_size,kv_len,cp\n1,9,2\n");
    dir.ok(&format!("step t.csv {DEEPSEEK}")).says(&["does not use: cp"]);
}

#[test]
fn other_names_of_settings_set_them_and_typed_lengths_are_one_step() {
    let (dir, qwen) = (dir_of_configs(), "--config qwen3-32b.json --models builtin");
    dir.write(
        "t.csv",
        "extend_lengths,past_kv_lengths,GPU,tp_size,pipeline_parallel_size\n4000 1 1,0 4200 4300,B200,4,2\n",
    );
    let typed =
        dir.ok(&format!("step extend_lengths=4000,1,1 past_kv_lengths=0,4200,4300 device=B200 tp=4 --pp 2 {qwen}"));
    assert_eq!((typed.rows().len(), typed.latency()), (1, dir.ok(&format!("step t.csv {qwen}")).latency()));
    dir.expect(2, &format!("step batch_size=1 kv_len=9 tp_size=2 --tp 4 --device H200 {qwen}")).says(&["twice"]);
}

/// Made-up public sweeps of GEMMs in three versions, whose times are 1, 2 and 3 units. The second also has attention.
fn with_public_versions() -> Dir {
    let dir = dir_of_configs();
    for (factor, version) in [(1.0, "0.19.0"), (2.0, "0.24.0"), (3.0, "0.25.0")] {
        let key = format!("vLLM,{version},NVIDIA H200");
        let mut table = "framework,version,device,op_name,gemm_dtype,m,n,k,latency\n".to_owned();
        for shape @ [m, n, k] in gemm_shapes(&[1, 16, 256, 4096]) {
            table += &format!("{key},gemm,fp8,{m},{n},{k},{}\n", factor * gemm_ms(shape));
        }
        dir.write(&format!("nvidia/h200_sxm/gemm/vllm/{version}/gemm_perf.txt"), table);
    }
    let header = "framework,version,device,op_name,kv_cache_dtype,num_heads,num_key_value_heads,head_dim,batch_size,isl,step,latency\n";
    let prompts = (4..14).map(|power| {
        format!(
            "vLLM,0.24.0,NVIDIA H200,context_attention,bfloat16,64,8,128,1,{},0,{}\n",
            1 << power,
            0.01 + 4f64.powi(power) * 4e-8
        )
    });
    dir.write(
        "nvidia/h200_sxm/attention/vllm/0.24.0/context_attention_perf.txt",
        header.to_owned() + &prompts.collect::<String>(),
    );
    let scales = (0..13).flat_map(|power| {
        [4096, 32768].map(|k| format!("vLLM,0.24.0,NVIDIA H200,compute_scale,{},{k},0.02\n", 1 << power))
    });
    dir.write(
        "nvidia/h200_sxm/quantize/vllm/0.24.0/computescale_perf.txt",
        "framework,version,device,op_name,m,k,latency\n".to_owned() + &scales.collect::<String>(),
    );
    dir
}

#[test]
fn public_kernels_are_of_one_version_and_are_trained_only_when_they_run() {
    let (dir, decode) = (with_public_versions(), "step batch_size=1 kv_len=9 --config qwen3-32b.json --device H200");
    let ran = dir.ok(&format!("{decode} --weight-dtype fp8"));
    assert_eq!(ran.stderr.matches("training").count(), 1, "{}", ran.stderr);
    let mlp_ms = |ran: &Ran| number(&ran.rows()[0], "mlp_ms");
    assert!(ran.says(&["gemm--vllm--0.24.0"]).rows()[0]["filled_in"].contains("version=0.24.0"));

    let older = dir.ok(&format!("{decode} version=0.20.1 --weight-dtype fp8"));
    assert!(older.rows()[0]["filled_in"].contains("version=0.19.0"));
    assert_near(mlp_ms(&older), mlp_ms(&ran) / 2.0, 0.1);
    dir.expect(1, &format!("{decode} version=latest")).says(&["version is `latest`"]);

    // Each of 64 layers has two GEMMs that need not find a scale.
    assert_near(mlp_ms(&ran) - mlp_ms(&dir.ok(&format!("{decode} --weight-dtype fp8_static"))), 128.0 * 0.02, 0.05);
    let int4 = dir.ok(&format!("{decode} --weight-dtype int4_wo"));
    // It reads half the bytes, and computes at half the rate.
    assert!((0.5..0.8).contains(&(mlp_ms(&int4) / mlp_ms(&ran))));
    let spread = |ran: &Ran| number(&ran.rows()[0], "latency_high") / ran.latency();
    assert!(
        int4.rows()[0]["note"].contains("other_dtype: for gemm, no sweep has int4_wo") && spread(&int4) > spread(&ran)
    );
}

#[test]
fn two_new_tokens_on_a_long_cache_cost_about_as_much_as_one_if_the_host_keeps_up() {
    let deployment = from_data_sheet("qwen3-32b", |options| options.tp = 2);
    let [one, two] = [1, 2].map(|new| deployment.answer(&[new; 32], &[8192; 32]).unwrap().latency_ms);
    assert_near(two, one, 0.2);
}

#[test]
fn a_latency_alone_is_that_of_the_whole_answer_and_has_its_notes() {
    let dir = with_public_versions();
    dir.ok("train nvidia/h200_sxm/gemm/vllm/0.24.0 nvidia/h200_sxm/attention -o own");
    let (mut random, mut seen) = (seeded(3), BTreeSet::new());
    let cases = [("qwen3-32b", "fp8", 0), ("qwen3-32b", "int4_wo", 2), ("qwen3-235b-a22b", "fp8", 0)];
    for (name, dtype, speculative_tokens) in cases {
        let mut options = Options::new("H200");
        (options.tp, options.weight_dtype, options.speculative_tokens) = (2, Some(dtype.into()), speculative_tokens);
        let exact = Deployment::new(&Models::open(dir.path("own")).unwrap(), &config(name), &options).unwrap();
        // The exact one has sums by the time that it is tabulated.
        for is_tabulated in [false, true] {
            let deployment = if is_tabulated { &exact.tabulated().unwrap() } else { &exact };
            for _ in 0..300 {
                let mut step = Step::default();
                for _ in 0..random.gen_range(1..6) {
                    let new = [1.0, 1.0, 300.0, 701.0, 3e5][random.gen_range(0..5)];
                    step.push(Requests { count: 1.0, new, cached: random.gen_range(0..900_000).into() });
                }
                let (answer, mut codes) = (deployment.answer_step(&step).unwrap(), BTreeSet::new());
                assert_eq!(deployment.latency_ms(&step, |code| _ = codes.insert(code)).unwrap(), answer.latency_ms);
                assert_eq!(codes, deployment.worded_notes(&answer).iter().map(|note| note.code).collect());
                seen.extend(codes);
            }
        }
    }
    assert!(seen.is_superset(&["data_sheet", "other_dtype", "out_of_memory", "untested_distance"].into()), "{seen:?}");
}
