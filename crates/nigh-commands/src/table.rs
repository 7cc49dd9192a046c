//! What hosts, `COMMAND` and the reference need to know about a command.

use std::ops::Range;

use crate::{Args, Group, args};

#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The name in capitals, a space, and the arguments as the reference shows them.
    pub syntax: &'static str,
    /// One or two sentences of Markdown: what it does and what it replies.
    pub summary: &'static str,
    /// The number of words with the name, or if negative, the least number.
    pub arity: i32,
    pub access: Access,
    pub keys: Keys,
    pub group: Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// A read that may change how its key is stored: see [`Journal::read_mutated`](crate::Journal::read_mutated).
    MutatingRead,
    /// A write that may take more memory.
    Write,
    /// A write that never does, and so runs when memory is full.
    Shrink,
}

/// Which words are keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    None,
    /// `key …`
    First,
    /// `source destination …`
    FirstTwo,
    /// `destination source …`
    DestinationAndSource,
    /// `SUBCOMMAND key …`
    Second,
    /// `key [key …]`
    All,
    /// `destination source [source …]`
    DestinationAndSources,
    /// `destination count source [source …] …`
    DestinationAndCounted,
    /// `OPERATION destination source [source …]`
    FromSecond,
    /// `key value [key value …]`
    Pairs,
    /// `count key [key …] …`
    Counted,
}

impl Spec {
    pub fn name(&self) -> &'static str {
        self.syntax.split_once(' ').map_or(self.syntax, |(name, _)| name)
    }

    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        let arity = self.arity.unsigned_abs() as usize;
        words == arity || (self.arity < 0 && words > arity)
    }
}

impl Access {
    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Shrink)
    }
}

impl Keys {
    /// The first and last positions that are always keys: 0 for none, and -1 for the last word.
    pub fn fixed_range(self) -> (i32, i32) {
        match self {
            Self::None | Self::Counted => (0, 0),
            Self::First | Self::DestinationAndCounted => (1, 1),
            Self::FirstTwo | Self::DestinationAndSource => (1, 2),
            Self::Second => (2, 2),
            Self::All | Self::DestinationAndSources | Self::Pairs => (1, -1),
            Self::FromSecond => (2, -1),
        }
    }

    /// The distance between the keys of that range, or 0 if it has none.
    pub fn step(self) -> i32 {
        if self == Self::Pairs { 2 } else { self.fixed_range().0.min(1) }
    }

    /// Whether an argument says how many keys there are.
    pub fn are_counted(self) -> bool {
        matches!(self, Self::DestinationAndCounted | Self::Counted)
    }

    /// The position of the first key that a write may create.
    #[inline]
    pub fn destination(self) -> usize {
        if matches!(self, Self::FirstTwo | Self::FromSecond) { 2 } else { 1 }
    }

    /// The keys among `args`. A bad count gives any destination alone, and the command refuses it.
    pub fn of<'a>(self, args: Args<'a>) -> impl Iterator<Item = &'a [u8]> {
        let counted_after = |position: usize| {
            let count = args.get(position).and_then(|count| args::integer(count)).unwrap_or(0);
            position + 1..position + 1 + count.clamp(0, args.len() as i64) as usize
        };
        let (first, second): (Range<usize>, Range<usize>) = match self {
            Self::None => (0..0, 0..0),
            Self::First => (1..2, 0..0),
            Self::FirstTwo | Self::DestinationAndSource => (1..3, 0..0),
            Self::Second => (2..3, 0..0),
            Self::All | Self::DestinationAndSources | Self::Pairs => (1..args.len(), 0..0),
            Self::DestinationAndCounted => (1..2, counted_after(2)),
            Self::FromSecond => (2..args.len(), 0..0),
            Self::Counted => (0..0, counted_after(1)),
        };
        let step = if self == Self::Pairs { 2 } else { 1 };
        first.step_by(step).chain(second).filter_map(|index| args.get(index).copied())
    }
}

/// Builds table rows. After the row type come groups, `Group { … }`, of
/// `"SYNTAX", arity, Access, Keys, function, "Summary.";`.
#[macro_export]
macro_rules! rows {
    ($row:ident: $($group:ident {
        $($syntax:literal, $arity:literal, $access:ident, $keys:ident, $run:expr, $summary:literal;)+
    })+) => {
        &[$($($row {
            spec: $crate::Spec {
                syntax: $syntax,
                summary: $summary,
                arity: $arity,
                access: $crate::Access::$access,
                keys: $crate::Keys::$keys,
                group: $crate::Group::$group,
            },
            run: $run,
        },)+)+]
    };
}
