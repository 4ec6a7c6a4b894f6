//! A fresh folder for each test, and the real command run in it.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const MLA: &str = "device=H200 op_name=mla_generation kernel_source=fa3 num_heads=128";

pub type Row = BTreeMap<String, String>;

pub struct Dir(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub arguments: String,
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn seeded(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn normal(random: &mut ChaCha8Rng) -> f64 {
    random.sample(rand_distr::StandardNormal)
}

/// The files of a folder that have this ending, in order.
pub fn files_in(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = paths.filter(|path| path.extension().is_some_and(|found| found == ending)).collect();
    files.sort();
    files
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn data(table: &str) -> String {
    fs::read_to_string(repository(&format!("data/{table}.csv"))).unwrap()
}

/// A table with only the rows that `keep` accepts.
pub fn filtered(table: &str, mut keep: impl FnMut(&Row) -> bool) -> String {
    let lines = table.lines().skip(1).zip(rows(table)).filter(|(_, row)| keep(row)).map(|(line, _)| line);
    table.lines().take(1).chain(lines).map(|line| format!("{line}\n")).collect()
}

/// A small GEMM sweep: a floor, then a slope.
pub fn gemm_table() -> String {
    let shapes = [512, 1024].into_iter().flat_map(|n| (0..12).map(move |power| (1 << power, n)));
    let rows = shapes.map(|(m, n)| {
        format!("SGLang,0.5.10,NVIDIA H200,gemm,bfloat16,{m},{n},4096,{:.6}\n", 0.005 + 1.3e-8 * f64::from(m * n))
    });
    format!("framework,version,device,op_name,gemm_dtype,m,n,k,latency\n{}", rows.collect::<String>())
}

/// The options for a table of `m`, `n`, `k` and `latency` alone.
pub const GEMM: &str = "--device H200 --op gemm --set gemm_dtype=bfloat16";

/// A made-up GEMM, bound by its arithmetic or by its weights, in milliseconds.
pub fn gemm_ms([m, n, k]: [u32; 3]) -> f64 {
    let weights = f64::from(n) * f64::from(k);
    0.004 + (2.0 * f64::from(m) * weights / 6e11).max(2.0 * weights / 3e9)
}

/// Each of these `m` with twelve weights.
pub fn gemm_shapes(tokens: &[u32]) -> Vec<[u32; 3]> {
    let weights = |m| [1024, 2048, 4096, 8192].into_iter().flat_map(move |n| [1024, 2048, 4096].map(|k| [m, n, k]));
    tokens.iter().copied().flat_map(weights).collect()
}

pub const TOKENS: [u32; 10] = [1, 16, 64, 128, 256, 512, 1024, 2048, 4096, 8192];

/// A table of that GEMM, with 1% of noise. `factor` changes a shape's latency.
pub fn shapes_table(shapes: &[[u32; 3]], seed: u64, factor: impl Fn([u32; 3]) -> f64) -> String {
    let (mut table, mut random) = ("m,n,k,latency\n".to_owned(), seeded(seed));
    for &shape @ [m, n, k] in shapes {
        table += &format!("{m},{n},{k},{:.5e}\n", gemm_ms(shape) * factor(shape) * (0.01 * normal(&mut random)).exp());
    }
    table
}

/// The latency of a made-up kernel, in milliseconds.
pub fn scan_ms(rows: u32, width: u32) -> f64 {
    0.01 + 2e-7 * f64::from(rows) * f64::from(width)
}

/// A sweep of that kernel. `cells` gives the further cells of a shape's rows, from its latency.
pub fn scan_table(headers: &str, mut cells: impl FnMut(u32, f64) -> Vec<String>) -> String {
    let mut table = format!("device,op_name,rows,width,{headers}\n");
    for width in [512, 1024, 4096] {
        for rows in (0..12).map(|power| 1 << power) {
            for cells in cells(rows, scan_ms(rows, width)) {
                table += &format!("X1,scan,{rows},{width},{cells}\n");
            }
        }
    }
    table
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "found {found}, expected {expected}");
}

pub fn rows(table: &str) -> Vec<Row> {
    csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} in {row:?}"))
}

/// The mean error and the coverage of answers that carry their `latency`, as shares.
pub fn score(answers: &[Row]) -> (f64, f64) {
    let error = |row: &Row| (number(row, "predicted_latency") / number(row, "latency") - 1.0).abs();
    let covered =
        |row: &&Row| (number(row, "latency_low")..=number(row, "latency_high")).contains(&number(row, "latency"));
    assert!(!answers.is_empty());
    let count = answers.len() as f64;
    (answers.iter().map(error).sum::<f64>() / count, answers.iter().filter(covered).count() as f64 / count)
}

impl Dir {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let dir = Self::new();
        dir.write(name, contents);
        dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file of a folder, by name.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    /// Arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernelcast"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        // No test may fetch the public sweeps, or touch the user's cache. Tables in `nvidia` stand for them.
        command.env("XDG_CACHE_HOME", self.path("cache")).env("PATH", self.path("bin")).env_remove("KERNELCAST_PUBLIC");
        if self.path("nvidia").exists() {
            command.env("KERNELCAST_PUBLIC", self.path("nvidia"));
        }
        command
    }

    /// Runs the command, which must end with this status.
    #[track_caller]
    pub fn expect(&self, status: i32, arguments: &str) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran = Ran {
            arguments: arguments.to_owned(),
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(
            ran.status == status && !ran.stderr.contains("panicked"),
            "{}: status {}\n{}\n{}",
            ran.arguments,
            ran.status,
            ran.stdout,
            ran.stderr
        );
        ran
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Ran {
        self.expect(0, arguments)
    }
}

impl Ran {
    /// There must be some, or a check of them all could not fail.
    #[track_caller]
    pub fn rows(&self) -> Vec<Row> {
        let found = rows(&self.stdout);
        assert!(!found.is_empty(), "{}: no rows", self.arguments);
        found
    }

    /// The first answer.
    pub fn latency(&self) -> f64 {
        number(&self.rows()[0], "predicted_latency")
    }

    /// The lines of standard error that are warnings.
    pub fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("warning")).collect()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Checks that standard error says each of these.
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        self.has(&self.stderr, parts)
    }

    #[track_caller]
    pub fn prints(&self, parts: &[&str]) -> &Self {
        self.has(&self.stdout, parts)
    }

    #[track_caller]
    fn has(&self, stream: &str, parts: &[&str]) -> &Self {
        assert!(parts.iter().all(|part| stream.contains(part)), "{}: expected {parts:?} in\n{stream}", self.arguments);
        self
    }
}
