//! Dotted fields of JSON Lines.

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use bumpalo::Bump;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Roles, Sink};
use crate::message::{listed, quoted};
use crate::records::{Chunk, Fault};

pub(crate) struct Json {
    paths: Roles<String>,
    /// Rows may lack a field, but one that every row lacks is a mistake.
    seen: [AtomicBool; 3],
    /// The fields of a row, to list beside such a mistake.
    example: Vec<String>,
}

impl Json {
    pub(super) fn new(paths: Roles<&str>, head: &[u8]) -> Self {
        let mut example = Vec::new();
        let mut rows = serde_json::Deserializer::from_slice(head).into_iter();
        if let Some(Ok(row)) = rows.next() {
            list_fields(&row, "", &mut example);
        }
        let paths = paths.map(|path| path.map(str::to_owned));
        Self { paths, seen: Default::default(), example }
    }

    pub(super) fn parse<'a>(
        &self,
        chunk: Chunk<'a>,
        sink: &mut impl Sink<'a>,
    ) -> Result<(), Fault> {
        let paths = self.paths.each_ref().map(Option::as_deref);
        let mut seen = [false; 3];
        for line in chunk.lines().filter(|line| !line.trim_ascii_start().is_empty()) {
            match cells(line, paths, &mut seen, chunk.arena) {
                Ok(cells) => sink.push(line, cells)?,
                Err(cause) => sink.reject(line, cause)?,
            }
        }
        for (ever, now) in self.seen.iter().zip(seen) {
            ever.fetch_or(now, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(super) fn require_fields_seen(&self) -> Result<()> {
        for (path, seen) in self.paths.iter().zip(&self.seen) {
            if let Some(path) = path.as_ref().filter(|_| !seen.load(Ordering::Relaxed)) {
                bail!("no row has a field {path:?}: the first has {}", listed(&self.example));
            }
        }
        Ok(())
    }
}

fn list_fields(object: &Map<String, Value>, prefix: &str, fields: &mut Vec<String>) {
    for (key, value) in object {
        match value {
            Value::Object(inner) => list_fields(inner, &format!("{prefix}{key}."), fields),
            _ => fields.push(format!("{prefix}{key}")),
        }
    }
}

fn cells<'a>(
    line: &'a [u8],
    paths: Roles<&str>,
    seen: &mut [bool; 3],
    arena: &'a Bump,
) -> Result<[&'a [u8]; 3], String> {
    let text = str::from_utf8(line)
        .map_err(|_| "the text is not UTF-8: pass --encoding, such as windows-1252")?;
    let values = pick(text.trim_start_matches('\u{FEFF}'), paths).map_err(|error| {
        let error = error.to_string().replace("line 1 column", "byte");
        let filter = if text.trim_start().starts_with('[') { "'.[]'" } else { "." };
        format!(
            "{} is not a JSON object ({error}); `jq -c {filter}` puts one on each line",
            quoted(line)
        )
    })?;
    let mut cells = [&b""[..]; 3];
    for (role, value) in values.into_iter().enumerate() {
        let Some(value) = value.map(RawValue::get) else { continue };
        seen[role] = true;
        cells[role] = match value.as_bytes() {
            b"null" => b"",
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => inner,
            [b'"', ..] => {
                let text: String =
                    serde_json::from_str(value).map_err(|error| error.to_string())?;
                arena.alloc_slice_copy(text.as_bytes())
            }
            nested @ [b'{' | b'[', ..] => {
                return Err(format!(
                    "{} is not a single value: name a field in it",
                    quoted(nested)
                ));
            }
            scalar => scalar,
        };
    }
    Ok(cells)
}

fn pick<'a>(object: &'a str, paths: Roles<&str>) -> serde_json::Result<Roles<&'a RawValue>> {
    let mut reader = serde_json::Deserializer::from_str(object);
    let values = reader.deserialize_map(Picker(paths))?;
    reader.end().map(|()| values)
}

struct Picker<'p>(Roles<&'p str>);

impl<'a> Visitor<'a> for Picker<'_> {
    type Value = Roles<&'a RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut values = [None; 3];
        while let Some(Key(key)) = map.next_key()? {
            let rests = self.0.map(|path| after_key(path?, &key));
            if rests == [None; 3] {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let value: &RawValue = map.next_value()?;
            let deeper = rests.map(|rest| rest?.strip_prefix('.'));
            let inner = match deeper != [None; 3] && value.get().starts_with('{') {
                true => pick(value.get(), deeper).map_err(serde::de::Error::custom)?,
                false => [None; 3],
            };
            for role in 0..values.len() {
                let found = if rests[role] == Some("") { Some(value) } else { inner[role] };
                // A key in another letter case stands in only where the exact one is absent.
                let exact = self.0[role].is_some_and(|path| path.starts_with(&*key));
                values[role] = if exact { found.or(values[role]) } else { values[role].or(found) };
            }
        }
        Ok(values)
    }
}

/// What is left of `path` after `key`, which may itself hold dots.
#[inline]
fn after_key<'p>(path: &'p str, key: &str) -> Option<&'p str> {
    let (start, rest) = path.split_at_checked(key.len())?;
    ((rest.is_empty() || rest.starts_with('.')) && start.eq_ignore_ascii_case(key)).then_some(rest)
}

/// A key that is copied only if it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
