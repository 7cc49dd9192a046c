//! DISTINCT.*: HyperLogLog at any precision, with intersections.

use nigh::host::Hashing;
use nigh::host::hyll::{self, Union};
use nigh::{HyperLogLog, Sketch};
use smallvec::SmallVec;

use super::pf;
use crate::fusion::{Commands, Progress};
use crate::recording::Added;
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome, args};

pub(super) fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if args.len() > 3 {
        return Err(Failure::ARITY);
    }
    let error = args::double(args[2]).ok_or("ERR the standard error must be a number")?;
    let sketch = HyperLogLog::new(error)?;
    if !matches!(context.keys.get(args[1]), Found::Missing) {
        return Err("ERR key already exists".into());
    }
    crate::require_room(nigh::sizing::hyperloglog_bytes(error)?)?;
    context.keys.put(args[1], sketch.into())?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn insert(sketch: &mut HyperLogLog, items: Args<'_>, added: &mut Added) -> nigh::Result<()> {
    added.note(sketch.hasher(), items, |hashes, changed| {
        sketch.insert_hashes_noting(hashes, changed)
    })
}

pub(super) fn add(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    /// It gives the default precision.
    const DEFAULT_ERROR: &[u8] = b"0.01";
    let (key, mut added) = (args[1], Added::default());
    match context.keys.get_mut(key) {
        FoundMut::Sketch(Sketch::HyperLogLog(sketch)) => {
            insert(sketch, &args[2..], &mut added)?;
            added.finish(context, key, None);
        }
        FoundMut::Missing => {
            let mut sketch = HyperLogLog::default();
            insert(&mut sketch, &args[2..], &mut added)?;
            context.keys.put(key, sketch.into())?;
            added.finish(context, key, Some(&[b"DISTINCT.RESERVE", key, DEFAULT_ERROR]));
        }
        _ => return Err(Failure::WRONG_TYPE),
    }
    Ok(())
}

pub(super) fn add_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let mut added = Added::default();
    if let FoundMut::Sketch(Sketch::HyperLogLog(sketch)) = context.keys.get_mut(commands.key)
        && insert(sketch, commands.items, &mut added).is_ok()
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
        ([sketch], _) => sketch.estimate(),
        (sketches, _) => HyperLogLog::union(sketches)?.estimate(),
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
        let union = if sketches.is_empty() {
            HyperLogLog::default()
        } else {
            HyperLogLog::union(&sketches)?
        };
        match context.keys.get(args[1]) {
            // One that was reserved as coarser stays so, although it is still empty.
            Found::Sketch(Sketch::HyperLogLog(old)) if old.precision() < union.precision() => {
                let mut kept = old.try_clone()?;
                kept.merge(&union).map(|()| kept)?
            }
            _ => union,
        }
    };
    let union = Sketch::from(union);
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
            let empty = HyperLogLog::default().seeded(first.seed())?;
            let mut sketches = sketches.to_vec();
            sketches.resize(keys.len(), &empty);
            HyperLogLog::intersection(&sketches)?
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

/// The values of the keys that exist. At least one of the two lists is empty.
#[derive(Default)]
struct Operands<'a> {
    sketches: SmallVec<[&'a HyperLogLog; 8]>,
    strings: SmallVec<[&'a [u8]; 8]>,
}

impl<'a> Operands<'a> {
    fn find(keyspace: &'a dyn Keyspace, keys: Args<'_>) -> Outcome<Self> {
        let mut found = Self::default();
        for key in keys {
            match keyspace.get(key) {
                Found::Missing => {}
                Found::Sketch(Sketch::HyperLogLog(sketch)) => found.sketches.push(sketch),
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
