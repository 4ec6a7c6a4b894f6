//! Lists the files in models/ for the command to embed.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=models");
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("models");
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<PathBuf>>>()?;
    files.retain(|path| path.extension().is_some_and(|ending| ending == "kcm"));
    files.sort();
    let includes: String = files.iter().map(|path| format!("include_bytes!({path:?}).as_slice(),")).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("builtin.rs"), format!("&[{includes}]"))?)
}
