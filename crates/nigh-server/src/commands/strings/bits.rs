//! SETBIT, GETBIT and BITCOUNT. Bit 0 is the highest bit of the first byte.

use nigh_commands::args::{self, is};
use nigh_commands::{Args, Failure, Outcome, Reply};

use super::{find, find_mut};
use crate::commands::context::KeyContext;
use crate::commands::integer;
use crate::store::{ByteString, Value, zeroed};

/// A number of `unit` bits. Like Redis, it must lie within 512 MiB.
pub(super) fn offset(word: &[u8], unit: u32) -> Outcome<usize> {
    let bits = args::integer(word).and_then(|count| u32::try_from(count).ok()?.checked_mul(unit));
    Ok(bits.ok_or("ERR bit offset is not an integer or out of range")? as usize)
}

/// Runs `change`, which tells whether it did anything, on the key's string with at least `len` bytes.
/// The log gets the command, and so nothing of the string.
pub(super) fn edit(
    context: &mut KeyContext<'_, '_>,
    args: Args<'_>,
    len: usize,
    change: impl FnOnce(&mut ByteString, &mut dyn Reply) -> bool,
) -> Outcome {
    let changed = match find_mut(context.keys, args[1])? {
        Some(string) => string.grow(len)? | change(string, context.reply),
        None => {
            let mut string = zeroed(len)?.into();
            change(&mut string, context.reply);
            context.keys.insert(args[1], Value::String(string), None);
            true
        }
    };
    if changed {
        context.record(args);
    }
    Ok(())
}

fn mask(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

pub(super) fn set(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let offset = offset(args[2], 1)?;
    let new = match args[3] {
        b"0" => false,
        b"1" => true,
        _ => return Err("ERR bit is not an integer or out of range".into()),
    };
    edit(context, args, offset / 8 + 1, |string, reply| {
        let byte = string[offset / 8];
        let old = byte & mask(offset) != 0;
        if old != new {
            string.write(offset / 8, &[byte ^ mask(offset)]);
        }
        reply.integer(old.into());
        old != new
    })
}

pub(super) fn get(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let offset = offset(args[2], 1)?;
    let byte = find(context.keys, args[1])?.and_then(|bytes| bytes.get(offset / 8));
    context.reply.integer(byte.is_some_and(|byte| byte & mask(offset) != 0).into());
    Ok(())
}

pub(super) fn count(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (start, end, unit) = match args[2..] {
        [] => (0, -1, &b"BYTE"[..]),
        [start, end] => (integer(start)?, integer(end)?, &b"BYTE"[..]),
        [start, end, unit] => (integer(start)?, integer(end)?, unit),
        _ => return Err(Failure::SYNTAX),
    };
    let unit = match unit {
        _ if is(unit, "BYTE") => 8,
        _ if is(unit, "BIT") => 1,
        _ => return Err(Failure::SYNTAX),
    };
    let bytes = find(context.keys, args[1])?.unwrap_or_default();
    let len = bytes.len() as i64 * 8 / unit;
    // As in Redis, a position before the string is its first, even for the end of the range.
    let absolute = |position: i64| if position < 0 { (position + len).max(0) } else { position };
    let (first, last) = (absolute(start), absolute(end).min(len - 1));
    let is_empty = first > last || (end < start && start < 0);
    context.reply.count(match is_empty {
        true => 0,
        false => ones(bytes, (first * unit) as usize, ((last + 1) * unit - 1) as usize),
    });
    Ok(())
}

/// The set bits from `first` to `last` inclusive.
fn ones(bytes: &[u8], first: usize, last: usize) -> u64 {
    let (words, rest) = bytes[first / 8..=last / 8].as_chunks::<8>();
    let in_words = words.iter().map(|word| u64::from_ne_bytes(*word).count_ones());
    let all: u64 = in_words.chain(rest.iter().map(|byte| byte.count_ones())).map(u64::from).sum();
    let before = bytes[first / 8] & !(0xFF >> (first % 8));
    let after = bytes[last / 8] & (0x7F >> (last % 8));
    all - u64::from(before.count_ones() + after.count_ones())
}
