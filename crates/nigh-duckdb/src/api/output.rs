//! Writes results into DuckDB's vectors.

use std::ffi::c_char;
use std::mem::transmute;
use std::sync::OnceLock;

use libduckdb_sys::{self as sys, duckdb_vector};

use super::types::Declared;
use crate::Result;

/// One row of a result.
#[derive(Clone, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Boolean(bool),
    Bigint(i64),
    Double(f64),
    /// Text or bytes, which are few enough for DuckDB.
    String(Box<[u8]>),
    /// The elements of a list, the fields of a struct, or the pairs of a map.
    Nested(Box<[Self]>),
}

impl Value {
    /// DuckDB keeps a string's length in 32 bits.
    pub(crate) const MOST_BYTES: u64 = u32::MAX as u64;

    pub(crate) fn string(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let bytes = bytes.into();
        match bytes.len() as u64 <= Self::MOST_BYTES {
            true => Ok(Self::String(bytes.into())),
            false => Err(format!("{} bytes are more than a BLOB can hold", bytes.len()).into()),
        }
    }

    pub(crate) fn count(count: u64) -> Result<Self> {
        let too_large = |_| format!("the count {count} is more than a BIGINT can hold").into();
        i64::try_from(count).map(Self::Bigint).map_err(too_large)
    }

    pub(crate) fn real(number: Option<f64>) -> Self {
        number.map_or(Self::Null, Self::Double)
    }

    fn parts(&self) -> &[Self] {
        if let Self::Nested(parts) = self { parts } else { &[] }
    }
}

type Assign = unsafe extern "C-unwind" fn(duckdb_vector, u64, *const c_char, u64);
type Reserve = unsafe extern "C-unwind" fn(duckdb_vector, u64) -> sys::duckdb_state;

/// The two calls that allocate, and so may throw. The bindings declare that nothing does.
static ALLOCATING: OnceLock<(Assign, Reserve)> = OnceLock::new();

pub(super) fn init(api: &sys::duckdb_ext_api_v1) -> Option<()> {
    let assign: unsafe extern "C" fn(_, _, _, _) = api.duckdb_vector_assign_string_element_len?;
    let reserve: unsafe extern "C" fn(_, _) -> _ = api.duckdb_list_vector_reserve?;
    // SAFETY: the signatures differ only in that these may unwind.
    ALLOCATING.get_or_init(|| unsafe {
        (transmute::<*const (), Assign>(assign as _), transmute::<*const (), Reserve>(reserve as _))
    });
    Some(())
}

/// Writes rows from `start` on. An exception of DuckDB's may pass through it.
///
/// # Safety
///
/// The vector must be flat, have room for the rows, and be of the declared type, as must the values.
pub(super) unsafe fn write(
    vector: duckdb_vector,
    declared: Declared,
    start: usize,
    values: &[&Value],
) {
    let Some(&(assign, reserve)) = ALLOCATING.get() else { return };
    let rows = || (start..).zip(values.iter().copied());
    // SAFETY: by the contract. A child is taken only once its list has made room.
    unsafe {
        for (row, _) in rows().filter(|(_, value)| matches!(value, Value::Null)) {
            sys::duckdb_vector_ensure_validity_writable(vector);
            sys::duckdb_validity_set_row_invalid(
                sys::duckdb_vector_get_validity(vector),
                row as u64,
            );
        }
        let element = match declared {
            Declared::List(element) => *element,
            Declared::Map => {
                Declared::Struct(&[("key", Declared::Varchar), ("value", Declared::Varchar)])
            }
            Declared::Struct(fields) => {
                // The fields of a null must be null too.
                for (place, (_, field)) in fields.iter().enumerate() {
                    let cells =
                        values.iter().map(|it| it.parts().get(place).unwrap_or(&Value::Null));
                    let child = sys::duckdb_struct_vector_get_child(vector, place as u64);
                    write(child, *field, start, &Vec::from_iter(cells));
                }
                return;
            }
            _ => {
                let slots = sys::duckdb_vector_get_data(vector);
                for (row, value) in rows() {
                    match value {
                        Value::Null | Value::Nested(_) => {}
                        Value::Boolean(it) => slots.cast::<bool>().add(row).write(*it),
                        Value::Bigint(it) => slots.cast::<i64>().add(row).write(*it),
                        Value::Double(it) => slots.cast::<f64>().add(row).write(*it),
                        Value::String(it) => {
                            assign(vector, row as u64, it.as_ptr().cast(), it.len() as u64);
                        }
                    }
                }
                return;
            }
        };
        let first = sys::duckdb_list_vector_get_size(vector);
        let (slots, mut end) = (sys::duckdb_vector_get_data(vector), first);
        for (row, value) in rows() {
            let entry = sys::duckdb_list_entry { offset: end, length: value.parts().len() as u64 };
            slots.cast::<sys::duckdb_list_entry>().add(row).write(entry);
            end += entry.length;
        }
        reserve(vector, end);
        sys::duckdb_list_vector_set_size(vector, end);
        let elements = Vec::from_iter(values.iter().flat_map(|it| it.parts()));
        write(sys::duckdb_list_vector_get_child(vector), element, first as usize, &elements);
    }
}
