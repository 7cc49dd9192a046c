//! The Redis protocol.

mod inline;
mod output;
mod request;
#[cfg(test)]
mod tests;

pub(crate) use self::output::{Output, encode_command};
pub(crate) use self::request::{Parsed, Parser};
