//! From items to sketches, and from sketches to files.

pub(crate) mod file;
pub(crate) mod fill;
pub(crate) mod kinds;
pub(crate) mod lock;
mod mapping;
pub(crate) mod offers;
pub(crate) mod roll_up;
