//! Writes the list of the public models. Run it when the pinned wheel, an op's columns or the reading of tables changes.
//!
//! ```sh
//! cargo run --release --example list_public -- UNPACKED_WHEEL crates/api/src/public/index.msgpack.gz
//! ```

use kernelcast_api::public::index;
use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [folder, output] = &arguments[..] else { return Err("usage: list_public UNPACKED_WHEEL OUTPUT".into()) };
    let list = index::of_folder(folder)?;
    std::fs::write(output, index::encode(&list))?;
    println!("{} sweeps", list.len());
    Ok(())
}
