//! Setting and reading expiries. All are logged as absolute times.

use std::num::NonZeroU64;

use nigh_commands::{Args, Failure, Outcome, Reply, args};

use super::context::KeyContext;
use super::{KeyCommand, integer, keyword};
use crate::store::Expiry;

pub(super) const COMMANDS: &[KeyCommand] = nigh_commands::rows!(KeyCommand: Keyspace {
    "EXPIRE key seconds [NX|XX|GT|LT]", -3, Shrink, First, |context, args| expire(context, args, Time::Seconds),
        "Sets an expiry: 1, or 0 if the key is missing or the condition fails.";
    "PEXPIRE key milliseconds [NX|XX|GT|LT]", -3, Shrink, First, |context, args| expire(context, args, Time::Millis),
        "The same in milliseconds.";
    "EXPIREAT key unix-seconds [NX|XX|GT|LT]", -3, Shrink, First, |context, args| expire(context, args, Time::UnixSeconds),
        "The same at a given time.";
    "PEXPIREAT key unix-milliseconds [NX|XX|GT|LT]", -3, Shrink, First, |context, args| expire(context, args, Time::UnixMillis),
        "The same at a given time in milliseconds.";
    "TTL key", 2, Read, First, |context, args| tell(context, args, Time::Seconds),
        "The seconds left: -1 without an expiry, -2 without the key.";
    "PTTL key", 2, Read, First, |context, args| tell(context, args, Time::Millis), "The same in milliseconds.";
    "EXPIRETIME key", 2, Read, First, |context, args| tell(context, args, Time::UnixSeconds),
        "The same as a Unix time.";
    "PEXPIRETIME key", 2, Read, First, |context, args| tell(context, args, Time::UnixMillis),
        "The same as a Unix time in milliseconds.";
    "PERSIST key", 2, Shrink, First, persist, "Removes an expiry: 1, or 0 if there was none.";
});

/// The ways in which commands give a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Time {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl Time {
    /// Milliseconds in one unit, and the moment that it counts from.
    fn scale(self, now: u64) -> (i64, i64) {
        match self {
            Self::Seconds => (1000, now as i64),
            Self::Millis => (1, now as i64),
            Self::UnixSeconds => (1000, 0),
            Self::UnixMillis => (1, 0),
        }
    }

    /// Milliseconds since 1970.
    pub(super) fn deadline(self, amount: i64, now: u64, command: &[u8]) -> Outcome<i64> {
        let (unit, origin) = self.scale(now);
        amount
            .checked_mul(unit)
            .and_then(|millis| millis.checked_add(origin))
            .ok_or_else(|| invalid_time(command))
    }

    /// The same, for the commands on strings, which refuse an amount below 1.
    pub(super) fn positive_deadline(self, amount: &[u8], now: u64, command: &[u8]) -> Outcome<i64> {
        match integer(amount)? {
            ..=0 => Err(invalid_time(command)),
            amount => self.deadline(amount, now, command),
        }
    }
}

fn invalid_time(command: &[u8]) -> Failure {
    format!("ERR invalid expire time in '{}' command", keyword(command).to_lowercase()).into()
}

/// `None` if the deadline has passed.
pub(super) fn ahead(deadline: i64, now: u64) -> Expiry {
    u64::try_from(deadline).ok().filter(|deadline| *deadline > now).and_then(NonZeroU64::new)
}

/// Removes the key, as for a write that gives it an expiry in the past.
pub(super) fn expire_at_once(context: &mut KeyContext<'_, '_>, key: &[u8]) {
    if context.keys.remove(key) {
        context.record(&[b"DEL", key]);
    }
}

/// For a key that exists.
pub(super) fn expire_at(context: &mut KeyContext<'_, '_>, key: &[u8], deadline: i64) {
    match ahead(deadline, context.keys.now) {
        None => expire_at_once(context, key),
        expiry => {
            context.keys.set_expiry(key, expiry);
            context.record(&[b"PEXPIREAT", key, itoa::Buffer::new().format(deadline).as_bytes()]);
        }
    }
}

/// Tells whether the key had one.
pub(super) fn remove_expiry(context: &mut KeyContext<'_, '_>, key: &[u8]) -> bool {
    let expiring = context.keys.entry(key).is_some_and(|entry| entry.expiry.is_some());
    if expiring {
        context.keys.set_expiry(key, None);
        context.record(&[b"PERSIST", key]);
    }
    expiring
}

fn expire(context: &mut KeyContext<'_, '_>, args: Args<'_>, time: Time) -> Outcome {
    let [if_none, if_some, if_later, if_sooner] = conditions(&args[3..])?;
    let (key, now) = (args[1], context.keys.now);
    let deadline = time.deadline(integer(args[2])?, now, args[0])?;
    let applies = context.keys.entry(key).is_some_and(|entry| {
        match entry.expiry.map(|expiry| expiry.get() as i64) {
            None => !if_some && !if_later,
            Some(present) => {
                !if_none && (!if_later || deadline > present) && (!if_sooner || deadline < present)
            }
        }
    });
    if applies {
        expire_at(context, key, deadline);
    }
    context.reply.integer(applies.into());
    Ok(())
}

/// Whether each of NX, XX, GT and LT is given.
fn conditions(options: Args<'_>) -> Outcome<[bool; 4]> {
    let mut given = [false; 4];
    for option in options {
        let index = ["NX", "XX", "GT", "LT"].iter().position(|name| args::is(option, name));
        given[index.ok_or_else(|| format!("ERR Unsupported option {}", args::quoted(option)))?] =
            true;
    }
    match given {
        [true, others @ ..] if others.contains(&true) => {
            Err("ERR NX and XX, GT or LT options at the same time are not compatible".into())
        }
        [_, _, true, true] => {
            Err("ERR GT and LT options at the same time are not compatible".into())
        }
        _ => Ok(given),
    }
}

fn tell(context: &mut KeyContext<'_, '_>, args: Args<'_>, time: Time) -> Outcome {
    let (unit, origin) = time.scale(context.keys.now);
    let rounded =
        |expiry: NonZeroU64| (expiry.get() as i64 - origin).saturating_add(unit / 2) / unit;
    context
        .reply
        .integer(context.keys.entry(args[1]).map_or(-2, |entry| entry.expiry.map_or(-1, rounded)));
    Ok(())
}

fn persist(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let removed = remove_expiry(context, args[1]);
    context.reply.integer(removed.into());
    Ok(())
}
