//! HyperLogLog: the number of distinct items, from 2^p registers that each keep a highest rank.
//!
//! In the native and Redis layouts the low p bits of an item's hash pick its register, and its rank is one more
//! than the number of trailing zeros in the other bits. They share the six-bit array (`packed`),
//! the estimators and the stored form (`entropy`), and differ in the hash and in what they keep
//! while small. The DataSketches layout places an item its own way, and shares the rest.

mod coupons;
pub(crate) mod datasketches;
mod entropy;
mod estimator;
mod form;
mod intersection;
mod kernels;
mod native;
mod packed;
pub(crate) mod redis;
pub(crate) mod sizing;

pub use self::native::HyperLogLog;
