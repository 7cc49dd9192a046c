//! Removed values that wait for a background thread to free them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct Garbage {
    waiting: Mutex<Vec<(Box<dyn Send>, usize)>>,
    arrived: Condvar,
    bytes: AtomicUsize,
    count: AtomicUsize,
}

impl Garbage {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub(crate) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub(super) fn add(&self, value: Box<dyn Send>, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.count.fetch_add(1, Relaxed);
        self.waiting.lock().push((value, bytes));
        self.arrived.notify_one();
    }

    /// Ends the collector's wait.
    pub(crate) fn wake(&self) {
        self.add(Box::new(()), 0);
    }

    /// Waits up to `patience` for there to be any.
    pub(crate) fn wait(&self, patience: Duration) {
        self.arrived.wait_while_for(
            &mut self.waiting.lock(),
            |waiting| waiting.is_empty(),
            patience,
        );
    }

    pub(crate) fn collect(&self) {
        let all = std::mem::take(&mut *self.waiting.lock());
        for (value, bytes) in all {
            drop(value);
            self.bytes.fetch_sub(bytes, Relaxed);
            self.count.fetch_sub(1, Relaxed);
        }
    }
}
