//! Loads and saves sketch files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nigh::Sketch;
use nigh::host::{HEADER_LEN, file_len};

use crate::atomic_file;
use crate::input::Input;
use crate::output::note;

/// A Bloom filter's fill is an estimate, so one that is exactly full may seem a little over.
const OVERFULL: f64 = 1.05;

pub(crate) fn load(path: &Path) -> Result<Sketch> {
    let read = || -> Result<Sketch> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        // The header refuses a big file of another sort before all of it is read.
        file.by_ref().take(HEADER_LEN as u64).read_to_end(&mut bytes)?;
        file_len(&bytes)?;
        file.read_to_end(&mut bytes)?;
        Ok(Sketch::from_bytes(&bytes)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn save(path: &Path, sketch: &Sketch) -> Result<()> {
    atomic_file::replace(path, &sketch.to_bytes())
}

/// Stays quiet while the error is near `asked`, since a small filter's fill is a rough estimate.
pub(super) fn warn_if_overfull(sketch: &Sketch, asked: Option<f64>) {
    let summary = sketch.summary();
    let is_worse = |error: &f64| asked.is_none_or(|asked| *error > asked * OVERFULL);
    if let Some(error) = summary.error.filter(|_| summary.fill > Some(OVERFULL)).filter(is_worse) {
        note(format!("the items pass the filter's --capacity, so its error is now {error:.2e}"));
    }
}

/// As [`require_destination`], for a sketch of `input`, which it must not overwrite.
pub(super) fn require_destination_for(input: &Input, path: &Path) -> Result<()> {
    ensure!(!input.includes(path), "cannot write {}: it is one of the inputs", path.display());
    require_destination(path)
}

/// Finds a mistyped destination before the input, which may not come twice, is read.
pub(crate) fn require_destination(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    let has_folder = std::path::absolute(path)?.parent().is_some_and(Path::is_dir);
    ensure!(has_folder, "cannot write {}: its folder does not exist", path.display());
    Ok(())
}
