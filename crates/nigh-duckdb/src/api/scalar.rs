//! Scalar functions.

use std::mem::transmute;

use libduckdb_sys::{self as sys, duckdb_function_info as Info};

use super::input::Vector;
use super::output::{self, Value};
use super::types::Declared;
use super::{Catalog, c_string, check, drop_box, guarded};
use crate::Result;

/// One overload of a function. Each thread that runs a call of it keeps an `S` until the query ends.
pub(crate) struct Scalar<S> {
    pub(crate) name: &'static str,
    pub(crate) parameters: &'static [Declared],
    pub(crate) result: Declared,
    /// Fills in a value of the result's type for each row. They all start as nulls.
    pub(crate) run: fn(&[Vector<'_>], &mut S, &mut [Value]) -> Result,
}

impl Catalog {
    pub(crate) fn add_scalar<S: Default + Send>(&self, overloads: &'static [Scalar<S>]) -> Result {
        type Call = unsafe extern "C" fn(Info, sys::duckdb_data_chunk, sys::duckdb_vector);
        let name = c_string(overloads[0].name);
        // SAFETY: DuckDB copies names, types and functions. Each callback gets the extra info that is
        // set here. `call` is called from C++, which can take its own exceptions back.
        unsafe {
            let mut set = sys::duckdb_create_scalar_function_set(name.as_ptr());
            for scalar in overloads {
                let mut function = sys::duckdb_create_scalar_function();
                sys::duckdb_scalar_function_set_name(function, name.as_ptr());
                for parameter in scalar.parameters.iter().map(|it| it.create()) {
                    sys::duckdb_scalar_function_add_parameter(function, parameter.0);
                }
                let (result, extra) = (scalar.result.create(), std::ptr::from_ref(scalar));
                sys::duckdb_scalar_function_set_return_type(function, result.0);
                sys::duckdb_scalar_function_set_extra_info(function, extra.cast_mut().cast(), None);
                sys::duckdb_scalar_function_set_init(function, Some(init::<S>));
                let call = transmute::<*const (), Call>(call::<S> as _);
                sys::duckdb_scalar_function_set_function(function, Some(call));
                sys::duckdb_add_scalar_function_to_set(set, function);
                sys::duckdb_destroy_scalar_function(&mut function);
            }
            let state = sys::duckdb_register_scalar_function_set(self.0, set);
            sys::duckdb_destroy_scalar_function_set(&mut set);
            check(state, overloads[0].name)
        }
    }
}

unsafe extern "C" fn init<S: Default>(info: sys::duckdb_init_info) {
    let state = Box::into_raw(Box::<S>::default()).cast();
    // SAFETY: DuckDB owns the state from here on.
    unsafe { sys::duckdb_scalar_function_init_set_state(info, state, Some(drop_box::<S>)) }
}

unsafe extern "C-unwind" fn call<S: 'static>(
    info: Info,
    input: sys::duckdb_data_chunk,
    result: sys::duckdb_vector,
) {
    // SAFETY: DuckDB gives a flat chunk, a result of the declared type, and the state from `init`,
    // which no other thread has.
    unsafe {
        let scalar = &*sys::duckdb_scalar_function_get_extra_info(info).cast::<Scalar<S>>();
        let state = &mut *sys::duckdb_scalar_function_get_state(info).cast::<S>();
        let mut values = vec![Value::Null; sys::duckdb_data_chunk_get_size(input) as usize];
        if values.is_empty() {
            return;
        }
        match guarded(scalar.name, || (scalar.run)(&Vector::all_of(input), state, &mut values)) {
            Ok(()) => output::write(result, scalar.result, 0, &Vec::from_iter(&values)),
            Err(message) => sys::duckdb_scalar_function_set_error(info, message.as_ptr()),
        }
    }
}
