//! Repeats an effect.

use bytemuck::Pod;
use nigh::host::{Insertion, hyll};
use nigh::{Error, ErrorKind, Result, Sketch};
use smallvec::SmallVec;

use super::{Action, Effect, increments};
use crate::{FoundMut, Keyspace, Settings};

impl Effect<'_> {
    /// Fails for lack of memory, or if the effect does not fit what its key holds. A part of it may
    /// then have been applied.
    pub fn apply(self, keys: &mut dyn Keyspace, settings: &Settings) -> Result<()> {
        let Self { action, key, payload } = self;
        if action == Action::Put {
            let sketch = Sketch::from_bytes(payload)?;
            require(matches!(sketch, Sketch::Bloomier(_) | Sketch::RedisCountMin(_)))?;
            keys.put(key, sketch);
            return Ok(());
        }
        match (action, keys.get_mut(key)) {
            (Action::Add, FoundMut::String(string)) if hyll::is_valid(string) => {
                hyll::insert_hashes(string, &hashes(payload)?, settings.hll_sparse_max_bytes, drop)
            }
            (Action::Add, FoundMut::Sketch(sketch)) => add(sketch, payload),
            (Action::Remove, FoundMut::Sketch(sketch)) => {
                require(hashes(payload)?.into_iter().all(|hash| remove(sketch, hash)))
            }
            (Action::Increment, FoundMut::Sketch(Sketch::CountMin(sketch))) => {
                require(increments::apply_native(sketch, payload))
            }
            (Action::Increment, FoundMut::Sketch(Sketch::RedisCountMin(sketch))) => {
                require(increments::apply_redis(sketch, payload))
            }
            _ => require(false),
        }
    }
}

fn require(fits: bool) -> Result<()> {
    if fits { Ok(()) } else { Err(Error::new(ErrorKind::Corrupt, "it does not fit the key")) }
}

fn hashes<H: Pod>(payload: &[u8]) -> Result<SmallVec<[H; 4]>> {
    require(payload.len().is_multiple_of(size_of::<H>()))?;
    Ok(payload.chunks(size_of::<H>()).map(bytemuck::pod_read_unaligned).collect())
}

fn add(sketch: &mut Sketch, payload: &[u8]) -> Result<()> {
    let mut stored = true;
    let offered = |insertion| stored &= insertion == Insertion::Stored;
    match sketch {
        Sketch::HyperLogLog(counter) => _ = counter.insert_hashes(&hashes(payload)?)?,
        Sketch::Bloom(filter) => filter.insert_hashes(&hashes(payload)?),
        Sketch::ScalableBloom(filter) => filter.insert_hashes(&hashes(payload)?)?,
        Sketch::RedisBloom(filter) => filter.insert_hashes_each(&hashes(payload)?, drop)?,
        Sketch::CountingBloom(filter) => filter.insert_hashes(&hashes(payload)?),
        Sketch::Cuckoo(filter) => filter.offer_hashes(&hashes(payload)?, false, offered)?,
        Sketch::RedisCuckoo(filter) => filter.offer_hashes(&hashes(payload)?, false, offered)?,
        _ => stored = false,
    }
    require(stored)
}

fn remove(sketch: &mut Sketch, hash: u64) -> bool {
    match sketch {
        Sketch::CountingBloom(filter) => filter.remove_hash(hash),
        Sketch::Cuckoo(filter) => filter.remove_hash(hash),
        Sketch::RedisCuckoo(filter) => filter.remove_hash(hash),
        _ => false,
    }
}
