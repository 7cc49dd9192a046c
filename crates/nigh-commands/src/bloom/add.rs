//! BF.ADD, BF.MADD and BF.INSERT.

use nigh::host::Hashing;
use nigh::{ErrorKind, Sketch, either};

use super::create::{Insertion, Recipe, parse_insert};
use super::{Answers, ScalableMut, info, is_filter, read, recent};
use crate::fusion::{Commands, Progress};
use crate::recording::Hashes;
use crate::window::Moment;
use crate::{Args, Context, Failure, Found, FoundMut, Outcome, fill_answers};

const FULL: &str = "ERR non scaling filter is full";

/// Why a filter did not take an item.
struct Refusal {
    failure: Failure,
    /// Whether each later item is present. Empty for a full non-scaling filter, where Redis stops.
    later: Vec<bool>,
}

/// Adds items until one is refused, and lists which were new.
#[inline]
fn add_to(
    sketch: &mut Sketch,
    items: Args<'_>,
    hashes: &mut Hashes,
    added: &mut Answers,
) -> nigh::Result<()> {
    fill_answers(added, items.len(), false);
    let mut flags = added.iter_mut();
    let each = |new| *flags.next().expect("each item has a flag") = new;
    let outcome = match sketch {
        Sketch::Bloom(filter) => {
            filter.insert_hashes_each(hashes.of(filter.hasher(), items), each);
            Ok(())
        }
        sketch => ScalableMut::of_mut(sketch).map_or(Ok(()), |filter| {
            either!(filter, filter => filter.insert_hashes_each(hashes.of(filter.hasher(), items), each))
        }),
    };
    let done = items.len() - flags.len();
    added.truncate(done);
    outcome
}

#[cold]
fn refusal(sketch: &Sketch, error: nigh::Error, later_items: Args<'_>) -> Refusal {
    if info::expansion(sketch).is_none() {
        return Refusal { failure: FULL.into(), later: Vec::new() };
    }
    let failure = match error.kind() {
        ErrorKind::OutOfMemory => error.into(),
        _ => "ERR problem inserting into filter".into(),
    };
    let mut later = Vec::new();
    read::test(sketch, later_items, |present| later.extend_from_slice(present));
    Refusal { failure, later }
}

/// Adds the words from `first` on, and journals what changed. `recipe` is for a missing key.
#[inline]
fn add(
    context: &mut Context<'_>,
    args: Args<'_>,
    first: usize,
    recipe: Option<Recipe>,
    added: &mut Answers,
) -> Outcome<Option<Refusal>> {
    let (key, items) = (args[1], &args[first..]);
    let (mut created, mut hashes) = (None, Hashes::default());
    let sketch = match context.keys.get_mut(key) {
        FoundMut::Sketch(sketch) if is_filter(sketch) => sketch,
        FoundMut::Missing => created.insert(recipe.ok_or(Failure::NOT_FOUND)?.build()?),
        _ => return Err(Failure::WRONG_TYPE),
    };
    let outcome = add_to(sketch, items, &mut hashes, added);
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Full) {
        context.reply.note_full(1);
    }
    let refusal = outcome.err().map(|error| refusal(sketch, error, &items[added.len() + 1..]));
    // A host that takes no effects must be told of just the items that went in.
    let wants_items = !context.journal.takes_effects();
    if let (Some(sketch), Some(recipe)) = (created, recipe) {
        let layout = sketch.layout();
        context.keys.put(key, sketch)?;
        recipe.journal(context, key, layout, if wants_items { &items[..added.len()] } else { &[] });
        if wants_items {
            return Ok(refusal);
        }
    }
    // Nor is it told of any option, which a replica might refuse.
    if wants_items && (refusal.is_some() || first > 3) && added.contains(&true) {
        context.journal.command(&[&[b"BF.MADD", key], &items[..added.len()]].concat());
    } else {
        hashes.journal_added(context.journal, key, added);
    }
    Ok(refusal)
}

pub(super) fn fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let (mut hashes, mut added) = (Hashes::default(), Answers::new());
    match context.keys.get_mut(commands.key) {
        FoundMut::Sketch(Sketch::RecentFilter(_)) => {
            return recent::add_fused::<LISTED>(context, commands);
        }
        // The command that is refused runs again by itself, and says why.
        FoundMut::Sketch(sketch) => {
            let items = commands.items_within(|| room(sketch));
            let _ = add_to(sketch, items, &mut hashes, &mut added);
        }
        _ => {}
    }
    hashes.journal_fused(context.journal, commands, &added);
    commands.reply_booleans::<LISTED>(context.reply, &added)
}

/// The items that a filter takes before it must grow, or refuse one.
fn room(sketch: &Sketch) -> u64 {
    let newest = match sketch {
        Sketch::Bloom(_) => return u64::MAX,
        Sketch::ScalableBloom(filter) => filter.parts().last(),
        Sketch::RedisBloom(filter) => filter.parts().last(),
        _ => None,
    };
    newest.map_or(0, |part| part.capacity.saturating_sub(part.len))
}

pub(super) fn insert_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let Ok(Insertion { window, .. }) = parse_insert(context, commands.first) else {
        return Progress::default();
    };
    let fits = match context.keys.get(commands.key) {
        Found::Sketch(Sketch::RecentFilter(filter)) => window.require_met_by(filter).is_ok(),
        _ => window.window() == Ok(None),
    };
    if fits { fused::<true>(context, commands) } else { Progress::default() }
}

pub(super) fn one(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut added = Answers::new();
    if let Some(refusal) = add(context, args, 2, Some(Recipe::new(context)), &mut added)? {
        return Err(refusal.failure);
    }
    context.reply.boolean(added[0]);
    Ok(())
}

fn add_and_reply(
    context: &mut Context<'_>,
    args: Args<'_>,
    first: usize,
    recipe: Option<Recipe>,
) -> Outcome {
    let mut added = Answers::new();
    let Some(Refusal { failure, later }) = add(context, args, first, recipe, &mut added)? else {
        context.reply.array(added.len());
        context.reply.booleans(&added);
        return Ok(());
    };
    context.reply.array(added.len() + 1 + later.len());
    context.reply.booleans(&added);
    context.reply.failure(&failure);
    for present in later {
        if present { context.reply.boolean(false) } else { context.reply.failure(&failure) }
    }
    Ok(())
}

pub(super) fn many(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    add_and_reply(context, args, 2, Some(Recipe::new(context)))
}

pub(super) fn insert(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let Insertion { recipe, window, first } = parse_insert(context, args)?;
    let Some(asked) = window.window()? else { return add_and_reply(context, args, first, recipe) };
    match context.keys.get(args[1]) {
        Found::Missing => {
            recipe.ok_or(Failure::NOT_FOUND)?.create_recent(context, args[1], asked, window)?
        }
        Found::Sketch(sketch) if is_filter(sketch) => {
            return Err("ERR the key holds a filter without a window".into());
        }
        _ => return Err(Failure::WRONG_TYPE),
    }
    recent::add_from(context, args, first, true, Moment::default())
}
