//! Repeats an effect.

use nigh::host::hyll;
use nigh::{Error, ErrorKind, Result, Sketch};

use crate::effect::{Action, Effect};
use crate::{FoundMut, Keyspace, Settings};

/// Fails for lack of memory, or if the effect does not fit what its key holds. A part of it may then
/// have been applied.
pub fn replay(effect: Effect<'_>, keys: &mut dyn Keyspace, settings: &Settings) -> Result<()> {
    let fits = match (effect.action, keys.get_mut(effect.key)) {
        (Action::Put, _) => {
            // The server wrote it, so it has no limit on decoding.
            let sketch =
                nigh::with_memory_budget(usize::MAX, || Sketch::from_bytes(effect.payload))?;
            matches!(sketch, Sketch::Bloomier(_) | Sketch::RedisCountMin(_))
                && keys.put(effect.key, sketch).is_ok()
        }
        (Action::Add, FoundMut::String(string)) if hyll::is_valid(string) => {
            hyll::insert_hashes(string, &effect.hashes()?, settings.hll_sparse_max_bytes, drop)?;
            true
        }
        (_, FoundMut::Sketch(sketch)) => crate::replay_on(effect, sketch)?,
        _ => false,
    };
    if fits { Ok(()) } else { Err(Error::new(ErrorKind::Corrupt, "it does not fit the key")) }
}
