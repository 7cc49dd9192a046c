//! CMS.MERGE. The order of its checks is Redis's.

use nigh::host::Either;
use nigh::{ErrorKind, Sketch};

use super::{dimensions, get};
use crate::{Args, Context, Failure, Outcome, args};

pub(super) fn merge(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let destination = get(context.keys, args[1])?;
    let (keys, weights) = split_sources(args[2], &args[3..])?;

    let (mut native, mut redis) = (Vec::new(), Vec::new());
    for (index, key) in keys.iter().enumerate() {
        let weight = weights.get(index).map_or(Some(1), |weight| args::integer(weight));
        let weight = weight.ok_or("CMS: invalid weight value")?;
        let source = get(context.keys, key)?;
        match (destination, source) {
            (Either::Native(_), Either::Native(source)) => native.push((source, weight)),
            (Either::Redis(_), Either::Redis(source)) => redis.push((source, weight)),
            _ => {
                return Err("ERR the sketches differ in layout: one is native and one redis".into());
            }
        }
        if dimensions(source) != dimensions(destination) {
            return Err("CMS: width/depth is not equal".into());
        }
    }
    let sum = match destination {
        Either::Native(sketch) => sketch.weighted_sum(&native).map(Sketch::from),
        Either::Redis(sketch) => sketch.weighted_sum(&redis).map(Sketch::from),
    };
    let sum = sum.map_err(|error| match error.kind() {
        ErrorKind::Overflow => Failure::from("CMS: MERGE overflow"),
        _ => error.into(),
    })?;
    context.keys.put(args[1], sum)?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

/// The sources' keys, and their weights if any are given.
fn split_sources<'a>(count: &[u8], words: Args<'a>) -> Outcome<(Args<'a>, Args<'a>)> {
    let count = args::integer(count).ok_or("CMS: invalid numkeys")?;
    if count <= 0 {
        return Err("CMS: Number of keys must be positive".into());
    }
    let is_count = |len: usize| len as i64 == count;
    match words.iter().position(|word| args::is(word, "WEIGHTS")) {
        None if is_count(words.len()) => Ok((words, &[])),
        None => Err("CMS: wrong number of keys".into()),
        Some(at) if is_count(at) && is_count(words.len() - at - 1) => {
            Ok((&words[..at], &words[at + 1..]))
        }
        Some(_) => Err("CMS: wrong number of keys/weights".into()),
    }
}
