//! Fills one sketch, or one for each group, from the input.

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use nigh::host::Insertion;
use nigh::{HyperLogLog, Sketch, TDigest};

use crate::input::{Batch, Consumer, Input, Request, Values};

/// Fewer rows of a group are quicker to insert than to summarize and merge.
const LEAST_ROWS_APART: usize = 2048;

type Groups = HashMap<Vec<u8>, Sketch>;

/// Adds the whole input to `sketch`.
pub(super) fn one(sketch: Sketch, input: &Input, request: Request<'_>) -> Result<Sketch> {
    let fill = Fill { part: part_of(&sketch), new_group: None, max_groups: 1 };
    let mut groups = Groups::from_iter([(Vec::new(), sketch)]);
    input.read(request, &fill, &mut groups)?;
    Ok(groups.into_values().next().expect("the sketch is still there"))
}

/// Gives each group a copy of `empty`, and adds its rows.
pub(super) fn groups(
    empty: Sketch,
    max_groups: u64,
    input: &Input,
    request: Request<'_>,
) -> Result<Vec<(Vec<u8>, Sketch)>> {
    let fill = Fill { part: part_of(&empty), new_group: Some(empty), max_groups };
    let mut groups = Groups::default();
    input.read(request, &fill, &mut groups)?;
    Ok(groups.into_iter().collect())
}

struct Fill {
    part: Option<Sketch>,
    new_group: Option<Sketch>,
    max_groups: u64,
}

/// An empty sketch in which each thread can summarize its own chunk, if merging that into `whole`
/// costs far less than inserting the chunk's items. For a Top-K it costs about as much.
fn part_of(whole: &Sketch) -> Option<Sketch> {
    Some(match whole {
        Sketch::HyperLogLog(counter) if counter.precision() <= 16 => {
            HyperLogLog::with_precision(counter.precision())
                .ok()?
                .seeded(counter.seed())
                .ok()?
                .into()
        }
        Sketch::TDigest(digest) if digest.compression() <= 2000 => {
            TDigest::with_compression(digest.compression()).ok()?.into()
        }
        _ => return None,
    })
}

impl Consumer for Fill {
    /// For each group, its sketch of this batch if that was worth making.
    type Prepared = Vec<Option<Sketch>>;
    type State = Groups;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Self::Prepared> {
        let apart = |values: &Values<'_>| {
            let part = self.part.as_ref().filter(|_| values.items.len() >= LEAST_ROWS_APART);
            let Some(mut part) = part.cloned() else { return Ok(None) };
            insert(&mut part, values).map(|()| Some(part))
        };
        batch.groups().iter().map(apart).collect()
    }

    fn commit(&self, groups: &mut Groups, batch: &Batch<'_>, parts: Self::Prepared) -> Result<()> {
        for (values, part) in batch.groups().iter().zip(parts) {
            let sketch = match groups.get_mut(values.group) {
                Some(sketch) => sketch,
                None => {
                    let most = self.max_groups;
                    let Some(empty) =
                        self.new_group.as_ref().filter(|_| (groups.len() as u64) < most)
                    else {
                        bail!(
                            "there are more than {most} groups: check --by, or raise --max-groups"
                        );
                    };
                    groups.entry(values.group.to_vec()).or_insert(empty.clone())
                }
            };
            match part {
                Some(part) => sketch.merge(&part)?,
                None => insert(sketch, values)?,
            }
        }
        Ok(())
    }
}

fn weighted<T: Copy>(items: &[T], weights: &[u64]) -> Vec<(T, u64)> {
    items.iter().copied().zip(weights.iter().copied()).collect()
}

fn insert(sketch: &mut Sketch, values: &Values<'_>) -> Result<()> {
    let Values { items, numbers, amounts, .. } = values;
    if amounts.is_empty() {
        return match sketch {
            Sketch::TDigest(digest) => Ok(digest.insert_many(numbers)?),
            Sketch::RedisTDigest(digest) => Ok(digest.insert_many(numbers)?),
            _ => insert_items(sketch, items),
        };
    }
    match sketch {
        Sketch::TDigest(digest) => digest.insert_weighted_many(&weighted(numbers, amounts))?,
        Sketch::TopK(top) => top.insert_weighted_many(&weighted(items, amounts))?,
        Sketch::RedisTopK(top) => top.insert_weighted_many(&weighted(items, amounts))?,
        Sketch::CountMin(counts) => counts.insert_weighted_many(&weighted(items, amounts)),
        Sketch::RedisCountMin(counts) => counts.insert_weighted_many(&weighted(items, amounts)),
        other => bail!("a {} {} sketch takes no weights", other.layout(), other.kind()),
    }
    Ok(())
}

pub(super) fn insert_items(sketch: &mut Sketch, items: &[&[u8]]) -> Result<()> {
    let mut full = false;
    let offered = |outcome| full |= matches!(outcome, Insertion::Refused);
    match sketch {
        Sketch::Bloom(filter) => filter.insert_many(items),
        Sketch::ScalableBloom(filter) => filter.insert_many(items)?,
        Sketch::RedisBloom(filter) => filter.insert_many(items)?,
        Sketch::CountingBloom(filter) => filter.insert_many(items),
        // A cuckoo filter has room for only a few copies of an item.
        Sketch::Cuckoo(filter) => filter.offer_each(items, true, offered)?,
        Sketch::RedisCuckoo(filter) => filter.offer_each(items, true, offered)?,
        Sketch::HyperLogLog(counter) => _ = counter.insert_many(items)?,
        Sketch::RedisHyperLogLog(counter) => _ = counter.insert_many(items)?,
        Sketch::CountMin(counts) => counts.insert_many(items),
        Sketch::RedisCountMin(counts) => counts.insert_many(items),
        Sketch::TopK(top) => top.insert_many(items)?,
        Sketch::RedisTopK(top) => top.insert_many(items)?,
        other => bail!("a {} sketch takes no more items", other.kind()),
    }
    ensure!(!full, "the filter is full: raise --capacity, or leave it out to fit the input");
    Ok(())
}
