use std::array;
use std::fmt::Debug;

use bytemuck::Zeroable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::murmur::{M64, murmur2, murmur64a};
use super::murmur_groups::{GROUP_32, murmur2_rows};
use super::*;
use crate::items::Decimal;
use crate::vector::{supported_levels, with_level, with_simd};

const SEEDS: [u64; 4] = [0, 1, 0x0123_4567_89AB_CDEF, u64::MAX];

/// Stretches of each length, of like lengths with a few odd ones, and of any. Each item is its own
/// allocation.
fn items() -> Vec<Vec<u8>> {
    let stretches = (0..300 * 19).map(|n| n / 19);
    let nearly_alike =
        (0..2000).map(|n| if mix(n).is_multiple_of(40) { 70 } else { 9 + mix(n) % 7 });
    let short = (0..2000).map(|n| mix(n) % 20);
    let long = (0..3000).map(|n| 25 + mix(n) % 130);
    let any = (0..4003).map(|n| mix(n) % 270 + mix(!n) % 99 / 98 * 1100);
    let item = |(len, n): (u64, u64)| (0..len).map(|i| mix(n << 16 | i) as u8).collect();
    stretches.chain(nearly_alike).chain(short).chain(long).chain(any).zip(0..).map(item).collect()
}

fn assert_hashes<H: Hasher<Hash: PartialEq + Debug>>(hasher: H, model: impl Fn(&[u8]) -> H::Hash) {
    let items = items();
    let expected: Vec<_> = items.iter().map(|item| model(item)).collect();
    assert!(items.iter().map(|item| hasher.one(item)).eq(expected.iter().copied()));
    for (level, batch) in supported_levels().flat_map(|l| [(l, 7), (l, 100), (l, usize::MAX)]) {
        let (mut filled, mut in_runs) = (vec![H::Hash::zeroed(); items.len()], Vec::new());
        with_level(level, || {
            for (items, filled) in items.chunks(batch).zip(filled.chunks_mut(batch)) {
                hasher.all(items, filled);
                runs(hasher, items, |hashes| in_runs.extend_from_slice(hashes));
            }
        });
        assert!(filled == expected && in_runs == expected, "{level:?}, {batch} at a time");
    }
}

#[test]
fn xxh3_equals_the_reference_at_every_length_and_level() {
    for seed in SEEDS {
        assert_hashes(Xxh3(seed), |item| xxh3_64_with_seed(item, seed));
    }
}

#[test]
fn murmur_in_groups_equals_one_by_one() {
    for seed in SEEDS {
        assert_hashes(Murmur(seed), |item| murmur64a(item, seed));
    }
    assert_hashes(MurmurPair { wide: true }, |item| {
        [murmur64a(item, M64), murmur64a(item, murmur64a(item, M64))]
    });
    let first = |item: &[u8]| murmur2(item, 0x9747_B28C);
    assert_hashes(MurmurPair { wide: false }, |item| {
        [first(item).into(), murmur2(item, first(item)).into()]
    });
}

#[test]
fn murmur3_in_groups_equals_one_by_one() {
    for function in [Murmur3::Theta, Murmur3::Coupon] {
        assert_hashes(function, |item| function.one(item));
    }
}

#[test]
fn murmur2_in_rows_equals_one_by_one() {
    let seeds = [0, 7, 1919, u32::MAX];
    for group in items().as_chunks::<GROUP_32>().0 {
        let group = &array::from_fn(|lane| group[lane].as_slice());
        let expected = seeds.map(|seed| group.map(|item| murmur2(item, seed)));
        for level in supported_levels() {
            let rows = &mut seeds.map(|seed| [seed; GROUP_32]);
            let hashes = &mut rows[..];
            with_level(level, move || with_simd!(|simd| murmur2_rows(simd, group, hashes)));
            assert_eq!(*rows, expected, "{level:?}");
        }
    }
}

/// Both ends of each length, values whose words of digits are about to carry, and random ones.
fn magnitudes(digits: u32) -> impl Iterator<Item = u64> + Clone {
    let least = 10u64.pow(digits - 1) - u64::from(digits == 1);
    let most = 10u64.checked_pow(digits).map_or(u64::MAX, |end| end - 1);
    let random = (0..150).map(move |n| least + mix(n << 8 | u64::from(digits)) % (most - least));
    let rounded = |value: u64| [4, 8, 12, 16].map(|zeros| value - value % 10u64.pow(zeros));
    let round = random.clone().flat_map(rounded).flat_map(|it| [it, it.wrapping_sub(1)]);
    [least, most]
        .into_iter()
        .chain(random)
        .chain(round.filter(move |it| (least..most).contains(it)))
}

#[test]
fn an_integer_has_the_hash_of_its_text_at_every_length_and_level() {
    let positive = (1..=20).flat_map(magnitudes).chain(0..11_000).map(i128::from);
    let negative = positive.clone().map(|it| -it).filter(|it| *it >= i64::MIN.into());
    let in_order = Vec::from_iter(positive.chain(negative).chain([i64::MIN.into()]));
    let any = |n: usize| in_order[mix(n as u64) as usize % in_order.len()];
    let mixed = (0..20_000).map(any);
    let nearly_alike = (0..in_order.len()).map(|n| if n % 97 < 1 { any(n) } else { in_order[n] });
    let all = Vec::from_iter(in_order.iter().copied().chain(mixed).chain(nearly_alike));
    let decimal = |it: &i128| u64::try_from(*it).map_or((*it as i64).into(), Decimal::from);
    for seed in SEEDS {
        let expected = all.iter().map(|it| xxh3_64_with_seed(it.to_string().as_bytes(), seed));
        let expected = Vec::from_iter(expected);
        for (level, batch) in supported_levels().flat_map(|l| [(l, 3), (l, 21), (l, usize::MAX)]) {
            let mut found = Vec::new();
            let mut keep = |run: &[u64]| {
                found.extend_from_slice(run);
                Ok::<_, ()>(())
            };
            for part in all.chunks(batch) {
                let numbers = part.iter().map(decimal);
                with_level(level, || try_integer_runs(Xxh3(seed), numbers, &mut keep)).unwrap();
            }
            let wrong = (0..all.len()).find(|at| found[*at] != expected[*at]).map(|at| all[at]);
            assert_eq!(wrong, None, "{level:?}, {batch} at a time");
        }
    }
}
