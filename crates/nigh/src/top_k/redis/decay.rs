//! What an insert does to one bucket.
//!
//! Each unit of weight that meets another item's count c is a trial, which lowers c with probability
//! decay^c. Redis draws from a generator seeded anew at each start, so only the odds can be matched.

use std::hint::select_unpredictable as select;

use super::Bucket;
use crate::hash::{GOLDEN, mix};
use crate::{Error, Result, budget};

/// Chances are in units of 2^-31, so that certainty fits in a u32.
const CERTAIN: u32 = 1 << 31;
const TABULATED: usize = 256;
/// From this chance up, making each trial is cheaper than computing how many fail in a row.
const LIKELY: u32 = CERTAIN / 16;

#[derive(Clone, PartialEq)]
pub(super) struct Decay {
    base: f64,
    /// The chance of success at each count.
    chances: Box<[u32; TABULATED]>,
}

/// The random numbers for one insert: a multiplicative generator, seeded by SplitMix64.
pub(super) struct Draws(u64);

impl Draws {
    #[inline(always)]
    pub(super) fn next_of(generator: &mut u64) -> Self {
        *generator = generator.wrapping_add(GOLDEN);
        Self(mix(*generator) | 1)
    }

    /// Uniform below [`CERTAIN`].
    #[inline(always)]
    fn next(&mut self) -> u32 {
        // From Steele and Vigna's multipliers with good spectral scores.
        self.0 = self.0.wrapping_mul(0xF135_7AEA_2E62_A9C5);
        (self.0 >> 33) as u32
    }
}

impl Decay {
    pub(super) const HEAP_BYTES: usize = size_of::<[u32; TABULATED]>();

    pub(super) fn new(base: f64) -> Result<Self> {
        if !(base > 0.0 && base <= 1.0) {
            let message = format!("the decay must be above 0 and at most 1, not {base}");
            return Err(Error::invalid(message));
        }
        budget::charge(Self::HEAP_BYTES)?;
        let (mut chances, mut chance) = (Box::new([0; TABULATED]), f64::from(CERTAIN));
        for slot in chances.iter_mut() {
            *slot = chance as u32;
            chance *= base;
        }
        Ok(Self { base, chances })
    }

    pub(super) fn base(&self) -> f64 {
        self.base
    }

    fn chance(&self, count: u32) -> u32 {
        match self.chances.get(count as usize) {
            Some(chance) => *chance,
            None if self.chances[TABULATED - 1] == 0 => 0,
            None => (libm::pow(self.base, count.into()) * f64::from(CERTAIN)) as u32,
        }
    }

    /// [`add`](Self::add) for a weight of 1. Which case applies is a coin toss, so it has no branch
    /// for them.
    #[inline(always)]
    pub(super) fn add_one(&self, bucket: &mut Bucket, fingerprint: u32, draws: &mut Draws) -> u32 {
        let (Bucket { fingerprint: holder, count }, draw) = (*bucket, draws.next());
        let mut success = draw < self.chances[(count as usize).min(TABULATED - 1)];
        if draw < self.chances[TABULATED - 1] {
            success = draw < self.chance(count);
        }
        let (held, worn) = (holder == fingerprint, count.saturating_sub(success.into()));
        let holder = select(worn == 0, fingerprint, holder);
        let count = select(held, count.saturating_add(1), worn.max(1));
        *bucket = Bucket { fingerprint: holder, count };
        select(holder == fingerprint, count, 0)
    }

    /// Gives the bucket's count if it is now the item's, and otherwise 0.
    pub(super) fn add(
        &self,
        bucket: &mut Bucket,
        fingerprint: u32,
        weight: u32,
        draws: &mut Draws,
    ) -> u32 {
        if bucket.count == 0 || bucket.fingerprint == fingerprint {
            *bucket = Bucket { fingerprint, count: bucket.count.saturating_add(weight) };
            return bucket.count;
        }
        let unused = self.wear(&mut bucket.count, weight, draws);
        if bucket.count > 0 {
            return 0;
        }
        // The trial that emptied the bucket also counts for its new holder.
        *bucket = Bucket { fingerprint, count: unused + 1 };
        bucket.count
    }

    /// Makes trials until they or the count run out, and gives the number left.
    fn wear(&self, count: &mut u32, mut trials: u32, draws: &mut Draws) -> u32 {
        if self.base == 1.0 {
            let made = trials.min(*count);
            *count -= made;
            return trials - made;
        }
        while *count > 0 {
            let Some(made) = trials_to_success(self.chance(*count), trials, draws) else {
                return 0;
            };
            trials -= made;
            *count -= 1;
        }
        trials
    }
}

/// The number of the first trial that succeeds, unless it is above `most`.
fn trials_to_success(chance: u32, most: u32, draws: &mut Draws) -> Option<u32> {
    if chance >= LIKELY {
        return (1..=most).find(|_| draws.next() < chance);
    }
    // Inverts the geometric distribution. By the union bound, most draws need no logarithm.
    let draw = draws.next();
    if u64::from(draw) >= u64::from(chance) * u64::from(most) {
        return None;
    }
    let log_of_rest = |share: u32| libm::log1p(-f64::from(share) / f64::from(CERTAIN));
    let failures = (log_of_rest(draw) / log_of_rest(chance)) as u32;
    (failures < most).then(|| failures + 1)
}
