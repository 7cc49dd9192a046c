//! The items of a benchmark, which each contender takes as its user would give them.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, Hasher};

use datasketches::hash::value::raw_bytes;
use nigh::ItemRule;
use nigh::items::Decimal;
use nigh_bench::items::{Items, Shape, seeded, zipf};
use rand::seq::SliceRandom;

/// Byte slices, or integers: nigh hashes their digits, and the rivals take them as they are.
pub(crate) trait Input<'a>: Copy + Eq + Hash + Borrow<Self::Borrowed> + 'a {
    /// How a rival that keeps its items looks one up.
    type Borrowed: ?Sized + Eq + Hash + ToOwned<Owned: Ord + Clone + Hash>;

    /// The one by which nigh hashes them as datasketches does.
    const RULE: ItemRule;

    fn parse(text: &'a str) -> Self;
    fn batch(items: &[Self]) -> Batch<'_>;
    fn for_nigh(self) -> impl AsRef<[u8]>;
    fn for_datasketches(self) -> impl Hash;
    /// Without the length that a slice's own `Hash` adds.
    fn write(self, hasher: &mut impl Hasher);

    /// The fastest hash that we know for rivals which leave hashing to their user.
    #[inline(always)]
    fn foldhash(self) -> u64 {
        let mut hasher = foldhash::fast::FixedState::with_seed(1).build_hasher();
        self.write(&mut hasher);
        hasher.finish()
    }
}

pub(crate) enum Batch<'a> {
    Slices(&'a [&'a [u8]]),
    Integers(&'a [u64]),
}

/// Calls the first function with slices, or the second with integers.
macro_rules! batch {
    ($items:expr, $($many:ident)::+ $(.$method:ident)?, $($iter:ident)::+ $(.$other:ident)? $(, $more:expr)*) => {
        match $crate::input::Input::batch($items) {
            $crate::input::Batch::Slices(items) => $($many)::+$(.$method)?(items $(, $more)*),
            $crate::input::Batch::Integers(ids) => {
                $($iter)::+$(.$other)?(nigh::items::integers(ids) $(, $more)*)
            }
        }
    };
}
pub(crate) use batch;

impl<'a> Input<'a> for &'a [u8] {
    type Borrowed = [u8];

    const RULE: ItemRule = ItemRule::Text;

    fn parse(text: &'a str) -> Self {
        text.as_bytes()
    }

    fn batch(items: &[Self]) -> Batch<'_> {
        Batch::Slices(items)
    }

    #[inline(always)]
    fn for_nigh(self) -> impl AsRef<[u8]> {
        self
    }

    #[inline(always)]
    fn for_datasketches(self) -> impl Hash {
        raw_bytes::from_slice(self)
    }

    #[inline(always)]
    fn write(self, hasher: &mut impl Hasher) {
        hasher.write(self);
    }
}

impl Input<'_> for u64 {
    type Borrowed = Self;

    const RULE: ItemRule = ItemRule::Integers;

    fn parse(text: &str) -> Self {
        text.parse().expect("the shape is integers")
    }

    fn batch(items: &[Self]) -> Batch<'_> {
        Batch::Integers(items)
    }

    #[inline(always)]
    fn for_nigh(self) -> impl AsRef<[u8]> {
        Decimal::from(self)
    }

    #[inline(always)]
    fn for_datasketches(self) -> impl Hash {
        self
    }

    #[inline(always)]
    fn write(self, hasher: &mut impl Hasher) {
        hasher.write_u64(self);
    }
}

/// What [`Inputs`] borrow, in the order of their fields.
pub(crate) struct Texts([Items; 4]);

impl Texts {
    pub(crate) fn new(shape: Shape, len: u64) -> Self {
        let mut probed = Vec::from_iter(len / 2..len / 2 + len);
        probed.shuffle(&mut seeded());
        Self([
            Items::new(shape, 0..len),
            Items::new(shape, len..2 * len),
            Items::new(shape, probed),
            Items::new(shape, zipf(100_000, 1.0).take(len as usize)),
        ])
    }
}

/// Lists of one length.
pub(crate) struct Inputs<T> {
    /// All different.
    pub(crate) members: Vec<T>,
    pub(crate) absent: Vec<T>,
    /// Half present and half absent, in no order that a branch predictor could learn.
    pub(crate) probes: Vec<T>,
    /// A Zipf stream of exponent 1 over 100,000 items.
    pub(crate) skewed: Vec<T>,
}

impl<'a, T: Input<'a>> Inputs<T> {
    pub(crate) fn new(texts: &'a Texts) -> Self {
        let [members, absent, probes, skewed] =
            texts.0.each_ref().map(|items| items.iter().map(T::parse).collect());
        Self { members, absent, probes, skewed }
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// Checks how many of the probes a filter has found.
    pub(crate) fn check_found(&self, found: usize) {
        let share = found as f64 / self.len() as f64;
        assert!((0.499..0.52).contains(&share), "{found} of the probes were found");
    }
}

pub(crate) fn trues(answers: Vec<bool>) -> usize {
    answers.into_iter().filter(|found| *found).count()
}

#[inline(always)]
pub(crate) fn count<T: Copy>(items: &[T], found: impl Fn(T) -> bool) -> usize {
    items.iter().filter(|item| found(**item)).count()
}
