//! The native HyperLogLog. It is sparse exactly while it has seen at most `coupons::limit` distinct
//! coupons, so its state depends on the set of items alone, and not on their order or on merges.

mod stored;

use std::borrow::Cow;
use std::{fmt, slice};

use super::coupons::{self, Coupons};
use super::estimator;
use super::form::{Form, require_precision};
use super::intersection;
use super::packed::{self, Registers, Unpacked};
use super::sizing::{PRECISIONS, precision_for};
use crate::batch::iterators;
use crate::cells::Cells;
use crate::error::require_same;
use crate::hash::try_runs;
use crate::methods::{Hashing, seed_methods};
use crate::{Cardinality, DEFAULT_SEED, Error, Insert, Merge, Result, hash};

const DEFAULT_PRECISION: u8 = 14;
/// After so many items of an iterator, the sketch may have turned dense.
const STRETCH: usize = 2048;

/// How many distinct items were there? A count in a small, fixed memory.
///
/// **Guarantee.** With 2^p registers the standard error is 1.04 / sqrt(2^p) at any count up to
/// 10^18: 0.81% at the default precision of 14. Small counts (up to 1,536 at the default) are
/// nearly exact. A merge gives exactly the sketch of both streams.
///
/// **Cost.** Six bits a register, which is 12 KiB at the default, and about half of that stored.
/// While small it takes 5 to 11 bytes an item instead. An insert is one hash and one probe; an
/// estimate reads every register. It cannot remove items, or tell whether it has seen one.
///
/// ```
/// use nigh::HyperLogLog;
///
/// let (mut monday, mut tuesday) = (HyperLogLog::new(0.01)?, HyperLogLog::new(0.01)?);
/// for visitor in 0..60_000 {
///     monday.insert(format!("user-{visitor}"))?;
///     tuesday.insert(format!("user-{}", visitor + 40_000))?;
/// }
/// let both_days = HyperLogLog::intersection(&[&monday, &tuesday])?;
/// assert!((both_days.low..=both_days.high).contains(&20_000));
///
/// monday.merge(&tuesday)?;
/// assert!(monday.estimate().abs_diff(100_000) < 2_500);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct HyperLogLog {
    /// When dense, at least one register is above 0, and none is above 65 - precision.
    form: Form,
    seed: u64,
    precision: u8,
}

impl Default for HyperLogLog {
    /// An empty sketch of precision 14.
    fn default() -> Self {
        Self::empty(DEFAULT_PRECISION, DEFAULT_SEED)
    }
}

impl HyperLogLog {
    /// The smallest sketch whose standard error is at most `error`, which must be from 0.000508 to
    /// below 1.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn new(error: f64) -> Result<Self> {
        Self::with_precision(precision_for(error)?)
    }

    /// A sketch of 2^`precision` registers, for a precision from 8 to 22.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_precision(precision: u8) -> Result<Self> {
        require_precision(precision, PRECISIONS)?;
        Ok(Self::empty(precision, DEFAULT_SEED))
    }

    fn empty(precision: u8, seed: u64) -> Self {
        Self { form: Form::Sparse(Coupons::default()), seed, precision }
    }

    /// The base-2 logarithm of the number of registers.
    pub fn precision(&self) -> u8 {
        self.precision
    }

    /// The standard deviation of a large estimate, as a share of the true count.
    pub fn standard_error(&self) -> f64 {
        estimator::standard_error(1 << self.precision)
    }

    /// Whether it has seen no item.
    pub fn is_empty(&self) -> bool {
        self.coupons().is_some_and(|coupons| coupons.len() == 0)
    }

    /// Forgets every item, and frees the memory.
    pub fn clear(&mut self) {
        self.form = Form::Sparse(Coupons::default());
    }

    /// Adds an item, and tells whether the sketch changed. If it did, the item is certainly new.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused, which can happen
    /// only while the sketch is small.
    #[inline]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<bool> {
        self.insert_hash(hash(item, self.seed))
    }

    /// [`insert`](Self::insert), given the item's [`hash`].
    /// An id is no hash: insert its [`Decimal`](crate::items::Decimal).
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    #[inline(always)]
    pub fn insert_hash(&mut self, hash: u64) -> Result<bool> {
        if let Form::Dense(cells) = &mut self.form
            && let Some(packed) = cells.small_mut(packed::byte_len(1 << DEFAULT_PRECISION))
            && let Some(changed) = packed::raise_small::<DEFAULT_PRECISION>(packed, hash)
        {
            return Ok(changed);
        }
        self.insert_any(hash)
    }

    fn insert_any(&mut self, hash: u64) -> Result<bool> {
        let coupons = match &mut self.form {
            Form::Dense(cells) => {
                return Ok(packed::raise(&mut cells.edit(), packed::place(hash, self.precision)));
            }
            Form::Sparse(coupons) => coupons,
        };
        let coupon = coupons::of_hash(hash);
        if coupons.contains(coupon) {
            return Ok(false);
        }
        if coupons.len() < coupons::limit(self.precision) {
            coupons.add(coupon)?;
        } else {
            self.form = Form::Dense(dense_union(&[self], self.precision)?);
            self.insert_hash(hash)?;
        }
        Ok(true)
    }

    /// Adds all of the items, or on failure none, and tells whether the sketch changed.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<bool> {
        let (hasher, precision) = (self.hasher(), self.precision);
        let fill = |cells: &mut Cells<u8>| {
            packed::insert_items(&mut cells.edit(), precision, items, hasher)
        };
        if let Form::Dense(cells) = &mut self.form {
            return Ok(fill(cells));
        }
        if self.turns_dense(items.len(), fill) {
            return Ok(true);
        }
        let mut changed = false;
        self.all_or_none(items.len(), |sketch| {
            try_runs(hasher, items, |hashes| sketch.insert_each(hashes, |_| changed = true))
        })?;
        Ok(changed)
    }

    /// [`insert_many`](Self::insert_many), given an iterator. See [`items`](crate::items).
    /// On failure, earlier items may have been added.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_iter(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<bool> {
        let (hasher, precision) = (self.hasher(), self.precision);
        let (mut items, mut changed) = (items.into_iter(), false);
        loop {
            if let Form::Dense(cells) = &mut self.form
                && let Some(packed) =
                    packed::worth_unpacking(&mut cells.edit(), precision, items.size_hint().0)
            {
                let raise_all = |ranks: &mut Unpacked| {
                    iterators::hashes(hasher, items, |hashes| ranks.raise(hashes));
                };
                return Ok(packed::unpacked(packed, precision, raise_all) || changed);
            }
            let mut taken = 0;
            iterators::try_hashes(hasher, items.by_ref().take(STRETCH), |hashes| {
                taken += hashes.len();
                self.insert_hashes_noting(hashes, |_| changed = true)
            })?;
            if taken < STRETCH {
                return Ok(changed);
            }
        }
    }

    /// [`insert_many`](Self::insert_many), given each item's [`hash`].
    ///
    /// Raw ids are not hashes, and give a wrong estimate. For those, use
    /// [`insert_iter`](Self::insert_iter) with [`integers`](crate::items::integers).
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_hashes(&mut self, hashes: &[u64]) -> Result<bool> {
        let precision = self.precision;
        let fill = |cells: &mut Cells<u8>| {
            let (mut edit, mut changed) = (cells.edit(), false);
            if let Some(packed) = packed::worth_unpacking(&mut edit, precision, hashes.len()) {
                return packed::unpacked(packed, precision, |ranks| ranks.raise(hashes));
            }
            packed::insert_hashes(&mut edit, precision, hashes, |_| changed = true);
            changed
        };
        if let Form::Dense(cells) = &mut self.form {
            return Ok(fill(cells));
        }
        if let Form::Sparse(set) = &mut self.form
            && (set.room().max(1) + 1..=coupons::limit(precision) - set.len())
                .contains(&hashes.len())
        {
            let before = set.len();
            *set = set.united(hashes.iter().map(|hash| coupons::of_hash(*hash)))?;
            return Ok(set.len() > before);
        }
        let mut changed = self.turns_dense(hashes.len(), fill);
        if !changed {
            self.insert_hashes_noting(hashes, |_| changed = true)?;
        }
        Ok(changed)
    }

    /// As [`insert_hashes`](Self::insert_hashes), telling `changed` the index of each hash that
    /// changed the sketch. On failure, what it was told is void.
    #[doc(hidden)]
    #[inline]
    pub fn insert_hashes_noting(
        &mut self,
        hashes: &[u64],
        changed: impl FnMut(usize),
    ) -> Result<()> {
        self.all_or_none(hashes.len(), |sketch| sketch.insert_each(hashes, changed))
    }

    /// A long batch nearly always ends dense, and more registers in use than the limit prove it.
    /// Tells whether a sparse sketch has turned so by `fill`. If not, nothing has changed.
    fn turns_dense<T>(&mut self, items: usize, fill: impl FnOnce(&mut Cells<u8>) -> T) -> bool {
        let limit = coupons::limit(self.precision);
        if self.coupons().is_some()
            && items >= 4 * limit
            && let Ok(mut cells) = dense_union(&[self], self.precision)
        {
            fill(&mut cells);
            if Registers(&cells).histogram()[1..].iter().sum::<u32>() as usize > limit {
                self.form = Form::Dense(cells);
                return true;
            }
        }
        false
    }

    /// Several inserts that may allocate work on a draft, which can be dropped if that fails.
    #[inline]
    fn all_or_none(
        &mut self,
        items: usize,
        insert: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some(coupons) = self.coupons().filter(|set| items > set.room().max(1)) else {
            return insert(self);
        };
        let mut draft = Self { form: Form::Sparse(coupons.copy_with_room(0)?), ..*self };
        insert(&mut draft).map(|()| *self = draft)
    }

    #[inline]
    fn insert_each(&mut self, hashes: &[u64], mut changed: impl FnMut(usize)) -> Result<()> {
        for (index, hash) in hashes.iter().enumerate() {
            if let Form::Dense(cells) = &mut self.form {
                let raised = |later| changed(index + later);
                packed::insert_hashes(&mut cells.edit(), self.precision, &hashes[index..], raised);
                break;
            }
            if self.insert_any(*hash)? {
                changed(index);
            }
        }
        Ok(())
    }

    /// The number of distinct items.
    pub fn estimate(&self) -> u64 {
        self.cardinality().estimate
    }

    /// The number of distinct items, with its 95% interval.
    pub fn cardinality(&self) -> Cardinality {
        match &self.form {
            Form::Sparse(coupons) => coupons.cardinality(),
            Form::Dense(cells) => {
                let len = 1 << self.precision;
                let estimate = estimator::estimate(&Registers(cells).histogram(), len);
                // It turned dense at one coupon more than the limit, so it has at least that count.
                Cardinality::around(estimate, len)
                    .at_least(Coupons::count_of(coupons::limit(self.precision) + 1))
            }
        }
    }

    /// Adds the items of `other`, which must have the same seed. The result has the lower of the
    /// two precisions, unless `other` is empty, which changes nothing.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if the seeds differ, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        require_same("seed", self.seed, other.seed)?;
        match &mut self.form {
            _ if other.is_empty() => {}
            Form::Dense(cells) if self.precision <= other.precision => {
                merge_dense(cells, self.precision, &[other]);
            }
            Form::Sparse(_) if self.precision <= other.precision && other.coupons().is_some() => {
                let theirs = other.coupons().into_iter().flat_map(Coupons::to_vec);
                self.insert_hashes(&Vec::from_iter(theirs.map(coupons::to_hash)))?;
            }
            _ => *self = Self::union_at(self.precision.min(other.precision), &[self, other])?,
        }
        Ok(())
    }

    /// The sketch of the items of all of `sketches`, at the lowest precision among those that are not
    /// empty. If all are, it is like the first. There must be at least one, all of the same seed.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a wrong number of sketches,
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if their seeds differ, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn union(sketches: &[&Self]) -> Result<Self> {
        Self::union_at(Self::common_precision(sketches)?, sketches)
    }

    fn union_at(precision: u8, sketches: &[&Self]) -> Result<Self> {
        let mut union = Self::empty(precision, sketches[0].seed);
        let Some(sets) = all_coupons(sketches) else {
            union.form = Form::Dense(dense_union(sketches, union.precision)?);
            return Ok(union);
        };
        for coupon in sets.into_iter().flat_map(Coupons::iter) {
            union.insert_hash(coupons::to_hash(coupon))?;
        }
        Ok(union)
    }

    /// The number of items that are in every one of two to eight `sketches` of the same seed.
    ///
    /// The error is a share of the *union*, about the standard error for two sets and more for
    /// more, so a small overlap of large sets is lost in it. The interval shows when that is so.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a wrong number of sketches,
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if their seeds differ, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn intersection(sketches: &[&Self]) -> Result<Cardinality> {
        intersection::require_operands(sketches.len())?;
        let precision = Self::common_precision(sketches)?;
        if let Some(sets) = all_coupons(sketches) {
            return Ok(Coupons::intersection(&sets));
        }
        let arrays = sketches.iter().map(|sketch| match &sketch.form {
            Form::Dense(cells) => Ok(Cow::Borrowed(cells)),
            Form::Sparse(_) => dense_union(slice::from_ref(sketch), precision).map(Cow::Owned),
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let sets: Vec<_> = arrays.iter().map(|cells| Registers(cells)).collect();
        Ok(intersection::of_registers(&sets, 1 << precision))
    }

    /// Checks that they share a seed. An empty one has nothing to lose to another's precision.
    fn common_precision(sketches: &[&Self]) -> Result<u8> {
        let first =
            sketches.first().ok_or_else(|| Error::invalid("a union needs at least one sketch"))?;
        sketches.iter().try_for_each(|other| require_same("seed", first.seed, other.seed))?;
        let filled = sketches.iter().filter(|sketch| !sketch.is_empty());
        Ok(filled.map(|sketch| sketch.precision).min().unwrap_or(first.precision))
    }

    fn coupons(&self) -> Option<&Coupons> {
        self.form.coupons()
    }

    fn registers(&self) -> Option<Registers<'_>> {
        match &self.form {
            Form::Sparse(_) => None,
            Form::Dense(cells) => Some(Registers(cells)),
        }
    }
}

seed_methods!(HyperLogLog, seed, Self::is_empty);

impl Insert for HyperLogLog {
    fn insert_items(&mut self, items: &[&[u8]]) -> Result<()> {
        self.insert_many(items).map(drop)
    }
}

impl Merge for HyperLogLog {
    fn merge_from(&mut self, other: &Self) -> Result<()> {
        self.merge(other)
    }

    fn empty_like(&self) -> Result<Self> {
        Ok(Self::empty(self.precision, self.seed))
    }
}

/// Raises `target` to `sketches`, none of which has a lower precision.
fn merge_dense(target: &mut Cells<u8>, precision: u8, sketches: &[&HyperLogLog]) {
    let mut target = target.edit();
    let dense = sketches.iter().filter_map(|sketch| sketch.registers());
    if dense.clone().next().is_some() {
        packed::merge(target.all(), dense);
    }
    for coupon in sketches.iter().filter_map(|sketch| sketch.coupons()).flat_map(Coupons::iter) {
        packed::raise(&mut target, packed::place(coupons::to_hash(coupon), precision));
    }
}

fn all_coupons<'a>(sketches: &[&'a HyperLogLog]) -> Option<Vec<&'a Coupons>> {
    sketches.iter().map(|sketch| sketch.coupons()).collect()
}

fn dense_union(sketches: &[&HyperLogLog], precision: u8) -> Result<Cells<u8>> {
    let mut cells = Cells::zeroed(packed::byte_len(1 << precision) as u64)?;
    merge_dense(&mut cells, precision, sketches);
    Ok(cells)
}

impl fmt::Debug for HyperLogLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HyperLogLog")
            .field("precision", &self.precision)
            .field("estimate", &self.estimate())
            .finish_non_exhaustive()
    }
}
