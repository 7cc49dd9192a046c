//! Apache DataSketches' image of a KLL sketch, which is a sample with weights.
//!
//! ```text
//! words u8 | version u8 | family u8 | flags u8 | k u16 | 2 bytes
//!
//! empty       nothing more
//! one value   the value
//! otherwise   count u64 | least k u16 | levels u8 | 1 byte | each level's start u32 | minimum | maximum
//!             and the values, lowest level first. One at level h stands for 2^h.
//! ```
//!
//! Version 3 is Java's updatable form. It also has the end of the last level, and free places before the first.

use super::nodes::{Centroid, MAX_WEIGHT, Nodes, real, sort_by_mean};
use super::{DEFAULT_COMPRESSION, TDigest};
use crate::exchange::{Family, Fields};
use crate::{Error, ErrorDetail, Result, ValueType, budget};

const UPDATABLE: u8 = 3;
const EMPTY: u8 = 1;
const ONE_VALUE: u8 = 1 << 2;
const SHORT_PREAMBLE: u8 = 2;
const FULL_PREAMBLE: u8 = 5;
const LEAST_K: u16 = 2;
const MOST_LEVELS: u8 = 61;

/// The error in the share between any two values, as DataSketches states it with 99% confidence.
/// That in a single rank is a fifth less.
fn rank_error(k: u16) -> f64 {
    2.446 / libm::pow(k.into(), 0.9433)
}

/// A digest whose own error is at most that of the sketch.
pub(crate) fn read(image: &[u8], values: Option<ValueType>) -> Result<TDigest> {
    let mut fields = Fields::new(Family::Kll, image);
    let [words, version, _, flags, k_low, k_high, _, _] = fields.array()?;
    fields.require_version(version, UPDATABLE)?;
    let k = u16::from_le_bytes([k_low, k_high]);
    let is_short = version != UPDATABLE && flags & (EMPTY | ONE_VALUE) != 0;
    fields
        .require(k >= LEAST_K && words == if is_short { SHORT_PREAMBLE } else { FULL_PREAMBLE })?;
    let mut digest = TDigest::new(rank_error(k).min(0.5))?;
    if digest.compression() < DEFAULT_COMPRESSION {
        digest = TDigest::default();
    }
    if is_short && flags & EMPTY != 0 {
        return fields.require_remaining(0).map(|()| digest);
    }
    if is_short {
        let of = value_type(&fields, 1, values)?;
        let value = fields.number(of)?;
        require_range(of, value, value)?;
        return digest.insert(value).map(|()| digest);
    }
    let levels = Levels::read(&mut fields, version == UPDATABLE)?;
    fields.require((LEAST_K..=k).contains(&levels.least_k))?;
    let nodes = levels.nodes(&mut fields, values)?;
    let error = if levels.sizes.len() > 1 { rank_error(levels.least_k) } else { 0.0 };
    Ok(TDigest::of_nodes(digest.compression(), nodes).inheriting(error * real(levels.count)))
}

struct Levels {
    count: u64,
    /// Of all the sketches that were merged into it.
    least_k: u16,
    free: u64,
    sizes: Vec<u64>,
}

impl Levels {
    fn read(fields: &mut Fields<'_>, is_updatable: bool) -> Result<Self> {
        let (count, [k_low, k_high, levels, _]) = (fields.u64()?, fields.array()?);
        fields.require((1..=MOST_LEVELS).contains(&levels) && count <= MAX_WEIGHT)?;
        let starts = (0..levels + u8::from(is_updatable)).map(|_| fields.u32());
        let starts = starts.collect::<Result<Vec<_>>>()?;
        fields.require(starts.is_sorted())?;
        let mut sizes = Vec::from_iter(starts.windows(2).map(|it| u64::from(it[1] - it[0])));
        let weight = |sizes: &[u64]| -> u128 {
            sizes.iter().enumerate().map(|(level, size)| u128::from(*size) << level).sum()
        };
        if !is_updatable {
            // The last level has all the weight that the others lack.
            sizes.push((u128::from(count).saturating_sub(weight(&sizes)) >> (levels - 1)) as u64);
        }
        fields.require(weight(&sizes) == count.into())?;
        let free = if is_updatable { starts[0].into() } else { 0 };
        Ok(Self { count, least_k: u16::from_le_bytes([k_low, k_high]), free, sizes })
    }

    fn nodes(&self, fields: &mut Fields<'_>, values: Option<ValueType>) -> Result<Nodes> {
        if self.count == 0 {
            return Ok(Nodes::empty());
        }
        let held: u64 = self.sizes.iter().sum();
        let of = value_type(fields, 2 + self.free + held, values)?;
        let (min, max) = (fields.number(of)? + 0.0, fields.number(of)? + 0.0);
        require_range(of, min, max)?;
        fields.take(self.free * of.width().unwrap_or(0))?;
        let mut sample = budget::vec_with_capacity(held as usize)?;
        for (level, size) in self.sizes.iter().enumerate() {
            for _ in 0..*size {
                sample.push(Centroid::new(fields.number(of)? + 0.0, 1 << level));
            }
        }
        sort_by_mean(&mut sample);
        Nodes::of_centroids(sample, (min, max)).map_err(|_| not_of_type(of))
    }
}

/// The stated type, if so many values of it are what remains. Their width shows, but not their meaning.
fn value_type(fields: &Fields<'_>, count: u64, stated: Option<ValueType>) -> Result<ValueType> {
    let fits = |it: &ValueType| {
        it.width().and_then(|it| it.checked_mul(count)) == Some(fields.remaining())
    };
    let possible = Vec::from_iter(ValueType::ALL.iter().copied().filter(fits).map(ValueType::name));
    let (family, choice) = (Family::Kll, possible.join(" or "));
    match stated {
        Some(ValueType::String) => {
            Err(Error::invalid(format!("a {family} of strings cannot become a t-digest")))
        }
        _ if possible.is_empty() => {
            Err(fields.fault("is cut off, has bytes after it, or holds values that are no numbers"))
        }
        Some(stated) if fits(&stated) => Ok(stated),
        Some(stated) => Err(Error::invalid(format!(
            "the values of the {family} are {choice}, and not {stated}"
        ))),
        None => Err(Error::invalid(format!(
            "a {family} does not state the type of its values: give the option `values` as {choice}"
        ))
        .with(ErrorDetail::UnknownValueType)),
    }
}

fn require_range(of: ValueType, min: f64, max: f64) -> Result<()> {
    if min.is_infinite() || max.is_infinite() {
        let message =
            format!("the {} holds an infinite value, which a t-digest cannot", Family::Kll);
        return Err(Error::invalid(message));
    }
    // Read as floats, most integers are subnormal, or if negative not numbers.
    let least_normal =
        if of == ValueType::Float { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let is_subnormal = max > 0.0 && max < least_normal && min >= 0.0;
    if min <= max && !is_subnormal { Ok(()) } else { Err(not_of_type(of)) }
}

fn not_of_type(of: ValueType) -> Error {
    Error::corrupt(format!("the {} is damaged, or its values are not {of}", Family::Kll))
}
