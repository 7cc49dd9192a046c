//! Rows of results: aligned on a terminal, tab-separated in a pipe, or JSON.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::aligned::Aligned;
use super::cell::{Cell, write_json, write_plain};
use super::print;
use crate::interrupt;
use crate::message::escape::append;

const FLUSH_BYTES: usize = 64 << 10;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print a JSON array of rows
    #[arg(long)]
    pub(crate) json: bool,
}

impl Output {
    pub(crate) fn is_for_people(&self) -> bool {
        !self.json && io::stdout().is_terminal()
    }

    pub(crate) fn table<S: ToString>(&self, columns: impl IntoIterator<Item = S>) -> Table {
        let columns = Vec::from_iter(columns.into_iter().map(|name| name.to_string()));
        let style = match self.json {
            true => Style::Json,
            false if self.is_for_people() => Style::Aligned(Aligned::new(&columns)),
            false => Style::Tabs,
        };
        Table { style, columns, buffer: Vec::new(), rows: 0 }
    }

    /// The names of the columns of a key that has these cells. Several are one column only in JSON.
    pub(crate) fn key_columns(&self, key: &str, cells: &[String]) -> Vec<String> {
        if self.json || cells.len() < 2 { vec![key.into()] } else { cells.into() }
    }
}

enum Style {
    Aligned(Aligned),
    Tabs,
    Json,
}

pub(crate) struct Table {
    style: Style,
    columns: Vec<String>,
    buffer: Vec<u8>,
    rows: usize,
}

impl Table {
    pub(crate) fn row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let (cells, out) = (cells.into_iter(), &mut self.buffer);
        match &mut self.style {
            Style::Aligned(aligned) => aligned.row(cells),
            Style::Tabs => {
                for (position, cell) in
                    cells.filter(|cell| !matches!(cell, Cell::Bar(_))).enumerate()
                {
                    out.extend((position > 0).then_some(b'\t'));
                    write_plain(cell, out);
                }
                out.push(b'\n');
            }
            Style::Json => {
                out.extend_from_slice(if self.rows == 0 { b"[\n{" } else { b",\n{" });
                for (position, (name, cell)) in self.columns.iter().zip(cells).enumerate() {
                    append(out, format_args!("{}\"{name}\":", if position > 0 { "," } else { "" }));
                    write_json(cell, out);
                }
                out.extend_from_slice(if interrupt::has_happened() {
                    br#","partial":true}"#
                } else {
                    b"}"
                });
            }
        }
        self.rows += 1;
        if self.buffer.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Names the columns of the rows that follow, for JSON rows that differ in their keys.
    pub(crate) fn set_keys<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) {
        self.columns = keys.into_iter().map(|key| key.replace('-', "_")).collect();
    }

    /// Starts again at the top of a terminal, under a title.
    pub(crate) fn redraw(&mut self, title: &str) {
        self.style = Style::Aligned(Aligned::new(&self.columns));
        append(&mut self.buffer, format_args!("{CLEAR_SCREEN}{title}\n"));
    }

    /// Prints the rows so far.
    pub(crate) fn flush(&mut self) -> Result<()> {
        if let Style::Aligned(aligned) = &mut self.style {
            aligned.write(&mut self.buffer);
        }
        print(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if let Style::Json = self.style {
            self.buffer.extend_from_slice(if self.rows == 0 { b"[]\n" } else { b"\n]\n" });
        }
        self.flush()
    }
}
