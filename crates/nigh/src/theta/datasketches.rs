//! Apache DataSketches' image of a compact Theta sketch. It has no checksum.
//!
//! ```text
//! words u8 | version u8 | family u8 | 2 bytes | flags u8 | seed hash u16
//!
//! version 3   1 word    nothing if empty, and otherwise one hash
//!             2 words   count u32, 4 bytes, the hashes
//!             3 words   count u32, 4 bytes, threshold u64, the hashes
//! version 4   the 2 bytes are the bits of a gap and the bytes of the count
//!             the threshold if there are 2 words, the count, the gaps between the sorted hashes
//! ```
//!
//! Numbers are little-endian, but gaps are packed with the most significant bit first.

use super::sizing::{MAX_ENTRIES, sizes};
use super::{DEFAULT_ENTRIES, EVERYTHING, Theta, capacity};
use crate::error::require_valid;
use crate::hash::Murmur3;
use crate::{Error, ErrorDetail, ErrorKind, ItemRule, Result, budget};

const PLAIN: u8 = 3;
const COMPRESSED: u8 = 4;

const UPDATABLE_FAMILIES: [u8; 3] = [1, 2, 4];
const COMPACT_FAMILY: u8 = 3;

const BIG_ENDIAN: u8 = 1;
const READ_ONLY: u8 = 1 << 1;
const EMPTY: u8 = 1 << 2;
const COMPACT: u8 = 1 << 3;
const ORDERED: u8 = 1 << 4;

const DAMAGED: &str = "the DataSketches image is damaged";

impl Theta {
    /// The image that Apache DataSketches calls an ordered compact sketch, for its default seed.
    /// Druid, Pinot, Spark and Iceberg take it.
    ///
    /// The same items give the same sketch in both, if its [`ItemRule`] is the one that they use. These
    /// are the bytes that DataSketches' C++ and Python libraries write. Java's reads them all, but its own
    /// header differs for no item and for one.
    ///
    /// ```
    /// use nigh::{ItemRule, Theta};
    ///
    /// let mut sketch = Theta::default();
    /// sketch.insert("ada")?;
    /// let copy = Theta::from_datasketches(&sketch.to_datasketches())?;
    /// assert_eq!(copy.with_items(ItemRule::Text)?, sketch);
    /// # Ok::<(), nigh::Error>(())
    /// ```
    pub fn to_datasketches(&self) -> Vec<u8> {
        let hashes = self.sample.sorted();
        let words = if self.threshold < EVERYTHING { 3 } else { 1 + u8::from(hashes.len() > 1) };
        let flags = READ_ONLY | COMPACT | ORDERED | if self.is_empty() { EMPTY } else { 0 };
        let mut image = vec![words, PLAIN, COMPACT_FAMILY, 0, 0, flags];
        image.extend(Murmur3::seed_hash().to_le_bytes());
        let preamble = [hashes.len() as u64, self.threshold];
        image.extend(bytemuck::cast_slice::<_, u8>(&preamble[..usize::from(words) - 1]));
        image.extend(bytemuck::cast_slice::<_, u8>(&hashes));
        image
    }

    /// Reads DataSketches' image of a compact sketch, ordered or not, plain or compressed. An image
    /// does not tell its entries: the sketch gets the default, or the least that hold the sample. Nor does
    /// it tell its [`ItemRule`]: state that with [`with_items`](Self::with_items).
    ///
    /// # Errors
    ///
    /// [`Mismatch`](ErrorKind::Mismatch) for a seed other than 9001 or a sketch that is not compact,
    /// [`UnsupportedVersion`](ErrorKind::UnsupportedVersion) for a serial version other than 3 and 4,
    /// [`Corrupt`](ErrorKind::Corrupt) for damage that shows without a checksum,
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for more than 7,864,320 hashes, and
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn from_datasketches(image: &[u8]) -> Result<Self> {
        let (header, mut rest) = image.split_first_chunk::<8>().ok_or_else(Error::cut_off)?;
        let [words, version, _, gap_bits, count_bytes, flags, ..] = *header;
        require_ours(header)?;
        let is_empty = flags & EMPTY != 0;
        let (count, threshold) = match (version, words) {
            (PLAIN, 1) => (u64::from(!is_empty), EVERYTHING),
            (PLAIN, 2) => (number(&mut rest, 8)? & u64::from(u32::MAX), EVERYTHING),
            (PLAIN, 3) => (number(&mut rest, 8)? & u64::from(u32::MAX), number(&mut rest, 8)?),
            (COMPRESSED, 1 | 2) if count_bytes <= 4 && (1..64).contains(&gap_bits) => {
                let threshold = if words == 2 { number(&mut rest, 8)? } else { EVERYTHING };
                (number(&mut rest, count_bytes.into())?, threshold)
            }
            _ => return Err(Error::corrupt(DAMAGED)),
        };
        let bits = if version == PLAIN { 64 } else { gap_bits.into() };
        require_valid(
            rest.len() as u64 == (count * u64::from(bits)).div_ceil(8),
            "the DataSketches image is cut off, or has bytes after it",
        )?;
        let mut sketch = Self { rule: ItemRule::Unknown, ..Self::blank(entries_holding(count)?) };
        let mut hashes = budget::vec_with_capacity(count as usize)?;
        match version {
            PLAIN => hashes.extend(rest.as_chunks().0.iter().copied().map(u64::from_le_bytes)),
            _ => hashes.extend(unpacked(rest, bits).take(count as usize)),
        }
        if flags & ORDERED == 0 {
            hashes.sort_unstable();
        }
        let is_valid = (1..=EVERYTHING).contains(&threshold)
            && !(is_empty && count > 0)
            && [0].iter().chain(&hashes).chain([&threshold]).is_sorted_by(|a, b| a < b);
        require_valid(is_valid, DAMAGED)?;
        sketch.replace(if is_empty { EVERYTHING } else { threshold }, &hashes).map(|()| sketch)
    }
}

fn require_ours(header: &[u8; 8]) -> Result<()> {
    let [_, version, family, _, _, flags, seed_low, seed_high] = *header;
    if UPDATABLE_FAMILIES.contains(&family) && version <= COMPRESSED {
        let message =
            "the DataSketches sketch is not compact: serialize the result of its compact()";
        return Err(Error::new(ErrorKind::Mismatch, message));
    }
    require_valid(
        family == COMPACT_FAMILY && flags & BIG_ENDIAN == 0,
        "the bytes are not a compact Theta sketch from DataSketches",
    )?;
    if version != PLAIN && version != COMPRESSED {
        let message =
            format!("the DataSketches image has serial version {version}, and not 3 or 4");
        let error = Error::new(ErrorKind::UnsupportedVersion, message);
        return Err(error.with(ErrorDetail::Version(version)));
    }
    // An empty image may leave its seed out.
    if flags & EMPTY == 0 && u16::from_le_bytes([seed_low, seed_high]) != Murmur3::seed_hash() {
        let message = format!(
            "the DataSketches sketch was made with another seed than the default, {}",
            Murmur3::SEED
        );
        return Err(Error::new(ErrorKind::Mismatch, message));
    }
    Ok(())
}

fn entries_holding(count: u64) -> Result<u32> {
    let holds = |entries: &u32| *entries >= DEFAULT_ENTRIES && capacity(*entries) as u64 >= count;
    sizes().find(holds).ok_or_else(|| {
        let most = capacity(MAX_ENTRIES);
        Error::invalid(format!("a Theta sketch holds at most {most} hashes, and not {count}"))
    })
}

fn number(rest: &mut &[u8], bytes: usize) -> Result<u64> {
    let bytes = rest.split_off(..bytes).ok_or_else(Error::cut_off)?;
    Ok(bytes.iter().rfold(0, |high, low| high << 8 | u64::from(*low)))
}

/// The running sums of gaps of so many `bits`.
fn unpacked(packed: &[u8], bits: u32) -> impl Iterator<Item = u64> {
    let (mut bytes, mut pending, mut pending_bits, mut sum) = (packed.iter(), 0u128, 0, 0u64);
    std::iter::from_fn(move || {
        while pending_bits < bits {
            (pending, pending_bits) = (pending << 8 | u128::from(*bytes.next()?), pending_bits + 8);
        }
        pending_bits -= bits;
        sum = sum.saturating_add((pending >> pending_bits) as u64 & ((1 << bits) - 1));
        Some(sum)
    })
}
