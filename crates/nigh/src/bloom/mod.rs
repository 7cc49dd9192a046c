//! The Bloom family.
//!
//! Bit `x` of any filter is bit `x % 8` of byte `x / 8`. `scatter` and `blocked` are the two ways
//! of probing such an array, and `chain` makes a growing filter out of fixed ones, in either layout.

mod atomic;
mod bits;
mod blocked;
mod chain;
mod counting;
mod fixed;
mod group;
mod hashing;
mod lanes;
mod pipeline;
mod plan;
mod redis;
mod scalable;
mod scatter;
mod shape;
mod sizing;

pub(crate) mod public {
    pub use super::atomic::AtomicBloom;
    pub use super::counting::CountingBloom;
    pub use super::fixed::Bloom;
    pub use super::scalable::ScalableBloom;
    pub use super::shape::BloomStyle;
}

pub(crate) mod public_redis {
    pub use super::redis::Bloom;
}

pub(crate) mod public_sizing {
    pub use super::sizing::{bloom_bytes, bloom_error, counting_bloom_bytes, counting_bloom_error};
}
