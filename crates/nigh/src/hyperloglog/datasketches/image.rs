//! Apache DataSketches' image of an HLL sketch. It has no checksum, and tells no seed.
//!
//! ```text
//! words u8 | version u8 | family u8 | lg_k u8 | lg of the table u8 | flags u8 | n u8 | width, mode u8
//!
//! list        2 words   n entries
//! set         3 words   count u32, the entries
//! registers   10 words  running estimate f64, two sums of 2^-rank f64, registers at rank n u32,
//!                       exceptions u32, the registers of 4, 6 or 8 bits, an entry for each exception
//! ```
//!
//! A word has four bytes, and numbers are little-endian. An entry is a word with a rank in its top six
//! bits and a register below. A compact image has only the entries, and an updatable one the whole table
//! that holds them, with zeros between. Four-bit registers count from n, and 15 marks an exception.

use super::estimate::{histogram, of_histogram};
use super::{Form, HIGHEST_RANK, HyperLogLog, LIST_LIMIT, PRECISIONS};
use crate::cells::Cells;
use crate::error::require_valid;
use crate::hyperloglog::coupons::Coupons;
use crate::{Error, ErrorDetail, ErrorKind, ItemRule, Result};

const VERSION: u8 = 1;
const FAMILY: u8 = 7;

const EMPTY: u8 = 1 << 2;
const COMPACT: u8 = 1 << 3;
/// Tells a reader to estimate from the registers, and not to trust the running estimate.
const OUT_OF_ORDER: u8 = 1 << 4;

/// Each mode's words and number.
const LIST: (u8, u8) = (2, 0);
const SET: (u8, u8) = (3, 1);
const REGISTERS: (u8, u8) = (10, 2);

const FOUR_BITS: u8 = 0;
const SIX_BITS: u8 = 1;
const EIGHT_BITS: u8 = 2;
const EXCEPTION: u8 = 15;

const LIST_SLOTS: usize = 8;
const LEAST_SET_SLOTS: usize = 32;

const DAMAGED: &str = "the DataSketches image is damaged";
const WRONG_LENGTH: &str = "the DataSketches image is cut off, or has bytes after it";

impl HyperLogLog {
    /// The compact image of an HLL_8 sketch, which is the width that Spark writes. Its estimate in
    /// DataSketches is that of a union there, which rests on the registers alone.
    pub fn to_datasketches(&self) -> Vec<u8> {
        match &self.form {
            Form::Sparse(coupons) => self.image_of_coupons(coupons),
            Form::Dense(cells) => self.image_of_registers(cells),
        }
    }

    fn header(&self, (words, mode): (u8, u8), slots: usize, flags: u8, n: usize) -> Vec<u8> {
        let (table, mode) = (slots.ilog2() as u8, EIGHT_BITS << 2 | mode);
        vec![words, VERSION, FAMILY, self.precision, table, COMPACT | flags, n as u8, mode]
    }

    fn image_of_coupons(&self, coupons: &Coupons) -> Vec<u8> {
        let mut entries = Vec::from_iter(coupons.iter().map(|coupon| coupon.rotate_right(6)));
        entries.sort_unstable();
        let mut image = match entries.len() {
            0 => self.header(LIST, LIST_SLOTS, EMPTY, 0),
            count @ ..=LIST_LIMIT => self.header(LIST, LIST_SLOTS, 0, count),
            count => {
                let slots = (count * 4).div_ceil(3).next_power_of_two().max(LEAST_SET_SLOTS);
                [self.header(SET, slots, 0, 0), (count as u32).to_le_bytes().into()].concat()
            }
        };
        image.extend(bytemuck::cast_slice::<_, u8>(&entries));
        image
    }

    /// An HLL_8 sketch counts from rank 0 whatever its lowest, and sums the ranks from 32 on apart.
    fn image_of_registers(&self, ranks: &[u8]) -> Vec<u8> {
        let histogram = histogram(ranks);
        let share = |rank: usize| f64::from(histogram[rank]) / (1u64 << rank) as f64;
        let [low, high] = [0..32, 32..64].map(|ranks| ranks.map(share).sum::<f64>());
        let mut image = self.header(REGISTERS, 1, OUT_OF_ORDER, 0);
        image.extend(
            [of_histogram(histogram, self.precision), low, high].map(f64::to_le_bytes).concat(),
        );
        image.extend([histogram[0], 0].map(u32::to_le_bytes).concat());
        image.extend(ranks);
        image
    }

    /// Reads DataSketches' image of an HLL sketch, in any mode and width, compact or updatable. An image
    /// does not tell its [`ItemRule`]: state that with [`with_items`](Self::with_items).
    ///
    /// # Errors
    ///
    /// [`UnsupportedVersion`](ErrorKind::UnsupportedVersion) for a serial version other than 1,
    /// [`Corrupt`](ErrorKind::Corrupt) for another family or for damage that shows without a checksum, and
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if the memory is refused.
    pub fn from_datasketches(image: &[u8]) -> Result<Self> {
        let (header, rest) = image.split_first_chunk::<8>().ok_or_else(Error::cut_off)?;
        let [words, version, family, precision, table, flags, n, mode] = *header;
        require_valid(family == FAMILY, "the bytes are not an HLL sketch from DataSketches")?;
        if version != VERSION {
            let message = format!("the DataSketches image has serial version {version}, and not 1");
            let error = Error::new(ErrorKind::UnsupportedVersion, message);
            return Err(error.with(ErrorDetail::Version(version)));
        }
        let width = mode >> 2;
        require_valid(PRECISIONS.contains(&precision) && width <= EIGHT_BITS, DAMAGED)?;
        let table = Table { lg_slots: table, is_compact: flags & COMPACT != 0 };
        let mut sketch = Self::empty(precision, ItemRule::Unknown);
        match (words, mode & 3) {
            LIST => sketch.read_coupons(table.entries(rest, n.into(), LIST_SLOTS)?),
            SET => {
                let (count, rest) = rest.split_first_chunk().ok_or_else(Error::cut_off)?;
                let count = u32::from_le_bytes(*count) as usize;
                sketch.read_coupons(table.entries(rest, count, LEAST_SET_SLOTS)?)
            }
            REGISTERS => sketch.read_registers(rest, width, n, table),
            _ => Err(Error::corrupt(DAMAGED)),
        }?;
        require_valid(flags & EMPTY == 0 || sketch.is_empty(), DAMAGED).map(|()| sketch)
    }

    fn read_coupons(&mut self, mut entries: impl Iterator<Item = u32>) -> Result<()> {
        entries.try_for_each(|entry| self.insert_coupon(entry.rotate_left(6)).map(drop))
    }

    /// The running estimate and the sums are left, since the registers tell all that a merge keeps.
    fn read_registers(&mut self, rest: &[u8], width: u8, base: u8, table: Table) -> Result<()> {
        let (fields, rest) = rest.split_first_chunk::<32>().ok_or_else(Error::cut_off)?;
        let exceptions = u32::from_le_bytes(fields.as_chunks().0[7]) as usize;
        let len = 1usize << self.precision;
        let bytes = match width {
            FOUR_BITS => len / 2,
            SIX_BITS => len / 4 * 3 + 1,
            _ => len,
        };
        let (array, rest) = rest.split_at_checked(bytes).ok_or_else(Error::cut_off)?;
        let exceptions = match width {
            FOUR_BITS => Some(table.entries(rest, exceptions, exception_slots(self.precision))?),
            _ => require_valid(rest.is_empty(), WRONG_LENGTH).map(|()| None)?,
        };
        let mut cells = Cells::zeroed(len as u64)?;
        match exceptions {
            Some(exceptions) => unpack_four_bits(array, base, exceptions, cells.edit().all())?,
            None if width == SIX_BITS => unpack_six_bits(array, cells.edit().all()),
            None => cells.edit().all().copy_from_slice(array),
        }
        match cells.iter().copied().fold(0, u8::max) {
            0 => {}
            1..=HIGHEST_RANK => self.form = Form::Dense(cells),
            _ => return Err(Error::corrupt(DAMAGED)),
        }
        Ok(())
    }
}

/// What a header says of the entries at the end of its image.
#[derive(Clone, Copy)]
struct Table {
    /// 0 where a table still has its first size.
    lg_slots: u8,
    is_compact: bool,
}

impl Table {
    /// The `count` entries that `bytes` must be, each with a rank.
    fn entries(
        self,
        bytes: &[u8],
        count: usize,
        first_slots: usize,
    ) -> Result<impl Iterator<Item = u32>> {
        let (words, odd_bytes) = bytes.as_chunks();
        let is_whole = match self.is_compact {
            true => words.len() == count,
            false if count == 0 || self.lg_slots == 0 => words.len() == first_slots,
            false => Some(words.len()) == 1usize.checked_shl(self.lg_slots.into()),
        };
        require_valid(is_whole && odd_bytes.is_empty(), WRONG_LENGTH)?;
        let entries =
            words.iter().map(|word| u32::from_le_bytes(*word)).filter(|entry| *entry != 0);
        let are_sound = entries.clone().count() == count && entries.clone().all(|it| it >> 26 > 0);
        require_valid(are_sound, DAMAGED).map(|()| entries)
    }
}

/// The first size of the table of exceptions.
fn exception_slots(precision: u8) -> usize {
    1 << match precision {
        ..=6 => 2,
        7..=9 => 3,
        10..=11 => 4,
        12..=13 => 5,
        _ => precision - 8,
    }
}

fn unpack_six_bits(array: &[u8], ranks: &mut [u8]) {
    for (&[a, b, c], ranks) in array.as_chunks().0.iter().zip(ranks.as_chunks_mut().0) {
        *ranks = [0, 6, 12, 18].map(|shift| (u32::from_le_bytes([a, b, c, 0]) >> shift) as u8 & 63);
    }
}

fn unpack_four_bits(
    array: &[u8],
    base: u8,
    exceptions: impl Iterator<Item = u32>,
    ranks: &mut [u8],
) -> Result<()> {
    /// No rank, so that a mark without its exception is refused with the impossible ranks.
    const AWAITED: u8 = u8::MAX;
    require_valid(base <= HIGHEST_RANK, DAMAGED)?;
    for (byte, ranks) in array.iter().zip(ranks.as_chunks_mut().0) {
        *ranks = [byte & 15, byte >> 4].map(|it| if it == EXCEPTION { AWAITED } else { base + it });
    }
    for entry in exceptions {
        let (register, rank) = (entry as usize & (ranks.len() - 1), (entry >> 26) as u8);
        require_valid(ranks[register] == AWAITED && rank >= base + EXCEPTION, DAMAGED)?;
        ranks[register] = rank;
    }
    Ok(())
}
