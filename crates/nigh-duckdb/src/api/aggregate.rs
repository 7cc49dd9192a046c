//! Aggregate functions whose result is a BLOB.

use std::ffi::CString;
use std::mem::transmute;
use std::slice;

use libduckdb_sys::{self as sys, duckdb_aggregate_state as Slot, duckdb_function_info as Info};

use super::input::Vector;
use super::output::{self, Value};
use super::types::Declared;
use super::{Catalog, c_string, check, drop_box, guarded};
use crate::Result;

/// It sees null arguments too. A window function combines and finishes one state many times, from
/// several threads, so neither may change it.
pub(crate) trait Aggregate: Send + Sync + 'static {
    /// That of one group. DuckDB moves it by copying its bytes, also to disk and back.
    type State: Default + Send + Sync;

    fn update(&self, arguments: &[Vector<'_>], states: &mut States<'_, Self::State>) -> Result;

    fn combine(&self, source: &Self::State, target: &mut Self::State) -> Result;

    fn finish(&self, state: &Self::State) -> Result<Value>;
}

/// The state of each row's group. Many rows may share one.
pub(crate) struct States<'a, S>(&'a [*mut S]);

impl<S> States<'_, S> {
    #[inline]
    pub(crate) fn of(&mut self, row: usize) -> &mut S {
        // SAFETY: no other thread has these states, and `&mut self` lends one at a time.
        unsafe { &mut *self.0[row] }
    }

    /// Whether all rows are of one group.
    pub(crate) fn are_one(&self) -> bool {
        let addresses = self.0.as_ptr().cast::<usize>();
        // SAFETY: a pointer can be read as an integer, and slices of those compare as fast as bytes.
        let addresses = unsafe { slice::from_raw_parts(addresses, self.0.len()) };
        addresses.split_first().is_some_and(|(_, rest)| *rest == addresses[..rest.len()])
    }
}

struct Named<A> {
    name: &'static str,
    aggregate: A,
}

impl Catalog {
    /// Each overload comes with its parameters.
    pub(crate) fn add_aggregate<A: Aggregate>(
        &self,
        name: &'static str,
        overloads: Vec<(Vec<Declared>, A)>,
    ) -> Result {
        const { assert!(align_of::<A::State>() <= 8, "DuckDB aligns a state to 8 bytes") };
        type Finalize = unsafe extern "C" fn(Info, *mut Slot, sys::duckdb_vector, u64, u64);
        let c_name = c_string(name);
        // SAFETY: DuckDB copies names, types and functions. Each callback gets the extra info that is
        // set here. `finalize` is called from C++, which can take its own exceptions back.
        unsafe {
            let mut set = sys::duckdb_create_aggregate_function_set(c_name.as_ptr());
            for (parameters, aggregate) in overloads {
                let mut function = sys::duckdb_create_aggregate_function();
                sys::duckdb_aggregate_function_set_name(function, c_name.as_ptr());
                for parameter in parameters.into_iter().map(Declared::create) {
                    sys::duckdb_aggregate_function_add_parameter(function, parameter.0);
                }
                let blob = Declared::Blob.create();
                sys::duckdb_aggregate_function_set_return_type(function, blob.0);
                sys::duckdb_aggregate_function_set_special_handling(function);
                sys::duckdb_aggregate_function_set_functions(
                    function,
                    Some(state_size::<A>),
                    Some(init::<A>),
                    Some(update::<A>),
                    Some(combine::<A>),
                    Some(transmute::<*const (), Finalize>(finalize::<A> as _)),
                );
                sys::duckdb_aggregate_function_set_destructor(function, Some(destroy::<A>));
                let extra = Box::into_raw(Box::new(Named { name, aggregate })).cast();
                sys::duckdb_aggregate_function_set_extra_info(
                    function,
                    extra,
                    Some(drop_box::<Named<A>>),
                );
                sys::duckdb_add_aggregate_function_to_set(set, function);
                sys::duckdb_destroy_aggregate_function(&mut function);
            }
            let state = sys::duckdb_register_aggregate_function_set(self.0, set);
            sys::duckdb_destroy_aggregate_function_set(&mut set);
            check(state, name)
        }
    }
}

/// Runs `work`, and reports its error to DuckDB.
///
/// # Safety
///
/// `info` must be that of a running callback of an `A`.
#[inline]
unsafe fn run<A: Aggregate, T>(info: Info, work: impl FnOnce(&A) -> Result<T>) -> Option<T> {
    // SAFETY: by the contract, and the message is copied.
    unsafe {
        let named = &*sys::duckdb_aggregate_function_get_extra_info(info).cast::<Named<A>>();
        let report =
            |message: CString| sys::duckdb_aggregate_function_set_error(info, message.as_ptr());
        guarded(named.name, || work(&named.aggregate)).map_err(report).ok()
    }
}

/// # Safety
///
/// `slots` must point to so many states of an `A`.
unsafe fn states<'a, A: Aggregate>(slots: *mut Slot, len: u64) -> &'a [*mut A::State] {
    // SAFETY: by the contract.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(slots.cast(), len as usize) } }
}

extern "C" fn state_size<A: Aggregate>(_: Info) -> u64 {
    size_of::<A::State>() as u64
}

unsafe extern "C" fn init<A: Aggregate>(_: Info, slot: Slot) {
    // SAFETY: it has the size that was asked for.
    unsafe { slot.cast::<A::State>().write(A::State::default()) }
}

unsafe extern "C" fn update<A: Aggregate>(
    info: Info,
    input: sys::duckdb_data_chunk,
    slots: *mut Slot,
) {
    // SAFETY: DuckDB gives a flat chunk, and a state for each of its rows.
    unsafe {
        run(info, |aggregate: &A| {
            match states::<A>(slots, sys::duckdb_data_chunk_get_size(input)) {
                [] => Ok(()),
                states => aggregate.update(&Vector::all_of(input), &mut States(states)),
            }
        });
    }
}

unsafe extern "C" fn combine<A: Aggregate>(
    info: Info,
    sources: *mut Slot,
    targets: *mut Slot,
    len: u64,
) {
    // SAFETY: DuckDB gives so many pairs of different states, whose targets no other thread has.
    unsafe {
        let mut pairs = states::<A>(sources, len).iter().zip(states::<A>(targets, len));
        run(info, |aggregate: &A| {
            pairs.try_for_each(|(source, target)| aggregate.combine(&**source, &mut **target))
        });
    }
}

unsafe extern "C-unwind" fn finalize<A: Aggregate>(
    info: Info,
    slots: *mut Slot,
    result: sys::duckdb_vector,
    len: u64,
    start: u64,
) {
    // SAFETY: DuckDB gives so many states, and a vector of BLOBs that has room for them from `start` on.
    unsafe {
        for (row, state) in (start as usize..).zip(states::<A>(slots, len)) {
            let Some(value) = run(info, |aggregate: &A| aggregate.finish(&**state)) else { return };
            output::write(result, Declared::Blob, row, &[&value]);
        }
    }
}

unsafe extern "C" fn destroy<A: Aggregate>(slots: *mut Slot, len: u64) {
    // SAFETY: DuckDB gives so many states. Each is left empty, so it does no harm if one comes again.
    unsafe { states::<A>(slots, len).iter().for_each(|state| **state = A::State::default()) }
}
