//! The sizes and commands that `plan` gives for each kind.

#![warn(clippy::wildcard_enum_match_arm)]

use anyhow::{Context, Result};
use nigh::host::ExhaustiveKind as K;
use nigh::{Kind, Sketch, TDigest, TopK, Window, sizing};

use super::kinds::{COUNT_MIN_PROBABILITY, Parameters};

/// The job that `plan` sizes a kind for.
pub(crate) struct Workload {
    pub(crate) items: u64,
    pub(crate) k: u32,
    pub(crate) value_bits: u32,
    pub(crate) window: Option<Window>,
}

fn unplanned(kind: Kind) -> anyhow::Error {
    anyhow::anyhow!("a {kind} is offered for no question")
}

impl Workload {
    /// Whether the kind has a window just if one is asked for.
    pub(crate) fn suits(&self, kind: Kind) -> bool {
        match self.window {
            Some(_) => {
                Parameters { window: self.window, ..Parameters::native(kind, None) }.empty().is_ok()
            }
            None => kind != Kind::RecentFilter,
        }
    }

    fn window(&self) -> Result<Window> {
        self.window.context("it needs --window")
    }

    /// The flags of `nigh build`, and the server's command.
    pub(crate) fn commands(&self, kind: Kind, error: f64) -> Result<(String, String)> {
        let (items, k) = (self.items, self.k);
        Ok(match kind.exhaustive() {
            K::Bloom => (
                format!(" --capacity {items}"),
                format!("BF.RESERVE key {error:?} {items} NONSCALING LAYOUT NATIVE"),
            ),
            K::Cuckoo => (
                format!(" --capacity {items}"),
                format!("CF.RESERVE key {items} ERROR {error:?} EXPANSION 0 LAYOUT NATIVE"),
            ),
            K::RecentFilter => {
                (format!(" --capacity {items}"), format!("BF.RESERVE key {error:?} {items}"))
            }
            K::HyperLogLog => (String::new(), format!("DISTINCT.RESERVE key {error:?}")),
            K::Theta => (String::new(), format!("THETA.RESERVE key {error:?}")),
            K::CountMin => (
                String::new(),
                format!("CMS.INITBYPROB key {error:?} {COUNT_MIN_PROBABILITY} LAYOUT NATIVE"),
            ),
            K::TopK => {
                let counters = TopK::new(k, error)?.counters();
                (format!(" -k {k}"), format!("TOPK.RESERVE key {k} {counters} 1 0.9 LAYOUT NATIVE"))
            }
            K::TDigest => {
                let compression = TDigest::new(error)?.compression();
                (
                    String::new(),
                    format!("TDIGEST.CREATE key COMPRESSION {compression} LAYOUT NATIVE"),
                )
            }
            K::ScalableBloom | K::CountingBloom | K::Windowed => return Err(unplanned(kind)),
            K::Bloomier => {
                let flags = if self.value_bits > 0 { " -c ITEM --value VALUE" } else { "" };
                (flags.to_owned(), format!("BLOOMIER.BUILD key {error:?} item value ..."))
            }
        })
    }

    pub(crate) fn bytes_for(&self, kind: Kind, error: f64) -> Result<u64> {
        if self.window.is_some() {
            let plain = Parameters { k: Some(self.k), ..Parameters::native(kind, Some(error)) };
            if let Sketch::Windowed(ring) = (Parameters { window: self.window, ..plain }).empty()? {
                return Ok(ring.full_bytes());
            }
        }
        Ok(match kind.exhaustive() {
            K::RecentFilter => sizing::recent_filter_bytes(self.items, error, self.window()?),
            K::Bloom => sizing::bloom_bytes(self.items, error),
            K::Cuckoo => sizing::cuckoo_bytes(self.items, error),
            K::HyperLogLog => sizing::hyperloglog_bytes(error),
            K::Theta => sizing::theta_bytes(error),
            K::CountMin => sizing::count_min_bytes(error, COUNT_MIN_PROBABILITY),
            K::TopK => sizing::top_k_bytes(self.k, error),
            K::TDigest => sizing::t_digest_bytes(error),
            K::ScalableBloom | K::CountingBloom | K::Windowed => return Err(unplanned(kind)),
            K::Bloomier => sizing::bloomier_bytes(self.items, error, self.value_bits),
        }?)
    }

    pub(crate) fn error_within(&self, kind: Kind, memory: usize) -> Result<f64> {
        // A ring has a pane more than its window, and room for their merge.
        let bytes = memory as u64 / self.window.map_or(1, |window| u64::from(window.panes()) + 2);
        Ok(match kind.exhaustive() {
            K::RecentFilter => {
                sizing::recent_filter_error(self.items, memory as u64, self.window()?)
            }
            K::Bloom => sizing::bloom_error(self.items, bytes),
            K::Cuckoo => sizing::cuckoo_error(self.items, bytes),
            K::HyperLogLog => sizing::hyperloglog_error(bytes),
            K::Theta => sizing::theta_error(bytes),
            K::CountMin => sizing::count_min_error(bytes, COUNT_MIN_PROBABILITY),
            K::TopK => sizing::top_k_error(self.k, bytes),
            K::TDigest => sizing::t_digest_error(bytes),
            K::ScalableBloom | K::CountingBloom | K::Windowed => return Err(unplanned(kind)),
            K::Bloomier => sizing::bloomier_error(self.items, bytes, self.value_bits),
        }?)
    }
}
