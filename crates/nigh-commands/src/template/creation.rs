//! Runs a command on a key that a template has made, and that the host does not have yet. So a write
//! that fails, and any read, leaves no key behind.

use nigh::Sketch;

use super::{Template, Templates};
use crate::effect::{Action, Effect};
use crate::{
    Args, Command, Context, Failure, Found, FoundMut, Journal, Keyspace, Outcome, Unheard,
};

/// An empty sketch, and the commands that create it under any settings.
pub(super) struct Draft {
    pub(super) sketch: Sketch,
    creation: Vec<Entry>,
}

impl Draft {
    pub(super) fn new(template: &Template, context: &Context<'_>, key: &[u8]) -> Outcome<Self> {
        let words = template.reserve_words(key);
        let mut keys = WithDraft { host: None, key, sketch: None };
        let mut journal = Held { host: None, entries: Vec::new() };
        let context = &mut Context {
            keys: &mut keys,
            reply: &mut Unheard,
            journal: &mut journal,
            ..*context
        };
        let reserved = template.reserve.call(context, &words);
        reserved.map_err(|failure| failure.in_command(template.reserve.spec.name()))?;
        let spelled_out = |entry| match entry {
            Entry::Verbatim => Entry::command(&words),
            entry => entry,
        };
        let creation = journal.entries.into_iter().map(spelled_out).collect();
        Ok(Self { sketch: keys.sketch.ok_or(Failure::WRONG_TYPE)?, creation })
    }

    pub(super) fn read(
        self,
        command: &Command,
        context: &mut Context<'_>,
        args: Args<'_>,
    ) -> Outcome {
        let keys =
            &mut WithDraft { host: Some(context.keys), key: args[1], sketch: Some(self.sketch) };
        let journal = &mut Held { host: None, entries: Vec::new() };
        command.call(&mut Context { keys, journal, reply: context.reply, ..*context }, args)
    }

    /// Gives the key to the host, unless the write fails.
    pub(super) fn write(
        self,
        templates: &Templates,
        command: &Command,
        context: &mut Context<'_>,
        args: Args<'_>,
        expiry: Option<u64>,
    ) -> Outcome {
        let key = args[1];
        let mut keys = WithDraft { host: Some(context.keys), key, sketch: Some(self.sketch) };
        let mut journal = Held { host: Some(context.journal), entries: Vec::new() };
        let drafting = &mut Context {
            keys: &mut keys,
            journal: &mut journal,
            reply: context.reply,
            ..*context
        };
        templates.write(command, drafting, args)?;
        let (sketch, changes) = (keys.sketch.expect("a write removes no key"), journal.entries);
        context.keys.put(key, sketch)?;
        self.creation.iter().for_each(|entry| entry.tell(context.journal, key));
        // A large write may be a record of its own, and a crash before it must leave no lasting key.
        if let Some(at) = expiry {
            context.keys.expire_at(key, at);
            context.journal.expiry(key, at);
        }
        changes.iter().for_each(|entry| entry.tell(context.journal, key));
        Ok(())
    }
}

/// The host's keys, and one more.
struct WithDraft<'a> {
    host: Option<&'a mut dyn Keyspace>,
    key: &'a [u8],
    sketch: Option<Sketch>,
}

impl Keyspace for WithDraft<'_> {
    fn get(&self, key: &[u8]) -> Found<'_> {
        match &self.host {
            Some(host) if key != self.key => host.get(key),
            _ => self.sketch.as_ref().map_or(Found::Missing, Found::Sketch),
        }
    }

    fn get_mut(&mut self, key: &[u8]) -> FoundMut<'_> {
        match &mut self.host {
            Some(host) if key != self.key => host.get_mut(key),
            _ => self.sketch.as_mut().map_or(FoundMut::Missing, FoundMut::Sketch),
        }
    }

    /// A write replaces only its first key.
    fn put(&mut self, _: &[u8], sketch: Sketch) -> Outcome {
        self.sketch = Some(sketch);
        Ok(())
    }
}

enum Entry {
    Verbatim,
    Command(Vec<Vec<u8>>),
    Effect(Action, Vec<u8>),
}

impl Entry {
    fn command(words: Args<'_>) -> Self {
        Self::Command(words.iter().map(|word| word.to_vec()).collect())
    }

    fn tell(&self, journal: &mut dyn Journal, key: &[u8]) {
        match self {
            Self::Verbatim => journal.verbatim(),
            Self::Command(words) => {
                journal.command(&Vec::from_iter(words.iter().map(Vec::as_slice)))
            }
            Self::Effect(action, payload) => {
                journal.effect(Effect { action: *action, key, payload })
            }
        }
    }
}

/// Holds back what it is told.
struct Held<'a> {
    /// `None` for a reserve and for a read.
    host: Option<&'a mut dyn Journal>,
    entries: Vec<Entry>,
}

impl Journal for Held<'_> {
    fn verbatim(&mut self) {
        self.entries.push(Entry::Verbatim);
    }

    fn command(&mut self, args: Args<'_>) {
        self.entries.push(Entry::command(args));
    }

    fn read_mutated(&mut self) {}

    fn read_may_mutate(&self) -> bool {
        false
    }

    /// No reserve has an effect. Saying yes spares it the long forms that are meant for RedisBloom,
    /// which cannot be the replica of a host with templates.
    fn takes_effects(&self) -> bool {
        self.host.as_ref().is_none_or(|host| host.takes_effects())
    }

    fn effect(&mut self, effect: Effect<'_>) {
        self.entries.push(Entry::Effect(effect.action, effect.payload.to_vec()));
    }

    fn reserve(&mut self, payload_bytes: usize) -> Outcome {
        self.host.as_mut().map_or(Ok(()), |host| host.reserve(payload_bytes))
    }
}
