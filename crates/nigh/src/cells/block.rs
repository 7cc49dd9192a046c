//! A large zeroed allocation that starts on a cache line, with room for a pointer before it.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) const ALIGNMENT: usize = 64;

static HUGE_PAGES: AtomicBool = AtomicBool::new(true);

/// Whether new large arrays ask for huge pages. A host that forks may not want them, since a write
/// then copies 2 MiB at a time.
pub fn allow_huge_pages(allowed: bool) {
    HUGE_PAGES.store(allowed, Relaxed);
}

/// Huge pages spare each random probe a miss of the TLB. Small ones suit an array of which little is
/// ever touched.
#[derive(Clone, Copy)]
pub(super) enum Pages {
    Huge,
    Small,
}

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
    pub(super) fn zeroed(len: usize, pages: Pages) -> Option<Self> {
        let layout = Layout::from_size_align(len.checked_add(2 * ALIGNMENT)?, 1).ok()?;
        // SAFETY: the layout's size is not zero.
        let block = Self { base: NonNull::new(unsafe { alloc_zeroed(layout) })?, layout };
        if HUGE_PAGES.load(Relaxed) || matches!(pages, Pages::Small) {
            block.prefer(pages);
        }
        Some(block)
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        // SAFETY: the allocation has twice `ALIGNMENT` spare bytes.
        unsafe { self.base.add(ALIGNMENT + self.base.addr().get().wrapping_neg() % ALIGNMENT) }
    }

    #[cfg_attr(not(all(target_os = "linux", not(miri))), allow(unused_variables))]
    fn prefer(&self, pages: Pages) {
        #[cfg(all(target_os = "linux", not(miri)))]
        {
            const HUGE_PAGE: usize = 2 << 20;
            let skipped = self.base.addr().get().wrapping_neg() % HUGE_PAGE;
            let len = self.layout.size().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
            let advice = match pages {
                Pages::Huge => libc::MADV_HUGEPAGE,
                Pages::Small => libc::MADV_NOHUGEPAGE,
            };
            if len > 0 {
                // SAFETY: the range lies inside the allocation, and the advice changes no byte.
                unsafe { libc::madvise(self.base.add(skipped).as_ptr().cast(), len, advice) };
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
