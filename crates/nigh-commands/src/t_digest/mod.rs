//! TDIGEST.*, in both layouts.

mod merge;
mod read;
mod write;

use nigh::host::Occupancy;
use nigh::{Layout, Sketch, TDigest, redis};

use crate::fusion::{Fusion, fusions};
use crate::{Command, Failure, Found, FoundMut, Keyspace, Outcome, args};

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Command] = crate::rows!(Command: TDigest {
    "TDIGEST.CREATE key [COMPRESSION compression] [LAYOUT NATIVE|REDIS]", -2, Write, First, write::create,
    "Creates a digest, by default of compression 100. A native one uses the memory that Redis would for that compression, and keeps five times as many centroids in it.";
    "TDIGEST.ADD key value [value …]", -3, Write, First, write::add,
    "Adds finite values: all of them, or none if one is bad.";
    "TDIGEST.RESET key", 2, Shrink, First, write::reset,
    "Empties a digest, and keeps its compression.";
    "TDIGEST.MERGE destination numkeys source [source …] [COMPRESSION compression] [OVERRIDE]", -4, Write, DestinationAndCounted, merge::merge,
    "Adds the sources to `destination`, or with `OVERRIDE` replaces it. All must have one layout. A new or replaced destination takes the largest compression among the sources.";
    "TDIGEST.MIN key", 2, Read, First, read::min,
    "Replies with the least value, or nan if there is none.";
    "TDIGEST.MAX key", 2, Read, First, read::max,
    "Replies with the greatest value, or nan if there is none.";
    "TDIGEST.QUANTILE key quantile [quantile …]", -3, TidyingRead, First, read::quantile,
    "Replies, for each quantile from 0 to 1, with the value that has that share of the values below it, or nan if there are none.";
    "TDIGEST.CDF key value [value …]", -3, TidyingRead, First, read::cdf,
    "Replies, for each value, with the share of the values below it, counting half of those equal to it.";
    "TDIGEST.RANK key value [value …]", -3, TidyingRead, First, read::rank::<false>,
    "Replies, for each value, with the number below it, counting half of those equal to it: -1 below the minimum, and -2 if the digest is empty.";
    "TDIGEST.REVRANK key value [value …]", -3, TidyingRead, First, read::rank::<true>,
    "As TDIGEST.RANK, counting from the top.";
    "TDIGEST.BYRANK key rank [rank …]", -3, TidyingRead, First, read::by_rank::<false>,
    "Replies with the value at each rank: the minimum at 0, inf past the last, and nan if the digest is empty.";
    "TDIGEST.BYREVRANK key rank [rank …]", -3, TidyingRead, First, read::by_rank::<true>,
    "As TDIGEST.BYRANK, counting from the top, with -inf past the last.";
    "TDIGEST.TRIMMED_MEAN key low high", 4, TidyingRead, First, read::trimmed_mean,
    "Replies with the mean of the values between the quantiles `low` and `high`.";
    "TDIGEST.INFO key", 2, Read, First, read::info,
    "Replies with a map of the compression, the nodes and their weights. `Memory usage` is what Redis would take, which a native digest never exceeds; MEMORY USAGE gives the real size.";
});

pub(crate) const FUSIONS: &[Fusion] = fusions! { "TDIGEST.ADD", 3, write::add_fused; };

const MISSING: Failure = Failure::fixed("ERR T-Digest: key does not exist");
const WRONG_KEYWORD: Failure = Failure::fixed("ERR T-Digest: wrong keyword");

#[derive(Clone, Copy)]
enum Digest<'a> {
    Redis(&'a redis::TDigest),
    Native(&'a TDigest),
}

enum DigestMut<'a> {
    Redis(&'a mut redis::TDigest),
    Native(&'a mut TDigest),
}

/// Calls a method that both layouts have.
macro_rules! either {
    ($type:ident, $digest:expr, $method:ident($($argument:expr),*)) => {
        match $digest {
            $type::Redis(digest) => digest.$method($($argument),*),
            $type::Native(digest) => digest.$method($($argument),*),
        }
    };
}
use either;

impl Digest<'_> {
    fn layout(self) -> Layout {
        match self {
            Self::Redis(_) => Layout::Redis,
            Self::Native(_) => Layout::Native,
        }
    }

    fn occupancy(self) -> Occupancy {
        either!(Self, self, occupancy())
    }
}

fn find<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<Digest<'a>>> {
    match keys.get(key) {
        Found::Sketch(Sketch::RedisTDigest(digest)) => Ok(Some(Digest::Redis(digest))),
        Found::Sketch(Sketch::TDigest(digest)) => Ok(Some(Digest::Native(digest))),
        Found::Missing => Ok(None),
        _ => Err(Failure::WRONG_TYPE),
    }
}

fn get<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Digest<'a>> {
    find(keys, key)?.ok_or(MISSING)
}

fn get_mut<'a>(keys: &'a mut dyn Keyspace, key: &[u8]) -> Outcome<DigestMut<'a>> {
    match keys.get_mut(key) {
        FoundMut::Sketch(Sketch::RedisTDigest(digest)) => Ok(DigestMut::Redis(digest)),
        FoundMut::Sketch(Sketch::TDigest(digest)) => Ok(DigestMut::Native(digest)),
        FoundMut::Missing => Err(MISSING),
        _ => Err(Failure::WRONG_TYPE),
    }
}

/// Compresses a digest of the Redis layout, and tells whether that changed it.
fn compress(keys: &mut dyn Keyspace, key: &[u8]) -> bool {
    // Looks first, since a host may take a mutable borrow for a write.
    matches!(get(keys, key), Ok(Digest::Redis(digest)) if !digest.is_compressed())
        && match get_mut(keys, key) {
            Ok(DigestMut::Redis(digest)) => digest.compress(),
            _ => false,
        }
}

fn require_room(compression: u32) -> nigh::Result<()> {
    crate::require_room(TDigest::with_compression(compression)?.occupancy().nominal_bytes())
}

/// Redis allocates the whole digest at once, so `too_large` is its complaint about memory.
fn compression(word: &[u8], too_large: &'static str) -> Outcome<u32> {
    match args::integer(word).ok_or("ERR T-Digest: error parsing compression parameter")? {
        ..=0 => Err("ERR T-Digest: compression parameter needs to be a positive integer".into()),
        compression => u32::try_from(compression).map_err(|_| too_large.into()),
    }
}
