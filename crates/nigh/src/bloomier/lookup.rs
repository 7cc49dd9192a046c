//! Queries.

use super::Bloomier;
use super::cell::{CellFormat, windows};
use super::geometry::Geometry;
use crate::batch::groups::{self, SHORTEST_BATCH};
use crate::batch::{Source, ahead};
use crate::cpu;

/// The bit offsets of an item's cells, and its scrambled hash.
type Probe = ([u64; 3], u64);

#[inline(always)]
pub(super) fn locate(geometry: Geometry, format: CellFormat, scrambled: u64) -> [u64; 3] {
    let [first, second, third] = geometry.cells_of(scrambled);
    [format.offset(first), format.offset(second), format.offset(third)]
}

/// A copy of what a query needs, which a batch can keep in registers.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    table: &'a [u8],
    geometry: Geometry,
    format: CellFormat,
    /// An empty table would still match some fingerprints.
    has_items: bool,
}

impl<'a> Lookup<'a> {
    #[inline(always)]
    pub(super) fn of(map: &'a Bloomier) -> Self {
        let Bloomier { ref table, geometry, format, len, .. } = *map;
        Self { table, geometry, format, has_items: len > 0 }
    }

    #[inline(always)]
    pub(super) fn probe(self, hash: u64) -> Probe {
        let scrambled = self.geometry.scramble(hash);
        (locate(self.geometry, self.format, scrambled), scrambled)
    }

    /// Whether the item is found, and if so its value.
    #[inline(always)]
    pub(super) fn read(self, (offsets, scrambled): Probe) -> (bool, u64) {
        let Self { table, format, .. } = self;
        let (matches, value) = if format.is_narrow() {
            format.split(format.residue::<u64>(windows(table, offsets), scrambled))
        } else {
            format.split(format.residue::<u128>(windows(table, offsets), scrambled))
        };
        (matches & self.has_items, value)
    }

    /// Hands `report`, in runs, what `answer` makes of each item's [`read`](Self::read).
    #[inline(always)]
    pub(super) fn each<T, A: Copy + Default>(
        self,
        items: &[T],
        source: impl Source<T>,
        answer: impl Fn((bool, u64)) -> A,
        mut report: impl FnMut(&[A]),
    ) {
        let Self { table, format, .. } = self;
        cpu::vectorized(
            #[inline(always)]
            move || {
                if self.has_items && format.is_narrow() && items.len() >= SHORTEST_BATCH {
                    return groups::query(
                        table,
                        items,
                        source,
                        #[inline(always)]
                        |hash| self.probe(hash),
                        #[inline(always)]
                        |windows, scrambled| {
                            answer(format.split(format.residue(windows, scrambled)))
                        },
                        report,
                    );
                }
                ahead::each(
                    items,
                    #[inline(always)]
                    |item| {
                        let probe = self.probe(source.one(item));
                        for offset in probe.0 {
                            cpu::prefetch(table, (offset / 8) as usize);
                        }
                        probe
                    },
                    #[inline(always)]
                    |probe| report(&[answer(self.read(probe))]),
                );
            },
        );
    }
}
