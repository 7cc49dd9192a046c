//! Commands typed as one line, quoted as in redis-cli.

use super::{Parsed, encode_command};
use crate::Limits;

const LONGEST_LINE: usize = 64 << 10;

#[cold]
pub(super) fn parse(input: &[u8], limits: &Limits) -> Parsed {
    let longest = LONGEST_LINE.min(limits.request_buffer);
    let Some(end) = memchr::memchr(b'\n', &input[..input.len().min(longest)]) else {
        let too_big = input.len() >= longest;
        return if too_big {
            Parsed::Malformed("too big inline request".into())
        } else {
            Parsed::Incomplete
        };
    };
    let Some(words) = split(&input[..end]) else {
        return Parsed::Malformed("unbalanced quotes in request".into());
    };
    if is_http(&words) {
        return Parsed::Malformed("this port speaks the Redis protocol, not HTTP".into());
    }
    let mut frame = Vec::new();
    encode_command(&mut frame, &words.iter().map(Vec::as_slice).collect::<Vec<_>>());
    Parsed::Inline(end + 1, frame)
}

/// A web page can make a browser send a request, whose body would otherwise run as commands.
fn is_http(words: &[Vec<u8>]) -> bool {
    match words {
        [first, ..]
            if first.eq_ignore_ascii_case(b"POST") || first.eq_ignore_ascii_case(b"Host:") =>
        {
            true
        }
        [_, target, version] => {
            version.starts_with(b"HTTP/")
                && (matches!(target[..], [b'/', ..] | [b'*']) || target.contains(&b'/'))
        }
        _ => false,
    }
}

/// `None` if a quote is left open, or is closed in the middle of a word.
fn split(mut line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Some(words);
        }
        let mut word = Vec::new();
        while let Some(&byte) = line.split_off_first().filter(|byte| !byte.is_ascii_whitespace()) {
            if byte == b'"' || byte == b'\'' {
                line = unquote(line, byte, &mut word)?;
            } else {
                word.push(byte);
            }
        }
        words.push(word);
    }
}

/// Appends what stands before the closing `quote`, and gives what follows it.
fn unquote<'a>(mut line: &'a [u8], quote: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16).map(|value| value as u8);
    loop {
        let (byte, rest) = match (quote, line) {
            (_, []) => return None,
            (_, [first, rest @ ..]) if *first == quote => {
                return rest.first().is_none_or(u8::is_ascii_whitespace).then_some(rest);
            }
            (b'"', [b'\\', b'x', high, low, rest @ ..]) if hex(high).and(hex(low)).is_some() => {
                (hex(high)? << 4 | hex(low)?, rest)
            }
            (b'"', [b'\\', letter, rest @ ..]) => (unescape(*letter), rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        word.push(byte);
        line = rest;
    }
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'a' => 0x07,
        b'b' => 0x08,
        other => other,
    }
}
