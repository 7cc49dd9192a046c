//! 64-bit XXH3, from its specification, for one item and for a group of eight.
//!
//! Up to 240 bytes it has a recipe for each of a few ranges of lengths, which are written here so
//! that they inline and vectorize. Longer items go to `xxhash-rust`.

use xxhash_rust::const_xxh3::const_custom_default_secret;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::folded_product;
use super::runs::{Group, Hasher, ReadAhead, in_groups};
use crate::vector::{LANES, Lanes64, Level, Simd, Vector, with_simd};

const SECRET: [u8; 192] = const_custom_default_secret(0);
const PRIME_1: u64 = 0x9E37_79B1_85EB_CA87;
const PRIME_MX1: u64 = 0x1656_6791_9E37_79F9;
const PRIME_MX2: u64 = 0x9FB2_1C65_1E98_DF25;

/// The hash of the native layout, with its seed.
#[derive(Clone, Copy)]
pub struct Xxh3(pub(crate) u64);

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("it has eight bytes"))
}

/// The first four bytes above the last four.
#[inline(always)]
fn both_ends(item: &[u8]) -> u64 {
    let four =
        |bytes: Option<&[u8; 4]>| u64::from(u32::from_le_bytes(*bytes.expect("it has four")));
    four(item.first_chunk()) << 32 | four(item.last_chunk())
}

#[inline(always)]
fn avalanche(sum: u64) -> u64 {
    let mixed = (sum ^ (sum >> 37)).wrapping_mul(PRIME_MX1);
    mixed ^ (mixed >> 32)
}

impl Xxh3 {
    /// Only the commonest recipes are inlined, and the default seed is folded into their keys.
    #[inline(always)]
    pub(crate) fn of(self, item: &[u8]) -> u64 {
        match (self.0, item.len()) {
            (0, 9..=16) => Self(0).of_9_to_16(item),
            (0, 17..=128) => Self(0).of_17_to_128(item),
            (0, _) => Self::unseeded(item),
            _ => self.seeded(item),
        }
    }

    #[inline(never)]
    fn unseeded(item: &[u8]) -> u64 {
        Self(0).of_any(item)
    }

    #[inline(never)]
    fn seeded(self, item: &[u8]) -> u64 {
        self.of_any(item)
    }

    #[inline(always)]
    fn of_any(self, item: &[u8]) -> u64 {
        match item.len() {
            4..=8 => self.of_4_to_8(item),
            9..=16 => self.of_9_to_16(item),
            17..=128 => self.of_17_to_128(item),
            129..=240 => self.of_129_to_240(item),
            _ => xxh3_64_with_seed(item, self.0),
        }
    }

    #[inline(always)]
    fn key_4_to_8(self) -> u64 {
        let seed = self.0 ^ u64::from((self.0 as u32).swap_bytes()) << 32;
        (word(&SECRET, 8) ^ word(&SECRET, 16)).wrapping_sub(seed)
    }

    #[inline(always)]
    fn keys_9_to_16(self) -> [u64; 2] {
        let key = |at| word(&SECRET, at) ^ word(&SECRET, at + 8);
        [key(24).wrapping_add(self.0), key(40).wrapping_sub(self.0)]
    }

    /// The keys for 16 bytes of an item, from this offset in the secret.
    #[inline(always)]
    fn keys(self, at: usize) -> [u64; 2] {
        [word(&SECRET, at).wrapping_add(self.0), word(&SECRET, at + 8).wrapping_sub(self.0)]
    }

    #[inline(always)]
    fn mix(self, item: &[u8], at: usize, key_at: usize) -> u64 {
        let [low, high] = self.keys(key_at);
        folded_product(word(item, at) ^ low, word(item, at + 8) ^ high)
    }

    #[inline(always)]
    fn of_4_to_8(self, item: &[u8]) -> u64 {
        let x = both_ends(item) ^ self.key_4_to_8();
        let x = (x ^ x.rotate_left(49) ^ x.rotate_left(24)).wrapping_mul(PRIME_MX2);
        let x = (x ^ ((x >> 35) + item.len() as u64)).wrapping_mul(PRIME_MX2);
        x ^ (x >> 28)
    }

    #[inline(always)]
    fn of_9_to_16(self, item: &[u8]) -> u64 {
        let keys = self.keys_9_to_16();
        let (low, high) = (word(item, 0) ^ keys[0], word(item, item.len() - 8) ^ keys[1]);
        let sum = (item.len() as u64).wrapping_add(low.swap_bytes()).wrapping_add(high);
        avalanche(sum.wrapping_add(folded_product(low, high)))
    }

    #[inline(always)]
    fn of_17_to_128(self, item: &[u8]) -> u64 {
        let len = item.len();
        let mut sum = (len as u64).wrapping_mul(PRIME_1);
        for step in 0..4 {
            if len <= 32 * step {
                break;
            }
            sum = sum.wrapping_add(self.mix(item, 16 * step, 32 * step));
            sum = sum.wrapping_add(self.mix(item, len - 16 * (step + 1), 32 * step + 16));
        }
        avalanche(sum)
    }

    #[inline(always)]
    fn of_129_to_240(self, item: &[u8]) -> u64 {
        let mut sum = (item.len() as u64).wrapping_mul(PRIME_1);
        for step in 0..8 {
            sum = sum.wrapping_add(self.mix(item, 16 * step, 16 * step));
        }
        avalanche(avalanche(sum).wrapping_add(self.past_128(item)))
    }

    #[inline(always)]
    fn past_128(self, item: &[u8]) -> u64 {
        let mut sum = self.mix(item, item.len() - 16, 119);
        for step in 0..(item.len() / 16 - 8).min(7) {
            sum = sum.wrapping_add(self.mix(item, 128 + 16 * step, 16 * step + 3));
        }
        sum
    }
}

impl Hasher for Xxh3 {
    type Hash = u64;

    #[inline(always)]
    fn one(self, item: &[u8]) -> u64 {
        self.of(item)
    }

    #[inline(always)]
    fn class(len: u8) -> u8 {
        const CLASSES: [u8; 256] = {
            let (mut classes, mut len) = ([0; 256], 0);
            while len < 256 {
                classes[len as usize] = match len {
                    4..=8 => 1,
                    9..=16 => 2,
                    17..=128 => 3 + (len - 1) / 32,
                    129..=240 => len / 16,
                    _ => 0,
                } as u8;
                len += 1;
            }
            classes
        };
        CLASSES[usize::from(len)]
    }

    fn alike(self, items: &[&[u8]], hashes: &mut [u64], ahead: &mut ReadAhead) -> usize {
        with_simd!(|simd| Lanes { simd, xxh3: self }.alike(items, hashes, ahead))
    }
}

/// The same recipes, with a lane for each item.
#[derive(Clone, Copy)]
struct Lanes<S> {
    simd: S,
    xxh3: Xxh3,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    fn alike(self, items: &[&[u8]], hashes: &mut [u64], ahead: &mut ReadAhead) -> usize {
        macro_rules! by_length {
            ($($least:literal..=$most:literal => $recipe:ident $(::<$steps:literal>)?,)+) => {
                match items.first().map(|item| item.len()) {
                    $(Some($least..=$most) => in_groups(items, hashes, ahead, #[inline(always)] |group, ahead| {
                        if !group.iter().all(|item| matches!(item.len(), $least..=$most)) {
                            return None;
                        }
                        ahead.step(group, usize::min($most, 192));
                        // Without wide registers, the scalar recipes are faster.
                        Some(match S::LEVEL {
                            Level::Portable => self.each(group, #[inline(always)] |item| self.xxh3.of_any(item)).store(),
                            _ => self.$recipe$(::<$steps>)?(group).store(),
                        })
                    }),)+
                    _ => 0,
                }
            };
        }
        by_length! {
            4..=8 => of_4_to_8,
            9..=16 => of_9_to_16,
            17..=32 => of_17_to_32,
            33..=64 => of_33_to_128::<2>,
            65..=96 => of_33_to_128::<3>,
            97..=128 => of_33_to_128::<4>,
            129..=240 => of_129_to_240,
        }
    }

    #[inline(always)]
    fn each(self, group: &Group<'_>, value: impl Fn(&[u8]) -> u64) -> S::Vector {
        self.simd.lanes64(
            #[inline(always)]
            |lane| value(group[lane]),
        )
    }

    #[inline(always)]
    fn lengths(self, group: &Group<'_>) -> S::Vector {
        self.each(group, |item| item.len() as u64)
    }

    #[inline(always)]
    fn avalanche(self, sum: S::Vector) -> S::Vector {
        sum.xor_shifted64(37).mul64(self.simd.splat64(PRIME_MX1)).xor_shifted64(32)
    }

    /// What the recipes from 17 bytes up do with the sum of their products.
    #[inline(always)]
    fn with_length(self, group: &Group<'_>, sum: S::Vector) -> S::Vector {
        let (len, prime) = (self.lengths(group), self.simd.splat64(PRIME_1));
        let high = len.mul_low_halves64(prime.shr64(32)).shl64(32);
        self.avalanche(sum.add64(len.mul_low_halves64(prime)).add64(high))
    }

    #[inline(always)]
    fn of_4_to_8(self, group: &Group<'_>) -> S::Vector {
        let prime = self.simd.splat64(PRIME_MX2);
        let x = self.each(group, both_ends) ^ self.simd.splat64(self.xxh3.key_4_to_8());
        let x = (x ^ (x.shl64(49) | x.shr64(15)) ^ (x.shl64(24) | x.shr64(40))).mul64(prime);
        (x ^ x.shr64(35).add64(self.lengths(group))).mul64(prime).xor_shifted64(28)
    }

    /// The word of each item at the offset that `at` makes of its length, XORed with `key`.
    #[inline(always)]
    fn keyed(self, group: &Group<'_>, at: impl Fn(usize) -> usize, key: u64) -> S::Vector {
        let words = self.each(
            group,
            #[inline(always)]
            |item| word(item, at(item.len())),
        );
        words ^ self.simd.splat64(key)
    }

    #[inline(always)]
    fn of_9_to_16(self, group: &Group<'_>) -> S::Vector {
        let keys = self.xxh3.keys_9_to_16();
        let low = self.keyed(group, |_| 0, keys[0]);
        let high = self.keyed(group, |len| len - 8, keys[1]);
        let sum = self.lengths(group).add64(low.swap_bytes64()).add64(high);
        self.avalanche(sum.add64(low.folded_product64(high)))
    }

    #[inline(always)]
    fn of_17_to_32(self, group: &Group<'_>) -> S::Vector {
        let ([a, b], [c, d]) = (self.xxh3.keys(0), self.xxh3.keys(16));
        let front = self.keyed(group, |_| 0, a).folded_product64(self.keyed(group, |_| 8, b));
        let back = self.keyed(group, |len| len - 16, c);
        let back = back.folded_product64(self.keyed(group, |len| len - 8, d));
        self.with_length(group, front.add64(back))
    }

    /// 32 bytes of each of two items, from the offset that `at` makes of its length, XORed with the
    /// keys from these two offsets in the secret.
    #[inline(always)]
    fn chunks(
        self,
        [a, b]: [&[u8]; 2],
        at: impl Fn(usize) -> usize,
        key_at: [usize; 2],
    ) -> S::Vector {
        let (a, b) = (a[at(a.len())..].first_chunk(), b[at(b.len())..].first_chunk());
        let keys = [self.xxh3.keys(key_at[0]), self.xxh3.keys(key_at[1])];
        self.simd.load_halves(a.expect("it is long"), b.expect("so is it"))
            ^ self.simd.load(&[keys; 2])
    }

    /// The four products that each of two items has in two of its chunks.
    #[inline(always)]
    fn products(first: S::Vector, second: S::Vector) -> S::Vector {
        let (low, high) = first.zip64(second);
        low.folded_product64(high)
    }

    /// The sum of each item's products, given those of two items.
    #[inline(always)]
    fn sums(group: &Group<'_>, products: impl Fn([&[u8]; 2]) -> S::Vector) -> S::Vector {
        let [a, b, c, d, e, f, g, h] = *group;
        Vector::sum_halves64([
            products([a, b]),
            products([c, d]),
            products([e, f]),
            products([g, h]),
        ])
    }

    /// A step takes 16 bytes from each end.
    #[inline(always)]
    fn of_33_to_128<const STEPS: usize>(self, group: &Group<'_>) -> S::Vector {
        let sums = Self::sums(
            group,
            #[inline(always)]
            |pair| {
                let front = self.chunks(pair, |_| 0, [0, 32]);
                let outer = Self::products(front, self.chunks(pair, |len| len - 32, [48, 16]));
                if STEPS == 2 {
                    return outer;
                }
                let front = self.chunks(pair, |_| 32, [64, 96]);
                let inner = Self::products(front, self.chunks(pair, |len| len - 64, [112, 80]));
                // The middle two products are those of the fourth step.
                let fourth = if STEPS == 4 { u64::MAX } else { 0 };
                outer.add64(inner & self.simd.load(&[[u64::MAX, fourth, fourth, u64::MAX]; 2]))
            },
        );
        self.with_length(group, sums)
    }

    #[inline(always)]
    fn of_129_to_240(self, group: &Group<'_>) -> S::Vector {
        let sums = Self::sums(
            group,
            #[inline(always)]
            |pair| {
                let (a, b) =
                    (self.chunks(pair, |_| 0, [0, 16]), self.chunks(pair, |_| 32, [32, 48]));
                let (c, d) =
                    (self.chunks(pair, |_| 64, [64, 80]), self.chunks(pair, |_| 96, [96, 112]));
                Self::products(a, b).add64(Self::products(c, d))
            },
        );
        let mut rest = [0; LANES];
        for (rest, item) in rest.iter_mut().zip(group) {
            *rest = self.xxh3.past_128(item);
        }
        let first = self.with_length(group, sums);
        self.avalanche(first.add64(self.simd.load(&rest)))
    }
}
