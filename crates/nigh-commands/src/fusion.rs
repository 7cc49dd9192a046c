//! Neighbouring commands of one item each, with the same name and key, run as one batch.
//!
//! A fused function does only the plain case: the key exists, and takes the items. It stops before
//! the first command that needs more, and the host runs that one and the rest as usual. For those
//! that it does, the replies, the journal and the key end up exactly as they would one at a time.

use crate::{Args, Context, Found, Reply};

/// How one command fuses.
pub struct Fusion {
    pub name: &'static str,
    /// The words of the command with one item, which is the third.
    pub words: usize,
    /// The host must take effects, or keep no journal. To it, [`verbatim`](crate::Journal::verbatim)
    /// stands for all of the commands.
    pub run: fn(&mut Context<'_>, &Commands<'_>) -> Progress,
}

pub struct Commands<'a> {
    pub name: &'a [u8],
    pub key: &'a [u8],
    /// The third word of each, and the fourth if they have one.
    pub items: Args<'a>,
    pub amounts: Args<'a>,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// The commands that have run and replied.
    pub done: usize,
    /// Those of them that count as failed.
    pub failed: usize,
}

impl From<usize> for Progress {
    fn from(done: usize) -> Self {
        Self { done, failed: 0 }
    }
}

impl Commands<'_> {
    /// Journals the first `done` commands as they came.
    pub(crate) fn journal(&self, cx: &mut Context<'_>, done: usize) {
        if done == self.items.len() {
            return cx.journal.verbatim();
        }
        for item in &self.items[..done] {
            cx.journal.command(&[self.name, self.key, item]);
        }
    }
}

/// Replies to each command with its answer, or if `LISTED` with an array of just that.
#[inline]
pub(crate) fn reply_booleans<const LISTED: bool>(reply: &mut dyn Reply, answers: &[bool]) {
    if !LISTED {
        return reply.booleans(answers);
    }
    for answer in answers {
        reply.array(1);
        reply.boolean(*answer);
    }
}

/// Starts fetching what a command with this item will read, for commands that cannot be fused. Tells
/// whether the value is large enough for that to be worth it.
pub fn prefetch(value: Found<'_>, item: &[u8]) -> bool {
    /// A smaller sketch that is in use stays in the cache.
    const LEAST_BYTES: usize = 256 << 10;
    matches!(value, Found::Sketch(sketch) if sketch.memory_bytes() >= LEAST_BYTES && sketch.prefetch(item))
}

/// Builds a family's list from rows of `"NAME", words, function;`.
macro_rules! fusions {
    ($($name:literal, $words:literal, $run:expr;)+) => {
        &[$($crate::fusion::Fusion { name: $name, words: $words, run: $run },)+]
    };
}
pub(crate) use fusions;
