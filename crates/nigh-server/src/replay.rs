//! Runs the commands of a log record.

use nigh_commands::{Access, Args, Settings, settings};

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
    Malformed(&'static str),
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
        let mut understood = true;
        let whole =
            for_each_command(record, |args, frame| understood &= replay(&mut batch, args, frame));
        drop(batch);
        if self.output.ran_out_of_memory {
            return Err(Refusal::OutOfMemory);
        }
        match (whole, understood) {
            (false, _) => Err(Refusal::Malformed("a record does not hold whole commands")),
            (_, false) => {
                Err(Refusal::Malformed("a record holds a command that is not a known write"))
            }
            _ => Ok(()),
        }
    }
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
