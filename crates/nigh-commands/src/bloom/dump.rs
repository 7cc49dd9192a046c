//! BF.SCANDUMP and BF.LOADCHUNK. In Redis's layout a cursor is one more than the offset of the
//! chunk's end. Native filters travel as sketch files.

use nigh::{ErrorKind, Sketch, redis};

use super::{find_any, is_any_filter};
use crate::{Args, Context, Failure, Found, FoundMut, Outcome, args, chunks};

const BAD_DATA: Failure = Failure::fixed("ERR received bad data");

pub(super) fn scan(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let sketch = find_any(context.keys, args[1])?.ok_or(Failure::NOT_FOUND)?;
    let cursor = args::integer(args[2]).ok_or("Second argument must be numeric")?;
    let Sketch::RedisBloom(filter) = sketch else {
        chunks::scan(context.reply, sketch, cursor);
        return Ok(());
    };
    context.reply.array(2);
    if cursor == 0 {
        context.reply.integer(1);
        context.reply.bulk(&filter.dump_header());
    } else {
        let chunk = u64::try_from(cursor).ok().and_then(|cursor| filter.dump_chunk(cursor - 1));
        context.reply.integer(chunk.map_or(0, |chunk| cursor + chunk.len() as i64));
        context.reply.bulk(chunk.unwrap_or_default());
    }
    Ok(())
}

pub(super) fn load(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (key, chunk) = (args[1], args[3]);
    let cursor = args::integer(args[2]).ok_or("ERR Second argument must be numeric")?;
    if chunks::is_start(cursor, chunk) || matches!(context.keys.get(key), Found::Upload(_)) {
        return chunks::load(context, key, cursor, chunk, is_any_filter);
    }
    match context.keys.get_mut(key) {
        FoundMut::Missing if cursor == 1 => {
            let filter = redis::Bloom::from_dump_header(chunk).map_err(|error| {
                if error.kind() == ErrorKind::OutOfMemory { error.into() } else { BAD_DATA }
            })?;
            context.keys.put(key, filter.into())?;
        }
        FoundMut::Missing => return Err(Failure::NOT_FOUND),
        FoundMut::Sketch(Sketch::RedisBloom(filter)) => load_chunk(filter, cursor, chunk)?,
        FoundMut::Sketch(sketch) if is_any_filter(sketch) => {
            return Err("ERR the key holds a complete native filter, which takes no chunk".into());
        }
        _ => return Err(Failure::WRONG_TYPE),
    }
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn load_chunk(filter: &mut redis::Bloom, cursor: i64, chunk: &[u8]) -> Outcome {
    if cursor < (chunk.len() as i64).max(1) {
        return Err(BAD_DATA);
    }
    let offset = u64::try_from(cursor - 1 - chunk.len() as i64).ok();
    match offset.and_then(|offset| filter.load_chunk(offset, chunk)) {
        Some(true) => Ok(()),
        Some(false) => Err("ERR invalid chunk - Too big for current filter".into()),
        None => Err("ERR invalid offset - no link found".into()),
    }
}
