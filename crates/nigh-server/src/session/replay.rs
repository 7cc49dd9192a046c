//! Applies the commands and effects of a log record.

use nigh::ErrorKind;
use nigh_commands::effect::Effect;
use nigh_commands::{Access, Args, Settings, args, settings};

use crate::batch::Batch;
use crate::commands;
use crate::engine::Engine;
use crate::resp::Output;
use crate::session::{State, for_each_command};

pub(crate) struct Replayer<'a> {
    engine: &'a Engine,
    client: State,
    output: Output,
}

pub(crate) enum Refusal {
    OutOfMemory,
    Malformed(String),
}

impl<'a> Replayer<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        let client = State { authenticated: true, replaying: true, ..State::default() };
        Self { engine, client, output: Output::default() }
    }

    pub(crate) fn run(&mut self, record: &[u8]) -> Result<(), Refusal> {
        let mut unused = Vec::new();
        self.client.db = 0;
        let mut batch = Batch::new(self.engine, &mut self.client, &mut self.output, &mut unused);
        batch.settings = Settings::DEFAULT;
        // All that can be is applied, for the sake of a repair.
        let (mut rest, mut outcome) = (record, Ok(()));
        while !rest.is_empty() {
            rest = for_each_command(rest, |args, frame| {
                if !replay(&mut batch, args, frame) && outcome.is_ok() {
                    outcome = malformed("a record holds a command that is not a known write");
                }
            });
            match Effect::take(&mut rest) {
                Some(effect) => outcome = outcome.and(apply(&mut batch, effect)),
                None if rest.is_empty() => {}
                None => (rest, outcome) = (&[], malformed("a record does not hold whole entries")),
            }
        }
        drop(batch);
        if self.output.ran_out_of_memory { Err(Refusal::OutOfMemory) } else { outcome }
    }
}

fn malformed(reason: &str) -> Result<(), Refusal> {
    Err(Refusal::Malformed(reason.into()))
}

fn apply(batch: &mut Batch<'_>, effect: Effect<'_>) -> Result<(), Refusal> {
    batch.lock(batch.engine.store.shard_of(effect.key));
    let settings = std::mem::replace(&mut batch.settings, Settings::DEFAULT);
    let applied = effect.apply(&mut batch.keys, &settings);
    batch.keys.settle();
    applied.or_else(|error| match error.kind() {
        ErrorKind::OutOfMemory => Err(Refusal::OutOfMemory),
        _ => {
            let key = args::quoted(effect.key);
            malformed(&format!("a record's change to the key '{key}' cannot be applied: {error}"))
        }
    })
}

/// Tells whether the command is one that a log may hold.
fn replay(batch: &mut Batch<'_>, args: Args<'_>, frame: &[u8]) -> bool {
    match *args {
        [] => return false,
        [b"CONFIG", b"SET", name, value] => {
            return settings::find(name)
                .is_some_and(|setting| (setting.set)(&mut batch.settings, value).is_ok());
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
    batch.execute(args, frame);
    batch.reply.bytes.clear();
    batch.settings = Settings::DEFAULT;
    true
}
