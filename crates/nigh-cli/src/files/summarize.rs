//! What `distinct`, `top` and `quantiles` share: groups, windows, and saving and loading their sketch.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nigh::{Contents, Groups, Sketch, Spec, Window};

use super::item_count;
use crate::items::paced::Pace;
use crate::items::{Grouping, Request, Values};
use crate::options::{Input, Windowing};
use crate::output::{Cell, Output, Table};
use crate::sketch::file::{self, Loader};
use crate::sketch::fill;
use crate::sketch::kinds::advised;
use crate::sketch::lock::Lock;
use crate::sketch::roll_up::roll_up;
use crate::time::{self, Period};

#[derive(clap::Args)]
pub(super) struct Summarize {
    /// Give one answer for each value of this column, or of several such as day,land. With --load alone,
    /// roll the saved groups up to these keys
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    by: Vec<String>,
    /// Give one answer for each so long a stretch of --time, such as 15m, 1h, 1d, 1w, 1mo, 1q or 1y
    #[arg(long, value_name = "SPAN", value_parser = Period::named)]
    #[arg(conflicts_with_all = ["span", "every"])]
    bucket: Option<Period>,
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
    /// Print the answer so often, such as 10s or 1d, and at the end
    #[arg(long, value_name = "SPAN", value_parser = Period::named)]
    every: Option<Period>,
    #[command(flatten)]
    pub(super) input: Input,
    #[command(flatten)]
    loader: Loader,
}

/// How a command shows its sketches.
pub(super) trait Report: Sync {
    /// `are_many` tells whether each row also has a group or a time.
    fn columns(&self, are_many: bool) -> Vec<String>;

    /// Whether a sketch has the trait that it asks.
    fn can_ask(&self, sketch: &Sketch) -> bool;

    fn rows(&self, groups: &[Group<'_>], are_many: bool, table: &mut Table) -> Result<()>;

    /// Sees these rows go in, if the sketches hold all that they are given and nothing else.
    fn see(&self, _values: &Values<'_>, _places: Range<usize>) {}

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
    pub(super) fn key(&self) -> Option<Cell<'_>> {
        self.name.map(if self.is_compound { Cell::Parts } else { Cell::key })
    }

    /// A row of this group.
    pub(super) fn row<'a>(
        &'a self,
        cells: impl IntoIterator<Item = Cell<'a>>,
    ) -> impl Iterator<Item = Cell<'a>> {
        self.time.map(Cell::from).into_iter().chain(self.key()).chain(cells)
    }
}

impl Summarize {
    pub(super) fn run(&self, spec: Spec, request: Request<'_>, report: &dyn Report) -> Result<()> {
        if let Some(path) = &self.save {
            file::require_destination_for(&self.input, path)?;
        }
        let (grouping, window) =
            (Grouping::new(&self.by, self.bucket), self.windowing.window(&self.input)?);
        let reads = self.load.is_none() || self.input.is_named();
        let has_times = self.bucket.is_none() || !reads || self.input.time.is_some();
        ensure!(has_times, "--bucket needs --time, the column of the rows' times");
        let is_kept = self.load.is_some() || self.save.is_some();
        let lock = Lock::on_update(self.save.as_deref(), self.load.as_slice())?;
        let request = Request { grouping: grouping.as_ref(), is_kept, ..request };
        ensure!(self.load.is_some() || self.loader.values.is_none(), "--values needs --load");
        let spec = spec.items(self.loader.items.rule.filter(|_| self.load.is_none()));
        let mut sketches = match (&self.load, spec.window(window).build().map_err(advised)?) {
            (Some(path), _) => self.loaded(path, window, reads)?,
            (None, empty) if grouping.is_some() => Groups::new([""; 0], empty).into(),
            (None, empty) => empty.into(),
        };
        let (example, feed) =
            (sketches.example(), self.windowing.feed().max_groups(self.max_groups));
        let name = self.load.as_deref().unwrap_or(Path::new("")).display();
        let (found, wanted) = (example.answering_kind(), spec.kind());
        ensure!(
            report.can_ask(example.answering()),
            "{name} holds a {found} sketch, and not a {wanted}"
        );
        let mut now = example.time().unwrap_or(0);
        if let (Contents::Groups(groups), Some(by), false) = (&mut sketches, &grouping, reads) {
            let rolled = roll_up(groups, by, &self.input.timezone).context(name.to_string())?;
            let is_lossy = lock.is_some() && rolled.columns() != groups.columns();
            ensure!(!is_lossy, "the roll-up would replace {name}: --save it under another name");
            **groups = rolled;
        }
        // The input settles how many columns --by names.
        let loaded_columns = sketches.as_groups().map_or(Vec::new(), |it| it.columns().to_vec());
        let columns =
            || request.grouping.filter(|_| reads).map_or(loaded_columns.clone(), Grouping::columns);
        let mut printer = Printer { of: self, report, table: None, last_time: None };
        if reads {
            let step = &mut |time, all: &Contents| printer.print(all, &columns(), time, false);
            let pace = Pace { feed, every: self.every };
            let see = &|values: &Values<'_>, places| report.see(values, places);
            let see = self.sees_every_row().then_some(see as fill::See<'_>);
            now = fill::all(&mut sketches, (&self.input, request, pace), step, see)?;
        }
        let [ours, theirs] = [columns(), loaded_columns.clone()].map(|it| it.join(","));
        let are_alike = self.load.is_none() || ours.eq_ignore_ascii_case(&theirs);
        ensure!(are_alike, "{name} is grouped by {theirs}, and not by {ours}");
        if let Contents::Groups(groups) = &mut sketches {
            groups.set_columns(columns());
        }
        self.save.as_deref().map_or(Ok(()), |path| file::save_any(path, &sketches))?;
        sketches.advance(now)?;
        printer.print(&sketches, &columns(), now, true)
    }

    /// Whether no row comes from a file of sketches, or leaves a window.
    pub(super) fn sees_every_row(&self) -> bool {
        self.load.is_none() && matches!(self.windowing.window(&self.input), Ok(None))
    }

    fn loaded(&self, path: &Path, window: Option<Window>, reads: bool) -> Result<Contents> {
        let (name, is_grouped) = (path.display(), !self.by.is_empty() || self.bucket.is_some());
        let loaded = self.loader.load_any(path)?;
        match &loaded {
            Contents::Sketch(_) if is_grouped => {
                bail!("{name} holds one sketch, so --load cannot be used with --by or --bucket")
            }
            Contents::Groups(groups) if reads && !is_grouped => {
                bail!(
                    "{name} is grouped by {}: group the input likewise",
                    groups.columns().join(",")
                )
            }
            _ => file::require_window(path, loaded.example(), window).map(|()| loaded),
        }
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
        sketches: &Contents,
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
        let groups = sketches.sketches().into_iter().map(|(name, sketch)| {
            let as_of = now.max(sketch.time().unwrap_or(0));
            let sketch = sketch.answers_at(as_of, None)?.map_or(Cow::Borrowed(sketch), Cow::Owned);
            Ok(Group { time, name, is_compound: columns.len() > 1, sketch })
        });
        let mut groups = groups.collect::<Result<Vec<_>>>()?;
        // Their labels are not in that order where the clocks were put back.
        if Grouping::period_of(columns).is_some() {
            groups.sort_by_cached_key(|it| {
                time::of_label(it.name?.split(|byte| *byte == b'\t').next()?)
            });
        }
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
