//! Gives rows to a sketch. For `--window` and `--every` it keeps the time: by a column, or else by the clock.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use nigh::{Clock, ErrorDetail, Feed, Hashed, ItemHasher, Rows, Sketch, TimeFault};

use super::{Batch, Consumer, Request, Values};
use crate::interrupt;
use crate::message::note;
use crate::options::Input;
use crate::time::{self, Period};

/// Fewer rows of a group are quicker to insert directly than to hash apart.
const LEAST_ROWS_APART: usize = 2048;

/// By so many milliseconds, a log's file may begin before the end of the one before it.
const OVERLAP: u64 = 60_000;

/// Where some rows are among a batch's values.
pub(crate) type Places<'b, 'a> = (&'b Batch<'a>, Range<usize>);

/// What a command does with the rows, as time goes on.
pub(crate) trait Subject: Send {
    /// Its sketch, or the template of its groups.
    fn example(&self) -> &Sketch;

    fn add(&mut self, feed: &mut Feed, rows: Rows<'_>, places: Places<'_, '_>) -> Result<()>;

    /// Sees the cells of the rows that come next to `add`. A column of integers that goes in as it is has none.
    fn see(&mut self, _values: &Values<'_>, _places: Range<usize>) {}

    /// Sees a filter's rows that have no item, and so no time either.
    fn pass(&mut self, _places: Places<'_, '_>) {}

    /// Time has come to a step of `--every`.
    fn step(&mut self, time: u64) -> Result<()>;

    fn end_batch(&mut self) -> Result<()> {
        Ok(())
    }

    fn header(&mut self, _row: &[u8]) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Pace {
    pub(crate) feed: Feed,
    pub(crate) every: Option<Period>,
}

/// Reads the input, and gives the time that it has come to.
pub(crate) fn read(
    input: &Input,
    request: Request<'_>,
    pace: Pace,
    subject: &mut dyn Subject,
) -> Result<u64> {
    let timed = subject.example().window().is_some() || pace.every.is_some();
    let (by_clock, hasher) = (timed && input.time.is_none(), subject.example().item_hasher());
    let is_of_events =
        subject.example().window().is_some_and(|window| window.clock() == Clock::Event);
    ensure!(
        !(by_clock && is_of_events),
        "the sketch runs by the times of its rows: name their column with --time"
    );
    let streaming = request.streaming || by_clock || pace.every.is_some();
    let request = Request { timed, streaming, ..request };
    let shared = Mutex::new(Timeline {
        now: subject.example().time().unwrap_or(0),
        subject,
        input,
        request,
        feed: pace.feed,
        every: pace.every,
        next_step: u64::MAX,
        last_step: 0,
        file: String::new(),
        doubted: String::new(),
    });
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let tick = || lock().tick();
    by_clock.then(tick).transpose()?;
    thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        // The answer is due also while no row comes.
        let ticker = scope.spawn(move || {
            let wait =
                || Duration::from_millis(lock().next_step.saturating_sub(time::now()).min(1000));
            while by_clock && ended.recv_timeout(wait()) == Err(RecvTimeoutError::Timeout) {
                tick().inspect_err(|_| interrupt::stop_reading())?;
            }
            anyhow::Ok(())
        });
        let read = super::read(input, request, &Paced(&shared, hasher), &mut ());
        drop(running);
        ticker.join().map_err(|_| anyhow!("the clock has failed"))?.and(read)
    })?;
    by_clock.then(tick).transpose()?;
    let timeline = lock();
    let (now, late) = (timeline.now, timeline.feed.late());
    ensure!(
        request.filters
            || interrupt::must_stop()
            || !timeline.feed.is_outvoted(timeline.subject.example()),
        "{}: its time, {}, is far ahead of all the rows after it; sort the rows by time, or pass --max-gap 7d to leave those out as late",
        timeline.doubted,
        time::label(now.cast_signed(), &input.timezone)
    );
    if late > 0 {
        let (rows, fate) = (
            if late == 1 { "row was" } else { "rows were" },
            if request.filters { "only looked up" } else { "left out" },
        );
        note(format!("{late} late {rows} older than the window, and so {fate}"));
    }
    Ok(now)
}

struct Timeline<'a> {
    subject: &'a mut dyn Subject,
    input: &'a Input,
    request: Request<'a>,
    feed: Feed,
    every: Option<Period>,
    now: u64,
    next_step: u64,
    last_step: u64,
    /// The name of the one that the last row was in.
    file: String,
    /// The place of the latest time, while later rows may yet show that to be wrong.
    doubted: String,
}

impl Timeline<'_> {
    /// Comes to `time`, through the steps before it.
    fn advance(&mut self, time: u64) -> Result<()> {
        if let Some(every) = self.every {
            let zone = &self.input.timezone;
            let after = |time: u64| {
                every.next(time.cast_signed(), zone).map_or(u64::MAX, i64::cast_unsigned)
            };
            if self.next_step == u64::MAX {
                self.next_step = after(time.max(self.now));
            }
            while self.next_step <= time {
                let is_stopping = interrupt::must_stop();
                (!is_stopping).then(|| self.subject.step(self.next_step)).transpose()?;
                self.last_step = self.next_step;
                self.next_step = after(if is_stopping { time } else { self.next_step });
            }
        }
        self.now = time.max(self.now);
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        let now = time::now();
        // A machine that has slept does not make up for the steps that it has missed.
        if let Some(every) = self.every {
            let latest = every.start(now.cast_signed(), &self.input.timezone)?;
            self.next_step = self.next_step.max(latest.max(0).cast_unsigned());
        }
        // The window is told of a clock that has stepped back, and follows it.
        self.now = self.now.min(now);
        self.advance(now)
    }

    fn take(&mut self, batch: &Batch<'_>, hashes: Hashes) -> Result<()> {
        let Request { timed, grouping, .. } = self.request;
        let by_clock = timed && self.input.time.is_none();
        by_clock.then(|| self.tick()).transpose()?;
        for (values, hashes) in batch.groups().iter().zip(hashes) {
            let rows = hashes.as_ref().map_or(values.all(), |hashes| values.all().hashed(hashes));
            let rows = if grouping.is_some() && !timed { rows.key(values.group) } else { rows };
            let rows = if by_clock { rows.now(self.now) } else { rows };
            for (mut places, has_items) in batch.stretches(values) {
                if !has_items {
                    self.subject.pass((batch, places));
                } else if by_clock || !timed {
                    self.subject.see(values, places.clone());
                    self.subject.add(
                        &mut self.feed,
                        rows.slice(places.clone()),
                        (batch, places),
                    )?;
                } else {
                    while !places.is_empty() {
                        let taken = self.take_to_step(rows, (batch, places.clone()));
                        places.start = taken.map_err(|it| self.located(it, batch, places.start))?;
                    }
                }
            }
        }
        self.subject.end_batch()
    }

    /// Takes the steps before the first of these rows, and the rows before the next step. Gives their end.
    fn take_to_step(&mut self, rows: Rows<'_>, (batch, places): Places<'_, '_>) -> Result<usize> {
        let (values, first) = (batch.values(), places.start);
        self.enter_file(batch, values.times[first])?;
        self.feed.require_near(self.subject.example(), values.times[first])?;
        self.advance(values.times[first])?;
        let end = (first + 1..places.end).find(|row| values.times[*row] >= self.next_step);
        let places = first..end.unwrap_or(places.end);
        let (times, before) = (&values.times[places.clone()], self.now);
        let rows = rows.slice(places.clone()).times(times);
        self.subject.see(values, places.clone());
        self.subject.add(&mut self.feed, rows, (batch, places.clone()))?;
        self.now = times.iter().copied().fold(before, u64::max);
        if self.feed.is_doubtful()
            && let Some(row) = times.iter().position(|time| *time == self.now)
        {
            self.doubted = batch.place_of(values.rows[first + row]);
        }
        Ok(places.end)
    }

    /// Refuses a file whose rows belong in answers that have been printed, as do those of a second server.
    fn enter_file(&mut self, batch: &Batch<'_>, time: u64) -> Result<()> {
        if self.file == batch.place.name {
            return Ok(());
        }
        self.file = batch.place.name.into();
        let [start, step] =
            [time, self.last_step].map(|it| time::label(it.cast_signed(), &self.input.timezone));
        ensure!(
            self.request.filters || time.saturating_add(OVERLAP) >= self.last_step,
            "{} starts at {start}, so the answers up to {step} lack its rows: sort the rows of all files by time, or use --bucket",
            self.file
        );
        Ok(())
    }

    /// Gives a wrong time its line, and the flag that would accept it.
    fn located(&self, error: anyhow::Error, batch: &Batch<'_>, first: usize) -> anyhow::Error {
        let Some(&ErrorDetail::Time { fault, row, time, other, .. }) =
            error.downcast_ref().and_then(nigh::Error::detail)
        else {
            return error;
        };
        let place = row
            .map_or(self.doubted.clone(), |row| batch.place_of(batch.values().rows[first + row]));
        let [shown, beside] =
            [time, other].map(|it| time::label(it.cast_signed(), &self.input.timezone));
        let days = time.abs_diff(other).div_ceil(86_400_000);
        let complaint = match fault {
            TimeFault::AheadOfEarlier => format!(
                "far ahead of the rows before it, at {beside}; if that is right, pass --max-gap {days}d"
            ),
            TimeFault::AheadOfLater => format!(
                "far ahead of the rows after it, at {beside}; sort the rows by time, or pass --max-gap {days}d to leave those out as late"
            ),
            TimeFault::TooLate => format!(
                "older than the window that ends at {beside}, so nothing can tell whether it is new; sort the rows by time, or pass --allow-late"
            ),
        };
        anyhow!("{place}: its time, {shown}, is {complaint}")
    }
}

/// Each thread hashes its own chunk, before its turn at the sketch.
struct Paced<'t, 'a>(&'t Mutex<Timeline<'a>>, Option<ItemHasher>);

/// Those of each group.
type Hashes = Vec<Option<Hashed>>;

impl Consumer for Paced<'_, '_> {
    type Prepared = Hashes;
    type State = ();

    fn prepare(&self, batch: &Batch<'_>) -> Result<Hashes> {
        let hasher = |rows: usize| self.1.filter(|_| rows >= LEAST_ROWS_APART);
        let hashes = |rows: Rows<'_>| Some(rows.hash(hasher(rows.len())?));
        Ok(batch.groups().iter().map(|values| hashes(values.all())).collect())
    }

    fn commit(&self, (): &mut (), batch: &Batch<'_>, hashes: Hashes) -> Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take(batch, hashes)
    }

    fn header(&self, (): &mut (), row: &[u8]) -> Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).subject.header(row)
    }
}
