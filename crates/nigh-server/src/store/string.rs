//! A string, which a snapshot can read as it was while clients go on setting its bits.
//!
//! Like a large sketch, it then keeps aside only what is overwritten, and only until the snapshot has
//! passed that part.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Deref;
use std::sync::atomic::{Ordering::Acquire, fence};
use std::sync::{Arc, Weak};

use nigh::ErrorKind;
use nigh::host::{Undo, charge};
use parking_lot::Mutex;

use super::Memory;
use super::memory::Retained;

/// The most room that a growing string takes ahead of need.
const MOST_SPARE: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct ByteString {
    bytes: Vec<u8>,
    /// While this is alive, `bytes` is changed, moved or freed only under its lock.
    loan: Weak<Mutex<Loan>>,
}

/// The bytes that a string had, which are its first `len` with `undo` applied.
struct Loan {
    start: *const u8,
    len: usize,
    undo: Undo,
    memory: Arc<Memory>,
    /// The buffer at `start`, once the string has let go of it.
    kept: Option<(Vec<u8>, Retained)>,
}

// SAFETY: `start` points to plain bytes, which belong to no thread.
unsafe impl Send for Loan {}

fn out_of_memory(bytes: usize) -> nigh::Error {
    nigh::Error::new(ErrorKind::OutOfMemory, format!("not enough memory for {bytes} bytes"))
}

/// Zeros within the budget. Their pages cost no time until they are written.
pub(crate) fn zeroed(len: usize) -> nigh::Result<Vec<u8>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    charge(len)?;
    let layout = Layout::array::<u8>(len).map_err(|_| out_of_memory(len))?;
    // SAFETY: the layout's size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(out_of_memory(len));
    }
    // SAFETY: the global allocator has given exactly `len` bytes, all of them initialized.
    Ok(unsafe { Vec::from_raw_parts(start, len, len) })
}

impl ByteString {
    pub(super) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    #[inline]
    fn loan(&self) -> Option<Arc<Mutex<Loan>>> {
        let loan = self.loan.upgrade();
        // Orders the reads of a snapshot that has just let go before our writes.
        fence(Acquire);
        loan
    }

    /// Overwrites bytes that it has.
    pub(crate) fn write(&mut self, start: usize, new: &[u8]) {
        let (range, loan) = (start..start + new.len(), self.loan());
        let mut loan = loan.as_deref().map(Mutex::lock);
        if let Some(Loan { len, undo, .. }) = loan.as_deref_mut().filter(|loan| start < loan.len) {
            undo.save(&self.bytes[..*len], start..range.end.min(*len));
        }
        self.bytes[range].copy_from_slice(new);
    }

    /// Pads it with zeros to `len`, within the budget, and tells whether it was shorter.
    pub(crate) fn grow(&mut self, len: usize) -> nigh::Result<bool> {
        let (old_len, capacity) = (self.bytes.len(), self.bytes.capacity());
        if len <= old_len {
            return Ok(false);
        }
        // Spare room keeps bits that are set in order from moving the string for each byte.
        let roomy = len + (old_len / 8).min(MOST_SPARE);
        let wanted = match len.checked_sub(capacity) {
            None | Some(0) => capacity,
            Some(_) if charge(roomy - capacity).is_ok() => roomy,
            Some(lacking) => charge(lacking).map(|()| len)?,
        };
        let loan = self.loan();
        let mut loan = loan.as_deref().map(Mutex::lock);
        self.bytes.try_reserve_exact(wanted - old_len).map_err(|_| out_of_memory(wanted))?;
        if let Some(loan) = &mut loan {
            loan.start = self.bytes.as_ptr();
        }
        self.bytes.resize(len, 0);
        Ok(true)
    }

    /// For any other change. It copies a string that a snapshot is still reading.
    #[inline]
    pub(crate) fn as_mut_vec(&mut self) -> &mut Vec<u8> {
        if let Some(loan) = self.loan() {
            self.hand_over(&loan, self.bytes.clone());
        }
        &mut self.bytes
    }

    #[cold]
    fn hand_over(&mut self, loan: &Mutex<Loan>, replacement: Vec<u8>) {
        let mut loan = loan.lock();
        let retained = loan.memory.retain(self.bytes.capacity());
        loan.kept = Some((std::mem::replace(&mut self.bytes, replacement), retained));
        self.loan = Weak::new();
    }

    /// The bytes as they are now, in constant time.
    pub(super) fn freeze(&mut self, memory: &Arc<Memory>) -> FrozenString {
        let bytes = self.as_mut_vec();
        let (start, len, memory) = (bytes.as_ptr(), bytes.len(), Arc::clone(memory));
        let loan = Loan { start, len, undo: Undo::default(), memory, kept: None };
        let loan = Arc::new(Mutex::new(loan));
        self.loan = Arc::downgrade(&loan);
        FrozenString { loan, len, next_chunk: 0 }
    }
}

impl Drop for ByteString {
    #[inline]
    fn drop(&mut self) {
        if let Some(loan) = self.loan() {
            self.hand_over(&loan, Vec::new());
        }
    }
}

impl From<Vec<u8>> for ByteString {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, loan: Weak::new() }
    }
}

impl Deref for ByteString {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Clone for ByteString {
    fn clone(&self) -> Self {
        self.bytes.clone().into()
    }
}

impl PartialEq for ByteString {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

/// The bytes that a string had. It keeps them alive if the string is dropped.
pub(crate) struct FrozenString {
    loan: Arc<Mutex<Loan>>,
    len: usize,
    next_chunk: usize,
}

impl FrozenString {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Appends the next part, and tells its length, which is 0 at the end.
    pub(crate) fn append_to(&mut self, out: &mut Vec<u8>) -> usize {
        let before = out.len();
        if self.next_chunk * Undo::CHUNK < self.len {
            let mut loan = self.loan.lock();
            // SAFETY: the string or `kept` owns `len` initialized bytes at `start`, since a string
            // never shrinks while lent. It writes, moves and frees them under the lock that we hold.
            let live = unsafe { std::slice::from_raw_parts(loan.start, loan.len) };
            loan.undo.restore(live, self.next_chunk, out);
            self.next_chunk += 1;
            loan.undo.pass(self.next_chunk);
        }
        out.len() - before
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_frozen_string_reads_as_it_was_whatever_happens_between_its_parts() {
        let (memory, mut random) = (Arc::<Memory>::default(), SmallRng::seed_from_u64(1));
        for round in 0..30 {
            let original = Vec::from_iter((0..300_000 + round).map(|index| (index % 251) as u8));
            let (mut string, mut model) = (ByteString::from(original.clone()), original.clone());
            let (mut frozen, mut read) = (string.freeze(&memory), Vec::new());
            while frozen.append_to(&mut read) > 0 {
                for _ in 0..300 {
                    // Some writes straddle the old end, or two chunks.
                    let near = [original.len(), 4 * Undo::CHUNK, random.random_range(9..400_000)];
                    let start = near[random.random_range(0..3)] - random.random_range(0..9);
                    let new: [u8; 9] = random.random();
                    string.grow(start + 9).unwrap();
                    string.write(start, &new);
                    model.resize(model.len().max(start + 9), 0);
                    model[start..start + 9].copy_from_slice(&new);
                }
                match random.random_range(0..12) {
                    0 => string = string.clone(),
                    1 => _ = (string.as_mut_vec().reverse(), model.reverse()),
                    _ => {}
                }
            }
            assert!(read == original && *string == *model, "round {round}");
        }
        assert_eq!(memory.retained_bytes(), 0);
    }

    #[test]
    fn writing_and_growing_leave_the_snapshot_no_copy_but_dropping_does() {
        let memory = Arc::<Memory>::default();
        let mut string = ByteString::from(zeroed(1 << 20).unwrap());
        let frozen = string.freeze(&memory);
        string.write(77, &[1]);
        string.grow(2 << 20).unwrap();
        assert_eq!(memory.retained_bytes(), 0);
        drop(string);
        assert!(memory.retained_bytes() >= 2 << 20);
        drop(frozen);
        assert_eq!(memory.retained_bytes(), 0);
    }

    #[test]
    fn spare_room_gives_way_to_the_budget() {
        let mut string = ByteString::from(zeroed(8000).unwrap());
        assert!(nigh::with_memory_budget(9, || string.grow(8010)).is_err());
        assert_eq!(nigh::with_memory_budget(10, || string.grow(8010)), Ok(true));
        assert_eq!((string.len(), string.capacity()), (8010, 8010));
    }
}
