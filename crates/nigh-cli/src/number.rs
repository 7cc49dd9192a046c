//! Numbers as people write them. A comma is never guessed at: 1,234 has two readings.

use bumpalo::Bump;

use crate::message::quoted;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The decimal mark and the thousands separator.
    fn marks(self) -> (char, char) {
        match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        }
    }
}

/// A finite number.
#[inline]
pub(crate) fn real(text: &[u8], decimal: Option<Decimal>) -> Result<f64, String> {
    if decimal != Some(Decimal::Comma)
        && let Ok(number) = fast_float2::parse::<f64, _>(text)
        && number.is_finite()
    {
        return Ok(number);
    }
    respelled_real(text, decimal).ok_or_else(|| refusal(text))
}

/// The same, without saying why not.
pub(crate) fn respelled_real(text: &[u8], decimal: Option<Decimal>) -> Option<f64> {
    let number = fast_float2::parse::<f64, _>(respelled(text, decimal)?).ok()?;
    number.is_finite().then_some(number)
}

#[cold]
fn refusal(text: &[u8]) -> String {
    let read = |decimal| respelled_real(text, decimal);
    let advice = match (read(Some(Decimal::Comma)), read(Some(Decimal::Point))) {
        (Some(comma), Some(point)) => {
            format!(": --decimal comma reads it as {comma}, and --decimal point as {point}")
        }
        (Some(comma), None) => format!(": --decimal comma reads it as {comma}"),
        (None, Some(point)) => format!(": --decimal point reads it as {point}"),
        (None, None) if text.iter().any(|byte| b",;\t{".contains(byte)) => {
            ": if it is a whole row, pick a column with -c".to_owned()
        }
        (None, None) => String::new(),
    };
    format!("{} is not a number{advice}", quoted(text))
}

/// The number as one from 0 to 2^64 - 1, if it is written with digits alone.
#[inline]
pub(crate) fn whole(text: &[u8], decimal: Option<Decimal>) -> Option<u64> {
    let digits = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    digits.or_else(|| respelled(text, decimal)?.parse().ok())
}

/// The whole number that `number` is, but for the rounding of the arithmetic that gave it.
pub(crate) fn as_whole(number: f64) -> Option<u64> {
    let is_whole = (number - number.round()).abs() <= 2.0 * f64::EPSILON * number;
    (number >= 0.0 && is_whole && !nigh::WideIntegers::may_be_rounded(number))
        .then_some(number.round() as u64)
}

/// Whether it is a number under either decimal mark.
pub(crate) fn is_number(text: &[u8]) -> bool {
    [Decimal::Point, Decimal::Comma]
        .into_iter()
        .any(|mark| respelled_real(text, Some(mark)).is_some())
}

/// Whether, like 1.234, it is also a whole number where the decimal mark is a comma.
pub(crate) fn may_group_by_points(text: &[u8]) -> bool {
    text.contains(&b'.') && !text.contains(&b',') && real(text, Some(Decimal::Comma)).is_ok()
}

/// The number with a decimal point and no thousands separators, if those stand where they should.
fn respelled(text: &[u8], decimal: Option<Decimal>) -> Option<String> {
    let text = str::from_utf8(text).ok()?.trim().replace('\u{2212}', "-");
    let (mark, thousands) = decimal.map_or(('.', ' '), Decimal::marks);
    let (integer, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let separates = |c| c == thousands || matches!(c, ' ' | '\u{A0}' | '\u{202F}' | '\'' | '’');
    let mut groups = integer.split(separates);
    let mut plain = groups.next()?.to_owned();
    let lead = plain.trim_start_matches(['-', '+']);
    let may_lead = (1..=3).contains(&lead.len()) && !lead.starts_with('0');
    for group in groups {
        if !may_lead || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    Some(plain + &fraction.replacen(mark, ".", 1))
}

/// Reads `0.01`, `1e-2` or `1%`.
pub(crate) fn share(text: &str) -> Option<f64> {
    match text.trim().strip_suffix('%') {
        // Dividing would turn 99.9% into 0.9990000000000001.
        Some(percent) => format!("{}e-2", percent.trim()).parse().ok(),
        None => text.trim().parse().ok(),
    }
}

pub(crate) fn quantile(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().strip_prefix(['p', 'P']).map(|number| format!("{number}%"));
    let quantile = share(percent.as_deref().unwrap_or(text)).filter(|q| (0.0..=1.0).contains(q));
    quantile.ok_or("expected a quantile from 0 to 1, such as 0.99, 99% or p99")
}

/// A number of JSON or Arrow always has a point. This is how `--decimal comma` expects it.
pub(crate) fn with_comma<'a>(number: &'a [u8], arena: &'a Bump) -> &'a [u8] {
    let Some(point) = memchr::memchr(b'.', number) else { return number };
    let copy = arena.alloc_slice_copy(number);
    copy[point] = b',';
    copy
}
