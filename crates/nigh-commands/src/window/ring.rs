//! Commands on a ring of panes: an add goes to one pane, a read to their merge, and a merge to each.

use nigh::{Kind, Sketch, Windowed};
use smallvec::SmallVec;

use super::adapters::{OnePane, Overlay, PaneReply, Unrecorded, run_aside};
use super::{Moment, Role, find};
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome};

fn ring_mut<'a>(keys: &'a mut dyn Keyspace, key: &[u8]) -> Outcome<&'a mut Windowed> {
    match keys.get_mut(key) {
        FoundMut::Sketch(Sketch::Windowed(ring)) => Ok(ring),
        _ => Err(Failure::WRONG_TYPE),
    }
}

/// An event takes `WORDS` words.
pub(super) fn add<const WORDS: usize>(
    role: &Role,
    cx: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    let (key, events) = (args[1], ((args.len() - 2) / WORDS) as u64);
    let ((_, timeline), replies_with_counts) = (find(cx.keys, key)?, role.kind == Kind::CountMin);
    moment.write(cx, (key, timeline), |cx, time| {
        let is_dropped = timeline.at(time)?.age_of(time).is_none();
        let reply = &mut match replies_with_counts {
            true => PaneReply::Hidden,
            false => PaneReply::Shown { host: cx.reply, is_dropped },
        };
        let (journal, settings, now, replaying) =
            (&mut *cx.journal, cx.settings, cx.now, cx.replaying);
        ring_mut(cx.keys, key)?.update(time, events, |pane| {
            let keys = &mut OnePane(pane);
            (role.plain)(&mut Context { keys, reply, journal, settings, now, replaying }, args)
        })
    })?;
    if replies_with_counts {
        let items = SmallVec::<[_; 8]>::from_iter(args[2..].iter().step_by(2).copied());
        return reply_counts(cx, key, &items, moment);
    }
    Ok(())
}

fn reply_counts(cx: &mut Context<'_>, key: &[u8], items: Args<'_>, moment: Moment) -> Outcome {
    let (Sketch::Windowed(ring), timeline) = find(cx.keys, key)? else {
        return Err(Failure::WRONG_TYPE);
    };
    let counts = ring.counts_within(moment.time_to_read(cx, &timeline), moment.last, items);
    let counts = counts.ok_or(Failure::WRONG_TYPE)??;
    cx.reply.array(counts.len());
    cx.reply.counts(&counts);
    Ok(())
}

pub(super) fn query(_: &Role, cx: &mut Context<'_>, args: Args<'_>, moment: Moment) -> Outcome {
    reply_counts(cx, args[1], &args[2..], moment)
}

/// Those of the command's keys that hold a ring, each once.
fn rings<'a>(role: &Role, keys: &'a dyn Keyspace, args: Args<'a>) -> Vec<(&'a [u8], &'a Windowed)> {
    let mut seen = std::collections::BTreeSet::new();
    let ring = |key| match keys.get(key) {
        Found::Sketch(Sketch::Windowed(ring)) if seen.insert(key) => Some((key, &**ring)),
        _ => None,
    };
    role.spec.keys.of(args).filter_map(ring).collect()
}

pub(super) fn read(role: &Role, cx: &mut Context<'_>, args: Args<'_>, moment: Moment) -> Outcome {
    let rings = rings(role, cx.keys, args);
    let merge = |(_, ring): &(_, &Windowed)| {
        ring.merged_within(moment.time_to_read(cx, &ring.timeline()), moment.last)
    };
    let merged = rings.iter().map(merge).collect::<nigh::Result<Vec<_>>>()?;
    let keys = &mut Overlay::new(cx.keys, rings.iter().map(|(key, _)| *key).zip(&merged));
    let (settings, now, replaying) = (cx.settings, cx.now, cx.replaying);
    let (reply, journal) = (&mut *cx.reply, &mut Unrecorded);
    (role.plain)(&mut Context { keys, reply, journal, settings, now, replaying }, args)
}

pub(super) fn needs_plain(_: &Role, _: &mut Context<'_>, _: Args<'_>, _: Moment) -> Outcome {
    Err("ERR this takes no key with a window: make a plain one with WINDOW.STORE".into())
}

pub(super) fn merge(role: &Role, cx: &mut Context<'_>, args: Args<'_>, moment: Moment) -> Outcome {
    for key in role.spec.keys.of(args) {
        match cx.keys.get(key) {
            Found::Missing | Found::Sketch(Sketch::Windowed(_)) => {}
            Found::Sketch(sketch) if sketch.kind() == role.kind => {
                let advice = "make a plain one with WINDOW.STORE";
                return Err(format!("ERR only some of the keys have a window: {advice}").into());
            }
            _ => return Err(Failure::WRONG_TYPE),
        }
    }
    let (keys, rings): (Vec<_>, Vec<_>) = rings(role, cx.keys, args).into_iter().unzip();
    let merged = Windowed::combine(&rings, |panes| {
        let mut keys = Overlay::new(cx.keys, keys.iter().copied().zip(panes.iter().copied()));
        run_aside(cx, &mut keys, |cx| (role.plain)(cx, args))?;
        // A command that puts nothing has found its destination, the first key, already right.
        keys.put.map_or_else(|| panes[0].try_clone(), Ok).map_err(Failure::from)
    })?;
    let count = (role.kind == Kind::Theta)
        .then(|| merged.merged(moment.time_to_read(cx, &merged.timeline())))
        .transpose()?;
    cx.keys.put(args[1], merged.into())?;
    cx.journal.verbatim();
    match count {
        Some(Sketch::Theta(sketch)) => cx.reply.count(sketch.estimate()),
        _ => cx.reply.ok(),
    }
    Ok(())
}

pub(super) fn reset(_: &Role, cx: &mut Context<'_>, args: Args<'_>, _: Moment) -> Outcome {
    let ring = ring_mut(cx.keys, args[1])?;
    if !ring.is_empty() {
        ring.clear();
        cx.journal.verbatim();
    }
    cx.reply.ok();
    Ok(())
}
