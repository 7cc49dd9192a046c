//! What `distinct`, `top` and `quantiles` share: groups, windows, and saving and loading their sketch.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use nigh::host::{Variant, parse_span};
use nigh::{Groups, Kind, Sketch, Window, Windowed};

use super::item_count;
use crate::items::paced::Pace;
use crate::items::{Grouping, Request};
use crate::options::{Input, Windowing};
use crate::output::{Cell, Output, Table};
use crate::sketch::file::{self, Loaded, Loader};
use crate::sketch::fill;
use crate::sketch::kinds::Parameters;
use crate::time;

#[derive(clap::Args)]
pub(super) struct Summarize {
    /// Give one answer for each value of this column, or of several such as day,land
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    by: Vec<String>,
    /// Give one answer for each so long a stretch of --time, such as 1h
    #[arg(long, value_name = "SPAN", value_parser = parse_span, requires = "time")]
    #[arg(conflicts_with_all = ["span", "every"])]
    bucket: Option<Duration>,
    /// Stop if there are more groups than this
    #[arg(long, value_name = "COUNT", default_value = "100000", value_parser = item_count)]
    max_groups: u64,
    /// Keep the sketch, or that of each group, in this file
    #[arg(long, value_name = "SKETCH")]
    save: Option<PathBuf>,
    /// Answer from this sketch, together with any files named (`-` for standard input)
    #[arg(long, value_name = "SKETCH", conflicts_with = "error")]
    load: Option<PathBuf>,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    windowing: Windowing,
    /// Print the answer so often, such as 10s, and at the end
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    every: Option<Duration>,
    #[command(flatten)]
    pub(super) input: Input,
    #[command(flatten)]
    loader: Loader,
}

/// How a command shows its sketches.
pub(super) trait Report: Sync {
    /// `are_many` tells whether each row also has a group or a time.
    fn columns(&self, are_many: bool) -> Vec<String>;

    fn rows(&self, groups: &[Group<'_>], are_many: bool, table: &mut Table) -> Result<()>;

    /// What to say on standard error after the last answer.
    fn note(&self, _groups: &[Group<'_>]) {}
}

pub(super) struct Group<'a> {
    time: Option<&'a str>,
    /// Absent without `--by` or `--bucket`.
    pub(super) name: Option<&'a [u8]>,
    is_compound: bool,
    pub(super) sketch: Cow<'a, Sketch>,
}

impl Group<'_> {
    /// A row of this group.
    pub(super) fn row<'a>(
        &'a self,
        cells: impl IntoIterator<Item = Cell<'a>>,
    ) -> impl Iterator<Item = Cell<'a>> {
        let name = self.name.map(if self.is_compound { Cell::Parts } else { Cell::Text });
        self.time.map(Cell::from).into_iter().chain(name).chain(cells)
    }
}

impl Summarize {
    pub(super) fn run(
        &self,
        parameters: Parameters,
        request: Request<'_>,
        report: &dyn Report,
    ) -> Result<()> {
        if let Some(path) = &self.save {
            file::require_destination_for(&self.input, path)?;
        }
        let (grouping, window) =
            (Grouping::new(&self.by, self.bucket), self.windowing.window(&self.input)?);
        let request = Request { grouping: grouping.as_ref(), ..request };
        let reads = self.load.is_none() || self.input.is_named();
        let mut groups = match (&self.load, Parameters { window, ..parameters }.empty()?) {
            (Some(path), _) => self.loaded(path, parameters.kind, window, reads)?,
            (None, empty) if grouping.is_some() => Groups::new([""; 0], empty),
            (None, empty) => fill::alone(empty),
        };
        let window = fill::example(&groups).timeline().map(|timeline| timeline.window());
        let times = groups.iter().filter_map(|(_, sketch)| sketch.timeline());
        let mut now = times.map(|timeline| timeline.time()).max().unwrap_or(0);
        // The input settles how many columns --by names.
        let loaded_columns = groups.columns().to_vec();
        let columns = || grouping.as_ref().map_or(loaded_columns.clone(), Grouping::columns);
        let mut printer = Printer { of: self, report, table: None, last_time: None };
        if reads && (window.is_some() || self.every.is_some()) {
            let pace =
                Pace { window, every: self.every, max_gap: self.windowing.max_gap, start: now };
            let step = &mut |time, groups: &Groups| printer.print(groups, &columns(), time, false);
            now = fill::timed(&mut groups, self.max_groups, (&self.input, request, pace), step)?;
        } else if reads {
            fill::groups(&mut groups, self.max_groups, &self.input, request)?;
        }
        fill::advance(&mut groups, now)?;
        if let Some(path) = self.load.as_ref().filter(|_| grouping.is_some()) {
            let [ours, theirs] = [columns(), loaded_columns.clone()].map(|it| it.join(","));
            ensure!(
                ours.eq_ignore_ascii_case(&theirs),
                "{} is grouped by {theirs}, and not by {ours}",
                path.display()
            );
        }
        groups.set_columns(columns());
        match (&self.save, groups.get(b"")) {
            (Some(path), Some(only)) => file::save(path, only)?,
            (Some(path), None) => file::save_groups(path, &groups)?,
            (None, _) => {}
        }
        printer.print(&groups, groups.columns(), now, true)
    }

    fn loaded(
        &self,
        path: &Path,
        wanted: Kind,
        window: Option<Window>,
        reads: bool,
    ) -> Result<Groups> {
        let (name, is_grouped) = (path.display(), !self.by.is_empty() || self.bucket.is_some());
        let groups = match self.loader.load_any(path)? {
            Loaded::One(_) if is_grouped => {
                bail!("{name} holds one sketch, so --load cannot be used with --by or --bucket")
            }
            Loaded::One(sketch) => fill::alone(sketch),
            Loaded::Groups(groups) if reads && !is_grouped => {
                bail!(
                    "{name} is grouped by {}: group the input likewise",
                    groups.columns().join(",")
                )
            }
            Loaded::Groups(groups) => groups,
        };
        let (sketch, shape) = (fill::example(&groups), |it: Window| (it.span(), it.panes()));
        let found = sketch.answering_kind();
        let counts_too = (found, wanted) == (Kind::Theta, Kind::HyperLogLog);
        ensure!(found == wanted || counts_too, "{name} holds a {found} sketch, and not a {wanted}");
        let kept = sketch.timeline().map(|timeline| shape(timeline.window()));
        ensure!(
            window.is_none() || window.map(shape) == kept,
            "{name} was not made with that --window and --panes"
        );
        Ok(groups)
    }
}

struct Printer<'a> {
    of: &'a Summarize,
    report: &'a dyn Report,
    table: Option<Table>,
    last_time: Option<u64>,
}

impl Printer<'_> {
    fn print(
        &mut self,
        groups: &Groups,
        columns: &[String],
        now: u64,
        is_last: bool,
    ) -> Result<()> {
        let Summarize { output, every, input, .. } = self.of;
        // A step has the rows before its time, so the last answer comes just after one of the same time.
        let is_repeat = self.last_time.replace(now) == Some(now);
        let label = time::label(now.cast_signed() + i64::from(is_repeat), &input.timezone);
        // By the times of the rows, steps may come too fast to be seen.
        let redraws = every.is_some() && input.time.is_none() && output.is_for_people();
        let time = (every.is_some() && !redraws).then_some(label.as_str());
        let are_many = time.is_some() || !columns.is_empty();
        let table = self.table.get_or_insert_with(|| {
            let keys = (!columns.is_empty()).then(|| output.key_columns("group", columns));
            let leading =
                time.map(|_| "time".to_owned()).into_iter().chain(keys.into_iter().flatten());
            output.table(leading.chain(self.report.columns(are_many)))
        });
        let group = |(key, sketch)| -> Result<Group<'_>> {
            let sketch = match Windowed::<Sketch>::of(sketch) {
                Some(ring) => Cow::Owned(ring.merged(now)?),
                None => Cow::Borrowed(sketch),
            };
            Ok(Group {
                time,
                name: Some(key).filter(|_| !columns.is_empty()),
                is_compound: columns.len() > 1,
                sketch,
            })
        };
        let groups = groups.iter().map(group).collect::<Result<Vec<_>>>()?;
        if redraws {
            table.redraw(&label);
        }
        self.report.rows(&groups, are_many, table)?;
        table.flush()?;
        if let Some(table) = self.table.take_if(|_| is_last) {
            table.finish()?;
            self.report.note(&groups);
        }
        Ok(())
    }
}
