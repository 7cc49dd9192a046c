//! Holds commands back for `CLIENT PAUSE`, and refuses writes behind the fence of `min-replicas-to-write`.

use super::Executor;
use crate::commands::{Control, Handler, Row};
use crate::engine::Paused;

impl Executor<'_> {
    #[inline]
    fn is_write(&self, row: &Row) -> bool {
        match (row.handler, &self.state.transaction) {
            (Handler::Session(Control::Exec), Some(queued)) => queued.writes,
            _ => row.spec.access.writes(),
        }
    }

    /// Must be asked with the command's shards, or the gate of the pause, held.
    #[inline]
    fn is_held_back(&self, row: &Row) -> bool {
        let holds = |what| !self.state.replaying && (what == Paused::All || self.is_write(row));
        self.engine.clients.pause.current().is_some_and(holds)
    }

    #[inline]
    pub(super) fn defers_for_pause(&mut self, row: &Row, frame: &[u8]) -> bool {
        if !self.is_held_back(row) {
            return false;
        }
        // As in Redis, a write that would only be refused does not wait for that.
        self.has_met_fence = self.is_write(row) && self.is_fenced();
        if !self.has_met_fence {
            (self.deferred, self.is_paused) = (Some(frame.as_ptr().addr()), true);
        }
        !self.has_met_fence
    }

    /// Must be asked as [`is_held_back`](Self::is_held_back) is. EXEC asks once for all its writes.
    #[inline]
    pub(super) fn is_fenced(&self) -> bool {
        (self.has_met_fence || self.engine.clients.fence.is_up())
            && !self.state.replaying
            && self.exec_is_logged != Some(true)
    }
}
