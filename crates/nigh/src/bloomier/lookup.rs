//! Queries.

use super::cell::CellFormat;
use super::geometry::Geometry;
use crate::cuckoo::packed::Window;
use crate::cuckoo::pipeline;
use crate::{cpu, hash};

/// The bit offsets of an item's cells, and its scrambled hash.
pub(super) type Probe = ([u64; 3], u64);

/// A copy of what a query needs, which a batch can keep in registers.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    pub(super) table: &'a [u8],
    pub(super) geometry: Geometry,
    pub(super) format: CellFormat,
}

impl Lookup<'_> {
    #[inline(always)]
    pub(super) fn probe(self, hash: u64) -> Probe {
        let scrambled = self.geometry.scramble(hash);
        (self.geometry.cells_of(scrambled).map(|cell| self.format.offset(cell)), scrambled)
    }

    #[inline(always)]
    pub(super) fn value<W: Window>(self, (offsets, scrambled): Probe) -> Option<u64> {
        self.format.value(self.format.residue::<W>(self.table, offsets, scrambled))
    }

    #[inline(always)]
    pub(super) fn each<W: Window, T: AsRef<[u8]>>(
        self,
        items: &[T],
        seed: u64,
        mut found: impl FnMut(Option<u64>),
    ) {
        pipeline::each(
            items,
            #[inline(always)]
            |item| {
                let probe = self.probe(hash(item, seed));
                for offset in probe.0 {
                    cpu::prefetch(self.table, (offset / 8) as usize);
                }
                probe
            },
            #[inline(always)]
            |probe| found(self.value::<W>(probe)),
        );
    }
}
