//! Tells whether the cells of a device's column name one GPU or several.

use crate::numbers::is_blank;
use kernelcast_features::device::can_mean;
use kernelcast_features::names::words;

/// Words that say where a GPU is, and not what it is.
const PLACES: [&str; 7] = ["cuda", "gpu", "hip", "rocm", "xpu", "device", "rank"];

/// One name for each kind of GPU. `H200` and `NVIDIA H200` are one, and `cuda:1` is none.
pub(super) fn named<'a>(cells: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    /// Enough to show in a message.
    const MAX_NAMES: usize = 32;
    let mut gpus: Vec<String> = Vec::new();
    for cell in cells.into_iter().filter(|cell| !is_blank(cell) && !is_a_place(cell)) {
        if gpus.len() < MAX_NAMES && !gpus.iter().any(|known| can_mean(known, cell) || can_mean(cell, known)) {
            gpus.push(cell.to_owned());
        }
    }
    gpus
}

fn is_a_place(cell: &str) -> bool {
    // A GPU's index has at most two digits, and a name such as 4090 has more.
    words(cell).iter().all(|word| {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() - stem.len() <= 2 && (stem.is_empty() || PLACES.contains(&stem))
    })
}

#[test]
fn spellings_and_places_name_no_further_gpu() {
    assert_eq!(named(["H200", "NVIDIA H200", "h200_sxm", "cuda:1", "gpu0", "7", ""]), ["H200"]);
    assert_eq!(named(["B200", "GB200", "4090", "3090"]).len(), 4);
}
