//! TDIGEST.*, in both layouts.

mod merge;
mod prepared;
mod read;
mod write;

use nigh::host::Either;
use nigh::{Kind, TDigest, redis};

use crate::fusion::{Fusion, fusions};
use crate::{Command, Failure, Family, Keyspace, Outcome, args, window};

pub(crate) const FAMILY: Family = Family {
    kinds: &[Kind::TDigest],
    commands: COMMANDS,
    fusions: FUSIONS,
    replay: Some(write::replay),
};

#[rustfmt::skip]
const COMMANDS: &[Command] = crate::rows!(Command: TDigest {
    "TDIGEST.CREATE key [COMPRESSION compression] [LAYOUT NATIVE|REDIS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT]]", -2, Write, First,
        |context, args| window::creation::create(context, args, 2, write::create),
    "Creates a digest, by default of compression 100. A native one uses the memory that Redis would for that compression, and keeps five times as many centroids in it.";
    "TDIGEST.ADD key value [value …]", -3, Write, First, write::add,
    "Adds finite values: all of them, or none if one is bad.";
    "TDIGEST.RESET key", 2, Shrink, First, write::reset,
    "Empties a digest, and keeps its compression.";
    "TDIGEST.MERGE destination numkeys source [source …] [COMPRESSION compression] [OVERRIDE]", -4, Write, DestinationAndCounted, merge::merge,
    "Adds the sources to `destination`, or with `OVERRIDE` replaces it. Their layouts may differ. A new or replaced destination takes the largest compression among the sources, and is native if any of them is.";
    "TDIGEST.MIN key", 2, Read, First, read::min,
    "Replies with the least value, or nan if there is none.";
    "TDIGEST.MAX key", 2, Read, First, read::max,
    "Replies with the greatest value, or nan if there is none.";
    "TDIGEST.QUANTILE key quantile [quantile …]", -3, MutatingRead, First, read::quantile,
    "Replies, for each quantile from 0 to 1, with the value that has that share of the values below it, or nan if there are none.";
    "TDIGEST.CDF key value [value …]", -3, MutatingRead, First, read::cdf,
    "Replies, for each value, with the share of the values below it, counting half of those equal to it.";
    "TDIGEST.RANK key value [value …]", -3, MutatingRead, First, read::rank::<false>,
    "Replies, for each value, with the number below it, counting half of those equal to it: -1 below the minimum, and -2 if the digest is empty.";
    "TDIGEST.REVRANK key value [value …]", -3, MutatingRead, First, read::rank::<true>,
    "As TDIGEST.RANK, counting from the top.";
    "TDIGEST.BYRANK key rank [rank …]", -3, MutatingRead, First, read::by_rank::<false>,
    "Replies with the value at each rank: the minimum at 0, inf past the last, and nan if the digest is empty.";
    "TDIGEST.BYREVRANK key rank [rank …]", -3, MutatingRead, First, read::by_rank::<true>,
    "As TDIGEST.BYRANK, counting from the top, with -inf past the last.";
    "TDIGEST.TRIMMED_MEAN key low high", 4, MutatingRead, First, read::trimmed_mean,
    "Replies with the mean of the values between the quantiles `low` and `high`.";
    "TDIGEST.INFO key", 2, Read, First, read::info,
    "Replies with a map of the compression, the nodes and their weights. `Memory usage` is what Redis would take, which a native digest never exceeds; MEMORY USAGE gives the real size.";
});

const FUSIONS: &[Fusion] = fusions! { "TDIGEST.ADD", Item, write::add_fused; };

const MISSING: Failure = Failure::fixed("ERR T-Digest: key does not exist");
const WRONG_KEYWORD: Failure = Failure::fixed("ERR T-Digest: wrong keyword");

type Digest<'a> = Either<&'a TDigest, &'a redis::TDigest>;

fn find<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<Digest<'a>>> {
    keys.get(key).either()
}

fn get<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Digest<'a>> {
    find(keys, key)?.ok_or(MISSING)
}

fn get_mut<'a>(
    keys: &'a mut dyn Keyspace,
    key: &[u8],
) -> Outcome<Either<&'a mut TDigest, &'a mut redis::TDigest>> {
    keys.get_mut(key).either()?.ok_or(MISSING)
}

/// Compresses a digest of the Redis layout, and tells whether that changed it.
fn compress(keys: &mut dyn Keyspace, key: &[u8]) -> bool {
    // Looks first, since a host may take a mutable borrow for a write.
    matches!(get(keys, key), Ok(Either::Redis(digest)) if !digest.is_compressed())
        && match get_mut(keys, key) {
            Ok(Either::Redis(digest)) => digest.compress(),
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
