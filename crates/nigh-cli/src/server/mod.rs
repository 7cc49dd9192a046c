//! The commands that run a server and look after its data.

mod check;
mod serve;

pub(crate) use self::check::Check;
pub(crate) use self::serve::Serve;
