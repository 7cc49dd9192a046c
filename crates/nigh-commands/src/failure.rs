use std::borrow::Cow;

use nigh::{ErrorDetail, ErrorKind};

pub type Outcome<T = ()> = Result<T, Failure>;

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    kind: FailureKind,
    /// With its code, such as `ERR not found`. Hosts keep it to one line.
    text: Cow<'static, str>,
}

/// What a host treats apart from other failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// Its text names the command, and so comes from [`Failure::in_command`].
    Arity,
    OutOfMemory,
    WrongType,
    Other,
}

impl Failure {
    pub const ARITY: Self = Self::of_kind(FailureKind::Arity, "ERR wrong number of arguments");
    pub const OVER_MEMORY_LIMIT: Self = Self::of_kind(
        FailureKind::OutOfMemory,
        "OOM command not allowed when used memory > 'maxmemory'.",
    );
    pub const WRONG_TYPE: Self = Self::of_kind(
        FailureKind::WrongType,
        "WRONGTYPE Operation against a key holding the wrong kind of value",
    );
    pub const BUSY_KEY: Self = Self::fixed("BUSYKEY Target key name already exists.");
    pub const KEY_EXISTS: Self = Self::fixed("ERR key already exists");
    pub const NOT_FOUND: Self = Self::fixed("ERR not found");
    pub const SYNTAX: Self = Self::fixed("ERR syntax error");
    pub const NOT_INTEGER: Self = Self::fixed("ERR value is not an integer or out of range");

    pub const fn fixed(text: &'static str) -> Self {
        Self::of_kind(FailureKind::Other, text)
    }

    const fn of_kind(kind: FailureKind, text: &'static str) -> Self {
        Self { kind, text: Cow::Borrowed(text) }
    }

    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The failure as the command of this name replies with it.
    pub fn in_command(mut self, name: &str) -> Self {
        if self.kind == FailureKind::Arity {
            self = format!("{} for '{}' command", self.text, name.to_lowercase()).into();
        }
        self
    }
}

impl From<&'static str> for Failure {
    fn from(text: &'static str) -> Self {
        Self::fixed(text)
    }
}

impl From<String> for Failure {
    fn from(text: String) -> Self {
        Self { kind: FailureKind::Other, text: text.into() }
    }
}

/// For a library error that Redis has no words of its own for.
impl From<nigh::Error> for Failure {
    fn from(error: nigh::Error) -> Self {
        match error.kind() {
            ErrorKind::OutOfMemory => {
                Self { kind: FailureKind::OutOfMemory, text: format!("OOM {error}").into() }
            }
            _ if error.detail() == Some(&ErrorDetail::UnknownItemRule) => {
                format!("ERR {error} (ITEMS TEXT or ITEMS INTEGERS)").into()
            }
            _ => format!("ERR {error}").into(),
        }
    }
}
