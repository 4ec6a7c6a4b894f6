//! The command line.

use clap::{Args, Parser, Subcommand, ValueEnum};
use kernelcast_api::evaluate::Split;
use kernelcast_api::options::{DeploymentOptions, TableOptions, names, pair};
use kernelcast_api::predict::check_distance;
use kernelcast_features::MAX_SIZE;
use kernelcast_predictor::check_level;
use kernelcast_sweep::Format;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

/// Learns how long GPU kernels take, and predicts shapes that nobody measured.
#[derive(Parser)]
#[command(
    name = "kernelcast",
    version,
    after_help = "\
Example:
  kernelcast predict device=H200 op_name=mla_generation kernel_source=fa3 num_heads=128 batch_size=48 isl=200000

Exit status: 0 all done; 1 failed; 2 wrong usage; 3 done, but some rows or models were left out;
4 compare --fail-if-slower found a slower group."
)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
    /// Use this many threads [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train a model for each device and op in the tables
    #[command(
        after_help = "Examples:\n  kernelcast train data -o my-models\n  kernelcast train dense.csv --target time_us --unit us --device RTX4090 --op dense -o my-models"
    )]
    Train(Train),
    /// Predict latencies, each with an interval
    #[command(
        after_help = "Examples:\n  kernelcast predict device=H200 op=wideep_mla_decode kernel_source=best num_heads=128 batch_size=1,8,64 kv_len=65536\n  kernelcast predict queries.csv --models my-models -o answers.csv"
    )]
    Predict(Predict),
    /// Predict a model's whole forward pass from its kernels
    #[command(
        after_help = "Examples:\n  kernelcast step batch_size=1,8,64 kv_len=4096 --config config.json --device H200 --tp 4\n  kernelcast step batch_size=32 kv_len=4096 tp=2,4,8 device=H200,B200 --config config.json --report steps.html\n  kernelcast step steps.csv --config config.json --device H100 --models my-kernels -o answers.csv"
    )]
    Step(Step),
    /// Predict the latency that users see, or find the GPUs and the layout that meet a target
    #[command(
        after_help = "Examples:\n  kernelcast serving isl=4000 osl=500 concurrency=8,32,128 --config config.json --device H200 --tp 4\n  kernelcast serving isl=4000 osl=500 request_rate=20 --config config.json --device H200 --max-ttft 1000 --max-tpot 30 --report plan.html\n  kernelcast serving loads.csv --config config.json --device H200 --tp 4 --measured results/ -o answers.csv"
    )]
    Serving(Serving),
    /// Score models on held-out rows
    #[command(
        after_help = "Examples:\n  kernelcast evaluate data/mla-decode-h200.csv --at isl=131072 --report report.html\n  kernelcast evaluate held-out.csv --models my-models"
    )]
    Evaluate(Evaluate),
    /// Show the models, what they time, and what they were trained on
    #[command(after_help = "Examples:\n  kernelcast list my-models\n  kernelcast list public device=H100 op=gemm")]
    List(List),
    /// Find rows that look wrong, and holes in the grid
    #[command(after_help = "Example:\n  kernelcast audit data/dsa-prefill-h100.csv -o suspects.csv")]
    Audit(Audit),
    /// Show what got slower from one table or folder to another
    #[command(
        after_help = "Example:\n  kernelcast compare data/mla-decode-h200.csv data/mla-decode-gb200.csv --at num_heads=128 --at batch_size=16 --at isl=16384"
    )]
    Compare(Compare),
    /// Choose the configurations that are most worth measuring
    #[command(
        after_help = "Example:\n  kernelcast plan candidates.csv --budget 100 --donors builtin -o to-measure.csv"
    )]
    Plan(Plan),
    /// Write measured and predicted rows as tables that AIConfigurator loads
    #[command(
        after_help = "Example:\n  kernelcast export data/mla-decode-h200.csv --models builtin --extend isl=131072 -o systems"
    )]
    Export(Export),
    /// Show or clear the public sweeps and models that are kept on this machine
    #[command(after_help = "Examples:\n  kernelcast cache\n  kernelcast cache --clear")]
    Cache(Cache),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(kernelcast completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Train {
    /// Files, folders of them, or - for standard input. With none, --donors and a data sheet give zero-shot models
    #[arg(value_name = "TABLE", required_unless_present = "donors")]
    pub tables: Vec<PathBuf>,
    /// The folder to add the models to
    #[arg(short, long, value_name = "MODELS")]
    pub output: PathBuf,
    /// Lean on the same op's models from other devices or versions, or for steps on their kernels' models: a folder,
    /// builtin or public
    #[arg(long, value_name = "MODELS")]
    pub donors: Option<PathBuf>,
    /// Leave out the rows in this table, such as `audit -o` writes
    #[arg(long, value_name = "SUSPECTS")]
    pub exclude: Option<PathBuf>,
    /// Replace a model even if that loses its measured configurations
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub layout: TableOptions,
    #[command(flatten)]
    pub deployment: DeploymentOptions,
}

#[derive(Args)]
pub struct Predict {
    /// A table of queries (- for standard input), or COLUMN=VALUE pairs. A list such as batch_size=1,8
    /// gives every combination. Pairs beside a table apply to all its rows
    #[arg(value_name = "QUERIES", required = true)]
    pub queries: Vec<String>,
    /// A folder of models, builtin or public [default: builtin]
    #[arg(long)]
    pub models: Option<PathBuf>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// csv, tsv, jsonl or parquet [default: by the file's ending, else csv]
    #[arg(long)]
    pub format: Option<Format>,
    /// The share of measurements that the interval should hold
    #[arg(long, default_value = "0.9", value_parser = level)]
    pub level: f64,
    /// Refuse rows that lie more than X times past the data
    #[arg(long, value_name = "X", value_parser = distance)]
    pub max_distance: Option<f64>,
    /// Show each answer's FLOPs, bytes, limiting term and nearest measured rows
    #[arg(long)]
    pub explain: bool,
    /// Give a column of the queries the name that the models know; may be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = names)]
    pub rename: Vec<(String, String)>,
    /// The device of every query
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// The op of every query
    #[arg(long, value_name = "NAME")]
    pub op: Option<String>,
    /// Answer for a GPU with no model from these models and its data sheet: a folder, builtin or public
    #[arg(long, value_name = "MODELS")]
    pub donors: Option<PathBuf>,
    /// The data sheet of such a GPU, as JSON; may be repeated
    #[arg(long, value_name = "FILE")]
    pub device_file: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Step {
    /// A table of steps (- for standard input), or COLUMN=VALUE pairs: batch_size with kv_len for decodes, or with
    /// isl for prefills. A list gives every combination. Settings such as tp=2,4 or version=0.24.0 can be pairs too
    #[arg(value_name = "STEPS", required = true)]
    pub steps: Vec<String>,
    #[command(flatten)]
    pub common: StepOptions,
}

#[derive(Args)]
pub struct Serving {
    /// A table of loads (- for standard input), or COLUMN=VALUE pairs: isl and osl, with concurrency or request_rate.
    /// A list gives every combination. Settings such as tp=2,4 or framework=vllm,sglang can be pairs too
    #[arg(value_name = "LOADS", required = true)]
    pub loads: Vec<String>,
    /// Runs to learn from: tables with ttft_ms and tpot_ms, results of `vllm bench serve` or SGLang's bench_serving, or
    /// folders of them; may be repeated
    #[arg(long, value_name = "RUNS")]
    pub measured: Vec<PathBuf>,
    /// The most for the mean time to the first token. With a target, the layout and the load that were left out are chosen
    #[arg(long, value_name = "MS")]
    pub max_ttft: Option<f64>,
    /// The most for the mean time of each later token
    #[arg(long, value_name = "MS")]
    pub max_tpot: Option<f64>,
    /// The most GPUs of one replica in that search [default: 8]
    #[arg(long, value_name = "N")]
    pub max_gpus: Option<NonZeroU32>,
    #[command(flatten)]
    pub common: StepOptions,
}

#[derive(Args)]
pub struct StepOptions {
    /// The GPU
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// The kernels' models: a folder, builtin or public
    #[arg(long, value_name = "KERNELS", default_value = "public")]
    pub models: PathBuf,
    /// The tokens that are drafted for each request, and that a decode verifies [default: 0]
    #[arg(long, value_name = "N")]
    pub speculative_tokens: Option<u32>,
    /// Also write a self-contained page of charts
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// csv, tsv, jsonl or parquet [default: by the file's ending, else csv]
    #[arg(long)]
    pub format: Option<Format>,
    /// The share of measurements that the interval should hold
    #[arg(long, default_value = "0.9", value_parser = level)]
    pub level: f64,
    /// A GPU's data sheet, as JSON; may be repeated
    #[arg(long, value_name = "FILE")]
    pub device_file: Vec<PathBuf>,
    #[command(flatten)]
    pub deployment: DeploymentOptions,
}

#[derive(Args)]
pub struct Evaluate {
    /// Files, folders of them, or - for standard input
    #[arg(value_name = "TABLE", required = true)]
    pub tables: Vec<PathBuf>,
    /// Score these trained models on the rows [default: train and score on seven splits]
    #[arg(long)]
    pub models: Option<PathBuf>,
    /// Train with these donors, and add the learning curve: error against rows measured
    #[arg(long, value_name = "MODELS")]
    pub donors: Option<PathBuf>,
    /// Only these splits [default: scatter,gap,beyond,shape,sparse,far,batch]
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "models")]
    pub splits: Option<Vec<Split>>,
    /// Answer at this size first, and say what error to expect. Repeat it for more values, or to fix more columns
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
    pub at: Vec<(String, String)>,
    /// Also show the formula alone, and with the network but without the grid
    #[arg(long)]
    pub parts: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write a self-contained page of charts
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Also write each held-out row's file, line and split, to score another tool on the same rows
    #[arg(long, value_name = "FILE")]
    pub held_out: Option<PathBuf>,
    #[command(flatten)]
    pub layout: TableOptions,
    #[command(flatten)]
    pub deployment: DeploymentOptions,
}

#[derive(Args)]
pub struct List {
    /// A folder of models, and COLUMN=VALUE filters such as device=H200, op=gemm or gemm_dtype=fp8
    #[arg(value_name = "MODELS|FILTER")]
    pub filters: Vec<String>,
    /// A folder of models, builtin or public [default: builtin]
    #[arg(long)]
    pub models: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Cache {
    /// Remove the trained models, or all of the cache
    #[arg(long, value_name = "WHAT", num_args = 0..=1, default_missing_value = "models")]
    pub clear: Option<Clear>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Clear {
    /// They are trained again when a query needs them
    Models,
    /// The downloaded sweeps too
    All,
}

#[derive(Args)]
pub struct Audit {
    /// Files, folders of them, or - for standard input
    #[arg(value_name = "TABLE", required = true)]
    pub tables: Vec<PathBuf>,
    /// Write the suspect rows as a table, to measure again or for `train --exclude`
    #[arg(short, long, value_name = "SUSPECTS")]
    pub output: Option<PathBuf>,
    /// Print JSON, with every finding
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub layout: TableOptions,
}

#[derive(Args)]
pub struct Compare {
    #[arg(value_name = "TABLE")]
    pub first: PathBuf,
    #[arg(value_name = "TABLE")]
    pub second: PathBuf,
    /// Compare only the rows with this value, or with one of a list; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
    pub at: Vec<(String, String)>,
    /// Exit with 4 if a finding, a category's value or a whole op is this many times slower. A lone spike passes
    #[arg(long, value_name = "RATIO", value_parser = distance)]
    pub fail_if_slower: Option<f64>,
    /// Also write every pair to this table
    #[arg(short, long, value_name = "PAIRS")]
    pub output: Option<PathBuf>,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Print JSON, with every configuration
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub layout: TableOptions,
}

#[derive(Args)]
pub struct Plan {
    /// A table without latencies, or COLUMN=VALUE,VALUE pairs that span a grid
    #[arg(value_name = "CANDIDATES", required = true)]
    pub candidates: Vec<String>,
    /// How many configurations to choose
    #[arg(long, value_name = "N")]
    pub budget: NonZeroUsize,
    /// The models that training will lean on: a folder, builtin or public
    #[arg(long, value_name = "MODELS")]
    pub donors: Option<PathBuf>,
    /// The models so far: plan the next round where they are least sure
    #[arg(long)]
    pub models: Option<PathBuf>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub layout: TableOptions,
    #[command(flatten)]
    pub deployment: DeploymentOptions,
}

#[derive(Args)]
pub struct Export {
    /// Files, folders of them, or - for standard input
    #[arg(value_name = "TABLE", required = true)]
    pub tables: Vec<PathBuf>,
    /// The models that predict the added rows: a folder, builtin or public
    #[arg(long)]
    pub models: PathBuf,
    /// Add the configurations in this table
    #[arg(long, value_name = "CANDIDATES")]
    pub add: Option<PathBuf>,
    /// Extend every curve along a size, by doublings up to this value; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = size)]
    pub extend: Vec<(String, f64)>,
    /// The systems folder to write into
    #[arg(short, long, value_name = "FOLDER")]
    pub output: PathBuf,
    /// Replace a table there even if that loses its measured configurations
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub layout: TableOptions,
}

impl StepOptions {
    /// Those that were given, under the names of their columns.
    pub fn settings(&self) -> Vec<(String, String)> {
        let mut settings = self.deployment.settings();
        settings.extend(self.device.clone().map(|device| ("device".to_owned(), device)));
        settings.extend(self.speculative_tokens.map(|count| ("speculative_tokens".to_owned(), count.to_string())));
        settings
    }

    pub fn outputs(&self) -> Vec<&Option<PathBuf>> {
        vec![&self.output, &self.report]
    }
}

fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= 4096).ok_or("expected a whole number from 1 to 4096")
}

/// It takes a percentage too.
fn level(text: &str) -> Result<f64, String> {
    let number: f64 = text.trim_end_matches('%').parse().unwrap_or(f64::NAN);
    let share = if number > 1.0 || text.ends_with('%') { (number * 1e4).round() / 1e6 } else { number };
    check_level(share).map_err(|expected| format!("expected {expected}, or a percentage"))
}

fn distance(text: &str) -> Result<f64, String> {
    check_distance(text.parse().unwrap_or(f64::NAN)).map_err(|expected| format!("expected {expected}"))
}

fn size(text: &str) -> Result<(String, f64), &'static str> {
    let (column, value) = pair(text)?;
    let value = value.parse().ok().filter(|value| (1.0..=MAX_SIZE).contains(value));
    Ok((column, value.ok_or("expected a size of at least 1 after the =")?))
}
