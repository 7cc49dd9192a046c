//! Fills one sketch, or one for each group, from the input.

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use nigh::host::{Either, Insertion};
use nigh::{Cuckoo, Sketch, TDigest, either, redis};

use crate::items::{self, Batch, Consumer, Request, Values};
use crate::options::Input;

/// Fewer rows of a group are quicker to insert directly than to prepare apart.
const LEAST_ROWS_APART: usize = 2048;

type Groups = HashMap<Vec<u8>, Sketch>;

/// Adds the whole input to `sketch`.
pub(crate) fn one(sketch: Sketch, input: &Input, request: Request<'_>) -> Result<Sketch> {
    let fill = Fill { sharing: Sharing::of(&sketch), new_group: None, max_groups: 1 };
    let mut groups = Groups::from_iter([(Vec::new(), sketch)]);
    items::read(input, request, &fill, &mut groups)?;
    Ok(groups.into_values().next().expect("the sketch is still there"))
}

/// Gives each group a copy of `empty`, and adds its rows.
pub(crate) fn groups(
    empty: Sketch,
    max_groups: u64,
    input: &Input,
    request: Request<'_>,
) -> Result<Vec<(Vec<u8>, Sketch)>> {
    let fill = Fill { sharing: Sharing::of(&empty), new_group: Some(empty), max_groups };
    let mut groups = Groups::default();
    items::read(input, request, &fill, &mut groups)?;
    Ok(groups.into_iter().collect())
}

struct Fill {
    sharing: Sharing,
    new_group: Option<Sketch>,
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
                insert(&mut digest, values)?;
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
            match (sketch, part) {
                (Sketch::HyperLogLog(counter), Part::Hashes(hashes)) => {
                    counter.insert_hashes(&hashes)?;
                }
                (sketch, Part::Digest(part)) => sketch.merge(&part)?,
                (sketch, _) => insert(sketch, values)?,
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
    let (layout, kind) = (sketch.layout(), sketch.kind());
    let no_weights = || format!("a {layout} {kind} sketch takes no weights");
    match (Either::<&mut TDigest, &mut redis::TDigest>::of_mut(sketch), amounts.is_empty()) {
        (Some(digest), true) => either!(digest, digest => digest.insert_many(numbers))?,
        (Some(Either::Native(digest)), false) => {
            digest.insert_weighted_many(&weighted(numbers, amounts))?
        }
        (Some(Either::Redis(_)), false) => bail!(no_weights()),
        (None, true) => insert_items(sketch, items)?,
        (None, false) => sketch
            .as_insert()
            .with_context(no_weights)?
            .insert_weighted_items(&weighted(items, amounts))?,
    }
    Ok(())
}

pub(crate) fn insert_items(sketch: &mut Sketch, items: &[&[u8]]) -> Result<()> {
    let kind = sketch.kind();
    let Some(filter) = Either::<&mut Cuckoo, &mut redis::Cuckoo>::of_mut(sketch) else {
        let sketch =
            sketch.as_insert().with_context(|| format!("a {kind} sketch takes no more items"))?;
        return Ok(sketch.insert_items(items)?);
    };
    // A cuckoo filter has room for only a few copies of an item.
    let mut full = false;
    either!(filter, filter => filter.offer_each(items, true, |outcome| full |= outcome == Insertion::Refused))?;
    ensure!(!full, "the filter is full: raise --capacity, or leave it out to fit the input");
    Ok(())
}
