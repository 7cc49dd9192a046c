//! The DataSketches layout of HyperLogLog: its errors, its merges and its images.

use std::ops::Range;

use nigh::datasketches::HyperLogLog;
use nigh::items::integers;
use nigh::{ErrorKind, ItemRule, with_memory_budget};

use crate::support::{SIGMAS, refusal};
use crate::trials::Trials;

fn counter(precision: u8, ids: Range<u64>) -> HyperLogLog {
    let sketch = HyperLogLog::with_precision(precision).unwrap();
    let mut sketch = sketch.with_items(ItemRule::Integers).unwrap();
    sketch.insert_iter(integers(ids)).unwrap();
    sketch
}

fn imported(image: &[u8]) -> nigh::Result<HyperLogLog> {
    HyperLogLog::from_datasketches(image)?.with_items(ItemRule::Integers)
}

#[test]
fn the_error_is_as_stated_at_every_count_and_with_few_registers() {
    for (precision, runs) in [(4, 4000), (5, 2000), (7, 500), (10, 100)] {
        let m = 1u64 << precision;
        let counts = [m / 2, m, 3 * m, 40 * m];
        let mut trials = counts.map(|_| Trials::default());
        for run in 0..runs {
            let (mut sketch, mut done) = (counter(precision, 0..0), 0);
            for (count, trials) in counts.into_iter().zip(&mut trials) {
                sketch.insert_iter(integers((run << 32) + done..(run << 32) + count)).unwrap();
                trials.record(sketch.cardinality(), count);
                done = count;
            }
        }
        let stated = counter(precision, 0..0).standard_error();
        for (count, trials) in counts.into_iter().zip(trials) {
            let (spread, bias) = (trials.spread() / count as f64, trials.errors / trials.runs);
            println!(
                "DataSketches layout, precision {precision}, {count} items: error {spread:.4} of \
                 {stated:.4}, bias {:+.4}, coverage {:.3}",
                bias / count as f64,
                trials.coverage()
            );
            // Estimates are rounded to whole numbers.
            assert!(bias.abs() <= SIGMAS * trials.spread() / trials.runs.sqrt() + 0.5);
            let tolerance = trials.spread_tolerance();
            assert!(spread <= stated * tolerance.end() && trials.covers_95_in_100());
            assert!(count < 40 * m || tolerance.contains(&(spread / stated)));
        }
    }
    assert!((0..=384).step_by(16).all(|count| counter(12, 0..count).estimate() == count));
}

#[test]
fn a_merge_in_any_order_is_the_whole_stream_at_the_lowest_precision() {
    for (low, high) in [(4, 21), (7, 8), (9, 12), (12, 12)] {
        for (split, len) in [(1, 2), (4, 8), (7, 30), (300, 400), (5, 9000), (4000, 9000)] {
            let whole = counter(low, 0..len);
            for [ours, theirs] in [[low, high], [high, low]] {
                let (a, b) = (counter(ours, 0..split), counter(theirs, split / 2..len));
                for (mut merged, other) in [(a.clone(), &b), (b.clone(), &a)] {
                    merged.merge(other).unwrap();
                    assert!(merged.to_bytes() == whole.to_bytes(), "{ours} and {theirs} of {len}");
                }
                assert_eq!(HyperLogLog::union(&[&a, &counter(4, 0..0), &b]).unwrap(), whole);
            }
        }
    }
}

#[test]
fn an_intersection_holds_the_truth() {
    let mut trials = Trials::default();
    for start in (0..100).map(|run| run << 32) {
        let (a, b) = (counter(9, start..start + 6000), counter(11, start + 3000..start + 9000));
        trials.record(HyperLogLog::intersection(&[&a, &b]).unwrap(), 3000);
    }
    assert!(trials.covers_95_in_100() && trials.spread() < 0.06 * 9000.0);
    let few = HyperLogLog::intersection(&[&counter(12, 0..90), &counter(12, 50..200)]);
    assert_eq!(few.unwrap().estimate, 40);
    assert!(HyperLogLog::intersection(&[&counter(5, 0..90); 2]).is_err());
}

#[test]
fn it_is_small_while_it_has_few_items_and_refused_memory_changes_nothing() {
    assert!(counter(21, 0..3).memory_bytes() < 100 && counter(21, 0..3).to_bytes().len() < 60);
    for (precision, len) in [(4, 6), (12, 380)] {
        let mut sketch = counter(precision, 0..len);
        let (more, dense) = (Vec::from_iter(integers(len..len + 5)), counter(precision, 0..5000));
        for outcome in
            with_memory_budget(0, || [sketch.insert_many(&more).map(drop), sketch.merge(&dense)])
        {
            assert_eq!(refusal(outcome), Some(ErrorKind::OutOfMemory));
        }
        assert_eq!(sketch, counter(precision, 0..len));
    }
    assert!([3, 22].map(HyperLogLog::with_precision).iter().all(Result::is_err));
    assert_eq!(HyperLogLog::new(0.000_719).unwrap().precision(), 21);
    assert!(HyperLogLog::new(0.000_718).is_err());
}

/// The image of these registers in any width, with exceptions as DataSketches lays them out.
fn image_of(ranks: &[u8], bits: usize, is_compact: bool) -> Vec<u8> {
    let base = if bits == 4 { *ranks.iter().min().unwrap() } else { 0 };
    let mut array = vec![0u8; ranks.len() * bits / 8 + usize::from(bits == 6)];
    let mut exceptions = Vec::new();
    for (register, &rank) in ranks.iter().enumerate() {
        let stored = if bits == 4 { (rank - base).min(15) } else { rank };
        if bits == 4 && stored == 15 {
            exceptions.push(u32::from(rank) << 26 | register as u32);
        }
        for (bit, place) in (0..bits).zip(register * bits..) {
            array[place / 8] |= (stored >> bit & 1) << (place % 8);
        }
    }
    let (count, mode) = (exceptions.len() as u32, (bits as u8 / 2 - 2) << 2 | 2);
    if bits == 4 && !is_compact {
        exceptions.resize(8, 0);
        exceptions.rotate_right(3);
    }
    let header = [10, 1, 7, ranks.len().ilog2() as u8, 3, 8 * u8::from(is_compact), base, mode];
    [&header, &[0; 28][..], &count.to_le_bytes(), &array, bytemuck::cast_slice(&exceptions)]
        .concat()
}

/// In each mode, width and form.
fn images() -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut ranks = counter(8, 0..9000).registers();
    (ranks[0], ranks[77], ranks[255]) = (63, 40, 25);
    let forms = [4, 6, 8].into_iter().flat_map(|bits| [(bits, true), (bits, false)]);
    let mut all =
        Vec::from_iter(forms.map(|(bits, it)| (image_of(&ranks, bits, it), ranks.clone())));
    for sketch in [0, 1, 7, 8, 24].map(|len| counter(8, 0..len)) {
        let mut image = sketch.to_datasketches();
        all.push((image.clone(), sketch.registers()));
        image[5] &= !8;
        image.resize(4 * usize::from(image[0]) + (4 << image[4]), 0);
        all.push((image, sketch.registers()));
    }
    all
}

#[test]
fn every_mode_and_width_is_read_and_a_wrong_length_is_refused() {
    for (image, ranks) in images() {
        let sketch = imported(&image).unwrap();
        assert_eq!(sketch.registers(), ranks);
        assert_eq!(imported(&sketch.to_datasketches()).unwrap(), sketch);
        assert_eq!(HyperLogLog::from_bytes(&sketch.to_bytes()).unwrap(), sketch);
        let cuts = (0..image.len()).map(|len| image[..len].to_vec());
        for damaged in cuts.chain([1, 4].map(|more| [&image[..], &vec![0; more]].concat())) {
            assert_eq!(refusal(imported(&damaged)), Some(ErrorKind::Corrupt));
        }
    }
    assert!(imported(&image_of(&[0; 256], 8, true)).unwrap().is_empty());
}

#[test]
fn whatever_is_read_of_a_damaged_image_can_be_used_and_takes_little_memory() {
    for (image, _) in images() {
        let places = (0..image.len()).filter(|at| *at < 48 || *at >= image.len() - 32);
        for (at, byte) in places.flat_map(|at| [0, 1, 2, 4, 21, 64, 0xF0, 0xFF].map(|it| (at, it)))
        {
            let mut damaged = image.clone();
            damaged[at] = byte;
            let outcome = with_memory_budget(1024, || imported(&damaged));
            assert_ne!(refusal(outcome.clone()), Some(ErrorKind::OutOfMemory), "{byte} at {at}");
            let Ok(mut sketch) = outcome else { continue };
            sketch.insert_iter(integers(0..9)).unwrap();
            assert!(sketch.estimate() > 0);
            assert_eq!(HyperLogLog::from_bytes(&sketch.to_bytes()).unwrap(), sketch);
            assert_eq!(imported(&sketch.to_datasketches()).unwrap(), sketch);
        }
    }
}

#[test]
fn an_image_has_the_fields_from_which_datasketches_estimates() {
    for len in [400, 90_000] {
        let sketch = counter(12, 0..len);
        let (image, ranks) = (sketch.to_datasketches(), sketch.registers());
        let real = |at: usize| f64::from_le_bytes(*image[at..].first_chunk().unwrap());
        let zeros = ranks.iter().filter(|rank| **rank == 0).count() as u64;
        assert_eq!(image[..8], [10, 1, 7, 12, 0, 8 | 16, 0, 10]);
        assert_eq!(real(8).round() as u64, sketch.estimate());
        assert_eq!(
            [real(16), real(24)],
            [ranks.iter().map(|it| 0.5f64.powi((*it).into())).sum(), 0.0]
        );
        assert_eq!((&image[32..40], &image[40..]), (&zeros.to_le_bytes()[..], &ranks[..]));
    }
}
