//! Apache DataSketches hashes an integer as eight bytes, where nigh hashes its text. A sketch that is
//! exchanged with it therefore keeps which of the two its items are.

use std::fmt;
use std::str::FromStr;

use super::Decimal;
use crate::error::require_same;
use crate::{Error, ErrorDetail, Result};

const UNSTATED: &str = "a DataSketches image does not tell how its items were hashed: import it with \
                        the option `items`, as text or integers";
/// The most of a refused item that its error shows.
const SHOWN_BYTES: usize = 40;

/// What the items of a [`Theta`](crate::Theta) or a
/// [`datasketches::HyperLogLog`](crate::datasketches::HyperLogLog) are. Sketches combine only if they
/// have the same rule.
///
/// ```
/// use nigh::{ItemRule, Theta, items};
///
/// let mut ids = Theta::default().with_items(ItemRule::Integers)?;
/// ids.insert_iter(items::integers([7, 8]))?;
/// assert!(!ids.insert("7")? && ids.insert("seven").is_err());
/// assert!(ids.merge(&Theta::default()).is_err());
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ItemRule {
    /// An item is its bytes, as DataSketches hashes a string. An empty item is ignored.
    #[default]
    Text,
    /// An item is an integer from -2^63 to 2^64 - 1, or its digits with an optional sign. It is hashed
    /// as eight little-endian bytes, as DataSketches hashes a `long`, so 2^64 - 1 is the same item as -1.
    /// Any other item is refused.
    Integers,
    /// That of an image, which does not tell. The sketch counts and combines, but takes no items.
    Unknown,
}

impl ItemRule {
    /// The rules that a user can choose.
    pub const CHOICES: &'static [Self] = &[Self::Text, Self::Integers];

    /// `text`, `integers` or `unknown`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Integers => "integers",
            Self::Unknown => "unknown",
        }
    }

    /// Tells beforehand whether a sketch of this rule takes the item, for a reader that skips or locates
    /// bad rows.
    ///
    /// # Errors
    ///
    /// The [`InvalidArgument`](crate::ErrorKind::InvalidArgument) that the sketch would give.
    #[inline]
    pub fn check(self, item: &[u8]) -> Result<()> {
        match self {
            Self::Integers if integer_bits(&item).is_none() => Err(not_an_integer(item)),
            _ => self.require_known(),
        }
    }

    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Text => 0,
            Self::Integers => 1,
            Self::Unknown => 2,
        }
    }

    pub(crate) fn of_code(code: u8) -> Result<Self> {
        let rule =
            [Self::Text, Self::Integers, Self::Unknown].into_iter().find(|it| it.code() == code);
        rule.ok_or_else(|| Error::corrupt("a sketch has an impossible rule for its items"))
    }

    #[inline]
    pub(crate) fn require_known(self) -> Result<()> {
        match self {
            Self::Text | Self::Integers => Ok(()),
            Self::Unknown => {
                Err(Error::invalid(format!("the sketch takes no items, since {UNSTATED}"))
                    .with(ErrorDetail::UnknownItemRule))
            }
        }
    }

    #[inline]
    pub(crate) fn require_same(self, other: Self) -> Result<()> {
        require_same("items", self, other).map_err(|error| {
            let difference = error.to_string();
            match [self, other].contains(&Self::Unknown) {
                true => (error.with(ErrorDetail::UnknownItemRule))
                    .reworded(format!("{difference}, since {UNSTATED}")),
                false => error.reworded(format!("{difference}, which are hashed differently")),
            }
        })
    }

    /// `stated`, if a sketch of this rule may take it instead.
    pub(crate) fn restated(self, stated: Self, is_empty: bool) -> Result<Self> {
        if is_empty || self == Self::Unknown {
            return Ok(stated);
        }
        require_same("items", stated, self).map(|()| stated).map_err(|error| {
            error.reworded(format!("the sketch's items are {self}, and cannot become {stated}"))
        })
    }
}

impl fmt::Display for ItemRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// From the [`name`](ItemRule::name) of one of the [`CHOICES`](ItemRule::CHOICES), in any letter case.
impl FromStr for ItemRule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = Self::CHOICES.iter().find(|rule| rule.name().eq_ignore_ascii_case(name));
        let refusal =
            || Error::invalid(format!("the items are text or integers, and not {name:?}"));
        named.copied().ok_or_else(refusal)
    }
}

/// The 64 bits of the integer that an item is or spells.
#[inline(always)]
pub(crate) fn integer_bits<T: AsRef<[u8]>>(item: &T) -> Option<u64> {
    let (magnitude, is_negative) = match Decimal::of_item(item) {
        Some(number) => (number.magnitude(), number.is_negative()),
        None => match item.as_ref() {
            [b'-', digits @ ..] => (magnitude(digits).filter(|it| *it <= 1 << 63)?, true),
            [b'+', digits @ ..] | digits => (magnitude(digits)?, false),
        },
    };
    Some(if is_negative { magnitude.wrapping_neg() } else { magnitude })
}

#[inline]
fn magnitude(digits: &[u8]) -> Option<u64> {
    let append = |number: u64, digit: &u8| {
        let digit = Some(digit.wrapping_sub(b'0')).filter(|digit| *digit < 10)?;
        number.checked_mul(10)?.checked_add(digit.into())
    };
    digits.iter().try_fold(0, append).filter(|_| !digits.is_empty())
}

#[cold]
pub(crate) fn not_an_integer(item: &[u8]) -> Error {
    let shown = item[..item.len().min(SHOWN_BYTES)].escape_ascii();
    let more = if item.len() > SHOWN_BYTES { "..." } else { "" };
    Error::invalid(format!(
        "the sketch's items are integers, and \"{shown}{more}\" is not one: write only digits and \
         a sign, within 64 bits"
    ))
}
