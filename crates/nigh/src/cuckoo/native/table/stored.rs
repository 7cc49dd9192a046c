//! A table's part of the sketch file.

use super::counters::{COUNTER_BITS, Counters};
use super::{MAX_STASH, Table, table_bytes};
use crate::bit_field::padded_bytes;
use crate::codec::{Reader, Writer};
use crate::cuckoo::native::buckets::{Buckets, MAX_NARROW_BITS, with_buckets};
use crate::cuckoo::native::shape::{Entry, Shape};
use crate::error::require_valid;
use crate::{Result, budget};

impl Table {
    pub(in super::super) fn write(&self, out: &mut Writer<'_>) {
        out.cells(&self.bytes);
        out.u8(self.stash.len() as u8);
        for entry in &self.stash {
            out.u64(entry.bucket);
            out.u32(entry.fingerprint as u32);
        }
    }

    pub(in super::super) fn read(input: &mut Reader<'_>, shape: Shape) -> Result<Self> {
        let mut table = Self::over(input.large_cells(table_bytes(shape))?, shape);
        table.len = table.checked_entries()?;
        let stashed = usize::from(input.u8()?);
        let mut stash = budget::vec_with_capacity(stashed)?;
        for _ in 0..stashed {
            let entry = Entry { bucket: input.u64()?, fingerprint: input.u32()?.into() };
            let valid = entry.bucket < shape.buckets()
                && shape.allows(entry.fingerprint)
                && entry == shape.canonical(entry);
            require_valid(valid, "a cuckoo filter's stash has an impossible entry")?;
            stash.push(entry);
        }
        table.stash = stash.into();
        table.len += stashed as u64;
        let fits = stashed <= MAX_STASH && table.len <= table.capacity;
        require_valid(fits, "a cuckoo filter holds more than it can")?;
        Ok(table)
    }

    pub(in super::super) fn write_counters(&self, out: &mut Writer<'_>) {
        out.u8(self.counters.is_some().into());
        self.counters.iter().for_each(|counters| out.cells(&counters.cells));
    }

    pub(in super::super) fn read_counters(&mut self, input: &mut Reader<'_>) -> Result<()> {
        match input.u8()? {
            0 => return Ok(()),
            has_counters => require_valid(has_counters == 1, "a cuckoo filter has a bad flag")?,
        }
        let cells = input.large_cells(Counters::bytes_for(self.shape))?;
        self.counters = Some(Box::new(Counters::over(cells)));
        self.checked_entries().map(drop)
    }

    /// The slots in use, if every bucket is well formed.
    fn checked_entries(&self) -> Result<u64> {
        /// An even number of buckets ends with a byte.
        const AT_ONCE: u64 = 4096;
        let (shape, mut buffer, mut entries, mut valid) = (self.shape, Vec::new(), 0, true);
        for first in (0..shape.buckets()).step_by(AT_ONCE as usize) {
            let (start, count) =
                ((shape.offset(first) / 8) as usize, AT_ONCE.min(shape.buckets() - first));
            let part = self
                .bytes
                .part(start..start + padded_bytes(shape.offset(count)) as usize, &mut buffer);
            let counts = self.counters.as_ref().map(|all| all.part(first..first + count));
            for bucket in 0..count {
                let slots = with_buckets!(shape, |buckets| buckets.slots(part, bucket));
                let used = slots.map(|slot| slot != 0);
                valid &= used.is_sorted_by(|lower, higher| lower >= higher);
                valid &= used == slots.map(|slot| shape.allows(slot));
                let used = used.into_iter().map(u64::from).sum::<u64>();
                // An empty slot has no copies.
                valid &= counts.as_ref().is_none_or(|counts| {
                    u64::from(counts[bucket as usize]) >> (u64::from(COUNTER_BITS) * used) == 0
                });
                entries += used;
            }
        }
        require_valid(valid, "a cuckoo filter's bucket has a gap or an impossible fingerprint")?;
        Ok(entries)
    }
}
