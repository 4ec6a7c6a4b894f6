//! A user's data sheet for a GPU, as JSON.

use crate::error::{Problem, TableError};
use kernelcast_features::device::DataSheet;
use kernelcast_features::text::level_key;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

const MOST_BYTES: u64 = 1 << 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceFile {
    device: String,
    memory_gb_per_s: f64,
    peak_tflops: BTreeMap<String, f64>,
    link_gb_per_s: Option<f64>,
    multiprocessors: Option<f64>,
}

/// The device's name and its sheet.
pub fn read_device_file(path: &Path) -> Result<(String, DataSheet), TableError> {
    let (name, mut text) = (path.display().to_string(), String::new());
    let read = File::open(path)
        .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).take(MOST_BYTES).read_to_string(&mut text));
    read.map_err(|error| Problem::Unreadable(error).in_file(&name))?;
    parse(text.trim_start_matches('\u{feff}')).map_err(|why| Problem::DeviceFile(why).in_file(&name))
}

fn parse(text: &str) -> Result<(String, DataSheet), String> {
    let file: DeviceFile = serde_json::from_str(text).map_err(|error| error.to_string())?;
    // The ranges catch a figure in the wrong unit, which would otherwise scale every answer.
    let within = |field: &str, value: f64, range: RangeInclusive<f64>| match range.contains(&value) {
        true => Ok(value),
        false => Err(format!("{field} is {value}, expected {} to {}", range.start(), range.end())),
    };
    let mut peaks = [None; 4];
    for (dtype, &tflops) in &file.peak_tflops {
        let slot = match level_key("dtype", dtype).as_str() {
            "float32" => 0,
            "bfloat16" => 1,
            "fp8" | "int8" => 2,
            "fp4" | "nvfp4" => 3,
            _ => return Err(format!("peak_tflops has `{dtype}`, expected float32, bfloat16, fp8, int8 or fp4")),
        };
        peaks[slot] = Some(within(dtype, tflops, 0.5..=1e6)?.max(peaks[slot].unwrap_or(0.0)));
    }
    let wide = peaks[1].or(peaks[0]).ok_or("peak_tflops needs bfloat16 or float32")?;
    let narrow = peaks[2].unwrap_or(wide);
    let typical = DataSheet::TYPICAL;
    let sheet = DataSheet {
        memory_bytes_per_s: 1e9 * within("memory_gb_per_s", file.memory_gb_per_s, 30.0..=1e6)?,
        flops_per_s: [wide, narrow, peaks[3].unwrap_or(narrow)].map(|tflops| tflops * 1e12),
        link_bytes_per_s: 1e9
            * within("link_gb_per_s", file.link_gb_per_s.unwrap_or(typical.link_bytes_per_s / 1e9), 4.0..=1e5)?,
        multiprocessors: within("multiprocessors", file.multiprocessors.unwrap_or(typical.multiprocessors), 1.0..=1e4)?,
    };
    if file.device.trim().is_empty() {
        Err("device is empty".to_owned())
    } else {
        Ok((file.device.trim().to_owned(), sheet))
    }
}

#[test]
fn reads_rates_and_refuses_the_wrong_unit() {
    let text = r#"{"device": "X1", "memory_gb_per_s": 4800, "peak_tflops": {"BF16": 989, "fp8": 1978}}"#;
    let (name, sheet) = parse(text).unwrap();
    assert_eq!(
        (name.as_str(), sheet.memory_bytes_per_s, sheet.flops_per_s),
        ("X1", 4.8e12, [989e12, 1978e12, 1978e12])
    );
    assert_eq!(parse(&text.replace("4800", "4.8")).unwrap_err(), "memory_gb_per_s is 4.8, expected 30 to 1000000");
}
