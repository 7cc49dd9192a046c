//! Finds what is inside a file by its content, through any compression and zip archives.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::decompress::decompressed;
use super::inputs::{InputFile, is_hidden, partitions};
use super::rotation::{FileOrder, require_no_packed_copy};
use super::{Buffered, CUT_OFF, Progress, Reader, unreadable, versioned};
use crate::interrupt::Interruptible;
use crate::options::{COMPRESSED, Input, STANDARD_INPUT};

const MAGIC_BYTES: u64 = 6;
const MAX_DEPTH: usize = 4;
/// An archive with one of these is a spreadsheet or another document.
const OFFICE_MEMBERS: [&str; 2] = ["[Content_Types].xml", "META-INF/manifest.xml"];

pub(crate) enum Content<'a> {
    Text(Reader<'a>),
    Parquet(File),
    ArrowFile(File),
    ArrowStream(Reader<'a>),
}

/// Where some content is from.
#[derive(Clone)]
pub(crate) struct Origin<'a> {
    pub(crate) name: String,
    pub(crate) file: &'a InputFile,
    pub(crate) partitions: Vec<(String, Vec<u8>)>,
    pub(crate) is_pipe: bool,
    pub(crate) is_in_archive: bool,
    /// That of an archive's members.
    order: FileOrder,
}

type Visit<'v> = &'v mut dyn FnMut(&Origin<'_>, Content<'_>) -> Result<()>;

pub(crate) fn each_member(
    file: &InputFile,
    input: &Input,
    progress: &Progress,
    visit: Visit<'_>,
) -> Result<()> {
    let (name, opened) = match file.path == Path::new(STANDARD_INPUT) {
        true => ("standard input".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from)),
        false => (file.path.display().to_string(), File::open(&file.path)),
    };
    let open = || {
        let mut opened = opened?;
        let is_pipe = !opened.metadata()?.is_file();
        let is_whole = !is_pipe && opened.stream_position()? == 0;
        Ok((is_whole.then(|| opened.try_clone()).transpose()?, opened, is_pipe))
    };
    let (seekable, opened, is_pipe) = open().map_err(|error| unreadable(&name, error))?;
    let partitions = partitions(file.path.as_os_str().as_bytes());
    let origin = Origin {
        name,
        file,
        partitions,
        is_pipe,
        is_in_archive: false,
        order: FileOrder::of(input),
    };
    let bytes = progress.counting(Interruptible { file: opened, may_block: is_pipe });
    Layer { origin: &origin, name: &origin.name, depth: 0, seekable }.unpack(Box::new(bytes), visit)
}

struct Layer<'a> {
    origin: &'a Origin<'a>,
    /// Without the extensions of the layers around it.
    name: &'a str,
    depth: usize,
    /// The same bytes, where they lie in a file.
    seekable: Option<File>,
}

impl Layer<'_> {
    fn unpack(self, bytes: Reader<'_>, visit: Visit<'_>) -> Result<()> {
        let (origin, name) = (self.origin, &self.origin.name);
        let unreadable = |error| unreadable(name, error);
        ensure!(
            self.depth <= MAX_DEPTH,
            "cannot read {name}: it is packed more than {MAX_DEPTH} layers deep, which is the limit"
        );
        let (mut bytes, mut magic) = (BufReader::new(bytes), Vec::new());
        // No magic holds a line feed, and a short first line on a live pipe must not wait for more.
        bytes.by_ref().take(MAGIC_BYTES).read_until(b'\n', &mut magic).map_err(unreadable)?;
        let whole = Box::new(Cursor::new(magic.clone()).chain(bytes));
        let (stem, extension) = self.name.rsplit_once('.').unwrap_or((self.name, ""));
        let extension = extension.to_lowercase();
        let is_named_compressed = COMPRESSED.contains(&extension.as_str());
        let whole = match decompressed(whole, &magic, &extension).map_err(unreadable)? {
            Ok(inner) => {
                let name = if is_named_compressed { stem } else { self.name };
                return Layer { origin, name, depth: self.depth + 1, seekable: None }
                    .unpack(inner, visit);
            }
            Err(whole) => whole,
        };
        let content = match magic[..] {
            [b'P', b'A', b'R', b'1', 0x15, ..] => Content::Parquet(self.into_file(whole)?),
            [b'A', b'R', b'R', b'O', b'W', b'1'] => Content::ArrowFile(self.into_file(whole)?),
            [0xFF, 0xFF, 0xFF, 0xFF, ..] => Content::ArrowStream(Box::new(whole)),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => return self.unzip(whole, visit),
            _ if matches!(
                extension.as_str(),
                "parquet" | "arrow" | "feather" | "zip" | "snappy" | "lz4" | "deflate"
            ) =>
            {
                bail!(
                    "cannot read {name}: it does not start as a .{extension} file does, so it is damaged, encrypted or misnamed"
                )
            }
            _ if is_named_compressed
                && magic.len() < MAGIC_BYTES as usize
                && !magic.ends_with(b"\n") =>
            {
                bail!("cannot read {name}: {CUT_OFF}")
            }
            _ => Content::Text(Box::new(whole)),
        };
        visit(origin, content)
    }

    /// These formats keep their index at the end, so a stream goes to a temporary file first.
    fn into_file(self, mut bytes: Buffered<'_>) -> Result<File> {
        let spooled = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut bytes, &mut file).map(|_| file)
        };
        self.seekable.map_or_else(spooled, Ok).map_err(|error| unreadable(&self.origin.name, error))
    }

    fn unzip(self, bytes: Buffered<'_>, visit: Visit<'_>) -> Result<()> {
        let (outer, depth) = (self.origin, self.depth + 1);
        let context = || format!("cannot read {}, a zip archive or a workbook", outer.name);
        let mut archive =
            ZipArchive::new(BufReader::new(self.into_file(bytes)?)).with_context(context)?;
        ensure!(
            !OFFICE_MEMBERS.iter().any(|name| archive.index_for_name(name).is_some()),
            "cannot read {}: it is a workbook or another document: export it as CSV",
            outer.name
        );
        let is_sound = !archive.has_duplicate_names()
            && !archive.has_overlapping_entries().with_context(context)?;
        ensure!(is_sound, "{}: its members overlap, or have the same name", context());
        ensure!(archive.offset() == 0, "{}: it is several joined: name each on its own", context());
        let names = archive.file_names().map(|name| name.map(String::from));
        let mut members = Vec::from_iter(
            names.collect::<Result<Vec<_>, _>>().with_context(context)?.into_iter().zip(0..),
        );
        let plain = members.iter().try_for_each(|(name, _)| versioned::require_plain_member(name));
        plain.with_context(|| format!("cannot read {}", outer.name))?;
        let is_left_out = |part: &str| part != "." && is_hidden(part.as_bytes());
        members.retain(|(name, _)| !name.ends_with('/') && !name.split('/').any(is_left_out));
        members.sort();
        outer.order.sort(&mut members, |(name, _)| name.into());
        require_no_packed_copy(&Vec::from_iter(members.iter().map(|(name, _)| name)))
            .with_context(|| format!("cannot read {}", outer.name))?;
        ensure!(!members.is_empty(), "{}: it has no files, other than hidden ones", context());
        for (member, index) in members {
            let name = format!("{}/{member}", outer.name);
            let bytes = archive.by_index(index).with_context(|| format!("cannot read {name}"))?;
            let partitions = [outer.partitions.clone(), partitions(member.as_bytes())].concat();
            let origin = Origin { name, partitions, is_pipe: false, is_in_archive: true, ..*outer };
            Layer { origin: &origin, name: &member, depth, seekable: None }
                .unpack(Box::new(bytes), visit)?;
        }
        Ok(())
    }
}
