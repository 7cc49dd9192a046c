//! PFADD, PFCOUNT and PFMERGE.

use nigh::ErrorKind;
use nigh::host::copy_of;
use nigh::host::hyll::{self, Union};

use crate::fusion::{Commands, Progress};
use crate::recording::Added;
use crate::{Args, Context, Failure, Found, FoundMut, Keyspace, Outcome};

fn insert(
    string: &mut Vec<u8>,
    items: Args<'_>,
    max_bytes: usize,
    added: &mut Added,
) -> nigh::Result<()> {
    added.note(hyll::HASHER, items, |hashes, raised| {
        hyll::insert_hashes(string, hashes, max_bytes, raised)
    })
}

pub(super) fn add(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (max_bytes, mut added) = (context.settings.hll_sparse_max_bytes, Added::default());
    let created =
        update(context.keys, args[1], |string| insert(string, &args[2..], max_bytes, &mut added))?;
    added.finish(context, args[1], created.then_some(&args[..2]));
    Ok(())
}

pub(super) fn add_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let (max_bytes, mut added) = (context.settings.hll_sparse_max_bytes, Added::default());
    // A sparse string is left out, since it would be given other room to grow than one at a time.
    if let FoundMut::String(string) = context.keys.get_mut(commands.key)
        && hyll::is_valid(string)
        && hyll::is_dense(string)
        && insert(string, commands.items, max_bytes, &mut added).is_ok()
    {
        return added.finish_fused(context, commands);
    }
    Progress::default()
}

pub(super) fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let estimate = match args[1..] {
        [key] => count_and_cache(context, key)?,
        ref keys => {
            let mut union = Union::default();
            include(&mut union, context.keys, keys)?;
            union.estimate()
        }
    };
    context.reply.count(estimate);
    Ok(())
}

fn count_and_cache(context: &mut Context<'_>, key: &[u8]) -> Outcome<u64> {
    let Some(string) = find(context.keys, key)? else { return Ok(0) };
    if let Some(estimate) = hyll::cached(string) {
        return Ok(estimate);
    }
    let estimate = hyll::estimate(string).map_err(failure)?;
    if context.journal.read_may_mutate()
        && let FoundMut::String(string) = context.keys.get_mut(key)
    {
        hyll::cache(string, estimate);
        context.journal.read_mutated();
    }
    Ok(estimate)
}

pub(super) fn merge(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut union = Union::default();
    include(&mut union, context.keys, &args[1..])?;
    let max_bytes = context.settings.hll_sparse_max_bytes;
    update(context.keys, args[1], |string| union.store(string, max_bytes))?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn include(union: &mut Union, keyspace: &dyn Keyspace, keys: Args<'_>) -> Outcome {
    for key in keys {
        if let Some(string) = find(keyspace, key)? {
            union.include(string).map_err(failure)?;
        }
    }
    Ok(())
}

fn find<'a>(keyspace: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<&'a [u8]>> {
    match keyspace.get(key) {
        Found::Missing => Ok(None),
        Found::String(string) => require_valid(string).map(|()| Some(string)),
        _ => Err(Failure::WRONG_TYPE),
    }
}

/// Edits the key's string, or a new one, and tells whether it is new.
#[inline]
fn update(
    keyspace: &mut dyn Keyspace,
    key: &[u8],
    edit: impl FnOnce(&mut Vec<u8>) -> nigh::Result<()>,
) -> Outcome<bool> {
    match keyspace.get_mut(key) {
        FoundMut::String(string) => {
            require_valid(string)?;
            edit(string).map(|()| false).map_err(failure)
        }
        FoundMut::Missing => {
            let mut string = copy_of(hyll::EMPTY)?;
            edit(&mut string)?;
            keyspace.put_string(key, string).map(|()| true)
        }
        _ => Err(Failure::WRONG_TYPE),
    }
}

#[inline]
pub(super) fn require_valid(string: &[u8]) -> Outcome {
    if hyll::is_valid(string) {
        return Ok(());
    }
    Err("WRONGTYPE Key is not a valid HyperLogLog string value.".into())
}

pub(super) fn failure(error: nigh::Error) -> Failure {
    match error.kind() {
        ErrorKind::Corrupt => "INVALIDOBJ Corrupted HLL object detected".into(),
        _ => error.into(),
    }
}
