//! The commands that run a server and look after its data.

mod check;
mod logging;
mod restore;
mod serve;
mod sources;

pub(crate) use self::check::Check;
pub(crate) use self::restore::Restore;
pub(crate) use self::serve::Serve;
