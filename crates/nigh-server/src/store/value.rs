//! What a key can hold.

use nigh::host::{charge, copy_of};
use nigh_commands::{Found, FoundMut, ModuleValue};

use super::{ByteString, Set};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    String(ByteString),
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
            Self::String(bytes) => FoundMut::String(bytes.as_mut_vec()),
            Self::Set(_) => FoundMut::Other,
        }
    }

    pub(crate) fn try_clone(&self) -> nigh::Result<Self> {
        match self {
            Self::String(bytes) => copy_of(bytes).map(|copy| Self::String(copy.into())),
            Self::Set(set) => charge(set.memory_bytes()).map(|()| Self::Set(set.clone())),
            Self::Module(value) => value.try_clone().map(Self::Module),
        }
    }
}
