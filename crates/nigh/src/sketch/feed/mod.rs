//! What goes in: the one way to add rows to a sketch that is chosen at run time, or to groups.

mod hashed;
mod intake;
mod rows;

use std::time::Duration;

pub use self::hashed::{Hashed, ItemHasher};
pub use self::intake::Repeats;
pub(crate) use self::intake::{Intake, News, Run, Takes, Values};
pub use self::rows::Rows;
use self::rows::Times;
use crate::window::{Timeline, Watch};
use crate::{Contents, Error, Groups, Result, Sketch, budget};

/// What a [`Feed`] adds to. Each reference converts to it.
#[derive(Debug)]
pub enum Target<'a> {
    /// One sketch.
    Sketch(&'a mut Sketch),
    /// A sketch for each key.
    Groups(&'a mut Groups),
}

impl<'a> From<&'a mut Sketch> for Target<'a> {
    fn from(sketch: &'a mut Sketch) -> Self {
        Self::Sketch(sketch)
    }
}

impl<'a> From<&'a mut Groups> for Target<'a> {
    fn from(groups: &'a mut Groups) -> Self {
        Self::Groups(groups)
    }
}

impl<'a> From<&'a mut Contents> for Target<'a> {
    fn from(contents: &'a mut Contents) -> Self {
        match contents {
            Contents::Sketch(sketch) => Self::Sketch(sketch),
            Contents::Groups(groups) => Self::Groups(groups),
        }
    }
}

impl Target<'_> {
    /// The sketch, or the groups' template, which also keeps their time.
    fn example(&mut self) -> &mut Sketch {
        match self {
            Self::Sketch(sketch) => sketch,
            Self::Groups(groups) => groups.template_mut(),
        }
    }

    /// The time of rows that come now. A window follows a clock that has stepped back.
    fn present(&mut self, now: u64) -> Result<u64> {
        if self.example().timeline().is_some_and(|timeline| timeline.must_rewind(now)) {
            match self {
                Self::Sketch(sketch) => sketch.rewind(now),
                Self::Groups(groups) => groups.rewind(now),
            }?;
        }
        Ok(self.example().time().unwrap_or(0).max(now))
    }
}

/// Adds one stream of [`Rows`] to one [`Target`], a batch at a time, and guards it against the rows.
/// The result does not depend on how the stream is cut into batches. With its defaults it is
/// [`Sketch::add_rows`] and [`Groups::add_rows`].
///
/// **After an error**, the target has a start of the rows, and none from the faulty one on.
///
/// **Times.** One wrong time must not empty a window, so these are [refused](crate::TimeFault):
///
/// - A row that is more than the greatest gap ahead of all before it. That gap is 7 days, or two
///   windows if that is more. An explicit `advance` may jump any distance.
/// - The first row, or one that empties the window, if the next two are more than that gap behind it, or
///   the next ten are all too late. Likewise up to ten such rows, if more rows follow that are that far
///   behind. If it came in an earlier batch, it is in the window already.
/// - A row that is older than the window, if the caller asks whether it is new. Otherwise such a row
///   is counted as [`late`](Self::late), and left out.
/// - A row that is far ahead of the caller's [`clock`](Self::clock).
///
/// ```
/// use std::time::Duration;
/// use nigh::{Feed, Kind, Rows, Spec, Window};
///
/// const DAY: u64 = 86_400_000;
/// let hour = Window::new(Duration::from_secs(3600))?;
/// let mut visitors = Spec::new(Kind::HyperLogLog).window(hour).build()?;
/// let rows = Rows::items(&[b"ada", b"ben", b"cai"]).times(&[DAY, DAY, 366 * DAY]);
/// assert!(Feed::new().add(&mut visitors, rows).is_err());
/// assert_eq!(visitors.summary().items, Some(2));
/// Feed::new().max_gap(Duration::from_millis(365 * DAY)).add(&mut visitors, rows)?;
/// assert_eq!(visitors.summary().items, Some(1));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Feed {
    max_gap: Option<Duration>,
    clock: Option<u64>,
    max_groups: Option<u64>,
    budget: Option<usize>,
    allows_late: bool,
    repeats: Repeats,
    /// The latest time of a row so far.
    latest: Option<u64>,
    late: u64,
    is_doubtful: bool,
}

impl Feed {
    /// A feed with the default guards, and no limit on groups or memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the greatest gap. Any number of late rows within it are then left out.
    #[must_use]
    pub fn max_gap(self, gap: impl Into<Option<Duration>>) -> Self {
        Self { max_gap: gap.into(), ..self }
    }

    /// Tells what the caller's clock reads, for a window that runs by [that](crate::Clock::Server). A row
    /// that is up to 5 minutes ahead then counts as now. One that is further ahead is refused, if the
    /// window has events of the present.
    #[must_use]
    pub fn clock(self, now: impl Into<Option<u64>>) -> Self {
        Self { clock: now.into(), ..self }
    }

    /// Refuses the row that would start one group more than this.
    #[must_use]
    pub fn max_groups(self, groups: impl Into<Option<u64>>) -> Self {
        Self { max_groups: groups.into(), ..self }
    }

    /// Lets all of its rows allocate so many bytes, as [`with_memory_budget`](crate::with_memory_budget) does.
    #[must_use]
    pub fn memory_budget(self, bytes: impl Into<Option<usize>>) -> Self {
        Self { budget: bytes.into(), ..self }
    }

    /// Lets [`add_each`](Self::add_each) answer for a row that is older than the window. The row is only
    /// looked up, so its repeats are all called new.
    #[must_use]
    pub fn allow_late(self, allows_late: bool) -> Self {
        Self { allows_late, ..self }
    }

    /// Sets what a cuckoo filter does with an item that comes again.
    #[must_use]
    pub fn repeats(self, repeats: Repeats) -> Self {
        Self { repeats, ..self }
    }

    /// The number of rows so far that were older than the window.
    pub fn late(&self) -> u64 {
        self.late
    }

    /// Whether the next rows may yet show that the latest time so far is wrong.
    pub fn is_doubtful(&self) -> bool {
        self.is_doubtful
    }

    /// Whether one row has emptied the window of `sketch`, and only late ones have followed, at least two. Ask
    /// this at the end of the input, where no more rows can settle it. With a chosen greatest gap, it is false.
    pub fn is_outvoted(&self, sketch: &Sketch) -> bool {
        self.max_gap.is_none() && self.late > 0 && self.watch(sketch, false).doubt.is_outvoted()
    }

    /// Adds the rows in order.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for rows that the target does not take, an item
    /// that its [`ItemRule`](crate::ItemRule) refuses, or a [wrong time](crate::ErrorDetail::Time). [`Full`](crate::ErrorKind::Full) for a full filter, or
    /// [too many groups](crate::ErrorDetail::Groups). [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if
    /// memory is refused, and any other error of the kind's own `insert`.
    pub fn add<'t>(&mut self, target: impl Into<Target<'t>>, rows: Rows<'_>) -> Result<()> {
        self.run(target.into(), rows, None)
    }

    /// Adds the rows to a Bloom filter or a recent filter, and appends to `news` whether each was new.
    ///
    /// # Errors
    ///
    /// As [`add`](Self::add).
    pub fn add_each<'t>(
        &mut self,
        target: impl Into<Target<'t>>,
        rows: Rows<'_>,
        news: &mut Vec<bool>,
    ) -> Result<()> {
        budget::grow(news, rows.len())?;
        self.run(target.into(), rows, Some(news))
    }

    /// Refuses a time that is too far ahead to be that of the next row for `sketch`, or for the groups
    /// whose template it is. It is for a caller that advances them to a row's time before it adds that.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), with the [time](crate::ErrorDetail::Time).
    pub fn require_near(&self, sketch: &Sketch, time: u64) -> Result<()> {
        self.watch(sketch, false).scan(&[time]).map(drop).map_err(|(_, error)| error)
    }

    fn watch(&self, sketch: &Sketch, asks: bool) -> Watch {
        Watch::new(sketch.timeline(), self.latest, self.max_gap, asks && !self.allows_late)
    }

    fn run(&mut self, mut target: Target<'_>, rows: Rows<'_>, news: News<'_>) -> Result<()> {
        let is_grouped = matches!(target, Target::Groups(_));
        rows.require_fit(target.example(), is_grouped, news.is_some())?;
        // The rows are cut before any is applied, so a refused item starts no group and moves no time.
        let hashed = rows.hash_if_refusable(target.example());
        let rows = hashed.as_ref().map_or(rows, |hashed| rows.hashed(hashed));
        match rows.first_refused() {
            None => self.run_sound(target, rows, news),
            Some((row, refusal)) => {
                self.run_sound(target, rows.slice(0..row), news).and(Err(refusal))
            }
        }
    }

    /// The target takes rows of this shape, and each of their items.
    #[inline]
    fn run_sound(&mut self, mut target: Target<'_>, rows: Rows<'_>, news: News<'_>) -> Result<()> {
        let (times, rows_a_time) = match &rows.times {
            _ if rows.is_empty() => return Ok(()),
            Times::None => return self.apply(&mut target, rows, news),
            Times::Now(now) => {
                let time = target.present(*now)?;
                return self.apply(&mut target, rows.now(time), news);
            }
            Times::All(time) => (std::slice::from_ref(time), rows.len()),
            Times::Each(times) => (*times, 1),
        };
        let timeline = target.example().timeline().filter(Timeline::runs_by_clock);
        let now = self.clock.filter(|now| times.iter().any(|time| time > now));
        let Some((timeline, now)) = timeline.zip(now) else {
            return self.run_timed(target, rows, (times, rows_a_time), news);
        };
        let (times, fault) = timeline.held_to_clock(times, now);
        let rows = rows.slice(0..times.len() * rows_a_time);
        let rows = if let [time] = times[..] { rows.at(time) } else { rows.times(&times) };
        self.run_timed(target, rows, (&times, rows_a_time), news)?;
        fault.map_or(Ok(()), Err)
    }

    /// Each of the times is that of so many rows.
    fn run_timed(
        &mut self,
        mut target: Target<'_>,
        mut rows: Rows<'_>,
        (times, rows_a_time): (&[u64], usize),
        news: News<'_>,
    ) -> Result<()> {
        // All times are judged first, since a row may be shown wrong by those after it.
        let watch = self.watch(target.example(), news.is_some());
        let (seen, fault) = match watch.scan(times) {
            Ok(seen) => (seen, None),
            Err((sound, fault)) => {
                let seen = watch.scan(&times[..sound]).map_err(|(_, error)| error)?;
                rows = rows.slice(0..sound * rows_a_time);
                (seen, Some(fault))
            }
        };
        self.apply(&mut target, rows, news)?;
        self.late += seen.late * rows_a_time as u64;
        (self.latest, self.is_doubtful) = (seen.latest, seen.doubt.is_open());
        if let Some(window) = target.example().as_timed_mut() {
            window.timeline_mut().set_doubt(seen.doubt);
        }
        fault.map_or(Ok(()), Err::<(), Error>)
    }

    fn apply(&mut self, target: &mut Target<'_>, rows: Rows<'_>, mut news: News<'_>) -> Result<()> {
        let hasher = rows.has_integers().then(|| target.example().item_hasher()).flatten();
        rows.try_parts(hasher, |part| self.apply_part(target, part, news.as_deref_mut()))
    }

    fn apply_part(
        &mut self,
        target: &mut Target<'_>,
        rows: Rows<'_>,
        mut news: News<'_>,
    ) -> Result<()> {
        let pane = target.example().window().map(|window| window.pane());
        let pane_length = pane.map_or(u64::MAX, |pane| pane.as_millis() as u64);
        let (repeats, max_groups) = (self.repeats, self.max_groups);
        budget::drawing_on(&mut self.budget, || {
            let mut start = 0;
            while start < rows.len() {
                let (end, key, time) = rows.stretch(start, pane_length);
                let run = Run { repeats, ..rows.slice(start..end).run(time) };
                let mut take = |sketch: &mut Sketch| sketch.take(run, news.as_deref_mut());
                match target {
                    Target::Sketch(sketch) => take(sketch),
                    Target::Groups(groups) => groups.write_to_group(key, time, max_groups, take),
                }?;
                start = end;
            }
            Ok(())
        })
    }
}

impl Sketch {
    /// Adds rows, with the default guards of a [`Feed`].
    ///
    /// # Errors
    ///
    /// As [`Feed::add`].
    pub fn add_rows(&mut self, rows: Rows<'_>) -> Result<()> {
        Feed::new().add(self, rows)
    }

    /// Whether its rows have numbers, and not items.
    pub fn takes_numbers(&self) -> bool {
        self.takes().values == Values::Numbers
    }

    /// Whether neither the order of its items nor their repeats change it, so that threads need take no
    /// turns.
    pub fn is_set(&self) -> bool {
        self.takes().is_set
    }

    /// Whether its rows may have weights.
    pub fn takes_weights(&self) -> bool {
        self.takes().weights
    }
}

impl Groups {
    /// Adds each row to the sketch of its key, with the default guards of a [`Feed`].
    ///
    /// # Errors
    ///
    /// As [`Feed::add`].
    pub fn add_rows(&mut self, rows: Rows<'_>) -> Result<()> {
        Feed::new().add(self, rows)
    }
}
