//! What a run may do to the target.

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) on_conflict: OnConflict,
    pub(super) action: Action,
    /// Whether keys that only the target has are removed.
    pub(super) deletes: bool,
}

/// For a key that the target has with another value or expiry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnConflict {
    Keep,
    Replace,
    Merge,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Write,
    /// Counts what would be written.
    DryRun,
    /// Names what would be written.
    Verify,
}

impl Policy {
    pub(super) fn writes(self) -> bool {
        self.action == Action::Write
    }

    pub(super) fn merges(self) -> bool {
        self.on_conflict == OnConflict::Merge
    }

    /// After a merge the target is expected to have keys of its own.
    pub(super) fn seeks_extra_keys(self) -> bool {
        self.deletes || (self.action == Action::Verify && !self.merges())
    }
}
