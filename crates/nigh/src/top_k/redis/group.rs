//! Counts several items once each, which is nearly all of the work that a Top-K gets.
//!
//! Their hashes and random draws are made first, in vectors. Each row's update is then one short
//! loop without a call or an unpredictable branch.

use super::decay::{Chances, Draws};
use super::{Bucket, FINGERPRINT_SEED, FIRST_ROWS, TopK, lockout};
use crate::divisor::Divisor32;
use crate::hash::murmur_groups::murmur2_rows;
use crate::vector::with_simd;

pub(super) const GROUP: usize = crate::hash::murmur_groups::GROUP_32;

/// A number for each item of a group.
pub(super) type Lanes = [u32; GROUP];

impl TopK {
    /// Counts the first `len` items, and gives their fingerprints and their estimates just after
    /// each was counted. It does nothing and gives `None` unless the table is shallow and not
    /// frozen, the tabulated chances settle every draw, and no item can be locked out.
    pub(super) fn add_group(
        &mut self,
        (items, len): (&[&[u8]; GROUP], usize),
        chances: &Chances,
    ) -> Option<[Lanes; 2]> {
        let prevents_lockout = self.prevents_lockout();
        let Self { shape, table, decay, generator, .. } = self;
        let (shape, depth) = (*shape, shape.depth as usize);
        let mut edit = table.edit();
        let table = edit.unless_frozen().filter(|_| depth <= FIRST_ROWS)?;
        with_simd!(|simd| {
            let mut hashes: [Lanes; FIRST_ROWS + 1] = std::array::from_fn(|row| [row as _; GROUP]);
            hashes[depth] = [FINGERPRINT_SEED; GROUP];
            murmur2_rows(simd, items, &mut hashes[..=depth]);

            let mut draws = [[0; GROUP]; FIRST_ROWS];
            let after = Draws::ahead(*generator, len, &mut draws[..depth]);
            let least = draws[..depth].as_flattened().iter().fold(u32::MAX, |a, b| a.min(*b));
            if !decay.table_settles(least) {
                return None;
            }

            let (fingerprints, mut highest) = (hashes[depth], [0; GROUP]);
            let (width, divisor) = (shape.width as usize, Divisor32::new(shape.width.into()));
            let columns = &mut hashes[..depth];
            for row in &mut *columns {
                *row = divisor.remainders(simd, row);
            }
            if prevents_lockout && may_lock_out(table, width, columns, &fingerprints, len) {
                return None;
            }
            *generator = after;
            for (row, buckets) in table.chunks_exact_mut(width).enumerate() {
                let mut counts = columns[row];
                update(buckets, &mut counts[..len], &fingerprints, &draws[row], chances);
                highest.iter_mut().zip(counts).for_each(|(most, count)| *most = count.max(*most));
            }
            Some([fingerprints, highest])
        })
    }
}

/// Replaces each item's column by the count of its bucket if that is then the item's, or by 0. It is
/// kept out of line, so that it has the registers to itself.
#[inline(never)]
fn update(
    row: &mut [Bucket],
    columns: &mut [u32],
    fingerprints: &Lanes,
    draws: &Lanes,
    chances: &Chances,
) {
    for ((column, fingerprint), draw) in columns.iter_mut().zip(fingerprints).zip(draws) {
        let bucket = &mut row[*column as usize];
        *column = bucket.add_one(*fingerprint, *draw < chances.at(bucket.count));
    }
}

/// Whether one of the first `len` items of a group may find all of its buckets high, and held by others.
#[inline(always)]
fn may_lock_out(
    table: &[Bucket],
    width: usize,
    columns: &[Lanes],
    fingerprints: &Lanes,
    len: usize,
) -> bool {
    // The items before it raise a count by less than this, so a bucket that it loses to them is not high.
    const LEAST: u32 = lockout::HIGH - GROUP as u32;
    let mut suspects = (1u64 << len) - 1;
    for (row, columns) in table.chunks_exact(width).zip(columns) {
        let mut rest = std::mem::take(&mut suspects);
        while rest != 0 {
            let item = rest.trailing_zeros() as usize;
            let Bucket { fingerprint, count } = row[columns[item] as usize];
            suspects |= u64::from((count > LEAST) & (fingerprint != fingerprints[item])) << item;
            rest &= rest - 1;
        }
    }
    suspects != 0
}
