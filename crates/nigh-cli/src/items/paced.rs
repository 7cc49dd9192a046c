//! Takes rows in the order of time, for `--window` and `--every`: by a column, or else by the clock.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use nigh::{Clock, Window};

use super::{Batch, Consumer, Request};
use crate::message::note;
use crate::options::Input;
use crate::{interrupt, time};

const LEAST_DEFAULT_GAP: u64 = 7 * 86_400_000;
/// After so many late rows in a run, it is the row before them that is taken to be wrong. Two are
/// enough if they are further behind it than a gap may be.
const LATE_RUN: u64 = 10;
const FAR_LATE_RUN: u64 = 2;

/// What a command does with the rows, as time goes on.
pub(crate) trait Subject: Send {
    /// Takes rows of one pane. `time` is the latest of theirs, and `now` the latest of all so far.
    fn rows(&mut self, batch: &Batch<'_>, rows: Range<usize>, time: u64, now: u64) -> Result<()>;

    /// Time has come to a multiple of `--every`.
    fn step(&mut self, time: u64) -> Result<()>;

    fn end_batch(&mut self) -> Result<()> {
        Ok(())
    }

    fn header(&mut self, _row: &[u8]) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub(crate) window: Option<Window>,
    pub(crate) every: Option<Duration>,
    pub(crate) max_gap: Option<Duration>,
    /// The time of a sketch that is added to, or 0.
    pub(crate) start: u64,
}

/// Reads the input, and gives the time that it has come to.
pub(crate) fn read(
    input: &Input,
    request: Request<'_>,
    pace: Pace,
    subject: &mut dyn Subject,
) -> Result<u64> {
    let by_clock = input.time.is_none();
    let is_of_events = pace.window.is_some_and(|window| window.clock() == Clock::Event);
    ensure!(
        !(by_clock && is_of_events),
        "the sketch runs by the times of its rows: name their column with --time"
    );
    let millis = |span: Duration| span.as_millis() as u64;
    let span = pace.window.map_or(0, |window| millis(window.span()));
    let shared = Mutex::new(Timeline {
        subject,
        input,
        window: pace.window,
        every: pace.every.map(millis),
        max_gap: pace.max_gap.map_or(LEAST_DEFAULT_GAP.max(2 * span), millis),
        is_gap_chosen: pace.max_gap.is_some(),
        now: pace.start,
        has_begun: false,
        next_step: u64::MAX,
        suspect: None,
        late: 0,
    });
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let tick = || lock().tick();
    by_clock.then(tick).transpose()?;
    let streaming = request.streaming || by_clock || pace.every.is_some();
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
        let read = super::read(
            input,
            Request { timed: true, streaming, ..request },
            &Paced(&shared),
            &mut (),
        );
        drop(running);
        ticker.join().map_err(|_| anyhow!("the clock has failed"))?.and(read)
    })?;
    by_clock.then(tick).transpose()?;
    let Timeline { now, late, .. } = *lock();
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
    window: Option<Window>,
    every: Option<u64>,
    max_gap: u64,
    is_gap_chosen: bool,
    now: u64,
    has_begun: bool,
    next_step: u64,
    suspect: Option<Suspect>,
    late: u64,
}

/// The first row, or one that has emptied the window, while all rows after it are late.
struct Suspect {
    /// Its row in this batch, or its place in an earlier one.
    place: Result<usize, String>,
    late: u64,
}

impl Timeline<'_> {
    fn pane_length(&self) -> u64 {
        self.window.map_or(u64::MAX, |window| window.pane().as_millis() as u64)
    }

    /// The first time that is in the window.
    fn earliest(&self) -> u64 {
        let (length, panes) = (self.pane_length(), self.window.map_or(0, Window::panes));
        (self.now / length).saturating_sub(panes.into()) * length
    }

    /// Comes to `time`, through the steps before it.
    fn advance(&mut self, time: u64) -> Result<()> {
        if let Some(every) = self.every {
            while self.next_step <= time && !interrupt::must_stop() {
                self.subject.step(self.next_step)?;
                self.next_step += every;
            }
            self.next_step = (time.max(self.now) / every + 1) * every;
        }
        (self.now, self.has_begun) = (time.max(self.now), true);
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        let now = time::now();
        // A machine that has slept does not make up for the steps that it has missed.
        if let Some(every) = self.every {
            self.next_step = self.next_step.max(now / every * every);
        }
        self.advance(now)
    }

    fn take(&mut self, batch: &Batch<'_>) -> Result<()> {
        let (items, times) = (&batch.values().items, &batch.values().times);
        if self.input.time.is_none() {
            self.tick()?;
            self.subject.rows(batch, 0..items.len(), self.now, self.now)?;
            return self.subject.end_batch();
        }
        let (mut first, length) = (0, self.pane_length());
        while first < items.len() {
            // A filter's row that has no item has no time either.
            if items[first].is_empty() {
                self.subject.rows(batch, first..first + 1, self.now, self.now)?;
                first += 1;
                continue;
            }
            self.check(batch, first)?;
            self.advance(times[first])?;
            let start = times[first] / length * length;
            let end = start
                .saturating_add(length)
                .min(self.next_step)
                .min(self.now.saturating_add(self.max_gap));
            let is_late = times[first] < self.earliest();
            let is_alike = |row: &usize| {
                !is_late && (start..end).contains(&times[*row]) && !items[*row].is_empty()
            };
            let rows = first..first + 1 + (first + 1..items.len()).take_while(is_alike).count();
            let time = times[rows.clone()].iter().copied().max().unwrap_or_default();
            self.now = self.now.max(time);
            self.suspect.take_if(|_| rows.len() > 1);
            first = rows.end;
            self.subject.rows(batch, rows, time, self.now)?;
        }
        if let Some(Suspect { place: place @ Ok(_), .. }) = &mut self.suspect {
            *place = Err(batch.place_of(place.clone().unwrap_or_default()));
        }
        self.subject.end_batch()
    }

    /// One wrong time must not empty the window, and make all later rows late.
    fn check(&mut self, batch: &Batch<'_>, at: usize) -> Result<()> {
        let (time, row) = (batch.values().times[at], batch.values().rows[at]);
        let shown = |time: u64| time::label(time.cast_signed(), &self.input.timezone);
        let days = |gap: u64| gap.div_ceil(86_400_000);
        if self.has_begun && time > self.now.saturating_add(self.max_gap) {
            bail!(
                "{}: its time, {}, is far ahead of the rows before it, at {}; if that is right, pass --max-gap {}d",
                batch.place_of(row),
                shown(time),
                shown(self.now),
                days(time - self.now)
            );
        }
        if time >= self.earliest() {
            let span = self.window.map_or(u64::MAX, |window| window.span().as_millis() as u64);
            let is_jump = time > self.now && (!self.has_begun || time - self.now > span);
            self.suspect = is_jump.then_some(Suspect { place: Ok(row), late: 0 });
            return Ok(());
        }
        self.late += 1;
        let (gap, Some(suspect)) = (self.now - time, &mut self.suspect) else { return Ok(()) };
        suspect.late += 1;
        let is_wrong = match gap > self.max_gap {
            true => suspect.late >= FAR_LATE_RUN,
            false => suspect.late >= LATE_RUN && !self.is_gap_chosen,
        };
        if is_wrong {
            let place = suspect.place.clone().map_or_else(|place| place, |row| batch.place_of(row));
            bail!(
                "{place}: its time, {}, is far ahead of the rows after it, at {}; sort the rows by time, \
                 or pass --max-gap {}d to leave those out as late",
                shown(self.now),
                shown(time),
                days(gap)
            );
        }
        Ok(())
    }
}

struct Paced<'t, 'a>(&'t Mutex<Timeline<'a>>);

impl Consumer for Paced<'_, '_> {
    type Prepared = ();
    type State = ();

    fn prepare(&self, _: &Batch<'_>) -> Result<()> {
        Ok(())
    }

    fn commit(&self, (): &mut (), batch: &Batch<'_>, (): ()) -> Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take(batch)
    }

    fn header(&self, (): &mut (), row: &[u8]) -> Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).subject.header(row)
    }
}
