//! All that a command sees of the server or engine that runs it.

use nigh::host::{Either, Variant};
use nigh::{Layout, Sketch};

use crate::effect::Effect;
use crate::upload::Upload;
use crate::{Args, Failure, Outcome, Settings};

/// The host runs each command under [`nigh::with_memory_budget`].
pub struct Context<'a> {
    pub keys: &'a mut dyn Keyspace,
    pub reply: &'a mut dyn Reply,
    pub journal: &'a mut dyn Journal,
    pub settings: &'a Settings,
    /// The host's time, in milliseconds since 1970. A command reads no other clock.
    pub now: &'a dyn Fn() -> u64,
    /// The command comes from a log or a primary, where it succeeded, so no setting may refuse it.
    pub replaying: bool,
}

impl Context<'_> {
    /// The layout of a key that is created without `LAYOUT`, or `None` if its family must choose.
    /// A journal names every layout but Redis's, so a replay never chooses.
    pub(crate) fn default_layout(&self) -> Option<Layout> {
        self.settings.default_layout.or(self.replaying.then_some(Layout::Redis))
    }
}

/// What a key holds. A sketch is never [`Sketch::RedisHyperLogLog`], which is kept as a string.
pub enum Found<'a> {
    Missing,
    Sketch(&'a Sketch),
    String(&'a [u8]),
    Upload(&'a Upload),
    Other,
}

impl<'a> Found<'a> {
    /// The sketch in either layout, or `None` for a missing key.
    #[inline]
    pub(crate) fn either<N: Variant, R: Variant>(self) -> Outcome<Option<Either<&'a N, &'a R>>> {
        match self {
            Self::Sketch(sketch) => Either::of(sketch).map(Some).ok_or(Failure::WRONG_TYPE),
            Self::Missing => Ok(None),
            _ => Err(Failure::WRONG_TYPE),
        }
    }

    /// As in Redis, queries take a key of another of Redis's types for an empty filter. One of our
    /// own types, or a filter that is still being loaded, must not deny items which it may hold.
    pub(crate) fn absent<T: Default>(&self) -> Outcome<T> {
        match self {
            Self::Sketch(sketch) if sketch.layout() != Layout::Redis => Err(Failure::WRONG_TYPE),
            Self::Upload(_) => Err(Failure::WRONG_TYPE),
            Self::Sketch(_) | Self::Missing | Self::String(_) | Self::Other => Ok(T::default()),
        }
    }
}

pub enum FoundMut<'a> {
    Missing,
    Sketch(&'a mut Sketch),
    /// Only the standalone server lends its strings; in the module they are `Other`.
    String(&'a mut Vec<u8>),
    Upload(&'a mut Upload),
    Other,
}

impl<'a> FoundMut<'a> {
    /// As [`Found::either`].
    #[inline]
    pub(crate) fn either<N: Variant, R: Variant>(
        self,
    ) -> Outcome<Option<Either<&'a mut N, &'a mut R>>> {
        match self {
            Self::Sketch(sketch) => Either::of_mut(sketch).map(Some).ok_or(Failure::WRONG_TYPE),
            Self::Missing => Ok(None),
            _ => Err(Failure::WRONG_TYPE),
        }
    }
}

/// Whether a key exists, and until when.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Missing,
    Lasting,
    /// In milliseconds since 1970.
    Until(u64),
}

/// The keys that the command's table row declares, and no others.
pub trait Keyspace {
    fn get(&self, key: &[u8]) -> Found<'_>;
    fn get_mut(&mut self, key: &[u8]) -> FoundMut<'_>;
    /// Creates the key, or replaces its value and keeps its expiry. A host refuses a value of a
    /// type that it lacks, and the key then stays as it was.
    fn put(&mut self, key: &[u8], sketch: Sketch) -> Outcome;

    /// As `put`. The stand-ins for a window's panes hold only sketches, and leave out this and the rest.
    fn put_string(&mut self, _key: &[u8], _bytes: Vec<u8>) -> Outcome {
        Err(Failure::WRONG_TYPE)
    }

    /// As `put`.
    fn put_upload(&mut self, _key: &[u8], _upload: Upload) -> Outcome {
        Err(Failure::WRONG_TYPE)
    }

    /// Takes any expiry off a key that exists.
    fn persist(&mut self, _key: &[u8]) {}

    /// Unlike `get`, it counts as no lookup.
    fn life(&self, _key: &[u8]) -> Life {
        Life::Lasting
    }

    /// For a key that exists. The time is in milliseconds since 1970.
    fn expire_at(&mut self, _key: &[u8], _at: u64) {}
}

/// Hears of every change, for the log, replicas and WATCH. Replaying what it is told must give the
/// same bytes under any settings and memory limit, so a command that took a default or stopped
/// part-way reports explicit commands for just what happened. Together they may be at most 320 bytes,
/// and a copy of the key, longer than the original.
///
/// A replica may have RedisBloom, so those of a Redis-layout key are in words that it takes. They
/// name no layout, and a host replays them with `redis` as its default. A native key is created in
/// words that RedisBloom refuses, so that such a replica does not diverge in silence.
///
/// A host that takes effects is told no item of a sketch that does not keep its items. An effect may
/// add [`BYTES_A_WORD`](crate::effect::BYTES_A_WORD) for each word of its command.
pub trait Journal {
    /// The command changed its key, and can be replayed as it came.
    fn verbatim(&mut self);
    /// This command repeats (part of) the change.
    fn command(&mut self, args: Args<'_>);
    /// A read changed how its key is stored. The server logs it as it came; replicas do not hear.
    fn read_mutated(&mut self);
    /// False when `read_mutated` could not be recorded, as on a full disk. The read then changes nothing.
    fn read_may_mutate(&self) -> bool;

    /// The key was given this expiry.
    fn expiry(&mut self, key: &[u8], at: u64) {
        self.command(&[b"PEXPIREAT", key, itoa::Buffer::new().format(at).as_bytes()]);
    }

    /// The last entry stands for so many [fused](crate::fusion) commands, if there are any.
    fn count_as(&mut self, _commands: usize) {}

    fn takes_effects(&self) -> bool {
        false
    }

    /// This repeats (part of) the change.
    fn effect(&mut self, _effect: Effect<'_>) {
        unreachable!("this host takes no effects");
    }

    /// Must succeed before a change whose effect may have a payload larger than is allowed above.
    fn reserve(&mut self, _payload_bytes: usize) -> Outcome {
        Ok(())
    }
}

/// Writes a reply in the client's protocol.
pub trait Reply {
    fn is_resp3(&self) -> bool;
    fn status(&mut self, text: &str);
    /// For an element of an array. Otherwise return a [`Failure`](crate::Failure).
    fn error(&mut self, text: &str);
    fn integer(&mut self, value: i64);
    /// 1 or 0 in RESP2.
    fn boolean(&mut self, value: bool);
    /// A bulk string in RESP2.
    fn double(&mut self, value: f64);
    fn bulk(&mut self, bytes: &[u8]);
    fn null(&mut self);
    /// Exactly `len` values must follow.
    fn array(&mut self, len: usize);
    /// Exactly `pairs` names and values must follow. A flat array in RESP2.
    fn map(&mut self, pairs: usize);

    /// An error whose kind the host may want to know.
    fn failure(&mut self, failure: &Failure) {
        self.error(failure.text());
    }

    /// A full filter has refused this many adds. It writes nothing, and a host may count them.
    fn note_full(&mut self, _refusals: usize) {}

    /// As [`bulk`](Self::bulk), which a host may do without a copy.
    fn owned_bulk(&mut self, bytes: Vec<u8>) {
        self.bulk(&bytes);
    }

    fn ok(&mut self) {
        self.status("OK");
    }

    /// An unsigned integer, held at the largest that RESP can carry.
    fn count(&mut self, value: u64) {
        self.integer(value.try_into().unwrap_or(i64::MAX));
    }

    /// Many elements in one call, without an array header. So are the next two.
    fn booleans(&mut self, values: &[bool]) {
        values.iter().for_each(|value| self.boolean(*value));
    }

    fn counts(&mut self, values: &[u64]) {
        values.iter().for_each(|value| self.count(*value));
    }

    fn nulls(&mut self, count: usize) {
        (0..count).for_each(|_| self.null());
    }
}

/// The reply of a command that runs within another.
pub struct Unheard;

impl Reply for Unheard {
    fn is_resp3(&self) -> bool {
        false
    }

    fn status(&mut self, _: &str) {}
    fn error(&mut self, _: &str) {}
    fn integer(&mut self, _: i64) {}
    fn boolean(&mut self, _: bool) {}
    fn double(&mut self, _: f64) {}
    fn bulk(&mut self, _: &[u8]) {}
    fn null(&mut self) {}
    fn array(&mut self, _: usize) {}
    fn map(&mut self, _: usize) {}
}
