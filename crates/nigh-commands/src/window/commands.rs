//! WINDOW.*.

use nigh::Sketch;
use smallvec::SmallVec;

use super::clock::{follow_clock, host_time, journal_advance};
use super::{Moment, find, kind_within, role_of};
use crate::{Args, Command, Context, Failure, Found, FoundMut, Keys, Outcome, args, chunks};

pub(super) const COMMANDS: &[Command] = crate::rows!(Command: Window {
    "WINDOW.WRITE key AT ms command [arg [arg ...]]", -5, Write, First, write,
        "Runs a write of the key's own family, given without the key, for events of that time. Events older than the window are counted as dropped, and for a filter are an error. Replies as the command does.";
    "WINDOW.READ key [LAST span] [AT ms] command [arg [arg ...]]", -3, Read, First, read,
        "Runs a read of the key's own family, given without the key, on the `span` that ends at that time, in whole panes. A span whose start has been forgotten is an error.";
    "WINDOW.STORE destination key [LAST span] [AT ms]", -3, Write, DestinationAndSource, store,
        "Creates or replaces the destination, as a plain sketch of the window. A filter has no such form. Replies OK.";
    "WINDOW.ADVANCE key ms [DROPPED count]", -3, Shrink, First, advance,
        "Moves the key's time forward, frees what leaves the window, and replies OK. With the server's clock it goes no further than that. `DROPPED`, which the log and replicas are sent, adds to the count of dropped events.";
    "WINDOW.REWIND key ms", 3, Shrink, First, rewind,
        "Moves the key's time back, keeps every event, and replies OK. It undoes a wrong time. A key with the server's clock needs none, and goes no further back than that clock.";
});

/// Runs `inner`, a command without its key.
fn run_wrapped(
    context: &mut Context<'_>,
    key: &[u8],
    inner: Args<'_>,
    moment: Moment,
    writes: bool,
) -> Outcome {
    let (name, rest) = inner.split_first().ok_or(Failure::ARITY)?;
    let (sketch, timeline) = find(context.keys, key)?;
    moment.require_plausible(context, &timeline)?;
    let kind = kind_within(Found::Sketch(sketch));
    let role = role_of(name).filter(|role| Some(role.kind) == kind || role.kind == sketch.kind());
    let role = role.ok_or_else(|| {
        let (name, kind) = (args::quoted(name), kind.unwrap_or(sketch.kind()));
        format!("ERR '{name}' is no command for a window of the kind {kind}")
    })?;
    if role.spec.access.writes() != writes {
        let (what, wrapper) = if writes { ("read", "READ") } else { ("write", "WRITE") };
        return Err(format!("ERR {} is a {what}: give it to WINDOW.{wrapper}", role.name).into());
    }
    let args = SmallVec::<[&[u8]; 8]>::from_iter([name, &key].into_iter().chain(rest).copied());
    if role.spec.keys != Keys::First && (args.len() > 2 || !role.spec.accepts(2)) {
        return Err(format!("ERR {} would name another key: send it by itself", role.name).into());
    }
    let outcome = match role.spec.accepts(args.len()) {
        true => (role.run)(role, context, &args, moment),
        false => Err(Failure::ARITY),
    };
    outcome.map_err(|failure| failure.in_command(role.name))
}

fn write(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if !args::is(args[2], "AT") {
        return Err(Failure::SYNTAX);
    }
    run_wrapped(context, args[1], &args[4..], Moment::at(args[3])?, true)
}

fn read(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (moment, inner) = Moment::take(&args[2..], context.replaying)?;
    run_wrapped(context, args[1], inner, moment, false)
}

fn store(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (moment, []) = Moment::take(&args[3..], context.replaying)? else {
        return Err(Failure::SYNTAX);
    };
    let (Sketch::Windowed(ring), timeline) = find(context.keys, args[2])? else {
        return Err("ERR a filter with a window has no plain form".into());
    };
    moment.require_plausible(context, &timeline)?;
    match context.keys.get(args[1]) {
        Found::Missing => {}
        Found::Sketch(old) if old.kind() == ring.pane_kind() => {}
        _ => return Err(Failure::WRONG_TYPE),
    }
    let merged = ring.merged_within(moment.time_to_read(context, &timeline), moment.last)?;
    // A replay has no reads that keep the merge of the panes, and would make it anew each time.
    chunks::put_as_file(context, args[1], merged, true)?;
    context.reply.ok();
    Ok(())
}

fn advance(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let dropped = match args[3..] {
        [] => 0,
        [keyword, count] if args::is(keyword, "DROPPED") => args::integer(count)
            .and_then(|count| count.try_into().ok())
            .ok_or(Failure::NOT_INTEGER)?,
        _ => return Err(Failure::SYNTAX),
    };
    let (moment, (_, timeline)) = (Moment::at(args[2])?, find(context.keys, args[1])?);
    moment.require_plausible(context, &timeline)?;
    let time = moment
        .time_to_read(context, &timeline)
        .min(host_time(context, &timeline).unwrap_or(u64::MAX));
    if (time > timeline.time() || dropped > 0)
        && let FoundMut::Sketch(sketch) = context.keys.get_mut(args[1])
    {
        sketch.advance(time)?;
        sketch.drop_events(dropped);
        journal_advance(context.journal, args[1], time, dropped);
    }
    context.reply.ok();
    Ok(())
}

fn rewind(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (moment, (_, timeline)) = (Moment::at(args[2])?, find(context.keys, args[1])?);
    let time = moment.at.max(host_time(context, &timeline));
    if let Some(time) = time.filter(|time| *time < timeline.time()) {
        follow_clock(context.keys, context.journal, args[1], time)?;
    }
    context.reply.ok();
    Ok(())
}
