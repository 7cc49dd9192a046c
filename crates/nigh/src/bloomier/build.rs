//! Solves for a table in which each item's three cells XOR to its value and fingerprint.
//!
//! A cell that only one item uses can be set last to suit that item. Taking the item away frees
//! other cells in turn ("peeling"), and if all items come off, the reverse order fills the table.

use super::cell::CellFormat;
use super::geometry::{Geometry, MAX_ITEMS};
use crate::cells::Cells;
use crate::cuckoo::packed::Window;
use crate::{Error, Result, budget, cpu};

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
    let mut users = Cells::<Users>::zeroed(geometry.cells())?;
    let mut order = Cells::<u32>::zeroed(geometry.cells() + 1)?;
    let (mut sorted, mut users, mut order) = (sorted.edit(), users.edit(), order.edit());
    let (sorted, users, order) = (sorted.all(), users.all(), order.all());
    cpu::vectorized(
        #[inline(always)]
        || {
            sort_by_segment(records, geometry, sorted);
            if peel(sorted, geometry, users, order) < records.len() {
                return Ok(None);
            }
            let mut table = Cells::zeroed(format.table_bytes(geometry.cells()))?;
            let peeled = order[..records.len()]
                .iter()
                .map(|cell| (u64::from(*cell), sorted[(users[*cell as usize] >> 32) as usize]));
            if format.is_narrow() {
                assign::<u64, N>(peeled.rev(), geometry, format, &mut table);
            } else {
                assign::<u128, N>(peeled.rev(), geometry, format, &mut table);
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

/// The items that use a cell: their number in the low half, and the wrapping sum of their indices
/// in the high half, which names the item once only one is left.
type Users = u64;

/// Lists the peeled cells in `order`, leaves each one's item in `users`, and tells how many.
///
/// A first-in, first-out queue makes consecutive steps independent, so that the CPU overlaps them.
#[inline(always)]
fn peel<const N: usize>(
    sorted: &[Record<N>],
    geometry: Geometry,
    users: &mut [Users],
    order: &mut [u32],
) -> usize {
    for (index, record) in sorted.iter().enumerate() {
        for cell in geometry.cells_of(record[0]) {
            let users = &mut users[cell as usize];
            *users = users.wrapping_add((index as u64) << 32 | 1);
        }
    }
    // The queue is the part of `order` that follows the peeled cells. A cell joins it at most once.
    let mut queued = 0;
    for (cell, users) in users.iter().enumerate() {
        order[queued] = cell as u32;
        queued += usize::from(*users as u32 == 1);
    }
    let (mut peeled, mut next) = (0, 0);
    while next < queued {
        let own = order[next];
        next += 1;
        let only = users[own as usize];
        if only as u32 == 0 {
            continue;
        }
        for cell in geometry.cells_of(sorted[(only >> 32) as usize][0]) {
            let users = &mut users[cell as usize];
            *users = users.wrapping_sub(only);
            order[queued] = cell as u32;
            queued += usize::from(*users as u32 == 1);
        }
        users[own as usize] = only - 1;
        order[peeled] = own;
        peeled += 1;
    }
    peeled
}

#[inline(always)]
fn assign<W: Window, const N: usize>(
    steps: impl Iterator<Item = (u64, Record<N>)>,
    geometry: Geometry,
    format: CellFormat,
    table: &mut Cells<u8>,
) {
    let mut table = table.edit();
    for (own, record) in steps {
        let offsets = geometry.cells_of(record[0]).map(|cell| format.offset(cell));
        let value = W::from(record.get(1).copied().unwrap_or(0)) << format.fingerprint_bits;
        let correction = format.residue::<W>(&table, offsets, record[0]) ^ value;
        correction.toggle(&mut table, format.offset(own));
    }
}
