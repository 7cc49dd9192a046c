//! Reading and replacing whole strings. A write with a condition or an expiry is logged as its result.

use nigh::host::{charge, copy_of};
use nigh_commands::{Args, Failure, Outcome, Reply};

use super::find;
use crate::commands::context::KeyContext;
use crate::commands::expiry::{Time, ahead, expire_at, expire_at_once, remove_expiry};
use crate::commands::keyword;
use crate::resp::Output;
use crate::store::{Value, key_overhead};

fn reply_string(reply: &mut Output, string: Option<&[u8]>) {
    match string {
        Some(bytes) => reply.bulk(bytes),
        None => reply.null(),
    }
}

pub(super) fn get(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    reply_string(context.reply, find(context.keys, args[1])?);
    Ok(())
}

pub(super) fn get_many(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    context.reply.array(args.len() - 1);
    for key in &args[1..] {
        reply_string(context.reply, find(context.keys, key).unwrap_or(None));
    }
    Ok(())
}

pub(super) fn get_and_delete(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    get(context, args)?;
    expire_at_once(context, args[1]);
    Ok(())
}

pub(super) fn get_and_expire(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (key, options) = (args[1], Options::parse(&args[2..], "PERSIST")?);
    if options.get || options.must_exist.is_some() {
        return Err(Failure::SYNTAX);
    }
    let Some(string) = find(context.keys, key)? else {
        context.reply.null();
        return Ok(());
    };
    let deadline = options.deadline(context.keys.now, args[0])?;
    context.reply.bulk(string);
    match deadline {
        Some(deadline) => expire_at(context, key, deadline),
        None if options.has_flag => _ = remove_expiry(context, key),
        None => {}
    }
    Ok(())
}

pub(super) fn length(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    context.reply.count(find(context.keys, args[1])?.map_or(0, <[u8]>::len) as u64);
    Ok(())
}

/// Of SET and GETEX.
#[derive(Default)]
struct Options<'a> {
    /// XX or NX.
    must_exist: Option<bool>,
    get: bool,
    /// Whether the word is there that takes the place of an expiry.
    has_flag: bool,
    expiry: Option<(Time, &'a [u8])>,
}

impl<'a> Options<'a> {
    fn parse(words: Args<'a>, flag: &str) -> Outcome<Self> {
        let (mut options, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            match keyword(word).as_str() {
                "NX" if options.must_exist != Some(true) => options.must_exist = Some(false),
                "XX" if options.must_exist != Some(false) => options.must_exist = Some(true),
                "GET" => options.get = true,
                word if word == flag && options.expiry.is_none() => options.has_flag = true,
                unit => {
                    let time = match unit {
                        "EX" => Time::Seconds,
                        "PX" => Time::Millis,
                        "EXAT" => Time::UnixSeconds,
                        "PXAT" => Time::UnixMillis,
                        _ => return Err(Failure::SYNTAX),
                    };
                    if options.has_flag
                        || options.expiry.is_some_and(|(earlier, _)| earlier != time)
                    {
                        return Err(Failure::SYNTAX);
                    }
                    options.expiry = Some((time, words.next().ok_or(Failure::SYNTAX)?));
                }
            }
        }
        Ok(options)
    }

    fn deadline(&self, now: u64, command: &[u8]) -> Outcome<Option<i64>> {
        self.expiry.map(|(time, amount)| time.positive_deadline(amount, now, command)).transpose()
    }
}

pub(super) fn set(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (key, options) = (args[1], Options::parse(&args[3..], "KEEPTTL")?);
    let present = context.keys.entry(key).map(|entry| entry.expiry);
    let kept = present.flatten().filter(|_| options.has_flag).map(|expiry| expiry.get() as i64);
    let deadline = options.deadline(context.keys.now, args[0])?.or(kept);
    let applies = options.must_exist.is_none_or(|must_exist| must_exist == present.is_some());
    let copy = applies.then(|| copy_of(args[2])).transpose()?;
    match (options.get, applies) {
        (true, _) => get(context, args)?,
        (false, true) => context.reply.ok(),
        (false, false) => context.reply.null(),
    }
    if let Some(copy) = copy {
        store(context, key, (args[2], copy), deadline);
    }
    Ok(())
}

pub(super) fn set_if_free(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let is_free = context.keys.entry(args[1]).is_none();
    if is_free {
        store(context, args[1], (args[2], copy_of(args[2])?), None);
    }
    context.reply.integer(is_free.into());
    Ok(())
}

pub(super) fn set_expiring(
    context: &mut KeyContext<'_, '_>,
    args: Args<'_>,
    time: Time,
) -> Outcome {
    let deadline = time.positive_deadline(args[2], context.keys.now, args[0])?;
    store(context, args[1], (args[3], copy_of(args[3])?), Some(deadline));
    context.reply.ok();
    Ok(())
}

/// The copy is made first, since that can fail.
fn store(
    context: &mut KeyContext<'_, '_>,
    key: &[u8],
    (bytes, copy): (&[u8], Vec<u8>),
    deadline: Option<i64>,
) {
    let value = Value::String(copy.into());
    match deadline.map(|deadline| ahead(deadline, context.keys.now)) {
        None => {
            context.keys.insert(key, value, None);
            context.record(&[b"SET", key, bytes]);
        }
        Some(Some(expiry)) => {
            context.keys.insert(key, value, Some(expiry));
            let mut digits = itoa::Buffer::new();
            context.record(&[b"SET", key, bytes, b"PXAT", digits.format(expiry.get()).as_bytes()]);
        }
        Some(None) => expire_at_once(context, key),
    }
}

pub(super) fn set_many(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let (pairs, []) = args[1..].as_chunks::<2>() else { return Err(Failure::ARITY) };
    // The budget already leaves room for the first key.
    let new_keys = pairs[1..].iter().filter(|[key, _]| context.keys.entry(key).is_none());
    let overhead: usize = new_keys.map(|[key, _]| key_overhead(key)).sum();
    // One charge for all, since other threads' budgets would not see many small ones.
    charge(overhead + pairs.iter().map(|[_, bytes]| bytes.len()).sum::<usize>())?;
    let copy = |[_, bytes]: &[&[u8]; 2]| {
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len()).or(Err(Failure::OVER_MEMORY_LIMIT))?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    };
    let copies = pairs.iter().map(copy).collect::<Outcome<Vec<_>>>()?;
    for ([key, _], copy) in pairs.iter().zip(copies) {
        context.keys.insert(key, Value::String(copy.into()), None);
    }
    context.record(args);
    context.reply.ok();
    Ok(())
}
