//! The Redis layout's columns: in row r, MurmurHash2(item, r) mod width.

use std::array;

use super::columns::{BAND, Columns};
use crate::divisor::Divisor32;
use crate::hash::murmur::murmur2_lanes;
use crate::hash::murmur_groups::{GROUP_32, murmur2_rows};
use crate::hash::{FEW, RUN, run_bytes};
use crate::vector::with_simd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MurmurRows(Divisor32);

impl MurmurRows {
    #[inline]
    pub(super) fn new(width: u64) -> Self {
        Self(Divisor32::new(width))
    }
}

impl Columns for MurmurRows {
    type Key<'a> = &'a [u8];

    #[inline(always)]
    fn key(self, item: &[u8]) -> &[u8] {
        item
    }

    #[inline(always)]
    fn runs<T>(
        self,
        items: &[T],
        bytes: impl Fn(&T) -> &[u8],
        mut work: impl FnMut(&[T], &[&[u8]]),
    ) {
        if items.len() <= FEW {
            return items.chunks(1).for_each(|one| work(one, &[bytes(&one[0])]));
        }
        let mut slices = [&[][..]; RUN];
        for run in items.chunks(RUN) {
            work(run, run_bytes(run, &bytes, &mut slices));
        }
    }

    #[inline(always)]
    fn band(self, item: &[u8], first_row: usize) -> [u32; BAND] {
        let seeds = array::from_fn(|lane| (first_row as u32).wrapping_add(lane as u32));
        murmur2_lanes(item, seeds).map(|hash| self.0.remainder(hash))
    }

    fn rows(self, items: &[&[u8]], first_row: usize, rows: &mut [[u32; RUN]]) {
        with_simd!(|simd| {
            for (start, members) in (0..).step_by(GROUP_32).zip(items.chunks(GROUP_32)) {
                let mut group = [&[][..]; GROUP_32];
                group[..members.len()].copy_from_slice(members);
                let seeds = |row: usize| [(first_row as u32).wrapping_add(row as u32); GROUP_32];
                let mut hashes: [_; BAND] = array::from_fn(seeds);
                murmur2_rows(simd, &group, &mut hashes[..rows.len()]);
                for (row, hashes) in rows.iter_mut().zip(&hashes) {
                    row[start..start + GROUP_32].copy_from_slice(&self.0.remainders(simd, hashes));
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;
    use crate::hash::murmur::murmur2;
    use crate::vector::{supported_levels, with_level};

    #[test]
    fn columns_are_remainders_at_every_width_and_level() {
        let top = u64::from(u32::MAX);
        for width in [1, 2, 3, 2000, 65_537, top / 2, top / 2 + 2, top, top + 1, top * 5] {
            for group in 0..4 {
                let items: [Vec<u8>; RUN] = array::from_fn(|item| {
                    let id = group << 16 | (item as u64) << 8;
                    (0..mix(id) % 23).map(|byte| mix(id | byte) as u8).collect()
                });
                let items = items.each_ref().map(Vec::as_slice);
                let expected: [_; BAND] = array::from_fn(|row| {
                    items.map(|item| (u64::from(murmur2(item, 8 + row as u32)) % width) as u32)
                });
                for level in supported_levels() {
                    let mut rows = [[0; RUN]; BAND];
                    let place = || MurmurRows::new(width).rows(&items, 8, &mut rows);
                    with_level(level, place);
                    assert_eq!(rows, expected, "{width} {level:?}");
                }
            }
        }
    }
}
