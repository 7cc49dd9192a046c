//! What a key can hold.

use std::collections::HashSet;

use nigh::host::{charge, copy_of};
use nigh_commands::{Found, FoundMut, ModuleValue};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    String(Vec<u8>),
    Set(Box<Set>),
    Module(ModuleValue),
}

impl Value {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::String(_) => "string",
            Self::Set(_) => "set",
            Self::Module(value) => value.module_type().name(),
        }
    }

    #[inline]
    pub(crate) fn memory_bytes(&self) -> usize {
        match self {
            Self::String(bytes) => bytes.capacity(),
            Self::Set(set) => set.memory_bytes(),
            Self::Module(value) => value.memory_bytes(),
        }
    }

    #[inline]
    pub(super) fn found(&self) -> Found<'_> {
        match self {
            Self::Module(ModuleValue::Sketch(sketch)) => Found::Sketch(sketch),
            Self::Module(ModuleValue::Upload(upload)) => Found::Upload(upload),
            Self::String(bytes) => Found::String(bytes),
            Self::Set(_) => Found::Other,
        }
    }

    #[inline]
    pub(super) fn found_mut(&mut self) -> FoundMut<'_> {
        match self {
            Self::Module(ModuleValue::Sketch(sketch)) => FoundMut::Sketch(sketch),
            Self::Module(ModuleValue::Upload(upload)) => FoundMut::Upload(upload),
            Self::String(bytes) => FoundMut::String(bytes),
            Self::Set(_) => FoundMut::Other,
        }
    }

    pub(crate) fn try_clone(&self) -> nigh::Result<Self> {
        match self {
            Self::String(bytes) => copy_of(bytes).map(Self::String),
            Self::Set(set) => charge(set.memory_bytes()).map(|()| Self::Set(set.clone())),
            Self::Module(value) => value.try_clone().map(Self::Module),
        }
    }
}

/// An exact set, which knows its size without a walk.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Set {
    members: HashSet<Box<[u8]>, foldhash::fast::RandomState>,
    member_bytes: usize,
}

/// A table slot with its control byte, at the table's highest load of 7/8.
const SLOT_BYTES: usize = 20;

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
        let needed = self.members.len() + count;
        let grows = needed > self.members.capacity();
        charge(bytes + if grows { 2 * needed * SLOT_BYTES } else { 0 })?;

        let before = self.members.len();
        for member in members.iter().map(AsRef::as_ref) {
            if self.members.insert(member.into()) {
                self.member_bytes += allocated(member.len());
            }
        }
        Ok(self.members.len() - before)
    }

    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        let removed = self.members.remove(member);
        if removed {
            self.member_bytes -= allocated(member.len());
        }
        removed
    }

    pub(crate) fn contains(&self, member: &[u8]) -> bool {
        self.members.contains(member)
    }

    pub(crate) fn members(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.members.iter().map(|member| &**member)
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.members.capacity() * SLOT_BYTES + self.member_bytes
    }
}
