//! BF.UNIONSTORE and BF.INTERSTORE. The result is built apart, so a refusal changes nothing and the
//! destination may be a source.

use nigh::{Bloom, Sketch, redis};

use super::{find, item_count};
use crate::{Args, Context, Failure, Outcome, args};

/// One way of combining, in each layout.
struct Operation {
    native: fn(&mut Bloom, &Bloom) -> nigh::Result<()>,
    redis: fn(&mut redis::Bloom, &redis::Bloom) -> nigh::Result<()>,
}

pub(super) fn union(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    store(context, args, &Operation { native: Bloom::merge, redis: redis::Bloom::merge })
}

pub(super) fn intersection(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    store(context, args, &Operation { native: Bloom::intersect, redis: redis::Bloom::intersect })
}

fn store(context: &mut Context<'_>, args: Args<'_>, operation: &Operation) -> Outcome {
    let source = |key: &&[u8]| {
        let missing = || Failure::from(format!("ERR source '{}' not found", args::quoted(key)));
        find(context.keys, key)?.ok_or_else(missing)
    };
    find(context.keys, args[1])?;
    let sources = args[2..].iter().map(source).collect::<Outcome<Vec<_>>>()?;
    let mut result = sources[0].try_clone()?;
    // A lone source is combined with itself, so that it is checked and counted like any other.
    for source in if sources.len() == 1 { &sources[..] } else { &sources[1..] } {
        apply(operation, &mut result, source)?;
    }
    let count = item_count(&result)?;
    context.keys.put(args[1], result)?;
    context.journal.verbatim();
    context.reply.count(count);
    Ok(())
}

fn apply(operation: &Operation, result: &mut Sketch, source: &Sketch) -> Outcome {
    let native = match source {
        Sketch::Bloom(filter) => Some(&**filter),
        Sketch::ScalableBloom(filter) => Some(filter.as_bloom()?),
        _ => None,
    };
    Ok(match (result, source, native) {
        (Sketch::RedisBloom(ours), Sketch::RedisBloom(theirs), _) => {
            (operation.redis)(ours, theirs)
        }
        (Sketch::Bloom(ours), _, Some(theirs)) => (operation.native)(ours, theirs),
        (Sketch::ScalableBloom(ours), _, Some(theirs)) => ours.combine(theirs, operation.native),
        (ours, theirs, _) => {
            let (ours, theirs) = (ours.layout(), theirs.layout());
            return Err(format!("ERR the sketches differ in layout: {ours} and {theirs}").into());
        }
    }?)
}
