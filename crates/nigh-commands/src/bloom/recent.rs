//! BF.* on a filter with a window.

use nigh::host::{Hashing, Sighting};
use nigh::{RecentFilter, Sketch};

use super::create::parse_insert;
use super::debug::reply_debug;
use super::info::reply_info;
use crate::fusion::{Commands, Progress};
use crate::recording::Hashes;
use crate::window::{Moment, Role, find, is_on_time};
use crate::{Answers, Args, Context, Failure, Found, FoundMut, Outcome};

const TOO_LATE: Failure = Failure::fixed(
    "ERR the time is older than the window, so nothing can tell whether an item is new: \
     leave out WINDOW.WRITE to add it as of now, or send WINDOW.REWIND if the key's time is wrong",
);

/// What became of the items that went in.
#[derive(Default)]
struct Added {
    hashes: Hashes,
    new: Answers,
    /// An item that was there has changed the filter too, if it is now kept for longer.
    changed: Answers,
}

impl Added {
    fn insert(
        &mut self,
        context: &mut Context<'_>,
        key: &[u8],
        time: u64,
        items: Args<'_>,
    ) -> Outcome {
        let FoundMut::Sketch(Sketch::RecentFilter(filter)) = context.keys.get_mut(key) else {
            return Err(Failure::WRONG_TYPE);
        };
        Ok(filter.insert_hashes_each(time, self.hashes.of(filter.hasher(), items), |sighting| {
            self.new.push(sighting == Sighting::New);
            self.changed.push(sighting != Sighting::Unchanged);
        })?)
    }
}

pub(super) fn add(
    role: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    if role.name != "BF.INSERT" {
        return add_from(context, args, 2, role.name != "BF.ADD", moment);
    }
    let insertion = parse_insert(context, args)?;
    insertion.window.require_met_by(filter(context, args[1], moment)?.0)?;
    add_from(context, args, insertion.first, true, moment)
}

/// Adds the words from `first` on.
pub(super) fn add_from(
    context: &mut Context<'_>,
    args: Args<'_>,
    first: usize,
    is_listed: bool,
    moment: Moment,
) -> Outcome {
    let (key, items, mut added) = (args[1], &args[first..], Added::default());
    let (mut has_run, mut is_late) = (false, false);
    let outcome = moment.write(context, args, |context, time| {
        has_run = true;
        is_late = moment.has_time() && find(context.keys, key)?.1.at(time)?.age_of(time).is_none();
        let outcome = added.insert(context, key, time, items);
        // A host that takes no effects is told of just the items that went in, and of no option.
        if context.journal.takes_effects() || (outcome.is_ok() && first == 2) {
            added.hashes.journal_added(context.journal, key, &added.changed);
        } else if added.changed.contains(&true) {
            context.journal.command(&[&[b"BF.MADD", key], &items[..added.new.len()]].concat());
        }
        outcome
    });
    // The events have been counted as dropped all the same.
    if is_late && !context.replaying {
        return outcome.and(Err(TOO_LATE));
    }
    if !is_listed || !has_run {
        return outcome.map(|()| context.reply.boolean(added.new[0]));
    }
    context.reply.array(items.len());
    context.reply.booleans(&added.new);
    if let Err(failure) = outcome {
        (added.new.len()..items.len()).for_each(|_| context.reply.failure(&failure));
    }
    Ok(())
}

pub(super) fn add_fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let mut added = Added::default();
    if let Ok((_, timeline)) = find(context.keys, commands.key)
        && is_on_time(context, &timeline)
    {
        // The command that is refused runs again by itself, and says why.
        let _ = added.insert(context, commands.key, timeline.time(), commands.items_within(|| 0));
    }
    added.hashes.journal_fused(context.journal, commands, &added.changed);
    commands.reply_booleans::<LISTED>(context.reply, &added.new)
}

/// The filter, and the time at which to read it.
fn filter<'a>(
    context: &'a Context<'_>,
    key: &[u8],
    moment: Moment,
) -> Outcome<(&'a RecentFilter, u64)> {
    match context.keys.get(key) {
        Found::Sketch(Sketch::RecentFilter(filter)) => {
            Ok((filter, moment.time_to_read(context, &filter.timeline())))
        }
        _ => Err(Failure::WRONG_TYPE),
    }
}

fn test(context: &Context<'_>, key: &[u8], items: Args<'_>, moment: Moment) -> Outcome<Vec<bool>> {
    let (filter, time) = filter(context, key, moment)?;
    Ok(filter.contains_last(time, moment.last.unwrap_or(filter.window().span()), items)?)
}

pub(super) fn exists(
    role: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    let present = test(context, args[1], &args[2..], moment)?;
    if role.name == "BF.MEXISTS" {
        context.reply.array(present.len());
    }
    context.reply.booleans(&present);
    Ok(())
}

pub(super) fn exists_fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let present =
        test(context, commands.key, commands.items, Moment::default()).unwrap_or_default();
    commands.reply_booleans::<LISTED>(context.reply, &present)
}

fn len(context: &Context<'_>, key: &[u8], moment: Moment) -> Outcome<u64> {
    let (filter, time) = filter(context, key, moment)?;
    Ok(filter.len_last(time, moment.last.unwrap_or(filter.window().span()))?)
}

pub(super) fn card(_: &Role, context: &mut Context<'_>, args: Args<'_>, moment: Moment) -> Outcome {
    len(context, args[1], moment).map(|len| context.reply.count(len))
}

pub(super) fn info(_: &Role, context: &mut Context<'_>, args: Args<'_>, moment: Moment) -> Outcome {
    let ((filter, _), len) = (filter(context, args[1], moment)?, len(context, args[1], moment)?);
    let (bytes, tables) = (filter.memory_bytes() as u64, filter.tables() as u64);
    let values = [Some(filter.capacity()), Some(bytes), Some(tables), Some(len), None];
    reply_info(context.reply, args, values)
}

pub(super) fn debug(
    _: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    let ((filter, time), len) = (filter(context, args[1], moment)?, len(context, args[1], moment)?);
    let parts: Vec<_> = filter.parts(time).collect();
    reply_debug(context.reply, len, &parts);
    Ok(())
}

pub(super) fn combine(_: &Role, _: &mut Context<'_>, _: Args<'_>, _: Moment) -> Outcome {
    Err("ERR a filter with a window cannot be combined with another".into())
}
