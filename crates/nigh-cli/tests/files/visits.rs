//! A table of many chunks, from which the tests work out exact answers.

use std::fmt::Write;
use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rand_distr::{LogNormal, Zipf};

use crate::shell::Shell;

pub(crate) struct Visit {
    pub(crate) day: &'static str,
    pub(crate) user: String,
    pub(crate) page: String,
    pub(crate) bytes: u64,
    pub(crate) latency: f64,
}

pub(crate) static VISITS: LazyLock<Vec<Visit>> = LazyLock::new(|| {
    let mut random = StdRng::seed_from_u64(7);
    let (pages, latencies) = (Zipf::new(1e5, 1.0).unwrap(), LogNormal::new(3.0, 1.0).unwrap());
    let visit = |row: u32| Visit {
        // A chunk has many rows of one day and few of the other, which are counted in two ways.
        day: if row.is_multiple_of(20) { "sun" } else { "mon" },
        user: format!("user-{}", random.random_range(0..60_000)),
        page: format!("/page/{}", random.sample(pages)),
        bytes: random.random_range(0..5000),
        latency: random.sample(latencies),
    };
    (0..120_000).map(visit).collect()
});

/// A folder with `visits.csv`.
pub(crate) fn shell() -> Shell {
    let mut table = "day,user,page,bytes,latency\n".to_owned();
    for Visit { day, user, page, bytes, latency } in &*VISITS {
        writeln!(table, "{day},{user},{page},{bytes},{latency}").unwrap();
    }
    Shell::with("visits.csv", table)
}

/// The visits of an answer's group, or all of them if it has none.
pub(crate) fn of(row: &serde_json::Value) -> impl Iterator<Item = &'static Visit> {
    VISITS.iter().filter(|visit| row.get("group").is_none_or(|day| day == visit.day))
}
