//! What templates do around a command: they create its key, or put off that key's expiry.

use super::creation::Draft;
use super::definition::{LONGEST_DEFINITION, is_reserve};
use super::{Template, Templates};
use crate::{
    Access, Args, Command, Context, Failure, FailureKind, Found, Group, Keys, Life, Outcome, Spec,
    args, rate,
};

/// An expiry is set later than it must be by `IDLE` divided by this. So a busy key's is journaled this
/// many times in each `IDLE`, and not with each write.
const RENEWALS: u64 = 100;

impl Templates {
    /// The most that they add to the journal of a write: a reserve with its defaults spelled out, and
    /// an expiry.
    pub fn journal_bytes(key: &[u8]) -> usize {
        2 * (key.len() + LONGEST_DEFINITION)
    }

    /// As [`Command::call`]. It is not for a replay.
    #[inline]
    pub fn call(&self, command: &Command, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
        let spec = &command.spec;
        if !spec.access.writes() || spec.group == Group::Rate && rate::only_looks(args) {
            return match command.call(context, args) {
                Err(failure) => self.read_as_empty(command, context, args).unwrap_or(Err(failure)),
                done => done,
            };
        }
        match context.keys.life(args[1]) {
            Life::Missing if creates(spec, args) => {
                if let Some(template) = self.for_key(args[1]) {
                    return self.create(template, command, context, args);
                }
            }
            Life::Missing if spec.group == Group::HyperLogLog => self.admit_string(args[1])?,
            Life::Until(expiry) => self.renew_before(spec, context, args, expiry),
            Life::Missing | Life::Lasting => {}
        }
        self.write(command, context, args)
    }

    #[cold]
    fn create(
        &self,
        template: &Template,
        command: &Command,
        context: &mut Context<'_>,
        args: Args<'_>,
    ) -> Outcome {
        let expiry = template.idle().map(|idle| deadline((context.now)(), idle));
        let draft = Draft::new(template, context, args[1])?;
        explained(draft.write(self, command, context, args, expiry), template)
    }

    /// Refuses a PF* string where a template asks for another distinct counter. It would have neither that
    /// one's window nor its expiry, and would keep out the writes that are meant for the key.
    fn admit_string(&self, key: &[u8]) -> Outcome {
        let is_counter =
            |it: &&Template| matches!(it.reserve.spec.group, Group::Distinct | Group::Theta);
        let template = self.for_key(key).filter(is_counter);
        template.map_or(Ok(()), |template| explained(Err(Failure::WRONG_TYPE), template))
    }

    /// Must come before commands are [fused](crate::fusion). Those create no key.
    #[inline]
    pub fn before_fused(&self, spec: &Spec, context: &mut Context<'_>, key: &[u8]) {
        if spec.access.writes()
            && let Life::Until(expiry) = context.keys.life(key)
        {
            self.renew_before(spec, context, &[b"", key], expiry);
        }
    }

    /// An expiry is never made sooner, nor given to a key without one, so a user's own is not cut short.
    #[inline]
    fn renew_before(&self, spec: &Spec, context: &mut Context<'_>, args: Args<'_>, expiry: u64) {
        let (key, now) = (args[1], (context.now)());
        if expiry < now + self.longest_idle
            && let Some(idle) = self.for_key(key).and_then(Template::idle)
            && expiry < now + idle
            && is_use(spec, args)
            && matches!(context.keys.get(key), Found::Sketch(_))
        {
            context.keys.expire_at(key, deadline(now, idle));
            context.journal.expiry(key, deadline(now, idle));
        }
    }

    /// For a read that has failed. A key that is not made yet, or has gone idle, has seen no item.
    #[cold]
    fn read_as_empty(
        &self,
        command: &Command,
        context: &mut Context<'_>,
        args: Args<'_>,
    ) -> Option<Outcome> {
        // Programs use these to learn whether a key exists, and to copy it.
        let spec = &command.spec;
        let describes_key =
            [".INFO", ".DEBUG", ".SCANDUMP"].iter().any(|end| spec.name().ends_with(end));
        if describes_key
            || spec.keys != Keys::First
            || spec.group == Group::Sketch
            || context.keys.life(args[1]) != Life::Missing
        {
            return None;
        }
        let template = self.for_key(args[1])?;
        let outcome =
            Draft::new(template, context, args[1]).and_then(|it| it.read(command, context, args));
        Some(explained(outcome, template))
    }
}

fn deadline(now: u64, idle: u64) -> u64 {
    now + idle + idle / RENEWALS
}

/// Whether the write works on a sketch that is there. The others say themselves what their key is to
/// hold, or only tend it. PF* keys are strings, which in the module are the host's own.
fn is_use(spec: &Spec, args: Args<'_>) -> bool {
    match spec.name() {
        "SKETCH.IMPORT" => args[3..].iter().any(|word| args::is(word, "MERGE")),
        "BLOOMIER.BUILD" | "WINDOW.STORE" | "WINDOW.REWIND" => false,
        name if name.ends_with(".LOADCHUNK") || name.ends_with(".ADVANCE") => false,
        _ => !is_reserve(spec) && spec.group != Group::HyperLogLog,
    }
}

fn creates(spec: &Spec, args: Args<'_>) -> bool {
    let mut options = args[2..].iter().take_while(|word| !args::is(word, "ITEMS"));
    let forbids =
        spec.syntax.contains("NOCREATE") && options.any(|word| args::is(word, "NOCREATE"));
    spec.access == Access::Write && is_use(spec, args) && !forbids
}

/// The usual words would speak of a value that the user cannot find.
fn explained(outcome: Outcome, template: &Template) -> Outcome {
    outcome.map_err(|failure| match failure.kind() {
        FailureKind::WrongType => {
            let (pattern, name) = (args::quoted(template.pattern()), template.reserve.spec.name());
            format!("{} (the template '{pattern}' creates the key with {name})", failure.text())
                .into()
        }
        _ => failure,
    })
}
