//! A bucket as one integer: four fingerprints, the newest lowest, with the empty slots on top.
//!
//! So of two buckets the smaller integer has no more fingerprints, and adding one is a shift.

use super::shape::{Entry, SLOTS, Shape};
use crate::bit_field::BitField;
use crate::cells::Edit;
use crate::vector;

/// The widest fingerprint whose bucket fits a `u64` at any offset. Offsets are whole bytes at even
/// widths, and half bytes at odd ones.
pub(super) const MAX_NARROW_BITS: u32 = 16;

/// The buckets that a search expands: two levels settle nearly every insert, even at 95% load.
const QUICK_SEARCH: usize = 2 + 8;
const FULL_SEARCH: usize = 2 * (4usize.pow(MAX_EVICTIONS) - 1) / 3;
/// The longest chain of evictions, and so the levels of a full search.
pub(super) const MAX_EVICTIONS: u32 = 5;

/// A bucket, and a slot in it.
pub(super) type Place = (u64, usize);

/// Follows fingerprints as they move, to keep something beside each. They come from a place, or are
/// new.
pub(super) trait Follower {
    /// One has entered the lowest slot of `bucket`, and the others have moved up.
    fn pushed(&mut self, _bucket: u64, _from: Option<Place>) {}
    fn overwritten(&mut self, _place: Place, _from: Option<Place>) {}
}

impl Follower for () {}

#[derive(Clone, Copy)]
pub(super) struct Buckets<W> {
    shape: Shape,
    mask: W,
    /// The lowest bit of each slot.
    lows: W,
}

impl<W: BitField> Buckets<W> {
    #[inline(always)]
    pub(super) fn new(shape: Shape) -> Self {
        let pair = W::from(1 | 1 << shape.bits());
        Self { shape, mask: W::ones(SLOTS * shape.bits()), lows: pair | pair << (2 * shape.bits()) }
    }

    #[inline(always)]
    fn read(self, bytes: &[u8], bucket: u64) -> W {
        W::load(bytes, self.shape.offset(bucket)) & self.mask
    }

    /// Starts fetching the window at byte `start`. It may span two cache lines.
    #[inline(always)]
    pub(super) fn prefetch(self, bytes: &[u8], start: usize) {
        vector::prefetch(bytes, start);
        vector::prefetch(bytes, start + size_of::<W>() - 1);
    }

    #[inline(always)]
    fn slot(self, content: W, slot: u32) -> u64 {
        (content >> (slot * self.shape.bits())).low_u64() & u64::ones(self.shape.bits())
    }

    /// The four slots of `bucket`, lowest first. An empty one is 0.
    #[inline(always)]
    pub(super) fn slots(self, bytes: &[u8], bucket: u64) -> [u64; SLOTS as usize] {
        let content = self.read(bytes, bucket);
        [self.slot(content, 0), self.slot(content, 1), self.slot(content, 2), self.slot(content, 3)]
    }

    #[inline(always)]
    fn has_room(self, content: W) -> bool {
        content >> ((SLOTS - 1) * self.shape.bits()) == W::ZERO
    }

    /// Whether the bucket at the bottom of either window holds `fingerprint`, without a branch.
    #[inline(always)]
    pub(super) fn either_holds(self, windows: [W; 2], fingerprint: u64) -> bool {
        let repeated = self.lows.wrapping_mul(fingerprint.into());
        let [first, second] = [windows[0] ^ repeated, windows[1] ^ repeated];
        let borrows =
            (first.wrapping_sub(self.lows) & !first) | (second.wrapping_sub(self.lows) & !second);
        borrows & (self.lows << (self.shape.bits() - 1)) != W::ZERO
    }

    #[inline(always)]
    pub(super) fn holds(self, bytes: &[u8], hash: u64) -> bool {
        let ([first, second], fingerprint) = self.shape.locate(hash);
        self.either_holds([W::load(bytes, first), W::load(bytes, second)], fingerprint)
    }

    /// Stores the fingerprint in one of the buckets at these bit offsets, or changes nothing. Taking
    /// the emptier one makes evictions rarer.
    #[inline(always)]
    pub(super) fn insert(
        self,
        bytes: &mut Edit<'_, u8>,
        offsets: [u64; 2],
        fingerprint: u64,
    ) -> bool {
        let first = W::load(bytes, offsets[0]) & self.mask;
        let second = W::load(bytes, offsets[1]) & self.mask;
        let offset = std::hint::select_unpredictable(second < first, offsets[1], offsets[0]);
        let content = first.min(second);
        if !self.has_room(content) {
            return self.evict(bytes, offsets[0], fingerprint);
        }
        self.push(bytes, offset, content, fingerprint);
        true
    }

    #[inline(always)]
    fn push(self, bytes: &mut Edit<'_, u8>, offset: u64, content: W, fingerprint: u64) {
        (content ^ (content << self.shape.bits() | fingerprint.into())).toggle(bytes, offset);
    }

    #[inline(never)]
    fn evict(&self, bytes: &mut Edit<'_, u8>, offset: u64, fingerprint: u64) -> bool {
        let bucket = offset / self.shape.offset(1);
        let pair = [bucket, self.shape.partner(Entry { bucket, fingerprint })];
        vector::vectorized(
            #[inline(always)]
            || {
                self.search::<QUICK_SEARCH>(bytes, pair, fingerprint, &mut ())
                    || self.search_far(bytes, pair, fingerprint)
            },
        )
    }

    #[cold]
    #[inline(never)]
    fn search_far(self, bytes: &mut Edit<'_, u8>, pair: [u64; 2], fingerprint: u64) -> bool {
        // Buckets that hold only copies of this entry lead nowhere else.
        pair.iter().any(|bucket| self.slots(bytes, *bucket) != [fingerprint; SLOTS as usize])
            && self.search::<FULL_SEARCH>(bytes, pair, fingerprint, &mut ())
    }

    /// As [`insert`](Self::insert), given the buckets, and telling `follower` of every move.
    pub(super) fn insert_followed(
        self,
        bytes: &mut Edit<'_, u8>,
        pair: [u64; 2],
        fingerprint: u64,
        follower: &mut impl Follower,
    ) -> bool {
        let [first, second] = pair.map(|bucket| (self.read(bytes, bucket), bucket));
        let (content, bucket) = first.min(second);
        if !self.has_room(content) {
            return self.search::<QUICK_SEARCH>(bytes, pair, fingerprint, follower)
                || self.search::<FULL_SEARCH>(bytes, pair, fingerprint, follower);
        }
        self.push(bytes, self.shape.offset(bucket), content, fingerprint);
        follower.pushed(bucket, None);
        true
    }

    /// Looks breadth first for a chain of evictions that ends in a free slot (Li, Andersen, Kaminsky
    /// and Freedman, 2014). Unlike a random walk's, its cache misses overlap, and it writes nothing
    /// until it has succeeded. A shortest chain visits no bucket twice.
    #[inline(always)]
    fn search<const NODES: usize>(
        self,
        bytes: &mut Edit<'_, u8>,
        pair: [u64; 2],
        fingerprint: u64,
        follower: &mut impl Follower,
    ) -> bool {
        // Slot s of node n leads to node 2 + 4n + s.
        let mut tree = [0; NODES];
        tree[..2].copy_from_slice(&pair);
        for node in 0..NODES {
            let bucket = tree[node];
            let residents = self.slots(bytes, bucket);
            let (mut partners, mut with_room) = ([0; SLOTS as usize], 0u32);
            for (slot, fingerprint) in residents.into_iter().enumerate() {
                partners[slot] = self.shape.partner(Entry { bucket, fingerprint });
                with_room |= u32::from(self.has_room(self.read(bytes, partners[slot]))) << slot;
            }
            if with_room != 0 {
                let slot = with_room.trailing_zeros() as usize;
                let content = self.read(bytes, partners[slot]);
                self.push(bytes, self.shape.offset(partners[slot]), content, residents[slot]);
                follower.pushed(partners[slot], Some((bucket, slot)));
                self.shift_chain(bytes, &tree, node, slot, fingerprint, follower);
                return true;
            }
            if let Some(children) = tree.get_mut(2 + 4 * node..2 + 4 * (node + 1)) {
                children.copy_from_slice(&partners);
            }
        }
        false
    }

    /// Refills a vacated slot from the node's parent, and so on up to a root, which gets `newcomer`.
    #[inline(always)]
    fn shift_chain(
        self,
        bytes: &mut Edit<'_, u8>,
        tree: &[u64],
        mut node: usize,
        mut slot: usize,
        newcomer: u64,
        follower: &mut impl Follower,
    ) {
        while let Some(child) = node.checked_sub(2) {
            let (parent, source) = (child / 4, child % 4);
            let incoming = self.slot(self.read(bytes, tree[parent]), source as u32);
            self.overwrite(bytes, tree[node], slot as u32, incoming);
            follower.overwritten((tree[node], slot), Some((tree[parent], source)));
            (node, slot) = (parent, source);
        }
        self.overwrite(bytes, tree[node], slot as u32, newcomer);
        follower.overwritten((tree[node], slot), None);
    }

    #[inline(always)]
    fn overwrite(self, bytes: &mut Edit<'_, u8>, bucket: u64, slot: u32, fingerprint: u64) {
        let change = W::from(self.slot(self.read(bytes, bucket), slot) ^ fingerprint);
        (change << (slot * self.shape.bits())).toggle(bytes, self.shape.offset(bucket));
    }

    /// Empties a slot, and closes the gap.
    pub(super) fn remove(self, bytes: &mut Edit<'_, u8>, (bucket, slot): Place) {
        let old = self.read(bytes, bucket);
        let from_slot = self.mask << (slot as u32 * self.shape.bits());
        let new = (old & !from_slot) | ((old >> self.shape.bits()) & from_slot);
        (old ^ new).toggle(bytes, self.shape.offset(bucket));
    }
}

/// Evaluates `$work` with `$buckets` in the narrowest integer that holds a bucket.
macro_rules! with_buckets {
    ($shape:expr, |$buckets:ident| $work:expr) => {
        if $shape.bits() <= MAX_NARROW_BITS {
            let $buckets = Buckets::<u64>::new($shape);
            $work
        } else {
            let $buckets = Buckets::<u128>::new($shape);
            $work
        }
    };
}

pub(super) use with_buckets;
