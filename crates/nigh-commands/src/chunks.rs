//! Moves whole sketches into and out of keys, at once or by SCANDUMP and LOADCHUNK.

use nigh::Sketch;
use nigh::host::{HEADER_LEN, charge};

use crate::upload::{Upload, chunk_at};
use crate::{Context, Failure, Found, FoundMut, Outcome, Reply};

/// Like [`Keyspace::put`](crate::Keyspace::put), for a sketch that may be a PF* string.
pub(crate) fn store(context: &mut Context<'_>, key: &[u8], sketch: Sketch) -> Outcome {
    match sketch {
        Sketch::RedisHyperLogLog(counter) => {
            context.keys.put_string(key, counter.into_redis_value())
        }
        sketch => context.keys.put(key, sketch),
    }
}

/// Puts a sketch at `key`, and journals its file, for a command that a replay could not repeat, or
/// only slowly.
pub(crate) fn put_as_file(
    context: &mut Context<'_>,
    key: &[u8],
    sketch: Sketch,
    keeps_expiry: bool,
) -> Outcome {
    let file = sketch.to_bytes();
    context.journal.reserve(file.len())?;
    context.keys.put(key, sketch)?;
    if !keeps_expiry {
        context.keys.persist(key);
    }
    let words = [b"SKETCH.IMPORT", key, &file, b"REPLACE", b"KEEPTTL"];
    context.journal.command(&words[..4 + usize::from(keeps_expiry)]);
    Ok(())
}

/// Replies to a SCANDUMP command.
pub(crate) fn scan(reply: &mut dyn Reply, sketch: &Sketch, cursor: i64) {
    let (next, chunk) = chunk_at(sketch, cursor);
    reply.array(2);
    reply.integer(next);
    reply.owned_bulk(chunk);
}

/// Whether a LOADCHUNK pair begins a sketch file. No Redis header is this short. BF.LOADCHUNK and
/// CF.LOADCHUNK call [`load`] for such a pair, and for any pair when the key is an upload.
pub(crate) fn is_start(cursor: i64, chunk: &[u8]) -> bool {
    cursor == 1 && chunk.len() == HEADER_LEN && chunk.starts_with(b"NIGH")
}

/// Runs a whole LOADCHUNK command, with its reply and journal. The finished sketch must be `wanted`.
pub(crate) fn load(
    context: &mut Context<'_>,
    key: &[u8],
    cursor: i64,
    chunk: &[u8],
    wanted: fn(&Sketch) -> bool,
) -> Outcome {
    if cursor == 1 {
        begin(context, key, chunk)?;
    } else if let Some(sketch) = extend(context, key, cursor, chunk, wanted)? {
        store(context, key, sketch)?;
    }
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

/// An unfinished upload may be begun again.
fn begin(context: &mut Context<'_>, key: &[u8], header: &[u8]) -> Outcome {
    if !matches!(context.keys.get(key), Found::Missing | Found::Upload(_)) {
        return Err(Failure::BUSY_KEY);
    }
    let upload = Upload::start(header)?;
    if header.len() != HEADER_LEN {
        return Err("ERR the chunk for cursor 1 must be the header that SCANDUMP gave".into());
    }
    // The chunks and the sketch are both in memory at the end, so refuse now what will fail then.
    charge(usize::try_from(upload.total).unwrap_or(usize::MAX).saturating_mul(2))?;
    context.keys.put_upload(key, upload)
}

fn extend(
    context: &mut Context<'_>,
    key: &[u8],
    cursor: i64,
    chunk: &[u8],
    wanted: fn(&Sketch) -> bool,
) -> Outcome<Option<Sketch>> {
    let upload = match context.keys.get_mut(key) {
        FoundMut::Upload(upload) => upload,
        FoundMut::Missing => return Err("ERR not found: load the chunk for cursor 1 first".into()),
        _ => return Err(Failure::BUSY_KEY),
    };
    let expected = 1 + (upload.received - HEADER_LEN as u64) + chunk.len() as u64;
    if chunk.is_empty() || u64::try_from(cursor) != Ok(expected) {
        return Err("ERR the chunk is out of order: load each pair as SCANDUMP gave it".into());
    }
    if upload.received + (chunk.len() as u64) < upload.total {
        upload.push(chunk)?;
        return Ok(None);
    }
    let mut whole = upload.clone();
    whole.push(chunk)?;
    let sketch = whole.finish()?;
    if !wanted(&sketch) {
        return Err(format!(
            "ERR the chunks hold a {} sketch: use SKETCH.LOADCHUNK",
            sketch.kind()
        )
        .into());
    }
    Ok(Some(sketch))
}
