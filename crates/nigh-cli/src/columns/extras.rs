//! The values that an access log's line has after the user agent.

use super::log_text::{in_quotes, word};

/// So many of them have a column.
const MOST: usize = 9;
const NUMBERED: [&str; MOST] =
    ["extra1", "extra2", "extra3", "extra4", "extra5", "extra6", "extra7", "extra8", "extra9"];

/// The names of their columns: by their places, and then by the keys of those that are written as `rt=0.5`.
pub(super) struct Extras {
    keys: Vec<Vec<u8>>,
}

impl Extras {
    /// Takes the keys from the extra values of some lines. Those that are `taken` name other columns.
    pub(super) fn new<'a>(samples: impl Iterator<Item = &'a [u8]>, taken: &[&str]) -> Self {
        let mut keys = Vec::new();
        for (key, _) in samples.flat_map(|text| values(text).take(MOST).filter_map(pair)) {
            let is_taken =
                taken.iter().chain(&NUMBERED).any(|it| it.as_bytes().eq_ignore_ascii_case(key));
            if !is_taken && !keys.iter().any(|known| known == key) {
                keys.push(key.to_vec());
            }
        }
        Self { keys }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = Vec<u8>> {
        NUMBERED.map(Vec::from).into_iter().chain(self.keys.iter().cloned())
    }

    /// That of the column at this place among the [`names`](Self::names).
    pub(super) fn value<'a>(&self, text: &'a [u8], place: usize) -> &'a [u8] {
        let value = match place.checked_sub(MOST) {
            None => values(text).nth(place),
            Some(at) => {
                values(text).filter_map(pair).find(|it| it.0 == self.keys[at]).map(|it| it.1)
            }
        };
        value.map_or(b"", plain)
    }

    /// Each with one name, which is its key if it has one.
    pub(super) fn all<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        values(text).zip(NUMBERED).map(|(value, number)| {
            let keyed = pair(value).filter(|(key, _)| self.keys.iter().any(|known| known == key));
            let (name, value) = keyed.unwrap_or((number.as_bytes(), value));
            (name, plain(value))
        })
    }
}

fn values(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let text = Some(rest.trim_ascii_start()).filter(|text| !text.is_empty())?;
        rest = after_value(text);
        Some(text[..text.len() - rest.len()].trim_ascii_end())
    })
}

/// Where nginx has tried several upstreams, one value is a list: `0.1, 0.2 : 0.3`.
fn after_value(text: &[u8]) -> &[u8] {
    if let Some((_, rest)) = in_quotes(pair(text).map_or(text, |(_, value)| value)) {
        return rest;
    }
    let (mut part, mut rest) = word(text);
    loop {
        let next = rest.strip_prefix(b": ").or(part.ends_with(b",").then_some(rest));
        match next.filter(|next| !next.starts_with(b"\"") && pair(next).is_none()) {
            Some(next) => (part, rest) = word(next),
            None => return rest,
        }
    }
}

fn pair(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let len = text.iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')?;
    (text[len] == b'=' && text[0].is_ascii_alphabetic()).then(|| (&text[..len], &text[len + 1..]))
}

/// Without its quotation marks. A dash is a null.
fn plain(value: &[u8]) -> &[u8] {
    let value = in_quotes(value).map_or(value, |(inner, _)| inner);
    if value == b"-" { b"" } else { value }
}
