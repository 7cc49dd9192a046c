//! The Redis-layout Top-K, where transcripts cannot reach: its odds, its paths and its limits.

use nigh::host::{supported_levels, with_level};
use nigh::redis::TopK;
use nigh::{ErrorKind, with_memory_budget};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// The chance of each count after `trials` trials on a count of `start`, which they cannot empty.
fn chances_after(start: usize, trials: u64, decay: f64) -> Vec<f64> {
    let mut chances = vec![0.0; start + 1];
    chances[start] = 1.0;
    for _ in 0..trials {
        for count in 1..=start {
            let lowered = chances[count] * decay.powi(count as i32);
            chances[count] -= lowered;
            chances[count - 1] += lowered;
        }
    }
    chances
}

#[test]
fn collisions_wear_a_count_down_as_independent_trials_would() {
    const RUNS: u32 = 2000;
    // Likely and unlikely successes, and counts within the table of chances and beyond it.
    for (start, trials, decay) in
        [(30, 25, 0.95), (60, 200, 0.9), (300, 100, 0.99), (900, 40, 0.999)]
    {
        let chances = chances_after(start, trials, decay);
        let moment =
            |power| chances.iter().zip(0..).map(|(p, c)| p * f64::from(c).powi(power)).sum();
        let (mean, square): (f64, f64) = (moment(1), moment(2));
        let standard_error = ((square - mean * mean) / f64::from(RUNS)).sqrt();
        for weighted in [false, true] {
            let (mut top, mut sum) = (TopK::with_dimensions(2, 1, 1, decay).unwrap(), 0);
            for _ in 0..RUNS {
                top.insert_weighted("holder", start as u64 - top.count("holder")).unwrap();
                match weighted {
                    true => top.insert_weighted("rival", trials).map(drop).unwrap(),
                    false => top.insert_many(&vec!["rival"; trials as usize]).unwrap(),
                }
                sum += top.count("holder");
            }
            let deviation = (sum as f64 / f64::from(RUNS) - mean) / standard_error;
            assert!(deviation.abs() < 4.0, "{deviation} standard errors at {decay}, {weighted}");
        }
    }
}

#[test]
fn batches_levels_reloads_and_frozen_tables_give_one_state() {
    let mut random = SmallRng::seed_from_u64(1);
    let item = |_| {
        let id = (random.random::<f64>().powi(5) * 3000.0) as usize;
        format!("{id:0width$}", width = if id % 200 == 199 { 90 } else { id % 23 })
    };
    let items: Vec<String> = (0..6000).map(item).collect();
    let shapes =
        [(1, 1, 0.9), (50, 3, 1.0), (2000, 5, 0.9), (8, 7, 0.97), (99, 8, 0.9), (30, 23, 0.9)];
    for (width, depth, decay) in shapes {
        let empty = TopK::with_dimensions(40, width, depth, decay).unwrap();
        let mut single = empty.clone();
        let expected: Vec<_> =
            items.iter().map(|item| single.insert(item).unwrap().map(Vec::from)).collect();
        for level in supported_levels() {
            let (mut top, mut expelled) = (empty.clone(), Vec::new());
            for (index, batch) in items.chunks(333).enumerate() {
                let frozen = (index % 3 == 0).then(|| top.image());
                let note = |item: Option<&[u8]>| expelled.push(item.map(Vec::from));
                with_level(level, || top.insert_each(batch, note)).unwrap();
                drop(frozen);
                top = TopK::from_bytes(&top.to_bytes()).unwrap();
            }
            assert!(top == single && expelled == expected, "{width} x {depth} at {level:?}");
        }
    }
}

#[test]
fn counts_stop_at_their_limit() {
    let mut top = TopK::with_dimensions(1, 4, 2, 0.9).unwrap();
    top.insert_weighted_many(&vec![("a", TopK::MAX_WEIGHT); 43_000]).unwrap();
    top.insert_many(&["a"; 40]).unwrap();
    top.insert("a").unwrap();
    assert_eq!(top.count("a"), u64::from(u32::MAX));
    assert_eq!(top.top(), [(&b"a"[..], u32::MAX.into())]);
}

#[test]
fn a_refused_item_changes_nothing() {
    let mut top = TopK::with_k(3).unwrap();
    top.insert("a").unwrap();
    let before = top.clone();
    let starved = with_memory_budget(100, || top.insert([0; 1000]).map(drop));
    assert_eq!(starved.unwrap_err().kind(), ErrorKind::OutOfMemory);
    let heavy = top.insert_weighted("a", TopK::MAX_WEIGHT + 1);
    assert_eq!(heavy.unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(top, before);
}
