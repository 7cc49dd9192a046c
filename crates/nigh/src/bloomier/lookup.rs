//! Queries.

use super::Bloomier;
use super::cell::{CellFormat, fingerprint_of, windows};
use super::geometry::Geometry;
use crate::batch::ahead;
use crate::batch::fields::{self, GROUP, Located, SHORTEST_RUN};
use crate::vector::{self, Lanes64, with_simd};

/// That of the usual binary fuse filter, whose cells are read without shifts.
const BYTE: CellFormat = CellFormat { fingerprint_bits: 8, value_bits: 0 };

/// The bit offsets of an item's cells, and its scrambled hash.
type Probe = ([u64; 3], u64);

#[inline(always)]
pub(super) fn locate<L: Lanes64>(geometry: Geometry, format: CellFormat, scrambled: L) -> [L; 3] {
    let ([a, b, c], bits) = (geometry.cells_of(scrambled), scrambled.splat(format.bits().into()));
    [a.mul_low_halves64(bits), b.mul_low_halves64(bits), c.mul_low_halves64(bits)]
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
    pub(super) fn probe<L: Lanes64>(self, hash: L) -> ([L; 3], L) {
        let scrambled = self.geometry.scramble(hash);
        (locate(self.geometry, self.format, scrambled), scrambled)
    }

    #[inline(always)]
    fn has_byte_cells(self) -> bool {
        self.format == BYTE && self.has_items
    }

    /// [`read`](Self::read) for one hash.
    #[inline(always)]
    pub(super) fn one(self, hash: u64) -> (bool, u64) {
        if !self.has_byte_cells() {
            return self.read(self.probe(hash));
        }
        let (cells, fingerprint) = self.probe_bytes(hash);
        (self.bytes_match(cells, fingerprint), 0)
    }

    #[inline(always)]
    fn probe_bytes<L: Lanes64>(self, hash: L) -> ([L; 3], L) {
        let scrambled = self.geometry.scramble(hash);
        (self.geometry.cells_of(scrambled), fingerprint_of(scrambled))
    }

    #[inline(always)]
    fn bytes_match(self, cells: [u64; 3], fingerprint: u64) -> bool {
        let [a, b, c] = cells.map(|cell| self.table[cell as usize]);
        a ^ b ^ c == fingerprint as u8
    }

    /// Writes whether each hash is found.
    pub(super) fn test_run(self, hashes: &[u64], found: &mut [bool]) {
        if !self.has_byte_cells() || hashes.len() < SHORTEST_RUN {
            return self.run(hashes, |(found, _)| found, found);
        }
        with_simd!(|simd| {
            let mut located = Located::BLANK;
            for (hashes, found) in hashes.chunks(GROUP).zip(found.chunks_mut(GROUP)) {
                located.fill_lanes(
                    simd,
                    hashes,
                    #[inline(always)]
                    |lanes| self.probe_bytes(lanes),
                );
                let Located { offsets: [a, b, c], tags } = &located;
                for (at, found) in (0..GROUP).zip(found) {
                    *found = self.bytes_match([a[at], b[at], c[at]], tags[at]);
                }
            }
        });
    }

    #[inline(always)]
    pub(super) fn prefetch(self, (offsets, _): Probe) {
        offsets.into_iter().for_each(|offset| vector::prefetch(self.table, (offset / 8) as usize));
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

    /// Writes what `answer` makes of each hash's [`read`](Self::read).
    #[inline(always)]
    pub(super) fn run<A>(
        self,
        hashes: &[u64],
        answer: impl Fn((bool, u64)) -> A,
        answers: &mut [A],
    ) {
        let Self { table, format, .. } = self;
        with_simd!(|simd| {
            if self.has_items && format.is_narrow() && hashes.len() >= SHORTEST_RUN {
                return fields::query(
                    table,
                    hashes,
                    #[inline(always)]
                    |located, hashes| {
                        located.fill_lanes(
                            simd,
                            hashes,
                            #[inline(always)]
                            |lanes| self.probe(lanes),
                        )
                    },
                    #[inline(always)]
                    |windows, scrambled| answer(format.split(format.residue(windows, scrambled))),
                    answers,
                );
            }
            let mut answers = answers.iter_mut();
            ahead::each(
                hashes,
                #[inline(always)]
                |hash| {
                    let probe = self.probe(*hash);
                    self.prefetch(probe);
                    probe
                },
                #[inline(always)]
                |probe| *answers.next().expect("each has an answer") = answer(self.read(probe)),
            );
        });
    }
}
