//! BF.EXISTS, BF.MEXISTS and BF.CARD.

use nigh::Sketch;

use super::{Answers, find, is_filter, item_count, recent};
use crate::fusion::{Commands, Progress};
use crate::{Args, Context, Found, Outcome};

/// Tells `sink` whether each item is present.
#[inline]
pub(super) fn test(sketch: &Sketch, items: Args<'_>, mut sink: impl FnMut(&[bool])) {
    sketch.as_membership().into_iter().for_each(|filter| filter.contains_in_runs(items, &mut sink));
}

pub(super) fn fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let Ok(Some(sketch)) = find(context.keys, commands.key) else {
        return recent::exists_fused::<LISTED>(context, commands);
    };
    let mut present = Answers::new();
    test(sketch, commands.items, |answers| present.extend_from_slice(answers));
    commands.reply_booleans::<LISTED>(context.reply, &present)
}

pub(super) fn exists(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let present = match context.keys.get(args[1]) {
        Found::Sketch(sketch) if is_filter(sketch) => {
            sketch.as_membership().is_some_and(|filter| filter.contains_item(args[2]))
        }
        other => other.absent()?,
    };
    context.reply.boolean(present);
    Ok(())
}

pub(super) fn exist(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (items, mut present) = (&args[2..], Answers::new());
    match context.keys.get(args[1]) {
        Found::Sketch(sketch) if is_filter(sketch) => {
            test(sketch, items, |answers| present.extend_from_slice(answers));
        }
        other => other.absent()?,
    }
    present.resize(items.len(), false);
    context.reply.array(items.len());
    context.reply.booleans(&present);
    Ok(())
}

pub(super) fn card(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let count = find(context.keys, args[1])?.map_or(Ok(0), item_count)?;
    context.reply.count(count);
    Ok(())
}
