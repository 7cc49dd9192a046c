use super::shape::Shape;
use crate::codec::{Reader, Writer};
use crate::error::{require_same, require_valid};
use crate::{DEFAULT_SEED, Result};

/// All of a native filter but its array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Plan {
    pub(super) shape: Shape,
    pub(super) capacity: u64,
    pub(super) seed: u64,
    /// How many more items the bits suggest than there are. Only an intersection leaves any.
    pub(super) surplus: u64,
}

impl Plan {
    pub(super) fn new(shape: Shape, capacity: u64) -> Self {
        Self { shape, capacity, seed: DEFAULT_SEED, surplus: 0 }
    }

    /// Refuses a filter that puts items elsewhere.
    pub(super) fn require_same(&self, other: &Self) -> Result<()> {
        require_same("seed", self.seed, other.seed)?;
        self.shape.require_same(other.shape)
    }

    /// Without the surplus.
    pub(super) fn write(&self, out: &mut Writer<'_>) {
        out.u64(self.seed);
        out.u64(self.capacity);
        self.shape.write(out);
    }

    pub(super) fn read(input: &mut Reader<'_>) -> Result<Self> {
        let (seed, capacity) = (input.u64()?, input.u64()?);
        require_valid(capacity > 0, "a Bloom filter has no capacity")?;
        Ok(Self { seed, ..Self::new(Shape::read(input)?, capacity) })
    }
}
