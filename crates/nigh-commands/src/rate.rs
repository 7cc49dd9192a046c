//! RATE.*: a token bucket for each client, in a fixed memory.
//!
//! A request that changes its key is journaled with the time at which it was judged, unless that is the
//! key's own. So a replay reads no clock.

use nigh::host::Hashing;
use nigh::{Clock, Decision, Kind, Quota, RateLimiter, Sketch};

use crate::effect::{Action, Effect};
use crate::fusion::{Commands, Fusion, Progress, fusions};
use crate::recording::Hashes;
use crate::{
    Args, Command, Context, Failure, Family, Found, FoundMut, Journal, Keyspace, Outcome, Reply,
    args, window,
};

pub(crate) const FAMILY: Family = Family {
    kinds: &[Kind::RateLimiter],
    commands: COMMANDS,
    fusions: FUSIONS,
    replay: Some(replay),
};

const COMMANDS: &[Command] = crate::rows!(Command: Rate {
    "RATE.RESERVE key limit period clients [BURST n] [CLOCK SERVER|EVENT]", -5, Write, First, reserve,
        "Creates a rate limiter that allows each item `limit` requests in a period such as `1m`, and by default as many at once. It is sized for `clients` items that are active at the same time. Replies OK.";
    "RATE.TAKE key item [COST n] [AT ms]", -3, Write, First, take,
        "Judges a request, which counts only if it is admitted. Replies with 1 if it is and otherwise 0, what the item may still take at once, and the milliseconds until a refused request would be admitted. `COST 0` only looks.";
    "RATE.ADVANCE key ms", 3, Write, First, advance,
        "Moves the time of a limiter with `CLOCK EVENT` forward, however far. Replies OK.";
});

const FUSIONS: &[Fusion] = fusions! {
    "RATE.TAKE", Item, take_fused;
};

fn number(word: &[u8], what: &str) -> Outcome<u64> {
    let number = args::integer(word).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("ERR {what} must be a whole number, and not negative").into())
}

/// The value of each of these options, which may come once each and in any order.
#[inline]
fn options<'a>(words: Args<'a>, names: [&str; 2]) -> Outcome<[Option<&'a [u8]>; 2]> {
    let ((pairs, []), mut values) = (words.as_chunks(), [None; 2]) else {
        return Err(Failure::SYNTAX);
    };
    for [name, value] in pairs {
        let place = names.iter().position(|known| args::is(name, known));
        values[place.filter(|place| values[*place].is_none()).ok_or(Failure::SYNTAX)?] =
            Some(*value);
    }
    Ok(values)
}

/// The quota and the clients that the words of a RATE.RESERVE state.
fn parse_reserve(args: Args<'_>, is_stored: bool) -> Outcome<(Quota, u64)> {
    let (limit, period) = (number(args[2], "the limit")?, args::span(args[3], is_stored)?);
    let (clients, [burst, clock]) =
        (number(args[4], "the clients")?, options(&args[5..], ["BURST", "CLOCK"])?);
    let quota = match burst {
        Some(burst) => Quota::with_burst(limit, period, number(burst, "the burst")?)?,
        None => Quota::new(limit, period)?,
    };
    let named =
        |word| [Clock::Server, Clock::Event].into_iter().find(|it| args::is(word, it.name()));
    let clock = clock
        .map_or(Some(Clock::default()), named)
        .ok_or("ERR the clock must be SERVER or EVENT")?;
    Ok((quota.with_clock(clock), clients))
}

/// The milliseconds of the server's clock in which a whole burst refills, for the words of a RATE.RESERVE.
pub(crate) fn refill_time(args: Args<'_>) -> Option<u64> {
    let (quota, _) = parse_reserve(args, true).ok().filter(|it| it.0.clock() == Clock::Server)?;
    let whole = quota.period().as_millis() * u128::from(quota.burst());
    whole.div_ceil(quota.limit().into()).try_into().ok()
}

/// Whether the words of a RATE.TAKE have `COST 0`.
pub(crate) fn only_looks(args: Args<'_>) -> bool {
    let given = args.get(3..).and_then(|words| options(words, ["COST", "AT"]).ok());
    given.and_then(|[cost, _]| args::integer(cost?)) == Some(0)
}

fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (quota, clients) = parse_reserve(args, context.replaying)?;
    if !matches!(context.keys.get(args[1]), Found::Missing) {
        return Err(Failure::KEY_EXISTS);
    }
    context.keys.put(args[1], RateLimiter::new(quota, clients)?.into())?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

#[inline]
fn find<'a>(keys: &'a mut dyn Keyspace, key: &[u8]) -> Outcome<&'a mut RateLimiter> {
    match keys.get_mut(key) {
        FoundMut::Sketch(Sketch::RateLimiter(limiter)) => Ok(limiter),
        FoundMut::Missing => {
            Err("ERR not found: create the limiter with RATE.RESERVE or a template".into())
        }
        _ => Err(Failure::WRONG_TYPE),
    }
}

#[inline]
fn reply_decision(reply: &mut dyn Reply, decision: Decision) {
    reply.array(3);
    reply.counts(&[decision.allowed.into(), decision.remaining, decision.retry_ms]);
}

#[inline]
fn journal_effect(journal: &mut dyn Journal, key: &[u8], time: u64, hash: u64, cost: u64) {
    let words = [time, hash, cost];
    let payload = bytemuck::cast_slice(&words[..if cost == 1 { 2 } else { 3 }]);
    journal.effect(Effect { action: Action::Increment, key, payload });
}

fn take(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (key, item, [given_cost, at]) = (args[1], args[2], options(&args[3..], ["COST", "AT"])?);
    let cost = given_cost.map_or(Ok(1), |cost| number(cost, "the cost"))?;
    let at = at.map(|at| number(at, "a time in milliseconds")).transpose()?;
    at.map_or(Ok(()), |time| window::require_milliseconds(context, time))?;
    let limiter = find(context.keys, key)?;
    let replayed_time = at.unwrap_or(limiter.time());
    let time =
        if context.replaying { replayed_time } else { limiter.time_of(at, (context.now)())? };
    let hash = nigh::hash(item, limiter.seed());
    let (decision, has_changed) = limiter.take_hash(time, hash, cost)?;
    if has_changed && context.journal.takes_effects() {
        journal_effect(context.journal, key, time, hash, cost);
    } else if has_changed && time == replayed_time {
        // Most requests of a busy key share a millisecond, and a host need build no command for them.
        context.journal.verbatim();
    } else if has_changed {
        let time = nigh::items::Decimal::from(time);
        let words = [
            b"RATE.TAKE",
            key,
            item,
            b"AT",
            time.as_ref(),
            b"COST",
            given_cost.unwrap_or_default(),
        ];
        context.journal.command(&words[..if given_cost.is_some() { 7 } else { 5 }]);
    }
    reply_decision(context.reply, decision);
    Ok(())
}

fn take_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let (mut hashes, mut done) = (Hashes::default(), 0);
    if !context.replaying
        && let Ok(limiter) = find(context.keys, commands.key)
        && let Ok(time) = limiter.time_of(None, (context.now)())
    {
        let hashes = hashes.of(limiter.hasher(), commands.items);
        // The command that fails runs again by itself, and says why.
        let _ = limiter.take_hashes(time, hashes, |hash, decision, has_changed| {
            if has_changed {
                journal_effect(context.journal, commands.key, time, hash, 1);
            }
            reply_decision(context.reply, decision);
            done += 1;
        });
    }
    done.into()
}

fn advance(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (time, limiter) =
        (number(args[2], "a time in milliseconds")?, find(context.keys, args[1])?);
    let before = limiter.time();
    limiter.advance(time)?;
    if time > before {
        context.journal.verbatim();
    }
    context.reply.ok();
    Ok(())
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    let (Action::Increment, Sketch::RateLimiter(limiter)) = (effect.action, sketch) else {
        return Ok(false);
    };
    let (time, hash, cost) = match effect.hashes::<u64>()?[..] {
        [time, hash] => (time, hash, 1),
        [time, hash, cost] => (time, hash, cost),
        _ => return Ok(false),
    };
    Ok(limiter.take_hash(time, hash, cost).is_ok_and(|(_, has_changed)| has_changed))
}
