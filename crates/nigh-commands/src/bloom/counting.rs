//! CBF.*.

use nigh::host::Hashing;
use nigh::{CountingBloom, Membership, Sketch};

use super::Answers;
use super::create::{self, EXISTS};
use crate::fusion::{Commands, Progress};
use crate::recording::{Hashes, journal_removal};
use crate::window::creation::NO_SUCH_WINDOW;
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome, args, fill_answers};

const NOT_RESERVED: Failure = Failure::fixed(
    "ERR not found: a counting Bloom filter cannot grow, so size it with CBF.RESERVE first",
);

fn find<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<&'a CountingBloom>> {
    match keys.get(key) {
        Found::Sketch(Sketch::CountingBloom(filter)) => Ok(Some(filter)),
        Found::Missing => Ok(None),
        _ => Err(Failure::WRONG_TYPE),
    }
}

fn find_mut<'a>(
    keys: &'a mut dyn Keyspace,
    key: &[u8],
    missing: Failure,
) -> Outcome<&'a mut CountingBloom> {
    match keys.get_mut(key) {
        FoundMut::Sketch(Sketch::CountingBloom(filter)) => Ok(filter),
        FoundMut::Missing => Err(missing),
        _ => Err(Failure::WRONG_TYPE),
    }
}

pub(super) fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if let Some(extra) = args.get(4) {
        return Err(if args::is(extra, "WINDOW") { NO_SUCH_WINDOW } else { Failure::ARITY });
    }
    let (error, capacity) = (create::error_rate(args[2])?, create::capacity(args[3])?);
    if find(context.keys, args[1])?.is_some() {
        return Err(EXISTS);
    }
    context.keys.put(args[1], CountingBloom::new(capacity, error)?.into())?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

/// Every item changes the filter, and so gets the answer true.
fn add(context: &mut Context<'_>, key: &[u8], items: Args<'_>, added: &mut Answers) -> Outcome {
    let (filter, mut hashes) = (find_mut(context.keys, key, NOT_RESERVED)?, Hashes::default());
    filter.insert_hashes(hashes.of(filter.hasher(), items));
    fill_answers(added, items.len(), true);
    hashes.journal_added(context.journal, key, added);
    Ok(())
}

pub(super) fn add_one(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    add(context, args[1], &args[2..], &mut Answers::new())?;
    context.reply.boolean(true);
    Ok(())
}

pub(super) fn add_many(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut added = Answers::new();
    add(context, args[1], &args[2..], &mut added)?;
    context.reply.array(added.len());
    context.reply.booleans(&added);
    Ok(())
}

pub(super) fn add_fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let mut added = Answers::new();
    if add(context, commands.key, commands.items, &mut added).is_ok() {
        context.journal.count_as(added.len());
        return commands.reply_booleans::<LISTED>(context.reply, &added);
    }
    Progress::default()
}

pub(super) fn exists_fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let Ok(Some(filter)) = find(context.keys, commands.key) else { return Progress::default() };
    commands.reply_booleans::<LISTED>(context.reply, &filter.contains_items(commands.items))
}

pub(super) fn exists(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let present = find(context.keys, args[1])?.is_some_and(|filter| filter.contains(args[2]));
    context.reply.boolean(present);
    Ok(())
}

pub(super) fn exist(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (items, mut present) = (&args[2..], Answers::new());
    match find(context.keys, args[1])? {
        Some(filter) => filter.contains_each(items, |answer| present.push(answer)),
        None => present.resize(items.len(), false),
    }
    context.reply.array(items.len());
    context.reply.booleans(&present);
    Ok(())
}

pub(super) fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let count = find(context.keys, args[1])?.map_or(0, |filter| filter.count(args[2]));
    context.reply.count(count);
    Ok(())
}

pub(super) fn delete(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let filter = find_mut(context.keys, args[1], Failure::NOT_FOUND)?;
    let hash = nigh::hash(args[2], filter.seed());
    let removed = filter.remove_hash(hash);
    if removed {
        journal_removal(context.journal, args[1], hash);
    }
    context.reply.boolean(removed);
    Ok(())
}
