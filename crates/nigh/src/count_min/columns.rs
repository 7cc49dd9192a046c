//! What the table needs of a layout, and of the items in a batch.

/// The rows in a band.
pub(super) const LANES: usize = 8;
/// The items in a group.
pub(super) const GROUP: usize = 16;

/// How a layout places items. Every column is below the width.
pub(super) trait Columns: Copy {
    /// What is kept of an item between bands.
    type Key<'a>: Copy;
    fn key(self, item: &[u8]) -> Self::Key<'_>;
    fn keys<'a, T>(
        self,
        items: &'a [T; GROUP],
        bytes: impl Fn(&T) -> &[u8],
    ) -> [Self::Key<'a>; GROUP];
    /// An item's columns in the band from `first_row`.
    fn band(self, key: Self::Key<'_>, first_row: usize) -> [u32; LANES];
    /// A group's columns in each row of that band.
    fn rows(self, keys: &[Self::Key<'_>; GROUP], first_row: usize, rows: &mut [[u32; GROUP]]);
}

/// Items to place: as a layout's keys, one by one or in groups.
pub(super) trait Batch<'a, L: Columns, T>: Copy {
    fn key(self, columns: L, item: &'a T) -> L::Key<'a>;
    fn keys(self, columns: L, items: &'a [T; GROUP]) -> [L::Key<'a>; GROUP];
}

/// Items whose bytes a function gives.
#[derive(Clone, Copy)]
pub(super) struct Bytes<F>(pub(super) F);

impl<'a, L: Columns, T, F: Fn(&T) -> &[u8] + Copy> Batch<'a, L, T> for Bytes<F> {
    #[inline(always)]
    fn key(self, columns: L, item: &'a T) -> L::Key<'a> {
        columns.key(self.0(item))
    }

    #[inline(always)]
    fn keys(self, columns: L, items: &'a [T; GROUP]) -> [L::Key<'a>; GROUP] {
        columns.keys(items, self.0)
    }
}

#[inline(always)]
pub(super) fn unweighted<T: AsRef<[u8]>>((item, _): &(T, u64)) -> &[u8] {
    item.as_ref()
}
