//! The array in which a sketch keeps its bits, counters or fingerprints.
//!
//! It is allocated fallibly and within the budget. A large one can be frozen in constant time:
//! another thread then reads it as it was, while writes go on. That is why writes pass through
//! [`Edit`].

#![allow(unsafe_code)]

mod block;
mod deferred;
#[cfg(test)]
mod tests;
mod undo;

use std::ops::{Deref, Range};
use std::ptr::{NonNull, slice_from_raw_parts_mut};
use std::sync::atomic::{Ordering::Acquire, fence};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fmt, slice};

use bytemuck::Pod;

pub use self::block::allow_huge_pages;
use self::block::{Block, Pages};
use self::deferred::Deferred;
pub(crate) use self::deferred::Source;
use self::undo::{CHUNK, Preserved};
pub use self::undo::{Undo, preserved_bytes};
use crate::{Error, Result, budget};

/// The bytes from which an array has an owner that can be shared.
pub(crate) const LARGE: usize = CHUNK;
/// The top bit of a length, which marks an array that lies in a view's file.
const BORROWED: usize = !(usize::MAX >> 1);

/// A fixed-length array of plain data. From 64 KiB up it starts on a cache line; below that it has
/// the alignment of `T`, and no overhead.
pub(crate) struct Cells<T: Pod> {
    /// For a small array, a leaked `Box<[T]>`. A large one has its owner just before it, which keeps
    /// that pointer out of the many small sketches.
    start: NonNull<T>,
    len: usize,
}

struct Shared {
    block: Block,
    len: usize,
    /// One slot for each live [`Frozen`]. While there is one, every write holds this lock.
    views: Mutex<Vec<Option<Undo>>>,
    deferred: Option<Deferred>,
    /// Set once only a [`Frozen`] keeps the array, whose sketch then no longer counts it.
    orphaned: OnceLock<Preserved>,
}

// SAFETY: the array is written only through `&mut Cells`, and `Pod` data belongs to no thread.
unsafe impl<T: Pod> Send for Cells<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Cells<T> {}

impl Shared {
    fn views(&self) -> MutexGuard<'_, Vec<Option<Undo>>> {
        self.views.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Pod> Cells<T> {
    pub(crate) fn zeroed(len: u64) -> Result<Self> {
        const { assert!(align_of::<T>() <= block::ALIGNMENT) };
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        let bytes = len.saturating_mul(size_of::<T>());
        budget::charge(bytes)?;
        Self::allocate(len, bytes).ok_or_else(|| Error::out_of_memory(bytes))
    }

    #[cfg(test)]
    pub(crate) fn from_slice(values: &[T]) -> Result<Self> {
        let mut cells = Self::zeroed(values.len() as u64)?;
        cells.edit().all().copy_from_slice(values);
        Ok(cells)
    }

    fn allocate(len: usize, bytes: usize) -> Option<Self> {
        if bytes < LARGE {
            let small = Box::leak(bytemuck::try_zeroed_slice_box::<T>(len).ok()?);
            return Some(Self { start: NonNull::from(small).cast(), len });
        }
        Some(Self::over(Block::zeroed(bytes, Pages::Huge)?, len, None))
    }

    fn over(block: Block, len: usize, deferred: Option<Deferred>) -> Self {
        let (start, views) = (block.start(), Mutex::default());
        let shared = Arc::new(Shared {
            block,
            len: len * size_of::<T>(),
            views,
            deferred,
            orphaned: OnceLock::new(),
        });
        // SAFETY: a block has aligned room for a pointer before its start.
        unsafe { start.cast::<Arc<Shared>>().sub(1).write(shared) };
        Self { start: start.cast(), len }
    }

    /// The owner of a large array.
    #[inline(always)]
    fn shared(&self) -> Option<&Arc<Shared>> {
        // A borrowed array's length is negative here.
        let is_large = self.len.cast_signed() >= LARGE.div_ceil(size_of::<T>()).cast_signed();
        // SAFETY: `over` wrote it there for an array of this size, and only `drop` takes it.
        is_large.then(|| unsafe { self.start.cast().sub(1).as_ref() })
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    /// Opens the array for writing. Take one for a whole batch where possible.
    #[inline(always)]
    pub(crate) fn edit(&mut self) -> Edit<'_, T> {
        let views = match self.shared() {
            Some(shared) => Some(shared).filter(|shared| Arc::strong_count(shared) > 1),
            None if self.len & BORROWED == 0 => None,
            None => unreachable!("a view is never written"),
        };
        let views = views.map(|shared| shared.views());
        // Orders the reads of a view that has just been dropped before our writes.
        fence(Acquire);
        // SAFETY: `&mut self` excludes our own readers and any new view; the lock excludes the rest.
        let cells = unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) };
        Edit { cells, views }
    }

    /// The array, if it is small and has this length. For a constant length that is one comparison.
    #[inline(always)]
    pub(crate) fn small_mut(&mut self, len: usize) -> Option<&mut [T]> {
        // SAFETY: a small array is never frozen, and a borrowed one has another length.
        (self.len == len && len < LARGE / size_of::<T>())
            .then(|| unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), len) })
    }

    /// A view of the bytes as they are now, or `None` if the array is small enough to copy.
    pub(crate) fn freeze(&self) -> Option<Frozen> {
        let shared = self.shared()?;
        let mut views = shared.views();
        let slot = views.iter().position(Option::is_none).unwrap_or_else(|| {
            views.push(None);
            views.len() - 1
        });
        views[slot] = Some(Undo::default());
        Some(Frozen { shared: Arc::clone(shared), slot })
    }
}

impl<T: Pod> Deref for Cells<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `start` holds `len` initialized elements, and writing needs `&mut self`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len & !BORROWED) }
    }
}

impl<T: Pod> Drop for Cells<T> {
    fn drop(&mut self) {
        if let Some(shared) = self.shared() {
            if Arc::strong_count(shared) > 1 {
                shared.orphaned.get_or_init(|| Preserved::new(shared.len));
            }
            // SAFETY: the owner is there, as in `shared`, and is moved out before it frees the block.
            drop(unsafe { self.start.cast::<Arc<Shared>>().sub(1).read() });
        } else if self.len & BORROWED == 0 {
            // SAFETY: `allocate` leaked this box, and nothing else refers to it.
            drop(unsafe { Box::from_raw(slice_from_raw_parts_mut(self.start.as_ptr(), self.len)) });
        }
    }
}

impl<T: Pod> Clone for Cells<T> {
    /// Like any `Clone`, it knows no budget.
    fn clone(&self) -> Self {
        let layout = std::alloc::Layout::for_value::<[T]>(self);
        let mut copy = Self::allocate(self.len(), layout.size())
            .unwrap_or_else(|| std::alloc::handle_alloc_error(layout));
        copy.edit().all().copy_from_slice(self);
        copy
    }
}

impl<T: Pod> PartialEq for Cells<T> {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl<T: Pod> Eq for Cells<T> {}

impl<T: Pod> fmt::Debug for Cells<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{} bytes]", self.as_bytes().len())
    }
}

/// Write access to [`Cells`]. While they are frozen, whatever is borrowed mutably is first copied,
/// so borrow no more than will change.
pub(crate) struct Edit<'a, T: Pod> {
    cells: &'a mut [T],
    views: Option<MutexGuard<'a, Vec<Option<Undo>>>>,
}

impl<T: Pod> Edit<'_, T> {
    #[inline(always)]
    pub(crate) fn at(&mut self, index: usize) -> &mut T {
        self.preserve(index..index + 1);
        &mut self.cells[index]
    }

    #[inline(always)]
    pub(crate) fn range(&mut self, range: Range<usize>) -> &mut [T] {
        self.preserve(range.clone());
        &mut self.cells[range]
    }

    /// For merges and other writes of everything.
    pub(crate) fn all(&mut self) -> &mut [T] {
        self.range(0..self.cells.len())
    }

    /// The whole array for a kernel to write freely, unless a frozen view still reads from it.
    #[inline(always)]
    pub(crate) fn unless_frozen(&mut self) -> Option<&mut [T]> {
        #[cold]
        #[inline(never)]
        fn are_complete(views: &[Option<Undo>], len: usize) -> bool {
            views.iter().flatten().all(|undo| undo.is_complete(len))
        }
        let len = size_of_val(self.cells);
        self.views.as_ref().is_none_or(|views| are_complete(views, len)).then_some(&mut *self.cells)
    }

    #[inline(always)]
    fn preserve(&mut self, range: Range<usize>) {
        #[cold]
        #[inline(never)]
        fn save(views: &mut [Option<Undo>], live: &[u8], range: Range<usize>) {
            views.iter_mut().flatten().for_each(|undo| undo.save(live, range.clone()));
        }
        if let Some(views) = &mut self.views {
            let bytes = range.start * size_of::<T>()..range.end * size_of::<T>();
            save(views, bytemuck::cast_slice(self.cells), bytes);
        }
    }
}

impl<T: Pod> Deref for Edit<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.cells
    }
}

/// The bytes that some [`Cells`] had. It keeps them alive if the sketch is dropped.
pub(crate) struct Frozen {
    shared: Arc<Shared>,
    slot: usize,
}

impl Frozen {
    pub(crate) fn len(&self) -> usize {
        self.shared.len
    }

    /// Appends the bytes in `range`, and gives up all before its end: reads only go forward.
    pub(crate) fn read(&mut self, range: Range<usize>, out: &mut Vec<u8>) {
        let mut views = self.shared.views();
        let undo = views[self.slot].as_mut().expect("the slot is ours until we are dropped");
        // SAFETY: the block holds `len` initialized bytes, and writers hold the lock that we hold.
        let live = unsafe { slice::from_raw_parts(self.shared.block.start().as_ptr(), self.len()) };
        let base = out.len();
        for index in range.start / CHUNK..range.end.div_ceil(CHUNK) {
            undo.restore(live, index, out);
            if index == range.start / CHUNK {
                out.drain(base..base + range.start % CHUNK);
            }
        }
        out.truncate(base + range.len());
        undo.pass(range.end / CHUNK);
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let undo = self.shared.views()[self.slot].take();
        // Freed outside the lock, so that no writer waits for it.
        drop(undo);
    }
}
