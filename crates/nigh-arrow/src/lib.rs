//! What a column means: Arrow arrays as the rows of [`nigh`]'s sketches. The command line and the Python
//! package both read through this crate, so the same values give the same sketch.
//!
//! | Type | Item | Number | Weight | Time |
//! |---|---|---|---|---|
//! | Text, binary, fixed binary | its bytes | | | |
//! | Integer | its decimal text | yes | from 0 | in a stated [`Unit`] |
//! | Float | a whole one below 2^53, as that integer; NaN is a null | yes | if whole | in a stated unit |
//! | Decimal | its text, with all digits of its scale | yes | if whole | in a stated unit |
//! | Boolean, `arrow.bool8` | `true` or `false` | | | |
//! | Date | as `2026-01-02` | | | its midnight, in a stated [`Zone`] |
//! | `arrow.uuid` | its usual text, in lower case | | | |
//! | `arrow.json` | its text | | | |
//! | `geoarrow.wkb` | its bytes | | | |
//! | Timestamp | | | | in its own zone, or else a stated one |
//! | Duration | | in a stated unit | | |
//!
//! A dictionary has its values, and a list counts once for each element. Everything else is refused by
//! name, and so is any other extension type, whatever its storage.
//!
//! Sketches can be a column too, whose cells are their files. An [`Aggregation`] makes such columns and rolls
//! them up, and a [`SketchColumn`] asks them.
//!
//! ```
//! use arrow_array::{Float64Array, StringArray};
//! use arrow_schema::{DataType, Field};
//! use nigh::{Groups, Kind, Spec, items};
//! use nigh_arrow::{Bump, Column, Columns};
//!
//! let users = (Field::new("user", DataType::Float64, true), Float64Array::from(vec![7.0, 8.0]));
//! let lands = (Field::new("land", DataType::Utf8, true), StringArray::from(vec![Some("DE"), None]));
//! let mut visitors = Groups::new(["land"], Spec::new(Kind::HyperLogLog).build()?);
//! let mut columns = Columns::of_items(Column::new(&users.0, &users.1));
//! columns.keys.push(Column::new(&lands.0, &lands.1));
//! visitors.add_rows(columns.read(&Bump::new())?.rows())?;
//! assert_eq!(visitors.get(items::NULL).unwrap().summary().items, Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod batch;
mod column;
mod cube;
mod failure;
mod files;
mod group_table;
mod integers;
mod items;
mod nesting;
mod numbers;
mod profile;
pub mod quantities;
mod sketch_column;
pub mod spellings;
mod times;
mod workers;
mod zone;

use std::fmt;

/// Holds the items that must be written out, until it is reset.
pub use bumpalo::Bump;

pub use self::batch::{Batch, Columns};
pub use self::column::{Cells, Column};
pub use self::cube::{Aggregation, Cube, Measure};
pub use self::failure::{Cause, Failure};
pub use self::group_table::{add_table_to_groups, groups_to_table};
pub use self::items::require_no_sketch;
pub use self::nesting::{Leaf, children, leaves};
pub use self::profile::CellReader;
pub use self::sketch_column::SketchColumn;
pub use self::times::Unit;
pub use self::workers::Workers;
pub use self::zone::{Zone, local_time, shown_at};

/// The result of reading a column.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a column was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    row: Option<usize>,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A type cannot be used so.
    Type,
    /// A value is outside its range.
    Value,
    /// It could be read if a [`Unit`] were stated. The caller knows the way to do that.
    NeedsUnit,
    /// The same, of a [`Zone`].
    NeedsZone,
}

impl Error {
    fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), row: None }
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The row of the array, if one value is at fault.
    pub fn row(&self) -> Option<usize> {
        self.row
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
