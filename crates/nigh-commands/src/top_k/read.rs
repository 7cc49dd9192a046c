//! The commands that read a Top-K.

use nigh::either;
use smallvec::SmallVec;

use super::{Either, get};
use crate::{Args, Context, Failure, Outcome, args};

pub(super) fn query(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let items = args[2..].iter();
    let listed: SmallVec<[bool; 64]> =
        either!(get(context.keys, args[1])?, top => items.map(|item| top.contains(item)).collect());
    context.reply.array(listed.len());
    context.reply.booleans(&listed);
    Ok(())
}

pub(super) fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let items = args[2..].iter();
    let counts: SmallVec<[u64; 16]> =
        either!(get(context.keys, args[1])?, top => items.map(|item| top.count(item)).collect());
    context.reply.array(counts.len());
    context.reply.counts(&counts);
    Ok(())
}

pub(super) fn list(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let with_count = match args[2..] {
        [] => false,
        [option] if args::is(option, "WITHBOUNDS") => return list_with_bounds(context, args[1]),
        // Redis takes any start of the keyword.
        [option]
            if "WITHCOUNT".get(..option.len()).is_some_and(|start| args::is(option, start)) =>
        {
            true
        }
        [_] => return Err("WITHCOUNT keyword expected".into()),
        _ => return Err(Failure::ARITY),
    };
    let rows = match get(context.keys, args[1])? {
        Either::Redis(top) => top.top(),
        Either::Native(top) => top.top().iter().map(|row| (row.item, row.count)).collect(),
    };
    context.reply.array(rows.len() * (1 + usize::from(with_count)));
    for (item, count) in rows {
        context.reply.bulk(item);
        if with_count {
            context.reply.count(count);
        }
    }
    Ok(())
}

fn list_with_bounds(context: &mut Context<'_>, key: &[u8]) -> Outcome {
    let Either::Native(top) = get(context.keys, key)? else {
        return Err(
            "ERR a Top-K in the redis layout has no bounds: create it with LAYOUT NATIVE".into()
        );
    };
    let rows = top.top();
    context.reply.array(rows.len());
    for row in rows {
        context.reply.array(4);
        context.reply.bulk(row.item);
        context.reply.counts(&[row.count, row.low, row.high]);
    }
    Ok(())
}

pub(super) fn info(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (k, width, depth, decay) = match get(context.keys, args[1])? {
        Either::Redis(top) => (top.k(), top.width(), top.depth(), top.decay()),
        Either::Native(top) => (top.k(), top.counters(), 1, 1.0),
    };
    context.reply.map(4);
    for (name, value) in [("k", k), ("width", width), ("depth", depth)] {
        context.reply.status(name);
        context.reply.integer(value.into());
    }
    context.reply.status("decay");
    context.reply.double(decay);
    Ok(())
}
