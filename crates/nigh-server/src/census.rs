//! Counts the filters that are full or past their error, so that a scrape need walk no key.

use std::time::{Duration, Instant};

use nigh::Sketch;
use nigh_commands::{Found, Keyspace, ModuleValue};

use crate::clock;
use crate::engine::{Census, Engine};
use crate::store::{DATABASES, SHARDS, Value, View};

const KEYS_PER_LOCK: usize = 32;
/// It rests for a tick after this much work, and so takes a hundredth of a core.
const WORK_PER_TICK: Duration = Duration::from_millis(1);
const TICKS_BETWEEN_WALKS: u32 = 10;
/// A filter that has to be read whole is detached from this size on, so that it delays no other key.
const LARGE: usize = 1 << 20;
/// Counts may be estimates. At this fill, an error of 1% has become 1.5%.
const OVERFILL: f64 = 1.1;

/// What is known of one filter.
struct Condition {
    fill: f64,
    /// The fill from which it refuses items, if it does.
    full_at: Option<f64>,
    /// Whether its error rises with a fill above 1.
    can_overfill: bool,
}

/// `None` for a sketch that is no filter. Only a fixed Bloom filter is read whole.
fn condition(sketch: &Sketch, most_cuckoo_filters: usize) -> Option<Condition> {
    let share = |items: u64, capacity: u64| items as f64 / capacity.max(1) as f64;
    let bloom = |fill, refuses: bool| Condition {
        fill,
        full_at: refuses.then_some(1.0),
        can_overfill: true,
    };
    let cuckoo = |fill, [_, _, filters, _, _, _, expansion, _]: [u64; 8], limit| {
        let is_capped = filters >= most_cuckoo_filters as u64;
        let full_at = if is_capped { Some(0.0) } else { (expansion == 0).then_some(limit) };
        Condition { fill, full_at, can_overfill: false }
    };
    Some(match sketch {
        Sketch::Bloom(it) => bloom(share(it.estimate(), it.capacity()), false),
        Sketch::CountingBloom(it) => bloom(share(it.len(), it.capacity()), false),
        Sketch::ScalableBloom(it) => {
            bloom(share(it.len(), it.capacity()), it.expansion().is_none())
        }
        Sketch::RedisBloom(it) => bloom(share(it.len(), it.capacity()), it.expansion().is_none()),
        Sketch::Cuckoo(it) => cuckoo(share(it.len(), it.capacity()), it.info(), 1.0),
        Sketch::RedisCuckoo(it) => {
            // Its capacity is its slots, and refusals begin well before all are taken.
            let info @ [_, _, _, _, _, bucket_size, _, _] = it.info();
            let limit = if bucket_size == 1 { 0.4 } else { 0.7 };
            cuckoo(share(it.len(), it.capacity()), info, limit)
        }
        // The other filters keep their error, and never fill up.
        other => other.as_membership().map(|_| bloom(0.0, false))?,
    })
}

struct Walk<'a> {
    engine: &'a Engine,
    view: View<'a>,
    most_cuckoo_filters: usize,
    census: Census,
    worked: Duration,
}

fn count(census: &mut Census, condition: Option<Condition>) {
    if let Some(Condition { fill, full_at, can_overfill }) = condition {
        census.filters += 1;
        census.full += u64::from(full_at.is_some_and(|limit| fill >= limit));
        census.past_error += u64::from(can_overfill && fill > OVERFILL);
    }
}

impl Walk<'_> {
    /// `None` if the server is stopping.
    fn all(mut self) -> Option<Census> {
        for shard in 0..SHARDS {
            for db in 0..DATABASES {
                self.view.db = db;
                let mut cursor = self.step(shard, 0)?;
                while cursor != 0 {
                    cursor = self.step(shard, cursor)?;
                }
            }
        }
        Some(Census { taken: clock::micros(), ..self.census })
    }

    fn step(&mut self, shard: usize, cursor: u64) -> Option<u64> {
        self.view.lock(1 << shard);
        let (start, mut large) = (Instant::now(), Vec::new());
        let next = self.view.scan(cursor, KEYS_PER_LOCK, |key, entry| match &*entry.value {
            Value::Module(ModuleValue::Sketch(Sketch::Bloom(it))) if it.memory_bytes() >= LARGE => {
                large.push(key.to_vec());
            }
            Value::Module(ModuleValue::Sketch(sketch)) => {
                count(&mut self.census, condition(sketch, self.most_cuckoo_filters));
            }
            _ => {}
        });
        self.view.lock(0);
        large.iter().for_each(|key| self.count_detached(shard, key));
        self.worked += start.elapsed();
        while let Some(rest) = self.worked.checked_sub(WORK_PER_TICK) {
            self.worked = rest;
            self.engine.signals.next(&self.engine.signals.census).then_some(())?;
        }
        Some(next)
    }

    fn count_detached(&mut self, shard: usize, key: &[u8]) {
        let _permit = self.engine.store.detachments.permit();
        self.view.lock(1 << shard);
        if !self.view.is_detached(key) {
            let detached = self.view.detach(std::iter::once(key));
            self.view.lock(0);
            if let Found::Sketch(sketch) = detached.get(key) {
                count(&mut self.census, condition(sketch, self.most_cuckoo_filters));
            }
            self.view.lock(1 << shard);
            self.view.attach(detached);
        }
        self.view.lock(0);
    }
}

pub(crate) fn keep_counting(engine: &Engine) {
    loop {
        let walk = Walk {
            engine,
            view: View::new(&engine.store, 0, clock::micros() / 1000),
            most_cuckoo_filters: engine.settings.lock().cf_max_expansions as usize,
            census: Census::default(),
            worked: Duration::ZERO,
        };
        let Some(census) = walk.all() else { return };
        *engine.census.lock() = Some(census);
        if !(0..TICKS_BETWEEN_WALKS).all(|_| engine.signals.next(&engine.signals.census)) {
            return;
        }
    }
}
