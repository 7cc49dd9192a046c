//! A key's value, which a snapshot may share instead of copying it under the key's lock.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::memory::Retained;
use super::{Memory, Value};

pub(crate) enum Slot {
    Owned(Value),
    Shared(Arc<SharedValue>),
}

pub(crate) struct SharedValue {
    value: Value,
    /// Set once the store no longer has it, and so no longer counts it.
    retained: OnceLock<Retained>,
}

impl Deref for SharedValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Deref for Slot {
    type Target = Value;

    #[inline]
    fn deref(&self) -> &Value {
        match self {
            Self::Owned(value) => value,
            Self::Shared(shared) => shared,
        }
    }
}

impl From<Value> for Slot {
    fn from(value: Value) -> Self {
        Self::Owned(value)
    }
}

impl Slot {
    /// Leaves an empty string.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Value::String(Default::default()).into())
    }

    pub(super) fn share(&mut self) -> Arc<SharedValue> {
        let shared = match self.take() {
            Self::Owned(value) => Arc::new(SharedValue { value, retained: OnceLock::new() }),
            Self::Shared(shared) => shared,
        };
        *self = Self::Shared(Arc::clone(&shared));
        shared
    }

    /// Copies the value if a snapshot is still writing it.
    #[inline]
    pub(super) fn make_mut(&mut self, memory: &Arc<Memory>) -> &mut Value {
        if let Self::Shared(_) = self {
            self.unshare(memory);
        }
        let Self::Owned(value) = self else { unreachable!("it has just been unshared") };
        value
    }

    #[cold]
    fn unshare(&mut self, memory: &Arc<Memory>) {
        self.hand_over(memory);
        if let Self::Shared(shared) = self.take() {
            let value =
                Arc::try_unwrap(shared).map_or_else(|shared| shared.value.clone(), |own| own.value);
            *self = value.into();
        }
    }

    /// For a value that leaves the store: it counts as the snapshot's for as long as that has it.
    pub(super) fn hand_over(&self, memory: &Arc<Memory>) {
        if let Self::Shared(shared) = self
            && Arc::strong_count(shared) > 1
        {
            shared.retained.get_or_init(|| memory.retain(shared.memory_bytes()));
        }
    }
}
