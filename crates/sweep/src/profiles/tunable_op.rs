//! The results of PyTorch's TunableOp, as rows of the op `gemm`. Each has the time of the fastest solution.
//!
//! ```text
//! Validator,PT_VERSION,2.9.0
//! GemmTunableOp_BFloat16_TN,tn_4096_16_1024_ld_1024_1024_4096,Gemm_Hipblaslt_1234,0.0087
//! ```

use super::log::{Line, Log};
use crate::left_out::RowFault;

const COLUMNS: [&str; 11] = [
    "framework",
    "version",
    "op_name",
    "gemm_kind",
    "gemm_dtype",
    "layout",
    "batch_count",
    "m",
    "n",
    "k",
    "latency_ms",
];
/// Follows the kind of GEMM in a row's first field.
const MARK: &str = "TunableOp_";
/// The start of one of PyTorch's names for a type, and our name.
const DTYPES: [(&str, &str); 7] = [
    ("BFloat16", "bfloat16"),
    ("Half", "float16"),
    ("Float8_e5m2", "fp8_e5m2"),
    ("Float8", "fp8"),
    ("Float4", "fp4"),
    ("float", "float32"),
    ("double", "float64"),
];

#[derive(Default)]
pub struct Results {
    version: String,
}

/// Whether these first lines are such a file's.
pub fn recognises(sample: &str) -> bool {
    const LINES_TRIED: usize = 40;
    let is_row =
        |line: &str| matches!(fields(line)[..], [first, shape, ..] if first.contains(MARK) && shape.contains('_'));
    sample.split(['\r', '\n']).take(LINES_TRIED).any(is_row)
}

/// A spreadsheet may have quoted them, and added empty ones.
fn fields(line: &str) -> Vec<&str> {
    let separator = [';', '\t'].into_iter().find(|&separator| line.contains(separator)).unwrap_or(',');
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\u{feff}');
    line.split(separator).map(|field| field.trim_matches(is_padding)).filter(|field| !field.is_empty()).collect()
}

impl Log for Results {
    fn columns(&self) -> &'static [&'static str] {
        &COLUMNS
    }

    fn read(&mut self, line: &str) -> Line {
        match fields(line)[..] {
            ["Validator", "PT_VERSION", version] => {
                self.version = version.to_owned();
                Line::Other
            }
            [] | ["Validator", ..] => Line::Other,
            [first, ..] if first.starts_with('#') || first.starts_with("sep=") => Line::Other,
            // The list of GEMMs that are yet to be tuned has no solutions and no times.
            [signature, shape, ref rest @ ..] => match self.row(signature, shape, rest.get(1).unwrap_or(&"")) {
                Some(cells) => Line::Row(cells),
                None => Line::Broken(RowFault::Unparsed(
                    "expected a GEMM, such as GemmTunableOp_BFloat16_TN,tn_4096_16_1024,Default,0.01".to_owned(),
                )),
            },
            [_] => Line::Broken(RowFault::FieldCount { found: 1, expected: 4 }),
        }
    }
}

impl Results {
    fn row(&self, signature: &str, shape: &str, milliseconds: &str) -> Option<Vec<String>> {
        let (kind, types) = signature.split_once(MARK)?;
        let known = DTYPES.iter().find(|(theirs, _)| types.starts_with(theirs));
        let dtype = known.map_or(types.split('_').next()?, |(_, ours)| ours);
        // BLAS is column-major, so the weight's rows come first, and then the tokens.
        let parts: Vec<&str> = shape.split('_').collect();
        let [layout, n, m, k, ref further @ ..] = parts[..] else { return None };
        let after = |label: &str| further.array_windows().find(|[found, _]| *found == label).map(|[_, value]| *value);
        let kind = if after("rw") == Some("1") { format!("{kind}Rowwise") } else { kind.to_owned() };
        let (batch_count, time) = (after("B").unwrap_or("1"), milliseconds.replace(',', "."));
        let cells = ["PyTorch", &self.version, "gemm", &kind, dtype, layout, batch_count, m, n, k, &time];
        Some(cells.map(str::to_owned).into())
    }
}
