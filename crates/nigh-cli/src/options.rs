//! The flags of every command that reads items.

use std::fs;
use std::num::NonZeroUsize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use encoding_rs::Encoding;

use crate::number::Decimal;

pub(crate) const STANDARD_INPUT: &str = "-";
/// One thread reads at a time, so more than this would only add memory.
const MOST_USEFUL_THREADS: usize = 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct Input {
    /// Files to read: plain, gzip or zstd [default: standard input]
    #[arg(value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// A column of CSV or TSV, or a dotted field of JSON Lines [default: the whole line]
    #[arg(short, long, value_name = "NAME|NUMBER")]
    pub(crate) column: Option<String>,
    /// A whitespace-separated field, counted from 1
    #[arg(short, long, value_name = "NUMBER", conflicts_with = "column")]
    pub(crate) field: Option<NonZeroUsize>,
    /// The format, for -c [default: by the extension, or else the first line]
    #[arg(long, ignore_case = true)]
    pub(crate) format: Option<Format>,
    /// The separator: one character, or `tab` [default for -c: the header's , ; | or tab]
    #[arg(short, long, value_name = "CHARACTER", value_parser = separator)]
    pub(crate) delimiter: Option<u8>,
    /// Ignore this many lines at the top of each file
    #[arg(long, value_name = "LINES", default_value_t = 0, hide_default_value = true)]
    pub(crate) skip: u64,
    /// The first row is a header, even if it looks like data
    #[arg(long, requires = "column")]
    pub(crate) header: bool,
    /// The first row is data
    #[arg(long, conflicts_with = "header")]
    pub(crate) no_header: bool,
    /// Quotation marks in a table are ordinary characters
    #[arg(long)]
    pub(crate) no_quotes: bool,
    /// Accept rows with fewer or more cells than the header
    #[arg(long)]
    pub(crate) ragged: bool,
    /// What to do with a table's rows that are labelled "Total"
    #[arg(long, value_name = "ACTION", ignore_case = true, requires = "column")]
    pub(crate) totals: Option<Totals>,
    /// The decimal mark; the other may then separate thousands
    #[arg(long, value_name = "MARK", ignore_case = true)]
    pub(crate) decimal: Option<Decimal>,
    /// Skip and count rows that cannot be read, instead of stopping
    #[arg(long)]
    pub(crate) skip_invalid: bool,
    /// The text encoding, such as windows-1252 [default: by the byte-order mark, or else as it is]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub(crate) encoding: Option<&'static Encoding>,
    /// Threads to use; the answer is the same for any number [default: one for each core, up to 16]
    #[arg(long, value_name = "COUNT", value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    threads: Option<usize>,
}

impl Input {
    /// Whether the command line speaks of any input, if only of a column of standard input.
    pub(crate) fn is_named(&self) -> bool {
        !self.files.is_empty() || self.column.is_some() || self.field.is_some()
    }

    /// Whether `path` is one of the files, under whatever name.
    pub(crate) fn includes(&self, path: &Path) -> bool {
        let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        let wanted = identity(path).filter(|_| path.is_file());
        wanted.is_some() && self.files.iter().any(|file| identity(file) == wanted)
    }

    pub(crate) fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.unwrap_or_else(|| cores().min(MOST_USEFUL_THREADS))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Totals {
    Skip,
    Keep,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Lines,
    Csv,
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        match name.rsplit('.').find(|part| !matches!(*part, "gz" | "zst" | "zstd"))? {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            _ => None,
        }
    }
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"TAB" | br"\t" => Ok(b'\t'),
        [b'"' | b'\n' | b'\r'] => Err("a quotation mark or line break cannot separate cells"),
        &[byte] => Ok(byte),
        _ => Err("expected one ASCII character, or `tab`"),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as windows-1252, shift_jis or utf-16le")
}
