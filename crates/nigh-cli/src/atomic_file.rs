//! Replaces a file so that an interrupted run leaves the old one whole.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

pub(crate) fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    write(path, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn write(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or pipe, such as /dev/stdout, must be written to and not replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&File::create(path)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    let kept = existing.map(|metadata| metadata.permissions());
    let asked = kept.clone().unwrap_or(Permissions::from_mode(0o666));
    let file = tempfile::Builder::new().prefix(".nigh-").permissions(asked).tempfile_in(folder)?;
    // The umask has narrowed what was asked, which is right only for a new file.
    if let Some(kept) = kept {
        file.as_file().set_permissions(kept)?;
    }
    fill(file.as_file())?;
    file.as_file().sync_all()?;
    file.persist(&target)?;
    File::open(folder)?.sync_all()
}
