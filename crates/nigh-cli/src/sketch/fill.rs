//! Fills one sketch, or one for each group, from the input.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use nigh::host::{Either, Insertion, Rows};
use nigh::{Cuckoo, Groups, Sketch, TDigest, either, redis};

use crate::items::paced::{self, Pace, Subject};
use crate::items::{self, Batch, Consumer, Request, Values};
use crate::options::Input;

/// Fewer rows of a group are quicker to insert directly than to prepare apart.
const LEAST_ROWS_APART: usize = 2048;

/// Adds the whole input to `sketch`.
pub(crate) fn one(
    sketch: Sketch,
    input: &Input,
    request: Request<'_>,
    pace: Option<Pace>,
) -> Result<Sketch> {
    let mut groups = alone(sketch);
    match pace {
        Some(pace) => _ = timed(&mut groups, 1, (input, request, pace), &mut |_, _| Ok(()))?,
        None => self::groups(&mut groups, 1, input, request)?,
    }
    Ok(groups.remove(b"").expect("the sketch is still there"))
}

/// One sketch, as the only group. No other starts from it, so it is not copied.
pub(crate) fn alone(sketch: Sketch) -> Groups {
    let mut groups = Groups::new([""; 0], nigh::HyperLogLog::default());
    *groups.entry(b"") = sketch;
    groups
}

/// One of the sketches, or what they start as.
pub(crate) fn example(groups: &Groups) -> &Sketch {
    groups.get(b"").unwrap_or(groups.template())
}

/// Adds each row to the sketch of its group.
pub(crate) fn groups(
    groups: &mut Groups,
    max_groups: u64,
    input: &Input,
    request: Request<'_>,
) -> Result<()> {
    let is_set = matches!(example(groups), Sketch::HyperLogLog(_) | Sketch::Bloom(_));
    let fill = Fill { sharing: Sharing::of(example(groups)), max_groups };
    items::read(input, Request { is_set, ..request }, &fill, groups)
}

type Step<'a> = &'a mut (dyn FnMut(u64, &Groups) -> Result<()> + Send);

/// The same in the order of time, calling `step` at each step. Gives the time at the end.
pub(crate) fn timed(
    groups: &mut Groups,
    max_groups: u64,
    (input, request, pace): (&Input, Request<'_>, Pace),
    step: Step<'_>,
) -> Result<u64> {
    let now = paced::read(input, request, pace, &mut Timed { groups, max_groups, step })?;
    advance(groups, now).map(|()| now)
}

/// Moves every window on, and drops the groups that have left it.
pub(crate) fn advance(groups: &mut Groups, time: u64) -> Result<()> {
    let mut outcome = Ok(());
    groups.retain(|key, sketch| {
        if sketch.timeline().is_some() && outcome.is_ok() {
            outcome = sketch.advance(time, 0);
        }
        key.is_empty() || !matches!(sketch, Sketch::Windowed(ring) if ring.is_empty())
    });
    Ok(outcome?)
}

fn group<'g>(groups: &'g mut Groups, key: &[u8], most: u64) -> Result<&'g mut Sketch> {
    if groups.len() as u64 >= most {
        let refusal =
            || format!("there are more than {most} groups: check --by, or raise --max-groups");
        return groups.get_mut(key).with_context(refusal);
    }
    Ok(groups.entry(key))
}

struct Timed<'a, 's> {
    groups: &'a mut Groups,
    max_groups: u64,
    step: Step<'s>,
}

impl Subject for Timed<'_, '_> {
    fn rows(
        &mut self,
        batch: &Batch<'_>,
        mut rows: Range<usize>,
        time: u64,
        now: u64,
    ) -> Result<()> {
        let values = batch.values();
        while !rows.is_empty() {
            let key = values.groups.get(rows.start).copied().unwrap_or_default();
            let others = values
                .groups
                .get(rows.clone())
                .and_then(|keys| keys.iter().position(|it| *it != key));
            let run = rows.start..others.map_or(rows.end, |len| rows.start + len);
            if self.groups.len() as u64 >= self.max_groups && self.groups.get(key).is_none() {
                advance(self.groups, now)?;
            }
            let sketch = group(self.groups, key, self.max_groups)?;
            if sketch.timeline().is_some() {
                sketch.advance(now, 0)?;
            }
            sketch.add_rows(time, values.all().slice(run.clone()))?;
            rows.start = run.end;
        }
        Ok(())
    }

    fn step(&mut self, time: u64) -> Result<()> {
        advance(self.groups, time)?;
        (self.step)(time, self.groups)
    }
}

struct Fill {
    sharing: Sharing,
    max_groups: u64,
}

/// What each thread does with its own chunk, before its turn at the whole sketch.
enum Sharing {
    Nothing,
    /// Hashes the items with this seed. A HyperLogLog for each chunk would start sparse and slow.
    Hash(u64),
    /// Fills a copy of this digest, since merging that costs far less than inserting its values.
    Digest(Sketch),
}

/// One group's rows of one chunk, made ready.
enum Part {
    Rows,
    Hashes(Vec<u64>),
    Digest(Sketch),
}

impl Sharing {
    fn of(whole: &Sketch) -> Self {
        match whole {
            Sketch::HyperLogLog(counter) => Self::Hash(counter.seed()),
            Sketch::TDigest(digest) if digest.compression() <= 2000 => {
                TDigest::with_compression(digest.compression())
                    .map_or(Self::Nothing, |empty| Self::Digest(empty.into()))
            }
            // Merging a Top-K costs about as much as inserting its items.
            _ => Self::Nothing,
        }
    }

    fn part(&self, values: &Values<'_>) -> Result<Part> {
        Ok(match self {
            _ if values.items.len() < LEAST_ROWS_APART => Part::Rows,
            Self::Hash(seed) if values.amounts.is_empty() => Part::Hashes(values.hashes(*seed)),
            Self::Digest(empty) => {
                let mut digest = empty.clone();
                insert(&mut digest, values.all())?;
                Part::Digest(digest)
            }
            _ => Part::Rows,
        })
    }
}

impl Consumer for Fill {
    /// One for each group.
    type Prepared = Vec<Part>;
    type State = Groups;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Self::Prepared> {
        batch.groups().iter().map(|values| self.sharing.part(values)).collect()
    }

    fn commit(&self, groups: &mut Groups, batch: &Batch<'_>, parts: Self::Prepared) -> Result<()> {
        for (values, part) in batch.groups().iter().zip(parts) {
            match (group(groups, values.group, self.max_groups)?, part) {
                (Sketch::HyperLogLog(counter), Part::Hashes(hashes)) => {
                    counter.insert_hashes(&hashes)?;
                }
                (sketch, Part::Digest(part)) => sketch.merge(&part)?,
                (sketch, _) => insert(sketch, values.all())?,
            }
        }
        Ok(())
    }
}

pub(crate) fn insert(sketch: &mut Sketch, rows: Rows<'_>) -> Result<()> {
    let Some(filter) = Either::<&mut Cuckoo, &mut redis::Cuckoo>::of_mut(sketch) else {
        return Ok(sketch.add_rows(0, rows)?);
    };
    // A cuckoo filter has room for only a few copies of an item.
    let mut full = false;
    either!(filter, filter => filter.offer_each(rows.items, true, |outcome| full |= outcome == Insertion::Refused))?;
    ensure!(!full, "the filter is full: raise --capacity, or leave it out to fit the input");
    Ok(())
}
