//! WINDOW.*, and the other families' commands on keys that have a window.
//!
//! A command first runs as if its keys had none. If it finds one of the wrong type, [`run`] gives it
//! the role that it has here.

mod adapters;
mod clock;
pub(crate) mod creation;
mod merging;
mod moment;
mod ring;

use std::sync::LazyLock;

use nigh::{Kind, Sketch};
use smallvec::SmallVec;

pub(crate) use self::adapters::Unrecorded;
use self::clock::journal_advance;
pub use self::clock::{as_timed_write, due_time, follow_clock};
pub(crate) use self::clock::{host_time, is_on_time};
pub(crate) use self::merging::merge_file;
pub(crate) use self::moment::{Moment, require_milliseconds};
use crate::effect::{Action, Effect};
use crate::{
    Args, Command, Context, Failure, Family, Found, FoundMut, Keys, Keyspace, Outcome, Run, Spec,
    args, chunks,
};

pub(crate) const FAMILY: Family = Family {
    kinds: &[Kind::Windowed, Kind::RecentFilter],
    commands: COMMANDS,
    fusions: &[],
    replay: Some(replay),
};

const COMMANDS: &[Command] = crate::rows!(Command: Window {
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

/// A command on a key with a window. It is given the command's plain form too.
type Windowed = fn(&Role, &mut Context<'_>, Args<'_>, Moment) -> Outcome;

/// The kind within a window, some commands, and what runs them there.
pub(crate) type RoleRow = (Kind, &'static [&'static str], Windowed);

pub(crate) struct Role {
    pub(crate) name: &'static str,
    spec: Spec,
    plain: Run,
    /// The kind of the panes or of the filter, or `Windowed` for panes of any kind.
    kind: Kind,
    run: Windowed,
}

#[rustfmt::skip]
pub(crate) const ON_RINGS: &[RoleRow] = &[
    (Kind::HyperLogLog, &["DISTINCT.ADD"], ring::add::<1>),
    (Kind::HyperLogLog, &["DISTINCT.COUNT", "DISTINCT.INTERCARD"], ring::read),
    (Kind::HyperLogLog, &["DISTINCT.MERGE"], merging::merge),
    (Kind::Theta, &["THETA.ADD"], ring::add::<1>),
    (Kind::Theta, &["THETA.COUNT", "THETA.BOUNDS", "THETA.JACCARD", "THETA.INTERCARD"], ring::read),
    (Kind::Theta, &["THETA.UNIONSTORE"], merging::merge),
    (Kind::Theta, &["THETA.INTERSTORE", "THETA.DIFFSTORE"], ring::needs_plain),
    (Kind::CountMin, &["CMS.INCRBY"], ring::add::<2>),
    (Kind::CountMin, &["CMS.QUERY"], ring::query),
    (Kind::CountMin, &["CMS.MERGE"], merging::merge),
    (Kind::TopK, &["TOPK.ADD"], ring::add::<1>),
    (Kind::TopK, &["TOPK.INCRBY"], ring::add::<2>),
    (Kind::TopK, &["TOPK.QUERY", "TOPK.COUNT", "TOPK.LIST", "TOPK.INFO"], ring::read),
    (Kind::TopK, &["TOPK.MERGE"], merging::merge),
    (Kind::TDigest, &["TDIGEST.ADD"], ring::add::<1>),
    (Kind::TDigest, &["TDIGEST.QUANTILE", "TDIGEST.CDF", "TDIGEST.MIN", "TDIGEST.MAX", "TDIGEST.INFO"], ring::read),
    (Kind::TDigest, &["TDIGEST.RANK", "TDIGEST.REVRANK", "TDIGEST.BYRANK", "TDIGEST.BYREVRANK"], ring::read),
    (Kind::TDigest, &["TDIGEST.TRIMMED_MEAN"], ring::read),
    (Kind::TDigest, &["TDIGEST.RESET"], ring::reset),
    (Kind::TDigest, &["TDIGEST.MERGE"], merging::merge),
];

static ROLES: LazyLock<Vec<Role>> = LazyLock::new(|| {
    let role = |command: &Command| {
        let name = command.spec.name();
        let &(kind, _, run) = crate::windowed().find(|(_, names, _)| names.contains(&name))?;
        Some(Role { name, spec: command.spec, plain: command.run, kind, run })
    };
    crate::commands().filter_map(role).collect()
});

const NO_WINDOW: Failure =
    Failure::fixed("WRONGTYPE the key has no window: give WINDOW when you create it");
const IS_LIMITER: Failure = Failure::fixed(
    "WRONGTYPE a rate limiter has no window: give it a time with RATE.TAKE AT or RATE.ADVANCE",
);

fn role_of(name: &[u8]) -> Option<&'static Role> {
    ROLES.iter().find(|role| args::is(name, role.name))
}

/// The kind of a window's panes, or of its filter.
fn kind_within(found: Found<'_>) -> Option<Kind> {
    match found {
        Found::Sketch(Sketch::Windowed(ring)) => Some(ring.pane_kind()),
        Found::Sketch(Sketch::RecentFilter(_)) => Some(Kind::RecentFilter),
        _ => None,
    }
}

/// The sketch at `key`, which must have a window, and its timeline.
pub(crate) fn find<'a>(
    keys: &'a dyn Keyspace,
    key: &[u8],
) -> Outcome<(&'a Sketch, nigh::host::Timeline)> {
    match keys.get(key) {
        Found::Missing => Err("ERR not found".into()),
        Found::Sketch(Sketch::RateLimiter(_)) => Err(IS_LIMITER),
        Found::Sketch(sketch) => Ok((sketch, sketch.timeline().ok_or(NO_WINDOW)?)),
        _ => Err(NO_WINDOW),
    }
}

/// Runs a command that has found a key of the wrong type.
pub(crate) fn run(spec: &Spec, cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let role = role_of(spec.name().as_bytes()).ok_or(Failure::WRONG_TYPE)?;
    if !spec.keys.of(args).any(|key| kind_within(cx.keys.get(key)) == Some(role.kind)) {
        return Err(Failure::WRONG_TYPE);
    }
    (role.run)(role, cx, args, Moment::default())
}

/// Whether the command is a read that may have to merge all panes of a window.
pub fn may_merge_panes(spec: &Spec) -> bool {
    let is_cheap = matches!(spec.name(), "CMS.QUERY" | "CMS.INFO");
    let role = role_of(spec.name().as_bytes()).filter(|role| role.kind != Kind::RecentFilter);
    spec.name() == "WINDOW.READ" || role.is_some() && !spec.access.writes() && !is_cheap
}

/// Where in `args` the sketch command begins that this one would run on its key, `args[1]`. A host
/// with permissions for each command must check that one too.
pub fn wrapped_command(spec: &Spec, args: Args<'_>) -> Option<usize> {
    let inner = match spec.name() {
        "WINDOW.WRITE" => args.get(4..)?,
        "WINDOW.READ" => Moment::take(args.get(2..)?, false).ok()?.1,
        _ => return None,
    };
    role_of(inner.first()?).map(|_| args.len() - inner.len())
}

/// Runs `inner`, a command without its key.
fn run_wrapped(
    cx: &mut Context<'_>,
    key: &[u8],
    inner: Args<'_>,
    moment: Moment,
    writes: bool,
) -> Outcome {
    let (name, rest) = inner.split_first().ok_or(Failure::ARITY)?;
    let (sketch, timeline) = find(cx.keys, key)?;
    moment.require_plausible(cx, &timeline)?;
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
        true => (role.run)(role, cx, &args, moment),
        false => Err(Failure::ARITY),
    };
    outcome.map_err(|failure| failure.in_command(role.name))
}

fn write(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if !args::is(args[2], "AT") {
        return Err(Failure::SYNTAX);
    }
    run_wrapped(cx, args[1], &args[4..], Moment::at(args[3])?, true)
}

fn read(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (moment, inner) = Moment::take(&args[2..], cx.replaying)?;
    run_wrapped(cx, args[1], inner, moment, false)
}

fn store(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (moment, []) = Moment::take(&args[3..], cx.replaying)? else { return Err(Failure::SYNTAX) };
    let (Sketch::Windowed(ring), timeline) = find(cx.keys, args[2])? else {
        return Err("ERR a filter with a window has no plain form".into());
    };
    moment.require_plausible(cx, &timeline)?;
    match cx.keys.get(args[1]) {
        Found::Missing => {}
        Found::Sketch(old) if old.kind() == ring.pane_kind() => {}
        _ => return Err(Failure::WRONG_TYPE),
    }
    let merged = ring.merged_within(moment.time_to_read(cx, &timeline), moment.last)?;
    // A replay has no reads that keep the merge of the panes, and would make it anew each time.
    chunks::put_as_file(cx, args[1], merged, true)?;
    cx.reply.ok();
    Ok(())
}

fn advance(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let dropped = match args[3..] {
        [] => 0,
        [keyword, count] if args::is(keyword, "DROPPED") => args::integer(count)
            .and_then(|count| count.try_into().ok())
            .ok_or(Failure::NOT_INTEGER)?,
        _ => return Err(Failure::SYNTAX),
    };
    let (moment, (_, timeline)) = (Moment::at(args[2])?, find(cx.keys, args[1])?);
    moment.require_plausible(cx, &timeline)?;
    let time = moment.time_to_read(cx, &timeline).min(host_time(cx, &timeline).unwrap_or(u64::MAX));
    if (time > timeline.time() || dropped > 0)
        && let FoundMut::Sketch(sketch) = cx.keys.get_mut(args[1])
    {
        sketch.advance(time)?;
        sketch.drop_events(dropped);
        journal_advance(cx.journal, args[1], time, dropped);
    }
    cx.reply.ok();
    Ok(())
}

fn rewind(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (moment, (_, timeline)) = (Moment::at(args[2])?, find(cx.keys, args[1])?);
    let time = moment.at.max(host_time(cx, &timeline));
    if let Some(time) = time.filter(|time| *time < timeline.time()) {
        follow_clock(cx.keys, cx.journal, args[1], time)?;
    }
    cx.reply.ok();
    Ok(())
}

/// The time that a plain read of `sketch` takes for the present.
pub(crate) fn present(cx: &Context<'_>, sketch: &Sketch) -> u64 {
    let Some(timeline) = sketch.timeline() else { return sketch.default_time((cx.now)()) };
    Moment::default().time_to_read(cx, &timeline)
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    let timed = match (effect.action, effect.payload.split_first_chunk()) {
        (Action::Timed, Some((time, [tag, payload @ ..]))) => Action::tagged(*tag)
            .map(|action| (u64::from_le_bytes(*time), Effect { action, payload, ..effect })),
        _ => sketch.timeline().map(|timeline| (timeline.time(), effect)),
    };
    match (timed, sketch) {
        (Some((time, effect)), Sketch::Windowed(ring)) => {
            ring.update(time, 0, |pane| crate::replay_on(effect, pane))
        }
        (Some((time, effect)), Sketch::RecentFilter(filter)) if effect.action == Action::Add => {
            filter.insert_hashes_each(time, &effect.hashes()?, drop).map(|()| true)
        }
        _ => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_name_is_that_of_a_command() {
        let names = crate::windowed().map(|(_, names, _)| names.len());
        assert_eq!(super::ROLES.len(), names.sum());
    }
}
