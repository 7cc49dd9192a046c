//! Stores a large value: in chunks under another name, which is checked and then renamed.

use anyhow::{Result, bail};
use redis::Value;

use super::{Outcome, Target};
use crate::remote::chunks::{Chunk, Chunks, Dialect};
use crate::remote::server::Request;
use crate::remote::slots::partial_name;
use crate::remote::values::{self, Expiry, Shape};
use crate::remote::{Cause, PerKey, Skip, payload, per_key};

/// How often a sketch that changes while it is read is started.
const ATTEMPTS: u32 = 3;
/// A partial key that no later run replaces removes itself after a day.
const PARTIAL_LIFE_MILLIS: &[u8] = b"86400000";

enum Attempt {
    Ended(Outcome),
    /// The copy is not what the sketch now is, or someone else has touched it.
    Differs,
    /// A chunk was refused, as it is when the sketch no longer fits its header or its checksum.
    Refused(Skip),
}

impl Target {
    /// Like [`Self::store`], for one large value. It gives `None` if the value must go whole.
    pub(in crate::remote) fn store_chunks(
        &mut self,
        key: &[u8],
        shape: &Shape,
        chunks: &mut Chunks<'_>,
        expiry: Expiry,
    ) -> Result<Option<Outcome>> {
        if chunks.header()?.is_none() {
            return Ok(None);
        }
        if let Some(found) = values::shape(&mut self.server, key)? {
            let same_expiry = values::expiry(&mut self.server, key)? == Some(expiry);
            let same_value = found.key_type == shape.key_type && self.holds(key, chunks)?;
            if self.meet(same_value, same_expiry)? == Outcome::AlreadyThere {
                return Ok(Some(Outcome::AlreadyThere));
            }
        }
        self.load(key, shape, chunks, expiry).map(Some)
    }

    pub(super) fn holds(&mut self, key: &[u8], chunks: &mut Chunks<'_>) -> Result<bool> {
        let dialect = chunks.dialect();
        if self.loses_chunks(dialect)
            && Chunks::Key(&mut self.server, key, dialect).header()?.is_none()
        {
            // RedisBloom gives no chunks of an empty cuckoo filter, whose DUMP is short.
            let Some(dump) = values::dump(&mut self.server, key)? else { return Ok(false) };
            let sketch = payload::to_sketch(&dump.payload)?;
            return chunks.same_as(&mut Chunks::Memory(&sketch, dialect), &self.progress);
        }
        chunks.same_as(&mut Chunks::Key(&mut self.server, key, dialect), &self.progress)
    }

    /// Loads the chunks under another name, checks them, and renames the key.
    pub(super) fn load(
        &mut self,
        key: &[u8],
        shape: &Shape,
        chunks: &mut Chunks<'_>,
        expiry: Expiry,
    ) -> Result<Outcome> {
        if self.loses_chunks(chunks.dialect()) && self.keeps_copies()? {
            let obstacle = "RedisBloom would keep its chunks from replicas and the AOF";
            bail!(self.too_large(shape.bytes, obstacle));
        }
        if !self.policy.writes() {
            return Ok(Outcome::Copied);
        }
        let partial = partial_name(key);
        let mut last_refusal = String::new();
        for _ in 0..ATTEMPTS {
            let attempt = per_key(self.attempt(key, &partial, chunks, expiry))?;
            if !matches!(attempt, Ok(Attempt::Ended(Outcome::Copied))) {
                // Its own refusal would only hide the attempt's.
                _ = per_key(self.discard(&partial))?;
            }
            match attempt? {
                Attempt::Ended(outcome) => return Ok(outcome),
                Attempt::Refused(skip) => last_refusal = format!(" ({skip})"),
                Attempt::Differs => {}
            }
        }
        let advice = "if it is being written to, stop that";
        bail!(Skip::new(format!("{ATTEMPTS} copies did not match it: {advice}{last_refusal}")));
    }

    fn keeps_copies(&mut self) -> Result<bool> {
        let is_set = |info: &redis::InfoDict, field| info.get::<u64>(field).is_some_and(|n| n > 0);
        let info = self.server.info()?;
        Ok(info.iter().any(|info| is_set(info, "aof_enabled") || is_set(info, "connected_slaves")))
    }

    pub(super) fn discard(&mut self, partial: &[u8]) -> Result<()> {
        self.server.call(Request::new(partial, &[b"UNLINK", partial]).then(&[b"UNWATCH"]))
    }

    fn attempt(
        &mut self,
        key: &[u8],
        partial: &[u8],
        chunks: &mut Chunks<'_>,
        mut expiry: Expiry,
    ) -> Result<Attempt> {
        self.discard(partial)?;
        let setback = match per_key(self.load_chunks(partial, chunks))? {
            Ok(()) => {
                // Another run may be loading the same key under the same name.
                self.server.call::<()>(Request::new(partial, &[b"WATCH", partial]))?;
                (!self.holds(partial, chunks)?).then_some(Attempt::Differs)
            }
            Err(skip) if skip.cause == Cause::OutOfMemory => bail!(skip),
            Err(skip) => Some(Attempt::Refused(skip)),
        };
        if let Chunks::Key(source, key, _) = chunks {
            let Some(latest) = values::expiry(source, key)? else {
                return Ok(Attempt::Ended(Outcome::Vanished));
            };
            expiry = latest;
        }
        setback.map_or_else(|| self.publish(key, partial, expiry), Ok)
    }

    pub(super) fn load_chunks(&mut self, partial: &[u8], chunks: &mut Chunks<'_>) -> Result<()> {
        let mut cursor = 0;
        while let Some(chunk) = chunks.at(cursor)? {
            self.load_chunk(partial, chunks.dialect(), &chunk)?;
            cursor = chunk.next;
        }
        Ok(())
    }

    fn load_chunk(&mut self, partial: &[u8], dialect: Dialect, chunk: &Chunk) -> Result<()> {
        let is_header = chunk.next == 1;
        let mut unsent = chunk.bytes.len() as u64;
        for piece in chunk.bytes.chunks(self.abilities.argument_limit) {
            unsent -= piece.len() as u64;
            let cursor = chunk.next.saturating_sub(unsent).to_string();
            let load =
                Request::new(partial, &[dialect.commands().1, partial, cursor.as_bytes(), piece]);
            let limit_life = Request::new(partial, &[b"PEXPIRE", partial, PARTIAL_LIFE_MILLIS]);
            let requests = [load, limit_life];
            let replies = self.server.pipeline::<()>(&requests[..1 + usize::from(is_header)])?;
            replies.into_iter().collect::<PerKey<()>>()?;
            self.progress.inc(piece.len() as u64);
        }
        Ok(())
    }

    fn publish(&mut self, key: &[u8], partial: &[u8], expiry: Expiry) -> Result<Attempt> {
        let rename: &[u8] = if self.replaces() { b"RENAME" } else { b"RENAMENX" };
        let start = Request::new(key, &[b"MULTI"]);
        let timed = match expiry {
            Some(time) => start.then(&[b"PEXPIREAT", partial, time.to_string().as_bytes()]),
            None => start.then(&[b"PERSIST", partial]),
        };
        let transaction = timed.then(&[rename, partial, key]).then(&[b"EXEC"]);
        let outcome = match per_key(self.server.call::<Option<(Value, Value)>>(transaction))? {
            Ok(None) => return Ok(Attempt::Differs),
            Ok(Some((_, Value::Int(0)))) => self.meet(false, false)?,
            Ok(Some(_)) => Outcome::Copied,
            // By the target's clock, the key has expired.
            Err(skip) if expiry.is_some() && skip.reason.ends_with("no such key") => {
                Outcome::Vanished
            }
            Err(skip) => bail!(skip),
        };
        Ok(Attempt::Ended(outcome))
    }
}
