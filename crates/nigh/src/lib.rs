//! Probabilistic data structures.

#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("nigh stores its arrays as they lie in memory, and needs a little-endian target");

mod bloom;
mod bloomier;
mod budget;
mod cells;
mod codec;
mod combine;
mod count_min;
mod cpu;
mod cuckoo;
mod divisor;
mod error;
mod hash;
mod hyperloglog;
mod sketch;
mod summary;
mod t_digest;
mod top_k;

pub use bloom::public::*;
pub use bloomier::public::*;
pub use budget::with_memory_budget;
pub use count_min::public::*;
pub use cuckoo::public::*;
pub use error::{Error, ErrorKind, Result};
pub use hash::{DEFAULT_SEED, hash};
pub use hyperloglog::public::*;
pub use sketch::{Kind, Layout, Sketch};
pub use summary::{Parameter, Summary};
pub use t_digest::public::*;
pub use top_k::public::*;

pub mod redis {
    //! Sketches with the hashes, bytes and answers of Redis 8.8, for data that moves to or from it.
    //!
    //! They also keep Redis's accuracy. Prefer the types at the top of the crate for new data.

    pub use crate::bloom::public_redis::*;
    pub use crate::count_min::public_redis::*;
    pub use crate::cuckoo::public_redis::*;
    pub use crate::hyperloglog::public_redis::*;
    pub use crate::t_digest::public_redis::*;
    pub use crate::top_k::public_redis::*;
}

pub mod sizing {
    //! The memory for an error, and the error for a memory, without building a sketch.

    pub use crate::bloom::public_sizing::*;
    pub use crate::bloomier::public_sizing::*;
    pub use crate::count_min::public_sizing::*;
    pub use crate::cuckoo::public_sizing::*;
    pub use crate::hyperloglog::public_sizing::*;
    pub use crate::t_digest::public_sizing::*;
    pub use crate::top_k::public_sizing::*;
}

#[doc(hidden)]
pub mod host {
    //! What nigh's own server, module and tests need. Like every hidden item, it may change in any
    //! release.

    pub use crate::budget::{charge, copy_of};
    pub use crate::cells::preserved_bytes;
    pub use crate::codec::fields::{FieldSink, FieldSource, Loading, RedisFields};
    pub use crate::codec::file::{CHECKSUM_LEN, HEADER_LEN, file_len, read_image};
    pub use crate::codec::image::Image;
    pub use crate::cpu::{Level, supported_levels, with_level};
}
