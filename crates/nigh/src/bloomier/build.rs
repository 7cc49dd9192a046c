//! Solves for a table in which each item's three cells XOR to its value and fingerprint.
//!
//! A cell that only one item uses can be set last to suit that item. Taking the item away frees
//! other cells in turn ("peeling"), and if all items come off, the reverse order fills the table.

use super::cell::{CellFormat, windows};
use super::geometry::{Geometry, MAX_ITEMS};
use super::lookup::locate;
use crate::bit_field::BitField;
use crate::cells::Cells;
use crate::{Error, Result, budget, vector};

/// Builds take a handful of tries at the worst sizes, and each added segment makes failure rarer.
const MAX_ATTEMPTS: u32 = 100;

/// An item's hash, and with `N` = 2 its value.
pub(super) type Record<const N: usize> = [u64; N];

pub(super) struct Solution {
    pub(super) table: Cells<u8>,
    pub(super) geometry: Geometry,
    /// The distinct records.
    pub(super) len: u64,
}

pub(super) enum Built {
    Solved(Solution),
    /// Two records have this hash and different values.
    Conflict(u64),
}

pub(super) fn build<const N: usize>(records: &[Record<N>], format: CellFormat) -> Result<Built> {
    if let Some(solution) = attempt(records, format, 0)? {
        return Ok(Built::Solved(solution));
    }
    // Equal hashes never peel. Looking for them only now spares most builds the sort.
    let mut distinct = budget::copy_of(records)?;
    distinct.sort_unstable();
    distinct.dedup();
    if let Some(pair) = distinct.windows(2).find(|pair| pair[0][0] == pair[1][0]) {
        return Ok(Built::Conflict(pair[0][0]));
    }
    for number in u32::from(distinct.len() == records.len())..MAX_ATTEMPTS {
        if let Some(solution) = attempt(&distinct, format, number)? {
            return Ok(Built::Solved(solution));
        }
    }
    Err(Error::invalid(format!("no Bloomier filter was found in {MAX_ATTEMPTS} tries")))
}

pub(super) fn require_buildable(items: u64) -> Result<()> {
    if items > MAX_ITEMS {
        return Err(Error::invalid(format!("a Bloomier filter holds at most {MAX_ITEMS} items")));
    }
    Ok(())
}

fn attempt<const N: usize>(
    records: &[Record<N>],
    format: CellFormat,
    number: u32,
) -> Result<Option<Solution>> {
    let len = records.len() as u64;
    require_buildable(len)?;
    let geometry = Geometry::for_items(len, number);
    let mut sorted = Cells::<Record<N>>::zeroed(len)?;
    let mut sums = Cells::<Record<N>>::zeroed(geometry.cells())?;
    let mut counts = Cells::<u8>::zeroed(geometry.cells())?;
    let mut owners = Cells::<u32>::zeroed(geometry.cells() + 1)?;
    let (mut sorted, mut sums) = (sorted.edit(), sums.edit());
    let (mut counts, mut owners) = (counts.edit(), owners.edit());
    let (sorted, owners) = (sorted.all(), owners.all());
    let mut users = Users { geometry, counts: counts.all(), sums: sums.all() };
    vector::vectorized(
        #[inline(always)]
        move || {
            sort_by_segment(records, geometry, sorted);
            if !users.enter(sorted) || users.peel(sorted, owners) < records.len() {
                return Ok(None);
            }
            let mut table = Cells::zeroed(format.table_bytes(geometry.cells()))?;
            if format.is_narrow() {
                assign::<u64, N>(sorted, owners, geometry, format, &mut table);
            } else {
                assign::<u128, N>(sorted, owners, geometry, format, &mut table);
            }
            Ok(Some(Solution { table, geometry, len }))
        },
    )
}

/// Scrambles the hashes and sorts them by their top bits, so that the later passes move along the
/// table, not all over it.
#[inline(always)]
fn sort_by_segment<const N: usize>(
    records: &[Record<N>],
    geometry: Geometry,
    sorted: &mut [Record<N>],
) {
    let parts = geometry.segments.next_power_of_two().max(2);
    let shift = u64::BITS - parts.ilog2();
    let mut next = vec![0u32; parts as usize];
    for record in records {
        next[(geometry.scramble(record[0]) >> shift) as usize] += 1;
    }
    let mut total = 0;
    for start in &mut next {
        total += std::mem::replace(start, total);
    }
    for mut record in records.iter().copied() {
        record[0] = geometry.scramble(record[0]);
        let place = &mut next[(record[0] >> shift) as usize];
        sorted[*place as usize] = record;
        *place += 1;
    }
}

/// For each cell, the number of records that use it and their XOR, which is the record itself once
/// only one is left.
struct Users<'a, const N: usize> {
    geometry: Geometry,
    counts: &'a mut [u8],
    sums: &'a mut [Record<N>],
}

impl<const N: usize> Users<'_, N> {
    /// Adds `step` to the cell's count, and gives the result.
    #[inline(always)]
    fn toggle(&mut self, cell: u64, record: Record<N>, step: i8) -> u8 {
        for (sum, word) in self.sums[cell as usize].iter_mut().zip(record) {
            *sum ^= word;
        }
        let count = &mut self.counts[cell as usize];
        *count = count.wrapping_add_signed(step);
        *count
    }

    /// Fails if a count overflows, as only repeated items make it.
    #[inline(always)]
    fn enter(&mut self, records: &[Record<N>]) -> bool {
        for record in records {
            for cell in self.geometry.cells_of(record[0]) {
                if self.toggle(cell, *record, 1) == 0 {
                    return false;
                }
            }
        }
        true
    }

    /// Lists the records that come off in `peeled` and their own cells in `owners`, and tells how
    /// many there are.
    ///
    /// It sweeps along the table a segment at a time, so that the work stays in the cache. A
    /// first-in, first-out queue makes consecutive steps independent, so that the CPU overlaps them.
    #[inline(always)]
    fn peel(&mut self, peeled: &mut [Record<N>], owners: &mut [u32]) -> usize {
        // The queue is `owners[next..queued]`. A cell joins it at most once.
        let (mut done, mut next, mut queued) = (0, 0, 0);
        let segment = 1 << self.geometry.segment_bits;
        for swept in (segment..=self.counts.len()).step_by(segment) {
            for (cell, count) in (swept - segment..).zip(&self.counts[swept - segment..swept]) {
                owners[queued] = cell as u32;
                queued += usize::from(*count == 1);
            }
            while next < queued {
                let own = owners[next];
                next += 1;
                if self.counts[own as usize] == 0 {
                    continue;
                }
                let record = self.sums[own as usize];
                for cell in self.geometry.cells_of(record[0]) {
                    let left = self.toggle(cell, record, -1);
                    owners[queued] = cell as u32;
                    queued += usize::from((left == 1) & ((cell as usize) < swept));
                }
                (peeled[done], owners[done]) = (record, own);
                done += 1;
            }
        }
        done
    }
}

#[inline(always)]
fn assign<W: BitField, const N: usize>(
    peeled: &[Record<N>],
    owners: &[u32],
    geometry: Geometry,
    format: CellFormat,
    table: &mut Cells<u8>,
) {
    let mut table = table.edit();
    for (record, own) in peeled.iter().zip(owners).rev() {
        let windows = windows::<W>(&table, locate(geometry, format, record[0]));
        let value = W::from(record.get(1).copied().unwrap_or(0)) << format.fingerprint_bits;
        let correction = format.residue(windows, record[0]) ^ value;
        correction.toggle(&mut table, format.offset((*own).into()));
    }
}
