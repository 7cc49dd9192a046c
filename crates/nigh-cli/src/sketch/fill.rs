//! Fills one sketch, or one for each group, from the input.

use std::ops::Range;

use anyhow::Result;
use nigh::{Collector, Contents, Feed, Rows, Sketch};

use super::kinds::advised;
use crate::items::paced::{self, Pace, Places, Subject};
use crate::items::{self, Batch, Consumer, Request, Values};
use crate::options::Input;

type Step<'a> = &'a mut (dyn FnMut(u64, &Contents) -> Result<()> + Send);
/// It is told of the rows that go in.
pub(crate) type See<'a> = &'a (dyn Fn(&Values<'_>, Range<usize>) + Sync);

/// Adds each row to the sketch, or to that of its group, and calls `step` at each step. Gives the time at
/// the end.
pub(crate) fn all(
    sketches: &mut Contents,
    (input, request, pace): (&Input, Request<'_>, Pace),
    step: Step<'_>,
    see: Option<See<'_>>,
) -> Result<u64> {
    let request = Request {
        is_set: sketches.example().is_set() && pace.every.is_none(),
        takes_integers: true,
        needs_integers: sketches.example().item_rule() == Some(nigh::ItemRule::Integers),
        ..request
    };
    let now = paced::read(input, request, pace, &mut Filling(sketches, step, see))?;
    Ok(if input.time.is_none() { sketches.advance(now) } else { Ok(()) }.map(|()| now)?)
}

struct Filling<'a, 's>(&'a mut Contents, Step<'s>, Option<See<'a>>);

impl Subject for Filling<'_, '_> {
    fn example(&self) -> &Sketch {
        self.0.example()
    }

    fn add(&mut self, feed: &mut Feed, rows: Rows<'_>, _: Places<'_, '_>) -> Result<()> {
        feed.add(&mut *self.0, rows).map_err(advised)
    }

    fn see(&mut self, values: &Values<'_>, places: Range<usize>) {
        if let Some(see) = self.2 {
            see(values, places);
        }
    }

    fn step(&mut self, time: u64) -> Result<()> {
        self.0.advance(time)?;
        self.1(time, self.0)
    }
}

/// Makes a filter that fits the input.
pub(crate) fn fitted(mut all: Collector, input: &Input, request: Request<'_>) -> Result<Sketch> {
    items::read(input, request, &Hasher(all.item_seed()), &mut all)?;
    Ok(all.finish()?)
}

struct Hasher(u64);

impl Consumer for Hasher {
    type Prepared = Vec<u64>;
    type State = Collector;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<u64>> {
        Ok(nigh::hash_many(&batch.values().items, self.0))
    }

    fn commit(&self, all: &mut Collector, batch: &Batch<'_>, hashes: Vec<u64>) -> Result<()> {
        Ok(all.add(batch.values().all().hashes(&hashes))?)
    }
}
