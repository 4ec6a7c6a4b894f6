//! The list of the public models, by which a query selects one before it is trained.

use super::tables::{self, Tables};
use crate::error::Error;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use kernelcast_features::device;
use kernelcast_model::{Listed, format};
use kernelcast_sweep::Place;
use kernelcast_trainer::Trainer;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

/// Of the pinned wheel. `examples/list_public.rs` writes it, since reading all the tables takes minutes.
const OF_WHEEL: &[u8] = include_bytes!("index.msgpack.gz");

/// One entry for each sweep of the wheel's tables. Several may have the same key.
pub fn of_wheel() -> Vec<Listed> {
    decode(OF_WHEEL).unwrap_or_default()
}

/// The same for an unpacked wheel, from its tables.
pub fn of_folder(folder: &Path) -> Result<Vec<Listed>, Error> {
    let data = tables::data_folder(folder);
    of_tables(&Tables::Folder(data.clone()), &tables::list(&data)?)
}

/// Sweeps that are too small to train are left out.
pub(super) fn of_tables(tables: &Tables, names_and_lengths: &[(String, u64)]) -> Result<Vec<Listed>, Error> {
    let trainer = Trainer::default();
    let read = |(name, length): &(String, u64)| -> Result<Vec<Listed>, Error> {
        let sweeps = tables.sweeps(name)?;
        let described = sweeps.iter().filter_map(|sweep| trainer.describe(sweep).ok());
        let listed = |(metadata, variants)| Listed { metadata, variants, table: name.clone(), table_bytes: *length };
        Ok(described.map(listed).collect())
    };
    Ok(names_and_lengths.par_iter().with_max_len(1).map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

/// Gives each model a key of its own. Tables of two kinds get their kind as `source`. A table that was copied into
/// another GPU's folder gives way to the one in its own.
pub(super) fn with_distinct_keys(list: Vec<Listed>) -> Vec<Listed> {
    let kind = |listed: &Listed| Place::of(Path::new(&listed.table)).map_or("", |place| place.kind).to_owned();
    let is_copy = |listed: &Listed| {
        let known = device::find(&listed.metadata.key.device);
        known.is_some_and(|known| !listed.table.starts_with(&format!("data/{}/", known.system)))
    };
    let mut by_id: BTreeMap<String, Vec<Listed>> = BTreeMap::new();
    list.into_iter().for_each(|listed| by_id.entry(listed.metadata.key.id()).or_default().push(listed));
    for sharing in by_id.values_mut() {
        sharing.sort_by_cached_key(|listed| (kind(listed), is_copy(listed), u64::MAX - listed.metadata.rows));
        sharing.dedup_by_key(|listed| kind(listed));
        if sharing.len() > 1 {
            sharing.iter_mut().for_each(|listed| listed.metadata.key.source = kind(listed));
        }
    }
    by_id.into_values().flatten().collect()
}

pub fn encode(list: &[Listed]) -> Vec<u8> {
    let mut packed = Vec::new();
    // Reading from memory cannot fail.
    let _ = GzEncoder::new(&format::encode_list(list)[..], Compression::best()).read_to_end(&mut packed);
    packed
}

/// `None` if it is damaged.
pub(super) fn decode(packed: &[u8]) -> Option<Vec<Listed>> {
    let mut bytes = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut bytes).ok()?;
    format::decode_list(&bytes)
}

#[test]
fn the_wheels_list_is_whole() {
    let list = with_distinct_keys(of_wheel());
    let rows: u64 = list.iter().map(|listed| listed.metadata.rows).sum();
    assert!(list.len() > 1000 && rows > 17_000_000, "{} models of {rows} rows", list.len());
}
