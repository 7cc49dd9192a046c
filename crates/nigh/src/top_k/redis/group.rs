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
struct Lane {
    hashes: Hashes,
    draws: [u32; FIRST_ROWS + 1],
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
        let (mut lanes, mut generator) = ([Lane::default(); GROUP], self.generator);
        let lanes = &mut lanes[..items.len()];
        let least_draw = cpu::vectorized(
            #[inline(always)]
            || {
                for (lane, item) in lanes.iter_mut().zip(items) {
                    lane.hashes = hashes_of(item);
                }
                let mut least = [u32::MAX; FIRST_ROWS + 1];
                for lane in lanes.iter_mut() {
                    lane.draws = Draws::next_of(&mut generator).first();
                    least = std::array::from_fn(|row| least[row].min(lane.draws[row]));
                }
                least.into_iter().min()
            },
        )?;
        if !self.decay.table_settles(least_draw) {
            return None;
        }
        let mut outcomes = [(0, 0); GROUP];
        update(self.table.edit().unless_frozen()?, self.shape, &self.decay, lanes, &mut outcomes);
        self.generator = generator;
        Some(outcomes)
    }
}

/// Kept out of line, so that it has the registers to itself.
#[inline(never)]
fn update(table: &mut [Bucket], shape: Shape, decay: &Decay, lanes: &[Lane], out: &mut [Outcome]) {
    let (width, depth) = (shape.width as usize, FIRST_ROWS.min(shape.depth as usize));
    for (lane, outcome) in lanes.iter().zip(out) {
        let (fingerprint, mut highest) = (lane.hashes[FIRST_ROWS], 0);
        for row in 0..depth {
            let bucket = &mut table[row * width + shape.column(lane.hashes[row])];
            let worn = lane.draws[row] < decay.tabulated_chance(bucket.count);
            highest = highest.max(bucket.add_one(fingerprint, worn));
        }
        *outcome = (fingerprint, highest);
    }
}
