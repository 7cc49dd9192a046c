//! How far the counts can be trusted. Redis keeps no total, so this goes by the table alone.
//!
//! An item is counted exactly in a row where it has its bucket to itself. Where it must share, it
//! takes and keeps the bucket once it makes up most of what arrives there. But it never takes one
//! whose count has grown too high to decay, unless the table [prevents that](super::lockout).

use super::{Bucket, TopK};

/// A count that a collision lowers with less than this chance takes some ten thousand to wear down.
const ENTRENCHED: f64 = 1e-3;
/// Redis's default width gives 34%, and a width of 55 or more stays within this.
const MOST_CROWDING: f64 = 0.05;
const MOST_LOCKOUT: f64 = 0.5;

pub(super) struct Doubts {
    /// The share of the total weight that an item may need before it holds a bucket.
    crowding: f64,
    /// The chance that a new item, however frequent, gets no bucket at all.
    lockout: f64,
}

impl Doubts {
    pub(super) fn error(&self) -> f64 {
        (self.crowding + self.lockout).min(1.0)
    }
}

impl TopK {
    pub(super) fn doubts(&self) -> Doubts {
        let (width, decay) = (self.width() as usize, self.decay());
        let highest =
            if decay < 1.0 { libm::log(ENTRENCHED) / libm::log(decay) } else { f64::INFINITY };
        let chance_in_every_row = |least: f64| {
            let row_bytes = width * size_of::<Bucket>();
            let above = |bytes: &[u8]| {
                let buckets = bytes.chunks_exact(size_of::<Bucket>());
                let counts =
                    buckets.map(|bytes| bytemuck::pod_read_unaligned::<Bucket>(bytes).count);
                counts.filter(|count| f64::from(*count) > least).count()
            };
            let rows = (0..self.depth() as usize).map(|row| row * row_bytes..(row + 1) * row_bytes);
            rows.map(|row| self.table.scan(row, above) as f64 / width as f64).product::<f64>()
        };
        Doubts {
            // As in Count-Min, a bucket seldom gets over e times its share of the weight.
            crowding: chance_in_every_row(0.0) * std::f64::consts::E / width as f64,
            lockout: if self.prevents_lockout() { 0.0 } else { chance_in_every_row(highest) },
        }
    }

    /// Whether its table is too small for its stream: it cannot tell `k` items from the rest, or
    /// would miss most new ones. This reads the whole table.
    pub fn is_past_error(&self) -> bool {
        let Doubts { crowding, lockout } = self.doubts();
        crowding > MOST_CROWDING.min(1.0 / f64::from(self.k())) || lockout > MOST_LOCKOUT
    }
}
