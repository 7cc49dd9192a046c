//! The Bloom family.
//!
//! Bit `x` of any filter is bit `x % 8` of byte `x / 8`. `scatter` and `blocked` are the two ways
//! of probing such an array, and `chain` makes a growing filter out of fixed ones, in either layout.

mod atomic;
mod bits;
mod block;
mod blocked;
mod chain;
mod counting;
mod fixed;
mod part;
mod plan;
pub(crate) mod redis;
mod scalable;
mod scatter;
mod shape;
mod sieve;
pub(crate) mod sizing;

pub use self::atomic::AtomicBloom;
pub use self::counting::CountingBloom;
pub use self::fixed::Bloom;
pub use self::part::FilterPart;
pub use self::scalable::ScalableBloom;
pub use self::shape::BloomStyle;
