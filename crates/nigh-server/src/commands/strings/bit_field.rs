//! BITFIELD and BITFIELD_RO: big-endian integers at any bit of a string.

use std::ops::Range;

use nigh_commands::args::{self, is};
use nigh_commands::{Args, Failure, Outcome, Reply};
use smallvec::SmallVec;

use super::bits::{edit, offset};
use super::find;
use crate::commands::context::KeyContext;
use crate::commands::integer;
use crate::store::ByteString;

const BAD_TYPE: Failure = Failure::fixed(
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
);

#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    width: u32,
    is_signed: bool,
}

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64, Overflow),
    Add(i64, Overflow),
}

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

type Operations = SmallVec<[(Field, Action); 8]>;

impl Field {
    fn parse(type_name: &[u8], position: &[u8]) -> Outcome<Self> {
        let (is_signed, width) = match type_name {
            [sign @ (b'i' | b'u'), digits @ ..] => (*sign == b'i', args::integer(digits)),
            _ => return Err(BAD_TYPE),
        };
        let widths = 1..=if is_signed { 64 } else { 63 };
        let width = width.filter(|width| widths.contains(width)).ok_or(BAD_TYPE)? as u32;
        let offset = match position {
            [b'#', index @ ..] => offset(index, width)?,
            _ => offset(position, 1)?,
        };
        Ok(Self { offset, width, is_signed })
    }

    /// At most nine.
    fn bytes(self) -> Range<usize> {
        self.offset / 8..(self.offset + self.width as usize).div_ceil(8)
    }

    /// Its bytes, padded with zeros, as the top of a number.
    fn window(self, string: &[u8]) -> u128 {
        let Range { start, end } = self.bytes();
        let present = string.get(start..end.min(string.len())).unwrap_or_default();
        let mut window = [0; 16];
        window[..present.len()].copy_from_slice(present);
        u128::from_be_bytes(window)
    }

    /// The bits below it in its window.
    fn shift(self) -> u32 {
        128 - self.width - (self.offset % 8) as u32
    }

    /// The value that the low bits of a number have in this type.
    fn wrapped(self, number: i128) -> i64 {
        let (top, unused) = (number << (128 - self.width), 128 - self.width);
        if self.is_signed { (top >> unused) as i64 } else { (top as u128 >> unused) as i64 }
    }

    fn read(self, string: &[u8]) -> i64 {
        self.wrapped((self.window(string) >> self.shift()) as i128)
    }

    fn write(self, string: &mut ByteString, value: i64) {
        let mask = ((1 << self.width) - 1) << self.shift();
        let window = (self.window(string) & !mask) | (((value as u128) << self.shift()) & mask);
        string.write(self.bytes().start, &window.to_be_bytes()[..self.bytes().len()]);
    }

    fn fit(self, number: i128, overflow: Overflow) -> Option<i64> {
        let most = (1 << (self.width - u32::from(self.is_signed))) - 1;
        let least = if self.is_signed { -most - 1 } else { 0 };
        match overflow {
            Overflow::Wrap => Some(self.wrapped(number)),
            Overflow::Saturate => Some(number.clamp(least, most) as i64),
            Overflow::Fail => (least..=most).contains(&number).then_some(number as i64),
        }
    }

    /// The value to store and the reply, or `None` for an overflow that fails.
    fn apply(self, action: Action, old: i64) -> Option<(i64, i64)> {
        match action {
            Action::Get => Some((old, old)),
            Action::Set(value, overflow) => {
                // To Redis, a negative value for an unsigned field is a very large one.
                let value = if self.is_signed { value.into() } else { (value as u64).into() };
                self.fit(value, overflow).map(|new| (new, old))
            }
            Action::Add(amount, overflow) => {
                self.fit(i128::from(old) + i128::from(amount), overflow).map(|new| (new, new))
            }
        }
    }
}

fn parse(mut words: Args<'_>) -> Outcome<Operations> {
    let (mut operations, mut overflow) = (Operations::new(), Overflow::Wrap);
    loop {
        words = match words {
            [] => return Ok(operations),
            [name, type_name, position, rest @ ..] if is(name, "GET") => {
                operations.push((Field::parse(type_name, position)?, Action::Get));
                rest
            }
            [name, type_name, position, value, rest @ ..]
                if is(name, "SET") || is(name, "INCRBY") =>
            {
                let action = if is(name, "SET") { Action::Set } else { Action::Add };
                let field = Field::parse(type_name, position)?;
                operations.push((field, action(integer(value)?, overflow)));
                rest
            }
            [name, mode, rest @ ..] if is(name, "OVERFLOW") => {
                overflow = match mode {
                    _ if is(mode, "WRAP") => Overflow::Wrap,
                    _ if is(mode, "SAT") => Overflow::Saturate,
                    _ if is(mode, "FAIL") => Overflow::Fail,
                    _ => return Err("ERR Invalid OVERFLOW type specified".into()),
                };
                rest
            }
            _ => return Err(Failure::SYNTAX),
        }
    }
}

/// The length that the writes need, if there are any.
fn written_len(operations: &Operations) -> Option<usize> {
    let writes = operations.iter().filter(|(_, action)| !matches!(action, Action::Get));
    writes.map(|(field, _)| field.bytes().end).max()
}

pub(super) fn run(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let operations = parse(&args[2..])?;
    let Some(len) = written_len(&operations) else { return read(context, args[1], &operations) };
    edit(context, args, len, |string, reply| {
        let mut changed = false;
        reply.array(operations.len());
        for &(field, action) in &operations {
            let old = field.read(string);
            let Some((new, answer)) = field.apply(action, old) else {
                reply.null();
                continue;
            };
            if new != old {
                field.write(string, new);
                changed = true;
            }
            reply.integer(answer);
        }
        changed
    })
}

pub(super) fn run_read_only(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let operations = parse(&args[2..])?;
    match written_len(&operations) {
        None => read(context, args[1], &operations),
        Some(_) => Err("ERR BITFIELD_RO only supports the GET subcommand".into()),
    }
}

fn read(context: &mut KeyContext<'_, '_>, key: &[u8], operations: &Operations) -> Outcome {
    let string = find(context.keys, key)?.unwrap_or_default();
    context.reply.array(operations.len());
    operations.iter().for_each(|(field, _)| context.reply.integer(field.read(string)));
    Ok(())
}
