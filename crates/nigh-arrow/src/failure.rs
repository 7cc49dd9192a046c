//! Why work on a table or a column of sketches failed, and where.

use std::fmt;

use arrow_schema::ArrowError;

use crate::{Error, ErrorKind};

/// The error of an [`Aggregation`](crate::Aggregation) or a [`SketchColumn`](crate::SketchColumn).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(Box<Located>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Located {
    cause: Cause,
    column: Option<String>,
    row: Option<u64>,
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A column cannot be read so.
    Column(Error),
    /// A sketch refused its rows, its file or another sketch.
    Sketch(nigh::Error),
    /// The allocator refused.
    OutOfMemory,
    /// The caller [asked to stop](crate::Workers::until).
    Interrupted,
}

impl Failure {
    /// What went wrong.
    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// The words that say where, such as `column "user", row 7: `, or none. Rows count from 0.
    pub fn place(&self) -> String {
        let column = self.0.column.iter().map(|name| format!("column {name:?}"));
        let parts = Vec::from_iter(column.chain(self.0.row.map(|row| format!("row {row}"))));
        if parts.is_empty() { String::new() } else { format!("{}: ", parts.join(", ")) }
    }

    pub(crate) fn of_type(message: impl ToString) -> Self {
        Error::new(ErrorKind::Type, message).into()
    }

    pub(crate) fn in_column(mut self, name: &str) -> Self {
        self.0.column = (!name.is_empty()).then(|| name.into());
        self
    }

    pub(crate) fn in_row(mut self, row: u64) -> Self {
        self.0.row = Some(row);
        self
    }

    /// Counts its row from the start of the table, and not from that of its batch.
    pub(crate) fn after_rows(mut self, rows: u64) -> Self {
        self.0.row = self.0.row.map(|row| rows + row);
        self
    }
}

impl From<Cause> for Failure {
    #[cold]
    fn from(cause: Cause) -> Self {
        let row = if let Cause::Column(error) = &cause { error.row() } else { None };
        Self(Box::new(Located { cause, column: None, row: row.map(|row| row as u64) }))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Cause::Column(error).into()
    }
}

impl From<nigh::Error> for Failure {
    fn from(error: nigh::Error) -> Self {
        Cause::Sketch(error).into()
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Error::new(ErrorKind::Value, error).into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place())?;
        match self.cause() {
            Cause::Column(error) => error.fmt(f),
            Cause::Sketch(error) => error.fmt(f),
            Cause::OutOfMemory => f.write_str("there is not enough memory"),
            Cause::Interrupted => f.write_str("the work was interrupted"),
        }
    }
}

impl std::error::Error for Failure {}
