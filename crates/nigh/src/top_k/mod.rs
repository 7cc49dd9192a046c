//! The most frequent items of a stream. The two layouts are different algorithms.

mod native;
mod redis;

pub(crate) mod public {
    pub use super::native::{TopItem, TopK};
}

pub(crate) mod public_redis {
    pub use super::redis::TopK;
}

pub(crate) mod public_sizing {
    pub use super::native::{top_k_bytes, top_k_error};
}
