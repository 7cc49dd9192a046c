//! The commands that are measured, and their items.

use nigh_bench::client::encode;
use nigh_bench::items::{log_normal, seeded, zipf};
use rand::Rng;

pub(crate) const KEY: &str = "nigh-bench";
pub(crate) const CAPACITY: u64 = 10_000_000;

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) create: &'static str,
    /// The words before the items.
    pub(crate) command: &'static str,
    /// For a query: the command that first fills the filter to its capacity.
    pub(crate) fill: Option<&'static str>,
    pub(crate) items: Source,
    /// Whether Redis's replies are the same in every run, and so must equal ours.
    pub(crate) deterministic: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Distinct,
    HalfPresent,
    /// Zipf(1) over a million items.
    Skewed,
    SkewedWithCount,
    LogNormal,
}

const BLOOM: &str = "BF.RESERVE nigh-bench 0.01 10000000";
const CUCKOO: &str = "CF.RESERVE nigh-bench 10000000";

const fn workload(
    name: &'static str,
    create: &'static str,
    command: &'static str,
    items: Source,
) -> Workload {
    Workload { name, create, command, fill: None, items, deterministic: true }
}

pub(crate) const WORKLOADS: [Workload; 8] = [
    workload("PFADD", "PFADD nigh-bench", "PFADD nigh-bench", Source::Distinct),
    workload("BF.MADD", BLOOM, "BF.MADD nigh-bench", Source::Distinct),
    Workload {
        fill: Some("BF.MADD nigh-bench"),
        ..workload("BF.MEXISTS", BLOOM, "BF.MEXISTS nigh-bench", Source::HalfPresent)
    },
    workload("CF.INSERT", CUCKOO, "CF.INSERT nigh-bench ITEMS", Source::Distinct),
    Workload {
        fill: Some("CF.INSERT nigh-bench ITEMS"),
        ..workload("CF.MEXISTS", CUCKOO, "CF.MEXISTS nigh-bench", Source::HalfPresent)
    },
    workload(
        "CMS.INCRBY",
        "CMS.INITBYPROB nigh-bench 0.001 0.01",
        "CMS.INCRBY nigh-bench",
        Source::SkewedWithCount,
    ),
    Workload {
        deterministic: false,
        ..workload(
            "TOPK.ADD",
            "TOPK.RESERVE nigh-bench 100 2000 5 0.9",
            "TOPK.ADD nigh-bench",
            Source::Skewed,
        )
    },
    workload(
        "TDIGEST.ADD",
        "TDIGEST.CREATE nigh-bench",
        "TDIGEST.ADD nigh-bench",
        Source::LogNormal,
    ),
];

impl Source {
    fn items(self) -> Box<dyn Iterator<Item = String>> {
        let named = |number: u64| format!("user-{number}");
        let mut random = seeded();
        match self {
            Self::Distinct => Box::new((0..).map(named)),
            Self::HalfPresent => Box::new(
                std::iter::repeat_with(move || random.random_range(0..2 * CAPACITY)).map(named),
            ),
            Self::Skewed | Self::SkewedWithCount => Box::new(zipf(1_000_000, 1.0).map(named)),
            Self::LogNormal => {
                Box::new(log_normal(1.0).map(|value| format!("{:.6}", 100.0 * value)))
            }
        }
    }

    /// `count` items as `command`s of `per_command` items, in groups of `per_group` commands.
    pub(crate) fn requests(
        self,
        command: &str,
        count: usize,
        per_command: usize,
        per_group: usize,
    ) -> Vec<Vec<u8>> {
        let mut items = self.items();
        let mut append_command = |out: &mut Vec<u8>| {
            let items: Vec<String> = items.by_ref().take(per_command).collect();
            let mut words: Vec<&str> = command.split(' ').collect();
            for item in &items {
                words.push(item);
                words.extend(matches!(self, Self::SkewedWithCount).then_some("1"));
            }
            encode(out, &words);
        };
        let group = |_| {
            let mut out = Vec::new();
            (0..per_group).for_each(|_| append_command(&mut out));
            out
        };
        (0..count.div_ceil(per_command * per_group)).map(group).collect()
    }
}
