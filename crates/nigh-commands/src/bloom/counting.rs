//! CBF.*.

use nigh::{CountingBloom, Sketch};

use super::create::{self, EXISTS};
use super::{Answers, NOT_FOUND};
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome};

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

pub(super) fn reserve(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    let (error, capacity) = (create::error_rate(words[2])?, create::capacity(words[3])?);
    if find(cx.keys, words[1])?.is_some() {
        return Err(EXISTS);
    }
    cx.keys.put(words[1], CountingBloom::new(capacity, error)?.into());
    cx.journal.verbatim();
    cx.reply.ok();
    Ok(())
}

pub(super) fn add_one(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    find_mut(cx.keys, words[1], NOT_RESERVED)?.insert(words[2]);
    cx.journal.verbatim();
    cx.reply.boolean(true);
    Ok(())
}

pub(super) fn add_many(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    let items = &words[2..];
    find_mut(cx.keys, words[1], NOT_RESERVED)?.insert_many(items);
    cx.journal.verbatim();
    cx.reply.array(items.len());
    cx.reply.booleans(&Answers::from_elem(true, items.len()));
    Ok(())
}

pub(super) fn exists(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    let present = find(cx.keys, words[1])?.is_some_and(|filter| filter.contains(words[2]));
    cx.reply.boolean(present);
    Ok(())
}

pub(super) fn exist(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    let (items, mut present) = (&words[2..], Answers::new());
    match find(cx.keys, words[1])? {
        Some(filter) => filter.contains_each(items, |answer| present.push(answer)),
        None => present.resize(items.len(), false),
    }
    cx.reply.array(items.len());
    cx.reply.booleans(&present);
    Ok(())
}

pub(super) fn count(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    let count = find(cx.keys, words[1])?.map_or(0, |filter| filter.count(words[2]));
    cx.reply.count(count);
    Ok(())
}

pub(super) fn delete(cx: &mut Context<'_>, words: Args<'_>) -> Outcome {
    let removed = find_mut(cx.keys, words[1], NOT_FOUND)?.remove(words[2]);
    if removed {
        cx.journal.verbatim();
    }
    cx.reply.boolean(removed);
    Ok(())
}
