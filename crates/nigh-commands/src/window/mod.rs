//! The other families' commands on keys that have a window.
//!
//! A command first runs as if its keys had none. If it finds one of the wrong type, [`run`] gives it
//! the role that it has here.

mod adapters;
mod clock;
mod commands;
pub(crate) mod creation;
mod merging;
mod moment;
mod ring;

use std::sync::LazyLock;

use nigh::{Kind, Sketch};

pub(crate) use self::adapters::Unrecorded;
pub use self::clock::{as_timed_write, due_time, follow_clock};
pub(crate) use self::clock::{host_time, is_on_time};
pub(crate) use self::merging::merge_file;
pub(crate) use self::moment::{Moment, require_milliseconds};
use crate::effect::{Action, Effect};
use crate::{Args, Command, Context, Failure, Family, Found, Keyspace, Outcome, Run, Spec, args};

pub(crate) const FAMILY: Family = Family {
    kinds: &[Kind::Windowed, Kind::RecentFilter],
    commands: commands::COMMANDS,
    fusions: &[],
    replay: Some(replay),
};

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
        Found::Missing => Err(Failure::NOT_FOUND),
        Found::Sketch(Sketch::RateLimiter(_)) => Err(IS_LIMITER),
        Found::Sketch(sketch) => Ok((sketch, sketch.timeline().ok_or(NO_WINDOW)?)),
        _ => Err(NO_WINDOW),
    }
}

/// Runs a command that has found a key of the wrong type.
pub(crate) fn run(spec: &Spec, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let role = role_of(spec.name().as_bytes()).ok_or(Failure::WRONG_TYPE)?;
    if !spec.keys.of(args).any(|key| kind_within(context.keys.get(key)) == Some(role.kind)) {
        return Err(Failure::WRONG_TYPE);
    }
    (role.run)(role, context, args, Moment::default())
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

/// The time that a plain read of `sketch` takes for the present.
pub(crate) fn present(context: &Context<'_>, sketch: &Sketch) -> u64 {
    let Some(timeline) = sketch.timeline() else { return sketch.default_time((context.now)()) };
    Moment::default().time_to_read(context, &timeline)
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
