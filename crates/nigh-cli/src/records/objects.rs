//! The objects of a JSON array, or objects that each take several lines.

use memchr::{memchr2, memchr3};

/// The next object of `text`, which starts between two.
pub(crate) enum Next<'a> {
    Object(&'a [u8]),
    /// The text ends within this one.
    Unfinished(&'a [u8]),
    /// What starts here is no object.
    Other(&'a [u8]),
    End,
}

pub(crate) fn next<'a>(text: &mut &'a [u8]) -> Next<'a> {
    let is_between = |byte: &u8| matches!(byte, b',' | b'[' | b']') || byte.is_ascii_whitespace();
    let Some(start) = text.iter().position(|byte| !is_between(byte)) else { return Next::End };
    let rest = &text[start..];
    if rest[0] != b'{' {
        return Next::Other(rest);
    }
    let Some(len) = object_len(rest) else { return Next::Unfinished(rest) };
    *text = &rest[len..];
    Next::Object(&rest[..len])
}

fn object_len(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0usize);
    loop {
        at += memchr3(b'{', b'}', b'"', &text[at..])? + 1;
        match text[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => loop {
                at += memchr2(b'"', b'\\', text.get(at..)?)? + 1;
                if text[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}

/// Where the last whole object ends. What is no object is included, so that it is reported.
pub(crate) fn last_end(text: &[u8]) -> Option<usize> {
    let mut rest = text;
    loop {
        match next(&mut rest) {
            Next::Object(_) => {}
            Next::Other(_) => return Some(text.len()),
            Next::Unfinished(_) | Next::End => {
                return Some(text.len() - rest.len()).filter(|end| *end > 0);
            }
        }
    }
}
