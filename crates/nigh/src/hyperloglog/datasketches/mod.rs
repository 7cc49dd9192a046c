//! The HyperLogLog of Apache DataSketches. An item's coupon has 26 bits of one half of its MurmurHash3,
//! whose lowest pick the register, and a rank from the other half. So a rank is the same at every
//! precision, and a coarser array is the highest of the finer one's stripes.
//!
//! It keeps coupons exactly while it has at most `sparse_limit` of them, so its state depends on the
//! set of items alone. That leaves out DataSketches' running estimate (HIP), which depends on their order.

mod estimate;
mod image;
mod stored;

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

pub(crate) use self::estimate::{error_within, standard_error};
use super::coupons::{self, Coupons};
use super::form::{Form, require_precision};
use crate::batch::ruled::RuledHasher;
use crate::cells::Cells;
use crate::error::require_rate;
use crate::hash::Murmur3;
use crate::{Error, Insert, ItemRule, Merge, Result, vector};

const PRECISIONS: RangeInclusive<u8> = 4..=21;
/// That of DataSketches, Spark and Druid.
const DEFAULT_PRECISION: u8 = 12;
const HIGHEST_RANK: u8 = 63;
/// The most coupons that DataSketches keeps as a list.
const LIST_LIMIT: usize = 7;

/// A [`HyperLogLog`](crate::HyperLogLog) with the hash and registers of Apache DataSketches, for counts
/// that are shared with Spark, Databricks, Snowflake or Druid. Its [`ItemRule`] must be theirs.
///
/// **Guarantee.** With 2^p registers the standard error is 1.04 / sqrt(2^p), and up to 6% more for a
/// precision below 8: 1.6% at the default of 12. Small counts (up to 384 at the default) are nearly
/// exact. A merge gives exactly the sketch of both streams.
///
/// **Cost.** A byte a register, which is 4 KiB at the default, and about 1.5 KB stored. While small it
/// takes 5 to 11 bytes an item instead.
///
/// ```
/// use nigh::{ItemRule, datasketches::HyperLogLog, items};
///
/// let mut ours = HyperLogLog::default().with_items(ItemRule::Integers)?;
/// ours.insert_iter(items::integers(0..50_000))?;
/// let image = ours.to_datasketches();
///
/// let theirs = HyperLogLog::from_datasketches(&image)?;
/// assert!(theirs.estimate().abs_diff(50_000) < 2_500 && ours.merge(&theirs).is_err());
/// ours.merge(&theirs.with_items(ItemRule::Integers)?)?;
/// assert_eq!(ours.to_datasketches(), image);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct HyperLogLog {
    /// When dense, at least one register is above 0, and none is above [`HIGHEST_RANK`].
    form: Form,
    precision: u8,
    rule: ItemRule,
}

/// At most as many coupons as DataSketches keeps, so that each form has its mode in an image.
#[inline]
fn sparse_limit(precision: u8) -> usize {
    if precision < 8 { LIST_LIMIT } else { coupons::limit(precision) }
}

/// A coupon's register among `len`, and its rank.
#[inline(always)]
fn place(coupon: u32, len: usize) -> (usize, u8) {
    ((coupon >> 6) as usize & (len - 1), coupon as u8 & HIGHEST_RANK)
}

impl Default for HyperLogLog {
    /// An empty sketch of precision 12, for text.
    fn default() -> Self {
        Self::empty(DEFAULT_PRECISION, ItemRule::Text)
    }
}

impl HyperLogLog {
    /// The smallest sketch whose standard error is at most `error`, which must be from 0.000719 to
    /// below 1.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn new(error: f64) -> Result<Self> {
        require_rate("standard error", error)?;
        let precision = PRECISIONS.into_iter().find(|it| standard_error(*it) <= error);
        Self::with_precision(precision.ok_or_else(|| {
            Error::invalid(format!("the standard error must be at least 0.000719, not {error}"))
        })?)
    }

    /// A sketch of 2^`precision` registers, for a precision from 4 to 21. DataSketches calls that `lg_k`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_precision(precision: u8) -> Result<Self> {
        require_precision(precision, PRECISIONS)?;
        Ok(Self::empty(precision, ItemRule::Text))
    }

    fn empty(precision: u8, rule: ItemRule) -> Self {
        Self { form: Form::Sparse(Coupons::default()), precision, rule }
    }

    /// Sets what the items of an empty sketch are, or states what those of an image were.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if it has items of another known rule.
    pub fn with_items(self, rule: ItemRule) -> Result<Self> {
        Ok(Self { rule: self.rule.restated(rule, self.is_empty())?, ..self })
    }

    /// What its items are.
    pub fn item_rule(&self) -> ItemRule {
        self.rule
    }

    /// The base-2 logarithm of the number of registers.
    pub fn precision(&self) -> u8 {
        self.precision
    }

    /// The rank in each register.
    pub fn registers(&self) -> Vec<u8> {
        self.registers_at(self.precision).into_owned()
    }

    /// Whether it has seen no item.
    pub fn is_empty(&self) -> bool {
        self.coupons().is_some_and(|coupons| coupons.len() == 0)
    }

    /// Forgets every item, and frees the memory.
    pub fn clear(&mut self) {
        self.form = Form::Sparse(Coupons::default());
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn hasher(&self) -> RuledHasher {
        RuledHasher { function: Murmur3::Coupon, rule: self.rule }
    }

    /// Adds an item, and tells whether the sketch changed. If it did, the item is certainly new.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an item that its [`ItemRule`] refuses,
    /// and [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused, which can happen
    /// only while the sketch is small.
    #[inline(always)]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<bool> {
        let coupon = self.hasher().one(item)? as u32;
        if let Form::Dense(cells) = &self.form
            && let (register, rank) = place(coupon, cells.len())
            && cells[register] >= rank
        {
            return Ok(false);
        }
        self.insert_coupon(coupon)
    }

    /// Adds all of the items, or on failure none, and tells whether the sketch changed.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<bool> {
        let (hasher, mut changed) = (self.hasher(), false);
        self.all_or_none(items.len(), |sketch| {
            hasher.try_runs(items, |hashes| sketch.insert_each(hashes, |_| changed = true))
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
        let mut changed = false;
        self.hasher().try_hashes(items, |hashes| self.insert_each(hashes, |_| changed = true))?;
        Ok(changed)
    }

    /// Adds all of the hashes or none, and tells `changed` the index of each that changed the sketch.
    #[doc(hidden)]
    #[inline]
    pub fn insert_hashes_noting(
        &mut self,
        hashes: &[u64],
        changed: impl FnMut(usize),
    ) -> Result<()> {
        self.all_or_none(hashes.len(), |sketch| sketch.insert_each(hashes, changed))
    }

    /// Several inserts that may allocate work on a draft, which can be dropped if that fails.
    #[inline]
    fn all_or_none(
        &mut self,
        items: usize,
        insert: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let room = |set: &Coupons| set.room().min(sparse_limit(self.precision) - set.len());
        let Some(coupons) = self.coupons().filter(|set| items > room(set).max(1)) else {
            return insert(self);
        };
        let mut draft = Self { form: Form::Sparse(coupons.copy_with_room(0)?), ..*self };
        insert(&mut draft).map(|()| *self = draft)
    }

    #[inline]
    fn insert_each(&mut self, hashes: &[u64], mut changed: impl FnMut(usize)) -> Result<()> {
        for (index, hash) in hashes.iter().enumerate() {
            if let Form::Dense(cells) = &mut self.form {
                raise_each(cells, &hashes[index..], |later| changed(index + later));
                break;
            }
            if self.insert_coupon(*hash as u32)? {
                changed(index);
            }
        }
        Ok(())
    }

    /// The coupon of an empty item has rank 0, and changes nothing.
    fn insert_coupon(&mut self, coupon: u32) -> Result<bool> {
        let coupons = match &mut self.form {
            Form::Dense(cells) => {
                let (register, rank) = place(coupon, cells.len());
                let rises = rank > cells[register];
                if rises {
                    *cells.edit().at(register) = rank;
                }
                return Ok(rises);
            }
            Form::Sparse(coupons) => coupons,
        };
        if coupon as u8 & HIGHEST_RANK == 0 || coupons.contains(coupon) {
            return Ok(false);
        }
        if coupons.len() < sparse_limit(self.precision) {
            coupons.add(coupon)?;
        } else {
            self.dense()?;
            self.insert_coupon(coupon)?;
        }
        Ok(true)
    }

    /// Its registers, to which a sparse sketch turns.
    fn dense(&mut self) -> Result<&mut Cells<u8>> {
        if self.coupons().is_some() {
            let mut cells = Cells::zeroed(1 << self.precision)?;
            self.fold_into(cells.edit().all());
            self.form = Form::Dense(cells);
        }
        let Form::Dense(cells) = &mut self.form else { unreachable!("it has turned dense") };
        Ok(cells)
    }

    /// Adds the items of `other`, which must have the same [`ItemRule`]. The result has the lower of
    /// the two precisions, unless `other` is empty, which changes nothing.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if the rules differ, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.rule.require_same(other.rule)?;
        if self.precision <= other.precision || other.is_empty() {
            return self.absorb(other);
        }
        let mut union = Self::empty(other.precision, self.rule);
        union.absorb(self)?;
        union.absorb(other).map(|()| *self = union)
    }

    /// The sketch of the items of all of `sketches`, at the lowest precision among those that are not
    /// empty. If all are, it is like the first. There must be at least one, all of the same rule.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is none, and otherwise as
    /// [`merge`](Self::merge).
    pub fn union(sketches: &[&Self]) -> Result<Self> {
        let mut union = Self::empty(Self::common_precision(sketches)?, sketches[0].rule);
        sketches.iter().try_for_each(|sketch| union.absorb(sketch)).map(|()| union)
    }

    /// `other` is empty, or has no lower precision.
    fn absorb(&mut self, other: &Self) -> Result<()> {
        match other.coupons() {
            Some(coupons) => self.all_or_none(coupons.len(), |sketch| {
                coupons.iter().try_for_each(|coupon| sketch.insert_coupon(coupon).map(drop))
            }),
            None => self.dense().map(|cells| other.fold_into(cells.edit().all())),
        }
    }

    /// Checks that they share a rule. An empty one has nothing to lose to another's precision.
    fn common_precision(sketches: &[&Self]) -> Result<u8> {
        let first =
            sketches.first().ok_or_else(|| Error::invalid("a union needs at least one sketch"))?;
        sketches.iter().try_for_each(|other| first.rule.require_same(other.rule))?;
        let filled = sketches.iter().filter(|sketch| !sketch.is_empty());
        Ok(filled.map(|sketch| sketch.precision).min().unwrap_or(first.precision))
    }

    /// Raises `ranks`, of which there are no more than its own registers, to what its items give them.
    fn fold_into(&self, ranks: &mut [u8]) {
        match &self.form {
            Form::Sparse(coupons) => {
                for coupon in coupons.iter() {
                    let (register, rank) = place(coupon, ranks.len());
                    ranks[register] = ranks[register].max(rank);
                }
            }
            Form::Dense(cells) => vector::vectorized(
                #[inline(always)]
                || {
                    for stripe in cells.chunks(ranks.len()) {
                        for (rank, other) in ranks.iter_mut().zip(stripe) {
                            *rank = (*rank).max(*other);
                        }
                    }
                },
            ),
        }
    }

    fn registers_at(&self, precision: u8) -> Cow<'_, [u8]> {
        if let Form::Dense(cells) = &self.form
            && precision == self.precision
        {
            return Cow::Borrowed(cells);
        }
        let mut ranks = vec![0; 1 << precision];
        self.fold_into(&mut ranks);
        Cow::Owned(ranks)
    }

    #[inline]
    fn coupons(&self) -> Option<&Coupons> {
        self.form.coupons()
    }
}

/// Tells `raised` the index of each coupon that raised a register. Soon few do, so the test is predicted.
#[inline]
fn raise_each(cells: &mut Cells<u8>, coupons: &[u64], mut raised: impl FnMut(usize)) {
    let (len, mut edit) = (cells.len(), cells.edit());
    let places = coupons.iter().map(|coupon| place(*coupon as u32, len)).enumerate();
    if let Some(ranks) = edit.unless_frozen() {
        for (index, (register, rank)) in places {
            if rank > ranks[register] {
                ranks[register] = rank;
                raised(index);
            }
        }
        return;
    }
    for (index, (register, rank)) in places {
        if rank > edit[register] {
            *edit.at(register) = rank;
            raised(index);
        }
    }
}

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
        Ok(Self::empty(self.precision, self.rule))
    }
}

impl fmt::Debug for HyperLogLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("datasketches::HyperLogLog")
            .field("precision", &self.precision)
            .field("items", &self.rule)
            .field("estimate", &self.estimate())
            .finish_non_exhaustive()
    }
}
