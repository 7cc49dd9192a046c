//! What a ring needs to know of the kinds that can be its panes.

use super::super::Sketch;
use crate::error::require_same;
use crate::{Error, Result, sizing};

/// The most that a Top-K, a t-digest or a Count-Min's counter can hold.
pub(super) const MAX_WEIGHT: u64 = i64::MAX as u64;

struct Traits {
    is_empty: bool,
    /// What must be equal for two sketches to be made alike.
    shape: Vec<(&'static str, u64)>,
}

fn traits(sketch: &Sketch) -> Result<Traits> {
    let (is_empty, shape) = match sketch {
        Sketch::HyperLogLog(it) => {
            (it.is_empty(), vec![("precision", it.precision().into()), ("seed", it.seed())])
        }
        Sketch::DataSketchesHyperLogLog(it) => {
            (it.is_empty(), vec![("precision", it.precision().into())])
        }
        Sketch::Theta(it) => (it.is_empty(), vec![("entries", it.entries().into())]),
        Sketch::CountMin(it) => {
            let update = ("conservative update", it.is_conservative().into());
            let shape = [("width", it.width()), ("depth", it.depth()), ("seed", it.seed()), update];
            (it.is_empty(), shape.into())
        }
        Sketch::TopK(it) => {
            (it.is_empty(), vec![("k", it.k().into()), ("counters", it.counters().into())])
        }
        Sketch::TDigest(it) => (it.is_empty(), vec![("compression", it.compression().into())]),
        other => {
            let (layout, kind) = (other.layout(), other.kind());
            return Err(Error::invalid(format!("a {layout} {kind} sketch cannot have a window")));
        }
    };
    Ok(Traits { is_empty, shape })
}

pub(super) fn is_empty(sketch: &Sketch) -> bool {
    traits(sketch).is_ok_and(|traits| traits.is_empty)
}

/// The total that a merge adds up, or 0 for a kind that has none.
#[inline(always)]
pub(super) fn weight(sketch: &Sketch) -> u64 {
    match sketch {
        Sketch::CountMin(it) => it.total(),
        Sketch::TopK(it) => it.total(),
        Sketch::TDigest(it) => it.len(),
        _ => 0,
    }
}

pub(super) fn require_template(sketch: &Sketch) -> Result<()> {
    match traits(sketch)?.is_empty {
        true => Ok(()),
        false => Err(Error::invalid("a window must start from an empty sketch")),
    }
}

pub(super) fn require_alike(ours: &Sketch, theirs: &Sketch) -> Result<()> {
    require_same("layout", ours.layout(), theirs.layout())?;
    require_same("kind", ours.kind(), theirs.kind())?;
    if let Some((ours, theirs)) = ours.item_rule().zip(theirs.item_rule()) {
        ours.require_same(theirs)?;
    }
    let mut pairs = traits(ours)?.shape.into_iter().zip(traits(theirs)?.shape);
    pairs.try_for_each(|((name, ours), (_, theirs))| require_same(name, ours, theirs))
}

/// About the memory that a sketch like this one grows to.
pub(super) fn full_bytes(sketch: &Sketch) -> usize {
    let bytes = match sketch {
        Sketch::HyperLogLog(it) => sizing::hyperloglog_bytes(it.standard_error()).ok(),
        Sketch::DataSketchesHyperLogLog(it) => Some(1 << it.precision()),
        Sketch::Theta(it) => sizing::theta_bytes(it.standard_error()).ok(),
        Sketch::TopK(it) => sizing::top_k_bytes(it.k(), 2.0 / f64::from(it.counters() & !1)).ok(),
        Sketch::TDigest(it) => Some(it.occupancy().nominal_bytes()),
        _ => None,
    };
    bytes.map_or(sketch.memory_bytes(), |bytes| bytes.try_into().unwrap_or(usize::MAX))
}
