//! SCANDUMP's view of a filter: the arrays of its sub-filters end to end, cut into chunks.

const MAX_CHUNK: usize = 16 << 20;

/// The array in which `offset` falls, and where in it.
pub(crate) struct Place<'a> {
    pub(crate) index: usize,
    pub(crate) start: usize,
    /// The array from `start` on.
    pub(crate) rest: &'a [u8],
}

impl<'a> Place<'a> {
    /// `None` if `offset` is past the end.
    pub(crate) fn find(arrays: impl Iterator<Item = &'a [u8]>, mut offset: u64) -> Option<Self> {
        for (index, array) in arrays.enumerate() {
            let Some(beyond) = offset.checked_sub(array.len() as u64) else {
                let start = offset as usize;
                return Some(Self { index, start, rest: &array[start..] });
            };
            offset = beyond;
        }
        None
    }

    /// The chunk that starts here. None reaches into the next array.
    pub(crate) fn chunk(self) -> &'a [u8] {
        &self.rest[..self.rest.len().min(MAX_CHUNK)]
    }
}
