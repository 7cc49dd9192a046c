//! A vector in small pages. One that doubled would hold spare room and leave its old blocks behind,
//! which shows beside small keys, and would copy every entry under its shard's lock.

use std::ops::{Index, IndexMut};

const PAGE: usize = 64;

/// Every page but the last is full, and none is empty.
pub(super) struct Paged<T>(Vec<Vec<T>>);

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Paged<T> {
    pub(super) fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * PAGE + last.len())
    }

    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.0.get_mut(index / PAGE)?.get_mut(index % PAGE)
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let last = self.0.last_mut()?.pop();
        self.0.pop_if(|page| page.is_empty());
        last
    }

    pub(super) fn push(&mut self, element: T) {
        if self.len().is_multiple_of(PAGE) {
            // The first page starts small, since most databases have few keys.
            self.0.push(Vec::with_capacity(self.len().min(PAGE)));
        }
        self.0.last_mut().expect("a page has room").push(element);
    }

    pub(super) fn swap_remove(&mut self, index: usize) -> T {
        assert!(index < self.len());
        let last = self.pop().expect("no page is empty");
        match self.get_mut(index) {
            Some(element) => std::mem::replace(element, last),
            None => last,
        }
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.0[index / PAGE][index % PAGE]
    }
}

impl<T> IndexMut<usize> for Paged<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index / PAGE][index % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_acts_as_a_vector_while_it_grows_and_shrinks_across_pages() {
        let (mut paged, mut model) = (Paged::default(), Vec::new());
        for step in 0..24 * PAGE {
            // Two steps in three add during the first half, and remove during the second.
            if (step % 3 < 2) == (step < 12 * PAGE) || model.is_empty() {
                paged.push(step);
                model.push(step);
            } else {
                let index = step * 31 % model.len();
                assert_eq!(paged.swap_remove(index), model.swap_remove(index));
            }
            assert!((0..paged.len()).map(|index| &paged[index]).eq(&model));
            assert_eq!(paged.get_mut(model.len()), None);
            assert_eq!(paged.0.len(), model.len().div_ceil(PAGE));
        }
    }
}
