use std::borrow::Cow;
use std::{fmt, io};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused. Programs match on its [`kind`](Self::kind) and
/// [`detail`](Self::detail). The message is for people, and may be reworded in any release.
///
/// ```
/// use nigh::{Bloom, ErrorDetail};
///
/// let mut ours = Bloom::new(100, 0.01)?;
/// let error = ours.merge(&Bloom::new(100, 0.01)?.seeded(7)?).unwrap_err();
/// assert!(matches!(error.detail(), Some(ErrorDetail::Difference { property: "seed", .. })));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Contents>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Contents {
    kind: ErrorKind,
    message: Message,
    detail: Option<ErrorDetail>,
}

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
    /// A count would exceed the largest that the sketch can hold.
    Overflow,
    /// The allocator, the [memory budget](crate::with_memory_budget) or the
    /// [limit on decoding](crate#reading-untrusted-files) refused.
    OutOfMemory,
    /// Stored bytes are cut off, damaged or not a sketch.
    Corrupt,
    /// Stored bytes come from a newer release.
    UnsupportedVersion,
    /// A reader failed.
    Io,
}

/// The data of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorDetail {
    /// What two sketches do not share.
    #[non_exhaustive]
    Difference {
        /// Such as `kind`, `layout`, `seed` or `bits`.
        property: &'static str,
        /// Its value in the sketch that was called, or that was expected.
        ours: String,
        /// Its value in the other.
        theirs: String,
    },
    /// The bytes of an allocation that was refused.
    Allocation(usize),
    /// A file that would expand beyond the [limit on decoding](crate#reading-untrusted-files).
    #[non_exhaustive]
    Expansion {
        /// The memory that it takes at least.
        bytes: u64,
        /// The limit for a file of its length.
        limit: u64,
    },
    /// How many items of a batch had no room.
    RefusedItems(usize),
    /// The format version of a file from a newer release.
    Version(u8),
    /// The reader's own error.
    Io(io::ErrorKind),
    /// The setter of a [`Spec`](crate::Spec) that does not apply to its kind and layout.
    Setting(&'static str),
    /// An image needs [`Import::values`](crate::Import::values).
    UnknownValueType,
    /// The limit on groups that a row would exceed.
    Groups(u64),
    /// A sketch's [`ItemRule`](crate::ItemRule) is needed, and was not stated when its image was imported.
    UnknownItemRule,
    /// A time that a window refuses.
    #[non_exhaustive]
    Time {
        /// What is wrong with it.
        fault: TimeFault,
        /// Its row, unless that came in an earlier batch.
        row: Option<usize>,
        /// The time, in milliseconds since 1970.
        time: u64,
        /// That of the rows which it does not fit.
        other: u64,
    },
}

/// Why a time was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFault {
    /// It is too far ahead of the events before it.
    AheadOfEarlier,
    /// It is so far ahead of the events after it that they are all late.
    AheadOfLater,
    /// It is older than the window, so nothing can tell whether its item is new.
    TooLate,
}

type Message = Cow<'static, str>;

impl Error {
    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The numbers or names behind the message, where it has any that a program could act on.
    pub fn detail(&self) -> Option<&ErrorDetail> {
        self.0.detail.as_ref()
    }

    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self(Box::new(Contents { kind, message: message.into(), detail: None }))
    }

    pub(crate) fn with(mut self, detail: ErrorDetail) -> Self {
        self.0.detail = Some(detail);
        self
    }

    pub(crate) fn reworded(mut self, message: String) -> Self {
        self.0.message = message.into();
        self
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
            .with(ErrorDetail::Allocation(bytes))
    }

    pub(crate) fn cut_off() -> Self {
        Self::corrupt("the sketch is cut off")
    }

    /// An early end is a fault of the bytes, and anything else one of the reader.
    pub(crate) fn of_reading(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::cut_off(),
            kind => Self::new(ErrorKind::Io, error.to_string()).with(ErrorDetail::Io(kind)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Refuses to combine two sketches whose `property` differs.
pub(crate) fn require_same<T: PartialEq + fmt::Display>(
    property: &'static str,
    ours: T,
    theirs: T,
) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    let message = format!("the sketches differ in {property}: {ours} and {theirs}");
    let (ours, theirs) = (ours.to_string(), theirs.to_string());
    Err(Error::new(ErrorKind::Mismatch, message).with(ErrorDetail::Difference {
        property,
        ours,
        theirs,
    }))
}

/// Refuses a rate that is not strictly between 0 and 1.
pub(crate) fn require_rate(what: &str, rate: f64) -> Result<()> {
    if rate > 0.0 && rate < 1.0 {
        return Ok(());
    }
    Err(Error::invalid(format!("the {what} must be above 0 and below 1, not {rate}")))
}

/// Refuses stored bytes that break an invariant.
pub(crate) fn require_valid(holds: bool, complaint: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(complaint)) }
}
