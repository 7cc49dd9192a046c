//! Lets a merge take a missing source for an empty sketch, if a template would create that key. It has
//! had no write yet, or has gone idle.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use nigh::Sketch;

use super::Templates;
use super::creation::Draft;
use crate::chunks::put_as_file;
use crate::window::Unrecorded;
use crate::{Args, Command, Context, Found, FoundMut, Group, Keys, Keyspace, Outcome, Unheard};

impl Templates {
    /// Runs a write, and again with its missing sources as empty if it fails.
    #[inline]
    pub(super) fn write(
        &self,
        command: &Command,
        context: &mut Context<'_>,
        args: Args<'_>,
    ) -> Outcome {
        match command.call(context, args) {
            Err(_) if self.lacks_source(command, context, args) => {
                self.with_empty(command, context, args)
            }
            outcome => outcome,
        }
    }

    #[cold]
    fn lacks_source(&self, command: &Command, context: &Context<'_>, args: Args<'_>) -> bool {
        let spec = &command.spec;
        // These take any missing key for an empty one.
        let is_lenient = matches!(spec.group, Group::HyperLogLog | Group::Distinct | Group::Theta);
        !is_lenient && missing(spec.keys, context, args).any(|key| self.for_key(key).is_some())
    }

    #[cold]
    fn with_empty(&self, command: &Command, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
        let (mut patterns, mut empty) = (BTreeMap::new(), BTreeMap::new());
        for key in missing(command.spec.keys, context, args) {
            let Some(template) = self.for_key(key) else { continue };
            patterns.insert(key, template.pattern());
            if let Entry::Vacant(place) = empty.entry(template.pattern()) {
                place.insert(Draft::new(template, context, key)?.sketch);
            }
        }
        let host = Context {
            keys: context.keys,
            journal: context.journal,
            reply: &mut Unheard,
            ..*context
        };
        let keys = &mut WithEmpty { host, patterns, empty };
        command.call(
            &mut Context { keys, journal: &mut Unrecorded, reply: context.reply, ..*context },
            args,
        )
    }
}

fn missing<'a>(
    keys: Keys,
    context: &Context<'_>,
    args: Args<'a>,
) -> impl Iterator<Item = &'a [u8]> {
    keys.of(args).skip(1).filter(|key| matches!(context.keys.get(key), Found::Missing))
}

/// The host's keys, and empty sketches in the place of some that it lacks.
struct WithEmpty<'a> {
    host: Context<'a>,
    /// Of each such key's template.
    patterns: BTreeMap<&'a [u8], &'a [u8]>,
    /// One for each pattern, however many keys it stands for.
    empty: BTreeMap<&'a [u8], Sketch>,
}

impl Keyspace for WithEmpty<'_> {
    fn get(&self, key: &[u8]) -> Found<'_> {
        match self.patterns.get(key) {
            Some(pattern) => Found::Sketch(&self.empty[pattern]),
            None => self.host.keys.get(key),
        }
    }

    /// Only the result is journaled, so no source may change.
    fn get_mut(&mut self, _: &[u8]) -> FoundMut<'_> {
        FoundMut::Other
    }

    /// A replay consults no template, and so could not repeat the command.
    fn put(&mut self, key: &[u8], sketch: Sketch) -> Outcome {
        put_as_file(&mut self.host, key, sketch, true)
    }
}
