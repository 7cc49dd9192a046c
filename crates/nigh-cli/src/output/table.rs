//! Rows of results: aligned on a terminal, tab-separated in a pipe, or JSON.

use std::io::{self, IsTerminal};

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use unicode_width::UnicodeWidthStr;

use super::print;
use crate::message::escape::{self, append};
use crate::message::escaped;

const BAR_WIDTH: f64 = 30.0;
/// A longer cell pushes only its own row out of line.
const MOST_PADDING: usize = 72;
const FLUSH_BYTES: usize = 64 << 10;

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
            false if self.is_for_people() => Style::Aligned,
            false => Style::Tabs,
        };
        let shapes = columns.iter().map(|name| Shape { width: name.width(), has_text: false });
        Table {
            style,
            shapes: shapes.collect(),
            columns,
            held: Vec::new(),
            buffer: Vec::new(),
            rows: 0,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a [u8]),
    Count(u64),
    Bytes(u64),
    Real(f64),
    Flag(bool),
    Null,
    /// A share of the longest bar. It comes after the named columns, and only a terminal shows it.
    Bar(f64),
}

impl Cell<'_> {
    pub(crate) fn bar(count: u64, most: u64) -> Self {
        Self::Bar(count as f64 / most.max(1) as f64)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.as_bytes())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Aligned,
    Tabs,
    Json,
}

struct Shown {
    text: String,
    is_number: bool,
}

/// How a column is aligned: to the right, unless it has text.
#[derive(Clone, Copy)]
struct Shape {
    width: usize,
    has_text: bool,
}

pub(crate) struct Table {
    style: Style,
    columns: Vec<String>,
    shapes: Vec<Shape>,
    /// Aligned rows, until their widths are known.
    held: Vec<Vec<Shown>>,
    buffer: Vec<u8>,
    rows: usize,
}

impl Table {
    pub(crate) fn row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let (cells, out) = (cells.into_iter(), &mut self.buffer);
        match self.style {
            Style::Aligned => self.held.push(cells.map(for_people).collect()),
            Style::Tabs => {
                for (position, cell) in cells.take(self.columns.len()).enumerate() {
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
                out.push(b'}');
            }
        }
        self.rows += 1;
        if self.buffer.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Names the columns of the rows that follow, for JSON rows that differ in their keys.
    pub(crate) fn set_keys<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) {
        self.columns = keys.into_iter().map(|key| key.replace('-', "_")).collect();
    }

    /// Prints the rows so far. Later ones may need wider columns.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let mut held = std::mem::take(&mut self.held);
        if let Some(first) = held.first().filter(|_| held.len() == self.rows) {
            let names = self.columns.iter().zip(first);
            let header = names.map(|(name, cell)| Shown { text: name.clone(), ..*cell }).collect();
            held.insert(0, header);
        }
        for row in &held {
            for (shape, cell) in self.shapes.iter_mut().zip(row) {
                shape.width = cell.text.width().min(MOST_PADDING).max(shape.width);
                shape.has_text |= !cell.is_number;
            }
        }
        for row in &held {
            let mut line = String::new();
            let bar = Shape { width: 0, has_text: true };
            for (Shown { text, .. }, shape) in row.iter().zip(self.shapes.iter().chain([&bar])) {
                let padding = " ".repeat(shape.width.saturating_sub(text.width()));
                line.extend(match shape.has_text {
                    true => [text, &padding, "  "],
                    false => [&padding, text, "  "],
                });
            }
            append(&mut self.buffer, format_args!("{}\n", line.trim_end()));
        }
        print(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if self.style == Style::Json {
            self.buffer.extend_from_slice(if self.rows == 0 { b"[]\n" } else { b"\n]\n" });
        }
        self.flush()
    }
}

#[inline]
fn write_plain(cell: Cell<'_>, out: &mut Vec<u8>) {
    match cell {
        Cell::Text(text) => escape::for_cell(text, out),
        Cell::Count(count) | Cell::Bytes(count) => append(out, format_args!("{count}")),
        Cell::Real(value) if value == 0.0 || (1e-5..1e16).contains(&value.abs()) => {
            append(out, format_args!("{value}"));
        }
        Cell::Real(value) => append(out, format_args!("{value:e}")),
        Cell::Flag(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Cell::Null | Cell::Bar(_) => {}
    }
}

fn write_json(cell: Cell<'_>, out: &mut Vec<u8>) {
    match cell {
        Cell::Text(text) => escape::for_json(text, out),
        Cell::Real(value) if !value.is_finite() => out.extend_from_slice(b"null"),
        Cell::Null => out.extend_from_slice(b"null"),
        cell => write_plain(cell, out),
    }
}

fn for_people(cell: Cell<'_>) -> Shown {
    let text = match cell {
        Cell::Count(count) => HumanCount(count).to_string(),
        Cell::Bytes(bytes) => HumanBytes(bytes).to_string(),
        Cell::Bar(share) => "█".repeat((share * BAR_WIDTH).ceil() as usize),
        Cell::Null => "-".to_owned(),
        Cell::Real(value) => plain(Cell::Real(rounded(value))),
        Cell::Text(text) => escaped(text),
        Cell::Flag(flag) => flag.to_string(),
    };
    Shown { text, is_number: !matches!(cell, Cell::Text(_) | Cell::Flag(_) | Cell::Bar(_)) }
}

fn plain(cell: Cell<'_>) -> String {
    let mut text = Vec::new();
    write_plain(cell, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// To six significant digits, but never losing a digit before the point.
fn rounded(value: f64) -> f64 {
    if value.abs() >= 1e5 { value.round() } else { format!("{value:.5e}").parse().unwrap_or(value) }
}
