//! DUMP and RESTORE.

use nigh::Sketch;
use nigh_commands::dump::{self, Restored};
use nigh_commands::{Args, Failure, Found, ModuleValue, Outcome, Reply};

use super::context::KeyContext;
use super::expiry::{Time, ahead, expire_at_once};
use super::{KeyCommand, integer, keyword};
use crate::store::{Set, Value};

pub(super) const COMMANDS: &[KeyCommand] = nigh_commands::rows!(KeyCommand: Keyspace {
    "DUMP key", 2, MutatingRead, First, dump, "The value as a payload that Redis, Valkey and nigh can all restore.";
    "RESTORE key milliseconds payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ count]", -4, Write, First, restore,
        "Creates a key from a payload of any of them. IDLETIME and FREQ have no effect.";
});

fn dump(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let is_digest = matches!(context.keys.peek(args[1]), Found::Sketch(Sketch::RedisTDigest(_)));
    if is_digest
        && context.read_may_mutate()
        && let Some(Value::Module(ModuleValue::Sketch(Sketch::RedisTDigest(digest)))) =
            context.keys.value_mut(args[1])
        && digest.compress()
    {
        context.record(args);
    }
    let payload = context.keys.value(args[1]).map(|value| match value {
        Value::String(bytes) => dump::of_string(bytes),
        Value::Set(set) => dump::of_set(set.members()),
        Value::Module(value) => dump::of_module_value(value),
    });
    match payload {
        Some(payload) => context.reply.owned_bulk(payload),
        None => context.reply.null(),
    }
    Ok(())
}

fn restore(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (key, payload, now) = (args[1], args[3], context.keys.now);
    let (replace, time) = restore_options(&args[4..])?;
    if !replace && context.keys.entry(key).is_some() {
        return Err(Failure::BUSY_KEY);
    }
    let deadline = match integer(args[2])? {
        ..0 => return Err("ERR Invalid TTL value, must be >= 0".into()),
        0 => 0,
        amount => time.deadline(amount, now, args[0])?,
    };
    let value = match dump::restore(payload, context.settings)? {
        Restored::String(bytes) => Value::String(bytes.into()),
        Restored::Set(members) => Value::Set(Set::from_members(&members)?),
        Restored::Module(value) => Value::Module(value),
    };
    match ahead(deadline, now) {
        None if deadline > 0 => expire_at_once(context, key),
        expiry => {
            context.keys.insert(key, value, expiry);
            let deadline = deadline.to_string();
            let explicit: Args<'_> =
                &[b"RESTORE", key, deadline.as_bytes(), payload, b"REPLACE", b"ABSTTL"];
            context.record_with_settings(explicit);
        }
    }
    context.reply.ok();
    Ok(())
}

/// Whether to replace, and how the time is meant.
fn restore_options(options: Args<'_>) -> Outcome<(bool, Time)> {
    let (mut replace, mut time, mut options) = (false, Time::Millis, options.iter());
    let (mut has_idle_time, mut has_frequency) = (false, false);
    while let Some(option) = options.next() {
        let mut number = || integer(options.next().ok_or(Failure::SYNTAX)?);
        match keyword(option).as_str() {
            "REPLACE" => replace = true,
            "ABSTTL" => time = Time::UnixMillis,
            "IDLETIME" if !has_frequency => {
                has_idle_time = true;
                _ = u64::try_from(number()?).or(Err("ERR Invalid IDLETIME value, must be >= 0"))?
            }
            "FREQ" if !has_idle_time => {
                has_frequency = true;
                _ = u8::try_from(number()?)
                    .or(Err("ERR Invalid FREQ value, must be >= 0 and <= 255"))?
            }
            _ => return Err(Failure::SYNTAX),
        }
    }
    Ok((replace, time))
}
