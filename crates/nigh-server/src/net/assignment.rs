//! Which worker thread serves which connection.
//!
//! A connection starts as light: its system calls cost more than its commands. A light client on
//! this machine needs as much of a core as it asks of the server, so one worker is kept from such
//! clients; otherwise they and the workers would wait for each other's time slices. A connection
//! whose commands prove heavy moves, once, to the worker with the fewest heavy ones.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

/// About what the system calls of one turn cost.
const LIGHT_TURN: Duration = Duration::from_micros(10);
/// A turn may have been interrupted, so no single one counts for more.
const LONGEST_TURN: Duration = Duration::from_micros(200);
const HEAVY_EXCESS: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub(super) struct Workers(Arc<Mutex<Vec<Load>>>);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    heavy: usize,
    all: usize,
}

/// A connection's worker, toward whose load it counts until this is dropped.
pub(super) struct Assignment {
    workers: Workers,
    thread: usize,
    heavy: bool,
    /// How far the recent turns have exceeded light ones.
    excess: Duration,
}

impl Workers {
    pub(super) fn new(threads: usize) -> Self {
        Self(Arc::new(Mutex::new(vec![Load::default(); threads])))
    }

    pub(super) fn light(&self, is_local: bool) -> Assignment {
        self.take(usize::from(is_local), false)
    }

    /// For a connection that will not move.
    pub(super) fn heavy(&self) -> Assignment {
        self.take(0, true)
    }

    fn take(&self, spared: usize, heavy: bool) -> Assignment {
        let mut loads = self.0.lock();
        let burden = |load: Load| if heavy { load } else { Load { heavy: 0, ..load } };
        let thread = (0..loads.len() - spared).min_by_key(|at| burden(loads[*at])).unwrap_or(0);
        loads[thread].all += 1;
        loads[thread].heavy += usize::from(heavy);
        Assignment { workers: self.clone(), thread, heavy, excess: Duration::ZERO }
    }
}

impl Assignment {
    pub(super) fn thread(&self) -> usize {
        self.thread
    }

    /// Tells whether the connection now belongs on another thread.
    pub(super) fn moves_after(&mut self, turn: Duration) -> bool {
        if self.heavy {
            return false;
        }
        self.excess = (self.excess + turn.min(LONGEST_TURN)).saturating_sub(LIGHT_TURN);
        self.excess >= HEAVY_EXCESS
            && std::mem::replace(self, self.workers.heavy()).thread != self.thread
    }
}

impl Drop for Assignment {
    fn drop(&mut self) {
        let load = &mut self.workers.0.lock()[self.thread];
        load.all -= 1;
        load.heavy -= usize::from(self.heavy);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn threads(loads: &[Assignment]) -> Vec<usize> {
        loads.iter().map(Assignment::thread).collect()
    }

    #[test]
    fn only_local_clients_spare_a_worker() {
        for (workers, is_local, expected) in
            [(3, false, [0, 1, 2, 0]), (3, true, [0, 1, 0, 1]), (1, true, [0; 4])]
        {
            let loads = Workers::new(workers);
            assert_eq!(threads(&[(); 4].map(|()| loads.light(is_local))), expected);
        }
    }

    #[test]
    fn heavy_clients_spread_over_all_workers_and_one_slow_turn_moves_nobody() {
        let loads = Workers::new(2);
        let mut taken = [(); 5].map(|()| loads.light(true));
        assert!(!taken[4].moves_after(Duration::from_secs(1)));
        for assignment in &mut taken[..4] {
            let moves = (0..100).filter(|_| assignment.moves_after(LONGEST_TURN)).count();
            assert_eq!(moves, assignment.thread());
        }
        assert_eq!(threads(&taken), [1, 0, 1, 0, 0]);
    }
}
