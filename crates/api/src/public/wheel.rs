//! Fetches the one release of AISimulate whose tables are used. This is kernelcast's only use of the network.
//!
//! pip does the download, so that its index, proxy, certificates and credentials apply. It takes only a wheel, which
//! it doesn't install, so none of the package's code runs.

use super::event::{Event, PublicError};
use super::folder::DOWNLOADS;
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const VERSION: &str = "0.13.0.dev202610270000000085";
/// Its tables are the same on every platform, so all take this one.
pub const NAME: &str = "aisimulate-0.13.0.dev202610270000000085-cp311-abi3-manylinux_2_28_x86_64.whl";
const PLATFORM: [&str; 4] =
    ["--platform=manylinux_2_28_x86_64", "--python-version=3.11", "--implementation=cp", "--abi=abi3"];
const BYTES: u64 = 120_257_616;
/// Of that wheel, and of its twin for ARM, which a user may have fetched.
const SHA256: [&str; 2] = [
    "17dcb3be6687ebc0b6cb76c59fcd3df46212fe9c7247f1169537245002dc76b1",
    "8e40e3294bb264a8f866dc9f9574e9624392e31a4d181ab14d5b0a869a7b9041",
];

/// Runs pip. It stays in the user's folder, where relative paths in pip's settings start, and imports nothing from there.
/// An environment that uv made has no pip, so it takes the one that Python keeps for new environments.
const RUN_PIP: &str = "\
import sys
sys.path = [path for path in sys.path if path]
import glob, importlib.util, os, runpy, sysconfig
if not importlib.util.find_spec('pip'):
    sys.path += glob.glob(os.path.join(sysconfig.get_path('stdlib'), 'ensurepip', '_bundled', 'pip-*.whl'))
    sys.path += glob.glob(os.path.join(sysconfig.get_config_var('WHEEL_PKG_DIR') or os.devnull, 'pip-*.whl'))
runpy.run_module('pip', run_name='__main__', alter_sys=True)";

pub fn check(path: &Path) -> Result<(), PublicError> {
    let mut hasher = Sha256::new();
    File::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher)).map_err(PublicError::in_file(path))?;
    let found = format!("{:x}", hasher.finalize());
    if SHA256.contains(&found.as_str()) {
        Ok(())
    } else {
        Err(PublicError::WrongHash { path: path.to_owned(), found, wheel: NAME })
    }
}

/// The wheel in a cache folder. If it is missing or damaged, it is fetched first.
pub fn cached(
    folder: &Path,
    is_whole: impl Fn(&Path) -> bool,
    python: Option<&Path>,
    tell: fn(Event),
) -> Result<PathBuf, PublicError> {
    let wheel = folder.join(NAME);
    if is_whole(&wheel) {
        return Ok(wheel);
    }
    fs::create_dir_all(folder).map_err(PublicError::in_file(folder))?;
    let lock = File::create(folder.join("lock")).map_err(PublicError::in_file(folder))?;
    if lock.try_lock().is_err() {
        tell(Event::Waiting);
        // Where there are no locks, the worst is a second download.
        let _ = lock.lock();
    }
    if is_whole(&wheel) {
        return Ok(wheel);
    }
    // With the lock, whatever is in there is a killed run's. Its pip may still be running, so this has its own folder.
    let downloads = folder.join(DOWNLOADS);
    let _ = fs::remove_dir_all(&downloads);
    let scratch = fs::create_dir_all(&downloads).and_then(|()| tempfile::tempdir_in(&downloads));
    let scratch = scratch.map_err(PublicError::in_file(&downloads))?;
    tell(Event::Fetching { wheel: NAME, bytes: BYTES, folder });
    download(scratch.path(), python)?;
    check(&scratch.path().join(NAME))?;
    fs::rename(scratch.path().join(NAME), &wheel).map_err(PublicError::in_file(&wheel))?;
    Ok(wheel)
}

fn download(folder: &Path, python: Option<&Path>) -> Result<(), PublicError> {
    let pip = |python: &Path| {
        let mut command = Command::new(python);
        // A download installs nothing, so it needs no virtual environment.
        command.args(["-c", RUN_PIP]).env("PIP_REQUIRE_VIRTUALENV", "false").stdin(Stdio::null());
        command
    };
    let has_pip = |python: &&Path| pip(python).arg("--version").output().is_ok_and(|ran| ran.status.success());
    let python = python.into_iter().chain(["python3", "python"].map(Path::new)).find(has_pip);
    let mut command = pip(python.ok_or(PublicError::NoPip(NAME))?);
    command.args(["download", "--no-deps", "--only-binary=:all:", "--no-cache-dir", "--no-input", "--quiet"]);
    command.args(PLATFORM).arg("--dest").arg(folder).arg(format!("aisimulate=={VERSION}"));
    // A run that is killed then leaves its partial download here, where the next run removes it.
    command.env("TMPDIR", folder);
    let ran = command.output().map_err(PublicError::in_file(folder))?;
    if ran.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ran.stderr);
    // pip lists the versions that it did find. With none, it reached no index that has the package.
    if said.contains("(from versions: ") && !said.contains("(from versions: none)") {
        return Err(PublicError::NotInIndex(VERSION));
    }
    let lines: Vec<&str> =
        said.trim().lines().filter(|line| !line.is_empty() && !line.starts_with("[notice]")).collect();
    Err(PublicError::Download { message: lines[lines.len().saturating_sub(3)..].join("\n"), wheel: NAME })
}
