//! Intersections, unions and differences.

use foldhash::HashSet;
use nigh_commands::args::{self, is};
use nigh_commands::{Args, Failure, Outcome, Reply};

use super::find;
use crate::commands::context::KeyContext;
use crate::resp::Output;
use crate::store::{Set, View};

/// The sets that exist, each once and the smallest first, and whether any key is missing.
fn find_all<'a>(keys: &'a View<'_>, names: Args<'_>) -> Outcome<(Vec<&'a Set>, bool)> {
    let mut sets = Vec::new();
    for name in names {
        sets.extend(find(keys, name)?);
    }
    let lacks_any = sets.len() < names.len();
    sets.sort_unstable_by_key(|set| (set.len(), std::ptr::from_ref(*set)));
    sets.dedup_by(|a, b| std::ptr::eq(*a, *b));
    Ok((sets, lacks_any))
}

fn shared<'a>(keys: &'a View<'_>, names: Args<'_>) -> Outcome<impl Iterator<Item = &'a [u8]>> {
    let (mut sets, lacks_any) = find_all(keys, names)?;
    let smallest = (!lacks_any).then(|| sets.remove(0));
    let candidates = smallest.into_iter().flat_map(Set::members);
    Ok(candidates.filter(move |member| sets.iter().all(|set| set.contains(member))))
}

fn reply_members<'a>(reply: &mut Output, members: impl Iterator<Item = &'a [u8]>) -> Outcome {
    let members = Vec::from_iter(members);
    reply.set(members.len());
    members.into_iter().for_each(|member| reply.bulk(member));
    Ok(())
}

pub(super) fn intersection(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    reply_members(context.reply, shared(context.keys, &args[1..])?)
}

pub(super) fn intersection_size(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let size = |word| args::integer(word).and_then(|number| usize::try_from(number).ok());
    let count = size(args[1]).filter(|count| *count > 0);
    let (names, options) = args[2..]
        .split_at_checked(count.ok_or("ERR numkeys should be greater than 0")?)
        .ok_or("ERR Number of keys can't be greater than number of args")?;
    let mut limit = 0;
    for option in options.chunks(2) {
        limit = match option {
            [name, word] if is(name, "LIMIT") => size(word).ok_or("ERR LIMIT can't be negative")?,
            _ => return Err(Failure::SYNTAX),
        };
    }
    let limit = if limit == 0 { usize::MAX } else { limit };
    context.reply.count(shared(context.keys, names)?.take(limit).count() as u64);
    Ok(())
}

pub(super) fn union(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (mut sets, _) = find_all(context.keys, &args[1..])?;
    // The largest set has its own index, so only what it lacks needs another.
    let (largest, mut seen) = (sets.pop(), HashSet::default());
    let others = sets.into_iter().flat_map(Set::members).filter(|member| {
        !largest.is_some_and(|largest| largest.contains(member)) && seen.insert(*member)
    });
    reply_members(context.reply, largest.into_iter().flat_map(Set::members).chain(others))
}

pub(super) fn difference(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (first, (others, _)) = (find(context.keys, args[1])?, find_all(context.keys, &args[2..])?);
    let candidates = first.into_iter().flat_map(Set::members);
    let own = candidates.filter(|member| !others.iter().rev().any(|set| set.contains(member)));
    reply_members(context.reply, own)
}
