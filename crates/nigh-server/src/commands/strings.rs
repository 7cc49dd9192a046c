//! Strings, of which a PF* key is one.

use nigh_commands::{Args, Failure, Outcome, Reply};

use super::context::KeyContext;
use super::expiry::{Time, ahead, expire_at_once, invalid_time};
use super::{KeyCommand, integer, keyword};
use crate::store::{Value, View};

pub(super) const COMMANDS: &[KeyCommand] = nigh_commands::rows!(KeyCommand: String {
    "GET key", 2, Read, First, get, "The string, or null.";
    "SET key value [NX|XX] [GET] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
        -3, Write, First, set, "Stores a string over a value of any type.";
    "STRLEN key", 2, Read, First, length, "The string's length in bytes.";
});

fn string<'a>(keys: &'a View<'_>, key: &[u8]) -> Outcome<Option<&'a [u8]>> {
    match keys.value(key) {
        None => Ok(None),
        Some(Value::String(bytes)) => Ok(Some(bytes)),
        Some(_) => Err(Failure::WRONG_TYPE),
    }
}

fn get(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    match string(context.keys, args[1])? {
        Some(bytes) => context.reply.bulk(bytes),
        None => context.reply.null(),
    }
    Ok(())
}

fn length(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    context.reply.count(string(context.keys, args[1])?.map_or(0, <[u8]>::len) as u64);
    Ok(())
}

#[derive(Default)]
struct SetOptions<'a> {
    /// XX or NX.
    must_exist: Option<bool>,
    get: bool,
    keep_expiry: bool,
    expiry: Option<(Time, &'a [u8])>,
}

fn set_options<'a>(words: Args<'a>) -> Outcome<SetOptions<'a>> {
    let (mut options, mut words) = (SetOptions::default(), words.iter());
    while let Some(word) = words.next() {
        match keyword(word).as_str() {
            "NX" if options.must_exist != Some(true) => options.must_exist = Some(false),
            "XX" if options.must_exist != Some(false) => options.must_exist = Some(true),
            "GET" => options.get = true,
            "KEEPTTL" if options.expiry.is_none() => options.keep_expiry = true,
            unit => {
                let time = match unit {
                    "EX" => Time::Seconds,
                    "PX" => Time::Millis,
                    "EXAT" => Time::UnixSeconds,
                    "PXAT" => Time::UnixMillis,
                    _ => return Err(Failure::SYNTAX),
                };
                if options.keep_expiry || options.expiry.is_some_and(|(earlier, _)| earlier != time)
                {
                    return Err(Failure::SYNTAX);
                }
                options.expiry = Some((time, words.next().ok_or(Failure::SYNTAX)?));
            }
        }
    }
    Ok(options)
}

fn set(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (key, now, options) = (args[1], context.keys.now, set_options(&args[3..])?);
    let present = context.keys.entry(key).map(|entry| entry.expiry);
    let deadline = match options.expiry {
        Some((_, amount)) if integer(amount)? <= 0 => return Err(invalid_time(args[0])),
        Some((time, amount)) => Some(time.deadline(integer(amount)?, now, args[0])?),
        None => present.flatten().filter(|_| options.keep_expiry).map(|expiry| expiry.get() as i64),
    };
    let applies = options.must_exist.is_none_or(|must_exist| must_exist == present.is_some());
    let value = applies.then(|| nigh::host::copy_of(args[2])).transpose()?;
    match (options.get, applies) {
        (true, _) => get(context, args)?,
        (false, true) => context.reply.ok(),
        (false, false) => context.reply.null(),
    }
    let Some(value) = value.map(Value::String) else { return Ok(()) };
    match deadline.map(|deadline| ahead(deadline, now)) {
        None => {
            context.keys.insert(key, value, None);
            context.record(&args[..3]);
        }
        Some(Some(expiry)) => {
            context.keys.insert(key, value, Some(expiry));
            context.record(&[
                b"SET",
                key,
                args[2],
                b"PXAT",
                itoa::Buffer::new().format(expiry.get()).as_bytes(),
            ]);
        }
        Some(None) => expire_at_once(context, key),
    }
    Ok(())
}
