//! The values that can be merged any number of times with one result, and what a merge would add.

mod chain;

use std::collections::HashSet;
use std::fmt::Display;

use nigh::Sketch;
use nigh::host::ExhaustiveKind;

use super::values::KeyType;
use super::{PerKey, Skip, payload};
use crate::sketch::file::OVERFULL;

pub(super) fn cannot_merge(reason: impl Display) -> Skip {
    Skip::new(format!("the target has another value, and they cannot be merged: {reason}"))
}

pub(super) enum Mergeable {
    Set(Vec<Vec<u8>>),
    Sketch(Sketch),
}

impl Mergeable {
    pub(super) fn of_payload(payload: &[u8], key_type: &KeyType) -> PerKey<Self> {
        match key_type {
            KeyType::Set => payload::to_members(payload).map(Self::Set),
            KeyType::String => payload::to_sketch(payload)
                .map(Self::Sketch)
                .map_err(|_| cannot_merge("a string has no union")),
            _ => payload::to_sketch(payload).and_then(Self::of_sketch),
        }
    }

    pub(super) fn of_sketch(sketch: Sketch) -> PerKey<Self> {
        Command::of(&sketch).map(|_| Self::Sketch(sketch))
    }
}

/// How a server adds one sketch's items to another.
#[derive(Clone, Copy)]
pub(super) enum Command {
    /// The destination is one of the parts.
    Merge(&'static str),
    /// The destination is overwritten, so it is named as a source too.
    Store(&'static str),
}

impl Command {
    fn of(sketch: &Sketch) -> PerKey<Self> {
        use ExhaustiveKind as Kind;
        let obstacle = match sketch.kind().exhaustive() {
            Kind::HyperLogLog if matches!(sketch, Sketch::RedisHyperLogLog(_)) => {
                return Ok(Self::Merge("PFMERGE"));
            }
            Kind::HyperLogLog => return Ok(Self::Merge("DISTINCT.MERGE")),
            Kind::Theta => return Ok(Self::Store("THETA.UNIONSTORE")),
            Kind::Bloom | Kind::ScalableBloom => return Ok(Self::Store("BF.UNIONSTORE")),
            Kind::CountingBloom | Kind::CountMin | Kind::TopK | Kind::TDigest => {
                "would count twice what both have"
            }
            Kind::Cuckoo | Kind::Bloomier | Kind::RateLimiter => "has no union",
            Kind::Windowed | Kind::RecentFilter => {
                "has a window, which this command does not merge"
            }
        };
        Err(cannot_merge(format_args!("a {} sketch {obstacle}", sketch.kind())))
    }

    pub(super) fn words<'a>(self, key: &'a [u8], other: &'a [u8]) -> Vec<&'a [u8]> {
        match self {
            Self::Merge(name) => vec![name.as_bytes(), key, other],
            Self::Store(name) => vec![name.as_bytes(), key, key, other],
        }
    }
}

pub(super) fn missing_members<'a>(ours: &'a [Vec<u8>], theirs: &[Vec<u8>]) -> Vec<&'a [u8]> {
    let theirs: HashSet<_> = theirs.iter().collect();
    ours.iter().filter(|member| !theirs.contains(member)).map(Vec::as_slice).collect()
}

pub(super) struct Union {
    pub(super) sketch: Sketch,
    /// `None` if no command makes it.
    pub(super) command: Option<Command>,
    is_overfull: bool,
}

impl Union {
    /// `None` if `theirs` has all that `ours` does.
    pub(super) fn of(ours: &Sketch, theirs: Sketch) -> PerKey<Option<Self>> {
        let command = Command::of(ours)?;
        let union = match (ours, theirs) {
            (Sketch::RedisBloom(ours), Sketch::RedisBloom(theirs)) => chain::unite(ours, *theirs)
                .map(|united| {
                    united.map(|(filter, fill)| Self {
                        command: (filter.sub_filters() == 1).then_some(command),
                        sketch: filter.into(),
                        is_overfull: fill > OVERFULL,
                    })
                }),
            (ours, theirs) => unite(ours, theirs).map(|united| {
                united.map(|sketch| Self {
                    is_overfull: sketch.as_membership().is_some()
                        && sketch.summary().fill > Some(OVERFULL),
                    sketch,
                    command: Some(command),
                })
            }),
        };
        union.map_err(cannot_merge)
    }

    /// The rate of false positives of a filter that now holds more than it was made for.
    pub(super) fn excessive_rate(&self) -> Option<f64> {
        self.is_overfull.then(|| self.sketch.summary().error).flatten()
    }
}

fn unite(ours: &Sketch, theirs: Sketch) -> nigh::Result<Option<Sketch>> {
    let mut union = theirs.clone();
    union.merge(ours)?;
    // A merge that adds nothing may still change a count or an encoding, as one with itself does.
    let mut unchanged = theirs.clone();
    unchanged.merge(&theirs)?;
    Ok((union != theirs && union != unchanged).then_some(union))
}
