//! BITOP.

use std::iter::zip;

use nigh_commands::{Args, Failure, Outcome, Reply};

use super::find;
use crate::commands::context::KeyContext;
use crate::commands::keyword;
use crate::store::{Value, zeroed};

/// The sources are read this much at a time, so that the work on them stays in the cache.
const BLOCK: usize = 4096;

/// Fills a zeroed block of the result from the sources' bytes at `start`.
type Operation = fn(&mut [u8], &[&[u8]], usize);

pub(super) fn combine(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (destination, keys) = (args[2], &args[3..]);
    let operation = operation(&keyword(args[1]), keys.len())?;
    let sources = keys.iter().map(|key| find(context.keys, key).map(Option::unwrap_or_default));
    let sources = sources.collect::<Outcome<Vec<_>>>()?;
    let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
    let mut result = zeroed(len)?;
    for (index, block) in result.chunks_mut(BLOCK).enumerate() {
        operation(block, &sources, index * BLOCK);
    }
    if len > 0 {
        context.keys.insert(destination, Value::String(result.into()), None);
    }
    if len > 0 || context.keys.remove(destination) {
        context.record(args);
    }
    context.reply.count(len as u64);
    Ok(())
}

fn operation(name: &str, sources: usize) -> Outcome<Operation> {
    Ok(match name {
        "NOT" if sources > 1 => {
            return Err("ERR BITOP NOT must be called with a single source key.".into());
        }
        "DIFF" | "DIFF1" | "ANDOR" if sources < 2 => {
            let text = format!("ERR BITOP {name} must be called with at least two source keys.");
            return Err(text.into());
        }
        "AND" => |block, sources, start| {
            block.fill(0xFF);
            fold(block, sources, start, |all, byte| all & byte);
        },
        "OR" => |block, sources, start| fold(block, sources, start, |any, byte| any | byte),
        "XOR" => |block, sources, start| fold(block, sources, start, |odd, byte| odd ^ byte),
        "NOT" => |block, sources, start| fold(block, sources, start, |_, byte| !byte),
        "DIFF" => |block, sources, start| against(block, sources, start, |rest, own| own & !rest),
        "DIFF1" => |block, sources, start| against(block, sources, start, |rest, own| rest & !own),
        "ANDOR" => |block, sources, start| against(block, sources, start, |rest, own| own & rest),
        "ONE" => exactly_one,
        _ => return Err(Failure::SYNTAX),
    })
}

/// A source that ends early goes on with zeros.
fn fold(block: &mut [u8], sources: &[&[u8]], start: usize, step: impl Fn(u8, u8) -> u8) {
    for source in sources {
        let bytes = source.get(start..).unwrap_or_default();
        let (within, beyond) = block.split_at_mut(bytes.len().min(block.len()));
        zip(within, bytes).for_each(|(result, byte)| *result = step(*result, *byte));
        beyond.iter_mut().for_each(|result| *result = step(*result, 0));
    }
}

/// Combines the union of the other sources with the first.
fn against(block: &mut [u8], sources: &[&[u8]], start: usize, step: impl Fn(u8, u8) -> u8) {
    fold(block, &sources[1..], start, |any, byte| any | byte);
    fold(block, &sources[..1], start, step);
}

fn exactly_one(block: &mut [u8], sources: &[&[u8]], start: usize) {
    let mut seen = [0; BLOCK];
    for source in sources {
        let bytes = source.get(start..).unwrap_or_default();
        for ((once, seen), byte) in zip(zip(&mut *block, &mut seen), bytes) {
            *once = (*once & !byte) | (byte & !*seen);
            *seen |= byte;
        }
    }
}
