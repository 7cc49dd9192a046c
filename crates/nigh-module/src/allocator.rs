//! Takes all our memory from the host, so that `used_memory` and `maxmemory` count it.
//!
//! Only the host's `Try` functions are used, since its plain ones end the process when they fail.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use valkey_module::raw::RedisModuleDefragCtx;

use crate::host::{api, find_function};

/// All that the host promises. A stricter block has its real start stored just before it.
const HOST_ALIGNMENT: usize = size_of::<*mut c_void>();

type Calloc = unsafe extern "C" fn(usize, usize) -> *mut c_void;
type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;

struct Functions {
    alloc: unsafe extern "C" fn(usize) -> *mut c_void,
    calloc: Calloc,
    realloc: Realloc,
    free: unsafe extern "C" fn(*mut c_void),
}

struct HostAllocator {
    functions: OnceLock<Functions>,
    held: AtomicUsize,
}

#[cfg_attr(not(test), global_allocator)]
static ALLOCATOR: HostAllocator =
    HostAllocator { functions: OnceLock::new(), held: AtomicUsize::new(0) };

/// Nothing can allocate before this. `None` if the host is too old.
pub(crate) fn install() -> Option<()> {
    let calloc = find_function(c"RedisModule_TryCalloc")?;
    let realloc = find_function(c"RedisModule_TryRealloc")?;
    // SAFETY: these are the signatures that the module API gives those two names.
    ALLOCATOR.functions.get_or_init(|| unsafe {
        Functions {
            alloc: api!(RedisModule_TryAlloc),
            calloc: transmute::<NonNull<c_void>, Calloc>(calloc),
            realloc: transmute::<NonNull<c_void>, Realloc>(realloc),
            free: api!(RedisModule_Free),
        }
    });
    Some(())
}

/// The bytes that the module has allocated and not freed.
#[inline]
pub(crate) fn held_bytes() -> usize {
    ALLOCATOR.held.load(Relaxed)
}

thread_local! {
    /// Null except within [`defragmenting`].
    static DEFRAGMENTING: Cell<*mut RedisModuleDefragCtx> = const { Cell::new(null_mut()) };
}

/// Lets the host move each block that `work` allocates to a fuller page.
///
/// # Safety
/// The context must be that of the running callback, and `work` must not panic.
pub(crate) unsafe fn defragmenting<T>(
    context: *mut RedisModuleDefragCtx,
    work: impl FnOnce() -> T,
) -> T {
    DEFRAGMENTING.set(context);
    let result = work();
    DEFRAGMENTING.set(null_mut());
    result
}

/// Where a new block is to stay.
#[inline]
fn placed(block: *mut c_void) -> *mut c_void {
    let Some(context) = NonNull::new(DEFRAGMENTING.get()) else { return block };
    // SAFETY: the context is live, and nothing refers to the block yet.
    let moved = unsafe { api!(RedisModule_DefragAlloc)(context.as_ptr(), block) };
    if moved.is_null() { block } else { moved }
}

impl HostAllocator {
    #[inline]
    fn allocate(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        let Some(host) = self.functions.get() else { return null_mut() };
        let padding = if layout.align() > HOST_ALIGNMENT { layout.align() } else { 0 };
        let size = layout.size() + padding;
        // SAFETY: they take any size, and give null or a block of that size.
        let base = unsafe { if zeroed { (host.calloc)(1, size) } else { (host.alloc)(size) } };
        if base.is_null() {
            return null_mut();
        }
        let base = placed(base);
        self.held.fetch_add(layout.size(), Relaxed);
        if padding == 0 {
            return base.cast();
        }
        // SAFETY: the step is from `HOST_ALIGNMENT` to `padding` bytes, so the block still fits, and
        // there is room for a pointer before it.
        unsafe {
            let block = base.byte_add(padding - base.addr() % padding);
            block.cast::<*mut c_void>().sub(1).write(base);
            block.cast()
        }
    }
}

// SAFETY: blocks have the size and alignment asked for, and the host's allocator is thread-safe.
unsafe impl GlobalAlloc for HostAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.allocate(layout, false)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.allocate(layout, true)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(host) = self.functions.get() else { return };
        self.held.fetch_sub(layout.size(), Relaxed);
        let padded = layout.align() > HOST_ALIGNMENT;
        // SAFETY: `allocate` made the block with this layout, and so stored its start if it is padded.
        unsafe {
            (host.free)(if padded { *block.cast::<*mut c_void>().sub(1) } else { block.cast() })
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(host) = self.functions.get() else { return null_mut() };
        if layout.align() <= HOST_ALIGNMENT {
            // SAFETY: an unpadded block is the host's own, which a failure leaves as it was.
            let moved = unsafe { (host.realloc)(block.cast(), size) };
            if !moved.is_null() {
                self.held.fetch_add(size.wrapping_sub(layout.size()), Relaxed);
            }
            return moved.cast();
        }
        // SAFETY: the caller vouches for the new size and the old block. The two do not overlap.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use libc::{calloc, free, malloc, realloc};

    use super::*;

    #[test]
    fn blocks_keep_their_alignment_and_bytes_as_they_grow() {
        let functions = Functions { alloc: malloc, calloc, realloc, free }.into();
        let allocator = HostAllocator { functions, held: AtomicUsize::new(0) };
        for alignment in [1, 8, 16, 64, 4096] {
            let layout = |size| Layout::from_size_align(size, alignment).unwrap();
            // SAFETY: each block is used within its size, and given back with its layout.
            unsafe {
                let small = allocator.alloc_zeroed(layout(24));
                small.write(7);
                assert!(allocator.realloc(small, layout(24), 1 << 62).is_null());
                let large = allocator.realloc(small, layout(24), 100_000);
                assert_eq!([small.addr() % alignment, large.addr() % alignment], [0, 0]);
                assert_eq!([*large, *large.add(23)], [7, 0]);
                assert_eq!(allocator.held.load(Relaxed), 100_000);
                allocator.dealloc(large, layout(100_000));
            }
            assert_eq!(allocator.held.load(Relaxed), 0);
        }
    }
}
