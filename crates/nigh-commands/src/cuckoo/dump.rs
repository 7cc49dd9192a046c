//! CF.SCANDUMP and CF.LOADCHUNK.
//!
//! In the Redis layout the header comes with iterator 1, and a chunk of slots with one more than the
//! offset of its end. A native filter moves as its sketch file.

use nigh::{ErrorKind, Kind, Sketch, redis};

use super::EXISTS;
use crate::{Args, Context, Failure, Found, FoundMut, Outcome, args, chunks};

const INVALID_POSITION: Failure = Failure::fixed("Invalid position");
const BAD_CHUNK: Failure = Failure::fixed("Couldn't load chunk!");
const HEADER: i64 = 1;

pub(super) fn scan(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let iterator = args::integer(args[2]).and_then(|iterator| u64::try_from(iterator).ok());
    let iterator = iterator.ok_or(INVALID_POSITION)?;
    let filter = match context.keys.get(args[1]) {
        Found::Sketch(Sketch::RedisCuckoo(filter)) => filter,
        Found::Sketch(native @ Sketch::Cuckoo(_)) => {
            chunks::scan(context.reply, native, iterator as i64);
            return Ok(());
        }
        Found::Missing => return Err(Failure::NOT_FOUND),
        _ => return Err(Failure::WRONG_TYPE),
    };
    let header;
    let next = if iterator == 0 {
        header = filter.dump_header()?;
        Some((HEADER as u64, header.as_slice()))
    } else {
        filter.dump_chunk(iterator - 1).map(|chunk| (iterator + chunk.len() as u64, chunk))
    };
    context.reply.array(2);
    context.reply.count(next.map_or(0, |(iterator, _)| iterator));
    match next {
        Some((_, chunk)) => context.reply.bulk(chunk),
        None => context.reply.null(),
    }
    Ok(())
}

pub(super) fn load(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (key, chunk) = (args[1], args[3]);
    let iterator = args::integer(args[2]).filter(|iterator| *iterator != 0);
    let iterator = iterator.ok_or(INVALID_POSITION)?;
    let is_native = match context.keys.get(key) {
        Found::Missing => chunks::is_start(iterator, chunk),
        found => matches!(found, Found::Upload(_)),
    };
    if is_native {
        let is_cuckoo = |sketch: &Sketch| sketch.kind() == Kind::Cuckoo;
        return chunks::load(context, key, iterator, chunk, is_cuckoo);
    }
    match (context.keys.get_mut(key), iterator) {
        (FoundMut::Missing, HEADER) => context.keys.put(key, from_header(chunk)?)?,
        (FoundMut::Missing, _) => return Err(Failure::NOT_FOUND),
        (FoundMut::Sketch(Sketch::RedisCuckoo(_) | Sketch::Cuckoo(_)), HEADER) => {
            return Err(EXISTS);
        }
        (FoundMut::Sketch(Sketch::RedisCuckoo(filter)), iterator) => {
            let offset = u64::try_from(iterator).ok();
            let offset = offset.and_then(|end| end.checked_sub(1 + chunk.len() as u64));
            let loaded = offset.and_then(|offset| filter.load_chunk(offset, chunk).ok());
            loaded.ok_or(BAD_CHUNK)?;
        }
        (FoundMut::Sketch(Sketch::Cuckoo(_)), _) => return Err(BAD_CHUNK),
        _ => return Err(Failure::WRONG_TYPE),
    }
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn from_header(header: &[u8]) -> Outcome<Sketch> {
    match redis::Cuckoo::from_dump_header(header) {
        Ok(filter) => Ok(filter.into()),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error.into()),
        Err(_) => Err("Invalid header".into()),
    }
}
