//! What tells one model from another.

use crate::names::fold;
use crate::step::settings::{self, PARALLELISM};
use std::fmt;

/// The device, op, framework and version of a sweep. Any but the first two may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub device: String,
    pub op: String,
    pub framework: String,
    pub version: String,
    /// Keeps apart two tables that agree in all the rest.
    pub source: String,
    /// For engine steps: the LLM, its layout and other [`settings`], as far as they are known.
    pub deployment: Vec<(String, String)>,
}

impl Key {
    /// The columns of a query that select a model, in the order in which they are tried.
    pub const COLUMNS: [&str; 7] = ["model_id", "device", "op", "op_name", "framework", "version", "source"];
    /// Those of them that are parts of a key.
    pub const PARTS: [&str; 5] = ["device", "op", "framework", "version", "source"];

    /// One of [`PARTS`](Self::PARTS) by its name. Empty for any other name.
    pub fn part(&self, column: &str) -> &str {
        match column {
            "device" => &self.device,
            "op" => &self.op,
            "framework" => &self.framework,
            "version" => &self.version,
            "source" => &self.source,
            _ => "",
        }
    }

    /// The value of the setting that a column gives, under any of its names.
    pub fn setting(&self, column: &str) -> Option<&str> {
        let value = |name: &str| self.deployment.iter().find(|(known, _)| known == name).map(|(_, value)| &**value);
        let name = settings::named(column)?;
        value(name).or_else(|| value("tp").filter(|_| PARALLELISM.contains(&name)).map(|_| "1"))
    }

    /// Whether `tp`, `ep` and `pp` say all of its layout. With copies of attention, each GPU has experts of its own.
    pub fn has_plain_layout(&self) -> bool {
        let [tp, ep, _, dp] =
            PARALLELISM.map(|name| self.setting(name).and_then(|count| count.parse().ok()).unwrap_or(1.0));
        dp == 1.0 || ep == 1.0 || tp * dp == ep
    }

    /// Takes in another spelling of the same key. The result is the same whichever came first.
    pub fn merge_spelling(&mut self, other: &Self) {
        let fields = [&mut self.device, &mut self.framework, &mut self.version, &mut self.source];
        for (field, other) in fields.into_iter().zip([&other.device, &other.framework, &other.version, &other.source]) {
            if other < field {
                field.clone_from(other);
            }
        }
    }

    /// A name that is safe as a file name, and the same for keys that differ only in letter case.
    pub fn id(&self) -> String {
        const MAX_PART_CHARS: usize = 44;
        let mut parts = Self::PARTS.map(|column| fold(self.part(column))).to_vec();
        if !self.deployment.is_empty() {
            let spell = |(name, value): &(String, String)| match name.as_str() {
                settings::LLM => fold(value),
                _ if PARALLELISM.contains(&name.as_str()) => format!("{name}{}", fold(value)),
                _ => format!("{name} {}", fold(value)),
            };
            parts.push(self.deployment.iter().map(spell).collect::<Vec<_>>().join(" "));
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_');
        let slugs = parts.iter().filter(|part| !part.is_empty()).map(|part| {
            let words = part.split(|c| !plain(c)).map(|word| word.trim_matches('.'));
            let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
            if slug.is_empty() { "x".to_owned() } else { slug.chars().take(MAX_PART_CHARS).collect() }
        });
        let id = slugs.collect::<Vec<String>>().join("--");
        // Where the name alone can't give the key back, a hash keeps different keys apart.
        let spelled = parts.join("--");
        let faithful =
            !parts.iter().any(|part| part.contains('-')) && spelled.trim_end_matches('-').replace(' ', "-") == id;
        if faithful { id } else { format!("{id}--{:06x}", id_hash(parts.join("\0").as_bytes()) >> 40) }
    }

    /// The key that an id spells, as far as it can be told: punctuation and letter case are lost.
    pub fn of_id(id: &str) -> Option<Self> {
        let is_hash = |part: &str| part.len() == 6 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let spelled = id.rsplit_once("--").filter(|(_, last)| is_hash(last)).map_or(id, |(rest, _)| rest);
        let mut parts = spelled.split("--").map(|part| part.replace('-', " "));
        let (device, op) = (parts.next()?, parts.next()?);
        let [framework, version, source] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        Some(Self { device, op, framework, version, source, deployment: Vec::new() })
    }
}

/// FNV-1a, then the finaliser of SplitMix64. Ids name files and appear in users' queries, so this never changes.
fn id_hash(bytes: &[u8]) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for &byte in bytes {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    hash = hash.wrapping_add(0x9e37_79b9_7f4a_7c15);
    hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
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
