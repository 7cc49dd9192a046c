//! The files that the command line names, with those of its folders.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode;
use walkdir::WalkDir;

use super::rotation::{FileOrder, packed_copy, require_no_packed_copy};
use super::versioned;
use crate::message::note;
use crate::options::{Input, STANDARD_INPUT};

/// What Hive and Spark, Iceberg and DuckDB call the partition of nulls.
const NULL_PARTITIONS: [&[u8]; 3] = [b"__HIVE_DEFAULT_PARTITION__", b"null", b"NULL"];

pub(crate) struct InputFile {
    pub(crate) path: PathBuf,
    pub(crate) is_in_folder: bool,
    /// `None` for a pipe.
    pub(super) len: Option<u64>,
}

pub(crate) fn list(input: &Input) -> Result<Vec<InputFile>> {
    let (mut files, standard) = (Vec::new(), [PathBuf::from(STANDARD_INPUT)]);
    for path in if input.files.is_empty() { &standard[..] } else { &input.files } {
        add(path, &mut files).with_context(|| format!("cannot read {}", path.display()))?;
    }
    if let Some(doubt) =
        packed_copy(&Vec::from_iter(input.files.iter().map(|it| it.to_string_lossy())))
    {
        note(doubt);
    }
    leave_out_aliases(&mut files);
    FileOrder::of(input).sort(&mut files, |file| file.path.to_string_lossy());
    Ok(files)
}

/// A link such as `current` would count its file twice. In another partition, it stands for other rows.
fn leave_out_aliases(files: &mut Vec<InputFile>) {
    let mut first_names = foldhash::HashMap::default();
    files.retain(|file| {
        let Some(target) = file.len.and_then(|_| fs::canonicalize(&file.path).ok()) else {
            return true;
        };
        let key = (target, partitions(file.path.as_os_str().as_bytes()));
        let first = first_names.entry(key).or_insert_with(|| file.path.clone());
        if *first != file.path {
            note(format!(
                "skipped {}, which is the same file as {}",
                file.path.display(),
                first.display()
            ));
        }
        *first == file.path
    });
}

fn add(path: &Path, files: &mut Vec<InputFile>) -> Result<()> {
    let metadata = (path != Path::new(STANDARD_INPUT)).then(|| fs::metadata(path)).transpose()?;
    if !metadata.as_ref().is_some_and(fs::Metadata::is_dir) {
        let len = metadata.filter(fs::Metadata::is_file).map(|metadata| metadata.len());
        files.push(InputFile { path: path.into(), is_in_folder: false, len });
        return Ok(());
    }
    fs::canonicalize(path)?.ancestors().skip(1).try_for_each(versioned::require_plain)?;
    let (before, walk) = (files.len(), WalkDir::new(path).follow_links(true).sort_by_file_name());
    let is_wanted =
        |it: &walkdir::DirEntry| it.depth() == 0 || !is_hidden(it.file_name().as_bytes());
    for entry in walk.into_iter().filter_entry(is_wanted) {
        let path = entry?.into_path();
        let metadata = fs::metadata(&path)?;
        if metadata.is_dir() {
            versioned::require_plain(&path)?;
        } else if metadata.is_file() {
            files.push(InputFile { path, is_in_folder: true, len: Some(metadata.len()) });
        }
    }
    ensure!(files.len() > before, "the folder has no files, other than hidden ones");
    require_no_packed_copy(&Vec::from_iter(
        files[before..].iter().map(|it| it.path.to_string_lossy()),
    ))
}

/// Such as `.DS_Store`, `_SUCCESS` and `_temporary`.
pub(super) fn is_hidden(name: &[u8]) -> bool {
    name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'='))
}

/// The names and values of the folders in `path` that are written as `day=2026-01-02`. That of
/// the nulls has the value [`NULL`](nigh::items::NULL).
pub(super) fn partitions(path: &[u8]) -> Vec<(String, Vec<u8>)> {
    let partition = |folder: &[u8]| {
        let (name, value) = folder.split_at(memchr::memchr(b'=', folder).filter(|at| *at > 0)?);
        let value =
            if NULL_PARTITIONS.contains(&&value[1..]) { nigh::items::NULL } else { &value[1..] };
        Some((percent_decode(name).decode_utf8_lossy().into(), percent_decode(value).collect()))
    };
    let mut folders = path.split(|byte| *byte == b'/');
    folders.next_back();
    folders.filter_map(partition).collect()
}
