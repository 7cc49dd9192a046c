//! HyperLogLog: the number of distinct items, from 2^p registers that each keep a highest rank.
//!
//! In both layouts the low p bits of an item's hash pick its register, and its rank is one more
//! than the number of trailing zeros in the other bits. They share the six-bit array (`packed`),
//! the estimators and the stored form (`entropy`), and differ in the hash and in what they keep
//! while small.

mod coupons;
mod entropy;
mod estimator;
mod intersection;
mod kernels;
pub(crate) mod lanes;
mod native;
mod packed;
mod redis;
mod sizing;

pub(crate) mod public {
    pub use super::estimator::Cardinality;
    pub use super::native::HyperLogLog;
}

pub(crate) mod public_redis {
    pub use super::redis::HyperLogLog;
    #[doc(hidden)]
    pub use super::redis::hyll;
}

pub(crate) mod public_sizing {
    pub use super::sizing::{hyperloglog_bytes, hyperloglog_error};
}
