//! Cuckoo filters (Fan, Andersen, Kaminsky and Mitzenmacher, 2014): sets that allow deletion.
//!
//! An item is a short fingerprint in one of two buckets. Either bucket follows from the other and
//! the fingerprint, so a stored fingerprint can move aside without its item. The two layouts pack,
//! evict, grow and delete differently, and share only their public methods.

pub(crate) mod groups;
mod methods;
mod native;
pub(crate) mod packed;
pub(crate) mod pipeline;
mod redis;

pub(crate) mod public {
    pub use super::methods::Insertion;
    pub use super::native::Cuckoo;
}

pub(crate) mod public_redis {
    pub use super::redis::Cuckoo;
}

pub(crate) mod public_sizing {
    pub use super::native::sizing::{cuckoo_bytes, cuckoo_error};
}
