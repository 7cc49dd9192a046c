//! What JSON and logfmt share: each row names its own fields, and may lack some.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail};

use super::cells::Cells;
use super::selection::{Role, Selection};
use crate::message::listed;
use crate::number::Decimal;
use crate::options::Input;
use crate::records::Fault;

pub(crate) struct Keyed {
    /// `None` if every field is wanted.
    names: Option<Vec<String>>,
    /// A field that every row lacks is a mistake.
    seen: Vec<AtomicBool>,
    roles: Vec<Role>,
    has_decimal_commas: bool,
    has_rows: AtomicBool,
    /// The fields of the first row, to list beside such a mistake.
    pub(super) example: Vec<Vec<u8>>,
}

/// The values of one row.
pub(super) struct Row<'a> {
    /// Those of each name.
    pub(super) wanted: Vec<Vec<&'a [u8]>>,
    /// Every name with its value, where there are no names.
    pub(super) all: Vec<(&'a [u8], &'a [u8])>,
}

impl Keyed {
    pub(super) fn new(selection: &Selection, input: &Input, example: Vec<Vec<u8>>) -> Self {
        let names = selection.columns.iter().map(|it| it.name.clone().unwrap_or_default());
        Self {
            names: (!selection.is_everything).then(|| names.collect()),
            seen: selection.columns.iter().map(|it| it.partition.is_some().into()).collect(),
            roles: selection.columns.iter().map(|it| it.role).collect(),
            has_decimal_commas: input.decimal == Some(Decimal::Comma),
            has_rows: false.into(),
            example,
        }
    }

    /// Whether the wanted field at this place is an item or a group's key.
    pub(super) fn is_key(&self, place: usize) -> bool {
        self.roles[place] == Role::Key
    }

    /// Whether the field at this place will be read as a number with a decimal comma. Where every field
    /// is wanted, any place will do.
    pub(super) fn expects_comma(&self, place: usize) -> bool {
        self.has_decimal_commas && !matches!(self.roles.get(place), Some(Role::Key | Role::Time))
    }

    pub(super) fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    #[inline(always)]
    pub(super) fn parse<'a>(
        &self,
        rows: impl Iterator<Item = &'a [u8]>,
        cells: &mut Cells<'a>,
        read: impl Fn(&'a [u8], &mut Row<'a>) -> Result<(), String>,
    ) -> Result<(), Fault> {
        let mut row = Row { wanted: vec![Vec::new(); self.seen.len()], all: Vec::new() };
        for text in rows.filter(|text| !text.trim_ascii_start().is_empty()) {
            row.wanted.iter_mut().for_each(Vec::clear);
            row.all.clear();
            if let Err(cause) = read(text, &mut row) {
                cells.reject_row(text, cause)?;
                continue;
            }
            let (number, offset) = (cells.len, cells.offset_of(text));
            for ((values, column), seen) in
                row.wanted.iter().zip(&mut cells.columns).zip(&self.seen)
            {
                values.iter().for_each(|value| column.add(number, value));
                if !values.is_empty() && !seen.load(Relaxed) {
                    seen.store(true, Relaxed);
                }
            }
            for (name, value) in &row.all {
                cells.named(name).map_err(|cause| Fault { offset, cause })?.add(number, value);
            }
            cells.end_row(text);
        }
        self.has_rows.fetch_or(cells.len > 0, Relaxed);
        Ok(())
    }

    pub(super) fn require_fields_seen(&self) -> Result<()> {
        for (name, seen) in self.names.iter().flatten().zip(&self.seen) {
            if self.has_rows.load(Relaxed) && !seen.load(Relaxed) {
                let wraps_lines = self.example.iter().any(|it| it == b"log" || it == b"MESSAGE");
                let advice = if wraps_lines {
                    "; for an access log inside it, pass --format combined"
                } else {
                    ""
                };
                bail!(
                    "no row has a field {name:?}: the first has {}{advice}",
                    listed(&self.example)
                );
            }
        }
        Ok(())
    }
}
