//! Safe types around DuckDB's stable C API, and the extension's entry point.
//!
//! No panic leaves a callback: [`guarded`] makes it an SQL error. DuckDB's own exceptions, which it
//! throws when a result passes its memory limit, must go the other way. So results are written outside
//! that guard, by callbacks that may unwind.

#![allow(unsafe_code)]

mod aggregate;
mod input;
mod output;
mod scalar;
mod types;

use std::ffi::{CStr, CString};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use libduckdb_sys as sys;

pub(crate) use self::aggregate::{Aggregate, States};
pub(crate) use self::input::{Vector, Wide};
pub(crate) use self::output::Value;
pub(crate) use self::scalar::Scalar;
pub(crate) use self::types::{Declared, Type};
use crate::Result;

/// Older releases open the file too, so that they can be told what is wrong.
const OLDEST_API: &CStr = c"v1.2.0";
/// It gives a scalar function a state that lasts from one vector to the next.
const NEEDED_API: &str = "v1.5.6";

/// Where functions are registered, while the extension loads.
pub(crate) struct Catalog(sys::duckdb_connection);

impl Drop for Catalog {
    fn drop(&mut self) {
        // SAFETY: it owns the connection.
        unsafe { sys::duckdb_disconnect(&mut self.0) }
    }
}

/// # Safety
///
/// Only DuckDB may call it, with its own arguments.
#[unsafe(no_mangle)]
unsafe extern "C" fn nigh_init_c_api(
    info: sys::duckdb_extension_info,
    access: *const sys::duckdb_extension_access,
) -> bool {
    // SAFETY: both are valid during this call.
    let loaded = guarded("nigh", || unsafe { load(info, &*access) });
    // SAFETY: as above, and the message is copied.
    unsafe {
        if let (Err(message), Some(set_error)) = (&loaded, (*access).set_error) {
            set_error(info, message.as_ptr());
        }
    }
    loaded.is_ok()
}

/// # Safety
///
/// The arguments must be those of the entry point.
unsafe fn load(info: sys::duckdb_extension_info, access: &sys::duckdb_extension_access) -> Result {
    const LACKING: &str = "this DuckDB lacks a part of the C API";
    let (get_api, get_database) = access.get_api.zip(access.get_database).ok_or(LACKING)?;
    // SAFETY: an older DuckDB has a shorter table of functions, so only an early field is read until
    // the version is known. The table and the database are valid during this call.
    unsafe {
        let api = get_api(info, OLDEST_API.as_ptr()).cast::<sys::duckdb_ext_api_v1>();
        if api.is_null() {
            return Err(LACKING.into());
        }
        let version = (*api).duckdb_library_version.ok_or(LACKING)?();
        require_version(&CStr::from_ptr(version).to_string_lossy())?;
        if !sys::duckdb_rs_extension_api_init(info, access, NEEDED_API)? {
            return Err(LACKING.into());
        }
        output::init(&*api).ok_or(LACKING)?;
        let mut catalog = Catalog(ptr::null_mut());
        let database = get_database(info).as_ref().ok_or("the database is gone")?;
        check(sys::duckdb_connect(*database, &mut catalog.0), "a connection")?;
        crate::register(&catalog)
    }
}

fn require_version(version: &str) -> Result {
    let major = version.trim_start_matches('v').split('.').next().and_then(|it| it.parse().ok());
    match major {
        Some(2u32..) => Ok(()),
        _ => Err(format!(
            "it needs DuckDB 2.0 or later, and this is {version}. Earlier releases crash when an \
             extension's aggregate has OVER () or ORDER BY"
        )
        .into()),
    }
}

fn check(state: sys::duckdb_state, what: &str) -> Result {
    match state {
        sys::DuckDBSuccess => Ok(()),
        _ => Err(format!("DuckDB refused {what}").into()),
    }
}

/// Turns an error or a panic into a message that names the function.
#[inline]
fn guarded<T>(function: &str, work: impl FnOnce() -> Result<T>) -> Result<T, CString> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(format!("an internal error: {text}").into())
    });
    outcome.map_err(|error| c_string(&format!("{function}: {error}")))
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Frees what was handed to DuckDB by `Box::into_raw`.
///
/// # Safety
///
/// `boxed` must be such a `T`, which nothing uses any more.
unsafe extern "C" fn drop_box<T>(boxed: *mut std::ffi::c_void) {
    // SAFETY: by the contract.
    drop(unsafe { Box::from_raw(boxed.cast::<T>()) });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_before_the_second_are_refused() {
        for version in ["v1.2.0", "v1.4.4", "v1.5.6", "v0.0.1", ""] {
            assert!(require_version(version).unwrap_err().to_string().contains("2.0 or later"));
        }
        for version in ["v2.0.1", "v2.1.0-dev31", "v10.0.0"] {
            require_version(version).unwrap();
        }
    }

    #[test]
    fn a_panic_becomes_a_message() {
        let message = guarded::<()>("nigh_hll", || panic!("row {}\0", 7)).unwrap_err();
        assert_eq!(&*message, c"nigh_hll: an internal error: row 7\\0");
    }
}
