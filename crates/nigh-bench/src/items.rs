//! Seeded inputs.

use std::hash::{BuildHasher, Hasher};
use std::io::Write;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

/// Short byte strings laid end to end, as they would be in a read buffer.
pub struct Items {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Items {
    /// `user-N` for each number.
    pub fn numbered(numbers: impl IntoIterator<Item = u64>) -> Self {
        let mut items = Self { bytes: Vec::new(), ends: Vec::new() };
        for number in numbers {
            write!(items.bytes, "user-{number}").expect("a vector accepts any write");
            items.ends.push(items.bytes.len());
        }
        items
    }

    /// As [`numbered`](Self::numbered), in no order that a branch predictor could learn.
    pub fn shuffled(numbers: impl IntoIterator<Item = u64>) -> Self {
        let mut numbers = Vec::from_iter(numbers);
        numbers.shuffle(&mut seeded());
        Self::numbered(numbers)
    }

    pub fn slices(&self) -> Vec<&[u8]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, end)| &self.bytes[start..*end]).collect()
    }
}

/// The fastest hash that we know for rivals which leave hashing to their user.
#[inline(always)]
pub fn foldhash(item: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::with_seed(1).build_hasher();
    hasher.write(item);
    hasher.finish()
}

pub fn trues(answers: Vec<bool>) -> usize {
    answers.into_iter().filter(|found| *found).count()
}

pub fn seeded() -> SmallRng {
    SmallRng::seed_from_u64(1)
}

/// Ranks from 1 to `distinct`, rank r coming in proportion to r^-exponent.
pub fn zipf(distinct: u64, exponent: f64) -> impl Iterator<Item = u64> {
    let ranks = rand_distr::Zipf::new(distinct as f64, exponent).expect("valid Zipf parameters");
    seeded().sample_iter(ranks).map(|rank| rank as u64)
}

pub fn log_normal(sigma: f64) -> impl Iterator<Item = f64> {
    seeded().sample_iter(rand_distr::LogNormal::new(0.0, sigma).expect("a valid sigma"))
}
