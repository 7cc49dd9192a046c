//! The arguments of a call. DuckDB has flattened them, so none is a constant or a dictionary.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use libduckdb_sys as sys;

use super::types::{LogicalType, Type, taken};

/// A string of up to so many bytes lies in its slot, behind its length.
const INLINE_BYTES: usize = 12;

/// A 128-bit integer, low half first. DuckDB aligns it to only 8 bytes.
pub(crate) type Wide = [u64; 2];

/// A type for which any bits are a value.
pub(crate) trait Plain: Copy {}

macro_rules! plain {
    ($($type:ty)+) => {$(impl Plain for $type {})+};
}

plain!(i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 Wide);

/// A column of some rows. The value in a null's place means nothing.
pub(crate) struct Vector<'a> {
    raw: sys::duckdb_vector,
    data_type: Type,
    len: usize,
    data: *const u8,
    /// A bit for each row, or nothing if none is null.
    validity: &'a [u64],
    lifetime: PhantomData<&'a [u8]>,
}

impl<'a> Vector<'a> {
    /// # Safety
    ///
    /// The chunk must be flat, and stay unchanged for `'a`.
    pub(super) unsafe fn all_of(chunk: sys::duckdb_data_chunk) -> Vec<Self> {
        // SAFETY: by the contract.
        unsafe {
            let len = sys::duckdb_data_chunk_get_size(chunk) as usize;
            let column = |place| Self::new(sys::duckdb_data_chunk_get_vector(chunk, place), len);
            (0..sys::duckdb_data_chunk_get_column_count(chunk)).map(column).collect()
        }
    }

    /// # Safety
    ///
    /// The vector must be flat, have `len` rows, and stay unchanged for `'a`.
    unsafe fn new(raw: sys::duckdb_vector, len: usize) -> Self {
        // SAFETY: by the contract.
        unsafe {
            let data_type = LogicalType(sys::duckdb_vector_get_column_type(raw)).describe();
            let data = match data_type.slot_bytes() {
                0 => std::ptr::null(),
                _ => sys::duckdb_vector_get_data(raw).cast_const().cast(),
            };
            let bits = sys::duckdb_vector_get_validity(raw);
            let validity =
                if bits.is_null() { &[] } else { slice::from_raw_parts(bits, len.div_ceil(64)) };
            Self { raw, data_type, len, data, validity, lifetime: PhantomData }
        }
    }

    pub(crate) fn data_type(&self) -> &Type {
        &self.data_type
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn may_have_nulls(&self) -> bool {
        !self.validity.is_empty()
    }

    #[inline]
    pub(crate) fn is_valid(&self, row: usize) -> bool {
        self.validity.get(row / 64).is_none_or(|bits| bits >> (row % 64) & 1 == 1)
    }

    /// Its slots, as a type of their size.
    pub(crate) fn slots<T: Plain>(&self) -> &'a [T] {
        assert_eq!(size_of::<T>(), self.data_type.slot_bytes());
        if self.len == 0 {
            return &[];
        }
        // SAFETY: it has `len` slots of that size, and any bits are a `T`.
        unsafe { slice::from_raw_parts(self.data.cast(), self.len) }
    }

    /// Reads the text or the bytes of a row. A null has none.
    #[inline]
    pub(crate) fn strings(&self) -> impl Fn(usize) -> &'a [u8] + use<'_, 'a> {
        assert!(matches!(self.data_type, Type::Text | Type::Bytes));
        let slots = self.slots::<Wide>();
        move |row| {
            let slot = &slots[row];
            let len = if self.is_valid(row) { slot[0] as u32 as usize } else { 0 };
            let inline = slot.as_ptr().cast::<u8>().wrapping_add(size_of::<u32>());
            let start = if len <= INLINE_BYTES { inline } else { slot[1] as *const u8 };
            // SAFETY: that is the layout of a `duckdb_string_t`, whose bytes live as long as its vector.
            unsafe { slice::from_raw_parts(start, len) }
        }
    }

    /// The text of one of an enum's codes.
    pub(crate) fn label(&self, code: u32) -> String {
        assert!(matches!(self.data_type, Type::Enum { .. }));
        // SAFETY: it is an enum, and the code is checked.
        unsafe {
            let labels = LogicalType(sys::duckdb_vector_get_column_type(self.raw));
            assert!(code < sys::duckdb_enum_dictionary_size(labels.0));
            taken(sys::duckdb_enum_dictionary_value(labels.0, code.into())).unwrap_or_default()
        }
    }

    /// The elements of all its lists or arrays.
    pub(crate) fn elements(&self) -> Option<Self> {
        // SAFETY: the children of a flat vector are flat, and have these lengths.
        unsafe {
            match self.data_type {
                Type::List => {
                    let len = sys::duckdb_list_vector_get_size(self.raw) as usize;
                    Some(Self::new(sys::duckdb_list_vector_get_child(self.raw), len))
                }
                Type::Array(len) => {
                    Some(Self::new(sys::duckdb_array_vector_get_child(self.raw), len * self.len))
                }
                _ => None,
            }
        }
    }

    /// Which of its [`elements`](Self::elements) are those of a row that is not null.
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        let (start, len) = match self.data_type {
            Type::Array(len) => (row * len, len),
            _ => self.slots::<Wide>()[row].map(|it| it as usize).into(),
        };
        start..start + len
    }

    /// The fields of a struct, with their names.
    pub(crate) fn fields(&self) -> Option<Vec<(&str, Self)>> {
        let Type::Struct(names) = &self.data_type else { return None };
        // SAFETY: the children of a flat struct are flat, and as long as it is.
        let field = |place| unsafe {
            Self::new(sys::duckdb_struct_vector_get_child(self.raw, place), self.len)
        };
        Some(names.iter().map(String::as_str).zip((0..).map(field)).collect())
    }

    /// Whether all its rows are null, or all have one value. It must hold no lists or structs.
    pub(crate) fn is_constant(&self) -> bool {
        if self.may_have_nulls() && (0..self.len).any(|row| !self.is_valid(row)) {
            return (0..self.len).all(|row| !self.is_valid(row));
        }
        let (width, len) = (self.data_type.slot_bytes(), self.len);
        if width == 0 || len == 0 {
            return true;
        }
        // SAFETY: it has `len` slots of that size.
        let bytes = unsafe { slice::from_raw_parts(self.data, width * len) };
        let has_one_text = || {
            let text = self.strings();
            (1..len).all(|row| text(row) == text(0))
        };
        bytes[width..] == bytes[..bytes.len() - width]
            || self.data_type == Type::Text && has_one_text()
    }
}

impl Type {
    /// The size of one row in the vector's own array, or 0 if that is not to be read.
    fn slot_bytes(&self) -> usize {
        match self {
            Self::Null | Self::Array(_) | Self::Struct(_) | Self::Other(_) => 0,
            Self::Boolean => 1,
            Self::Float | Self::Date => 4,
            Self::Double => 8,
            Self::Uuid | Self::Text | Self::Bytes | Self::List => 16,
            Self::Signed(bytes)
            | Self::Unsigned(bytes)
            | Self::Decimal { bytes, .. }
            | Self::Enum { bytes } => *bytes,
        }
    }
}
