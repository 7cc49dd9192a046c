//! One template, as it is typed and as it is stored.

use std::cmp::Reverse;

use nigh::{Error, ErrorKind};

use crate::effect::{take_number, write_number};
use crate::{Args, Command, Failure, Group, Outcome, Spec, args, glob, rate};

const LONGEST_PATTERN: usize = 128;
/// In bytes, with a space after each word.
pub(super) const LONGEST_DEFINITION: usize = 384;

#[derive(Clone)]
pub struct Template {
    /// Those of SKETCH.TEMPLATE SET, from the pattern on.
    words: Vec<Vec<u8>>,
    idle: Option<u64>,
    pub(super) reserve: &'static Command,
    /// The characters that the pattern spells out.
    literals: usize,
}

/// Whether the command creates an empty sketch from parameters alone.
pub(super) fn is_reserve(spec: &Spec) -> bool {
    let verb = spec.name().split_once('.').map(|(_, verb)| verb);
    matches!(verb, Some("RESERVE" | "CREATE" | "INITBYDIM" | "INITBYPROB"))
}

fn find_reserve(name: &[u8]) -> Outcome<&'static Command> {
    let reserves = || crate::commands().filter(|command| is_reserve(&command.spec));
    reserves().find(|command| args::is(name, command.spec.name())).ok_or_else(|| {
        let names = Vec::from_iter(reserves().map(|command| command.spec.name())).join(", ");
        format!(
            "ERR a template cannot have '{}': its command is one of {names}",
            args::quoted(name)
        )
        .into()
    })
}

impl Template {
    /// Reads `pattern [IDLE span] command [arg ...]`. Only running the command can judge its arguments.
    pub fn parse(words: Args<'_>) -> Outcome<Self> {
        if words.first().is_some_and(|pattern| pattern.len() > LONGEST_PATTERN) {
            return Err(format!("ERR a pattern has at most {LONGEST_PATTERN} bytes").into());
        }
        if words.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_DEFINITION {
            return Err(format!("ERR a template has at most {LONGEST_DEFINITION} bytes").into());
        }
        let (idle, command) = match words {
            [_, keyword, span, command @ ..] if args::is(keyword, "IDLE") => {
                (Some(args::span(span, true)?.as_millis() as u64), command)
            }
            _ => (None, words.get(1..).unwrap_or_default()),
        };
        let reserve = find_reserve(command.first().ok_or(Failure::ARITY)?)?;
        if command.iter().any(|word| args::is(word, "IDLE")) {
            return Err("ERR IDLE comes before the template's command".into());
        }
        if !reserve.spec.accepts(command.len() + 1) {
            return Err(Failure::ARITY.in_command(reserve.spec.name()));
        }
        let (literals, words) = (glob::literals(words[0]), words.iter().map(|word| word.to_vec()));
        let mut template = Self { words: words.collect(), idle, reserve, literals };
        // A limiter that went sooner would give its clients a new burst too early.
        if reserve.spec.group == Group::Rate {
            let refill = rate::refill_time(&template.reserve_words(b""));
            template.idle = idle.map(|idle| idle.max(refill.unwrap_or(0)));
        }
        Ok(template)
    }

    /// Refuses an `IDLE` that [`parse`](Self::parse) takes only because it may have been stored.
    pub(super) fn require_clear_idle(&self) -> Outcome {
        self.idle.map_or(Ok(()), |_| args::span(&self.words[2], false).map(drop))
    }

    pub fn pattern(&self) -> &[u8] {
        &self.words[0]
    }

    /// What [`parse`](Self::parse) took.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.words.iter().map(Vec::as_slice)
    }

    /// The command that sets it.
    pub fn to_command(&self) -> Vec<&[u8]> {
        [&b"SKETCH.TEMPLATE"[..], b"SET"].into_iter().chain(self.words()).collect()
    }

    /// In milliseconds.
    pub(super) fn idle(&self) -> Option<u64> {
        self.idle
    }

    fn arguments(&self) -> &[Vec<u8>] {
        &self.words[if self.idle.is_some() { 4 } else { 2 }..]
    }

    /// The command that creates `key`.
    pub(super) fn reserve_words<'a>(&'a self, key: &'a [u8]) -> Vec<&'a [u8]> {
        let arguments = self.arguments().iter().map(Vec::as_slice);
        [self.reserve.spec.name().as_bytes(), key].into_iter().chain(arguments).collect()
    }

    /// The least wins. The order of their setting plays no part, so all nodes of a cluster agree.
    pub(super) fn precedence(&self) -> impl Ord {
        (Reverse(self.literals), Reverse(self.pattern().len()), self.pattern())
    }

    /// Each word, after its length in LEB128.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for word in self.words() {
            write_number(&mut bytes, word.len() as u64);
            bytes.extend_from_slice(word);
        }
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> nigh::Result<Self> {
        let mut words = Vec::new();
        while !bytes.is_empty() && words.len() <= LONGEST_DEFINITION {
            let len = take_number(&mut bytes).and_then(|len| usize::try_from(len).ok());
            let word = len.and_then(|len| bytes.split_off(..len));
            words.push(word.ok_or(Error::new(ErrorKind::Corrupt, "a template is malformed"))?);
        }
        // It was judged when it was set, so it has a command or an option that came later.
        Self::parse(&words).map_err(|failure| {
            let message = format!("a template is not of this release: {}", failure.text());
            Error::new(ErrorKind::UnsupportedVersion, message)
        })
    }
}

/// The letter case of keywords and the unit of `IDLE` make no difference.
impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.reserve_words(b"").join(&b' ').to_ascii_uppercase());
        (self.pattern(), self.idle, ours) == (other.pattern(), other.idle, theirs)
    }
}

impl std::fmt::Debug for Template {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_list().entries(self.words().map(args::quoted)).finish()
    }
}
