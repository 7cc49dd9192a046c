//! What an insert does to one bucket.
//!
//! Each unit of weight that meets another item's count c is a trial, which lowers c with probability
//! decay^c. Redis draws from a generator seeded anew at each start, so only the odds can be matched.

use std::hint::select_unpredictable as select;

use super::Bucket;
use crate::hash::{GOLDEN, mix};
use crate::{Error, Result};

/// Chances are in units of 2^-31, so that certainty fits in a u32.
const CERTAIN: u32 = 1 << 31;
const TABULATED: u32 = 256;
/// From this chance up, making each trial is cheaper than computing how many fail in a row.
const LIKELY: u32 = CERTAIN / 16;
/// One of Steele and Vigna's multipliers with good spectral scores.
const MULTIPLIER: u64 = 0xF135_7AEA_2E62_A9C5;

#[derive(Clone, PartialEq)]
pub(super) struct Decay {
    base: f64,
    /// The chances at the counts 0 to 15, and at the first 16 multiples of 16. Their products give
    /// the chances in between.
    factors: [[u32; 16]; 2],
}

pub(super) struct Chances([u32; TABULATED as usize]);

impl Chances {
    #[inline(always)]
    pub(super) fn at(&self, count: u32) -> u32 {
        self.0[select(count < TABULATED, count, TABULATED - 1) as usize]
    }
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
        self.0 = self.0.wrapping_mul(MULTIPLIER);
        (self.0 >> 33) as u32
    }

    /// Gives each row one more draw of each of the next `N` inserts, and tells what the generator
    /// is after `len` of them.
    #[inline(always)]
    pub(super) fn ahead<const N: usize>(generator: u64, len: usize, rows: &mut [[u32; N]]) -> u64 {
        let after = |inserts: usize| generator.wrapping_add(GOLDEN.wrapping_mul(inserts as u64));
        let mut all: [Self; N] = std::array::from_fn(|insert| Self::next_of(&mut after(insert)));
        for row in rows {
            row.iter_mut().zip(&mut all).for_each(|(draw, draws)| *draw = draws.next());
        }
        after(len)
    }
}

impl Decay {
    pub(super) fn new(base: f64) -> Result<Self> {
        if !(base > 0.0 && base <= 1.0) {
            let message = format!("the decay must be above 0 and at most 1, not {base}");
            return Err(Error::invalid(message));
        }
        let factors = [1, 16]
            .map(|step| std::array::from_fn(|index| exact_chance(base, step * index as u32)));
        Ok(Self { base, factors })
    }

    /// [`tabulated_chance`](Self::tabulated_chance) at every count, for a batch to look up.
    pub(super) fn chances(&self) -> Chances {
        let mut chances = [0; TABULATED as usize];
        for (row, sixteens) in chances.as_chunks_mut::<16>().0.iter_mut().zip(self.factors[1]) {
            *row = self.factors[0].map(|units| both(units, sixteens));
        }
        Chances(chances)
    }

    pub(super) fn base(&self) -> f64 {
        self.base
    }

    /// Too high for a count beyond the table.
    #[inline(always)]
    pub(super) fn tabulated_chance(&self, count: u32) -> u32 {
        let count = select(count < TABULATED, count, TABULATED - 1) as usize;
        let [units, sixteens] = &self.factors;
        both(units[count % 16], sixteens[count / 16 % 16])
    }

    /// Whether `draw` fails at every count beyond the table.
    #[inline(always)]
    pub(super) fn table_settles(&self, draw: u32) -> bool {
        draw >= self.tabulated_chance(TABULATED)
    }

    fn chance(&self, count: u32) -> u32 {
        match self.tabulated_chance(count) {
            chance if chance > 0 && count >= TABULATED => {
                exact_chance(self.base, count).min(chance)
            }
            chance => chance,
        }
    }

    /// Gives the bucket's count if it is now the item's, and otherwise 0.
    #[inline(always)]
    pub(super) fn add(
        &self,
        bucket: &mut Bucket,
        fingerprint: u32,
        weight: u32,
        draws: &mut Draws,
    ) -> u32 {
        if weight == 1 {
            let draw = draws.next();
            let chance = match self.table_settles(draw) {
                true => self.tabulated_chance(bucket.count),
                false => self.chance(bucket.count),
            };
            return bucket.add_one(fingerprint, draw < chance);
        }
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

/// The chance that both of two trials succeed.
#[inline(always)]
fn both(first: u32, second: u32) -> u32 {
    (u64::from(first) * u64::from(second) / u64::from(CERTAIN)) as u32
}

fn exact_chance(base: f64, count: u32) -> u32 {
    (libm::pow(base, count.into()) * f64::from(CERTAIN)) as u32
}

impl Bucket {
    /// [`Decay::add`] for a weight of 1, given the result of its trial, which at a count of 0 is always
    /// success. Which case applies is a coin toss, so it has no branch for them.
    #[inline(always)]
    pub(super) fn add_one(&mut self, fingerprint: u32, worn: bool) -> u32 {
        let Self { fingerprint: holder, count } = *self;
        if count == u32::MAX && holder == fingerprint {
            return count;
        }
        let count = i64::from(count) + select(holder == fingerprint, 1, -i64::from(worn));
        let (holder, count) =
            (select(count > 0, holder, fingerprint), select(count > 0, count as u32, 1));
        *self = Self { fingerprint: holder, count };
        select(holder == fingerprint, count, 0)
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
