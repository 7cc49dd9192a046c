//! Probing for filters whose bits lie anywhere in the array: the classic style and Redis's layout.

use super::sieve::Sieve;
use crate::cells::{Cells, Edit};
use crate::hash::RUN;
use crate::vector;

/// The most positions that are fetched before any is used. Their lines fit the first-level cache.
const IN_FLIGHT: usize = RUN;
/// How many positions a byte is fetched ahead of being set.
const AHEAD: usize = 48;
/// A round of tests takes about this many positions, if the keys that are left have them.
const ROUND: usize = 64;

/// Where a key's bits are.
pub(super) trait Scatter: Copy {
    type Key: Copy + Default;

    /// How many bits a key has: at least one.
    fn probes(self) -> usize;

    fn position(self, key: Self::Key, probe: usize) -> u64;

    #[inline(always)]
    fn positions(self, key: Self::Key) -> impl Iterator<Item = u64> {
        (0..self.probes()).map(move |probe| self.position(key, probe))
    }
}

#[inline(always)]
fn byte_of(position: u64) -> usize {
    (position / 8) as usize
}

#[inline(always)]
fn is_set(bytes: &[u8], position: u64) -> bool {
    bytes[byte_of(position)] >> (position % 8) & 1 != 0
}

/// Whether any of the bits was clear.
#[inline(always)]
fn set_all(edit: &mut Edit<'_, u8>, positions: impl Iterator<Item = u64>) -> bool {
    let mut clear = 0;
    if let Some(bytes) = edit.unless_frozen() {
        for position in positions {
            let (byte, bit) = (&mut bytes[byte_of(position)], 1 << (position % 8));
            clear |= !*byte & bit;
            *byte |= bit;
        }
    } else {
        for position in positions {
            if !is_set(edit, position) {
                *edit.at(byte_of(position)) |= 1 << (position % 8);
                clear = 1;
            }
        }
    }
    clear != 0
}

#[inline]
pub(super) fn test<S: Scatter>(scatter: S, bytes: &[u8], key: S::Key) -> bool {
    scatter.positions(key).all(|position| is_set(bytes, position))
}

/// Whether the key was absent.
#[inline]
pub(super) fn set<S: Scatter>(scatter: S, bytes: &mut Cells<u8>, key: S::Key) -> bool {
    set_all(&mut bytes.edit(), scatter.positions(key))
}

#[inline]
pub(super) fn bytes_read<S: Scatter>(scatter: S, key: S::Key) -> impl Iterator<Item = usize> {
    scatter.positions(key).map(byte_of)
}

/// Tests in rounds, each on the keys that passed the last, so an absent key costs about two reads.
pub(super) fn test_run<S: Scatter>(scatter: S, bytes: &[u8], keys: &[S::Key], found: &mut [bool]) {
    vector::vectorized(
        #[inline(always)]
        || {
            let mut sieve = Sieve::new(keys);
            let mut positions = [0; IN_FLIGHT];
            let mut probe = 0;
            while let live @ 1.. = sieve.keys().len()
                && probe < scatter.probes()
            {
                let width = (ROUND / live).clamp(1, scatter.probes() - probe);
                for row in positions.chunks_exact_mut(live).take(width) {
                    for (position, key) in row.iter_mut().zip(sieve.keys()) {
                        *position = scatter.position(*key, probe);
                        vector::prefetch(bytes, byte_of(*position));
                    }
                    probe += 1;
                }
                let passes = |index: usize| is_set(bytes, positions[index % IN_FLIGHT]);
                if width == 1 {
                    sieve.retain(passes);
                } else {
                    sieve.retain(|key| {
                        (0..width).fold(true, |all, row| all & passes(row * live + key))
                    });
                }
            }
            sieve.report(found, false, |_| true);
        },
    );
}

pub(super) fn set_run<S: Scatter>(
    scatter: S,
    bytes: &mut Cells<u8>,
    keys: &[S::Key],
    added: &mut [bool],
) {
    let probes = scatter.probes();
    let ahead = AHEAD.div_ceil(probes);
    if (ahead + 1) * probes > IN_FLIGHT {
        return keys.iter().zip(added).for_each(|(key, added)| *added = set(scatter, bytes, *key));
    }
    let mut edit = bytes.edit();
    vector::vectorized(
        #[inline(always)]
        || {
            // A ring with a row of positions for each of `ahead + 1` keys.
            let (mut positions, mut row) = ([0; IN_FLIGHT], 0);
            for turn in 0..keys.len() + ahead {
                if let Some(key) = keys.get(turn) {
                    for (probe, position) in positions[row..row + probes].iter_mut().enumerate() {
                        *position = scatter.position(*key, probe);
                        vector::prefetch(&edit, byte_of(*position));
                    }
                }
                row = if row == ahead * probes { 0 } else { row + probes };
                if turn >= ahead {
                    let oldest = &positions[row..row + probes];
                    added[turn - ahead] = set_all(&mut edit, oldest.iter().copied());
                }
            }
        },
    );
}
