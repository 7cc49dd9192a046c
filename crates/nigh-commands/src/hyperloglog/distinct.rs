//! DISTINCT.*: HyperLogLog at any precision, with intersections.

use nigh::host::hyll::{self, Union};
use nigh::host::{Hashing, Variant};
use nigh::{HyperLogLog, Kind, Sketch, datasketches};
use smallvec::SmallVec;

use super::pf;
use crate::fusion::{Commands, Progress};
use crate::recording::Added;
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome, args};

pub(super) fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (size, spec) = args::split_counter(args, Kind::HyperLogLog)?;
    let spec = match size[..] {
        [] => spec,
        [word, bits] if args::is(word, "PRECISION") => {
            let bits = args::integer(bits).and_then(|bits| u8::try_from(bits).ok());
            spec.precision(bits.ok_or("ERR the precision must be a number of bits, such as 12")?)
        }
        [error] => {
            spec.error(args::double(error).ok_or("ERR the standard error must be a number")?)
        }
        _ => return Err(Failure::ARITY),
    };
    let sketch = spec.build()?;
    if !matches!(context.keys.get(args[1]), Found::Missing) {
        return Err(Failure::KEY_EXISTS);
    }
    crate::require_room(spec.bytes()?)?;
    context.keys.put(args[1], sketch)?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

/// `None` for a sketch of another kind.
#[inline]
fn insert(sketch: &mut Sketch, items: Args<'_>, added: &mut Added) -> Option<nigh::Result<()>> {
    Some(match sketch {
        Sketch::HyperLogLog(sketch) => added.note(sketch.hasher(), items, |hashes, changed| {
            sketch.insert_hashes_noting(hashes, changed)
        }),
        Sketch::DataSketchesHyperLogLog(sketch) => {
            added.note_by_rule(sketch.hasher(), items, |hashes, changed| {
                sketch.insert_hashes_noting(hashes, changed)
            })
        }
        _ => return None,
    })
}

pub(super) fn add(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    /// It gives the default precision.
    const DEFAULT_ERROR: &[u8] = b"0.01";
    let (key, mut added) = (args[1], Added::default());
    match context.keys.get_mut(key) {
        FoundMut::Sketch(sketch) => {
            insert(sketch, &args[2..], &mut added).ok_or(Failure::WRONG_TYPE)??;
            added.finish(context, key, None);
        }
        FoundMut::Missing => {
            let mut sketch = HyperLogLog::default().into();
            insert(&mut sketch, &args[2..], &mut added).ok_or(Failure::WRONG_TYPE)??;
            context.keys.put(key, sketch)?;
            added.finish(context, key, Some(&[b"DISTINCT.RESERVE", key, DEFAULT_ERROR]));
        }
        _ => return Err(Failure::WRONG_TYPE),
    }
    Ok(())
}

pub(super) fn add_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let mut added = Added::default();
    if let FoundMut::Sketch(sketch) = context.keys.get_mut(commands.key)
        && let Some(Ok(())) = insert(sketch, commands.items, &mut added)
    {
        return added.finish_fused(context, commands);
    }
    Progress::default()
}

pub(super) fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let Operands { sketches, strings } = Operands::find(context.keys, &args[1..])?;
    let estimate = match (&sketches[..], &strings[..]) {
        ([], []) => 0,
        ([], [string]) => match hyll::cached(string) {
            Some(estimate) => estimate,
            None => hyll::estimate(string).map_err(pf::failure)?,
        },
        ([], strings) => {
            let mut union = Union::default();
            strings.iter().try_for_each(|string| union.include(string)).map_err(pf::failure)?;
            union.estimate()
        }
        ([sketch], _) => estimate(sketch),
        (sketches, _) => estimate(&union(sketches)?),
    };
    context.reply.count(estimate);
    Ok(())
}

pub(super) fn merge(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let union = {
        let Operands { sketches, strings } = Operands::find(context.keys, &args[1..])?;
        if !strings.is_empty() {
            return Err(
                "WRONGTYPE DISTINCT.MERGE takes native keys: merge PF* keys with PFMERGE".into()
            );
        }
        let union =
            if sketches.is_empty() { HyperLogLog::default().into() } else { union(&sketches)? };
        match context.keys.get(args[1]) {
            // One that was reserved as coarser stays so, although it is still empty.
            Found::Sketch(old) if precision(old) < precision(&union) => {
                let mut kept = old.try_clone()?;
                kept.merge(&union).map(|()| kept)?
            }
            _ => union,
        }
    };
    if !matches!(context.keys.get(args[1]), Found::Sketch(old) if *old == union) {
        context.keys.put(args[1], union)?;
        context.journal.verbatim();
    }
    context.reply.ok();
    Ok(())
}

pub(super) fn intercard(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let keys = &args[1..];
    let Operands { sketches, mut strings } = Operands::find(context.keys, keys)?;
    let common = match sketches.first() {
        Some(first) => {
            let empty = first.empty_like()?;
            let mut others = sketches[1..].to_vec();
            others.resize(keys.len() - 1, &empty);
            first.intersection_size(&others)?
        }
        None => {
            strings.resize(keys.len(), hyll::EMPTY);
            hyll::intersection(&strings).map_err(pf::failure)?
        }
    };
    context.reply.array(3);
    context.reply.counts(&[common.estimate, common.low, common.high]);
    Ok(())
}

/// `None` unless it is a key of these commands.
fn precision(sketch: &Sketch) -> Option<u8> {
    match sketch {
        Sketch::HyperLogLog(sketch) => Some(sketch.precision()),
        Sketch::DataSketchesHyperLogLog(sketch) => Some(sketch.precision()),
        _ => None,
    }
}

fn estimate(sketch: &Sketch) -> u64 {
    sketch.as_distinct_count().map_or(0, |sketch| sketch.cardinality().estimate)
}

fn union(sketches: &[&Sketch]) -> Outcome<Sketch> {
    fn all<'a, T: Variant>(sketches: &[&'a Sketch]) -> Option<SmallVec<[&'a T; 8]>> {
        sketches.iter().map(|sketch| T::of(sketch)).collect()
    }
    if let Some(all) = all(sketches) {
        return Ok(HyperLogLog::union(&all)?.into());
    }
    let all = all(sketches).ok_or("ERR the sketches differ in layout: native and datasketches")?;
    Ok(datasketches::HyperLogLog::union(&all)?.into())
}

/// The values of the keys that exist. At least one of the two lists is empty.
#[derive(Default)]
struct Operands<'a> {
    sketches: SmallVec<[&'a Sketch; 8]>,
    strings: SmallVec<[&'a [u8]; 8]>,
}

impl<'a> Operands<'a> {
    fn find(keyspace: &'a dyn Keyspace, keys: Args<'_>) -> Outcome<Self> {
        let mut found = Self::default();
        for key in keys {
            match keyspace.get(key) {
                Found::Missing => {}
                Found::Sketch(sketch) if precision(sketch).is_some() => found.sketches.push(sketch),
                Found::String(string) => {
                    pf::require_valid(string)?;
                    found.strings.push(string);
                }
                _ => return Err(Failure::WRONG_TYPE),
            }
        }
        if !found.sketches.is_empty() && !found.strings.is_empty() {
            return Err(
                "ERR PF* keys and DISTINCT.* keys hash differently, and cannot be combined".into(),
            );
        }
        Ok(found)
    }
}
