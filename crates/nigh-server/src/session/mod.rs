//! One client's state, and the step from its request bytes to its reply bytes. No socket is here.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use nigh_commands::Reply;
use parking_lot::Mutex;

use crate::Limits;
use crate::batch::Batch;
use crate::changes::log_failure;
use crate::clients::Card;
use crate::commands::transactions::{Transaction, Watches};
use crate::engine::{Engine, Shutdown};
use crate::pipeline::Pipeline;
use crate::resp::{Output, Parsed, Parser};

/// The input that runs in one turn, after which other clients get the locks and the thread.
const TURN_BYTES: usize = 64 << 10;
/// A buffer that one large command has grown past this is let go.
pub(crate) const KEPT_BUFFER: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) state: State,
    pub(crate) output: Output,
    parser: Parser,
    /// Kept for their allocations, and empty between turns.
    words: Vec<&'static [u8]>,
    pub(crate) changes: Vec<u8>,
}

/// What commands see of their client.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) card: Arc<Mutex<Card>>,
    pub(crate) thread: usize,
    pub(crate) db: u8,
    pub(crate) authenticated: bool,
    pub(crate) replaying: bool,
    pub(crate) transaction: Option<Transaction>,
    pub(crate) watches: Watches,
    /// Ends the turn, and leaves the rest to the connection.
    pub(crate) interrupt: Option<Interrupt>,
    /// Runs of replies to writes in the output, with their number, until the log has those writes.
    pub(crate) write_replies: Vec<(Range<usize>, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupt {
    Close,
    /// The reply waits for a snapshot.
    Save,
    Shutdown(Shutdown),
}

/// How a turn ended.
pub(crate) struct Turn {
    pub(crate) consumed: usize,
    /// Whether it stopped for want of input.
    pub(crate) starved: bool,
}

impl State {
    pub(crate) fn limits<'a>(&self, engine: &'a Engine) -> &'a Limits {
        if self.authenticated { &engine.config.limits } else { &Limits::BEFORE_AUTH }
    }
}

impl Session {
    pub(crate) fn new(engine: &Engine, card: Arc<Mutex<Card>>, thread: usize) -> Self {
        let state = State {
            card,
            thread,
            authenticated: engine.config.password.is_none(),
            ..State::default()
        };
        Self { state, ..Self::default() }
    }

    /// Runs the commands at the start of `input`. [`Session::commit`] must follow before any of the
    /// output is sent.
    pub(crate) fn take_turn(&mut self, engine: &Engine, input: &[u8]) -> Turn {
        let output_end = self.output.bytes.len() + KEPT_BUFFER;
        let mut words = reuse(std::mem::take(&mut self.words));
        let mut batch = Batch::new(engine, &mut self.state, &mut self.output, &mut self.changes);
        let mut turn = Turn { consumed: 0, starved: false };
        let mut pipeline = Pipeline::new(input);
        while turn.consumed < TURN_BYTES
            && batch.reply.bytes.len() < output_end
            && batch.client.interrupt.is_none()
        {
            let rest = &input[turn.consumed..];
            match self.parser.parse(rest, batch.client.limits(engine), &mut words) {
                Parsed::Frame(len) => {
                    pipeline.push(&mut batch, &words, turn.consumed, turn.consumed + len);
                    turn.consumed += len;
                }
                Parsed::Inline(len, frame) => {
                    pipeline.flush(&mut batch);
                    for_each_command(&frame, |args, frame| batch.execute(args, frame));
                    turn.consumed += len;
                }
                Parsed::Incomplete => {
                    turn.starved = true;
                    break;
                }
                Parsed::Malformed(reason) => {
                    pipeline.flush(&mut batch);
                    batch.reply.error(&format!("ERR Protocol error: {reason}"));
                    batch.client.interrupt = Some(Interrupt::Close);
                }
            }
        }
        pipeline.flush(&mut batch);
        drop(batch);
        self.words = reuse(words);
        self.words.shrink_to(KEPT_BUFFER / size_of::<&[u8]>());
        self.changes.shrink_to(KEPT_BUFFER);
        turn
    }

    /// Writes the log up to now, whoever made the changes, since any reply may reflect them. Tells
    /// the position to be synced if this client has writes waiting for their replies.
    pub(crate) fn commit(&mut self, engine: &Engine) -> Option<u64> {
        let log = &engine.persistence.as_ref()?.log;
        let position = log.position();
        if let Err(cause) = log.write_through(position) {
            self.acknowledge(Err(cause));
        }
        (!self.state.write_replies.is_empty()).then_some(position)
    }

    /// Lets the replies to writes stand, or turns each into an error.
    pub(crate) fn acknowledge(&mut self, logged: io::Result<()>) {
        if let Err(cause) = logged {
            let mut error = Output::default();
            error.error(&format!(
                "{}; this write may or may not have taken effect",
                log_failure(&cause)
            ));
            for (range, count) in self.state.write_replies.iter().rev() {
                self.output.bytes.splice(range.clone(), error.bytes.repeat(*count));
            }
        }
        self.state.write_replies.clear();
    }

    pub(crate) fn disconnect(&mut self, engine: &Engine) {
        Batch::new(engine, &mut self.state, &mut self.output, &mut self.changes).unwatch_all();
        let id = self.state.card.lock().id;
        engine.clients.remove(id);
    }
}

/// Calls `visit` with the words and bytes of each frame, and gives what follows the last.
pub(crate) fn for_each_command<'a>(
    mut frames: &'a [u8],
    mut visit: impl FnMut(&[&'a [u8]], &'a [u8]),
) -> &'a [u8] {
    let (mut parser, mut words) = (Parser::default(), Vec::new());
    while frames.starts_with(b"*")
        && let Parsed::Frame(len) = parser.parse(frames, &Limits::NONE, &mut words)
    {
        visit(&words, &frames[..len]);
        frames = &frames[len..];
    }
    frames
}

/// Empties a vector and lends its allocation to another lifetime: `collect` works in place.
fn reuse<'b>(mut words: Vec<&[u8]>) -> Vec<&'b [u8]> {
    words.clear();
    words.into_iter().map(|_| &[][..]).collect()
}
