//! Apache DataSketches' image of a t-digest, and the two forms of the reference implementation, which
//! DataSketches reads too.
//!
//! ```text
//! words u8 | version u8 | family u8 | k u16 | flags u8 | 2 bytes
//!
//! empty       nothing more
//! one value   the value
//! otherwise   centroids u32 | buffered u32 | minimum | maximum | (mean, weight) … | buffered values
//! ```
//!
//! Values are `f64` and weights `u64`, or else `f32` and `u32`. Only one of the two fits the length.
//! The reference forms are big-endian:
//!
//! ```text
//! 1 u32 | minimum f64 | maximum f64 | k f64 | centroids u32 | (weight f64, mean f64) …
//! 2 u32 | minimum f64 | maximum f64 | k f32 | 4 bytes | centroids u16 | (weight f32, mean f32) …
//! ```

use super::convert::{fenced, mark_spread};
use super::nodes::{Centroid, MAX_WEIGHT, Nodes, real, sort_by_mean};
use super::{Digest, TDigest, error};
use crate::exchange::{Family, Fields};
use crate::{Error, Result, ValueType, budget};

const VERSION: u8 = 1;
const FAMILY: u8 = 20;
const EMPTY: u8 = 1;
const ONE_VALUE: u8 = 1 << 1;
const LEAST_K: usize = 10;
/// Java makes room for little over 2k centroids, and reads k as a signed number.
const MOST_CENTROIDS: usize = 2 * i16::MAX as usize;
/// The highest compression whose centroids are within that.
const MOST_COMPRESSION: u32 = 18_000;

impl TDigest {
    /// The image of a t-digest of doubles in Apache DataSketches.
    /// [`Sketch::from_datasketches`](crate::Sketch::from_datasketches) reads it.
    ///
    /// The count, minimum and maximum stay exact. No centroids are joined, up to a compression of
    /// 18,000. An image has no place for an error that came with an import.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn to_datasketches(&self) -> Result<Vec<u8>> {
        if self.compression() > MOST_COMPRESSION {
            let mut coarser = Self::blank(MOST_COMPRESSION);
            return coarser.merge(self).and_then(|()| coarser.to_datasketches());
        }
        let (min, max) = self.parts().1.range();
        let mut centroids = fenced(self.distribution().centroids(), MOST_CENTROIDS - 2)?;
        // A merge in DataSketches takes the extremes from the outer centroids.
        for extreme in [max, min] {
            end_with(&mut centroids, extreme)?;
            centroids.reverse();
        }
        let k = centroids.len().div_ceil(2).max(self.compression() as usize).max(LEAST_K) as u16;
        let ([k_low, k_high], len) = (k.to_le_bytes(), self.len());
        let (words, flags) = [(1, EMPTY), (1, ONE_VALUE), (2, 0)][len.min(2) as usize];
        let mut image = budget::vec_with_capacity(32 + size_of_val(&*centroids))?;
        image.extend([words, VERSION, FAMILY, k_low, k_high, flags, 0, 0]);
        match len {
            0 => {}
            1 => image.extend(min.to_le_bytes()),
            _ => {
                image.extend((centroids.len() as u64).to_le_bytes());
                image.extend(bytemuck::cast_slice::<_, u8>(&[min, max]));
                image.extend(bytemuck::cast_slice::<_, u8>(&centroids));
            }
        }
        Ok(image)
    }
}

/// Makes one value of the last centroid a centroid itself, at `extreme`.
fn end_with(centroids: &mut Vec<Centroid>, extreme: f64) -> Result<()> {
    let Some(last) = centroids.pop() else { return Ok(()) };
    budget::reserve(centroids, 2)?;
    centroids.extend((last.weight() > 1).then(|| last.less(1)));
    centroids.push(Centroid::new(extreme, 1));
    Ok(())
}

/// A digest whose compression is the image's k.
pub(crate) fn read(image: &[u8], values: Option<ValueType>) -> Result<TDigest> {
    let mut fields = Fields::new(Family::TDigest, image);
    if image.starts_with(&[0]) {
        return read_reference(&mut fields);
    }
    let [words, version, _, k_low, k_high, flags, _, _] = fields.array()?;
    fields.require_version(version, VERSION)?;
    let k = u16::from_le_bytes([k_low, k_high]).into();
    fields.require(k > 0 && words == if flags & (EMPTY | ONE_VALUE) == 0 { 2 } else { 1 })?;
    if flags & EMPTY != 0 {
        return fields.require_remaining(0).map(|()| TDigest::blank(k));
    }
    if flags & ONE_VALUE != 0 {
        let value = fields.number(value_type(&fields, 1, values)?)?;
        return digest_of(&fields, k, (value, value), Vec::new(), &[value]);
    }
    let (merged, buffered) = (u64::from(fields.u32()?), u64::from(fields.u32()?));
    let of = value_type(&fields, 2 + 2 * merged + buffered, values)?;
    let range = (fields.number(of)?, fields.number(of)?);
    let mut centroids = budget::vec_with_capacity(merged as usize)?;
    for _ in 0..merged {
        let mean = fields.number(of)?;
        let weight = if of == ValueType::Float { fields.u32()?.into() } else { fields.u64()? };
        fields.require(weight <= MAX_WEIGHT)?;
        centroids.push(Centroid::new(mean, weight));
    }
    let mut buffer = budget::vec_with_capacity(buffered as usize)?;
    for _ in 0..buffered {
        buffer.push(fields.number(of)?);
    }
    digest_of(&fields, k, range, centroids, &buffer)
}

/// The type of which so many values are what remains.
fn value_type(fields: &Fields<'_>, count: u64, stated: Option<ValueType>) -> Result<ValueType> {
    let fits = |it: &ValueType| it.width().map(|it| it * count) == Some(fields.remaining());
    let found = [ValueType::Float, ValueType::Double].into_iter().find(fits);
    match (found.ok_or_else(|| fields.wrong_length())?, stated) {
        (found, Some(stated)) if stated != found => Err(Error::invalid(format!(
            "the values of the {} are {found}, and not {stated}",
            Family::TDigest
        ))),
        (found, _) => Ok(found),
    }
}

fn read_reference(fields: &mut Fields<'_>) -> Result<TDigest> {
    let is_small = u32::from_be_bytes(fields.array()?) == 2;
    let number = |fields: &mut Fields<'_>, is_small| match is_small {
        true => fields.array().map(|it| f32::from_be_bytes(it).into()),
        false => fields.array().map(f64::from_be_bytes),
    };
    let (range, k) = ((number(fields, false)?, number(fields, false)?), number(fields, is_small)?);
    fields.require((1.0..=u32::MAX.into()).contains(&k))?;
    let count: u64 = match is_small {
        true => {
            fields.array().map(|[_, _, _, _, high, low]| u16::from_be_bytes([high, low]))?.into()
        }
        false => u32::from_be_bytes(fields.array()?).into(),
    };
    fields.require_remaining(count * if is_small { 8 } else { 16 })?;
    let mut centroids = budget::vec_with_capacity(count as usize)?;
    for _ in 0..count {
        let (weight, mean) = (number(fields, is_small)?, number(fields, is_small)?);
        fields.require((1.0..real(MAX_WEIGHT)).contains(&weight) && weight.fract() == 0.0)?;
        centroids.push(Centroid::new(mean, weight as u64));
    }
    digest_of(fields, k as u32, range, centroids, &[])
}

fn digest_of(
    fields: &Fields<'_>,
    compression: u32,
    (min, max): (f64, f64),
    mut centroids: Vec<Centroid>,
    buffer: &[f64],
) -> Result<TDigest> {
    // Adding 0 turns -0 into 0, which is the only zero of the native layout.
    let (min, max) = (min + 0.0, max + 0.0);
    // A mean that was kept as a float may have been rounded past an extreme.
    let rounded = f64::from((min as f32).next_down())..=f64::from((max as f32).next_up());
    for centroid in &mut centroids {
        fields.require(min <= max && rounded.contains(&centroid.mean))?;
        *centroid = Centroid::new(centroid.mean.clamp(min, max) + 0.0, centroid.weight());
    }
    fields.require(buffer.iter().all(|value| value.is_finite() && (min..=max).contains(value)))?;
    sort_by_mean(&mut centroids);
    mark_spread(&mut centroids, min, max);
    sort_by_mean(&mut centroids);
    let nodes = match centroids.is_empty() {
        true => Nodes::empty(),
        false => Nodes::of_centroids(centroids, (min, max)).map_err(|_| fields.damaged())?,
    };
    // A merge cuts heavy centroids into parts, after which they no longer show this error.
    let inherited = error::of(&nodes.centroids, Centroid::is_spread) * real(nodes.weight());
    let mut digest = TDigest::of_nodes(compression, nodes).inheriting(inherited);
    digest.insert_many(buffer).map(|()| digest)
}
