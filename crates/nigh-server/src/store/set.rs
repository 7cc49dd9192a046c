//! An exact set, which knows its size without a walk.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::hash_table::{Entry, HashTable};
use nigh::host::charge;

/// A member keeps its position, except that the last moves into the place of one that is removed. So
/// a walk from the last position down meets every member that stays, which SSCAN relies on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Set {
    members: Vec<Box<[u8]>>,
    /// Positions in `members`.
    index: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    member_bytes: usize,
}

const POINTER_BYTES: usize = size_of::<Box<[u8]>>();
/// A slot of the index with its control byte, at the table's highest load of 7/8.
const SLOT_BYTES: usize = 6;

/// What a general-purpose allocator takes for a small block.
fn allocated(len: usize) -> usize {
    (len + 8).next_multiple_of(16).max(32)
}

impl Set {
    pub(crate) fn from_members(members: &[impl AsRef<[u8]>]) -> nigh::Result<Box<Self>> {
        let mut set = Box::<Self>::default();
        set.insert_all(members)?;
        Ok(set)
    }

    /// Tells how many were new. If they would not all fit, none is added.
    pub(crate) fn insert_all(&mut self, members: &[impl AsRef<[u8]>]) -> nigh::Result<usize> {
        let absent = members.iter().map(AsRef::as_ref).filter(|member| !self.contains(member));
        let (count, bytes) = absent
            .fold((0, 0), |(count, bytes), member| (count + 1, bytes + allocated(member.len())));
        if count == 0 {
            return Ok(0);
        }
        let (before, needed) = (self.len(), self.len() + count);
        let growth = |capacity, each| if needed > capacity { 2 * needed * each } else { 0 };
        let pointers = growth(self.members.capacity(), POINTER_BYTES);
        charge(bytes + pointers + growth(self.index.capacity(), SLOT_BYTES))?;
        members.iter().for_each(|member| self.insert(member.as_ref()));
        Ok(self.len() - before)
    }

    fn insert(&mut self, member: &[u8]) {
        let Self { members, index, hasher, member_bytes } = self;
        let at = |position: &u32| &*members[*position as usize];
        if let Entry::Vacant(slot) = index.entry(
            hasher.hash_one(member),
            |position| at(position) == member,
            |position| hasher.hash_one(at(position)),
        ) {
            slot.insert(u32::try_from(members.len()).expect("a set has under 2^32 members"));
            members.push(member.into());
            *member_bytes += allocated(member.len());
        }
    }

    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        let Self { members, index, hasher, member_bytes } = self;
        let is_member = |position: &u32| *members[*position as usize] == *member;
        let Ok(slot) = index.find_entry(hasher.hash_one(member), is_member) else { return false };
        let (position, _) = slot.remove();
        members.swap_remove(position as usize);
        if let Some(moved) = members.get(position as usize) {
            let was_last = |other: &u32| *other as usize == members.len();
            let slot = index.find_mut(hasher.hash_one(&**moved), was_last);
            *slot.expect("every member is indexed") = position;
        }
        *member_bytes -= allocated(member.len());
        true
    }

    pub(crate) fn contains(&self, member: &[u8]) -> bool {
        let is_member = |position: &u32| *self.members[*position as usize] == *member;
        self.index.find(self.hasher.hash_one(member), is_member).is_some()
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn members(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.members_at(0..self.len())
    }

    pub(crate) fn members_at(
        &self,
        positions: Range<usize>,
    ) -> impl ExactSizeIterator<Item = &[u8]> {
        self.members[positions].iter().map(|member| &**member)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let tables = self.members.capacity() * POINTER_BYTES + self.index.capacity() * SLOT_BYTES;
        size_of::<Self>() + tables + self.member_bytes
    }
}

impl PartialEq for Set {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.members().all(|member| other.contains(member))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_acts_as_a_set_while_members_come_and_go() {
        let (mut set, mut model) = (Set::default(), BTreeSet::new());
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let member = random.random_range(0..500).to_string().into_bytes();
            assert_eq!(set.contains(&member), model.contains(&member));
            if random.random() {
                assert_eq!(set.insert_all(&[&member, &member]), Ok(model.insert(member).into()));
            } else {
                assert_eq!(set.remove(&member), model.remove(&member));
            }
        }
        assert_eq!(BTreeSet::from_iter(set.members().map(Vec::from)), model);
        assert_eq!((set.len(), set.member_bytes), (model.len(), 32 * model.len()));
    }
}
