//! A user's data sheet for a GPU, as JSON.

use crate::error::{DeviceFileFault, Problem, TableError};
use kernelcast_features::device::DataSheet;
use kernelcast_features::names::value_key;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceFile {
    device: String,
    memory_gb_per_s: f64,
    peak_tflops: BTreeMap<String, f64>,
    link_gb_per_s: Option<f64>,
    network_gb_per_s: Option<f64>,
    multiprocessors: Option<f64>,
    gpus_per_node: Option<u32>,
    memory_gb: Option<f64>,
}

/// The device's name and its sheet.
pub fn read_device_file(path: &Path) -> Result<(String, DataSheet), TableError> {
    let (name, mut text) = (path.display().to_string(), String::new());
    let read = File::open(path)
        .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).take(MAX_BYTES).read_to_string(&mut text));
    read.map_err(|error| Problem::Unreadable(error).in_file(&name))?;
    parse(text.trim_start_matches('\u{feff}')).map_err(|fault| Problem::DeviceFile(fault).in_file(&name))
}

fn parse(text: &str) -> Result<(String, DataSheet), DeviceFileFault> {
    let file: DeviceFile = serde_json::from_str(text)?;
    let (mut float32, mut bfloat16, mut fp8, mut int8, mut fp4) = (None, None, None, None, None);
    for (dtype, &tflops) in &file.peak_tflops {
        let peak: &mut Option<f64> = match value_key("dtype", dtype).as_str() {
            "float32" => &mut float32,
            "bfloat16" => &mut bfloat16,
            "fp8" => &mut fp8,
            "int8" => &mut int8,
            "fp4" | "nvfp4" => &mut fp4,
            _ => return Err(DeviceFileFault::UnknownDtype(dtype.clone())),
        };
        *peak = Some(within(dtype, tflops, 0.5, 1e6)?.max(peak.unwrap_or(0.0)));
    }
    let bfloat16 = bfloat16.or(float32).ok_or(DeviceFileFault::NoWidePeak)?;
    let peaks = [Some(bfloat16), fp8, int8.or(fp8), fp4];
    let typical = DataSheet::TYPICAL;
    let link = file.link_gb_per_s.unwrap_or(typical.link_bytes_per_s / 1e9);
    let network = file.network_gb_per_s.unwrap_or(typical.network_bytes_per_s / 1e9);
    let gpus_per_node = file.gpus_per_node.map_or(typical.gpus_per_node, f64::from);
    let sheet = DataSheet {
        memory_bytes_per_s: 1e9 * within("memory_gb_per_s", file.memory_gb_per_s, 30.0, 1e6)?,
        peak_flops_per_s: peaks.map(|tflops| 1e12 * tflops.unwrap_or(bfloat16)),
        link_bytes_per_s: 1e9 * within("link_gb_per_s", link, 4.0, 1e5)?,
        network_bytes_per_s: 1e9 * within("network_gb_per_s", network, 0.1, 1e5)?,
        multiprocessors: within("multiprocessors", file.multiprocessors.unwrap_or(typical.multiprocessors), 1.0, 1e4)?,
        gpus_per_node: within("gpus_per_node", gpus_per_node, 1.0, 1024.0)?,
        memory_bytes: file.memory_gb.map(|gb| within("memory_gb", gb, 1.0, 4000.0)).transpose()?.map(|gb| 1e9 * gb),
    };
    if file.device.trim().is_empty() {
        return Err(DeviceFileFault::NoName);
    }
    Ok((file.device.trim().to_owned(), sheet))
}

/// The ranges catch a figure in the wrong unit, which would otherwise scale every answer.
fn within(field: &str, value: f64, min: f64, max: f64) -> Result<f64, DeviceFileFault> {
    if (min..=max).contains(&value) {
        return Ok(value);
    }
    Err(DeviceFileFault::OutOfRange { field: field.to_owned(), value, min, max })
}

#[test]
fn reads_rates_and_refuses_the_wrong_unit() {
    let text = r#"{"device": "X1", "memory_gb_per_s": 4800, "peak_tflops": {"BF16": 989, "fp8": 1978}}"#;
    let (name, sheet) = parse(text).unwrap();
    assert_eq!(
        (name.as_str(), sheet.memory_bytes_per_s, sheet.peak_flops_per_s),
        ("X1", 4.8e12, [989e12, 1978e12, 1978e12, 989e12])
    );
    assert_eq!(
        parse(&text.replace("4800", "4.8")).unwrap_err().to_string(),
        "memory_gb_per_s is 4.8, expected 30 to 1000000"
    );
}
