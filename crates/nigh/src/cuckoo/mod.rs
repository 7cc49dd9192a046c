//! Cuckoo filters (Fan, Andersen, Kaminsky and Mitzenmacher, 2014): sets that allow deletion.
//!
//! An item is a short fingerprint in one of two buckets. Either bucket follows from the other and
//! the fingerprint, so a stored fingerprint can move aside without its item. The two layouts pack,
//! evict, grow and delete differently, and share only their public methods.

mod methods;
mod native;
pub(crate) mod redis;

pub use self::methods::Insertion;
pub use self::native::Cuckoo;
pub(crate) use self::native::sizing;
