//! Reads arguments by Redis's rules.

use nigh::{ItemRule, Kind, Layout};

use crate::{Args, Failure, Outcome};

/// Whether `word` is `keyword`, in any letter case.
#[inline]
pub fn is(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

/// A canonical decimal: no plus sign, leading zero, `-0` or space.
#[inline]
pub fn integer(word: &[u8]) -> Option<i64> {
    let (negative, digits) = match word {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if !matches!(digits.first(), Some(b'1'..=b'9')) || digits.len() > 19 {
        return None;
    }
    let magnitude = digits.iter().try_fold(0u64, |sum, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'))
    })?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// A decimal number or a spelled-out infinity. NaN is refused, as is what overflows or underflows.
#[inline]
pub fn double(word: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(word).ok()?;
    if value.is_finite() && value != 0.0 {
        return Some(value);
    }
    let mut mantissa = word.iter().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let out_of_range = mantissa.any(|byte| matches!(byte, b'1'..=b'9'));
    (!value.is_nan() && !out_of_range).then_some(value)
}

/// The word after `LAYOUT`.
pub fn layout(word: &[u8]) -> Outcome<Layout> {
    let named = [Layout::Native, Layout::Redis].into_iter().find(|layout| is(word, layout.name()));
    named.ok_or("ERR the layout must be NATIVE or REDIS".into())
}

/// Takes a closing `LAYOUT NATIVE|REDIS` off `args`, unless it lies within the first `fixed` words.
pub(crate) fn split_layout(args: Args<'_>, fixed: usize) -> Outcome<(Args<'_>, Option<Layout>)> {
    match args {
        [rest @ .., keyword, name] if rest.len() >= fixed && is(keyword, "LAYOUT") => {
            Ok((rest, Some(layout(name)?)))
        }
        _ => Ok((args, None)),
    }
}

/// The word after `ITEMS`.
pub fn item_rule(word: &[u8]) -> Outcome<ItemRule> {
    let named = ItemRule::CHOICES.iter().copied().find(|rule| is(word, rule.name()));
    named.ok_or("ERR the items must be TEXT or INTEGERS".into())
}

/// Takes `LAYOUT NATIVE|DATASKETCHES` and `ITEMS TEXT|INTEGERS` from the words after a key, in any order.
/// It gives the other words, and the counter of distinct items that those two ask for.
pub(crate) fn split_counter(args: Args<'_>, kind: Kind) -> Outcome<(Vec<&[u8]>, nigh::Spec)> {
    let (mut others, mut spec) = (Vec::new(), nigh::Spec::new(kind));
    let mut words = args[2..].iter().copied();
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(Failure::SYNTAX);
        if is(word, "ITEMS") {
            spec = spec.items(item_rule(value()?)?);
        } else if is(word, "LAYOUT") {
            let (name, layouts) = (value()?, [Layout::Native, Layout::DataSketches]);
            let layout = layouts.into_iter().find(|layout| is(name, layout.name()));
            spec = spec.layout(layout.ok_or("ERR the layout must be NATIVE or DATASKETCHES")?);
        } else {
            others.push(word);
        }
    }
    Ok((others, spec))
}

/// The start of a client's word, fit to quote in an error.
pub fn quoted(word: &[u8]) -> String {
    let start = String::from_utf8_lossy(&word[..word.len().min(128)]);
    start.replace(char::is_control, " ")
}

/// A span of time. One that `is_stored`, as in a log, may have `M` for minutes.
pub(crate) fn span(word: &[u8], is_stored: bool) -> crate::Outcome<std::time::Duration> {
    let text = String::from_utf8_lossy(word);
    Ok(nigh::parse_span(&if is_stored { text.to_lowercase().into() } else { text })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_must_be_canonical() {
        for value in [0, 7, -7, i64::MAX, i64::MIN] {
            assert_eq!(integer(value.to_string().as_bytes()), Some(value));
        }
        for word in
            ["", "-", "-0", "+1", "01", "1 ", "1.0", "9223372036854775808", "99999999999999999999"]
        {
            assert_eq!(integer(word.as_bytes()), None, "{word}");
        }
    }

    #[test]
    fn doubles_must_be_in_range() {
        for (word, value) in
            [(".5", 0.5), ("+1E-2", 0.01), ("0e99", 0.0), ("-inf", f64::NEG_INFINITY)]
        {
            assert_eq!(double(word.as_bytes()), Some(value));
        }
        for word in ["", "nan", " 1", "1%", "0,5", "1e999", "1e-999"] {
            assert_eq!(double(word.as_bytes()), None, "{word}");
        }
    }
}
