//! The commands that make a Top-K.

use nigh::{Layout, Sketch, TopK, redis};

use super::{DOES_NOT_MERGE, Either, get};
use crate::recording::journal_creation;
use crate::{Args, Context, Failure, Found, Outcome, args, double};

/// The width, depth and decay.
type Dimensions = (u32, u32, f64);

/// Many clients send them when the program has chosen none.
const REDIS_DEFAULTS: Dimensions = (8, 7, 0.9);

pub(super) fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (args, layout) = args::split_layout(args, 3)?;
    if !matches!(args.len(), 3 | 6) {
        return Err(Failure::ARITY);
    }
    if !matches!(context.keys.get(args[1]), Found::Missing) {
        return Err("TopK: key already exists".into());
    }
    let k = size(args[2]).ok_or("TopK: invalid k")?;
    let dimensions = match args[3..] {
        [width, depth, decay] => Some((
            size(width).ok_or("TopK: invalid width")?,
            size(depth).ok_or("TopK: invalid depth")?,
            args::double(decay)
                .filter(|decay| *decay > 0.0 && *decay <= 1.0)
                .ok_or("TopK: invalid decay value. must be '<= 1' & '> 0'")?,
        )),
        _ => None,
    };
    let Some(layout) = layout.or(context.default_layout()) else {
        return reserve_enough(context, args, k, dimensions);
    };
    context.keys.put(args[1], build(layout, k, dimensions)?)?;
    journal_creation(context.journal, args, layout);
    context.reply.ok();
    Ok(())
}

/// Creates one in Redis's layout, which is sized from `k` unless the client has chosen a size.
fn reserve_enough(
    context: &mut Context<'_>,
    args: Args<'_>,
    k: u32,
    dimensions: Option<Dimensions>,
) -> Outcome {
    let top = match dimensions.filter(|asked| *asked != REDIS_DEFAULTS) {
        Some((width, depth, decay)) => redis::TopK::with_dimensions(k, width, depth, decay)?,
        None => redis::TopK::sized_for(k)?,
    };
    let chosen = [top.width().to_string(), top.depth().to_string(), double::format(top.decay())];
    context.keys.put(args[1], top.into())?;
    context.journal.command(&[&args[..3], &chosen.each_ref().map(String::as_bytes)].concat());
    context.reply.ok();
    Ok(())
}

fn size(word: &[u8]) -> Option<u32> {
    u32::try_from(args::integer(word)?).ok().filter(|size| *size > 0)
}

fn build(layout: Layout, k: u32, dimensions: Option<Dimensions>) -> nigh::Result<Sketch> {
    Ok(match (layout, dimensions) {
        (Layout::Redis, None) => redis::TopK::with_k(k)?.into(),
        (Layout::Redis, Some((width, depth, decay))) => {
            redis::TopK::with_dimensions(k, width, depth, decay)?.into()
        }
        _ => {
            // Clients send Redis's small defaults explicitly, so they must not shrink it.
            let asked = dimensions.map_or(0, |(width, depth, _)| width.saturating_mul(depth));
            let counters = TopK::with_k(k)?.counters().max(asked);
            // It drops half of its counters at a time, which sets its error.
            crate::require_room(nigh::sizing::top_k_bytes(k, 2.0 / f64::from(counters & !1))?)?;
            TopK::with_counters(k, counters)?.into()
        }
    })
}

pub(super) fn merge(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (destination, sources) = (args[1], &args[3..]);
    let count = args::integer(args[2]).filter(|count| *count > 0);
    if count.ok_or("ERR numkeys must be a positive integer")? != sources.len() as i64 {
        return Err(Failure::ARITY);
    }
    let keys = &*context.keys;
    let old = match keys.get(destination) {
        Found::Missing => None,
        _ => Some(native(get(keys, destination)?)?),
    };
    let sources = sources.iter().map(|source| native(get(keys, source)?));
    let sources = sources.collect::<Outcome<Vec<_>>>()?;
    let mut merged = TopK::sum(sources[0], &sources[1..])?;
    // Nobody chose the size of an import, so it does not replace one that somebody did.
    let size = |top: &TopK| (top.k(), top.counters());
    if let Some(old) = old.filter(|old| merged.is_imported() && size(old) != size(&merged)) {
        let mut resized = TopK::with_counters(old.k(), old.counters())?;
        resized.merge(&merged)?;
        merged = resized;
    }
    context.keys.put(destination, merged.into())?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn native<'a>(top: Either<&'a TopK, &redis::TopK>) -> Outcome<&'a TopK> {
    match top {
        Either::Native(top) => Ok(top),
        Either::Redis(_) => Err(DOES_NOT_MERGE),
    }
}
