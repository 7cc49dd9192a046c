use std::borrow::Cow;

use nigh::ErrorKind;

use crate::Spec;

pub type Outcome<T = ()> = Result<T, Failure>;

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The whole text, with its code, such as `ERR not found`. Hosts keep it to one line.
    Text(Cow<'static, str>),
    /// The usual complaint about the number of arguments, which names the command.
    Arity,
}

impl Failure {
    pub const WRONG_TYPE: Self =
        Self::fixed("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const KEY_EXISTS: Self = Self::fixed("BUSYKEY Target key name already exists.");
    pub const SYNTAX: Self = Self::fixed("ERR syntax error");
    pub const NOT_INTEGER: Self = Self::fixed("ERR value is not an integer or out of range");

    pub const fn fixed(text: &'static str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }

    pub fn text(&self, command: &Spec) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Arity => {
                let name = command.name().to_lowercase();
                format!("ERR wrong number of arguments for '{name}' command").into()
            }
        }
    }

    /// The text for a library error that Redis has no words of its own for.
    pub fn describe(error: &nigh::Error) -> String {
        let code = if error.kind() == ErrorKind::OutOfMemory { "OOM" } else { "ERR" };
        format!("{code} {error}")
    }
}

impl From<&'static str> for Failure {
    fn from(text: &'static str) -> Self {
        Self::fixed(text)
    }
}

impl From<String> for Failure {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<nigh::Error> for Failure {
    fn from(error: nigh::Error) -> Self {
        Self::describe(&error).into()
    }
}
