//! A table for people, which fits the terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cell::{Cell, for_people};
use crate::message::escape::append;
use crate::message::escaped;

const BAR_WIDTH: usize = 30;
/// Where the terminal's width is unknown, a longer cell pushes only its own row out of line.
const MOST_PADDING: usize = 72;
/// Text is not cut shorter than this, and numbers are never cut.
const LEAST_CUT: usize = 8;
const GAP: &str = "  ";

/// How a column is aligned: to the right, unless it has text.
#[derive(Clone, Copy, Default)]
struct Shape {
    width: usize,
    has_text: bool,
}

pub(super) struct Aligned {
    /// Until they are printed.
    names: Option<Vec<String>>,
    shapes: Vec<Shape>,
    /// Rows with their bars, until their widths are known.
    held: Vec<(Vec<String>, f64)>,
}

impl Aligned {
    pub(super) fn new(names: &[String]) -> Self {
        let names = Vec::from_iter(names.iter().map(|name| escaped(name.as_bytes())));
        Self { shapes: vec![Shape::default(); names.len()], names: Some(names), held: Vec::new() }
    }

    pub(super) fn row<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) {
        let (mut texts, mut bar) = (Vec::new(), 0.0);
        for cell in cells {
            let first = texts.len();
            texts.extend(for_people(cell));
            let has_text =
                matches!(cell, Cell::Text(_) | Cell::Parts(_) | Cell::Ranking(_) | Cell::Flag(_));
            self.shapes
                .iter_mut()
                .take(texts.len())
                .skip(first)
                .for_each(|it| it.has_text |= has_text);
            bar = if let Cell::Bar(share) = cell { share } else { bar };
        }
        self.held.extend(self.names.take().map(|names| (names, 0.0)));
        self.held.push((texts, bar));
    }

    /// Writes the rows so far. Later ones may need wider columns.
    pub(super) fn write(&mut self, out: &mut Vec<u8>) {
        let room = terminal_size::terminal_size_of(std::io::stdout())
            .map(|(width, _)| usize::from(width.0));
        for (texts, _) in &self.held {
            for (shape, text) in self.shapes.iter_mut().zip(texts) {
                shape.width = text.width().min(room.unwrap_or(MOST_PADDING)).max(shape.width);
            }
        }
        let used = |shapes: &[Shape]| shapes.iter().map(|it| it.width + GAP.len()).sum::<usize>();
        while room.is_some_and(|room| used(&self.shapes) > room + GAP.len()) {
            let cuttable = self.shapes.iter_mut().filter(|it| it.has_text && it.width > LEAST_CUT);
            let Some(widest) = cuttable.max_by_key(|it| it.width) else { break };
            widest.width -= 1;
        }
        let bar_width =
            room.map_or(BAR_WIDTH, |room| room.saturating_sub(used(&self.shapes)).min(BAR_WIDTH));
        for (texts, bar) in self.held.drain(..) {
            let mut line = String::new();
            for (text, shape) in texts.into_iter().zip(&self.shapes) {
                let text =
                    if room.is_some() && shape.has_text { cut(text, shape.width) } else { text };
                let padding = " ".repeat(shape.width.saturating_sub(text.width()));
                line.extend(if shape.has_text {
                    [&text, &padding, GAP]
                } else {
                    [&padding, &text, GAP]
                });
            }
            line += &"█".repeat((bar * bar_width as f64).ceil() as usize);
            append(out, format_args!("{}\n", line.trim_end()));
        }
    }
}

fn cut(text: String, width: usize) -> String {
    if text.width() <= width {
        return text;
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
