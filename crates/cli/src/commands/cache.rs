//! `kernelcast cache`

use crate::arguments::{Cache, Clear};
use crate::exit::{Done, Failure};
use crate::terminal::{print, tell};
use crate::text::table;
use kernelcast_api::Error;
use kernelcast_api::public::{CacheEntry, Contents, cache_entries, cache_folder};

pub fn run(arguments: &Cache) -> Result<Done, Failure> {
    let folder = cache_folder().map_err(Error::from)?;
    let mut kept = Vec::new();
    for entry in cache_entries(&folder).map_err(Error::from)? {
        if arguments.clear.is_some_and(|clear| clear == Clear::All || matches!(entry.contents, Contents::Models { .. }))
        {
            entry.remove().map_err(Error::from)?;
            tell(format_args!("removed {} ({})", described(&entry), megabytes(entry.bytes)));
        } else {
            kept.push(entry);
        }
    }
    if kept.is_empty() {
        print(&format!("{} is empty\n", folder.display()))?;
        return Ok(Done::Wholly);
    }
    let name = |entry: &CacheEntry| entry.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let rows = kept.iter().map(|entry| vec![described(entry), megabytes(entry.bytes), name(entry)]);
    let total = megabytes(kept.iter().map(|entry| entry.bytes).sum());
    let header = ["contents", "size", "name"].map(str::to_owned).to_vec();
    print(&format!("{} holds {total}\n{}", folder.display(), table("  ", header, rows)))?;
    Ok(Done::Wholly)
}

fn described(entry: &CacheEntry) -> String {
    let (release, count) = match &entry.contents {
        Contents::Wheel => return "the public sweeps".to_owned(),
        Contents::PartialDownload => return "an unfinished download".to_owned(),
        Contents::Models { release, count } => (release, count),
    };
    let trained_by = if entry.is_outdated() { "an earlier build".to_owned() } else { format!("release {release}") };
    format!("{count} model{} of {trained_by}", if *count == 1 { "" } else { "s" })
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
