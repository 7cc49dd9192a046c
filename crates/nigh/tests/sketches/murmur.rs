//! The Redis layout's hashes, against values recorded from Redis.

use nigh::host::{murmur2, murmur64a};
use nigh::redis::HyperLogLog;
use serde_json::Value;

fn number(hex: &Value) -> u64 {
    u64::from_str_radix(hex.as_str().unwrap(), 16).unwrap()
}

fn item_of(case: &Value) -> Vec<u8> {
    case["item"].as_str().map(Vec::from).unwrap_or_else(|| {
        let hex = case["item"]["hex"].as_str().unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        (0..hex.len()).step_by(2).map(byte).collect()
    })
}

#[test]
fn gives_the_values_recorded_from_redis() {
    let vectors: Value =
        serde_json::from_str(include_str!("../../../../conformance/vectors.json")).unwrap();
    let cases = vectors["hashes"].as_array().unwrap();
    assert_eq!(cases.len(), 15);
    for case in cases {
        let item = item_of(case);
        for (name, seed) in [
            ("hll", 0xADC8_3B19),
            ("bloom_a", 0xC6A4_A793_5BD1_E995),
            ("bloom_b", number(&case["bloom_a"])),
            ("cuckoo", 0),
        ] {
            assert_eq!(murmur64a(&item, seed), number(&case[name]), "{case}");
        }
        let rows = (0..3).map(|row| (&case["rows_0_1_2"][row], row as u32));
        for (expected, seed) in rows.chain([
            (&case["bloom32_a"], 0x9747_B28C),
            (&case["bloom32_b"], number(&case["bloom32_a"]) as u32),
            (&case["topk_fingerprint"], 1919),
        ]) {
            assert_eq!(u64::from(murmur2(&item, seed)), number(expected), "{case}");
        }

        let mut counter = HyperLogLog::new();
        counter.insert(&item).unwrap();
        let [skipped, rank] =
            ["hll_register", "hll_rank"].map(|name| case[name].as_u64().unwrap() - 1);
        let runs = [0x40 | (skipped >> 8) as u8, skipped as u8, 0x80 | (rank as u8) << 2];
        assert_eq!(counter.as_redis_value()[16..19], runs, "{case}");
    }
}
