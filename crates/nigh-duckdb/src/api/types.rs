//! SQL types: those that functions declare, and those that arguments turn out to have.

use std::ffi::c_char;

use libduckdb_sys as sys;

use super::c_string;

/// The type of a parameter or a result.
#[derive(Clone, Copy)]
pub(crate) enum Declared {
    Any,
    Boolean,
    Bigint,
    Double,
    Varchar,
    Blob,
    List(&'static Self),
    Struct(&'static [(&'static str, Self)]),
    /// From text to text.
    Map,
}

/// The type of an argument, with what is needed to read it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Null,
    Boolean,
    /// An integer of so many bytes.
    Signed(usize),
    Unsigned(usize),
    Float,
    Double,
    Decimal {
        bytes: usize,
        scale: u8,
    },
    Date,
    Uuid,
    Text,
    Bytes,
    Enum {
        bytes: usize,
    },
    List,
    Array(usize),
    /// With the names of its fields, which are empty in a tuple.
    Struct(Vec<String>),
    /// One that nigh does not read, by name.
    Other(String),
}

pub(super) struct LogicalType(pub(super) sys::duckdb_logical_type);

impl Drop for LogicalType {
    fn drop(&mut self) {
        // SAFETY: it owns the type.
        unsafe { sys::duckdb_destroy_logical_type(&mut self.0) }
    }
}

impl Declared {
    pub(super) fn create(self) -> LogicalType {
        // SAFETY: each call copies the types and names that it is given.
        LogicalType(unsafe {
            let plain = |id| sys::duckdb_create_logical_type(id);
            match self {
                Self::Any => plain(sys::DUCKDB_TYPE_DUCKDB_TYPE_ANY),
                Self::Boolean => plain(sys::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN),
                Self::Bigint => plain(sys::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT),
                Self::Double => plain(sys::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE),
                Self::Varchar => plain(sys::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR),
                Self::Blob => plain(sys::DUCKDB_TYPE_DUCKDB_TYPE_BLOB),
                Self::List(element) => {
                    let element = element.create();
                    sys::duckdb_create_list_type(element.0)
                }
                Self::Map => {
                    let text = Self::Varchar.create();
                    sys::duckdb_create_map_type(text.0, text.0)
                }
                Self::Struct(fields) => {
                    let owned = fields.iter().map(|(name, it)| (c_string(name), it.create()));
                    let owned = Vec::from_iter(owned);
                    let (mut names, mut types): (Vec<_>, Vec<_>) =
                        owned.iter().map(|(name, it)| (name.as_ptr(), it.0)).unzip();
                    let len = fields.len() as u64;
                    sys::duckdb_create_struct_type(types.as_mut_ptr(), names.as_mut_ptr(), len)
                }
            }
        })
    }
}

impl LogicalType {
    pub(super) fn describe(&self) -> Type {
        // SAFETY: the type is alive, and each question is asked only of the sort that answers it.
        unsafe {
            let id = sys::duckdb_get_type_id(self.0);
            // Another extension's type need not mean what its storage would.
            let alias = taken(sys::duckdb_logical_type_get_alias(self.0));
            let is_unknown =
                |name: &String| name != "JSON" && id != sys::DUCKDB_TYPE_DUCKDB_TYPE_ENUM;
            if let Some(name) = alias.filter(is_unknown) {
                return Type::Other(name);
            }
            match id {
                sys::DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL => Type::Decimal {
                    bytes: width(sys::duckdb_decimal_internal_type(self.0)),
                    scale: sys::duckdb_decimal_scale(self.0),
                },
                sys::DUCKDB_TYPE_DUCKDB_TYPE_ENUM => {
                    Type::Enum { bytes: width(sys::duckdb_enum_internal_type(self.0)) }
                }
                sys::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY => {
                    Type::Array(sys::duckdb_array_type_array_size(self.0) as usize)
                }
                sys::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT => {
                    let name = |field| taken(sys::duckdb_struct_type_child_name(self.0, field));
                    let fields = 0..sys::duckdb_struct_type_child_count(self.0);
                    Type::Struct(fields.map(|field| name(field).unwrap_or_default()).collect())
                }
                _ => plain(id),
            }
        }
    }
}

fn plain(id: sys::duckdb_type) -> Type {
    let other = |name: &str| Type::Other(name.into());
    match id {
        sys::DUCKDB_TYPE_DUCKDB_TYPE_SQLNULL => Type::Null,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN => Type::Boolean,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_TINYINT => Type::Signed(1),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT => Type::Signed(2),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER => Type::Signed(4),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT => Type::Signed(8),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT => Type::Signed(16),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_UTINYINT => Type::Unsigned(1),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_USMALLINT => Type::Unsigned(2),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_UINTEGER => Type::Unsigned(4),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_UBIGINT => Type::Unsigned(8),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT => Type::Unsigned(16),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_FLOAT => Type::Float,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE => Type::Double,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_DATE => Type::Date,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_UUID => Type::Uuid,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR => Type::Text,
        // A geometry is held as WKB.
        sys::DUCKDB_TYPE_DUCKDB_TYPE_BLOB | sys::DUCKDB_TYPE_DUCKDB_TYPE_GEOMETRY => Type::Bytes,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_LIST => Type::List,
        sys::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_S
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_MS
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_NS
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ_NS => other("TIMESTAMP"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_TIME
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIME_NS
        | sys::DUCKDB_TYPE_DUCKDB_TYPE_TIME_TZ => other("TIME"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL => other("INTERVAL"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_BIT => other("BIT"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_BIGNUM => other("BIGNUM"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_MAP => other("MAP"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_UNION => other("UNION"),
        sys::DUCKDB_TYPE_DUCKDB_TYPE_VARIANT => other("VARIANT"),
        _ => Type::Other(format!("number {id}")),
    }
}

fn width(integer: sys::duckdb_type) -> usize {
    if let Type::Signed(bytes) | Type::Unsigned(bytes) = plain(integer) { bytes } else { 0 }
}

/// # Safety
///
/// `text` must be null, or a string that DuckDB has left to its caller to free.
pub(super) unsafe fn taken(text: *const c_char) -> Option<String> {
    // SAFETY: by the contract.
    unsafe { sys::DuckDbString::from_nullable_ptr(text) }.map(|it| it.to_string_lossy().into())
}
