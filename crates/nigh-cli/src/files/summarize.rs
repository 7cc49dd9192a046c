//! What `distinct`, `top` and `quantiles` share: groups, and saving and loading their sketch.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use nigh::{Kind, Sketch};

use super::item_count;
use crate::items::Request;
use crate::options::Input;
use crate::output::{Cell, Output, Table};
use crate::sketch::file::{self, Loader};
use crate::sketch::fill;

#[derive(clap::Args)]
pub(super) struct Summarize {
    /// Give one answer for each value of this column
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Stop if there are more groups than this
    #[arg(long, value_name = "COUNT", default_value = "100000", value_parser = item_count)]
    max_groups: u64,
    /// Keep the sketch in this file, to merge or push later
    #[arg(long, value_name = "SKETCH", conflicts_with = "by")]
    save: Option<PathBuf>,
    /// Answer from this sketch, together with any files named (`-` for standard input)
    #[arg(long, value_name = "SKETCH", conflicts_with_all = ["by", "error"])]
    load: Option<PathBuf>,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    loader: Loader,
}

pub(super) struct Group {
    /// Absent without `--by`.
    pub(super) name: Option<Vec<u8>>,
    pub(super) sketch: Sketch,
}

impl Group {
    /// A row of this group.
    pub(super) fn row<'a>(
        &'a self,
        cells: impl IntoIterator<Item = Cell<'a>>,
    ) -> impl Iterator<Item = Cell<'a>> {
        self.name.as_deref().map(Cell::Text).into_iter().chain(cells)
    }
}

impl Summarize {
    pub(super) fn is_grouped(&self) -> bool {
        self.by.is_some()
    }

    /// The groups in the order of their names, each with a sketch of the kind of `empty`.
    pub(super) fn groups(&self, empty: Sketch, request: Request<'_>) -> Result<Vec<Group>> {
        if let Some(path) = &self.save {
            file::require_destination_for(&self.input, path)?;
        }
        let request = Request { group: self.by.as_deref(), ..request };
        let start = self.load.as_deref().map(|path| self.loader.load(path)).transpose()?;
        if let Some((path, start)) = self.load.as_ref().zip(start.as_ref()) {
            let (name, found, wanted) = (path.display(), start.kind(), empty.kind());
            let counts_too = (found, wanted) == (Kind::Theta, Kind::HyperLogLog);
            ensure!(
                found == wanted || counts_too,
                "{name} holds a {found} sketch, and not a {wanted}"
            );
        }
        let groups = match start {
            _ if self.is_grouped() => fill::groups(empty, self.max_groups, &self.input, request)?,
            Some(start) if !self.input.is_named() => vec![(Vec::new(), start)],
            start => vec![(Vec::new(), fill::one(start.unwrap_or(empty), &self.input, request)?)],
        };
        let named = |(name, sketch)| Group { name: self.is_grouped().then_some(name), sketch };
        let mut groups = Vec::from_iter(groups.into_iter().map(named));
        groups.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        if let Some(path) = &self.save {
            file::save(path, &groups[0].sketch)?;
        }
        Ok(groups)
    }

    pub(super) fn table<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> Table {
        self.output.table(self.is_grouped().then_some("group").into_iter().chain(columns))
    }
}
