//! Runs the decoders of Parquet and Arrow, which trust the sizes that a file claims and may panic on a
//! damaged one.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};

use crate::message::note;

pub(super) const MAX_PART_BYTES: usize = 512 << 20;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
    static FILE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// The decoders have no limit of their own, and a refused allocation would abort. So this ends the
/// run as an error does. Nothing is being saved meanwhile.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

#[inline(always)]
fn admit(bytes: usize) {
    #[cold]
    fn refuse(bytes: usize) {
        if IS_DECODING.replace(false) {
            let (name, limit) = (FILE.take(), MAX_PART_BYTES >> 20);
            note(format!(
                "cannot read {name}: a page, batch or footer claims {bytes} bytes, and the limit is {limit} MiB"
            ));
            std::process::exit(2);
        }
    }
    if bytes > MAX_PART_BYTES {
        refuse(bytes);
    }
}

// SAFETY: each call goes on to the system's allocator unchanged, unless the process ends first.
unsafe impl GlobalAlloc for Limited {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        admit(layout.size());
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        admit(layout.size());
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        admit(bytes);
        // SAFETY: the caller's contract is the same.
        unsafe { System.realloc(block, layout, bytes) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

pub(super) fn decode<T>(name: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                report(panic)
            }
        }));
    });
    FILE.with_borrow_mut(|file| name.clone_into(file));
    IS_DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    let cause = match outcome {
        Ok(Ok(decoded)) => return Ok(decoded),
        Ok(Err(error)) => format!(" ({error})"),
        Err(_) => String::new(),
    };
    Err(anyhow!(
        "cannot read {name}: it is damaged, cut off, or in a form that nigh does not know{cause}"
    ))
}
