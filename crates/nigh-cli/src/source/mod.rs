//! From the names of files and folders to their text or their columns.

mod columnar;
mod decompress;
mod guard;
mod hadoop;
mod inputs;
mod joined;
mod parquet_footer;
mod parquet_types;
mod progress;
mod rotation;
mod signatures;
mod text;
mod unpack;
mod versioned;

use std::io::{self, BufRead, Read};

use anyhow::anyhow;

pub(crate) use self::columnar::Columnar;
pub(crate) use self::inputs::list;
pub(crate) use self::progress::Progress;
pub(crate) use self::text::{Buffer, Source};
pub(crate) use self::unpack::{Content, Origin, each_member};

const CUT_OFF: &str = "the compressed data is cut off";

pub(crate) type Reader<'a> = Box<dyn Read + Send + 'a>;
type Buffered<'a> = Box<dyn BufRead + Send + 'a>;

fn unreadable(name: &str, error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow!("cannot read {name}: {CUT_OFF}"),
        _ => anyhow!("cannot read {name}: {error}"),
    }
}
