//! What an item is, and the forms in which a batch can come.
//!
//! An item is bytes, and the same thing has the same bytes by every way in. Text is its UTF-8. An
//! integer is its decimal text, so the id 42 here, in a CSV cell and in a Redis command is one item.
//! A null is no item: `flatten` an iterator of options. Floats, dates and times have no one agreed
//! text, so format them yourself.
//!
//! | You have | Write |
//! |---|---|
//! | A slice or a vector | `insert_many(&items)` |
//! | An iterator | `insert_iter(items)` |
//! | Integers | `insert_iter(`[`integers`]`(&ids))`, or for one `insert(`[`Decimal`]`::from(id))` |
//! | Several columns | [`join`] each row's cells |
//! | One buffer with offsets, as in Arrow | `insert_iter(`[`packed`]`(buffer, &offsets)?)` |
//!
//! ```
//! use nigh::items::{integers, packed};
//!
//! let mut seen = nigh::Bloom::new(1000, 0.001)?;
//! seen.insert_iter(integers(&[42u64, 7]));
//! seen.insert_iter("ada,ben".split(','));
//! assert_eq!(seen.contains_iter(packed(b"42adacai", &[0, 2, 5, 8])?), [true, true, false]);
//! # Ok::<(), nigh::Error>(())
//! ```

mod compound;
pub(crate) mod decimal;

pub use self::compound::{join, split};
pub use self::decimal::Decimal;
use crate::{Error, Result};

/// Integers of up to 64 bits, or references to them, as items. It allocates nothing.
pub fn integers<I>(numbers: I) -> impl Iterator<Item = Decimal>
where
    I: IntoIterator<Item: Into<Decimal>>,
{
    numbers.into_iter().map(
        #[inline(always)]
        |number| number.into(),
    )
}

/// The item of a UUID that is kept as 16 bytes: its usual text, in lower case.
pub fn uuid(bytes: &[u8; 16]) -> [u8; 36] {
    const PLACES: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    let (mut text, digit) = ([b'-'; 36], |value: u8| b"0123456789abcdef"[usize::from(value)]);
    for (place, byte) in PLACES.into_iter().zip(bytes) {
        (text[place], text[place + 1]) = (digit(byte >> 4), digit(byte & 15));
    }
    text
}

/// The items of one buffer: item `i` is `buffer[offsets[i]..offsets[i + 1]]`. The offsets may be of
/// any integer type, and need not start at 0.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an offset is negative, below the one
/// before it or past the end of the buffer. All are checked first, so a sketch gets no item then.
pub fn packed<'a, O: Copy + TryInto<usize>>(
    buffer: &'a (impl AsRef<[u8]> + ?Sized),
    offsets: &'a [O],
) -> Result<impl ExactSizeIterator<Item = &'a [u8]> + Clone> {
    let (buffer, position) = (buffer.as_ref(), |offset: O| offset.try_into().unwrap_or(usize::MAX));
    let mut previous = 0;
    for (index, offset) in offsets.iter().enumerate() {
        if !(previous..=buffer.len()).contains(&position(*offset)) {
            let len = buffer.len();
            let message = format!("offset {index} must be from {previous} to the buffer's {len}");
            return Err(Error::invalid(message));
        }
        previous = position(*offset);
    }
    Ok(offsets.windows(2).map(move |ends| &buffer[position(ends[0])..position(ends[1])]))
}
