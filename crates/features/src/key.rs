//! What tells one model from another.

use crate::text::fold;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The device, op, framework and version of a sweep. Any but the first two may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub device: String,
    pub op: String,
    pub framework: String,
    pub version: String,
    /// Keeps apart two tables that agree in all the rest.
    pub source: String,
}

impl Key {
    /// A name that is safe as a file name, and the same for keys that differ only in letter case.
    pub fn id(&self) -> String {
        const LONGEST_PART: usize = 44;
        let parts = [&self.device, &self.op, &self.framework, &self.version, &self.source].map(|part| fold(part));
        let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_');
        let slugs = parts.iter().filter(|part| !part.is_empty()).map(|part| {
            let words = part.split(|c| !plain(c)).map(|word| word.trim_matches('.'));
            let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
            if slug.is_empty() { "x".to_owned() } else { slug.chars().take(LONGEST_PART).collect() }
        });
        let id = slugs.collect::<Vec<String>>().join("--");
        // Where the name alone can't give the key back, a hash keeps different keys apart.
        let spelled = parts.join("--");
        let faithful =
            !parts.iter().any(|part| part.contains('-')) && spelled.trim_end_matches('-').replace(' ', "-") == id;
        if faithful { id } else { format!("{id}--{:06x}", fnv(parts.join("\0").as_bytes()) >> 40) }
    }
}

fn fnv(bytes: &[u8]) -> u64 {
    let hash = bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    crate::Random::new(hash).bits()
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(device: &str) -> String {
        Key {
            device: device.into(),
            op: "gemm".into(),
            framework: "SGLang".into(),
            version: "0.5.10".into(),
            ..Key::default()
        }
        .id()
    }

    #[test]
    fn ids_are_safe_and_distinct() {
        assert_eq!(id("NVIDIA H200"), "nvidia-h200--gemm--sglang--0.5.10");
        assert_eq!(id("NVIDIA H200"), id("nvidia  h200"));
        let names = ["a b", "a-b", "a/b", "../a b", "..", "显卡", "显存", &"x".repeat(300), &"x".repeat(301)];
        let ids: std::collections::BTreeSet<String> = names.iter().map(|name| id(name)).collect();
        assert_eq!(ids.len(), names.len());
        assert!(ids.iter().all(|id| !id.contains('/') && !id.starts_with(['.', '-']) && id.len() < 240));
    }
}
