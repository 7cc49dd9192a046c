//! What an item is, and the forms in which a batch can come.
//!
//! An item is bytes, and the same thing has the same bytes wherever it is read. Text is its UTF-8. An
//! integer is its decimal text, so the id 42 here, in a CSV cell and in a Redis command is one item.
//! A null is no item: `flatten` an iterator of options. A timestamp or a duration has no one agreed
//! text, so format it yourself. The `nigh-arrow` crate applies all this to Arrow arrays. A sketch that is
//! exchanged with Apache DataSketches may hash integers as that does: see [`ItemRule`](crate::ItemRule).
//!
//! | You have | Write |
//! |---|---|
//! | A slice or a vector | `insert_many(&items)` |
//! | An iterator | `insert_iter(items)` |
//! | Integers | `insert_iter(`[`integers`]`(&ids))`, or for one `insert(`[`Decimal`]`::from(id))` |
//! | A boolean, a date, a UUID or a whole float | [`boolean`], [`date`], [`uuid`] or [`float`] |
//! | A decimal | Its text with all digits of its scale, such as `1.50` |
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

mod column;
mod compound;
pub(crate) mod decimal;
pub(crate) mod rule;
mod values;

pub use self::column::Integers;
pub(crate) use self::column::with_decimals;
pub use self::compound::{join, split};
pub use self::decimal::Decimal;
pub use self::values::{NULL, boolean, date, float, uuid, weight};
use crate::{Error, Result};

/// Integers of up to 64 bits, or references to them, as items. It allocates nothing, and the `_iter`
/// methods of most native sketches hash them in vector registers, without writing their text.
pub fn integers<I>(numbers: I) -> impl Iterator<Item = Decimal>
where
    I: IntoIterator<Item: Into<Decimal>>,
{
    Decimals(numbers.into_iter())
}

/// Unlike `Map`, it is sure to be inlined, and only then is a text that nobody reads left unmade.
struct Decimals<I>(I);

impl<I: Iterator<Item: Into<Decimal>>> Iterator for Decimals<I> {
    type Item = Decimal;

    #[inline(always)]
    fn next(&mut self) -> Option<Decimal> {
        Some(Decimal::of_number(self.0.next()?))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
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
