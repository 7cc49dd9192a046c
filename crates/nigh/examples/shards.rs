//! A store keeps its keys in many shards, and a lookup in a shard is slow. A Bloom filter for each
//! shard spares nearly all of the lookups in the shards that lack the key.
//!
//! Run it with `cargo run --release -p nigh --example shards`.

use std::collections::HashMap;

use nigh::{Bloom, DEFAULT_SEED, Result};

const SHARDS: u64 = 16;
const KEYS_EACH: u64 = 10_000;
const ERROR: f64 = 0.01;

struct Shard {
    /// Stands for a file on a disk, or a server across a network.
    rows: HashMap<String, u64>,
    filter: Bloom,
}

impl Shard {
    fn new(rows: HashMap<String, u64>) -> Result<Self> {
        let mut filter = Bloom::new(rows.len() as u64, ERROR)?;
        filter.insert_many(&Vec::from_iter(rows.keys()));
        Ok(Self { rows, filter })
    }
}

/// The key's value, and the number of shards that were read to find it.
fn look_up(shards: &[Shard], key: &str) -> (Option<u64>, u64) {
    // The filters share a seed, so one hash serves them all.
    let hash = nigh::hash(key, DEFAULT_SEED);
    let mut reads = 0;
    let mut candidates = shards.iter().filter(|shard| shard.filter.contains_hash(hash));
    let value = candidates.find_map(|shard| {
        reads += 1;
        shard.rows.get(key).copied()
    });
    (value, reads)
}

fn key(number: u64) -> String {
    format!("order-{number}")
}

fn main() -> Result<()> {
    let rows = |shard| (shard * KEYS_EACH..(shard + 1) * KEYS_EACH).map(|n| (key(n), n)).collect();
    let shards = (0..SHARDS).map(|shard| Shard::new(rows(shard))).collect::<Result<Vec<_>>>()?;

    // Half of the keys asked for are stored.
    let stored = SHARDS * KEYS_EACH;
    let (mut reads, mut reads_without_filters) = (0, 0);
    for number in 0..2 * stored {
        let (value, shards_read) = look_up(&shards, &key(number));
        assert_eq!(value, (number < stored).then_some(number), "a filter hides no key");
        reads += shards_read;
        reads_without_filters += (number / KEYS_EACH + 1).min(SHARDS);
    }

    let (wasted, wasted_without_filters) = (reads - stored, reads_without_filters - stored);
    let bytes: usize = shards.iter().map(|shard| shard.filter.memory_bytes()).sum();
    println!("{} lookups in {SHARDS} shards", 2 * stored);
    println!("reads of a shard that lacks the key: {wasted_without_filters} without filters");
    println!("and {wasted} with them, for {bytes} bytes of filters");
    assert!(wasted as f64 <= ERROR * wasted_without_filters as f64);
    Ok(())
}

#[test]
fn the_filters_spare_99_in_100_of_the_wasted_reads() -> Result<()> {
    main()
}
