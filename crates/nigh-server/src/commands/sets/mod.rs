//! Exact sets, for the cases and the comparisons that need no error.

mod combine;

use nigh_commands::{Args, Failure, Outcome, Reply};

use super::KeyCommand;
use super::context::KeyContext;
use super::keys::{ScanOptions, cursor, reply_page};
use crate::store::{Set, Value, View};

/// SSCAN gives a set of up to this many members whole, as Redis does.
const SCANNED_AT_ONCE: usize = 128;

pub(super) const COMMANDS: &[KeyCommand] = nigh_commands::rows!(KeyCommand: Set {
    "SADD key member [member ...]", -3, Write, First, add, "Adds members, and tells how many were new.";
    "SREM key member [member ...]", -3, Shrink, First, remove,
        "Removes members, and tells how many there were. An emptied set is deleted.";
    "SCARD key", 2, Read, First, size, "The number of members.";
    "SISMEMBER key member", 3, Read, First, contains, "1 or 0.";
    "SMISMEMBER key member [member ...]", -3, Read, First, contains_each, "1 or 0 for each.";
    "SMEMBERS key", 2, Read, First, members, "All members, in no order.";
    "SSCAN key cursor [MATCH pattern] [COUNT count]", -3, Read, First, scan,
        "The next cursor and some members. A walk from 0 to 0 meets every member that is there throughout.";
    "SINTER key [key ...]", -2, Read, All, combine::intersection, "The members that every set has. A missing key is an empty set.";
    "SINTERCARD count key [key ...] [LIMIT limit]", -3, Read, Counted, combine::intersection_size,
        "How many those are, counting no further than a limit above 0.";
    "SUNION key [key ...]", -2, Read, All, combine::union, "The members that any set has.";
    "SDIFF key [key ...]", -2, Read, All, combine::difference, "The members that only the first set has.";
});

fn find<'a>(keys: &'a View<'_>, key: &[u8]) -> Outcome<Option<&'a Set>> {
    match keys.value(key) {
        None => Ok(None),
        Some(Value::Set(set)) => Ok(Some(set)),
        Some(_) => Err(Failure::WRONG_TYPE),
    }
}

fn add(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let added = match context.keys.value_mut(args[1]) {
        Some(Value::Set(set)) => set.insert_all(&args[2..])?,
        Some(_) => return Err(Failure::WRONG_TYPE),
        None => {
            let set = Set::from_members(&args[2..])?;
            let added = set.len();
            context.keys.insert(args[1], Value::Set(set), None);
            added
        }
    };
    reply_changed(context, args, added)
}

fn remove(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let removed = match context.keys.value_mut(args[1]) {
        Some(Value::Set(set)) => {
            let removed = args[2..].iter().filter(|member| set.remove(member)).count();
            if set.len() == 0 {
                context.keys.remove(args[1]);
            }
            removed
        }
        Some(_) => return Err(Failure::WRONG_TYPE),
        None => 0,
    };
    reply_changed(context, args, removed)
}

fn reply_changed(context: &mut KeyContext<'_, '_>, args: Args<'_>, changed: usize) -> Outcome {
    if changed > 0 {
        context.record(args);
    }
    context.reply.count(changed as u64);
    Ok(())
}

fn size(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    context.reply.count(find(context.keys, args[1])?.map_or(0, Set::len) as u64);
    Ok(())
}

fn contains(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    context
        .reply
        .integer(find(context.keys, args[1])?.is_some_and(|set| set.contains(args[2])).into());
    Ok(())
}

fn contains_each(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let set = find(context.keys, args[1])?;
    context.reply.array(args.len() - 2);
    for member in &args[2..] {
        context.reply.integer(set.is_some_and(|set| set.contains(member)).into());
    }
    Ok(())
}

fn members(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let set = find(context.keys, args[1])?;
    context.reply.set(set.map_or(0, Set::len));
    set.into_iter().flat_map(Set::members).for_each(|member| context.reply.bulk(member));
    Ok(())
}

/// The cursor is the position below which members remain, or 0 for all.
fn scan(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let cursor = cursor(args[2])?;
    let Some(set) = find(context.keys, args[1])? else {
        reply_page(context.reply, 0, &[]);
        return Ok(());
    };
    let options = ScanOptions::parse(&args[3..])?;
    if options.type_name.is_some() {
        return Err(Failure::SYNTAX);
    }
    let end = if cursor == 0 { set.len() } else { cursor.min(set.len() as u64) as usize };
    let start = if set.len() <= SCANNED_AT_ONCE { 0 } else { end.saturating_sub(options.count) };
    let found = Vec::from_iter(set.members_at(start..end).filter(|member| options.matches(member)));
    reply_page(context.reply, start as u64, &found);
    Ok(())
}
