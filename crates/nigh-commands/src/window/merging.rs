//! Merges rings pane by pane, and keeps a source that is ahead from emptying the destination.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nigh::host::require_near_clock;
use nigh::{Kind, Sketch, Windowed};

use super::adapters::{Overlay, run_aside};
use super::clock::host_time;
use super::ring::rings;
use super::{Moment, Role};
use crate::chunks::put_as_file;
use crate::{Args, Context, Failure, Found, Keys, Outcome, args};

/// The rings as they may be merged into the first. Under the host's clock, the events of one that is
/// slightly ahead count as now.
fn admitted<'a>(context: &Context<'_>, rings: &[&'a Windowed]) -> Outcome<Vec<Cow<'a, Windowed>>> {
    let mut admitted = Vec::from_iter(rings.iter().copied().map(Cow::Borrowed));
    if let Some(now) = host_time(context, &rings[0].timeline()) {
        for (place, ring) in admitted.iter_mut().enumerate() {
            if place > 0 {
                require_near_clock(ring.time(), now)?;
            }
            if ring.timeline().is_ahead_of(now) {
                let mut copy = ring.try_clone()?;
                copy.rewind(now)?;
                *ring = Cow::Owned(copy);
            }
        }
    } else if let Some(first) = rings.iter().position(|ring| ring.time() > 0 && !context.replaying)
    {
        let timeline = rings[first].timeline();
        rings.iter().try_for_each(|ring| timeline.require_near(&ring.timeline()))?;
    }
    Ok(admitted)
}

/// A replay, which reads no clock, can repeat a merge only if no ring was set back.
fn put(context: &mut Context<'_>, key: &[u8], merged: Windowed, was_rewound: bool) -> Outcome {
    if was_rewound {
        return put_as_file(context, key, merged.into(), true);
    }
    context.keys.put(key, merged.into())?;
    context.journal.verbatim();
    Ok(())
}

fn any_rewound(rings: &[Cow<'_, Windowed>]) -> bool {
    rings.iter().any(|ring| matches!(ring, Cow::Owned(_)))
}

/// Merges an imported ring into that at `key`.
pub(crate) fn merge_file(context: &mut Context<'_>, key: &[u8], theirs: &Windowed) -> Outcome {
    let Found::Sketch(Sketch::Windowed(ours)) = context.keys.get(key) else {
        return Err(Failure::WRONG_TYPE);
    };
    let rings = admitted(context, &[ours, theirs])?;
    let (mut merged, was_rewound) = (rings[0].try_clone()?, any_rewound(&rings));
    merged.merge(&rings[1])?;
    put(context, key, merged, was_rewound)
}

/// A merging command's words, from which those of one pane are made.
struct Request<'a> {
    args: Args<'a>,
    /// The place of the first source.
    first: usize,
    /// The places of each key among the sources.
    sources: BTreeMap<&'a [u8], Vec<usize>>,
    options: Args<'a>,
}

impl<'a> Request<'a> {
    fn new(role: &Role, args: Args<'a>) -> Self {
        let first = if role.spec.keys == Keys::DestinationAndCounted { 3 } else { 2 };
        let mut sources = BTreeMap::<_, Vec<_>>::new();
        let keys = role.spec.keys.of(args).skip(1).enumerate();
        let count = keys.map(|(place, key)| sources.entry(key).or_default().push(place)).count();
        Self { args, first, sources, options: &args[first + count..] }
    }

    /// The places of these keys among the sources, in order. A command needs at least one.
    fn places_of(&self, keys: impl Iterator<Item = &'a [u8]>) -> Vec<usize> {
        let mut places =
            Vec::from_iter(keys.filter_map(|key| self.sources.get(key)).flatten().copied());
        places.sort_unstable();
        if places.is_empty() { vec![0] } else { places }
    }

    /// The command with only those sources. The whole one has been found valid.
    fn with_sources<'w>(&'w self, places: &[usize], count: &'w [u8]) -> Vec<&'w [u8]> {
        let mut words = [self.args[0], self.args[1], count][..self.first].to_vec();
        words.extend(places.iter().map(|place| self.args[self.first + place]));
        match self.options {
            [word, weights @ ..] if args::is(word, "WEIGHTS") => {
                words.push(word);
                words.extend(places.iter().map(|place| weights[*place]));
            }
            options => words.extend(options),
        }
        words
    }
}

pub(super) fn merge(
    role: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    for key in role.spec.keys.of(args) {
        match context.keys.get(key) {
            Found::Missing | Found::Sketch(Sketch::Windowed(_)) => {}
            Found::Sketch(sketch) if sketch.kind() == role.kind => {
                let advice = "make a plain one with WINDOW.STORE";
                return Err(format!("ERR only some of the keys have a window: {advice}").into());
            }
            _ => return Err(Failure::WRONG_TYPE),
        }
    }
    let (keys, rings): (Vec<_>, Vec<_>) = rings(role, context.keys, args).into_iter().unzip();
    let (rings, request) = (admitted(context, &rings)?, Request::new(role, args));
    let (rings, was_rewound) = (Vec::from_iter(rings.iter().map(|it| &**it)), any_rewound(&rings));
    let (empty, mut is_whole) = (rings[0].template(), true);
    let merged = Windowed::combine(&rings, |parts| {
        // Naming only the sources that have the pane keeps the cost to what they hold.
        let places = request.places_of(parts.iter().map(|(ring, _)| keys[*ring]));
        let count = places.len().to_string();
        let words = match std::mem::take(&mut is_whole) {
            true => args.to_vec(),
            false => request.with_sources(&places, count.as_bytes()),
        };
        let shown = parts.iter().map(|(ring, pane)| (keys[*ring], *pane));
        let mut overlay = Overlay::new(context.keys, shown).with_rings_as(empty);
        run_aside(context, &mut overlay, |context| (role.plain)(context, &words))?;
        // A command that puts nothing has found its destination, the first key, already right.
        let kept = parts.first().filter(|(ring, _)| *ring == 0).map_or(empty, |(_, pane)| pane);
        overlay.put.map_or_else(|| kept.try_clone(), Ok).map_err(Failure::from)
    })?;
    if !context.replaying {
        merged.require_room(merged.time(), 0)?;
    }
    let count = (role.kind == Kind::Theta && !context.replaying)
        .then(|| merged.merged(moment.time_to_read(context, &merged.timeline())))
        .transpose()?;
    put(context, args[1], merged, was_rewound)?;
    match count {
        Some(Sketch::Theta(sketch)) => context.reply.count(sketch.estimate()),
        _ => context.reply.ok(),
    }
    Ok(())
}
