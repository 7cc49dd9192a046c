//! Counts several items once each, which is nearly all of the work that a Top-K gets.
//!
//! Their hashes and random draws are made first, in vectors. The table's update is then one short
//! loop without a call or an unpredictable branch.

use super::decay::{Decay, Draws};
use super::{Bucket, FIRST_ROWS, Hashes, Shape, TopK, hashes_of};
use crate::cpu;

pub(super) const GROUP: usize = 32;

/// One item on its way through the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Prepared {
    pub(super) hashes: Hashes,
    pub(super) draws: [u32; FIRST_ROWS + 1],
}

/// An item's fingerprint, and its estimate just after it was counted.
pub(super) type Outcome = (u32, u32);

impl TopK {
    /// Does nothing and gives `None` unless the table is shallow and not frozen, and the tabulated
    /// chances settle every draw.
    pub(super) fn add_group<'a>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Option<[Outcome; GROUP]> {
        if self.depth() as usize > FIRST_ROWS {
            return None;
        }
        let (mut prepared, mut generator) = ([Prepared::default(); GROUP], self.generator);
        let prepared = &mut prepared[..items.len()];
        let least_draw = cpu::vectorized(
            #[inline(always)]
            || {
                for (entry, item) in prepared.iter_mut().zip(items) {
                    entry.hashes = hashes_of(item);
                }
                let mut least = [u32::MAX; FIRST_ROWS + 1];
                for entry in prepared.iter_mut() {
                    entry.draws = Draws::next_of(&mut generator).first();
                    least = std::array::from_fn(|row| least[row].min(entry.draws[row]));
                }
                least.into_iter().min()
            },
        )?;
        if !self.decay.table_settles(least_draw) {
            return None;
        }
        let mut outcomes = [(0, 0); GROUP];
        let mut edit = self.table.edit();
        let table = edit.unless_frozen()?;
        self.generator = generator;
        #[cfg(target_arch = "x86_64")]
        if super::wide::update(table, self.shape, &self.decay, prepared, &mut outcomes) {
            return Some(outcomes);
        }
        update(table, self.shape, &self.decay, prepared, &mut outcomes);
        Some(outcomes)
    }
}

/// Kept out of line, so that it has the registers to itself.
#[inline(never)]
fn update(
    table: &mut [Bucket],
    shape: Shape,
    decay: &Decay,
    prepared: &[Prepared],
    out: &mut [Outcome],
) {
    let (width, depth) = (shape.width as usize, FIRST_ROWS.min(shape.depth as usize));
    for (entry, outcome) in prepared.iter().zip(out) {
        let (fingerprint, mut highest) = (entry.hashes[FIRST_ROWS], 0);
        for row in 0..depth {
            let bucket = &mut table[row * width + shape.column(entry.hashes[row])];
            let worn = entry.draws[row] < decay.tabulated_chance(bucket.count);
            let own = bucket.add_one(fingerprint, worn);
            highest = std::hint::select_unpredictable(own > highest, own, highest);
        }
        *outcome = (fingerprint, highest);
    }
}
