use std::borrow::Cow;
use std::fmt;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused. The message names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, Cow<'static, str>)>);

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter or value is outside its range.
    InvalidArgument,
    /// Two sketches differ in something that they must share.
    Mismatch,
    /// The sketch has no room for the item and cannot grow.
    Full,
    /// A count would pass the largest that the sketch can hold.
    Overflow,
    /// The allocator or the [memory budget](crate::with_memory_budget) refused.
    OutOfMemory,
    /// Stored bytes are cut off, damaged or not a sketch.
    Corrupt,
    /// Stored bytes come from a newer release.
    UnsupportedVersion,
}

type Message = Cow<'static, str>;

impl Error {
    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    pub(crate) fn invalid(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn full(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Full, message)
    }

    pub(crate) fn overflow(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Overflow, message)
    }

    pub(crate) fn corrupt(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    pub(crate) fn out_of_memory(bytes: usize) -> Self {
        Self::new(ErrorKind::OutOfMemory, format!("not enough memory for {bytes} bytes"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Refuses to combine two sketches whose `what` differs.
pub(crate) fn require_same<T: PartialEq + fmt::Display>(
    what: &str,
    ours: T,
    theirs: T,
) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Mismatch,
        format!("the sketches differ in {what}: {ours} and {theirs}"),
    ))
}

/// Refuses a rate that is not strictly between 0 and 1.
pub(crate) fn require_rate(what: &str, rate: f64) -> Result<()> {
    if rate > 0.0 && rate < 1.0 {
        return Ok(());
    }
    Err(Error::invalid(format!("the {what} must be above 0 and below 1, not {rate}")))
}

/// Refuses stored bytes that break an invariant.
pub(crate) fn require_sound(holds: bool, complaint: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(complaint)) }
}
