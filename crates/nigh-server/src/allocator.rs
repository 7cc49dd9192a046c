//! Keeps the process's resident memory near what it uses.
//!
//! By default glibc gives each thread an arena, and what one frees no other can use. It also serves
//! ever larger blocks from them, and returns only the top of each to the system. Other C libraries
//! need none of this.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use glibc::{Trimmer, configure};
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) use other::{Trimmer, configure};

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    /// A block of this size gets pages of its own, which cost nothing until they are touched, grow
    /// without a copy, and go back to the system at once.
    const LEAST_MAPPED: libc::c_int = 1 << 20;
    const LEAST_TRIMMED: usize = 8 << 20;

    /// Must come before any other thread starts.
    pub(crate) fn configure() {
        // SAFETY: these set parameters of the allocator, under its own lock.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
            libc::mallopt(libc::M_MMAP_THRESHOLD, LEAST_MAPPED);
            libc::mallopt(libc::M_TRIM_THRESHOLD, LEAST_TRIMMED as libc::c_int);
        }
    }

    /// Returns the free pages in the middle of the heap.
    #[derive(Default)]
    pub(crate) struct Trimmer {
        /// The resident memory beyond what is used, which the last trim could not return.
        unreturned: usize,
    }

    impl Trimmer {
        /// Allocation waits for a trim, so there is one only when it should return much.
        pub(crate) fn trim_if_due(&mut self, used: usize) {
            let excess = || resident_bytes().unwrap_or(0).saturating_sub(used);
            let before = excess();
            self.unreturned = self.unreturned.min(before);
            if before > self.unreturned + LEAST_TRIMMED.max(used / 16) {
                // SAFETY: it only releases pages that the allocator has free.
                unsafe { libc::malloc_trim(0) };
                self.unreturned = excess();
            }
        }
    }

    fn resident_bytes() -> Option<usize> {
        let pages = std::fs::read_to_string("/proc/self/statm").ok()?;
        // SAFETY: it only reads a constant of the system.
        let page = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
        Some(pages.split(' ').nth(1)?.parse::<usize>().ok()? * page)
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod other {
    pub(crate) fn configure() {}

    #[derive(Default)]
    pub(crate) struct Trimmer {}

    impl Trimmer {
        pub(crate) fn trim_if_due(&mut self, _used: usize) {}
    }
}
