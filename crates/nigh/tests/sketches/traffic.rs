//! Streams of timed events that are hard on a window.

use std::time::Duration;

use nigh::Window;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub(crate) const PANE: u64 = 60_000;
/// The first pane of every stream, in November 2023.
pub(crate) const START: u64 = 28_333_333;

pub(crate) fn window(panes: u32) -> Window {
    Window::with_panes(Duration::from_millis(u64::from(panes) * PANE), panes).unwrap()
}

/// A time, and the ids that came then.
pub(crate) type Batch = (u64, Vec<u64>);

/// Steady traffic of `rate` ids a pane, a burst of 30 times that, and then gaps of 1 to 40 panes. A
/// quarter of the batches are late, some by more than the window, and a third of the ids are repeats.
pub(crate) fn stormy(panes: u32, rate: u64) -> Vec<Batch> {
    let (mut random, panes) = (SmallRng::seed_from_u64(panes.into()), u64::from(panes));
    let steady = || std::iter::repeat_n((1, 1), 2 * panes as usize + 2);
    let gaps = (1..=40).flat_map(|gap| [(gap + 1, 1), (1, 1), (1, 1)]);
    let (mut pane, mut next, mut batches) = (START, 0, Vec::new());
    for (step, times) in steady().chain([(1, 30)]).chain(steady()).chain(gaps) {
        pane += step;
        for quarter in 0..4 {
            let lateness =
                if quarter == 2 { random.random_range(0..(panes + 4) * PANE) } else { 0 };
            let id = |_| {
                next += 1;
                if random.random_ratio(1, 3) {
                    random.random_range(0..2 * rate)
                } else {
                    2 * rate + next
                }
            };
            let ids = Vec::from_iter((0..times * rate / 4).map(id));
            batches.push((pane * PANE + quarter * PANE / 4 - lateness, ids));
        }
    }
    batches
}

pub(crate) fn items(ids: &[u64]) -> Vec<[u8; 8]> {
    ids.iter().map(|id| id.to_le_bytes()).collect()
}
