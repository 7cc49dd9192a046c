//! Commands on a ring of panes: an add goes to one pane, and a read to their merge.

use nigh::{Kind, Sketch, Windowed};
use smallvec::SmallVec;

use super::adapters::{OnePane, Overlay, PaneReply, Unrecorded};
use super::{Moment, Role, find};
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome, args};

fn ring_mut<'a>(keys: &'a mut dyn Keyspace, key: &[u8]) -> Outcome<&'a mut Windowed> {
    match keys.get_mut(key) {
        FoundMut::Sketch(Sketch::Windowed(ring)) => Ok(ring),
        _ => Err(Failure::WRONG_TYPE),
    }
}

/// An event takes `WORDS` words.
pub(super) fn add<const WORDS: usize>(
    role: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    let (key, events) = (args[1], ((args.len() - 2) / WORDS) as u64);
    let replies_with_counts = role.kind == Kind::CountMin;
    moment.write(context, args, |context, time| {
        let ring = ring_mut(context.keys, key)?;
        if !context.replaying {
            ring.require_room(time, if WORDS == 1 { events } else { total_weight(&args[2..]) })?;
        }
        let is_dropped = ring.timeline().at(time)?.age_of(time).is_none();
        let reply = &mut match replies_with_counts {
            true => PaneReply::Hidden,
            false => PaneReply::Shown { host: context.reply, is_dropped },
        };
        let (journal, settings, now, replaying) =
            (&mut *context.journal, context.settings, context.now, context.replaying);
        ring.update(time, events, |pane| {
            let keys = &mut OnePane(pane);
            (role.plain)(&mut Context { keys, reply, journal, settings, now, replaying }, args)
        })
    })?;
    if replies_with_counts {
        let items = SmallVec::<[_; 8]>::from_iter(args[2..].iter().step_by(2).copied());
        return reply_counts(context, key, &items, Moment::default());
    }
    Ok(())
}

/// Of pairs of an item and a weight. The command itself refuses a word that is no weight.
fn total_weight(pairs: Args<'_>) -> u64 {
    let weights = pairs.iter().skip(1).step_by(2).filter_map(|word| args::integer(word));
    weights.map(|weight| weight.max(0).cast_unsigned()).fold(0, u64::saturating_add)
}

fn reply_counts(context: &mut Context<'_>, key: &[u8], items: Args<'_>, moment: Moment) -> Outcome {
    let (Sketch::Windowed(ring), timeline) = find(context.keys, key)? else {
        return Err(Failure::WRONG_TYPE);
    };
    let counts = ring.counts_within(moment.time_to_read(context, &timeline), moment.last, items);
    let counts = counts.ok_or(Failure::WRONG_TYPE)??;
    context.reply.array(counts.len());
    context.reply.counts(&counts);
    Ok(())
}

pub(super) fn query(
    _: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    reply_counts(context, args[1], &args[2..], moment)
}

/// Those of the command's keys that hold a ring, each once.
pub(super) fn rings<'a>(
    role: &Role,
    keys: &'a dyn Keyspace,
    args: Args<'a>,
) -> Vec<(&'a [u8], &'a Windowed)> {
    let mut seen = std::collections::BTreeSet::new();
    let ring = |key| match keys.get(key) {
        Found::Sketch(Sketch::Windowed(ring)) if seen.insert(key) => Some((key, &**ring)),
        _ => None,
    };
    role.spec.keys.of(args).filter_map(ring).collect()
}

pub(super) fn read(
    role: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    let rings = rings(role, context.keys, args);
    let merge = |(_, ring): &(_, &Windowed)| {
        ring.merged_within(moment.time_to_read(context, &ring.timeline()), moment.last)
    };
    let merged = rings.iter().map(merge).collect::<nigh::Result<Vec<_>>>()?;
    let keys = &mut Overlay::new(context.keys, rings.iter().map(|(key, _)| *key).zip(&merged));
    let (settings, now, replaying) = (context.settings, context.now, context.replaying);
    let (reply, journal) = (&mut *context.reply, &mut Unrecorded);
    (role.plain)(&mut Context { keys, reply, journal, settings, now, replaying }, args)
}

pub(super) fn needs_plain(_: &Role, _: &mut Context<'_>, _: Args<'_>, _: Moment) -> Outcome {
    Err("ERR this takes no key with a window: make a plain one with WINDOW.STORE".into())
}

pub(super) fn reset(_: &Role, context: &mut Context<'_>, args: Args<'_>, _: Moment) -> Outcome {
    let ring = ring_mut(context.keys, args[1])?;
    if !ring.is_empty() {
        ring.clear();
        context.journal.verbatim();
    }
    context.reply.ok();
    Ok(())
}
