//! Applies the commands and effects of a log record.

use nigh::ErrorKind;
use nigh_commands::effect::Effect;
use nigh_commands::{Access, Args, FailureKind, Settings, args, settings};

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
                let replayed = replay(&mut executor, args, frame);
                outcome = std::mem::replace(&mut outcome, Ok(())).and(replayed);
            });
            match Effect::take(&mut rest) {
                Some(effect) => outcome = outcome.and(apply(&mut executor, effect)),
                None if rest.is_empty() => {}
                None => (rest, outcome) = (&[], malformed("a record does not hold whole entries")),
            }
        }
        outcome
    }
}

fn malformed(reason: &str) -> Result<(), Refusal> {
    Err(Refusal::Unusable(reason.into()))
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

fn replay(executor: &mut Executor<'_>, args: Args<'_>, frame: &[u8]) -> Result<(), Refusal> {
    let unknown =
        |what, name| Refusal::Unknown(format!("the unknown {what} '{}'", args::quoted(name)));
    match *args {
        [] => return malformed("a record holds an empty command"),
        [b"CONFIG", b"SET", name, value] => {
            let setting = settings::find(name).ok_or_else(|| unknown("setting", name))?;
            return (setting.set)(&mut executor.settings, value).map_err(Refusal::Unusable);
        }
        [b"SELECT", _] => {}
        [name, ..] => {
            let spec = commands::find(name).ok_or_else(|| unknown("command", name))?.spec;
            if spec.access == Access::Read || !spec.accepts(args.len()) {
                return malformed(&format!(
                    "a record holds a {} that is no valid write",
                    spec.name()
                ));
            }
        }
    }
    executor.execute(args, frame);
    executor.reply.bytes.clear();
    executor.settings = Settings::DEFAULT;
    match executor.reply.failure.take() {
        None => Ok(()),
        Some(failure) if failure.kind() == FailureKind::OutOfMemory => Err(Refusal::OutOfMemory),
        Some(failure) => {
            let start =
                Vec::from_iter(args.iter().take(2).map(|word| args::quoted(word))).join(" ");
            malformed(&format!("a record's write '{start}' fails: {}", failure.text()))
        }
    }
}
