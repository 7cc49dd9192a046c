//! Applies the commands and effects of a log record.

use nigh::ErrorKind;
use nigh_commands::effect::Effect;
use nigh_commands::{Access, Args, Settings, args, settings};

use super::executor::Executor;
use super::state::State;
use crate::commands;
use crate::engine::{Client, Engine};
use crate::persist::Refusal;
use crate::resp::{Output, for_each_command};

pub(crate) struct Replayer<'a> {
    engine: &'a Engine,
    state: State,
    output: Output,
}

impl<'a> Replayer<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        let client = Client { authenticated: true, ..Client::default() };
        let state = State { client, replaying: true, ..State::default() };
        Self { engine, state, output: Output::default() }
    }

    pub(crate) fn run(&mut self, record: &[u8]) -> Result<(), Refusal> {
        let mut unused = Vec::new();
        self.state.db = 0;
        let mut executor =
            Executor::new(self.engine, &mut self.state, &mut self.output, &mut unused);
        executor.settings = Settings::DEFAULT;
        // All that can be is applied, for the sake of a repair.
        let (mut rest, mut outcome) = (record, Ok(()));
        while !rest.is_empty() {
            rest = for_each_command(rest, |args, frame| {
                if !replay(&mut executor, args, frame) && outcome.is_ok() {
                    outcome = malformed("a record holds a command that is not a known write");
                }
            });
            match Effect::take(&mut rest) {
                Some(effect) => outcome = outcome.and(apply(&mut executor, effect)),
                None if rest.is_empty() => {}
                None => (rest, outcome) = (&[], malformed("a record does not hold whole entries")),
            }
        }
        drop(executor);
        if self.output.ran_out_of_memory { Err(Refusal::OutOfMemory) } else { outcome }
    }
}

fn malformed(reason: &str) -> Result<(), Refusal> {
    Err(Refusal::Malformed(reason.into()))
}

fn apply(executor: &mut Executor<'_>, effect: Effect<'_>) -> Result<(), Refusal> {
    executor.lock(executor.engine.store.shard_of(effect.key));
    let settings = std::mem::replace(&mut executor.settings, Settings::DEFAULT);
    let applied = nigh_commands::replay(effect, &mut executor.keys, &settings);
    executor.keys.settle();
    applied.or_else(|error| match error.kind() {
        ErrorKind::OutOfMemory => Err(Refusal::OutOfMemory),
        _ => {
            let key = args::quoted(effect.key);
            malformed(&format!("a record's change to the key '{key}' cannot be applied: {error}"))
        }
    })
}

/// Tells whether the command is one that a log may hold.
fn replay(executor: &mut Executor<'_>, args: Args<'_>, frame: &[u8]) -> bool {
    match *args {
        [] => return false,
        [b"CONFIG", b"SET", name, value] => {
            return settings::find(name)
                .is_some_and(|setting| (setting.set)(&mut executor.settings, value).is_ok());
        }
        [b"SELECT", _] => {}
        [name, ..] => {
            if !commands::find(name)
                .is_some_and(|row| row.spec.access != Access::Read && row.spec.accepts(args.len()))
            {
                return false;
            }
        }
    }
    executor.execute(args, frame);
    executor.reply.bytes.clear();
    executor.settings = Settings::DEFAULT;
    true
}
