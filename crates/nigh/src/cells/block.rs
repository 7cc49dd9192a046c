//! A large zeroed allocation that starts on a cache line, with room for a pointer before it.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

pub(super) const ALIGNMENT: usize = 64;

pub(super) struct Block {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block only owns its bytes and gives out a raw pointer; its users order their accesses.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Asking the allocator for the alignment would make it write the zeros at once. Aligning by
    /// hand keeps `calloc`, whose pages cost nothing until they are touched.
    pub(super) fn zeroed(len: usize) -> Option<Self> {
        let layout = Layout::from_size_align(len.checked_add(2 * ALIGNMENT)?, 1).ok()?;
        // SAFETY: the layout's size is not zero.
        let block = Self { base: NonNull::new(unsafe { alloc_zeroed(layout) })?, layout };
        block.prefer_huge_pages();
        Some(block)
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        // SAFETY: the allocation has twice `ALIGNMENT` spare bytes.
        unsafe { self.base.add(ALIGNMENT + self.base.addr().get().wrapping_neg() % ALIGNMENT) }
    }

    /// With small pages, each random probe of a large sketch also misses the TLB.
    fn prefer_huge_pages(&self) {
        #[cfg(all(target_os = "linux", not(miri)))]
        {
            const HUGE_PAGE: usize = 2 << 20;
            let skipped = self.base.addr().get().wrapping_neg() % HUGE_PAGE;
            let len = self.layout.size().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
            if len > 0 {
                // SAFETY: the range lies inside the allocation, and the advice changes no byte.
                unsafe {
                    libc::madvise(self.base.add(skipped).as_ptr().cast(), len, libc::MADV_HUGEPAGE)
                };
            }
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `base` was allocated with this layout.
        unsafe { dealloc(self.base.as_ptr(), self.layout) }
    }
}
