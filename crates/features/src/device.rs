//! Data sheets. They are priors for a fit, never a requirement.

pub use crate::dtype::Peak;
use crate::names::words;

/// Peak rates of one GPU, and its place in a cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DataSheet {
    pub memory_bytes_per_s: f64,
    /// Dense, in the order of [`Peak`]. Where the GPU lacks such units, the work runs at bfloat16's rate.
    pub peak_flops_per_s: [f64; 4],
    /// One way, for one GPU, within a node.
    pub link_bytes_per_s: f64,
    /// The same between nodes.
    pub network_bytes_per_s: f64,
    pub multiprocessors: f64,
    pub gpus_per_node: f64,
    pub memory_bytes: Option<f64>,
}

impl DataSheet {
    /// A guess for a device with no sheet: it only starts the fit.
    pub const TYPICAL: Self =
        Self { memory_bytes: None, ..sheet([3.0, 0.0], [800.0, 1600.0, 1600.0, 1600.0], [400.0, 50.0], [132.0, 8.0]) };

    pub fn flops_per_s(&self, peak: Peak) -> f64 {
        self.peak_flops_per_s[peak as usize - 1]
    }

    /// Whether it computes in four bits, as Blackwell does.
    pub fn has_fp4_units(&self) -> bool {
        self.flops_per_s(Peak::Fp4) > self.flops_per_s(Peak::Fp8)
    }
}

/// In the units of vendors' sheets.
const fn sheet(
    [memory_tb_per_s, memory_gb]: [f64; 2],
    tflops: [f64; 4],
    [link_gb_per_s, network_gb_per_s]: [f64; 2],
    [multiprocessors, gpus_per_node]: [f64; 2],
) -> DataSheet {
    DataSheet {
        memory_bytes_per_s: memory_tb_per_s * 1e12,
        peak_flops_per_s: [tflops[0] * 1e12, tflops[1] * 1e12, tflops[2] * 1e12, tflops[3] * 1e12],
        link_bytes_per_s: link_gb_per_s * 1e9,
        network_bytes_per_s: network_gb_per_s * 1e9,
        multiprocessors,
        gpus_per_node,
        memory_bytes: Some(memory_gb * 1e9),
    }
}

#[derive(Debug, PartialEq)]
pub struct KnownDevice {
    /// AIConfigurator's name for the system.
    pub system: &'static str,
    /// The driver's names for the GPU, the commonest first.
    pub names: &'static [&'static str],
    /// NVIDIA's compute capability, times ten.
    pub sm_version: Option<u16>,
    pub sheet: DataSheet,
}

const fn known(
    system: &'static str,
    sm_version: Option<u16>,
    names: &'static [&'static str],
    sheet: DataSheet,
) -> KnownDevice {
    KnownDevice { system, names, sm_version, sheet }
}

/// Figures are from AIConfigurator's system files, but for the RTX PRO 6000's bandwidth, where that file has
/// the workstation card's. GB200 and GB300 nodes are joined by NVLink. The multiprocessor counts are
/// unverified; they only place the wave steps that a fit may use or ignore.
#[rustfmt::skip]
pub const KNOWN: [KnownDevice; 14] = [
    known("a100_sxm", Some(80), &["NVIDIA A100-SXM4-80GB"],
        sheet([2.039, 85.9], [312.0, 312.0, 624.0, 312.0], [300.0, 25.0], [108.0, 8.0])),
    known("a100_pcie", Some(80), &["NVIDIA A100 80GB PCIe"],
        sheet([1.935, 85.9], [312.0, 312.0, 624.0, 312.0], [32.0, 25.0], [108.0, 8.0])),
    known("a30", Some(80), &["NVIDIA A30"],
        sheet([0.933, 25.8], [165.0, 165.0, 330.0, 165.0], [32.0, 25.0], [56.0, 8.0])),
    known("l4", Some(89), &["NVIDIA L4"],
        sheet([0.3, 25.8], [121.0, 242.0, 242.0, 121.0], [32.0, 25.0], [58.0, 8.0])),
    known("l40s", Some(89), &["NVIDIA L40S"],
        sheet([0.864, 48.3], [362.05, 733.0, 733.0, 362.05], [32.0, 50.0], [142.0, 8.0])),
    known("h100_sxm", Some(90), &["NVIDIA H100 80GB HBM3", "NVIDIA H100"],
        sheet([3.35, 85.9], [989.0, 1978.0, 1978.0, 989.0], [450.0, 50.0], [132.0, 8.0])),
    known("h100_pcie", Some(90), &["NVIDIA H100 PCIe"],
        sheet([2.0, 85.9], [756.5, 1513.0, 1513.0, 756.5], [64.0, 50.0], [114.0, 8.0])),
    known("h200_sxm", Some(90), &["NVIDIA H200"],
        sheet([4.8, 151.4], [989.0, 1978.0, 1978.0, 989.0], [450.0, 50.0], [132.0, 8.0])),
    known("b200_sxm", Some(100), &["NVIDIA B200"],
        sheet([7.7, 193.3], [2250.0, 4500.0, 4500.0, 9000.0], [900.0, 50.0], [148.0, 8.0])),
    known("gb200", Some(100), &["NVIDIA GB200"],
        sheet([8.0, 198.7], [2500.0, 5000.0, 5000.0, 10000.0], [900.0, 900.0], [152.0, 4.0])),
    known("b300_sxm", Some(103), &["NVIDIA B300 SXM6 AC", "NVIDIA B300"],
        sheet([7.75, 288.4], [2250.0, 4500.0, 153.5, 14000.0], [900.0, 100.0], [148.0, 8.0])),
    known("gb300", Some(103), &["NVIDIA GB300"],
        sheet([8.0, 298.0], [2500.0, 5000.0, 165.0, 15000.0], [900.0, 900.0], [152.0, 4.0])),
    known("rtx_pro_6000_server", Some(120), &["NVIDIA RTX PRO 6000 Blackwell Server Edition"],
        sheet([1.597, 102.6], [467.8, 935.6, 935.6, 1871.2], [64.0, 50.0], [188.0, 8.0])),
    known("b60", None, &["Intel(R) Arc(TM) Pro B60 Graphics", "Intel(R) Graphics [0xe211]"],
        sheet([0.456, 25.8], [98.3, 98.3, 197.0, 98.3], [28.4, 50.0], [20.0, 8.0])),
];

/// The device of exactly this name or system. A part of a name is not enough: an `H100 NVL` must
/// not get the sheet of another H100.
pub fn find(name: &str) -> Option<&'static KnownDevice> {
    let bare = |name: &str| words(name).into_iter().filter(|word| word != "nvidia").collect::<Vec<_>>();
    let wanted = bare(name);
    KNOWN.iter().find(|device| device.names.iter().chain([&device.system]).any(|name| bare(name) == wanted))
}

/// Whether what a user typed can mean this device: each of its words is a word of the name.
pub fn can_mean(typed: &str, device: &str) -> bool {
    let (wanted, present) = (words(typed), words(device));
    (!wanted.is_empty() && wanted.iter().all(|word| present.contains(word)))
        || find(typed).is_some_and(|known| find(device) == Some(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_by_whole_words() {
        assert!(can_mean("h200", "NVIDIA H200"));
        assert!(can_mean("h100_sxm", "NVIDIA H100 80GB HBM3"));
        assert!(!can_mean("B200", "NVIDIA GB200"));
        assert!(!can_mean("L4", "NVIDIA L40S"));
        assert!(!can_mean("H100 PCIe", "NVIDIA H100"));
        assert_eq!(find("H200").unwrap().system, "h200_sxm");
        assert!(find("NVIDIA H100 NVL").is_none());
    }
}
